//! `metrics`: PromQL reads many metrics at once, but is blind to delta ones, which take a builder query each.

use std::collections::BTreeSet;

use inquest_core::{Data, IDENTITY_KEYS, MetricsQuery, Observation, Signal, Statistic, TimeRange, field};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    MAX_ROWS, METRICS, Signoz, check_limit,
    reply::{Envelope, TimeSeries, or_empty},
    schema::{SERVICE, Schema},
};
use crate::{
    Fault,
    promql::{self, Catalog, Instrument, Metric, Plan, Selection, Series},
};

/// The most names that SigNoz lists.
const MAX_NAMES: usize = 5000;
/// The finest step of a builder query on metrics.
const BUILDER_STEP: i64 = 60;

#[derive(Deserialize)]
struct Listing {
    #[serde(default, deserialize_with = "or_empty")]
    metrics: Vec<Listed>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Listed {
    metric_name: String,
    r#type: String,
    unit: String,
    temporality: String,
    is_monotonic: bool,
}

struct Known {
    catalog: Catalog,
    deltas: BTreeSet<String>,
    cut: Option<String>,
}

impl Signoz<'_> {
    pub(super) async fn list_metrics(self) -> Result<Observation, Fault> {
        let known = self.known_metrics().await?;
        Ok(promql::listing(&known.catalog, known.cut))
    }

    async fn known_metrics(self) -> Result<Known, Fault> {
        let (start, end) = (self.range.start.as_millisecond(), self.range.end.as_millisecond());
        let arguments = json!({"start": start, "end": end, "limit": MAX_NAMES});
        let listing = self.caller.remembered::<Envelope<Listing>>(METRICS, arguments).await?.open()?;
        let cut =
            (listing.metrics.len() >= MAX_NAMES).then(|| format!("SigNoz lists {MAX_NAMES} metrics at most"));
        let mut known = Known { catalog: Catalog::new(), deltas: BTreeSet::new(), cut };
        for metric in listing.metrics {
            let is_delta = metric.temporality == "delta";
            let counts = metric.r#type != "gauge" && (metric.is_monotonic || is_delta);
            known.deltas.extend(is_delta.then(|| metric.metric_name.clone()));
            let instrument = if counts { Instrument::Counter } else { Instrument::Gauge };
            known.catalog.insert(metric.metric_name, Metric { instrument, unit: metric.unit });
        }
        promql::fold_histograms(&mut known.catalog, '.');
        Ok(known)
    }

    pub(super) async fn metrics(self, query: &MetricsQuery) -> Result<Observation, Fault> {
        check_limit(query.limit)?;
        let groups: Vec<&str> = query.group_by.iter().flatten().map(String::as_str).collect();
        let (known, schema) =
            tokio::try_join!(self.known_metrics(), self.schema(Signal::Metrics, &query.filter, &groups))?;
        let Known { catalog, deltas, cut } = known;
        let Some(plan) = Plan::new(query, catalog, self.range)? else {
            return Ok(Observation::of(Data::Metrics(Vec::new()), cut));
        };
        let is_delta = |name: &String| deltas.contains(name) || deltas.contains(&format!("{name}.count"));
        let (delta, cumulative): (Catalog, Catalog) =
            plan.metrics.clone().into_iter().partition(|(name, _)| is_delta(name));
        let ((mut series, first), (more, second)) = tokio::try_join!(
            self.cumulative(query, &schema, &plan, &cumulative),
            self.delta(query, &schema, &plan, &delta)
        )?;
        series.extend(more);

        let field = |label: &str| {
            let (resource, attribute) =
                (format!("{}{label}", field::RESOURCE), format!("{}{label}", field::ATTRIBUTE));
            match label {
                promql::SERVICE => Some(field::SERVICE.to_owned()),
                _ if groups.contains(&attribute.as_str()) => Some(attribute),
                _ if groups.contains(&resource.as_str()) => Some(resource),
                _ if schema.lacks(&resource) => (label != "__name__").then_some(attribute),
                _ => IDENTITY_KEYS.contains(&label).then_some(resource),
            }
        };
        Ok(plan.observe(series, field, first.or(second).or(cut)))
    }

