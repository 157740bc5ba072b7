//! Ten minutes of a two-service system, with the awkward cases that dialects get wrong.

use std::fmt::Write;

use inquest_core::{Scope, TimeRange, Window};
use inquest_redact::Redactor;
use inquest_sources::{Session, Sources};
use inquest_store::Store;
use jiff::Timestamp;
use serde_json::{Value, json};

pub const AWKWARD: &str = r#"o'brien\ "50%_off") OR 1=1"#;
pub const EMAIL: &str = "ann@example.com";
const NANOS: i64 = 1_000_000_000;
const MINUTES: i64 = 10;
const WAIT_BOUNDS: [f64; 2] = [0.1, 1.0];

#[derive(Clone, Copy)]
pub struct Telemetry {
    /// Unix seconds, on a whole minute.
    pub start: i64,
}

/// One request every ten seconds, from a minute before the window to its very end.
#[derive(Clone, Copy)]
struct Request(i64);

impl Request {
    fn all() -> impl Iterator<Item = Self> {
        (-6..=MINUTES * 6).map(Self)
    }

    fn fails(self) -> bool {
        self.0 >= 30 && self.0 % 3 == 0
    }

    fn millis(self) -> i64 {
        20 + self.0.rem_euclid(10) * 7
    }
}

/// A metric, the service it belongs to, its `lane` attribute, and its level or its increase in 15 seconds.
const GAUGES: [(&str, &str, f64); 3] = [("gate", "a", 4.0), ("gate", "b", 8.0), ("till", "a", 100.0)];
const COUNTERS: [(&str, &str, f64); 3] = [("gate", "a", 30.0), ("gate", "b", 15.0), ("till", "a", 150.0)];

pub fn attributes(pairs: Value) -> Value {
    let typed = |value: &Value| match value {
        Value::Bool(_) => json!({"boolValue": value}),
        Value::Number(_) => json!({"doubleValue": value}),
        _ => json!({"stringValue": value}),
    };
    let present = pairs.as_object().unwrap().iter().filter(|(_, value)| !value.is_null());
    present.map(|(key, value)| json!({"key": key, "value": typed(value)})).collect()
}

/// SplitMix64, for ids that look random and never change.
fn id(seed: i64) -> String {
    let mut bits = (seed as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    format!("{:016x}", (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb))
}

/// The embedded store, holding these requests.
pub fn stored(requests: impl IntoIterator<Item = Value>) -> Sources {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, requests.into_iter().map(|body| format!("{body}\n")).collect::<String>()).unwrap();
    let store = Store::in_memory();
    store.load(&[file.path().to_owned()]).unwrap();
    Sources::embedded(store.connect(), Redactor::new("key"))
}

impl Telemetry {
    pub fn window(self) -> Window {
        let at = |minutes| Timestamp::from_second(self.start + minutes * 60).unwrap();
        Window::of(TimeRange { start: at(0), end: at(MINUTES) }, at(MINUTES / 2))
    }

    pub fn pin(self, sources: &Sources) -> Session {
        let scope = Scope {
            environment: Some("production".into()),
            cluster: Some("unlabelled".into()),
            ..Scope::default()
        };
        sources.pin(self.window(), scope, None)
    }

    pub fn embedded(self) -> Sources {
        stored(self.otlp().into_iter().map(|(_, body)| body))
    }

    /// Request bodies by their path under `/v1/`. The first holds only some of the spans.
    pub fn otlp(self) -> Vec<(&'static str, Value)> {
        let resource = |service: &str, environment: Option<&str>| {
            let pairs = json!({"service.name": service, "service.version": "1.0", "os.type": "linux", "deployment.environment.name": environment});
            json!({"attributes": attributes(pairs)})
        };
        let spans = |service, environment, spans: Vec<Value>| {
            (
                "traces",
                json!({"resourceSpans": [{"resource": resource(service, environment), "scopeSpans": [{"spans": spans}]}]}),
            )
        };
        let stray = |seed: i64| {
            let time = ((self.start + 100) * NANOS).to_string();
            vec![
                json!({"traceId": id(self.start + seed).repeat(2), "spanId": id(seed), "name": "stray", "kind": 2, "startTimeUnixNano": time, "endTimeUnixNano": time}),
            ]
        };
        let logs: Vec<Value> = Request::all().flat_map(|request| self.logs(request)).collect();
        let metrics = |service, environment| json!({"resource": resource(service, environment), "scopeMetrics": [{"metrics": self.metrics(service)}]});
        vec![
            spans(
                "gate",
                Some("production"),
                Request::all().flat_map(|request| [self.span(request, 0), self.span(request, 1)]).collect(),
            ),
            spans("till", None, Request::all().map(|request| self.span(request, 2)).collect()),
            spans("gate", Some("staging"), stray(7001)),
            spans("inquest", None, stray(7002)),
            (
                "logs",
                json!({"resourceLogs": [{"resource": resource("till", None), "scopeLogs": [{"logRecords": logs}]}]}),
            ),
            (
                "metrics",
                json!({"resourceMetrics": [metrics("gate", Some("production")), metrics("till", None), metrics("gate", Some("staging"))]}),
            ),
        ]
    }

