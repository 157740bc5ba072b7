//! Which traces a span link makes part of another.

use foldhash::{HashMap, HashSet};
use inquest_core::{
    Signal,
    links::{self, Link},
};

use super::Scan;
use crate::{
    dictionary::{Key, Part},
    time::SECOND,
    value::{SpanRef, TraceId},
};

/// How far outside the range a consumer is looked for. Its producer is found at any time.
const REACH: i64 = 15 * 60 * SECOND;

/// By a consumer's trace: its root, and the first stored span that the root links to.
pub struct Links(HashMap<TraceId, (u64, SpanRef)>);

impl Links {
    pub fn around(scan: Scan<'_>) -> Self {
        let near = Scan { extent: scan.extent.widened(REACH, REACH), ..scan };
        let key = Key::new(Signal::Spans, Part::Link, "");
        let mut all = Vec::new();
        for segment in near.segments().filter(|segment| segment.dictionary.key_id(&key).is_some()) {
            for root in
                segment.spans.iter().filter(|span| span.parent == 0 && near.extent.contains(span.time))
            {
                let others = segment.links(root).filter(|to| to.trace != root.trace);
                all.extend(others.map(|to| (root, to)));
            }
        }

        let mut missing: HashSet<SpanRef> = all.iter().map(|(_, to)| *to).collect();
        let mut spans = scan.all_segments().flat_map(|segment| &segment.spans);
        while !missing.is_empty()
            && let Some(span) = spans.next()
        {
            missing.remove(&SpanRef { trace: span.trace, span: span.span });
        }

        let mut first = HashMap::<TraceId, (u64, SpanRef)>::default();
        for (root, to) in all.into_iter().filter(|(_, to)| !missing.contains(to)) {
            // Of several roots the lowest wins, whichever arrived first.
            let known = first.entry(root.trace).or_insert((root.span, to));
            if root.span < known.0 {
                *known = (root.span, to);
            }
        }
        Self(first)
    }

    /// The trace that this one is sampled as part of.
    #[inline]
    pub fn origin(&self, trace: TraceId) -> TraceId {
        if self.0.is_empty() {
            return trace;
        }
        links::origin(trace, |trace| self.0.get(&trace).map(|(_, to)| to.trace))
    }

    pub fn of(&self, trace: TraceId) -> Option<Link> {
        let (root, to) = self.0.get(&trace).filter(|_| self.origin(trace) != trace)?;
        Some(Link { from: (const_hex::encode(trace), *root), to: (const_hex::encode(to.trace), to.span) })
    }
}
