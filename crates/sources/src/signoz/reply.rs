//! The shapes of SigNoz's replies. Any list in them may be null.

use std::collections::BTreeMap;

use inquest_core::Cell;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::Fault;

/// Warnings that leave the answer whole: a changed step, which callers check, and a key of two types.
const HARMLESS: &[&str] = &["step interval", "is ambiguous"];

#[derive(Deserialize)]
pub struct Envelope<T> {
    status: String,
    data: Option<T>,
    error: Option<Value>,
}

impl<T> Envelope<T> {
    pub fn open(self) -> Result<T, Fault> {
        match self {
            Self { status, data: Some(data), error: None } if status == "success" => Ok(data),
            Self { status, error, .. } => {
                Err(Fault::unavailable(format!("SigNoz answered `{status}`: {}", error.unwrap_or_default())))
            }
        }
    }
}

#[derive(Deserialize)]
pub struct Body<R> {
    data: Results<R>,
    #[serde(default)]
    meta: Value,
    #[serde(default)]
    warning: Value,
}

#[derive(Deserialize)]
#[serde(bound = "R: Deserialize<'de>")]
struct Results<R> {
    #[serde(default, deserialize_with = "or_empty")]
    results: Vec<R>,
}

pub struct Reply<R> {
    pub results: Vec<R>,
    /// Why the answer may not be whole.
    pub warning: Option<String>,
    /// The step that the first query really used.
    pub step: Option<u64>,
}

pub trait Named: serde::de::DeserializeOwned + Send + 'static {
    fn name(&self) -> &str;
}

pub fn name(index: usize) -> String {
    format!("Q{index}")
}

impl<R: Named> Body<R> {
    pub fn in_order(self, count: usize) -> Result<Reply<R>, Fault> {
        let mut by_name: BTreeMap<_, _> =
            self.data.results.into_iter().map(|result| (result.name().to_owned(), result)).collect();
        let results = (0..count).map(|index| by_name.remove(&name(index))).collect::<Option<_>>();
        let listed: Vec<&Value> = self.warning["warnings"].as_array().into_iter().flatten().collect();
        let warnings = if listed.is_empty() { vec![&self.warning] } else { listed };
        let mut messages = warnings.into_iter().filter_map(|warning| warning["message"].as_str());
        let warning =
            messages.find(|message| !HARMLESS.iter().any(|words| message.to_lowercase().contains(words)));
        Ok(Reply {
            results: results.ok_or_else(|| Fault::unavailable("SigNoz left a query unanswered"))?,
            warning: warning.map(|message| format!("SigNoz warns: {message}")),
            step: self.meta["stepIntervals"][name(0)].as_u64(),
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scalar {
    query_name: String,
    /// The groups, then the aggregations.
    #[serde(default, deserialize_with = "or_empty")]
    pub data: Vec<Vec<Cell>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TimeSeries {
    query_name: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub aggregations: Vec<Aggregation>,
}

#[derive(Deserialize)]
pub struct Aggregation {
    pub index: usize,
    #[serde(default, deserialize_with = "or_empty")]
    pub series: Vec<Line>,
}

#[derive(Deserialize)]
pub struct Line {
    #[serde(default, deserialize_with = "or_empty")]
    labels: Vec<Label>,
    /// In no order.
    #[serde(default, deserialize_with = "or_empty")]
    pub values: Vec<Point>,
}

#[derive(Deserialize)]
struct Label {
    key: LabelKey,
    value: Cell,
}

#[derive(Deserialize)]
struct LabelKey {
    name: String,
}

#[derive(Deserialize)]
pub struct Point {
    /// Unix milliseconds.
    pub timestamp: i64,
    /// Text where it is not finite.
    pub value: Cell,
}

impl Line {
    pub fn labels(&self) -> BTreeMap<String, String> {
        let present = self.labels.iter().filter(|label| label.value != Cell::Null);
        present.map(|label| (label.key.name.clone(), label.value.to_string())).collect()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Raw {
    query_name: String,
    #[serde(default, deserialize_with = "or_empty")]
    pub rows: Vec<Row>,
}

#[derive(Deserialize)]
pub struct Row {
    pub timestamp: Timestamp,
    pub data: Record,
}

/// A span or a log record, with whichever columns were selected.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Record {
    pub trace_id: String,
    pub span_id: String,
    #[serde(rename = "service.name")]
    pub service: Option<String>,
    #[serde(alias = "resources_string", deserialize_with = "or_empty")]
    pub resource: Attributes,
    #[serde(alias = "attributes_string", deserialize_with = "or_empty")]
    pub attributes: Attributes,

    pub parent_span_id: String,
    pub name: String,
    pub kind_string: String,
    pub duration_nano: f64,
    pub has_error: bool,
    pub status_code: u8,
    pub status_message: String,
    #[serde(deserialize_with = "or_empty")]
    pub events: Vec<Event>,
    /// The parent is among them.
    #[serde(deserialize_with = "or_empty")]
    pub links: Vec<Link>,

    pub body: Value,
    pub severity_number: u8,
    pub severity_text: String,
    #[serde(deserialize_with = "or_empty")]
    pub attributes_number: Attributes,
    #[serde(deserialize_with = "or_empty")]
    pub attributes_bool: Attributes,
}

pub type Attributes = BTreeMap<String, Value>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Event {
    pub name: String,
    #[serde(deserialize_with = "or_empty")]
    pub attributes: Attributes,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Link {
    pub trace_id: String,
    pub span_id: String,
}

impl Named for Scalar {
    fn name(&self) -> &str {
        &self.query_name
    }
}

impl Named for TimeSeries {
    fn name(&self) -> &str {
        &self.query_name
    }
}

impl Named for Raw {
    fn name(&self) -> &str {
        &self.query_name
    }
}

pub fn or_empty<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}
