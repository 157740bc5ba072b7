//! The `metrics` query as one PromQL expression, for every backend that speaks it.

mod expression;

use std::collections::{BTreeMap, BTreeSet};

use inquest_core::{
    Cell, Column, Data, MetricSeries, MetricsQuery, Observation, Statistic, Table, TimeRange, Unit,
};

pub use self::expression::{Selection, matcher, tagged};
use crate::Fault;

const NAME: &str = "inquest_metric";
const STATISTIC: &str = "inquest_statistic";
/// The label under which every expression gives the service, whichever label the backend keeps it in.
pub const SERVICE: &str = "inquest_service";
/// A multiple of the usual intervals between samples, so that each step holds the same number of them.
const RATE_GRID: i64 = 30;
/// Series times steps: about 45 MB on the wire at the very most.
const MAX_POINTS: i64 = 1_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Instrument {
    Gauge,
    Counter,
    Histogram,
}

#[derive(Debug, Clone)]
pub struct Metric {
    pub instrument: Instrument,
    pub unit: String,
}

pub type Catalog = BTreeMap<String, Metric>;

/// A series as the backend sent it. Each time is the end of its step.
#[derive(Debug, Clone)]
pub struct Series {
    pub labels: BTreeMap<String, String>,
    pub points: Vec<(i64, f64)>,
}

/// The ends of the first and last steps, in Unix seconds. Every step lies wholly inside the range.
#[derive(Debug, Clone, Copy)]
pub struct Grid {
    pub first: i64,
    pub last: i64,
    pub step: i64,
}

impl Grid {
    /// For gauges. Its steps include every step of [`Self::for_rates`].
    fn fine(range: TimeRange, step_seconds: u32) -> Result<Self, Fault> {
        match [5, 10, 15].into_iter().find(|step| *step >= i64::from(step_seconds)) {
            Some(step) => Self::new(range, step),
            None => Self::for_rates(range, step_seconds),
        }
    }

    pub fn for_rates(range: TimeRange, step_seconds: u32) -> Result<Self, Fault> {
        let widest = (range.seconds() as i64 / 2 / RATE_GRID * RATE_GRID).max(RATE_GRID);
        Self::new(range, round_up(step_seconds.max(1).into(), RATE_GRID).min(widest))
    }

    fn new(range: TimeRange, step: i64) -> Result<Self, Fault> {
        let (start, end) = (range.start.as_second(), range.end.as_second());
        let (first, last) = (round_up(start, step) + step, end - end.rem_euclid(step));
        if first > last {
            return Err(Fault::unsupported(format!("the period holds no whole step of {step} s")));
        }
        Ok(Self { first, last, step })
    }

    /// The end for a backend that insists on one after the start. It adds no step.
    pub fn end(&self) -> i64 {
        self.last.max(self.first + 1)
    }
}

/// An OpenTelemetry name as Prometheus spells it.
pub fn underscored(key: &str) -> String {
    key.replace(|character: char| !character.is_ascii_alphanumeric(), "_")
}

fn round_up(value: i64, multiple: i64) -> i64 {
    value + (-value).rem_euclid(multiple)
}

fn word(statistic: Statistic) -> &'static str {
    match statistic {
        Statistic::Value => "value",
        Statistic::Rate => "rate",
        Statistic::Mean => "mean",
        Statistic::P95 => "p95",
    }
}

impl Series {
    /// Marks a series that came by some other road than [`Selection::statistics`].
    pub fn named(mut self, name: &str, statistic: Statistic) -> Self {
        self.labels.extend(
            [(NAME, name), (STATISTIC, word(statistic))].map(|(key, value)| (key.into(), value.into())),
        );
        self
    }
}

/// What one `metrics` query reads, and how much of it may come back.
pub struct Plan {
    pub metrics: Catalog,
    pub grid: Grid,
    limit: usize,
    /// The most series of one statistic of one name: a few even shares, since most names need less than one.
    pub per_name: usize,
}

impl Plan {
    /// Nothing where no metric that was asked for had data in the range.
    pub fn new(query: &MetricsQuery, mut metrics: Catalog, range: TimeRange) -> Result<Option<Self>, Fault> {
        metrics.retain(|name, _| query.names.is_empty() || query.names.contains(name));
        if metrics.is_empty() {
            return Ok(None);
        }

        let grid = Grid::fine(range, query.step_seconds)?;
        let affordable = (MAX_POINTS / ((grid.last - grid.first) / grid.step + 1)) as usize;
        let statistics: usize = metrics
            .values()
            .map(|metric| if metric.instrument == Instrument::Histogram { 3 } else { 1 })
            .sum();
        let per_name =
            (query.limit.saturating_mul(4).min(affordable) / statistics).clamp(1, query.limit.max(1));
        Ok(Some(Self { metrics, grid, limit: query.limit, per_name }))
    }

