//! Telemetry to store, and short ways to ask about it.

use std::path::Path;

use axum::{
    body::Body,
    http::{Request, StatusCode},
};
use inquest_core::{Data, Observation, TimeRange};
use inquest_store::Store;
use jiff::Timestamp;
use serde_json::{Value, json};
use tower::ServiceExt;

/// Times in tests are seconds after this, a multiple of every step they use.
pub const EPOCH: i64 = 1_800_000_000;

pub fn nanos(seconds: i64) -> String {
    ((EPOCH + seconds) * 1_000_000_000).to_string()
}

pub fn range(start: i64, end: i64) -> TimeRange {
    let at = |seconds| Timestamp::from_second(EPOCH + seconds).unwrap();
    TimeRange { start: at(start), end: at(end) }
}

pub fn attributes(pairs: Value) -> Value {
    let typed = |value: &Value| match value {
        Value::Bool(_) => json!({"boolValue": value}),
        Value::Number(number) if number.is_i64() => json!({"intValue": number.to_string()}),
        Value::Number(_) => json!({"doubleValue": value}),
        _ => json!({"stringValue": value}),
    };
    let pairs = pairs.as_object().unwrap().iter().filter(|(_, value)| !value.is_null());
    pairs.map(|(key, value)| json!({"key": key, "value": typed(value)})).collect()
}

pub fn span(trace: u64, id: u64, second: i64) -> Value {
    json!({
        "traceId": format!("{trace:032x}"), "spanId": format!("{id:016x}"), "name": "work",
        "startTimeUnixNano": nanos(second), "endTimeUnixNano": nanos(second + 1),
    })
}

pub fn log(second: i64, body: &str) -> Value {
    json!({"timeUnixNano": nanos(second), "body": {"stringValue": body}})
}

/// `base` with the keys of `more`.
pub fn with(mut base: Value, more: Value) -> Value {
    base.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    base
}

pub fn spans(service: &str, spans: impl IntoIterator<Item = Value>) -> Value {
    let resource = json!({"attributes": attributes(json!({"service.name": service}))});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": Value::from_iter(spans)}]}]})
}

pub fn logs(service: &str, logs: impl IntoIterator<Item = Value>) -> Value {
    let resource = json!({"attributes": attributes(json!({"service.name": service}))});
    json!({"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": Value::from_iter(logs)}]}]})
}

pub fn metrics(resource: Value, metrics: impl IntoIterator<Item = Value>) -> Value {
    let resource = json!({"attributes": attributes(resource)});
    json!({"resourceMetrics": [{"resource": resource, "scopeMetrics": [{"metrics": Value::from_iter(metrics)}]}]})
}

/// One request of each signal, using every shape that the store reads.
pub fn everything() -> [Value; 3] {
    let nested = json!([
        {"key": "list", "value": {"arrayValue": {"values": [{"intValue": "1"}, {"stringValue": "é\n\"😀"}]}}},
        {"key": "map", "value": {"kvlistValue": {"values": [{"key": "a", "value": {"boolValue": true}}]}}},
        {"key": "raw", "value": {"bytesValue": "AQID"}},
        {"key": "long", "value": {"intValue": "9007199254740993"}},
        {"key": "share", "value": {"doubleValue": 0.25}},
    ]);
    let event = |variant| json!({"name": "flag", "attributes": attributes(json!({"variant": variant}))});
    let child = json!({
        "parentSpanId": format!("{:016x}", 1), "kind": 3, "status": {"code": 2, "message": "refused"},
        "links": [{"traceId": format!("{:032x}", 9), "spanId": format!("{:016x}", 9)}],
        "attributes": nested, "events": [event("on"), event("off")],
    });
    let traced =
        json!({"traceId": format!("{:032x}", 1), "spanId": format!("{:016x}", 2), "severityNumber": 17});
    let point = |second, more| {
        let times = json!({"startTimeUnixNano": nanos(-9000), "timeUnixNano": nanos(second)});
        with(with(times, more), json!({"attributes": attributes(json!({"route": "/a"}))}))
    };
    let points = |more: &dyn Fn(i64) -> Value| [1, 2, 3].map(|n| point(n * 10, more(n)));
    let explicit = |n: i64| {
        let counts = [0, n, 0, n].map(|count| count.to_string());
        json!({"count": (2 * n).to_string(), "sum": n as f64, "bucketCounts": counts, "explicitBounds": [1.0, 2.0, 4.0]})
    };
    let exponential = |n: i64| {
        let side = json!({"offset": -3, "bucketCounts": [n.to_string(), "0", n.to_string()]});
        let counts = json!({"count": (5 * n).to_string(), "zeroCount": n.to_string()});
        with(counts, json!({"sum": 1.5, "scale": -1, "positive": side, "negative": side}))
    };
    let summary = |n: i64| json!({"count": n.to_string(), "sum": n as f64, "quantileValues": [{"quantile": 0.95, "value": 7.5}]});
    let counter = points(&|n| json!({"asInt": n.to_string()}));
    let all = [
        json!({"name": "gauge", "unit": "By", "gauge": {"dataPoints": points(&|n| json!({"asDouble": n as f64}))}}),
        json!({"name": "sum", "sum": {"dataPoints": counter, "isMonotonic": true, "aggregationTemporality": 2}}),
        json!({"name": "explicit", "histogram": {"dataPoints": points(&explicit), "aggregationTemporality": 2}}),
        json!({"name": "exp", "exponentialHistogram": {"dataPoints": points(&exponential), "aggregationTemporality": 1}}),
        json!({"name": "summary", "summary": {"dataPoints": points(&summary)}}),
    ];
    [
        spans("api", [span(1, 1, 5), with(span(1, 2, 5), child)]),
        logs("api", [with(log(5, "refused"), traced), log(6, "idle")]),
        metrics(json!({"service.name": "api", "host.name": "h1"}), all),
    ]
}

