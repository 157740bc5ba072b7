//! Keeps an answer to the period that was asked about.

use inquest_core::{Data, Observation, TimeRange, Trace, Unit};
use jiff::Timestamp;

/// The first bucket of a series may start before the period does.
pub fn from_first_bucket(range: TimeRange, step_seconds: u32) -> TimeRange {
    let second = range.start.as_second();
    let first_bucket = Timestamp::from_second(second - second.rem_euclid(step_seconds.max(1).into()));
    TimeRange { start: first_bucket.unwrap_or(range.start), end: range.end }
}

/// A backend that strays outside the range has ignored it, so what remains is no longer a whole answer.
pub fn reject_outside(observation: Observation, range: TimeRange) -> Observation {
    let (mut result, cut) = match observation {
        Observation::Complete { result } => (result, None),
        Observation::Partial { result, reason } => (result, Some(reason)),
        Observation::Empty | Observation::Failed { .. } => return observation,
    };
    let rows = result.rows();
    retain(&mut result, range);
    let rejected = rows - result.rows();
    let strayed = (rejected > 0).then(|| format!("rows from outside the period were rejected: {rejected}"));
    Observation::of(
        result,
        cut.into_iter().chain(strayed).reduce(|first, second| format!("{first}; {second}")),
    )
}

/// A trace is kept whole, though it may begin before the period or end after it.
pub fn touches(trace: &Trace, range: TimeRange) -> bool {
    let nanos = range.start.as_nanosecond()..range.end.as_nanosecond();
    trace.spans.iter().any(|span| nanos.contains(&span.start.into()))
}

fn retain(data: &mut Data, range: TimeRange) {
    match data {
        Data::Table(table) => {
            if let Some(column) = table.columns.iter().position(|column| column.unit == Unit::Time) {
                let time = |row: &Vec<inquest_core::Cell>| row.get(column)?.time();
                table.rows.retain(|row| time(row).is_some_and(|time| range.contains(time)));
            }
        }
        Data::Sample(sample) => sample.traces.retain(|trace| touches(trace, range)),
        // Points carry whole seconds, so the second in which the range starts counts as inside it.
        Data::Metrics(all) => {
            let seconds =
                range.start.as_second()..range.end.as_second() + i64::from(range.end.subsec_nanosecond() > 0);
            for series in all.iter_mut() {
                series.points.retain(|(second, _)| seconds.contains(second));
            }
            all.retain(|series| !series.points.is_empty());
        }
        Data::Omitted { .. } => {}
    }
}