    /// Asks for one more than may come back, to learn whether there were more.
    pub fn expression(&self, statistics: &[String]) -> String {
        format!("topk by ({NAME}, {STATISTIC}) ({}, {})", self.per_name + 1, statistics.join(" or "))
    }

    /// `field` gives the field that a label stands for, or nothing if the label is to be dropped.
    pub fn observe(
        &self,
        all: Vec<Series>,
        field: impl Fn(&str) -> Option<String>,
        cut: Option<String>,
    ) -> Observation {
        let mut merged: BTreeMap<_, BTreeMap<i64, Vec<f64>>> = BTreeMap::new();
        let mut counts: BTreeMap<(String, Statistic), usize> = BTreeMap::new();
        for Series { mut labels, points } in all {
            let statistics = [Statistic::Value, Statistic::Rate, Statistic::Mean, Statistic::P95];
            let tag = labels.remove(STATISTIC).unwrap_or_default();
            let statistic = statistics.into_iter().find(|statistic| word(*statistic) == tag);
            let (Some(name), Some(statistic)) = (labels.remove(NAME), statistic) else { continue };
            *counts.entry((name.clone(), statistic)).or_default() += 1;
            let shown = labels.into_iter().filter(|(_, value)| !value.is_empty());
            let labels: BTreeMap<_, _> =
                shown.filter_map(|(label, value)| Some((field(&label)?, value))).collect();
            for (end, value) in points.into_iter().filter(|(_, value)| value.is_finite()) {
                merged
                    .entry((name.clone(), labels.clone(), statistic))
                    .or_default()
                    .entry(end - 1)
                    .or_default()
                    .push(value);
            }
        }
        let series = merged.into_iter().map(|((name, labels, statistic), steps)| {
            let divisor =
                |values: &[f64]| if statistic == Statistic::Rate { 1.0 } else { values.len() as f64 };
            let points =
                steps.iter().map(|(time, values)| (*time, values.iter().sum::<f64>() / divisor(values)));
            let unit = self.metrics.get(&name).map(|metric| metric.unit.clone()).unwrap_or_default();
            MetricSeries { name, unit, statistic, labels, points: points.collect() }
        });
        let mut series: Vec<MetricSeries> = series.collect();
        let is_cut = series.len() > self.limit || counts.values().any(|count| *count > self.per_name);
        share(&mut series, self.limit);
        let too_many = is_cut.then(|| format!("there are more series than these {}", series.len()));
        Observation::of(Data::Metrics(series), too_many.or(cut))
    }
}

/// Keeps the first series of every name, then the second of every name, until `limit` is reached.
fn share(series: &mut Vec<MetricSeries>, limit: usize) {
    let places = series.chunk_by(|a, b| a.name == b.name).flat_map(|same| 0..same.len());
    let by_place: BTreeSet<(usize, usize)> = places.zip(0..).collect();
    let kept: BTreeSet<usize> = by_place.into_iter().take(limit).map(|(_, index)| index).collect();
    let mut indexes = 0..;
    series.retain(|_| indexes.next().is_some_and(|index| kept.contains(&index)));
}

/// The answer to `fields` on metrics.
pub fn listing(catalog: &Catalog, cut: Option<String>) -> Observation {
    let rows = catalog.iter().map(|(name, metric)| {
        let kind = match metric.instrument {
            Instrument::Gauge => "gauge",
            Instrument::Counter => "counter",
            Instrument::Histogram => "histogram",
        };
        vec![name.as_str().into(), kind.into(), metric.unit.as_str().into(), Cell::Null]
    });
    let columns =
        ["metric", "type", "unit"].map(Column::label).into_iter().chain([Column::new("series", Unit::Count)]);
    Observation::of(Data::Table(Table { columns: columns.collect(), rows: rows.collect() }), cut)
}

/// Folds the parts of each histogram, which backends list one by one, into a single metric.
pub fn fold_histograms(catalog: &mut Catalog, separator: char) {
    let part = |name: &str, part: &str| format!("{name}{separator}{part}");
    let names = catalog.keys().filter_map(|name| name.strip_suffix(&part("", "count")));
    let names: Vec<String> =
        names.filter(|name| catalog.contains_key(&part(name, "sum"))).map(str::to_owned).collect();
    for name in names {
        let parts = ["sum", "bucket", "count", "min", "max", "quantile"]
            .map(|each| catalog.remove(&part(&name, each)));
        let unit = parts.into_iter().flatten().next().map(|sum| sum.unit).unwrap_or_default();
        catalog.insert(name, Metric { instrument: Instrument::Histogram, unit });
    }
}