    fn trace_id(self, request: Request) -> String {
        id(self.start + request.0) + &id(request.0)
    }

    /// The gate's server span, its client span, and the till's server span.
    fn span(self, request: Request, depth: i64) -> Value {
        let start = (self.start + request.0 * 10) * NANOS + depth * 1_000_001;
        let tenant = [Some("acme"), Some("acme"), Some("50 off"), Some(AWKWARD), None]
            [request.0.rem_euclid(5) as usize];
        let (name, kind, pairs) = match depth {
            0 => (
                "POST /pay",
                2,
                json!({"tenant": tenant, "order.total": request.0 as f64 + 0.5, "http.status_code": if request.fails() { 500 } else { 200 }, "cached": request.0 % 4 == 0}),
            ),
            1 => ("charge", 3, json!({})),
            _ => ("charge", 2, json!({"user.email": (request.0 % 2 == 0).then_some(EMAIL)})),
        };
        let mut span = json!({
            "traceId": self.trace_id(request), "spanId": id(1000 + request.0 * 3 + depth), "name": name, "kind": kind,
            "parentSpanId": if depth == 0 { String::new() } else { id(999 + request.0 * 3 + depth) },
            "startTimeUnixNano": start.to_string(),
            "endTimeUnixNano": (start + (request.millis() - depth * 3) * 1_000_000).to_string(),
            "attributes": attributes(pairs),
        });
        if request.fails() {
            span["status"] = json!({"code": 2, "message": "declined"});
            span["events"] = json!([{"name": "exception", "timeUnixNano": start.to_string(), "attributes": attributes(json!({"exception.type": "Declined"}))}]);
        }
        span
    }

    /// One line of the request, and one of no trace that has a level only as text.
    fn logs(self, request: Request) -> [Value; 2] {
        let time = (self.start + request.0 * 10) * NANOS;
        let (number, body) = if request.fails() { (17, "Card declined") } else { (9, "charged") };
        [
            json!({
                "timeUnixNano": (time + 5_000_000).to_string(), "severityNumber": number, "body": {"stringValue": body},
                "traceId": self.trace_id(request), "spanId": id(1002 + request.0 * 3), "attributes": attributes(json!({"attempt": request.0 % 2, "feature_flag.key": "retry", "feature_flag.result.value": request.fails()})),
            }),
            json!({"timeUnixNano": time.to_string(), "severityText": if request.0 % 6 == 0 { "Error" } else { "warn" }, "body": {"stringValue": "queue is long"}}),
        ]
    }

    /// Every 15 seconds: the time, and how many samples the process has made since it restarted halfway.
    fn samples(self) -> impl Iterator<Item = (i64, f64)> {
        (-8..MINUTES * 4).map(move |tick| {
            (self.start + tick * 15 + 4, if tick < 20 { tick + 100 } else { tick - 19 } as f64)
        })
    }