    async fn cumulative(
        self,
        query: &MetricsQuery,
        schema: &Schema,
        plan: &Plan,
        metrics: &Catalog,
    ) -> Result<(Vec<Series>, Option<String>), Fault> {
        if metrics.is_empty() {
            return Ok(Default::default());
        }
        let mut selection =
            Selection { service_labels: vec![SERVICE.name.to_owned()], ..Selection::default() };
        for condition in &query.filter {
            if !schema.always_holds(condition) {
                selection
                    .matchers
                    .push(promql::matcher(schema.key(&condition.field)?.name, &condition.test)?);
            }
        }
        let label = |name: &String| {
            Ok(if name == field::SERVICE { promql::SERVICE } else { schema.key(name)?.name }.to_owned())
        };
        selection.group_by = query
            .group_by
            .as_ref()
            .map(|names| names.iter().map(label).collect::<Result<_, Fault>>())
            .transpose()?;

        let expression = plan.expression(&selection.statistics(metrics, '.', plan.grid));
        let at = |second| Timestamp::from_second(second).unwrap_or(self.range.end);
        let range = TimeRange { start: at(plan.grid.first), end: at(plan.grid.end()) };
        let spec = json!({"query": expression, "step": plan.grid.step});
        let mut reply = Self { range, ..self }.run::<TimeSeries>("time_series", vec![spec]).await?;
        Ok((lines(reply.results.remove(0), 0), reply.warning))
    }

    /// Rates, and a histogram's mean. Unless told how to group, it tells series apart by instance alone.
    async fn delta(
        self,
        query: &MetricsQuery,
        schema: &Schema,
        plan: &Plan,
        metrics: &Catalog,
    ) -> Result<(Vec<Series>, Option<String>), Fault> {
        if metrics.is_empty() {
            return Ok(Default::default());
        }
        let identity = IDENTITY_KEYS
            .iter()
            .map(|key| format!("{}{key}", field::RESOURCE))
            .chain([field::SERVICE.to_owned()]);
        let groups =
            query.group_by.clone().unwrap_or_else(|| identity.filter(|name| !schema.lacks(name)).collect());
        let keys: Vec<Value> =
            groups.iter().map(|name| Ok(schema.key(name)?.spec())).collect::<Result<_, Fault>>()?;
        let filter = schema.filter(&query.filter)?;
        let parts = |metric: &Metric| {
            if metric.instrument == Instrument::Histogram { &[".count", ".sum"][..] } else { &[""] }
        };
        let specs = metrics.iter().flat_map(|(name, metric)| parts(metric).iter().map(move |part| format!("{name}{part}"))).map(|name| {
            json!({
                "signal": "metrics",
                "aggregations": [{"metricName": name, "timeAggregation": "rate", "spaceAggregation": "sum"}],
                "filter": {"expression": filter},
                "groupBy": keys,
                "stepInterval": plan.grid.step.max(BUILDER_STEP),
                "limit": (plan.per_name + 1).min(MAX_ROWS),
            })
        });
        let reply = self.run::<TimeSeries>("time_series", specs.collect()).await?;
        let step = reply.step.map_or(BUILDER_STEP, |step| step as i64);
        let mut results = reply.results.into_iter().map(|result| lines(result, step));
        let mut series = Vec::new();
        for (name, metric) in metrics {
            let rates = results.next().unwrap_or_default();
            let sums = if metric.instrument == Instrument::Histogram { results.next() } else { None };
            series.extend(
                sums.into_iter()
                    .flatten()
                    .filter_map(|sum| Some(mean(sum, &rates)?.named(name, Statistic::Mean))),
            );
            series.extend(rates.into_iter().map(|rate| rate.named(name, Statistic::Rate)));
        }
        for each in &mut series {
            let service = each.labels.remove(SERVICE.name);
            each.labels.extend(service.map(|service| (promql::SERVICE.to_owned(), service)));
            each.points.retain(|(end, _)| {
                end - step >= self.range.start.as_second() && *end <= self.range.end.as_second()
            });
        }
        Ok((series, reply.warning))
    }
}

/// `shift` moves each time to the end of its step.
fn lines(result: TimeSeries, shift: i64) -> Vec<Series> {
    let lines = result.aggregations.into_iter().flat_map(|aggregation| aggregation.series).map(|line| {
        let points = line
            .values
            .iter()
            .filter_map(|point| Some((point.timestamp / 1000 + shift, point.value.number()?)));
        Series { labels: line.labels(), points: points.collect() }
    });
    lines.collect()
}

fn mean(mut sum: Series, counts: &[Series]) -> Option<Series> {
    let count = counts.iter().find(|count| count.labels == sum.labels)?;
    for (time, value) in &mut sum.points {
        *value /= count.points.iter().find(|(its, _)| its == time).map_or(f64::NAN, |(_, count)| *count);
    }
    Some(sum)
}
