//! Mends a sample as it arrives from any backend, so that a trace is one request and one tree, on one clock.
//!
//! Each repair is linear in the size of the sample, and leaves sound traces as they are.

mod clocks;
mod exceptions;
mod ids;
pub mod names;
mod orphans;
mod requests;
pub mod roots;
mod tree;

use inquest_core::{Sample, TimeRange, TracesQuery};

use self::names::Templates;

/// Gives the gaps: what was wrong that the reader of a report should know of.
pub fn sample(
    sample: &mut Sample,
    query: &TracesQuery,
    range: TimeRange,
    templates: &Templates,
) -> Vec<String> {
    sample.traces.iter_mut().for_each(ids::make_unique);
    roots::promote(sample);
    sample.traces.iter_mut().for_each(roots::detach_from_connection);
    let mut gaps = clocks::align(sample);
    orphans::attach(sample);
    requests::split(sample, query);
    // A wrong clock or a long connection may have brought in requests of another time.
    sample.traces.retain(|trace| crate::fence::touches(trace, range));
    sample.traces.truncate(query.max_traces);
    gaps.extend(orphans::mark(sample));
    exceptions::attach(sample);
    templates.apply(sample);
    gaps
}
