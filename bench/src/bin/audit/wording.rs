//! The many ways in which people write one value. None of this is shared with the product.

use inquest_core::Unit;
use rand::{RngExt, rngs::StdRng};

/// With `wrong_unit`, the digits are right and the unit is not.
pub fn write(value: f64, unit: Unit, wrong_unit: bool, random: &mut StdRng) -> String {
    let style = random.random_range(0..3);
    let (scaled, names, wrong): (f64, [&str; 3], &str) = match unit {
        Unit::Share => (value * 100.0, ["%", " %", " percent"], " ms"),
        Unit::Milliseconds if value >= 1000.0 && random.random_bool(0.7) => {
            (value / 1000.0, [" s", "s", " seconds"], " ms")
        }
        Unit::Milliseconds => (value, [" ms", "ms", " milliseconds"], " s"),
        Unit::Bytes if value >= 1e9 => (value / 1e9, [" GB", "GB", " gigabytes"], " MB"),
        Unit::Bytes if value >= 2e6 && random.random_bool(0.5) => {
            (value / 1_048_576.0, [" MiB", "MiB", " MiB"], " KiB")
        }
        Unit::Bytes if value >= 1e6 => (value / 1e6, [" MB", "MB", " megabytes"], " GB"),
        Unit::Bytes => (value / 1e3, [" kB", "KB", " kilobytes"], " MB"),
        _ if wrong_unit => return format!("{value}%"),
        _ if value >= 2000.0 && style == 0 => return format!("{:.1}k", value / 1000.0),
        _ if value >= 1000.0 && style == 1 => {
            return format!("{},{:03}", (value / 1000.0).floor(), value % 1000.0);
        }
        _ if value >= 100.0 && random.random_bool(0.3) => return format!("about {}", significant(value, 2)),
        _ => return value.to_string(),
    };
    let digits = match random.random_range(0..6) {
        0 => format!("about {}", significant(scaled, 2)),
        1 => format!("~{}", significant(scaled, 2)),
        2 if scaled >= 10.0 => format!("more than {}", scaled.ceil() - 1.0),
        3 if scaled >= 10.0 => format!("{scaled:.0}"),
        4 => significant(scaled, 4),
        _ => significant(scaled, 3),
    };
    digits + if wrong_unit { wrong } else { names[style] }
}

fn significant(value: f64, digits: usize) -> String {
    format!("{value:.*e}", digits - 1).parse::<f64>().unwrap_or(value).to_string()
}
