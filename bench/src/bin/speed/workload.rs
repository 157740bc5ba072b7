//! A quarter of an hour of made-up telemetry, in which one service starts to fail.

use std::collections::BTreeMap;

use anyhow::Result;
use jiff::Timestamp;
use opentelemetry_proto::tonic::{
    common::v1::{AnyValue, KeyValue, any_value},
    logs::v1::{LogRecord, LogsData, ResourceLogs, ScopeLogs},
    metrics::v1::{
        Gauge, Metric, MetricsData, NumberDataPoint, ResourceMetrics, ScopeMetrics, Sum, metric,
        number_data_point,
    },
    resource::v1::Resource,
    trace::v1::{ResourceSpans, ScopeSpans, Span, Status, TracesData, span::SpanKind},
};
use prost::Message;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde::Serialize;
use serde_json::{Value, json};

const MILLISECOND: u64 = 1_000_000;
const MINUTE: u64 = 60_000 * MILLISECOND;
const MINUTES: u64 = 15;
/// The fault lasts to the end, and the alert fires halfway through it.
const FAULT: u64 = 2 * MINUTE;
const FRONT: u64 = 0;
pub const CULPRIT: u64 = 1;
/// A request makes this many calls, of three spans each.
const CALLS: u64 = 3;
const TRACES_A_BATCH: u64 = 500;
const METRIC_NAMES: u64 = 50;

#[derive(Clone, Copy)]
pub struct Workload {
    pub spans: u64,
    pub services: u64,
    pub series: u64,
    /// The spans of one further trace, which fails.
    pub large_trace: u64,
    /// Whether every span has an attribute value of its own.
    pub unique_values: bool,
    pub has_fault: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Encoding {
    Protobuf,
    Json,
}

pub struct Request {
    /// `traces`, `logs` or `metrics`.
    pub signal: &'static str,
    pub body: Vec<u8>,
}

impl Encoding {
    fn request(self, signal: &'static str, message: impl Message + Serialize) -> Result<Request> {
        let body = if self == Self::Json { serde_json::to_vec(&message)? } else { message.encode_to_vec() };
        Ok(Request { signal, body })
    }
}

pub fn service_name(service: u64) -> String {
    format!("service-{service}")
}

pub fn alert(end: Timestamp) -> Result<Value> {
    let starts_at = end.checked_sub(std::time::Duration::from_nanos(FAULT / 2))?;
    let labels = json!({"alertname": "HighErrorRate", "service": service_name(FRONT)});
    let alert = json!({"status": "firing", "labels": labels, "startsAt": starts_at, "fingerprint": "1"});
    Ok(json!({"version": "4", "status": "firing", "alerts": [alert]}))
}

impl Workload {
    /// Spans only, made one request at a time.
    pub fn traces(self, end: Timestamp, encoding: Encoding) -> impl Iterator<Item = Result<Request>> {
        let large = (self.large_trace > 0).then(|| self.large_batch(end));
        self.batches(end).chain(large).map(move |batch| encoding.request("traces", batch.traces()))
    }

    /// A log for each trace, and a point a minute for each series.
    pub fn logs_and_metrics(
        self,
        end: Timestamp,
        encoding: Encoding,
    ) -> impl Iterator<Item = Result<Request>> {
        let logs = self.batches(end).map(move |batch| encoding.request("logs", batch.logs()));
        let exports =
            (1..=MINUTES).flat_map(move |minute| (0..self.services).map(move |service| (minute, service)));
        logs.chain(
            exports.map(move |(minute, service)| {
                encoding.request("metrics", self.metrics(end, minute, service))
            }),
        )
    }

    fn batches(self, end: Timestamp) -> impl Iterator<Item = Batch> {
        let (traces, end) = (self.spans / (1 + 3 * CALLS), end.as_nanosecond() as u64);
        (0..traces).step_by(TRACES_A_BATCH as usize).map(move |first| {
            let mut batch = Batch::new(self, first);
            for trace in first..traces.min(first + TRACES_A_BATCH) {
                let age = MINUTES * MINUTE / traces * (traces - trace);
                batch.add_trace(end - age, CALLS, self.has_fault && age < FAULT);
            }
            batch
        })
    }

    fn large_batch(self, end: Timestamp) -> Batch {
        let mut batch = Batch::new(self, u64::MAX);
        batch.add_trace(end.as_nanosecond() as u64 - FAULT, self.large_trace.div_ceil(3), true);
        batch
    }

