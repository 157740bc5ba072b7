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

/// A gauge's level, which may be of any size: `12.5 days`, `3.2 TB`, `1.7 G`.
pub fn level(value: f64, unit: Unit) -> String {
    let scale = Scale::fitting(value, unit);
    format!("{}{}", rounded(value / scale.size), scale.suffix)
}

/// The multiple of a unit in which levels are written.
#[derive(Debug, Clone, PartialEq)]
pub struct Scale {
    /// One of it, in the unit itself.
    pub size: f64,
    /// With its leading space, where it has one.
    pub suffix: String,
}

impl Scale {
    /// The one that keeps `value` short.
    pub fn fitting(value: f64, unit: Unit) -> Self {
        /// Beyond this many of the largest multiple, a power of ten is written.
        const MAX_DIGITS: f64 = 1e5;
        // Each is the least level that it is used for, its size and its suffix.
        const TIMES: [(f64, f64, &str); 5] = [
            (0.0, 1e-3, " ms"),
            (1.0, 1.0, " s"),
            (300.0, 60.0, " min"),
            (7200.0, 3600.0, " h"),
            (172_800.0, 86_400.0, " days"),
        ];
        let multiples = match unit {
            Unit::Share => vec![(0.0, 0.01, "%")],
            Unit::Seconds => TIMES.to_vec(),
            Unit::Milliseconds => TIMES.map(|(from, size, suffix)| (from * 1e3, size * 1e3, suffix)).to_vec(),
            Unit::Bytes => vec![
                (0.0, 1.0, " B"),
                (1e3, 1e3, " kB"),
                (1e6, 1e6, " MB"),
                (1e9, 1e9, " GB"),
                (1e12, 1e12, " TB"),
            ],
            Unit::PerSecond => {
                vec![(0.0, 1.0, "/s"), (1e5, 1e3, " k/s"), (1e6, 1e6, " M/s"), (1e9, 1e9, " G/s")]
            }
            Unit::Count | Unit::Label | Unit::Time | Unit::Plain => {
                vec![(0.0, 1.0, ""), (1e5, 1e3, " k"), (1e6, 1e6, " M"), (1e9, 1e9, " G")]
            }
        };
        let fits = multiples.iter().rfind(|(from, ..)| value.abs() >= *from);
        let &(_, size, suffix) = fits.unwrap_or(&multiples[0]);
        if value.abs() / size < MAX_DIGITS || !value.is_finite() {
            return Self { size, suffix: suffix.to_owned() };
        }
        let power = (value.abs().log10() - size.log10()).floor();
        Self { size: 10_f64.powf(power + size.log10()), suffix: format!("e{power}{suffix}") }
    }
}

/// Such as `03:04:05 UTC`.
pub fn clock(time: Timestamp) -> String {
    time.strftime("%H:%M:%S UTC").to_string()
}

/// Such as `2026-01-02 03:04 UTC`.
pub fn date(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M UTC").to_string()
}

/// Such as `2026-01-02 03:04:05 UTC`.
pub fn date_and_time(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// At most `max` characters, the last of them `…` where some were cut.
pub fn clip(text: &str, max: usize) -> String {
    if text.chars().nth(max).is_none() {
        return text.to_owned();
    }
    text.chars().take(max.saturating_sub(1)).chain(['…']).collect()
}

/// As a shell would need it, so that it is safe to paste and the reader sees where each argument ends.
pub fn command_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./=:,@%+".contains(c);
    let quoted = |word: &str| match word {
        _ if !word.is_empty() && word.chars().all(is_plain) => word.to_owned(),
        _ => format!("'{}'", word.replace('\'', r"'\''")),
    };
    Vec::from_iter(words.into_iter().map(quoted)).join(" ")
}

/// At most `max` points, each the mean of a run and timed at its start.
pub fn thin(points: &[(Timestamp, f64)], max: usize) -> Vec<(Timestamp, f64)> {
    let runs = points.chunks(points.len().div_ceil(max).max(1));
    runs.map(|run| (run[0].0, run.iter().map(|point| point.1).sum::<f64>() / run.len() as f64)).collect()
}

/// Such as `▁▁▇█`, on a scale that includes zero.
pub fn spark(points: &[(Timestamp, f64)], width: usize) -> String {
    const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
    let points = thin(points, width);
    let levels = || points.iter().map(|point| point.1);
    let (bottom, top) = (levels().fold(0.0, f64::min), levels().fold(f64::MIN_POSITIVE, f64::max));
    levels().map(|level| BARS[(((level - bottom) / (top - bottom) * 7.0).round() as usize).min(7)]).collect()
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
    fn levels_of_any_size_stay_short() {
        for (value, unit, expected) in [
            (0.375, Unit::Share, "37.5%"),
            (1250.0, Unit::Milliseconds, "1.25 s"),
            (1_080_000.0, Unit::Seconds, "12.5 days"),
            (-10_800.0, Unit::Seconds, "-3 h"),
            (3.2e12, Unit::Bytes, "3.2 TB"),
            (1204.0, Unit::Count, "1,204"),
            (1.7e9, Unit::Plain, "1.7 G"),
            (2.5e30, Unit::Plain, "2.5e21 G"),
        ] {
            assert_eq!(level(value, unit), expected);
        }
    }

    #[test]
    fn a_spark_shows_a_fall_below_zero() {
        assert_eq!(spark(&[0.0, -4.0, -7.0].map(|level| (Timestamp::UNIX_EPOCH, level)), 3), "█▄▁");
    }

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
