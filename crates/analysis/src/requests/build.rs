//! Turns samples into trees.

use foldhash::{HashMap, HashSet};
use inquest_core::{Sample, SpanKind, Trace};
use jiff::Timestamp;

use super::{Draw, Name, Node, NodeId, Request, Requests, Work};
use crate::{
    conventions::{Business, Meaning, meaning},
    logs::WARNING,
    template::template,
};

/// The interned name of each text of each sample, worked out once.
type Templates = HashMap<(usize, u32), Name>;

impl<'a> Requests<'a> {
    /// A trace in several samples counts once, as drawn in the first.
    pub fn new(samples: &[(Draw, &'a Sample)], alert: Timestamp, business: &Business) -> Self {
        let mut requests = Self::default();
        let mut seen = HashSet::default();
        let mut traces = Vec::new();
        for (index, (draw, sample)) in samples.iter().enumerate() {
            let mut known = HashMap::default();
            let meanings = sample
                .attributes
                .iter()
                .map(|(field, _)| *known.entry(field).or_insert_with(|| meaning(field, business)));
            requests.meanings.push(meanings.collect());
            requests.samples.push(sample);
            for trace in sample.traces.iter().filter(|trace| seen.insert(&trace.id)) {
                traces.extend(
                    trace.spans.iter().map(|span| span.start).min().map(|start| (start, trace, index, *draw)),
                );
            }
        }
        traces.sort_by_key(|(start, trace, ..)| (*start, &trace.id));
        let seconds = |nanos: i64| (i128::from(nanos) - alert.as_nanosecond()) as f64 / 1e9;
        let mut templates = Templates::default();
        for (start, trace, sample, draw) in traces {
            let nodes = requests.nodes.len()..requests.nodes.len();
            requests.traces.push(Request {
                id: &trace.id,
                start: seconds(start),
                nodes,
                draw,
                whole: true,
                sample,
            });
            requests.add(trace, &seconds, &mut templates);
        }
        requests.classify_calls();
        for id in 0..requests.nodes.len() {
            requests.nodes[id].own_ms = requests.own_ms(id);
            requests.nodes[id].failed |= requests.has_failing_status(id);
        }
        requests
    }

    fn add(&mut self, trace: &'a Trace, seconds: &impl Fn(i64) -> f64, templates: &mut Templates) {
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
            let service = self.intern(self.samples[sample].service(span.resource));
            let is_entry = parent.is_none_or(|parent| self.nodes[parent].service != service);
            self.traces[index].whole &= parent.is_some() || span.parent == 0;
            let operation = self.template(sample, span.name, templates);
            self.nodes.push(Node {
                span,
                trace: index,
                parent,
                end: id + 1,
                service,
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
                let template = self.template(sample, log.body, templates);
                self.nodes[*id].logs.push((seconds(log.time), template));
                self.nodes[*id].logged.extend(Some(&log.attributes[..]).filter(|ids| !ids.is_empty()));
                self.complaints.extend((log.severity >= WARNING).then_some(template));
            }
        }
        if self.traces[index].nodes.is_empty() {
            self.traces.pop();
        }
    }

    fn template(&mut self, sample: usize, text: u32, templates: &mut Templates) -> Name {
        *templates
            .entry((sample, text))
            .or_insert_with(|| self.intern(&template(self.samples[sample].text(text))))
    }

    fn own_ms(&self, id: NodeId) -> f64 {
        let node = &self.nodes[id];
        let children = self.children(id).map(|child| &self.nodes[child]);
        if matches!(node.work, Work::Call { .. }) && node.span.kind == SpanKind::Producer {
            // The time a message waited for its consumer.
            return children.map(|child| (child.start - node.start) * 1e3).fold(node.ms, f64::max);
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

    /// Some instrumentations record a 5xx and leave the span's status unset.
    fn has_failing_status(&self, id: NodeId) -> bool {
        let status = self.value(id, &self.nodes[id].span.attributes, Meaning::HttpStatus);
        status
            .and_then(|status| status.number().or_else(|| status.text()?.parse().ok()))
            .is_some_and(|code| code >= 500.0)
    }
}
