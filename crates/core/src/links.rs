//! Joins a consumer's trace to its producer's, so that whoever reads a sample need not know of span links.

use foldhash::{HashMap, HashSet};

use crate::Trace;

/// Enough for a pipeline of queues. A longer chain is a job whose every run links to the one before.
const MAX_HOPS: usize = 3;

/// A span, by its trace's id and its own.
pub type SpanRef = (String, u64);

pub struct Link {
    /// A root.
    pub from: SpanRef,
    pub to: SpanRef,
}

/// The trace that `trace` is joined into: the first of its chain of producers, or else itself.
pub fn origin<Id: Copy>(trace: Id, producer: impl Fn(Id) -> Option<Id>) -> Id {
    let mut chain = std::iter::successors(Some(trace), |id| producer(*id)).take(MAX_HOPS + 1);
    chain.find(|id| producer(*id).is_none()).unwrap_or(trace)
}

/// Of a trace's links, follows the first whose span is among `traces`.
pub fn join(mut traces: Vec<Trace>, links: &[Link]) -> Vec<Trace> {
    if links.is_empty() {
        return traces;
    }
    let followed = first_found(&traces, links);
    let producer = |index| followed.get(&index).map(|(producer, _)| *producer);
    let mut consumers: Vec<_> = (0..traces.len()).map(|index| (index, origin(index, producer))).collect();
    consumers.retain(|(index, origin)| index != origin);

    let masks = masks(&traces, &consumers);
    for (index, origin) in consumers {
        let (producer, link) = followed[&index];
        let renumbered = |id: u64| if id == 0 { 0 } else { id ^ masks[index] };
        let Trace { mut spans, mut logs, .. } = std::mem::take(&mut traces[index]);
        for span in &mut spans {
            span.linked = span.id == link.from.1 && span.parent == 0;
            span.parent = if span.linked { link.to.1 ^ masks[producer] } else { renumbered(span.parent) };
            span.id = renumbered(span.id);
        }
        logs.iter_mut().for_each(|log| log.span = renumbered(log.span));
        traces[origin].spans.append(&mut spans);
        traces[origin].logs.append(&mut logs);
    }
    traces.retain(|trace| !trace.spans.is_empty());
    traces
}

/// By the index of the consumer's trace: that of the producer's, and the link.
fn first_found<'l>(traces: &[Trace], links: &'l [Link]) -> HashMap<usize, (usize, &'l Link)> {
    let spans = traces
        .iter()
        .enumerate()
        .flat_map(|(index, trace)| trace.spans.iter().map(move |span| ((trace.id.as_str(), span.id), index)));
    let indexes: HashMap<_, _> = spans.collect();
    let index = |(trace, span): &SpanRef| indexes.get(&(trace.as_str(), *span)).copied();
    let mut followed = HashMap::default();
    for link in links {
        if let (Some(consumer), Some(producer)) = (index(&link.from), index(&link.to))
            && consumer != producer
        {
            followed.entry(consumer).or_insert((producer, link));
        }
    }
    followed
}

/// A span's id is unique only within its trace. Gives each trace the bits to flip in its ids, if they clash.
fn masks(traces: &[Trace], consumers: &[(usize, usize)]) -> Vec<u64> {
    let ids = |index: usize| traces[index].spans.iter().map(|span| span.id);
    let mut taken = HashMap::<usize, HashSet<u64>>::default();
    let mut masks = vec![0; traces.len()];
    for &(index, origin) in consumers {
        let taken = taken.entry(origin).or_insert_with(|| ids(origin).collect());
        if ids(index).any(|id| taken.contains(&id)) {
            masks[index] = (index as u64 + 1) << u32::BITS;
        }
        taken.extend(ids(index));
    }
    masks
}
