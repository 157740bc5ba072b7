//! Splits a trace that holds several requests, as that of a long-lived connection does.

use std::{collections::BTreeMap, hash::BuildHasher};

use foldhash::{HashMap, quality::FixedState};
use inquest_core::{Cell, Condition, Sample, Span, Trace, TracesQuery, field};

use super::tree;
use crate::groups::holds;

/// Keeps the requests that the query would have chosen, had each been a trace of its own.
pub fn split(sample: &mut Sample, query: &TracesQuery) {
    let has_several = |trace: &mut Trace| trace.spans.iter().filter(|span| span.parent == 0).nth(1).is_some();
    let connections: Vec<Trace> = sample.traces.extract_if(.., has_several).collect();
    if connections.is_empty() {
        return;
    }
    let is_wanted = |span: &Span| query.filter.iter().all(|condition| passes(sample, span, condition));
    let requests =
        connections.into_iter().flat_map(by_root).filter(|request| request.spans.iter().any(is_wanted));
    let requests: Vec<Trace> = requests.collect();
    sample.traces.extend(requests);
    // In an order that favours no time or connection, since the sample may now be cut to size.
    sample.traces.sort_by_cached_key(|trace| FixedState::default().hash_one(&trace.id));
}

/// A log that names none of the spans belongs to no request, and is left out.
fn by_root(Trace { id, spans, logs, incomplete }: Trace) -> impl Iterator<Item = Trace> {
    let tops: Vec<u64> = tree::tops(&tree::parents(&spans)).into_iter().map(|top| spans[top].id).collect();
    let (mut requests, mut roots) = (BTreeMap::<u64, Trace>::new(), HashMap::default());
    for (span, root) in spans.into_iter().zip(tops) {
        roots.insert(span.id, root);
        requests.entry(root).or_default().spans.push(span);
    }
    for log in logs {
        if let Some(request) = roots.get(&log.span).and_then(|root| requests.get_mut(root)) {
            request.logs.push(log);
        }
    }
    requests.into_iter().map(move |(root, request)| Trace {
        id: format!("{id}-{root:016x}"),
        incomplete,
        ..request
    })
}

fn passes(sample: &Sample, span: &Span, Condition { field: name, test }: &Condition) -> bool {
    let value: Option<Cell> = match name.as_str() {
        field::SERVICE => Some(sample.service(span.resource).into()),
        field::NAME => Some(sample.text(span.name).into()),
        field::MESSAGE => Some(sample.text(span.message).into()),
        field::KIND => Some(format!("{:?}", span.kind).to_lowercase().into()),
        field::DURATION_MS => Some((span.nanos as f64 / 1e6).into()),
        field::ERROR => Some(span.error.into()),
        field::ROOT => Some((span.parent == 0).into()),
        field::TIME | field::TRACE_ID | field::SPAN_ID => return true,
        _ => {
            let resource = sample.resources.get(span.resource as usize).map(|resource| &resource.attributes);
            let lists =
                span.events.iter().map(|event| &event.attributes).chain(resource).chain([&span.attributes]);
            lists
                .flat_map(|ids| sample.pairs(ids))
                .find(|(its, _)| its == name)
                .map(|(_, value)| value.clone())
        }
    };
    value.map_or(test.allows_absent(), |value| holds(test, &value))
}
