//! Makes a root of each span at which a request enters the system.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use inquest_core::{Sample, Span, SpanKind, Trace};

use super::tree::{self, SECOND};

/// A span that so many requests name as their parent, over so long, is their connection. A caller that
/// makes many calls has a client span for each.
const CONNECTION_REQUESTS: usize = 10;
const CONNECTION_NANOS: i64 = 30 * SECOND;
/// Below this share of requests, totals may do without those that have no root.
const NOTABLE_SHARE: f64 = 0.1;

/// A load balancer may start every trace and export nothing. Then the service behind it comes first in most
/// of its traces, which a root that was merely lost does not bring about.
pub fn promote(sample: &mut Sample) {
    for (trace, span) in unrooted_requests(sample) {
        sample.traces[trace].spans[span].parent = 0;
    }
}

/// The services at which requests enter, if a backend would miss many of them by counting its roots.
pub fn entry_services(sample: &Sample) -> Option<BTreeSet<String>> {
    let unrooted =
        unrooted_requests(sample).into_iter().map(|(trace, span)| &sample.traces[trace].spans[span]);
    let unrooted: Vec<_> = unrooted.filter(|span| span.kind == SpanKind::Server).collect();
    let spans = sample.traces.iter().flat_map(|trace| &trace.spans);
    let roots = spans.filter(|span| span.parent == 0 && span.kind == SpanKind::Server);
    let all: Vec<_> = unrooted.iter().copied().chain(roots).collect();
    (unrooted.len() as f64 > all.len() as f64 * NOTABLE_SHARE)
        .then(|| all.iter().map(|span| sample.service(span.resource).to_owned()).collect())
}

/// By the indexes of the trace and the span.
fn unrooted_requests(sample: &Sample) -> Vec<(usize, usize)> {
    let service = |span: &Span| sample.service(span.resource);
    let (mut found, mut traces_led) = (Vec::new(), HashMap::<&str, usize>::default());
    for (index, Trace { spans, .. }) in sample.traces.iter().enumerate() {
        if spans.iter().any(|span| span.parent == 0) {
            continue;
        }
        let orphans = tree::orphans(spans, &tree::parents(spans));
        let Some(first) = orphans.iter().map(|orphan| &spans[*orphan]).min_by_key(|span| span.start) else {
            continue;
        };
        let is_request = |span: &Span| {
            service(span) == service(first)
                && matches!(span.kind, SpanKind::Server | SpanKind::Consumer | SpanKind::Unspecified)
        };
        if is_request(first) {
            *traces_led.entry(service(first)).or_default() += 1;
            found.extend(
                orphans.iter().filter(|orphan| is_request(&spans[**orphan])).map(|orphan| (index, *orphan)),
            );
        }
    }
    if found.is_empty() {
        return found;
    }

    let mut traces_in = HashMap::<&str, usize>::default();
    for trace in &sample.traces {
        for service in trace.spans.iter().map(service).collect::<HashSet<_>>() {
            *traces_in.entry(service).or_default() += 1;
        }
    }
    found.retain(|(trace, span)| {
        let service = service(&sample.traces[*trace].spans[*span]);
        traces_led[service] * 2 > traces_in[service]
    });
    found
}

pub fn detach_from_connection(trace: &mut Trace) {
    if trace.spans.len() <= CONNECTION_REQUESTS {
        return;
    }
    let is_request = |span: &Span| span.kind == SpanKind::Server && span.parent != 0;
    let mut starts = HashMap::<u64, Vec<i64>>::default();
    for span in trace.spans.iter().filter(|span| is_request(span)) {
        starts.entry(span.parent).or_default().push(span.start);
    }
    starts.retain(|_, starts| {
        starts.sort_unstable();
        starts.len() >= CONNECTION_REQUESTS
            && starts[starts.len() - 1].saturating_sub(starts[0]) >= CONNECTION_NANOS
    });
    for span in trace.spans.iter_mut().filter(|span| is_request(span) && starts.contains_key(&span.parent)) {
        (span.parent, span.linked) = (0, false);
    }
}