    fn metrics(self, service: &str) -> Value {
        let points = |all: [(&str, &str, f64); 3], point: &dyn Fn(f64, f64) -> (f64, Value)| -> Vec<Value> {
            let own = all.into_iter().filter(|(its, ..)| *its == service);
            let points = own.flat_map(|(_, lane, size)| {
                self.samples().map(move |(second, ticks)| (lane, size, second, ticks))
            });
            let points = points.map(|(lane, size, second, ticks)| {
                let (since, mut point) = point(size, ticks);
                point["startTimeUnixNano"] = json!(((second - since as i64 * 15) * NANOS).to_string());
                point["timeUnixNano"] = json!((second * NANOS).to_string());
                point["attributes"] = attributes(json!({"lane": lane}));
                point
            });
            points.collect()
        };
        let waits = |size: f64, ticks: f64| {
            let count = size * ticks;
            let buckets = [0.8, 0.2, 0.0].map(|share: f64| (count * share).round().to_string());
            (
                ticks,
                json!({"count": count.to_string(), "sum": count * 0.25, "explicitBounds": WAIT_BOUNDS, "bucketCounts": buckets}),
            )
        };
        let sum = |temporality, points| json!({"aggregationTemporality": temporality, "isMonotonic": true, "dataPoints": points});
        json!([
            {"name": "queue.size.bytes", "unit": "By", "gauge": {"dataPoints": points(GAUGES, &|size, _| (0.0, json!({"asDouble": size})))}},
            {"name": "jobs.total", "sum": sum(2, points(COUNTERS, &|size, ticks| (ticks, json!({"asDouble": size * ticks}))))},
            {"name": "retries.total", "sum": sum(1, points(COUNTERS, &|size, _| (1.0, json!({"asDouble": size}))))},
            {"name": "wait.seconds", "unit": "s", "histogram": {"aggregationTemporality": 2, "dataPoints": points(COUNTERS, &waits)}},
        ])
    }

    /// The same metrics as Prometheus would hold them, with the span metrics and service graph of the spans.
    pub fn open_metrics(self) -> String {
        let mut text = String::new();
        for (second, ticks) in self.samples() {
            let mut put = |name: &str, labels: &str, value: f64| {
                writeln!(text, "{name}{{{labels}}} {value} {second}").unwrap()
            };
            for ((service, lane, level), (_, _, size)) in GAUGES.into_iter().zip(COUNTERS) {
                // One service is named by a label, and the other only by OTLP's `job`.
                let owner = if service == "gate" {
                    r#"service_name="gate",env="production""#
                } else {
                    r#"job="shop/till""#
                };
                let labels = format!(r#"{owner},lane="{lane}",service_version="1.0""#);
                put("queue_size_bytes", &labels, level);
                put(
                    "queue_size_bytes",
                    &format!(r#"service_name="{service}",env="staging",lane="{lane}""#),
                    1e6,
                );
                put("jobs_total", &labels, size * ticks);
                put("retries_total", &labels, size * ticks);
                put("wait_seconds_count", &labels, size * ticks);
                put("wait_seconds_sum", &labels, size * ticks * 0.25);
                for (bound, share) in [("0.1", 0.8), ("1", 1.0), ("+Inf", 1.0)] {
                    put("wait_seconds_bucket", &format!(r#"{labels},le="{bound}""#), size * ticks * share);
                }
            }
            let done = || Request::all().filter(|request| self.start + request.0 * 10 < second);
            put(
                "traces_service_graph_request_total",
                r#"client="gate",server="till""#,
                done().count() as f64,
            );
            for (depth, service, name, kind) in [
                (0, "gate", "POST /pay", "SERVER"),
                (1, "gate", "charge", "CLIENT"),
                (2, "till", "charge", "SERVER"),
            ] {
                for (fails, status) in [(false, "UNSET"), (true, "ERROR")] {
                    // Each operation shows its failures in another way.
                    let status = match depth {
                        0 => format!(
                            r#"status_code="STATUS_CODE_UNSET",http_status_code="{}""#,
                            if fails { 500 } else { 200 }
                        ),
                        1 => format!(r#"status_code="STATUS_CODE_{status}""#),
                        _ => format!(r#"otel_status_code="{status}""#),
                    };
                    let labels = format!(
                        r#"service_name="{service}",span_name="{name}",span_kind="SPAN_KIND_{kind}",{status}"#
                    );
                    let millis = || {
                        done()
                            .filter(|request| request.fails() == fails)
                            .map(|request| (request.millis() - depth * 3) as f64)
                    };
                    put("traces_span_metrics_calls_total", &labels, millis().count() as f64);
                    put("traces_span_metrics_duration_milliseconds_count", &labels, millis().count() as f64);
                    put("traces_span_metrics_duration_milliseconds_sum", &labels, millis().sum());
                    for bound in (1..10).map(|step| f64::from(step * 10)).chain([f64::INFINITY]) {
                        let labels = format!(r#"{labels},le="{}""#, bound.to_string().replace("inf", "+Inf"));
                        put(
                            "traces_span_metrics_duration_milliseconds_bucket",
                            &labels,
                            millis().filter(|each| *each <= bound).count() as f64,
                        );
                    }
                }
            }
        }
        text + "# EOF\n"
    }
}
