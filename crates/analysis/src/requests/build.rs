//! Turns samples into trees.

use foldhash::{HashMap, HashSet};
use inquest_catalog::{Catalog, Concern, Labels};
use inquest_core::{EntityKind, Sample, Trace};
use jiff::Timestamp;

use super::{Name, Node, NodeId, Request, Requests, SampleKind, Work};
use crate::{
    conventions::{Business, meaning},
    detect::WARNING,
    graph::{EntityId, Graph, Relation},
    template::template,
};

/// A lost leaf leaves no sign. Where this share of the traces show a loss, the rest are not trusted to be whole.
const LOSSY_SHARE: f64 = 0.05;

/// What decides how spans are read.
#[derive(Clone, Copy)]
pub struct Reading<'r> {
    pub alert: Timestamp,
    pub business: &'r Business,
    pub catalog: &'r Catalog,
    pub concern: Concern,
}

/// What is worked out once for each text and each resource of each sample.
#[derive(Default)]
struct Known {
    templates: HashMap<(usize, u32), Name>,
    /// The service and its host.
    resources: HashMap<(usize, u32), (EntityId, Option<EntityId>)>,
}

impl<'a> Requests<'a> {
    /// A trace in several samples counts once, as part of the first. Health checks are left out.
    /// Adds what the spans show to the graph.
    pub fn new(samples: &[(SampleKind, &'a Sample)], reading: Reading, graph: &mut Graph) -> Self {
        let Reading { alert, business, catalog, concern } = reading;
        let mut requests = Self::default();
        let mut seen = HashSet::default();
        let mut traces = Vec::new();
        for (index, (kind, sample)) in samples.iter().enumerate() {
            let mut known = HashMap::default();
            let meanings = sample
                .attributes
                .iter()
                .map(|(field, _)| *known.entry(field).or_insert_with(|| meaning(field, business, catalog)));
            requests.meanings.push(meanings.collect());
            requests.samples.push(sample);
            requests.is_lossy |= sample.incomplete_share() >= LOSSY_SHARE;
            let mut probes = HashMap::default();
            for trace in sample.traces.iter().filter(|trace| seen.insert(&trace.id)) {
                let Some(first) = trace.spans.iter().min_by_key(|span| (span.parent != 0, span.start)) else {
                    continue;
                };
                if *probes.entry(first.name).or_insert_with(|| catalog.is_probe(sample.text(first.name))) {
                    requests.probes.insert(sample.text(first.name));
                } else {
                    traces.push((first.start, trace, index, *kind));
                }
            }
        }
        traces.sort_by_key(|(start, trace, ..)| (*start, &trace.id));
        let seconds = |nanos: i64| (i128::from(nanos) - alert.as_nanosecond()) as f64 / 1e9;
        let mut known = Known::default();
        for (index, (_, sample)) in samples.iter().enumerate() {
            known.add_resources(index, sample, catalog, graph);
        }
        for (start, trace, sample, sampled) in traces {
            let nodes = requests.nodes.len()..requests.nodes.len();
            requests.traces.push(Request {
                id: &trace.id,
                start: seconds(start),
                nodes,
                sampled,
                whole: !trace.incomplete,
                sample,
            });
            requests.add(trace, &seconds, &mut known);
        }
        requests.classify_calls(graph);
        requests.join_entities(graph);
        for id in 0..requests.nodes.len() {
            requests.nodes[id].own_ms = requests.own_ms(id);
            let failing_from = if concern == Concern::ClientErrors { 400 } else { 500 };
            requests.nodes[id].failed |= requests.status(id).is_some_and(|status| status >= failing_from);
        }
        requests
    }

    fn add(&mut self, trace: &'a Trace, seconds: &impl Fn(i64) -> f64, known: &mut Known) {
        let index = self.traces.len() - 1;
        let sample = self.traces[index].sample;
        let ids: HashSet<u64> = trace.spans.iter().map(|span| span.id).collect();
        let parent_of = |span: &inquest_core::Span| {
            Some(span.parent).filter(|parent| *parent != 0 && ids.contains(parent))
        };
        let mut spans: Vec<_> = trace.spans.iter().map(|span| (parent_of(span), span)).collect();
        spans.sort_by_key(|(parent, span)| (*parent, span.start, span.id));
        let below = |wanted: Option<u64>| {
            let first = spans.partition_point(|(parent, _)| *parent < wanted);
            spans[first..spans.partition_point(|(parent, _)| *parent <= wanted)]
                .iter()
                .rev()
                .map(|(_, span)| *span)
        };
        // A stack, not recursion: one trace can be tens of thousands of spans deep.
        let mut stack: Vec<(Option<NodeId>, _)> = below(None).map(|span| (None, span)).collect();
        let mut placed: HashMap<u64, NodeId> = HashMap::default();
        while let Some((parent, span)) = stack.pop() {
            let id = self.nodes.len();
            if *placed.entry(span.id).or_insert(id) != id {
                continue;
            }
            let Some(&(service, host)) = known.resources.get(&(sample, span.resource)) else { continue };
            let is_entry = parent.is_none_or(|parent| self.nodes[parent].service != service);
            self.traces[index].whole &= parent.is_some() || span.parent == 0;
            let operation = self.template(sample, span.name, known);
            self.nodes.push(Node {
                span,
                trace: index,
                parent,
                end: id + 1,
                service,
                host,
                operation,
                start: seconds(span.start),
                ms: span.nanos as f64 / 1e6,
                own_ms: 0.0,
                failed: span.error,
                work: if is_entry { Work::Entry } else { Work::Inner },
                logs: Vec::new(),
                logged: Vec::new(),
            });
            stack.extend(below(Some(span.id)).map(|child| (Some(id), child)));
        }
        self.traces[index].nodes.end = self.nodes.len();
        for id in self.traces[index].nodes.clone().rev() {
            if let Some(parent) = self.nodes[id].parent {
                self.nodes[parent].end = self.nodes[parent].end.max(self.nodes[id].end);
            }
        }
        for log in &trace.logs {
            if let Some(id) = placed.get(&log.span) {
                let template = self.template(sample, log.body, known);
                self.nodes[*id].logs.push((seconds(log.time), template));
                self.nodes[*id].logged.extend(Some(&log.attributes[..]).filter(|ids| !ids.is_empty()));
                self.complaints.extend((log.severity >= WARNING).then_some(template));
            }
        }
        if self.traces[index].nodes.is_empty() {
            self.traces.pop();
        }
    }

    fn template(&mut self, sample: usize, text: u32, known: &mut Known) -> Name {
        *known
            .templates
            .entry((sample, text))
            .or_insert_with(|| self.intern(&template(self.samples[sample].text(text))))
    }

    fn own_ms(&self, id: NodeId) -> f64 {
        let node = &self.nodes[id];
        let children = self.children(id).map(|child| &self.nodes[child]);
        if let Work::Publish { consumer, .. } = node.work {
            // The time a message waited for its consumer.
            let taken = children.filter(|child| child.service == consumer);
            return taken.map(|child| (child.start - node.start) * 1e3).fold(0.0, f64::max);
        }
        if matches!(node.work, Work::Call { .. }) {
            // Lengths only, since the two ends of a call have different clocks.
            return (node.ms - children.map(|child| child.ms).sum::<f64>()).max(0.0);
        }
        let (mut covered, mut reached) = (0.0, 0.0_f64);
        for child in children {
            let from = (child.start - node.start) * 1e3;
            let to = (from + child.ms).min(node.ms);
            covered += (to - from.max(reached)).max(0.0);
            reached = reached.max(to);
        }
        (node.ms - covered).max(0.0)
    }

    fn join_entities(&self, graph: &mut Graph) {
        let mut joined = HashSet::default();
        for (id, node) in self.nodes.iter().enumerate() {
            let parent = node.parent.map(|parent| &self.nodes[parent]);
            let edges = match (node.work, parent) {
                (Work::Call { callee, .. } | Work::Outside { peer: callee }, _) => {
                    let is_queue = graph.kind(callee) == EntityKind::Queue;
                    [
                        Some((
                            node.service,
                            if is_queue { Relation::PublishesTo } else { Relation::Calls },
                            callee,
                        )),
                        None,
                    ]
                }
                (Work::Publish { queue, consumer, .. }, _) => [
                    Some((node.service, Relation::PublishesTo, queue)),
                    Some((consumer, Relation::ConsumesFrom, queue)),
                ],
                (Work::Entry, Some(parent)) if parent.work.is_own() => {
                    [Some((parent.service, Relation::Calls, node.service)), None]
                }
                (Work::Entry, None) => {
                    [self.queue(id, graph).map(|queue| (node.service, Relation::ConsumesFrom, queue)), None]
                }
                (Work::Entry | Work::Inner, _) => continue,
            };
            for (from, relation, to) in edges.into_iter().flatten() {
                if joined.insert((from, to)) {
                    graph.join(from, relation, to);
                }
            }
        }
    }
}

impl Known {
    fn add_resources(&mut self, index: usize, sample: &Sample, catalog: &Catalog, graph: &mut Graph) {
        // Names are met in a fixed order, and services before instances, so that the order of the spans changes nothing.
        let mut resources: Vec<u32> = (0..sample.resources.len() as u32).collect();
        resources.sort_by_key(|resource| sample.service(*resource));
        let services: Vec<_> =
            resources.iter().map(|resource| graph.add_service(sample.service(*resource))).collect();
        let mut kinds = HashMap::default();
        for (resource, service) in resources.into_iter().zip(services) {
            let pairs = sample.pairs(&sample.resources[resource as usize].attributes);
            let mut places = Vec::new();
            for (field, value) in pairs.filter_map(|(field, value)| Some((field.as_str(), value.text()?))) {
                match *kinds.entry(field).or_insert_with(|| catalog.kind_named_by(field)) {
                    Some(EntityKind::Instance) => graph.alias(service, value),
                    Some(EntityKind::Host | EntityKind::Zone) => places.push((field, value)),
                    _ => {}
                }
            }
            let mut entities = catalog.entities(&Labels::of_fields(places));
            entities.insert(0, graph.entity(service).clone());
            graph.add_all(&entities);
            let host = entities
                .iter()
                .find(|entity| entity.kind == EntityKind::Host)
                .and_then(|host| graph.find(host));
            self.resources.insert((index, resource), (service, host));
        }
    }
}
