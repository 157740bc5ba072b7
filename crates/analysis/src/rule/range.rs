//! Functions of one series' samples over a range of time.

use inquest_core::Unit;

use super::{
    RuleError,
    aggregate::{quantile, summary},
    evaluate::{Evaluator, Matrix},
    vector::{ABSENT, Quantity, Samples, Series, Vector},
};

type Point = (i64, f64);

/// Prometheus's `lookback-delta`: how long a sample stands for its series when no interval is known.
const LOOKBACK: i64 = 300;
/// A series has ended once this many of its usual intervals pass without a sample. It allows for one lost.
const STALE_INTERVALS: f64 = 2.5;
/// Functions that need only differences between samples, or only their presence.
const NEED_NO_TOTAL: &[&str] = &[
    "rate",
    "irate",
    "increase",
    "delta",
    "idelta",
    "deriv",
    "changes",
    "count_over_time",
    "present_over_time",
];

impl Evaluator<'_> {
    /// `parameter` is the function's scalar argument at each time, if it has one.
    pub fn over_range(
        &self,
        name: &str,
        matrix: Matrix,
        parameter: &[f64],
        times: &[i64],
    ) -> Result<Vector, RuleError> {
        if !NEED_NO_TOTAL.contains(&name) {
            matrix.quantity.check_known()?;
        }
        let mut all = Vec::new();
        for Samples { labels, mut points, sources } in matrix.series {
            if ["rate", "irate", "increase"].contains(&name) {
                undo_resets(&mut points);
            }
            let mut values = Vec::with_capacity(times.len());
            for (index, time) in times.iter().enumerate() {
                let range = Range::new(&points, time - matrix.offset, matrix.seconds);
                let value = match name {
                    _ if range.within.is_empty() => ABSENT,
                    "rate" => range.growth().map_or(ABSENT, |growth| growth / range.seen_seconds(self.since)),
                    "increase" | "delta" => range.growth().unwrap_or(ABSENT),
                    _ => {
                        self.spend(range.within.len())?;
                        range.apply(name, parameter.get(index).copied().unwrap_or(ABSENT))?
                    }
                };
                values.push(value);
            }
            all.push(Series { labels, values, sources });
        }
        let unit = matrix.quantity.unit;
        let quantity = match name {
            "rate" | "irate" | "deriv" => Quantity { per_second: true, ..Quantity::of(unit) },
            "changes" | "resets" | "count_over_time" => Quantity::of(Unit::Count),
            "increase" if unit == Unit::Plain => Quantity::of(Unit::Count),
            "present_over_time" | "stdvar_over_time" => Quantity::of(Unit::Plain),
            _ => Quantity { counter: None, ..matrix.quantity },
        };
        Ok(Vector { series: all, quantity })
    }
}

struct Range<'a> {
    /// Every sample up to the end of the range.
    history: &'a [Point],
    within: &'a [Point],
    end: i64,
    seconds: i64,
}

impl<'a> Range<'a> {
    fn new(points: &'a [Point], end: i64, seconds: i64) -> Self {
        let history = &points[..points.partition_point(|(time, _)| *time <= end)];
        let first = history.partition_point(|(time, _)| *time <= end - seconds);
        // A step may be longer than the range. Its one point then stands for the samples that it merged.
        let first = if latest(points, end).is_some() { first.min(history.len() - 1) } else { first };
        Self { history, within: &history[first..], end, seconds }
    }

    /// While the series lives, the range ends at its newest sample. Prometheus extrapolates to the same effect.
    fn measured_end(&self) -> i64 {
        latest(self.history, self.end).map_or(self.end, |(time, _)| time)
    }

    fn growth(&self) -> Option<f64> {
        let [first, .., last] = self.history else { return None };
        let start = self.measured_end() - self.seconds;
        let next = self.history.partition_point(|(time, _)| *time <= start);
        let Some(before) = next.checked_sub(1).map(|index| self.history[index]) else {
            return Some(last.1 - first.1);
        };
        Some(last.1 - before.1 - slope(before, *self.history.get(next)?) * (start - before.0) as f64)
    }

    /// The range, less the part before the data begins. A series that was born later grew by nothing until then.
    fn seen_seconds(&self, since: i64) -> f64 {
        let born = self.history[0].0;
        let known_from = if born <= since + hold(self.history, 0) { born } else { since };
        (self.measured_end() - known_from).min(self.seconds) as f64
    }