/// The answers that between them show all of [`everything`].
pub fn all_answers(store: &Store) -> [Observation; 4] {
    let answers = [
        json!({"ask": "traces", "max_traces": 10, "max_spans": 100}),
        json!({"ask": "search", "signal": "logs", "fields": ["time", "body", "severity", "trace_id"], "limit": 10}),
        json!({"ask": "metrics", "names": [], "step_seconds": 10, "limit": 100}),
        json!({"ask": "fields", "signal": "metrics"}),
    ]
    .map(|query| ask(store, query));
    assert!(answers.iter().all(|answer| matches!(answer, Observation::Complete { .. })), "{answers:?}");
    answers
}

pub fn lines(requests: &[Value]) -> String {
    requests.iter().map(|request| format!("{request}\n")).collect()
}

pub fn load(store: &Store, content: impl AsRef<[u8]>) -> Result<inquest_store::Loaded, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("traces.jsonl");
    std::fs::write(&path, content).unwrap();
    store.load(&[path]).map_err(|error| relative(&error, folder.path()))
}

pub fn relative(error: &inquest_store::Error, folder: &Path) -> String {
    error.to_string().replace(&format!("{}/", folder.display()), "")
}

pub fn store_of(requests: &[Value]) -> Store {
    let store = Store::in_memory();
    assert_eq!(load(&store, lines(requests)).unwrap().reason, None);
    store
}

/// Over the first hour.
pub fn ask(store: &Store, query: Value) -> Observation {
    store.ask(range(0, 3600), &serde_json::from_value(query).unwrap())
}

pub fn rows(observation: &Observation) -> Value {
    match observation.data() {
        Some(Data::Table(table)) => json!(table.rows),
        _ if *observation == Observation::Empty => json!([]),
        _ => panic!("not a table: {observation:?}"),
    }
}

pub fn search(store: &Store, signal: &str, fields: &[&str]) -> Value {
    rows(&ask(
        store,
        json!({"ask": "search", "signal": signal, "fields": fields, "order": "oldest", "limit": 100}),
    ))
}

pub async fn post(
    store: &Store,
    path: &str,
    headers: &[(&str, &str)],
    body: Vec<u8>,
) -> (StatusCode, Vec<u8>) {
    let request =
        headers.iter().fold(Request::post(path), |request, (name, value)| request.header(*name, *value));
    let response = store.router().oneshot(request.body(Body::from(body)).unwrap()).await.unwrap();
    (response.status(), axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap().into())
}

pub async fn post_json(store: &Store, path: &str, body: impl ToString) -> (StatusCode, Value) {
    let headers = [("content-type", "application/json; charset=utf-8")];
    let (status, reply) = post(store, path, &headers, body.to_string().into()).await;
    (status, serde_json::from_slice(&reply).unwrap())
}

/// By the official message types, so that our own decoder is checked against another's encoder.
pub fn protobuf(request: &Value) -> Vec<u8> {
    use opentelemetry_proto::tonic::{logs::v1::LogsData, metrics::v1::MetricsData, trace::v1::TracesData};
    fn encode<M: prost::Message + serde::de::DeserializeOwned>(request: &Value) -> Vec<u8> {
        serde_json::from_str::<M>(&request.to_string()).unwrap().encode_to_vec()
    }
    match request.as_object().unwrap().keys().next().unwrap().as_str() {
        "resourceSpans" => encode::<TracesData>(request),
        "resourceLogs" => encode::<LogsData>(request),
        _ => encode::<MetricsData>(request),
    }
}

pub fn gzip(plain: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut encoder, plain).unwrap();
    encoder.finish().unwrap()
}

/// Serves the router on loopback until the test's runtime ends.
pub async fn serve(router: axum::Router) -> std::net::SocketAddr {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, router).into_future());
    address
}

/// Runs one of the scripts beside these tests, and gives what it printed.
pub async fn python(script: &str, argument: String) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/store").join(script);
    let output = tokio::process::Command::new("python3").arg(path).arg(argument).output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

pub fn open(folder: &Path, config: Value) -> Result<Store, String> {
    let config = serde_json::from_value(with(json!({"min_free_disk_mb": 0}), config)).unwrap();
    Store::open(folder, config).map_err(|error| relative(&error, folder))
}
