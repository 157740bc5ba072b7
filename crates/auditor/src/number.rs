//! A number as people write it, and whether it is a fair way to write a value.

use inquest_core::{Unit, format};

use crate::{formula::Value, sentence::ends_word};

/// However few its digits, a number further than this share from the value is no rounding of it.
const MAX_ROUNDING: f64 = 0.2;
/// How far trailing zeros may hide the value: `1,200 ms`, and `about 40%`.
const MAX_ZEROS: f64 = 0.05;
const MAX_HEDGED_ZEROS: f64 = 0.1;

#[derive(Debug, Clone, PartialEq)]
pub struct Number {
    pub text: String,
    /// As written, before `scale`.
    digits: f64,
    decimals: i32,
    /// To milliseconds, bytes, a part of one, or a second.
    scale: f64,
    pub dimension: Dimension,
    pub hedge: Hedge,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dimension {
    Bare,
    Percent,
    Times,
    Duration,
    Bytes,
    Rate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Hedge {
    None,
    About,
    Above,
    Below,
}

const MULTIPLIERS: &[(&str, f64)] =
    &[("k", 1e3), ("K", 1e3), ("M", 1e6), (" thousand", 1e3), (" million", 1e6)];
const UNITS: &[(&[&str], Dimension, f64)] = &[
    (&["%", "percent", "per cent", "percentage points"], Dimension::Percent, 0.01),
    (&["×", "x", "fold"], Dimension::Times, 1.0),
    (&["ns", "nanoseconds"], Dimension::Duration, 1e-6),
    (&["µs", "μs", "us", "microseconds"], Dimension::Duration, 1e-3),
    (&["ms", "msec", "millisecond", "milliseconds"], Dimension::Duration, 1.0),
    (&["s", "sec", "secs", "second", "seconds"], Dimension::Duration, 1e3),
    (&["min", "mins", "minute", "minutes"], Dimension::Duration, 6e4),
    (&["h", "hour", "hours"], Dimension::Duration, 3.6e6),
    (&["day", "days"], Dimension::Duration, 8.64e7),
    (&["B", "byte", "bytes"], Dimension::Bytes, 1.0),
    (&["kB", "KB", "kilobytes"], Dimension::Bytes, 1e3),
    (&["MB", "megabytes"], Dimension::Bytes, 1e6),
    (&["GB", "gigabytes"], Dimension::Bytes, 1e9),
    (&["TB", "terabytes"], Dimension::Bytes, 1e12),
    (&["KiB"], Dimension::Bytes, 1024.0),
    (&["MiB"], Dimension::Bytes, 1_048_576.0),
    (&["GiB"], Dimension::Bytes, 1_073_741_824.0),
];
const RATES: &[(&[&str], f64)] = &[
    (&["/s", "/sec", "/second", " rps", " per second", " a second"], 1.0),
    (&["/min", "/minute", " rpm", " per minute", " a minute"], 1.0 / 60.0),
    (&["/h", "/hour", " per hour", " an hour"], 1.0 / 3600.0),
];

impl Number {
    /// Reads the number, with its unit, that `text` starts with.
    pub fn read(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '−']);
        let start = unsigned.unwrap_or(text).trim_start_matches(['$', '€', '£']);
        let (written, mut rest) = start.split_at(digits_length(start));
        let size: f64 = written.replace(',', "").parse().ok()?;
        let (mut dimension, mut scale) = (Dimension::Bare, 1.0);
        if let Some((after, by)) = MULTIPLIERS.iter().find_map(|(name, by)| Some((word(rest, name)?, by))) {
            (rest, scale) = (after, *by);
        }
        let spaced = rest.strip_prefix([' ', '\u{a0}', '-']).unwrap_or(rest);
        let unit =
            UNITS.iter().find_map(|(names, dimension, by)| Some((any_word(spaced, names)?, dimension, by)));
        if let Some((after, found, by)) = unit {
            (rest, dimension, scale) = (after, *found, scale * by);
        }
        // What is counted may stand between: `12 requests per second`.
        let past_noun = rest.strip_prefix(' ').unwrap_or(rest).trim_start_matches(char::is_alphabetic);
        let rate = RATES.iter().find_map(|(names, by)| {
            Some((any_word(rest, names).or_else(|| any_word(past_noun, names))?, by))
        });
        if let Some((after, by)) = rate.filter(|_| matches!(dimension, Dimension::Bare | Dimension::Bytes)) {
            (rest, dimension, scale) = (after, Dimension::Rate, scale * by);
        }
        ends_word(rest).then(|| Self {
            text: text[..text.len() - rest.len()].to_owned(),
            digits: if unsigned.is_some() { -size } else { size },
            decimals: written.split_once('.').map_or(0, |(_, decimals)| decimals.len() as i32),
            scale,
            dimension,
            hedge: Hedge::None,
        })
    }

    /// Whether it states `value`, allowing for rounding and for the choice of unit.
    pub fn states(&self, Value { value, unit }: Value) -> bool {
        let base = match (self.dimension, unit) {
            (Dimension::Bare, Unit::Count | Unit::Plain | Unit::Share)
            | (Dimension::Percent | Dimension::Times, Unit::Share)
            | (Dimension::Duration, Unit::Milliseconds)
            | (Dimension::Bytes, Unit::Bytes)
            | (Dimension::Rate, Unit::PerSecond) => value,
            (Dimension::Percent, Unit::Plain) if value.abs() <= 1.0 => value,
            (Dimension::Duration, Unit::Seconds) => value * 1000.0,
            _ => return false,
        };
        self.text == format::quantity(value, unit) || self.rounds(base / self.scale)
    }

    fn rounds(&self, exact: f64) -> bool {
        let error = (self.digits - exact).abs();
        let within = |step: f64, share: f64| error <= step * 0.500_001 && error <= exact.abs() * share;
        let last_digit = 10f64.powi(-self.decimals);
        let zeros = (1..16).take_while(|&power| self.digits % 10f64.powi(power) == 0.0).count();
        let last_significant = if self.decimals == 0 { 10f64.powi(zeros as i32) } else { last_digit };
        let is_near = error <= exact.abs() * MAX_ROUNDING;
        match self.hedge {
            Hedge::None
                if matches!(self.dimension, Dimension::Duration | Dimension::Bytes | Dimension::Rate) =>
            {
                within(last_digit, MAX_ROUNDING) || within(last_significant, MAX_ZEROS)
            }
            Hedge::None => within(last_digit, MAX_ROUNDING),
            Hedge::About => within(last_digit, MAX_ROUNDING) || within(last_significant, MAX_HEDGED_ZEROS),
            Hedge::Above => is_near && exact >= self.digits,
            Hedge::Below => is_near && exact <= self.digits,
        }
    }
}

/// Digits, with commas between groups of three, and decimals.
fn digits_length(text: &str) -> usize {
    let run = |from: usize| text.bytes().skip(from).take_while(u8::is_ascii_digit).count();
    let mut length = run(0);
    while length > 0 && text[length..].starts_with(',') && run(length + 1) == 3 {
        length += 4;
    }
    if text[length..].starts_with('.') && run(length + 1) > 0 {
        length += 1 + run(length + 1);
    }
    length
}

fn word<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.strip_prefix(name).filter(|rest| ends_word(rest))
}

fn any_word<'a>(text: &'a str, names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|name| word(text, name))
}
