//! The `metrics` query as one PromQL expression, for every backend that speaks it.
//!
//! Functions such as `rate` drop a series' name and then refuse two metrics with the same labels. So each
//! selector first copies the name into a label, and rates are taken over a subquery of that.

use std::collections::{BTreeMap, BTreeSet};

use inquest_core::{
    Cell, Column, Data, MetricSeries, MetricsQuery, Observation, Statistic, Table, Test, TimeRange, Unit,
};
use serde_json::json;

use crate::Fault;

const NAME: &str = "inquest_metric";
const STATISTIC: &str = "inquest_statistic";
/// The label under which every expression gives the service, whichever label the backend keeps it in.
pub const SERVICE: &str = "inquest_service";
/// A multiple of the usual intervals between samples, so that each step holds the same number of them.
const RATE_GRID: i64 = 30;
/// How far back a counter's previous sample is looked for: twice the longest usual interval.
const LOOKBACK: i64 = 11 * 60;
/// Instances report at different moments, so in a sum each holds its rate for this long.
const HOLD: i64 = 60;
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

/// Which series of a metric to read.
#[derive(Debug, Clone, Default)]
pub struct Selection {
    pub matchers: Vec<String>,
    pub service_tests: Vec<Test>,
    /// The first of these that a series has names its service.
    pub service_labels: Vec<String>,
    /// The labels to keep when merging, or all of them.
    pub group_by: Option<Vec<String>>,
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

fn round_up(value: i64, multiple: i64) -> i64 {
    value + (-value).rem_euclid(multiple)
}

impl Selection {
    fn gauges(&self, names: &[&str], step: i64) -> String {
        let fine = if step % 15 == 0 { 15 } else { step };
        let means = format!("avg_over_time(({})[{}:{fine}s])", self.latest(names, "", fine), window(step));
        self.merged("avg", "", means)
    }

    /// The increase a second of each of `names` with this suffix.
    fn rates(&self, names: &[&str], suffix: &str, step: i64) -> String {
        let hold = if self.group_by.is_some() { step.max(HOLD) } else { step };
        self.merged(
            "sum",
            if suffix.ends_with("bucket") { "le" } else { "" },
            self.irate(names, suffix, step, hold),
        )
    }

    /// Each series' own rate, ready to be added to others.
    pub fn held_rates(&self, names: &[&str], suffix: &str, step: i64) -> String {
        format!("({})", self.irate(names, suffix, step, step.max(HOLD)))
    }

    fn irate(&self, names: &[&str], suffix: &str, step: i64, hold: i64) -> String {
        let (history, fresh) = (self.latest(names, suffix, step), self.latest(names, suffix, hold));
        format!("irate(({history})[{}s:{step}s]) and ({fresh})", LOOKBACK + 2 * step)
    }

    fn merged(&self, operator: &str, also: &str, series: String) -> String {
        let Some(labels) = &self.group_by else { return format!("({series})") };
        let kept = labels.iter().map(String::as_str).chain([NAME, also]).filter(|label| !label.is_empty());
        format!("{operator} by ({}) ({series})", kept.map(label).collect::<Vec<_>>().join(", "))
    }

    /// The newest sample within `seconds`. A bare selector would repeat a dead series for five minutes.
    fn latest(&self, names: &[&str], suffix: &str, seconds: i64) -> String {
        let escaped: Vec<String> = names.iter().map(|name| regex::escape(name)).collect();
        let suffix = regex::escape(suffix);
        let name = format!("__name__=~{}", json!(format!("({}){suffix}", escaped.join("|"))));
        let variants = self.service_labels.iter().enumerate().map(|(index, service)| {
            let earlier =
                self.service_labels[..index].iter().map(|earlier| format!("{}=\"\"", label(earlier)));
            let present =
                (index + 1 < self.service_labels.len()).then(|| format!("{}!=\"\"", label(service)));
            // OTLP's `job` is `namespace/service`.
            let prefix = if service == "job" { "(?:.*/)?" } else { "" };
            let tests = self.service_tests.iter().filter_map(|test| prefixed_matcher(service, prefix, test));
            let matchers = [name.clone()].into_iter().chain(earlier).chain(present).chain(tests);
            let matchers: Vec<String> = matchers.chain(self.matchers.iter().cloned()).collect();
            let samples = format!("last_over_time({{{}}}[{}])", matchers.join(", "), window(seconds));
            let named = relabel(&samples, NAME, "$1", "__name__", &format!("(.+){suffix}"));
            relabel(&named, SERVICE, "$1", service, &format!("{prefix}(.+)"))
        });
        variants.collect::<Vec<_>>().join(" or ")
    }

