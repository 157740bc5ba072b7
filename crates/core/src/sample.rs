//! A sample of whole traces. Text is stored once and referred to by index, which keeps a large sample
//! small on the wire and lets redaction and analysis look at each distinct value once.

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use crate::Cell;

/// An index into [`Sample::texts`]. Zero is the empty text.
pub type TextId = u32;
/// An index into [`Sample::attributes`].
pub type AttributeId = u32;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    pub texts: Vec<String>,
    /// Distinct pairs of a field (`resource.KEY`, `attribute.KEY`, `event.KEY`) and a value.
    /// An array or a map is its JSON text.
    pub attributes: Vec<(String, Cell)>,
    pub resources: Vec<Resource>,
    pub traces: Vec<Trace>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Resource {
    pub service: TextId,
    pub attributes: Vec<AttributeId>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Trace {
    /// Lowercase hex. Where a link joined two traces, the producer's. Where a trace held several requests,
    /// each is a `Trace`, and has a hyphen and its root's id after that.
    pub id: String,
    pub spans: Vec<Span>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<Log>,
    /// Some span's parent was lost, so time that no child accounts for may belong to a lost span.
    #[serde(default, skip_serializing_if = "is_default")]
    pub incomplete: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub id: u64,
    /// Zero on a root. The parent may be missing from the trace.
    pub parent: u64,
    /// It began a trace of its own and links to `parent`, as a consumer does to its producer.
    /// The parent did not wait for it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub linked: bool,
    /// An index into [`Sample::resources`].
    pub resource: u32,
    pub name: TextId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: SpanKind,
    /// Unix nanoseconds.
    pub start: i64,
    pub nanos: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: TextId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<AttributeId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<Event>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpanKind {
    #[default]
    Unspecified,
    Internal,
    Server,
    Client,
    Producer,
    Consumer,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub name: TextId,
    pub attributes: Vec<AttributeId>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Log {
    /// Zero if the record names no span.
    pub span: u64,
    pub resource: u32,
    /// Unix nanoseconds.
    pub time: i64,
    pub severity: u8,
    pub body: TextId,
    /// Only those that [`Log::keeps`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attributes: Vec<AttributeId>,
}

impl Log {
    /// Some SDKs record a flag's evaluation or an exception as a log. Other attributes of logs would only swell a sample.
    pub fn keeps(key: &str) -> bool {
        key.starts_with("feature_flag") || matches!(key, "exception.type" | "exception.message")
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Sample {
    pub fn text(&self, id: TextId) -> &str {
        self.texts.get(id as usize).map_or("", String::as_str)
    }

    pub fn service(&self, resource: u32) -> &str {
        self.resources.get(resource as usize).map_or("", |resource| self.text(resource.service))
    }

    pub fn pairs<'a>(&'a self, ids: &'a [AttributeId]) -> impl Iterator<Item = &'a (String, Cell)> {
        ids.iter().filter_map(|id| self.attributes.get(*id as usize))
    }

    pub fn span_count(&self) -> usize {
        self.traces.iter().map(|trace| trace.spans.len()).sum()
    }

    /// The share of traces that are [`Trace::incomplete`]. A lost leaf leaves no sign, so where this is high
    /// the other traces lack spans too.
    pub fn incomplete_share(&self) -> f64 {
        self.traces.iter().filter(|trace| trace.incomplete).count() as f64 / self.traces.len().max(1) as f64
    }
}

/// Hands out the indexes of a [`Sample`].
pub struct SampleBuilder {
    texts: IndexSet<String, RandomState>,
    attributes: IndexMap<(String, String), Cell, RandomState>,
    resources: IndexSet<Resource, RandomState>,
}

impl Default for SampleBuilder {
    fn default() -> Self {
        let texts = IndexSet::from_iter([String::new()]);
        Self { texts, attributes: IndexMap::default(), resources: IndexSet::default() }
    }
}

impl SampleBuilder {
    pub fn text(&mut self, text: &str) -> TextId {
        self.texts.get_index_of(text).unwrap_or_else(|| self.texts.insert_full(text.to_owned()).0) as TextId
    }

    pub fn attribute(&mut self, field: String, value: Cell) -> AttributeId {
        self.attributes.insert_full((field, value.to_string()), value).0 as AttributeId
    }

    pub fn resource(&mut self, service: &str, attributes: Vec<AttributeId>) -> u32 {
        let service = self.text(service);
        self.resources.insert_full(Resource { service, attributes }).0 as u32
    }

    pub fn finish(self, traces: Vec<Trace>) -> Sample {
        Sample {
            texts: self.texts.into_iter().collect(),
            attributes: self.attributes.into_iter().map(|((field, _), value)| (field, value)).collect(),
            resources: self.resources.into_iter().collect(),
            traces,
        }
    }
}