    fn metrics(self, end: Timestamp, minute: u64, service: u64) -> MetricsData {
        let rng = &mut StdRng::seed_from_u64(minute * self.services + service);
        let start = end.as_nanosecond() as u64 - MINUTES * MINUTE;
        let metrics = (0..METRIC_NAMES).map(|name| {
            let counts = name % 2 == 0;
            let point = |shard: u64| NumberDataPoint {
                attributes: vec![text("shard", format!("shard-{shard}"))],
                start_time_unix_nano: start,
                time_unix_nano: start + minute * MINUTE,
                value: Some(number_data_point::Value::AsDouble(
                    if counts { minute as f64 * 600.0 } else { 100.0 } + rng.random_range(0.0..10.0),
                )),
                ..Default::default()
            };
            let data_points = (0..(self.series / self.services).div_ceil(METRIC_NAMES)).map(point).collect();
            let data = if counts {
                metric::Data::Sum(Sum { data_points, aggregation_temporality: 2, is_monotonic: true })
            } else {
                metric::Data::Gauge(Gauge { data_points })
            };
            Metric { name: format!("app.measure.{name}"), data: Some(data), ..Default::default() }
        });
        let scope_metrics = vec![ScopeMetrics { metrics: metrics.collect(), ..Default::default() }];
        let metrics = ResourceMetrics { resource: resource(service), scope_metrics, ..Default::default() };
        MetricsData { resource_metrics: vec![metrics] }
    }
}

/// Some traces and their logs, by service, as a collector batches them.
struct Batch {
    workload: Workload,
    rng: StdRng,
    spans: BTreeMap<u64, Vec<Span>>,
    logs: BTreeMap<u64, Vec<LogRecord>>,
}

impl Batch {
    fn new(workload: Workload, seed: u64) -> Self {
        Self { workload, rng: StdRng::seed_from_u64(seed), spans: BTreeMap::new(), logs: BTreeMap::new() }
    }

    fn add_trace(&mut self, start: u64, calls: u64, faulty: bool) {
        let trace_id = self.rng.random::<[u8; 16]>().to_vec();
        let user = self.rng.random_range(0..50_000);
        let mut root = self.span(&Span { trace_id, ..Span::default() }, SpanKind::Server, user, start, start);
        for _ in 0..calls {
            let service = self.rng.random_range(1..self.workload.services);
            let begin = root.end_time_unix_nano;
            let end = begin + self.rng.random_range(2 * MILLISECOND..4 * MILLISECOND);
            let mut client = self.span(&root, SpanKind::Client, user, begin, end);
            let mut server = self.span(&client, SpanKind::Server, user, begin + 100_000, end - 100_000);
            let inner = self.span(&server, SpanKind::Internal, user, begin + 500_000, end - 500_000);
            if faulty && service == CULPRIT {
                for span in [&mut root, &mut client, &mut server] {
                    span.status = Some(Status { code: 2, message: "unavailable".into() });
                    span.attributes[0] = number("http.response.status_code", 500);
                }
            }
            root.end_time_unix_nano = end;
            self.spans.entry(FRONT).or_default().push(client);
            self.spans.entry(service).or_default().extend([server, inner]);
        }
        let failed = root.status.is_some();
        let body = format!("{} the order of user {user}", if failed { "could not place" } else { "placed" });
        self.logs.entry(FRONT).or_default().push(LogRecord {
            time_unix_nano: start,
            severity_number: if failed { 17 } else { 9 },
            body: text("", body).value,
            trace_id: root.trace_id.clone(),
            span_id: root.span_id.clone(),
            ..Default::default()
        });
        self.spans.entry(FRONT).or_default().push(root);
    }

    /// With eight attributes, and a ninth if values are to be unique.
    fn span(&mut self, parent: &Span, kind: SpanKind, user: u64, start: u64, end: u64) -> Span {
        let route = format!("/api/resource-{}/{{id}}", self.rng.random_range(0..8));
        let mut attributes = vec![
            number("http.response.status_code", 200),
            text("http.request.method", "POST"),
            text("http.route", &route),
            text("url.scheme", "https"),
            text("user.id", format!("user-{user}")),
            text("tenant.id", format!("tenant-{}", user % 100)),
            text(
                "user_agent.original",
                format!("Mozilla/5.0 (X11; Linux x86_64) Firefox/{}.0", 120 + user % 20),
            ),
            number("http.response.body.size", self.rng.random_range(200..2000)),
        ];
        if self.workload.unique_values {
            attributes.push(text("request.id", format!("{:032x}", self.rng.random::<u128>())));
        }
        Span {
            trace_id: parent.trace_id.clone(),
            span_id: self.rng.random::<[u8; 8]>().into(),
            parent_span_id: parent.span_id.clone(),
            name: format!("POST {route}"),
            kind: kind.into(),
            start_time_unix_nano: start,
            end_time_unix_nano: end,
            attributes,
            ..Default::default()
        }
    }

    fn traces(self) -> TracesData {
        let of_service = |(service, spans)| ResourceSpans {
            resource: resource(service),
            scope_spans: vec![ScopeSpans { spans, ..Default::default() }],
            ..Default::default()
        };
        TracesData { resource_spans: self.spans.into_iter().map(of_service).collect() }
    }

    fn logs(self) -> LogsData {
        let of_service = |(service, log_records)| ResourceLogs {
            resource: resource(service),
            scope_logs: vec![ScopeLogs { log_records, ..Default::default() }],
            ..Default::default()
        };
        LogsData { resource_logs: self.logs.into_iter().map(of_service).collect() }
    }
}

fn resource(service: u64) -> Option<Resource> {
    let name = service_name(service);
    let attributes = vec![
        text("k8s.pod.name", format!("{name}-0")),
        text("service.version", "1.0.0"),
        text("service.name", name),
    ];
    Some(Resource { attributes, ..Default::default() })
}

fn text(key: &str, value: impl Into<String>) -> KeyValue {
    pair(key, any_value::Value::StringValue(value.into()))
}

fn number(key: &str, value: i64) -> KeyValue {
    pair(key, any_value::Value::IntValue(value))
}

fn pair(key: &str, value: any_value::Value) -> KeyValue {
    KeyValue { key: key.into(), value: Some(AnyValue { value: Some(value) }), ..Default::default() }
}
