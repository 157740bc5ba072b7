//! Scraped series, as the Collector's Prometheus receiver sends them and as Prometheus stores them.

use std::{collections::BTreeMap, fmt::Write};

use inquest_redact::Redactor;
use inquest_sources::Sources;
use inquest_store::Store;
use jiff::Timestamp;
use serde_json::{Value, json};

const START: i64 = 1_700_000_400;
const INTERVAL: usize = 10;
const BOUNDS: [f64; 5] = [0.1, 0.25, 0.5, 1.0, 2.5];

pub fn at(seconds: i64) -> Timestamp {
    Timestamp::from_second(START + seconds).unwrap()
}

pub fn nanos(seconds: i64) -> String {
    at(seconds).as_nanosecond().to_string()
}

#[derive(Clone, Copy)]
enum Kind {
    Gauge,
    Counter,
    /// With so many observations a second.
    Histogram(f64),
}

pub struct Metric {
    name: &'static str,
    labels: BTreeMap<String, String>,
    kind: Kind,
    /// A gauge's value, a counter's rate, or what a histogram observes. NaN for no sample.
    at: Box<dyn Fn(i64) -> f64>,
}

struct Sample {
    time: i64,
    value: f64,
    buckets: [f64; BOUNDS.len() + 1],
}

impl Metric {
    pub fn gauge(name: &'static str, labels: &str, at: impl Fn(i64) -> f64 + 'static) -> Self {
        Self { name, labels: crate::labels(labels), kind: Kind::Gauge, at: Box::new(at) }
    }

    pub fn counter(name: &'static str, labels: &str, rate: impl Fn(i64) -> f64 + 'static) -> Self {
        Self { kind: Kind::Counter, ..Self::gauge(name, labels, rate) }
    }

    pub fn histogram(name: &'static str, labels: &str, rate: f64, at: impl Fn(i64) -> f64 + 'static) -> Self {
        Self { kind: Kind::Histogram(rate), ..Self::gauge(name, labels, at) }
    }

    fn samples(&self, end: i64) -> impl Iterator<Item = Sample> {
        let (mut value, mut buckets) = (0.0, [0.0; BOUNDS.len() + 1]);
        let readings = (0..end).step_by(INTERVAL).map(|time| (time, (self.at)(time)));
        readings.filter(|(_, reading)| !reading.is_nan()).map(move |(time, reading)| {
            match self.kind {
                Kind::Gauge => value = reading,
                Kind::Counter => value += reading * INTERVAL as f64,
                Kind::Histogram(rate) => {
                    value += reading * rate * INTERVAL as f64;
                    buckets[BOUNDS.partition_point(|bound| *bound < reading)] += rate * INTERVAL as f64;
                }
            }
            Sample { time, value, buckets }
        })
    }

    fn otlp(&self, end: i64) -> Value {
        let attribute = |key: &str, value: &str| json!({"key": key, "value": {"stringValue": value}});
        let (mut resource, mut attributes) = (Vec::new(), Vec::new());
        for (label, value) in &self.labels {
            match label.as_str() {
                "job" => resource.push(attribute("service.name", value)),
                "instance" => resource.push(attribute("service.instance.id", value)),
                _ => attributes.push(attribute(label, value)),
            }
        }
        let point = |Sample { time, value, buckets }| {
            let counts = buckets.map(|count| count as u64);
            match self.kind {
                Kind::Histogram(_) => json!({
                    "timeUnixNano": nanos(time), "attributes": attributes, "sum": value,
                    "count": counts.iter().sum::<u64>(), "bucketCounts": counts, "explicitBounds": BOUNDS,
                }),
                _ => json!({"timeUnixNano": nanos(time), "attributes": attributes, "asDouble": value}),
            }
        };
        let points: Vec<_> = self.samples(end).map(point).collect();
        let (shape, data) = match self.kind {
            Kind::Gauge => ("gauge", json!({"dataPoints": points})),
            Kind::Counter => {
                ("sum", json!({"dataPoints": points, "aggregationTemporality": 2, "isMonotonic": true}))
            }
            Kind::Histogram(_) => ("histogram", json!({"dataPoints": points, "aggregationTemporality": 2})),
        };
        json!({"resource": {"attributes": resource}, "scopeMetrics": [{"metrics": [{"name": self.name, shape: data}]}]})
    }

    pub fn open_metrics(&self, end: i64) -> String {
        let labels: Vec<_> = self.labels.iter().map(|(label, value)| format!("{label}={value:?}")).collect();
        let mut text = String::new();
        for Sample { time, value, buckets } in self.samples(end) {
            let mut line = |suffix, more: &str, value| {
                writeln!(
                    text,
                    "{}{suffix}{{{}{more}}} {value} {}",
                    self.name,
                    labels.join(","),
                    START + time
                )
                .unwrap();
            };
            if !matches!(self.kind, Kind::Histogram(_)) {
                line("", "", value);
                continue;
            }
            line("_sum", "", value);
            line("_count", "", buckets.iter().sum());
            for index in 0..buckets.len() {
                let bound = BOUNDS.get(index).map_or("+Inf".to_owned(), f64::to_string);
                line("_bucket", &format!(",le={bound:?}"), buckets[..=index].iter().sum());
            }
        }
        text
    }
}

/// A store with each metric's samples up to `end`, and `more` lines of OTLP.
pub fn sources(metrics: &[Metric], end: i64, more: &str) -> Sources {
    let resources: Vec<_> = metrics.iter().map(|metric| metric.otlp(end)).collect();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("all.otlp.jsonl");
    std::fs::write(&file, format!("{}\n{more}", json!({"resourceMetrics": resources}))).unwrap();
    let store = Store::in_memory();
    store.load(&[file]).unwrap();
    Sources::embedded(store.connect(), Redactor::new("key"))
}
