//! Moves the spans and logs of a process whose clock is wrong to where its caller saw it.

use std::collections::{BTreeMap, BTreeSet};

use inquest_core::{Sample, Span, SpanKind, Trace};

use super::tree::{self, SECOND};

/// Clocks that are kept in time differ by far less.
const TOLERANCE: i64 = SECOND;
const MINUTE: i64 = 60 * SECOND;
const HOUR: i64 = 60 * MINUTE;
/// A server with a backlog may really start a call this long after its caller gave up.
const MAX_BACKLOG: i64 = 5 * MINUTE;

/// Gives a gap for each service that was moved.
pub fn align(sample: &mut Sample) -> Vec<String> {
    let mut moved = BTreeSet::new();
    for trace in &mut sample.traces {
        let shifts = shifts(trace);
        let shift =
            |time: &mut i64, resource| *time = time.saturating_add(*shifts.get(&resource).unwrap_or(&0));
        trace.spans.iter_mut().for_each(|span| shift(&mut span.start, span.resource));
        trace.logs.iter_mut().for_each(|log| shift(&mut log.time, log.resource));
        moved.extend(shifts.into_iter().map(|(resource, shift)| (resource, in_words(shift))));
    }
    let gap = |(resource, (amount, direction))| {
        let service = sample.service(resource);
        format!(
            "clock: {service} is {amount} {direction} the others; its spans were moved in sampled traces, but its totals, logs and metrics were not"
        )
    };
    moved.into_iter().map(gap).collect()
}

/// Coarse, so that every sample words the same error alike.
fn in_words(shift: i64) -> (&'static str, &'static str) {
    let amount = match shift.saturating_abs().saturating_add(TOLERANCE) {
        ..MINUTE => "seconds",
        MINUTE..HOUR => "a minute or more",
        _ => "an hour or more",
    };
    (amount, if shift > 0 { "behind" } else { "ahead of" })
}

/// What to add to the times of each resource whose clock is wrong.
fn shifts(Trace { spans, .. }: &Trace) -> BTreeMap<u32, i64> {
    let (parents, mut shifts) = (tree::parents(spans), BTreeMap::<u32, i64>::new());
    for index in tree::top_down(&parents) {
        let Some(parent) = parents[index].map(|parent| &spans[parent]) else { continue };
        let parents_shift = *shifts.entry(parent.resource).or_default();
        shifts.entry(spans[index].resource).or_insert_with(|| shift(&spans[index], parent, parents_shift));
    }

    // So far the root's clock is taken to be right. If more processes agree on another, the root's is wrong.
    let mut others: Vec<i64> = shifts.values().copied().filter(|shift| *shift != 0).collect();
    others.sort_unstable();
    let typical = others.get(others.len() / 2).copied().unwrap_or(0);
    let agrees = |shift: i64, with: i64| shift.abs_diff(with) <= TOLERANCE as u64;
    let agreeing = others.iter().filter(|shift| agrees(**shift, typical)).count();
    let reference = if agreeing > shifts.len() - others.len() { typical } else { 0 };
    shifts.retain(|_, shift| !agrees(*shift, reference));
    shifts.values_mut().for_each(|shift| *shift = shift.saturating_sub(reference));
    shifts
}

/// Nothing starts before its cause, and a call is served before it is answered. A message may wait any time.
fn shift(span: &Span, parent: &Span, parents_shift: i64) -> i64 {
    let delay = span.start.saturating_sub(parent.start.saturating_add(parents_shift));
    let is_call = (parent.kind, span.kind) == (SpanKind::Client, SpanKind::Server) && !span.linked;
    let is_late =
        is_call && delay.saturating_sub(parent.nanos) > if parent.error { MAX_BACKLOG } else { TOLERANCE };
    if delay >= -TOLERANCE && !is_late {
        return 0;
    }
    // As NTP does, take the way there to be as long as the way back.
    (parent.nanos.saturating_sub(span.nanos).max(0) / 2).saturating_sub(delay)
}
