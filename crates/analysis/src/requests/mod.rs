//! Sampled traces joined parent to child: the part of the work that no backend does for us.

mod build;
mod callees;

pub use build::Reading;

use std::{collections::BTreeSet, ops::Range};

use foldhash::{HashSet, fast::RandomState};
use indexmap::IndexSet;
use inquest_core::{Cell, Sample, Span};

use crate::{conventions::Meaning, exception::Exception, graph::EntityId};

/// How far up a failing span's message is looked for, which keeps the work linear in a deep trace.
const MAX_CLIMBED: usize = 8;

/// An index into [`Requests::nodes`].
pub type NodeId = usize;
/// An index into the interned names of operations and log templates.
pub type Name = u32;

/// How a sample was chosen. Only ordinary traces give fair shares.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SampleKind {
    /// At random from the whole window.
    Ordinary,
    /// At random from the shorter side of the onset, which an ordinary sample covers thinly.
    Dense,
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
    /// The names of the health checks that were left out.
    pub probes: BTreeSet<&'a str>,
    /// So many spans were lost that a span's own time may be a lost child's.
    pub is_lossy: bool,
    names: IndexSet<String, RandomState>,
    /// For each sample, the meaning of each of its attributes.
    meanings: Vec<Vec<Meaning>>,
    samples: Vec<&'a Sample>,
}

pub struct Request<'a> {
    pub id: &'a str,
    pub start: f64,
    pub nodes: Range<NodeId>,
    pub sampled: SampleKind,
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
    pub service: EntityId,
    pub host: Option<EntityId>,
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
        callee: EntityId,
        answered: bool,
    },
    /// A call to something that is never traced.
    Outside {
        peer: EntityId,
    },
    /// A message for a traced consumer, which left a span if `consumed`.
    Publish {
        queue: EntityId,
        consumer: EntityId,
        consumed: bool,
    },
}

impl Work {
    /// Whom the span called, and waited for.
    pub fn callee(self) -> Option<EntityId> {
        match self {
            Self::Call { callee, .. } | Self::Outside { peer: callee } => Some(callee),
            Self::Entry | Self::Inner | Self::Publish { .. } => None,
        }
    }

    pub fn is_own(self) -> bool {
        matches!(self, Self::Entry | Self::Inner)
    }
}

impl<'a> Requests<'a> {
    pub fn name(&self, name: Name) -> &str {
        &self.names[name as usize]
    }

    pub fn children(&self, parent: NodeId) -> impl Iterator<Item = NodeId> {
        let end = self.nodes[parent].end;
        let within = move |id: NodeId| (id < end).then_some(id);
        std::iter::successors(within(parent + 1), move |child| within(self.nodes[*child].end))
    }

    pub fn ancestors(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self.nodes[node].parent, |id| self.nodes[*id].parent)
    }

    pub fn traces_service(&self, service: EntityId) -> bool {
        self.nodes.iter().any(|node| node.service == service)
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

    pub fn attribute(&self, node: NodeId, wanted: Meaning) -> Option<&'a Cell> {
        self.value(node, &self.nodes[node].span.attributes, wanted)
    }

    pub fn status(&self, node: NodeId) -> Option<u16> {
        let status = self.attribute(node, Meaning::HttpStatus)?;
        status.number().map(|code| code as u16).or_else(|| status.text()?.parse().ok())
    }

    /// Whether a call's other end replied, by its span or by a status code.
    pub fn has_reply(&self, call: NodeId) -> bool {
        self.nodes[call].end > call + 1 || self.status(call).is_some()
    }

    /// Why the span failed: what it says, else its status code, else what the spans around it in its service say.
    pub fn message(&self, node: NodeId) -> String {
        let said = |node: NodeId| {
            let span = self.nodes[node].span;
            let mut thrown = span.events.iter().map(|event| {
                let part = |meaning| {
                    self.value(node, &event.attributes, meaning).and_then(Cell::text).unwrap_or_default()
                };
                let [kind, message, stack] =
                    [Meaning::ExceptionType, Meaning::ExceptionMessage, Meaning::ExceptionStack].map(part);
                Exception { kind, message, stack }
            });
            let thrown = thrown.find(|thrown| !thrown.is_empty()).unwrap_or_default();
            let exception = match self.sample(node).text(span.message) {
                "" => thrown,
                status if status.contains(thrown.message.trim()) => {
                    Exception { kind: "", message: status, ..thrown }
                }
                // A status such as `Internal Server Error` hides what was thrown.
                status => return Some(format!("{status}: {thrown}")),
            };
            (!exception.is_empty()).then(|| exception.to_string())
        };
        let around = || {
            let ours =
                self.ancestors(node).take_while(|id| self.nodes[*id].service == self.nodes[node].service);
            ours.take(MAX_CLIMBED).find_map(said)
        };
        match (said(node), self.status(node).filter(|status| *status >= 400)) {
            (Some(text), _) => text,
            (None, Some(status)) => format!("HTTP {status}"),
            (None, None) => around().unwrap_or_default(),
        }
    }

    fn intern(&mut self, name: &str) -> Name {
        self.names.get_index_of(name).unwrap_or_else(|| self.names.insert_full(name.to_owned()).0) as Name
    }
}
