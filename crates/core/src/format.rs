//! How figures and times are written for people, the same in the terminal, Slack and the pages.

use jiff::Timestamp;

use crate::Unit;

/// To three significant digits, in the unit a person would choose: `1.25 s`, `37.5%`, `1,204`.
pub fn quantity(value: f64, unit: Unit) -> String {
    match unit {
        Unit::Count => grouped(value),
        Unit::Share => format!("{}%", rounded(value * 100.0)),
        Unit::Seconds => quantity(value * 1000.0, Unit::Milliseconds),
        Unit::Milliseconds if value.abs() >= 1000.0 => format!("{} s", rounded(value / 1000.0)),
        Unit::Milliseconds => format!("{} ms", rounded(value)),
        Unit::Bytes => {
            let scales = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
            let (scale, name) =
                scales.into_iter().find(|(scale, _)| value.abs() >= *scale).unwrap_or((1.0, "B"));
            format!("{} {name}", rounded(value / scale))
        }
        Unit::PerSecond => format!("{}/s", rounded(value)),
        Unit::Label | Unit::Time | Unit::Plain => rounded(value),
    }
}

/// Such as `03:04:05 UTC`.
pub fn clock(time: Timestamp) -> String {
    time.strftime("%H:%M:%S UTC").to_string()
}

/// At most `max` characters, the last of them `…` where some were cut.
pub fn clip(text: &str, max: usize) -> String {
    if text.chars().nth(max).is_none() {
        return text.to_owned();
    }
    text.chars().take(max.saturating_sub(1)).chain(['…']).collect()
}

/// At most `max` points, each the mean of a run and timed at its start.
pub fn thin(points: &[(Timestamp, f64)], max: usize) -> Vec<(Timestamp, f64)> {
    let runs = points.chunks(points.len().div_ceil(max).max(1));
    runs.map(|run| (run[0].0, run.iter().map(|point| point.1).sum::<f64>() / run.len() as f64)).collect()
}

/// Such as `▁▁▇█`, on a scale from zero.
pub fn spark(points: &[(Timestamp, f64)], width: usize) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let points = thin(points, width);
    let top = points.iter().map(|point| point.1).fold(f64::MIN_POSITIVE, f64::max);
    points.iter().map(|point| BARS[((point.1 / top * 7.0).round() as usize).min(7)]).collect()
}

fn rounded(value: f64) -> String {
    if value == 0.0 || value.abs() >= 100.0 {
        return grouped(value);
    }
    let decimals = (2.0 - value.abs().log10().floor()).min(12.0) as usize;
    format!("{value:.decimals$}").trim_end_matches('0').trim_end_matches('.').to_owned()
}

fn grouped(value: f64) -> String {
    let digits = format!("{:.0}", value.abs());
    let mut text = String::from(if value <= -0.5 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index) % 3 == 0 {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_read_as_people_write_them() {
        for (value, unit, expected) in [
            (1204.0, Unit::Count, "1,204"),
            (0.375, Unit::Share, "37.5%"),
            (1.0, Unit::Share, "100%"),
            (1250.0, Unit::Milliseconds, "1.25 s"),
            (0.0123, Unit::Seconds, "12.3 ms"),
            (10.0, Unit::Milliseconds, "10 ms"),
            (2_500_000.0, Unit::Bytes, "2.5 MB"),
            (0.0, Unit::Plain, "0"),
            (-0.004567, Unit::Plain, "-0.00457"),
        ] {
            assert_eq!(quantity(value, unit), expected);
        }
    }
}
