//! The query vocabulary: the few typed questions that the sweep and the model ask of every backend.
//!
//! A query holds no time. The range comes from the pinned window, by the name of a period.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Cell, Column, Unit};

/// Fields every backend has. Any other field is `resource.KEY`, `attribute.KEY` or, on spans, `event.KEY`.
pub mod field {
    /// `service.name`, or [what stands in for it](crate::service_name).
    pub const SERVICE: &str = "service";
    pub const TIME: &str = "time";
    pub const TRACE_ID: &str = "trace_id";
    pub const SPAN_ID: &str = "span_id";

    /// Spans: the operation.
    pub const NAME: &str = "name";
    /// Spans: `server`, `client`, `producer`, `consumer`, `internal` or `unspecified`.
    pub const KIND: &str = "kind";
    pub const DURATION_MS: &str = "duration_ms";
    /// A boolean. Spans: it [failed](crate::status). Logs: the level is ERROR or worse.
    pub const ERROR: &str = "error";
    /// Spans, a boolean: there is no parent id.
    pub const ROOT: &str = "root";
    /// Spans: the status message.
    pub const MESSAGE: &str = "message";

    /// Logs: the body, or the event's name where there is none.
    pub const BODY: &str = "body";
    /// Logs: OTLP's severity number (9 info, 13 warn, 17 error), from the level's text or the body where it is unset.
    pub const SEVERITY: &str = "severity";

    pub const RESOURCE: &str = "resource.";
    pub const ATTRIBUTE: &str = "attribute.";
    /// An attribute of any of a span's events. It can be filtered on, but not grouped by.
    pub const EVENT: &str = "event.";
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Signal {
    Spans,
    Logs,
    Metrics,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "ask", rename_all = "snake_case")]
pub enum Query {
    Fields(FieldsQuery),
    Aggregate(AggregateQuery),
    Series(SeriesQuery),
    Search(SearchQuery),
    Traces(TracesQuery),
    Metrics(MetricsQuery),
}

impl Query {
    pub fn signal(&self) -> Signal {
        match self {
            Self::Fields(query) => query.signal,
            Self::Aggregate(query) => query.signal,
            Self::Series(query) => query.of.signal,
            Self::Search(query) => query.signal,
            Self::Traces(_) => Signal::Spans,
            Self::Metrics(_) => Signal::Metrics,
        }
    }

    pub fn filter(&self) -> &[Condition] {
        match self {
            Self::Fields(_) => &[],
            Self::Aggregate(query) => &query.filter,
            Self::Series(query) => &query.of.filter,
            Self::Search(query) => &query.filter,
            Self::Traces(query) => &query.filter,
            Self::Metrics(query) => &query.filter,
        }
    }

    pub fn filter_mut(&mut self) -> Option<&mut Vec<Condition>> {
        match self {
            Self::Fields(_) => None,
            Self::Aggregate(query) => Some(&mut query.filter),
            Self::Series(query) => Some(&mut query.of.filter),
            Self::Search(query) => Some(&mut query.filter),
            Self::Traces(query) => Some(&mut query.filter),
            Self::Metrics(query) => Some(&mut query.filter),
        }
    }
}

/// What exists. Spans and logs answer with the columns `field` and `type` (`text`, `number`, `bool`).
/// Metrics answer with `metric`, `type` (`gauge`, `counter`, `histogram`), `unit` and `series` (null if unknown).
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FieldsQuery {
    pub signal: Signal,
}

/// One row a group: the `group_by` fields, then the measures. Largest first measure first.
/// With no matching record there are no rows, even without `group_by`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AggregateQuery {
    pub signal: Signal,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filter: Vec<Condition>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub group_by: Vec<String>,
    pub measures: Vec<Measure>,
    /// The most groups. More than these make the result partial.
    pub limit: usize,
}

impl AggregateQuery {
    pub fn columns(&self) -> Vec<Column> {
        let groups = self.group_by.iter().map(|name| Column::of_field(name));
        groups.chain(self.measures.iter().map(Measure::column)).collect()
    }
}

