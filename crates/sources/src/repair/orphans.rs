//! Spans whose parent was lost.

use foldhash::HashSet;
use inquest_core::{Resource, Sample, Span, SpanKind, TextId, Trace};

use super::tree;

/// Each is compared with every span of its trace.
const MAX_ORPHANS: usize = 32;
/// Some requests are always still running, and their parents not yet sent.
const NOTABLE_SHARE: f64 = 0.05;
const NOTABLE_TRACES: usize = 3;

/// A service, a span's name and its kind.
type Operation = (TextId, TextId, SpanKind);

/// What whole traces show of who calls whom.
#[derive(Default)]
struct Ancestry {
    /// Pairs of a grandparent and its grandchild.
    grandparents: HashSet<(Operation, Operation)>,
    with_parent: HashSet<Operation>,
}

fn operation(resources: &[Resource], span: &Span) -> Operation {
    (resources.get(span.resource as usize).map_or(0, |resource| resource.service), span.name, span.kind)
}

/// Gives an orphan its grandparent, where only one span fits both its time and its place in other traces.
pub fn attach(Sample { resources, traces, .. }: &mut Sample) {
    if !traces.iter().any(has_orphan) {
        return;
    }
    let mut ancestry = Ancestry::default();
    for Trace { spans, .. } in traces.iter() {
        let (parents, of) = (tree::parents(spans), |index: usize| operation(resources, &spans[index]));
        for (index, parent) in parents.iter().enumerate() {
            ancestry.with_parent.extend(parent.map(|_| of(index)));
            ancestry.grandparents.extend(parent.and_then(|parent| Some((of(parents[parent]?), of(index)))));
        }
    }
    traces.iter_mut().for_each(|trace| ancestry.attach(resources, trace));
}

impl Ancestry {
    fn attach(&self, resources: &[Resource], Trace { spans, incomplete, .. }: &mut Trace) {
        let parents = tree::parents(spans);
        let mut orphans = tree::orphans(spans, &parents);
        if orphans.is_empty() {
            return;
        }
        orphans.sort_by_key(|orphan| spans[*orphan].start);
        let (tops, mut with_child) =
            (tree::tops(&parents), parents.iter().flatten().copied().collect::<HashSet<_>>());
        // Only a span under a root may adopt, so no cycle can form.
        let mut is_rooted: Vec<bool> = spans.iter().map(|span| span.parent == 0).collect();
        for index in orphans.into_iter().take(MAX_ORPHANS) {
            let (orphan, its) = (&spans[index], operation(resources, &spans[index]));
            // Its parent is never sent, as that of a service behind a silent proxy.
            let is_proxied = orphan.kind == SpanKind::Server && !self.with_parent.contains(&its);
            let mut fitting = spans.iter().enumerate().filter(|(candidate, span)| {
                let is_unanswered_call = span.kind == SpanKind::Client && !with_child.contains(candidate);
                let is_usual = || self.grandparents.contains(&(operation(resources, span), its));
                let surrounds = span.start <= orphan.start && tree::end(orphan) <= tree::end(span);
                is_rooted[tops[*candidate]]
                    && surrounds
                    && if is_proxied { is_unanswered_call } else { is_usual() }
            });
            if let (Some((parent, only)), None) = (fitting.next(), fitting.next()) {
                (spans[index].parent, is_rooted[index]) = (only.id, true);
                with_child.insert(parent);
                *incomplete |= !is_proxied;
            }
        }
    }
}

/// Marks the traces that still have an orphan, and gives a gap if many lack spans.
pub fn mark(sample: &mut Sample) -> Option<String> {
    sample.traces.iter_mut().for_each(|trace| trace.incomplete |= has_orphan(trace));
    let count = sample.traces.iter().filter(|trace| trace.incomplete).count();
    (count >= NOTABLE_TRACES && sample.incomplete_share() >= NOTABLE_SHARE)
        .then(|| "traces: some spans never arrived, so where the time went is less certain".to_owned())
}

fn has_orphan(trace: &Trace) -> bool {
    !tree::orphans(&trace.spans, &tree::parents(&trace.spans)).is_empty()
}
