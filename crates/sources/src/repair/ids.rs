//! Spans that share an id: one that was sent twice, or the two sides of a call as Zipkin's tracers send them.

use foldhash::{HashMap, HashSet};
use inquest_core::{SpanKind, Trace};

pub fn make_unique(trace: &mut Trace) {
    let mut ids: HashSet<u64> = trace.spans.iter().map(|span| span.id).collect();
    if ids.len() == trace.spans.len() {
        return;
    }
    let mut seen = HashSet::default();
    trace.spans.retain(|span| seen.insert((span.id, span.start, span.kind)));

    let callers =
        trace.spans.iter().filter(|span| matches!(span.kind, SpanKind::Client | SpanKind::Producer));
    let callers: HashSet<u64> = callers.map(|span| span.id).collect();
    // The answering side's new id, by the shared id and its resource.
    let (mut renamed, mut unused) = (HashMap::default(), u64::MAX);
    let mut is_answer = vec![false; trace.spans.len()];
    for (span, is_answer) in trace.spans.iter_mut().zip(&mut is_answer) {
        if matches!(span.kind, SpanKind::Server | SpanKind::Consumer) && callers.contains(&span.id) {
            while !ids.insert(unused) {
                unused -= 1;
            }
            renamed.insert((span.id, span.resource), unused);
            (span.parent, span.id, *is_answer) = (span.id, unused, true);
        }
    }

    let within = |id: u64, resource: u32| renamed.get(&(id, resource)).copied().unwrap_or(id);
    for (span, _) in trace.spans.iter_mut().zip(is_answer).filter(|(_, is_answer)| !is_answer) {
        span.parent = within(span.parent, span.resource);
    }
    trace.logs.iter_mut().for_each(|log| log.span = within(log.span, log.resource));
}
