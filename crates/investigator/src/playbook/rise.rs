//! Finds the group of a series whose measure rose most surely, and stayed up.

use std::collections::BTreeMap;

use inquest_analysis::stats::{Growth, growth, median};
use inquest_core::{Cell, Evidence, Measure, Report, SeriesQuery, Table};
use jiff::Timestamp;

/// A rise smaller than this share of the peak, or than this many records a step, is no finding.
const MIN_SHARE_OF_PEAK: f64 = 0.05;
const MIN_RECORDS: f64 = 0.5;
const MIN_FACTOR: f64 = 2.0;

pub struct Rise {
    /// The values of the query's `group_by`.
    pub group: Vec<Cell>,
    pub since: Timestamp,
    /// The medians of the steps on each side.
    pub before: f64,
    pub after: f64,
    surprise: f64,
}

/// By the Unix second at which each step starts.
type Steps = BTreeMap<i64, f64>;

pub fn strongest(series: &SeriesQuery, answer: &Evidence, report: &Report) -> Option<Rise> {
    let (groups, step) = (groups(answer.table()?), i64::from(series.step_seconds));
    // No record in a step means zero only while the source is known to have had data.
    let felt = report.symptom.iter().flat_map(|symptom| &symptom.points).map(|(time, _)| time.as_second());
    let known: Vec<_> = groups.iter().flat_map(|(_, steps)| steps.keys().copied()).chain(felt).collect();
    let first = (*known.iter().min()?).max(report.window.start.as_second());
    // A step that the window's end cuts short would read as a fall.
    let last = (*known.iter().max()?).min(report.window.end.as_second() - step);
    let alert = report.subject.at.min(report.window.end).as_second();
    let is_total = adds_up(&series.of.measures[0]);

    let rises = groups.into_iter().filter_map(|(group, mut steps)| {
        if is_total && answer.observation.is_whole() {
            for index in first.div_euclid(step)..=last.div_euclid(step) {
                steps.entry(index * step).or_insert(0.0);
            }
        }
        let seen: Vec<_> =
            steps.range(..=last).map(|(time, value)| ((time - alert) as f64, *value)).collect();
        let peak = seen.iter().map(|(_, value)| *value).fold(0.0, f64::max);
        let floor = (peak * MIN_SHARE_OF_PEAK).max(if is_total { MIN_RECORDS } else { f64::MIN_POSITIVE });
        let Growth { rise, normal: before, .. } = growth(&seen, floor)?;
        let after = median(seen[rise.split..].iter().map(|(_, value)| *value));
        let since = Timestamp::from_second(alert + rise.onset as i64).ok()?;
        let is_large = after >= before * MIN_FACTOR && after > before + floor;
        is_large.then(|| Rise { group: group.to_vec(), since, before, after, surprise: rise.surprise })
    });
    rises.max_by(|first, second| first.surprise.total_cmp(&second.surprise))
}

/// Whether a step's value grows with the step's length.
pub fn adds_up(measure: &Measure) -> bool {
    matches!(measure, Measure::Count | Measure::Errors | Measure::Sum(_))
}

/// A row is the time, the service, the other labels and the value.
fn groups(table: &Table) -> Vec<(&[Cell], Steps)> {
    let mut groups: Vec<(&[Cell], Steps)> = Vec::new();
    for row in &table.rows {
        let [time, group @ .., value] = row.as_slice() else { continue };
        let (Some(time), Some(value), Some(Cell::Text(_))) = (time.time(), value.number(), group.first())
        else {
            continue;
        };
        let point = (time.as_second(), value.max(0.0));
        match groups.iter_mut().find(|(known, _)| *known == group) {
            Some((_, steps)) => steps.extend([point]),
            None => groups.push((group, Steps::from([point]))),
        }
    }
    groups
}
