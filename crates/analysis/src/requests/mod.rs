//! Sampled traces joined parent to child: the part of the work that no backend does for us.

mod build;
mod callees;

use std::ops::Range;

use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::IndexSet;
use inquest_core::{Cell, Sample, Span};

use crate::conventions::Meaning;

/// An index into [`Requests::nodes`].
pub type NodeId = usize;
/// An index into the interned names of services, operations, peers and log templates.
pub type Name = u32;

/// How a sample was chosen. Only ordinary traces give fair shares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Draw {
    /// At random from the whole window.
    Ordinary,
    /// At random from the time around the alert.
    Recent,
    /// From the failing, the slow, or those that reach a service which got worse.
    Harmed,
}

#[derive(Default)]
pub struct Requests<'a> {
    /// In the order they began.
    pub traces: Vec<Request<'a>>,
    /// Depth first, so a node's descendants follow it.
    pub nodes: Vec<Node<'a>>,
    /// The templates that were logged as warnings or worse.
    pub complaints: HashSet<Name>,
    names: IndexSet<String, RandomState>,
    /// For each sample, the meaning of each of its attributes.
    meanings: Vec<Vec<Meaning>>,
    samples: Vec<&'a Sample>,
}

pub struct Request<'a> {
    pub id: &'a str,
    pub start: f64,
    pub nodes: Range<NodeId>,
    pub draw: Draw,
    /// Whether every span's parent is present.
    pub whole: bool,
    sample: usize,
}

pub struct Node<'a> {
    pub span: &'a Span,
    pub trace: usize,
    pub parent: Option<NodeId>,
    /// One past its last descendant.
    pub end: NodeId,
    pub service: Name,
    pub operation: Name,
    /// Seconds from the alert.
    pub start: f64,
    pub ms: f64,
    /// The time that no child accounts for.
    pub own_ms: f64,
    pub failed: bool,
    pub work: Work,
    /// The time and template of each of its log records.
    pub logs: Vec<(f64, Name)>,
    /// The attributes of each of those that has any.
    pub logged: Vec<&'a [u32]>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Work {
    /// The first span of a request in its service.
    Entry,
    Inner,
    /// A call to a traced service, which left a span if `answered`.
    Call {
        callee: Name,
        answered: bool,
    },
    /// A call to something that is never traced.
    Outside {
        peer: Name,
        datastore: bool,
    },
}

impl<'a> Requests<'a> {
    pub fn name(&self, name: Name) -> &str {
        &self.names[name as usize]
    }

    pub fn find(&self, name: &str) -> Option<Name> {
        self.names.get_index_of(name).map(|index| index as Name)
    }

    pub fn children(&self, parent: NodeId) -> impl Iterator<Item = NodeId> {
        let end = self.nodes[parent].end;
        let within = move |id: NodeId| (id < end).then_some(id);
        std::iter::successors(within(parent + 1), move |child| within(self.nodes[*child].end))
    }

    pub fn ancestors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self.nodes[node].parent, |id| self.nodes[*id].parent)
    }

    /// The traced services that no chain of shared requests joins to this one.
    pub fn strangers_to(&self, service: Name) -> HashSet<&str> {
        let mut unreached: HashMap<Name, Vec<usize>> = HashMap::default();
        for node in &self.nodes {
            unreached.entry(node.service).or_default().push(node.trace);
        }
        let (mut waiting, mut followed) = (vec![service], HashSet::default());
        while let Some(service) = waiting.pop() {
            for trace in
                unreached.remove(&service).into_iter().flatten().filter(|trace| followed.insert(*trace))
            {
                waiting.extend(self.traces[trace].nodes.clone().map(|id| self.nodes[id].service));
            }
        }
        unreached.into_keys().map(|service| self.name(service)).collect()
    }

    pub fn request(&self, node: NodeId) -> &Request<'a> {
        &self.traces[self.nodes[node].trace]
    }

    pub fn sample(&self, node: NodeId) -> &'a Sample {
        self.samples[self.request(node).sample]
    }

    /// The attributes with these ids in the node's sample.
    pub fn attributes(
        &self,
        node: NodeId,
        ids: &'a [u32],
    ) -> impl Iterator<Item = (Meaning, &'a str, &'a Cell)> {
        let (sample, meanings) = (self.sample(node), &self.meanings[self.request(node).sample]);
        ids.iter().filter_map(move |id| {
            let (field, value) = sample.attributes.get(*id as usize)?;
            Some((meanings[*id as usize], field.as_str(), value))
        })
    }

    pub fn resource(&self, node: NodeId) -> &'a [u32] {
        let resource = self.sample(node).resources.get(self.nodes[node].span.resource as usize);
        resource.map_or(&[], |resource| &resource.attributes)
    }

    pub fn value(&self, node: NodeId, ids: &'a [u32], wanted: Meaning) -> Option<&'a Cell> {
        self.attributes(node, ids).find(|(meaning, ..)| *meaning == wanted).map(|(.., value)| value)
    }

    /// Whether a call's other end replied, by its span or by a status code.
    pub fn has_reply(&self, call: NodeId) -> bool {
        self.nodes[call].end > call + 1
            || self.value(call, &self.nodes[call].span.attributes, Meaning::HttpStatus).is_some()
    }

    /// Why the span says it failed.
    pub fn message(&self, node: NodeId) -> &'a str {
        let span = self.nodes[node].span;
        let exception = || {
            span.events
                .iter()
                .find_map(|event| self.value(node, &event.attributes, Meaning::ExceptionMessage)?.text())
        };
        Some(self.sample(node).text(span.message))
            .filter(|text| !text.is_empty())
            .or_else(exception)
            .unwrap_or_default()
    }

    fn intern(&mut self, name: &str) -> Name {
        self.names.get_index_of(name).unwrap_or_else(|| self.names.insert_full(name.to_owned()).0) as Name
    }
}
