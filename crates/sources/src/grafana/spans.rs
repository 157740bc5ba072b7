//! `aggregate` and `series` on spans, from the span metrics of the Collector or of Tempo.
//!
//! Counts are worked out from counters at whole steps, so they leave out the edges of the period.

use std::collections::BTreeMap;

use inquest_core::{
    AggregateQuery, Cell, Column, Condition, Data, Measure, Observation, Signal, Table, Test, field,
};
use jiff::Timestamp;

use super::{Answer, Grafana, NAMES, failures};
use crate::{
    Fault,
    groups::{self, Buckets, Group, holds},
    promql::{self, Grid, Selection},
};

const MEASURE: &str = "inquest_measure";
const KINDS: [&str; 6] = ["server", "client", "producer", "consumer", "internal", "unspecified"];

/// The counter of spans, the histogram of their durations, and the milliseconds in its unit.
type Family = (&'static str, &'static str, f64);
const FAMILIES: &[Family] = &[
    ("traces_span_metrics_calls_total", "traces_span_metrics_duration_milliseconds", 1.0),
    ("traces_span_metrics_calls_total", "traces_span_metrics_duration_seconds", 1000.0),
    ("traces_spanmetrics_calls_total", "traces_spanmetrics_latency", 1000.0),
    ("calls_total", "duration_milliseconds", 1.0),
];

impl Grafana<'_> {
    async fn family(self) -> Result<Family, Fault> {
        let names = self.list(NAMES).await?;
        let exists = |(calls, duration, _): &&Family| {
            names.contains(&(*calls).to_owned()) && names.contains(&format!("{duration}_bucket"))
        };
        FAMILIES
            .iter()
            .find(exists)
            .copied()
            .ok_or_else(|| Fault::unsupported("Prometheus has no span metrics for this period"))
    }

    pub(super) async fn span_fields(self) -> Answer {
        self.family().await?;
        let fields = [
            (field::SERVICE, "text"),
            (field::NAME, "text"),
            (field::KIND, "text"),
            (field::DURATION_MS, "number"),
            (field::ERROR, "bool"),
        ];
        let rows = fields.map(|(name, kind)| vec![name.into(), kind.into()]).into();
        Ok((
            Observation::of(
                Data::Table(Table { columns: ["field", "type"].map(Column::label).into(), rows }),
                None,
            ),
            None,
        ))
    }

    pub(super) async fn spans(self, query: &AggregateQuery, step: Option<u32>) -> Answer {
        if query.signal != Signal::Spans || query.measures.is_empty() {
            return Err(Fault::bad_query("this needs spans and a measure"));
        }
        let (family, labels) = tokio::try_join!(self.family(), self.labels())?;
        let (on_error, others): (Vec<_>, Vec<_>) =
            query.filter.iter().partition(|its| its.field == field::ERROR);
        let filter: Vec<Condition> = others.into_iter().map(condition).collect::<Result<_, _>>()?;
        let by: Vec<String> = query.group_by.iter().map(|name| stored_as(name)).collect::<Result<_, _>>()?;
        let by_label: Vec<String> = by.iter().map(|name| labels.label(name)).collect::<Result<_, _>>()?;
        let selection = labels.selection(&filter, None)?;
        // Of the spans whose `error` is one of these, those that the filter lets through.
        let select = |errors: &[bool]| {
            let passes = |error: &&bool| on_error.iter().all(|its| holds(&its.test, &Cell::from(**error)));
            let alternatives = match errors.iter().filter(passes).collect::<Vec<_>>()[..] {
                [_, _] => vec![Vec::new()],
                [error] => failures::alternatives(&labels, *error),
                _ => Vec::new(),
            };
            Selection { alternatives: Some(alternatives), ..selection.clone() }
        };
        let grid = Grid::for_rates(self.range, step.unwrap_or(1))?;
        let spans = Spans {
            selection: select(&[true, false]),
            failed: select(&[true]),
            family,
            grid,
            is_total: step.is_none(),
            by: by_label.join(", "),
        };

        let count = spans.measure(&Measure::Count)?;
        let mut parts = vec![promql::tagged(&count, MEASURE, "count")];
        for (index, measure) in query.measures.iter().enumerate() {
            parts.push(promql::tagged(&spans.measure(measure)?, MEASURE, &index.to_string()));
        }
        let largest = format!("topk({}, {count} > 0)", query.limit.saturating_add(1));
        let expression = format!("({}) and on ({}) {largest}", parts.join(" or "), spans.by);
        let (series, warning) = self.evaluate(&expression, step.map(|_| grid)).await?;

        let mut groups: BTreeMap<Vec<Option<String>>, Buckets> = BTreeMap::new();
        let blank: Vec<Cell> = query
            .measures
            .iter()
            .map(|measure| if is_count(measure) { 0usize.into() } else { Cell::Null })
            .collect();
        for line in series {
            let buckets = groups
                .entry(by_label.iter().map(|label| line.labels.get(label).cloned()).collect())
                .or_default();
            let index = line.labels.get(MEASURE).and_then(|index| index.parse::<usize>().ok());
            for (end, value) in line.points {
                let row = buckets
                    .entry(step.and_then(|_| Timestamp::from_second(end - grid.step).ok()))
                    .or_insert(blank.clone());
                if let Some((cell, measure)) =
                    index.and_then(|index| row.get_mut(index).zip(query.measures.get(index)))
                {
                    *cell = Cell::from(if is_count(measure) { value.round() } else { value });
                }
            }
        }
        let groups = groups
            .into_iter()
            .map(|(key, buckets)| Group { key: query.group_by.iter().zip(key).map(read).collect(), buckets });
        Ok((groups::observe(query, step.is_some(), groups.collect(), warning), Some(expression)))
    }
}