/// An aggregate in time buckets that start at multiples of the step since the Unix epoch.
/// The first column is `time`; rows are in time order, and empty buckets are left out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SeriesQuery {
    #[serde(flatten)]
    pub of: AggregateQuery,
    pub step_seconds: u32,
}

/// Single spans or log records, one column a field.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SearchQuery {
    pub signal: Signal,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filter: Vec<Condition>,
    pub fields: Vec<String>,
    #[serde(default)]
    pub order: Order,
    pub limit: usize,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Spread evenly over the period, by random ids.
    #[default]
    Sample,
    Newest,
    Oldest,
}

/// Whole traces with their logs, chosen by their random ids from those with a span that matches.
/// A sample is complete when every trace in it is whole, however many others there were.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TracesQuery {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filter: Vec<Condition>,
    pub max_traces: usize,
    /// Bounds the spans of all the traces together, and their logs likewise.
    pub max_spans: usize,
}

/// Metric series, one point a step.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MetricsQuery {
    pub names: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filter: Vec<Condition>,
    /// Merges series that agree on these fields: rates add up, and the rest average. Absent keeps every series.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group_by: Option<Vec<String>>,
    pub step_seconds: u32,
    /// The most series, shared evenly between the names. More than these make the result partial.
    pub limit: usize,
}

/// All the conditions of a filter must hold.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Condition {
    pub field: String,
    #[serde(flatten)]
    pub test: Test,
}

impl Condition {
    pub fn new(field: impl Into<String>, test: Test) -> Self {
        Self { field: field.into(), test }
    }

    pub fn is(field: impl Into<String>, value: impl Into<Cell>) -> Self {
        Self::new(field, Test::Is(value.into()))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "op", content = "value", rename_all = "snake_case")]
pub enum Test {
    Is(Cell),
    /// Also true where the field is absent.
    IsNot(Cell),
    /// Also true where the field is absent, as on container metrics that carry no environment.
    IsOrAbsent(Cell),
    In(Vec<Cell>),
    AtLeast(f64),
    Below(f64),
    /// Ignores case.
    Contains(String),
    /// A regular expression for the whole value.
    Matches(String),
    Exists,
}

impl Test {
    /// Whether a record that lacks the field passes. Such a test may name a field that was never sent.
    pub fn allows_absent(&self) -> bool {
        match self {
            Self::IsNot(_) | Self::IsOrAbsent(_) => true,
            Self::In(values) => values.contains(&Cell::Null),
            Self::Is(_)
            | Self::AtLeast(_)
            | Self::Below(_)
            | Self::Contains(_)
            | Self::Matches(_)
            | Self::Exists => false,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Count,
    /// The count of records whose `error` is true.
    Errors,
    Distinct(String),
    Sum(String),
    Avg(String),
    Max(String),
    P50(String),
    P95(String),
    P99(String),
}

impl Measure {
    pub fn field(&self) -> Option<&str> {
        self.parts().1
    }

    /// Named like `count` or `p95(duration_ms)`.
    pub fn column(&self) -> Column {
        match (self, self.parts()) {
            (_, (name, None)) => Column::new(name, Unit::Count),
            (Self::Distinct(_), (name, Some(of))) => Column::new(format!("{name}({of})"), Unit::Count),
            (_, (name, Some(field::DURATION_MS))) => {
                Column::new(format!("{name}({})", field::DURATION_MS), Unit::Milliseconds)
            }
            (_, (name, Some(of))) => Column::new(format!("{name}({of})"), Unit::Plain),
        }
    }

    fn parts(&self) -> (&'static str, Option<&str>) {
        match self {
            Self::Count => ("count", None),
            Self::Errors => ("errors", None),
            Self::Distinct(of) => ("distinct", Some(of)),
            Self::Sum(of) => ("sum", Some(of)),
            Self::Avg(of) => ("avg", Some(of)),
            Self::Max(of) => ("max", Some(of)),
            Self::P50(of) => ("p50", Some(of)),
            Self::P95(of) => ("p95", Some(of)),
            Self::P99(of) => ("p99", Some(of)),
        }
    }
}
