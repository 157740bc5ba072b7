//! SigNoz, through its own MCP server and Query Builder v5. No SQL is ever sent.

mod aggregate;
mod filter;
mod metrics;
mod reply;
mod row;
pub mod rule;
mod schema;
mod search;
mod traces;

use inquest_core::{Observation, Query, Signal, TimeRange};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use self::reply::{Envelope, Reply};
use crate::{Fault, client::Caller};

pub const BUILDER: &str = "signoz_execute_builder_query";
const KEYS: &str = "signoz_get_field_keys";
const METRICS: &str = "signoz_list_metrics";
const RULE: &str = "signoz_get_alert";
pub const TOOLS: &[&str] = &[BUILDER, KEYS, METRICS, RULE];

pub const RULE_LABEL: &str = "ruleId";
/// The most rows or groups that the builder gives.
const MAX_ROWS: usize = 10_000;

#[derive(Clone, Copy)]
pub struct Signoz<'a> {
    pub caller: Caller<'a>,
    pub range: TimeRange,
}

impl Signoz<'_> {
    pub async fn ask(self, query: &Query, ui: Option<&Url>) -> Result<(Observation, Option<String>), Fault> {
        let observation = match query {
            Query::Fields(query) if query.signal == Signal::Metrics => self.list_metrics().await,
            Query::Fields(query) => self.fields(query.signal).await,
            Query::Aggregate(query) => self.aggregate(query, None).await,
            Query::Series(query) => self.aggregate(&query.of, Some(query.step_seconds)).await,
            Query::Search(query) => self.search(query).await,
            Query::Traces(query) => self.traces(query).await,
            Query::Metrics(query) => self.metrics(query).await,
        }?;
        let Some(ui) = ui else { return Ok((observation, None)) };
        Ok((observation, self.link(query, ui).await))
    }

    /// The explorer, on the same filter and range.
    async fn link(self, query: &Query, ui: &Url) -> Option<String> {
        let (start, end) = (self.range.start, self.range.end);
        let (path, times) = match query.signal() {
            Signal::Spans => ("traces-explorer", [start.as_nanosecond(), end.as_nanosecond()]),
            Signal::Logs => {
                ("logs/logs-explorer", [start.as_millisecond().into(), end.as_millisecond().into()])
            }
            Signal::Metrics => return None,
        };
        let schema = self.schema(query.signal(), query.filter(), &[]).await.ok()?;
        let data = json!({"dataSource": signal_name(query.signal()), "filter": {"expression": schema.filter(query.filter()).ok()?}});
        let composite =
            json!({"queryType": "builder", "builder": {"queryData": [data], "queryFormulas": []}});
        // The page decodes it twice, and the second time does not take `+` for a space.
        let once: String = form_urlencoded::byte_serialize(composite.to_string().as_bytes()).collect();
        let mut link = ui.clone();
        link.path_segments_mut().ok()?.pop_if_empty().extend(path.split('/'));
        link.query_pairs_mut()
            .append_pair("compositeQuery", &once.replace('+', "%20"))
            .append_pair("startTime", &times[0].to_string())
            .append_pair("endTime", &times[1].to_string());
        Some(link.into())
    }

    /// Sends several queries in one request, and gives their results in the order asked.
    async fn run<R: reply::Named>(self, request_type: &str, specs: Vec<Value>) -> Result<Reply<R>, Fault> {
        let count = specs.len();
        let queries = specs.into_iter().enumerate().map(|(index, mut spec)| {
            spec["name"] = json!(reply::name(index));
            json!({"type": if spec["query"].is_string() { "promql" } else { "builder_query" }, "spec": spec})
        });
        let query = json!({
            "schemaVersion": "v1",
            "start": self.range.start.as_millisecond(),
            "end": self.range.end.as_millisecond(),
            "requestType": request_type,
            // The cache would hide whatever arrived after the first look, for a week.
            "noCache": true,
            "compositeQuery": {"queries": queries.collect::<Vec<_>>()},
        });
        let envelope: Envelope<reply::Body<R>> = self.caller.json(BUILDER, json!({"query": query})).await?;
        envelope.open()?.in_order(count)
    }
}

/// SigNoz keeps a series to about 1,500 buckets, of 5 seconds at least.
pub fn finest_step(range: TimeRange) -> u32 {
    (range.seconds() as u32 / 1500 / 5 * 5).max(5)
}

fn raw(signal: Signal, filter: String, order: Value, limit: usize) -> Value {
    json!({"signal": signal_name(signal), "filter": {"expression": filter}, "order": order, "limit": limit})
}

fn ordered(key: &str, direction: &str) -> Value {
    json!([{"key": {"name": key}, "direction": direction}])
}

fn signal_name(signal: Signal) -> &'static str {
    match signal {
        Signal::Spans => "traces",
        Signal::Logs => "logs",
        Signal::Metrics => "metrics",
    }
}

fn check_limit(limit: usize) -> Result<(), Fault> {
    if limit == 0 { Err(Fault::bad_query("a limit must be at least 1")) } else { Ok(()) }
}
