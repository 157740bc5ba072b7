//! Grafana, through its own MCP server: Prometheus for metrics and span metrics, and annotations as changes.
//!
//! Every expression is written here, so none can reach outside its range with `offset` or `@`.

mod failures;
mod labels;
mod metrics;
mod spans;

use std::collections::BTreeMap;

use inquest_core::{Change, ChangeKind, Observation, Query, Signal, TimeRange};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::{
    Fault,
    client::Caller,
    config::SourceConfig,
    promql::{Grid, Series},
};

pub const QUERY: &str = "query_prometheus";
const DATASOURCES: &str = "list_datasources";
const NAMES: &str = "list_prometheus_metric_names";
const METADATA: &str = "list_prometheus_metric_metadata";
const LABELS: &str = "list_prometheus_label_names";
pub const ANNOTATIONS: &str = "get_annotations";
pub const TOOLS: &[&str] = &[QUERY, DATASOURCES, NAMES, METADATA, LABELS, ANNOTATIONS];

/// Lists are cut at their limit with no marker.
const MAX_LISTED: usize = 10_000;
const MAX_ANNOTATIONS: usize = 200;

#[derive(Clone, Copy)]
pub struct Grafana<'a> {
    pub caller: Caller<'a>,
    pub config: &'a SourceConfig,
    pub range: TimeRange,
}

/// An observation, and the expression that Explore would show it with.
type Answer = Result<(Observation, Option<String>), Fault>;

#[derive(Deserialize)]
struct Reply {
    data: Option<Vec<Line>>,
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Line {
    metric: BTreeMap<String, String>,
    value: Option<(f64, String)>,
    values: Option<Vec<(f64, String)>>,
}

impl Grafana<'_> {
    pub async fn ask(self, query: &Query) -> Result<(Observation, Option<String>), Fault> {
        let (observation, expression) = match (query, query.signal()) {
            (_, Signal::Logs) => {
                Err(Fault::unsupported("Grafana's logs are read only by a model, with the `loki` preset"))
            }
            (Query::Search(_) | Query::Traces(_), _) => {
                Err(Fault::unsupported("Grafana's traces are read only by a model, with the `tempo` preset"))
            }
            (Query::Fields(_), Signal::Metrics) => self.list_metrics().await,
            (Query::Fields(_), Signal::Spans) => self.span_fields().await,
            (Query::Aggregate(query), _) => self.spans(query, None).await,
            (Query::Series(query), _) => self.spans(&query.of, Some(query.step_seconds)).await,
            (Query::Metrics(query), _) => self.metrics(query).await,
        }?;
        let link = match (expression, &self.config.ui_url) {
            (Some(expression), Some(ui)) => self.link(ui, &self.prometheus().await?, &expression),
            _ => None,
        };
        Ok((observation, link))
    }

    /// People's and pipelines' annotations, not those that Grafana's own alerts leave.
    pub async fn changes(self) -> Result<Vec<Change>, Fault> {
        let (from, to) = (self.range.start.as_millisecond(), self.range.end.as_millisecond());
        let arguments = json!({"from": from, "to": to, "type": "annotation", "limit": MAX_ANNOTATIONS});
        let reply: Value = self.caller.json(ANNOTATIONS, arguments).await?;
        let changes = reply["Payload"].as_array().into_iter().flatten().filter_map(|annotation| {
            let mut tags = annotation["tags"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let service = tags.find_map(|tag| {
                tag.split_once([':', '=']).filter(|(key, _)| ["service", "app"].contains(key))
            });
            Some(Change {
                at: Timestamp::from_millisecond(annotation["time"].as_i64()?).ok()?,
                service: service.map_or("", |(_, name)| name.trim()).to_owned(),
                kind: ChangeKind::Other,
                detail: annotation["text"].as_str()?.to_owned(),
                url: None,
            })
        });
        Ok(changes.collect())
    }

    async fn prometheus(self) -> Result<String, Fault> {
        datasource(self.caller, self.config, "prometheus").await
    }

    /// A list that Prometheus keeps, for the range.
    async fn list(self, tool: &str) -> Result<Vec<String>, Fault> {
        let arguments = json!({
            "datasourceUid": self.prometheus().await?,
            "startRfc3339": self.range.start,
            "endRfc3339": self.range.end,
            "limit": MAX_LISTED,
        });
        Ok(self.caller.remembered::<Option<_>>(tool, arguments).await?.unwrap_or_default())
    }

    /// The series on a grid, or at the end of the range; and any warning.
    async fn evaluate(
        self,
        expression: &str,
        grid: Option<Grid>,
    ) -> Result<(Vec<Series>, Option<String>), Fault> {
        let at = |second| json!(Timestamp::from_second(second).unwrap_or(self.range.end));
        let mut arguments = match grid {
            Some(grid) => {
                json!({"queryType": "range", "startTime": at(grid.first), "endTime": at(grid.end()), "stepSeconds": grid.step})
            }
            None => json!({"queryType": "instant", "endTime": at(self.range.end.as_second())}),
        };
        arguments["datasourceUid"] = self.prometheus().await?.into();
        arguments["expr"] = expression.into();
        let reply: Reply = self.caller.json(QUERY, arguments).await?;
        let series = reply.data.into_iter().flatten().map(|line| {
            let points = line.values.into_iter().flatten().chain(line.value);
            let points = points.filter_map(|(second, value)| Some((second as i64, value.parse().ok()?)));
            Series { labels: line.metric, points: points.collect() }
        });
        // Notes on style, such as a counter's name not ending in `_total`, leave the answer whole.
        let warning =
            reply.warnings.into_iter().flatten().find(|warning| !warning.starts_with("PromQL info"));
        Ok((series.collect(), warning.map(|warning| format!("Prometheus warns: {warning}"))))
    }

    fn link(self, ui: &Url, uid: &str, expression: &str) -> Option<String> {
        let [from, to] = [self.range.start, self.range.end].map(|time| time.as_millisecond().to_string());
        let queries = json!([{"refId": "A", "datasource": {"uid": uid}, "expr": expression}]);
        let panes = json!({"a": {"datasource": uid, "queries": queries, "range": {"from": from, "to": to}}});
        let mut link = ui.clone();
        link.path_segments_mut().ok()?.pop_if_empty().push("explore");
        link.query_pairs_mut().append_pair("schemaVersion", "1").append_pair("panes", &panes.to_string());
        Some(link.into())
    }
}

/// The uid of the configured data source of this type, or else of the default or only one.
pub async fn datasource(caller: Caller<'_>, config: &SourceConfig, kind: &str) -> Result<String, Fault> {
    if let Some(uid) = config.datasources.get(kind) {
        return Ok(uid.clone());
    }
    let reply: Value = caller.remembered(DATASOURCES, json!({"type": kind, "limit": 100})).await?;
    let all: Vec<&Value> = reply["datasources"].as_array().into_iter().flatten().collect();
    let chosen = all.iter().find(|source| source["isDefault"] == true || all.len() == 1);
    chosen.and_then(|source| source["uid"].as_str()).map(str::to_owned).ok_or_else(|| {
        let count = all.len();
        Fault::unsupported(format!(
            "Grafana has {count} data sources of type {kind}; name one as `datasources.{kind}`"
        ))
    })
}
