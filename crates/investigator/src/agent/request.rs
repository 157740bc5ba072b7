//! A model's tool call, turned into queries and their evidence.

use std::sync::Arc;

use futures::future::join_all;
use inquest_core::{
    AggregateQuery, Condition, Evidence, FieldsQuery, Measure, MetricsQuery, Order, Period, Query,
    SearchQuery, SeriesQuery, Signal, TracesQuery, field,
};
use inquest_llm::ToolCall;
use inquest_sources::Session;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

use super::{
    digest,
    objects::{self, Lookup},
};
use crate::phrase;

const MAX_GROUPS: usize = 200;
const MAX_SERIES_GROUPS: usize = 5;
const SERIES_STEPS: f64 = 15.0;
const MAX_RECORDS: usize = 500;
const MAX_TRACES: usize = 30;
const MAX_SPANS: usize = 5000;
const MAX_METRIC_SERIES: usize = 100;
const METRIC_STEP_SECONDS: u32 = 30;
/// Of conditions, groups, measures or names.
const MAX_LIST: usize = 8;

#[derive(Debug, Clone, PartialEq)]
pub enum Request {
    Query { periods: Vec<Period>, query: Query, contains: Option<String> },
    Objects(Lookup),
    Extra { period: Period, name: String, arguments: Value },
}

/// What else a model sends, such as a time range of its own, is dropped.
#[derive(Deserialize)]
struct Arguments {
    signal: Option<Signal>,
    period: Option<Period>,
    service: Option<String>,
    contains: Option<String>,
    #[serde(default, rename = "where", alias = "filter", deserialize_with = "list")]
    conditions: Vec<String>,
    #[serde(default, deserialize_with = "list")]
    group_by: Vec<String>,
    #[serde(default, deserialize_with = "list")]
    measures: Vec<String>,
    #[serde(default, deserialize_with = "list")]
    names: Vec<String>,
}

impl Request {
    /// The error goes back to the model, which can correct itself.
    pub fn parse(call: &ToolCall, session: &Session) -> Result<Self, String> {
        if call.name == objects::NAME {
            return Lookup::parse(call).map(Self::Objects);
        }
        let given: Arguments = arguments(call)?;
        if [&given.conditions, &given.group_by, &given.measures, &given.names]
            .iter()
            .any(|list| list.len() > MAX_LIST)
        {
            return Err(format!("a list may have {MAX_LIST} items at most"));
        }
        let signal = given.signal.unwrap_or(Signal::Spans);
        let mut filter =
            given.conditions.iter().map(|text| phrase::condition(text)).collect::<Result<Vec<_>, _>>()?;
        filter.extend(
            given.service.filter(|name| !name.is_empty()).map(|name| Condition::is(field::SERVICE, name)),
        );
        let mut measures =
            given.measures.iter().map(|text| phrase::measure(text)).collect::<Result<Vec<_>, _>>()?;
        if measures.is_empty() {
            measures = vec![Measure::Count, Measure::Errors];
            measures.extend((signal == Signal::Spans).then(|| Measure::P95(field::DURATION_MS.into())));
        }
        let of = AggregateQuery {
            signal,
            filter: filter.clone(),
            group_by: given.group_by,
            measures,
            limit: MAX_GROUPS,
        };
        let periods = |usual: &[Period]| given.period.map_or_else(|| usual.to_vec(), |period| vec![period]);
        let (periods, query) = match call.name.as_str() {
            "fields" => (vec![Period::Window], Query::Fields(FieldsQuery { signal })),
            "aggregate" => (periods(&[Period::Before, Period::After]), Query::Aggregate(of)),
            "series" => {
                let step_seconds = crate::step_seconds(session, SERIES_STEPS);
                let of = AggregateQuery { limit: MAX_SERIES_GROUPS, ..of };
                (vec![Period::Window], Query::Series(SeriesQuery { of, step_seconds }))
            }
            "search" => {
                let signal = given.signal.unwrap_or(Signal::Logs);
                let text: &[&str] =
                    if signal == Signal::Logs { &[field::BODY] } else { &[field::NAME, field::MESSAGE] };
                let fields =
                    [field::TIME, field::SERVICE].iter().chain(text).map(|name| name.to_string()).collect();
                let search = SearchQuery { signal, filter, fields, order: Order::Sample, limit: MAX_RECORDS };
                (periods(&[Period::After]), Query::Search(search))
            }
            "traces" => (
                periods(&[Period::After]),
                Query::Traces(TracesQuery { filter, max_traces: MAX_TRACES, max_spans: MAX_SPANS }),
            ),
            "metrics" if given.names.is_empty() => return Err("give `names`; fields lists them".into()),
            "metrics" => {
                let (step_seconds, limit) = (METRIC_STEP_SECONDS, MAX_METRIC_SERIES);
                (
                    vec![Period::Window],
                    Query::Metrics(MetricsQuery {
                        names: given.names,
                        filter,
                        group_by: None,
                        step_seconds,
                        limit,
                    }),
                )
            }
            other => return Err(format!("`{other}` is not a query")),
        };
        Ok(Self::Query { periods, query, contains: given.contains })
    }

    pub fn extra(call: &ToolCall) -> Result<Self, String> {
        let mut fields: serde_json::Map<String, Value> = arguments(call)?;
        let period = fields.get("period").and_then(|period| Period::deserialize(period).ok());
        if period.is_some() {
            fields.remove("period");
        }
        Ok(Self::Extra {
            period: period.unwrap_or(Period::Window),
            name: call.name.clone(),
            arguments: fields.into(),
        })
    }

    /// Results that are too bulky to read are kept as evidence, and a small table made from them is returned.
    pub async fn run(&self, session: &Session) -> Vec<Arc<Evidence>> {
        match self {
            Self::Objects(lookup) => lookup.run(session).await.into_iter().collect(),
            Self::Extra { period, name, arguments } => {
                vec![session.call_tool(*period, name, arguments.clone()).await]
            }
            Self::Query { periods, query, contains } => {
                let answers =
                    join_all(periods.iter().map(|period| session.ask(*period, query.clone()))).await;
                answers
                    .into_iter()
                    .flat_map(|answer| digest::digest(answer, contains.as_deref(), session))
                    .collect()
            }
        }
    }
}

pub fn arguments<T: DeserializeOwned>(call: &ToolCall) -> Result<T, String> {
    let text = if call.arguments.trim().is_empty() { "{}" } else { &call.arguments };
    serde_json::from_str(text).map_err(|error| format!("the arguments are not valid: {error}"))
}

/// Models often write a list of one as that one.
pub fn list<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    match Value::deserialize(input)? {
        Value::Null => Ok(Vec::new()),
        Value::String(one) => Ok([one].into_iter().filter(|one| !one.is_empty()).collect()),
        many => Vec::deserialize(many).map_err(serde::de::Error::custom),
    }
}
