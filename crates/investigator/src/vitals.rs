//! How many requests there were, how many failed and how long they took, from the backend's own totals.

use inquest_analysis::stats::median;
use inquest_core::{AggregateQuery, Condition, Evidence, Measure, Signal, Table, field};
use jiff::Timestamp;

pub const P95: &str = "p95(duration_ms)";
/// A last bucket with less than this share of the usual count is still filling.
const FINISHED_SHARE: f64 = 0.75;

/// An aggregate with no groups.
pub fn totals(signal: Signal, filter: Vec<Condition>, measures: Vec<Measure>) -> AggregateQuery {
    AggregateQuery { signal, filter, group_by: Vec::new(), measures, limit: 1 }
}

pub fn span_count(filter: Vec<Condition>) -> AggregateQuery {
    totals(Signal::Spans, filter, vec![Measure::Count])
}

pub fn vitals(filter: &[Condition]) -> AggregateQuery {
    totals(
        Signal::Spans,
        filter.to_vec(),
        vec![Measure::Count, Measure::Errors, Measure::P95(field::DURATION_MS.into())],
    )
}

/// The level in each time bucket of a series that has a `count`.
pub fn points(series: &Evidence, level: impl Fn(&Table, usize) -> Option<f64>) -> Vec<(Timestamp, f64)> {
    let Some(table) = series.table().filter(|table| !table.rows.is_empty()) else { return Vec::new() };
    let count = |row| table.number(row, "count").unwrap_or(0.0);
    // The last bucket holds only what has arrived so far, mostly the quick requests, and would look like a recovery.
    let is_unfinished =
        count(table.rows.len() - 1) < FINISHED_SHARE * median((0..table.rows.len()).map(count));
    let rows = 0..table.rows.len() - usize::from(is_unfinished);
    rows.filter_map(|row| Some((table.cell(row, field::TIME)?.time()?, level(table, row)?))).collect()
}