    fn apply(&self, name: &str, parameter: f64) -> Result<f64, RuleError> {
        let values = || self.within.iter().map(|(_, value)| *value).collect::<Vec<_>>();
        let pairs = |counts: fn(f64, f64) -> bool| {
            self.within.windows(2).filter(|pair| counts(pair[0].1, pair[1].1)).count() as f64
        };
        let last_two = self.history.last_chunk::<2>();
        Ok(match name {
            "irate" => last_two.map_or(ABSENT, |[before, last]| slope(*before, *last)),
            "idelta" => last_two.map_or(ABSENT, |[before, last]| last.1 - before.1),
            "changes" => pairs(|before, after| after != before),
            "resets" => pairs(|before, after| after < before),
            "deriv" => self.line().0,
            "predict_linear" => {
                let (slope, now) = self.line();
                now + slope * parameter
            }
            "last_over_time" => self.within[self.within.len() - 1].1,
            "quantile_over_time" => quantile(values(), parameter),
            "present_over_time" => 1.0,
            _ => {
                let summary = name.strip_suffix("_over_time").and_then(summary);
                summary.ok_or_else(|| RuleError::Unsupported(format!("`{name}`")))?(&values())
            }
        })
    }

    /// The least-squares line: its slope a second, and its value at the end of the range.
    fn line(&self) -> (f64, f64) {
        let fitted = &self.history[self.history.len().saturating_sub(self.within.len().max(2))..];
        let count = fitted.len() as f64;
        let points = || fitted.iter().map(|(time, value)| ((time - self.end) as f64, *value));
        let (mean_x, mean_y) =
            points().fold((0.0, 0.0), |sum, (x, y)| (sum.0 + x / count, sum.1 + y / count));
        // Measured from a real sample, so that a flat series has a slope of exactly zero.
        let covariance: f64 = points().map(|(x, y)| (x - mean_x) * (y - fitted[0].1)).sum();
        let slope = covariance / points().map(|(x, _)| (x - mean_x).powi(2)).sum::<f64>();
        (slope, mean_y - slope * mean_x)
    }
}

/// The newest sample at `time`, unless the series has ended.
pub fn latest(points: &[Point], time: i64) -> Option<Point> {
    let index = points.partition_point(|(its, _)| *its <= time).checked_sub(1)?;
    (time - points[index].0 <= hold(points, index)).then(|| points[index])
}

/// How long a sample stands for its series.
fn hold(points: &[Point], index: usize) -> i64 {
    usual_interval(points, index).map_or(LOOKBACK, |interval| (interval as f64 * STALE_INTERVALS) as i64)
}

/// The median of the intervals that lead up to a sample, which one hole or one early sample does not move.
fn usual_interval(points: &[Point], index: usize) -> Option<i64> {
    let start = index.saturating_sub(3);
    match points[start..points.len().min(start + 4)] {
        [a, b, c, d] => {
            let mut intervals = [b.0 - a.0, c.0 - b.0, d.0 - c.0];
            intervals.sort_unstable();
            Some(intervals[1])
        }
        [a, b, ..] => Some(b.0 - a.0),
        _ => None,
    }
}

/// A counter's running total from its rates, each of which covers the time since the point before.
pub fn totals(rates: &[Point]) -> Vec<Point> {
    let mut totals: Vec<Point> = Vec::with_capacity(rates.len() + 1);
    for (index, &(time, rate)) in rates.iter().enumerate() {
        let usual = usual_interval(rates, index).unwrap_or(1);
        let (before, total) = totals.last().copied().unwrap_or((time - usual, 0.0));
        // A rate says nothing of a hole before it, in which the process may have been down.
        let start = if time - before > hold(rates, index) { time - usual } else { before };
        if index == 0 || start > before {
            totals.push((start, total));
        }
        totals.push((time, total + rate * (time - start) as f64));
    }
    totals
}

/// An exporter that declares no types has its counters stored as gauges, which fall when it restarts.
fn undo_resets(points: &mut [Point]) {
    let (mut before, mut lost) = (f64::MIN, 0.0);
    for (_, value) in points {
        if *value < before {
            lost += before;
        }
        before = *value;
        *value += lost;
    }
}

fn slope(from: Point, to: Point) -> f64 {
    (to.1 - from.1) / (to.0 - from.0) as f64
}