    /// Every statistic of these metrics. `separator` joins a histogram's name to `count`, `sum` and `bucket`.
    pub fn statistics(&self, metrics: &Catalog, separator: char, grid: Grid) -> Vec<String> {
        let step = round_up(grid.step, RATE_GRID);
        let first = round_up(grid.first - grid.step, step) + step;
        let of = |instrument| -> Vec<&str> {
            let chosen = metrics.iter().filter(|(_, metric)| metric.instrument == instrument);
            chosen.map(|(name, _)| name.as_str()).collect()
        };
        let (gauges, counters, histograms) =
            (of(Instrument::Gauge), of(Instrument::Counter), of(Instrument::Histogram));
        let part = |part| self.rates(&histograms, &format!("{separator}{part}"), step);
        let all = [
            (&gauges, Statistic::Value, self.gauges(&gauges, grid.step)),
            (&counters, Statistic::Rate, self.rates(&counters, "", step)),
            (&histograms, Statistic::Rate, part("count")),
            (&histograms, Statistic::Mean, format!("{} / ({} > 0)", part("sum"), part("count"))),
            (&histograms, Statistic::P95, format!("histogram_quantile(0.95, {})", part("bucket"))),
        ];
        let wanted = all.into_iter().filter(|(names, ..)| !names.is_empty());
        let all = wanted.map(|(_, statistic, series)| {
            let series = tagged(&series, STATISTIC, word(statistic));
            if statistic == Statistic::Value {
                return series;
            }
            // Between its own steps a rate would only repeat itself.
            format!("({series} and on () ((vector(time()) >= {first}) % {step} == 0))")
        });
        all.collect()
    }
}

/// Prometheus 2 closes a window at both ends, which would count a sample on the line twice.
fn window(seconds: i64) -> String {
    format!("{}ms", seconds * 1000 - 1)
}

fn relabel(series: &str, target: &str, value: &str, source: &str, pattern: &str) -> String {
    format!(
        "label_replace({series}, {}, {}, {}, {})",
        json!(target),
        json!(value),
        json!(source),
        json!(pattern)
    )
}

pub fn tagged(series: &str, label: &str, value: &str) -> String {
    relabel(series, label, value, "", "")
}

fn label(name: &str) -> String {
    let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_plain { name.to_owned() } else { json!(name).to_string() }
}

/// Labels are text, so they cannot be compared as numbers.
pub fn matcher(name: &str, test: &Test) -> Result<String, Fault> {
    prefixed_matcher(name, "", test)
        .ok_or_else(|| Fault::unsupported("a metric's labels cannot be compared as numbers"))
}

fn prefixed_matcher(name: &str, prefix: &str, test: &Test) -> Option<String> {
    let exactly = |cell: &Cell| match cell {
        Cell::Null => String::new(),
        value => format!("{prefix}{}", regex::escape(&value.to_string())),
    };
    let (operator, pattern) = match test {
        Test::Is(value) => ("=~", exactly(value)),
        Test::IsNot(value) => ("!~", exactly(value)),
        Test::IsOrAbsent(value) => ("=~", format!("{}|", exactly(value))),
        Test::In(values) if values.is_empty() => ("!~", ".*".to_owned()),
        Test::In(values) => ("=~", values.iter().map(exactly).collect::<Vec<_>>().join("|")),
        Test::Contains(text) => ("=~", format!("(?i).*{}.*", regex::escape(text))),
        Test::Exists => ("=~", ".+".to_owned()),
        Test::AtLeast(_) | Test::Below(_) => return None,
    };
    Some(format!("{}{operator}{}", label(name), json!(pattern)))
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
