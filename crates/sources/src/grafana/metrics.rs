//! `metrics` on Prometheus.

use inquest_core::{Data, MetricsQuery, Observation};
use serde_json::{Value, json};

use super::{Answer, Grafana, MAX_LISTED, METADATA, NAMES};
use crate::{
    Fault,
    promql::{self, Catalog, Instrument, Metric, Plan, Selection},
};

/// The service graph's series are about the service in their `server` label.
const SERVICE_GRAPH: &str = "traces_service_graph_";
/// Prometheus's own bookkeeping. `ALERTS` would only repeat the symptom.
const BOOKKEEPING: &[&str] = &["ALERTS", "scrape_", "target_info", "otel_scope_info"];
const UNITS: &[(&str, &str)] =
    &[("_seconds", "s"), ("_milliseconds", "ms"), ("_bytes", "By"), ("_ratio", "1"), ("_percent", "%")];

impl Grafana<'_> {
    pub(super) async fn list_metrics(self) -> Answer {
        let (catalog, cut) = self.catalog().await?;
        Ok((promql::listing(&catalog, cut), None))
    }

    /// Pushed metrics often have no metadata, and then their names must tell.
    async fn catalog(self) -> Result<(Catalog, Option<String>), Fault> {
        let arguments =
            json!({"datasourceUid": self.prometheus().await?, "limit": MAX_LISTED, "limitPerMetric": 1});
        let (names, metadata) =
            tokio::try_join!(self.list(NAMES), self.caller.remembered::<Value>(METADATA, arguments))?;
        let cut =
            (names.len() >= MAX_LISTED).then(|| format!("only the first {MAX_LISTED} metrics were listed"));
        let measured =
            names.into_iter().filter(|name| !BOOKKEEPING.iter().any(|prefix| name.starts_with(prefix)));
        let metrics = measured.map(|name| {
            let counts = name.ends_with("_total") || metadata[&name][0]["type"] == "counter";
            let stem =
                ["_total", "_sum"].iter().fold(name.as_str(), |stem, suffix| stem.trim_end_matches(suffix));
            let unit = UNITS.iter().find(|(suffix, _)| stem.ends_with(suffix)).map_or("", |(_, unit)| unit);
            let instrument = if counts { Instrument::Counter } else { Instrument::Gauge };
            (name, Metric { instrument, unit: unit.to_owned() })
        });
        let mut catalog = metrics.collect();
        promql::fold_histograms(&mut catalog, '_');
        Ok((catalog, cut))
    }

    pub(super) async fn metrics(self, query: &MetricsQuery) -> Answer {
        let ((catalog, cut), labels) = tokio::try_join!(self.catalog(), self.labels())?;
        let Some(plan) = Plan::new(query, catalog, self.range)? else {
            return Ok((Observation::of(Data::Metrics(Vec::new()), cut), None));
        };
        let selection = labels.selection(&query.filter, query.group_by.as_deref())?;
        let of_servers = Selection { service_labels: vec!["server".to_owned()], ..selection.clone() };
        let (graph, rest) =
            plan.metrics.clone().into_iter().partition(|(name, _)| name.starts_with(SERVICE_GRAPH));
        let mut statistics = selection.statistics(&rest, '_', plan.grid);
        statistics.extend(of_servers.statistics(&graph, '_', plan.grid));

        let expression = plan.expression(&statistics);
        let (series, warning) = self.evaluate(&expression, Some(plan.grid)).await?;
        let group_by = query.group_by.as_deref().unwrap_or_default();
        let observation = plan.observe(series, |label| labels.field(label, group_by), warning.or(cut));
        // A link to many metrics at once is too long to open, and shows nothing that a person can read.
        Ok((observation, (plan.metrics.len() == 1).then_some(expression)))
    }
}