struct Spans {
    selection: Selection,
    failed: Selection,
    family: Family,
    grid: Grid,
    is_total: bool,
    by: String,
}

impl Spans {
    fn measure(&self, measure: &Measure) -> Result<String, Fault> {
        let (calls, duration, millis) = self.family;
        let total = |part| self.increase(&self.selection, duration, part, "");
        let quantile = |share| {
            format!(
                "histogram_quantile({share}, {}) * {millis}",
                self.increase(&self.selection, duration, "_bucket", "le, ")
            )
        };
        Ok(match (measure, measure.field()) {
            (Measure::Count, _) => self.increase(&self.selection, calls, "", ""),
            (Measure::Errors, _) => self.increase(&self.failed, calls, "", ""),
            (Measure::Sum(_), Some(field::DURATION_MS)) => format!("{} * {millis}", total("_sum")),
            (Measure::Avg(_), Some(field::DURATION_MS)) => {
                format!("{} / {} * {millis}", total("_sum"), total("_count"))
            }
            (Measure::P50(_), Some(field::DURATION_MS)) => quantile(0.5),
            (Measure::P95(_), Some(field::DURATION_MS)) => quantile(0.95),
            (Measure::P99(_), Some(field::DURATION_MS)) => quantile(0.99),
            _ => {
                return Err(Fault::unsupported(format!(
                    "span metrics cannot give {}",
                    measure.column().name
                )));
            }
        })
    }

    /// How much a counter grew in a step, or in all the steps.
    fn increase(&self, selection: &Selection, name: &str, suffix: &str, also: &str) -> String {
        let Grid { first, last, step } = self.grid;
        let each =
            format!("sum by ({also}{}) ({} * {step})", self.by, selection.held_rates(&[name], suffix, step));
        if !self.is_total {
            return each;
        }
        // Asked at the end of the range, which is less than a step after the last one.
        format!("sum_over_time(({each})[{}ms:{step}s] @ {last})", (last - first + step) * 1000 - 1)
    }
}

fn is_count(measure: &Measure) -> bool {
    matches!(measure, Measure::Count | Measure::Errors)
}

/// The attribute of span metrics that holds a field of spans.
fn stored_as(name: &str) -> Result<String, Fault> {
    Ok(match name {
        field::NAME => "attribute.span_name",
        field::KIND => "attribute.span_kind",
        _ if name == field::SERVICE
            || name.starts_with(field::RESOURCE)
            || name.starts_with(field::ATTRIBUTE) =>
        {
            name
        }
        _ => return Err(Fault::unsupported(format!("span metrics cannot tell spans apart by `{name}`"))),
    }
    .to_owned())
}

fn condition(Condition { field: name, test }: &Condition) -> Result<Condition, Fault> {
    Ok(match name.as_str() {
        field::KIND => {
            let kinds = KINDS.iter().filter(|kind| holds(test, &Cell::from(**kind)));
            Condition::new(
                stored_as(name)?,
                Test::In(kinds.map(|kind| format!("SPAN_KIND_{}", kind.to_uppercase()).into()).collect()),
            )
        }
        _ => Condition::new(stored_as(name)?, test.clone()),
    })
}

fn read((name, value): (&String, Option<String>)) -> Cell {
    match (name.as_str(), value) {
        (_, None) => Cell::Null,
        (field::KIND, Some(kind)) => kind.trim_start_matches("SPAN_KIND_").to_lowercase().into(),
        (_, Some(value)) => value.into(),
    }
}
