//! Each variant, on a small case: `web` calls `cart` once a second, and from the 40th call on that fails.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::Write,
};

use flate2::{Compression, write::GzEncoder};
use inquest_bench::{
    Altered, Truth,
    Variant::{self, *},
    alter,
    case::{ALERT, Case, SIGNALS, find_signal, signal_file},
};
use jiff::Timestamp;
use serde_json::{Value, json};

const START: i64 = 1_800_000_000;
const FAULT: i64 = 40;
const FIRED: i64 = 49;

struct Output {
    case: Case,
    outcome: Altered,
    alert: Value,
    /// In the order of `SIGNALS`.
    files: [String; 3],
}

fn time(second: i64) -> String {
    format!("{}000000000", START + second)
}

fn resource(service: &str) -> Value {
    let text = |key, value: &str| json!({ "key": key, "value": { "stringValue": value } });
    json!({ "attributes": [text("service.name", service), text("k8s.pod.name", &format!("{service}-7f"))] })
}

fn trace(second: i64) -> String {
    let id = |depth: i64| if depth == 0 { String::new() } else { format!("{:016x}", second * 10 + depth) };
    let group = |(service, kind, depth): (&str, u8, i64)| {
        let mut span = json!({
            "traceId": format!("{:032x}", second + 1), "spanId": id(depth), "parentSpanId": id(depth - 1),
            "name": "GET /items", "kind": kind, "startTimeUnixNano": time(second), "endTimeUnixNano": time(second),
        });
        if second >= FAULT && service == "cart" {
            span["status"] = json!({ "code": 2 });
            span["events"] = json!([{ "name": "exception", "timeUnixNano": time(second) }]);
        }
        json!({ "resource": resource(service), "scopeSpans": [{ "scope": {}, "spans": [span] }] })
    };
    json!({ "resourceSpans": ([("web", 2, 1), ("web", 3, 2), ("cart", 2, 3), ("cart", 1, 4)].map(group)) })
        .to_string()
        + "\n"
}

fn altered(variants: &[Variant]) -> Output {
    let (source, copy) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let record =
        json!({ "timeUnixNano": time(FAULT), "severityNumber": 17, "body": { "stringValue": "no luck" } });
    let logs = json!({ "resourceLogs": [{ "resource": resource("cart"), "scopeLogs": [{ "logRecords": [record] }] }] });
    let point = json!({ "startTimeUnixNano": time(0), "timeUnixNano": time(FAULT), "asInt": "7" });
    let sum = json!({ "aggregationTemporality": 2, "isMonotonic": true, "dataPoints": [point] });
    let metric = json!({ "name": "failures_total", "unit": "{call}", "sum": sum });
    let metrics = json!({ "resourceMetrics": [{ "resource": resource("cart"), "scopeMetrics": [{ "metrics": [metric] }] }] });
    for (signal, text) in
        SIGNALS.iter().zip([(0..100).map(trace).collect(), logs.to_string(), metrics.to_string()])
    {
        let file = File::create(signal_file(source.path(), signal)).unwrap();
        GzEncoder::new(file, Compression::fast()).write_all(text.as_bytes()).unwrap();
    }
    let alert = json!({
        "labels": { "alertname": "Failing", "service": "web" },
        "annotations": { "summary": "web is failing" },
        "startsAt": Timestamp::from_second(START + FIRED).unwrap(),
        "generatorURL": "http://prometheus/graph?g0.expr=rate%28failures_total%5B1m%5D%29",
    });
    fs::write(source.path().join(ALERT), json!({ "alerts": [alert] }).to_string()).unwrap();

    let injected_at = Timestamp::from_second(START + FAULT).ok();
    let mut case = Case::new(
        source.path(),
        ".",
        Truth { root_cause_services: vec!["cart".into()], injected_at, ..Truth::default() },
    );
    let outcome = alter(variants, &mut case, copy.path()).unwrap();
    let webhook: Value =
        fs::read(copy.path().join(ALERT)).map_or(Value::Null, |text| serde_json::from_slice(&text).unwrap());
    let files = SIGNALS.map(|signal| {
        find_signal(copy.path(), signal).map(|path| fs::read_to_string(path).unwrap()).unwrap_or_default()
    });
    Output { case, outcome, alert: webhook["alerts"][0].clone(), files }
}

impl Output {
    /// Every value under this key, at any depth, with arrays flattened.
    fn all(&self, key: &str) -> Vec<Value> {
        fn walk(value: &Value, key: &str, found: &mut Vec<Value>) {
            match value.get(key) {
                Some(Value::Array(items)) => found.extend(items.clone()),
                other => found.extend(other.cloned()),
            }
            let inner = value
                .as_array()
                .into_iter()
                .flatten()
                .chain(value.as_object().into_iter().flat_map(|each| each.values()));
            inner.for_each(|each| walk(each, key, found));
        }
        let mut found = Vec::new();
        self.files
            .iter()
            .flat_map(|file| file.lines())
            .for_each(|line| walk(&serde_json::from_str(line).unwrap(), key, &mut found));
        found
    }

    fn distinct(&self, key: &str) -> usize {
        BTreeSet::from_iter(self.all(key).iter().map(Value::to_string)).len()
    }

    fn fired(&self) -> i64 {
        self.alert["startsAt"].as_str().unwrap().parse::<Timestamp>().unwrap().as_second() - START
    }
}

#[test]
fn records_are_cut_sampled_shuffled_and_shifted() {
    let plain = altered(&[]).all("spans");
    assert_eq!(altered(&[Cut]).all("spans"), plain[..200]);
    assert!((3..=20).contains(&altered(&[Sampled]).distinct("traceId")));
    let shuffled = altered(&[Shuffled]).all("spans");
    assert!(
        shuffled != plain
            && shuffled.len() == plain.len()
            && plain.iter().all(|span| shuffled.contains(span))
    );
    let shifted = altered(&[Shifted, Cut]);
    assert_ne!(shifted.fired(), FIRED);
    assert_eq!(shifted.all("endTimeUnixNano").last(), Some(&json!(time(shifted.fired()))));
}

#[test]
fn a_service_gets_one_new_name_in_the_telemetry_the_alert_and_the_truth() {
    let Output { case, alert, files: [traces, ..], .. } = altered(&[Renamed]);
    for name in [&case.truth.root_cause_services[0], alert["labels"]["service"].as_str().unwrap()] {
        assert!(traces.contains(&format!("{name}-7f")));
    }
    assert!(!traces.contains("cart") && !traces.contains("web") && traces.contains("service.name"));
}

#[test]
fn metrics_are_rescaled_renamed_and_shared() {
    let rescaled = altered(&[Rescaled, NoTraces]);
    assert_eq!((rescaled.all("spans").len(), rescaled.all("asDouble")), (0, vec![json!(7000.0)]));

    let renamed = altered(&[MeaninglessMetrics]);
    let metric = &renamed.all("metrics")[0];
    assert!(metric["name"] != "failures_total" && metric["unit"] == "{call}");
    assert!(
        renamed.alert["generatorURL"]
            .as_str()
            .unwrap()
            .contains(&format!("rate%28{}%5B", metric["name"].as_str().unwrap()))
    );

    let points = altered(&[SharedCounters]).all("dataPoints");
    assert_eq!([&points[0]["asInt"], &points[1]["asInt"]], ["2", "5"]);
    assert_ne!(points[0]["startTimeUnixNano"], points[1]["startTimeUnixNano"]);
}

#[test]
fn the_alert_loses_its_service_or_moves_if_the_data_reaches() {
    let alert = altered(&[NoServiceLabel]).alert;
    assert!(!alert.to_string().contains("web") && alert["labels"]["alertname"] == "Failing");
    let moved = altered(&[AlertAfter5Seconds, Cut]);
    assert_eq!((moved.outcome, moved.fired(), moved.distinct("traceId")), (Altered::Written, FAULT + 5, 46));
    for late in [AlertAfter15Minutes, AlertAfter1Hour] {
        assert!(matches!(altered(&[late]).outcome, Altered::LeftOut(_)));
    }
}

#[test]
fn spans_are_lost_repeated_and_swamped() {
    assert!((240..320).contains(&altered(&[DroppedSpans]).all("spans").len()));
    let repeated = altered(&[DuplicateSpans]);
    assert!(repeated.all("spans").len() > 460 && repeated.distinct("spanId") == 400);
    let traces = &altered(&[HealthChecks]).files[0];
    assert_eq!(traces.matches("/healthz").count(), 40_000);
    assert!(traces.lines().filter(|line| line.contains("/healthz")).all(|line| line.contains("web-7f")));
}

#[test]
fn ids_and_names_are_muddled() {
    let spans = altered(&[SharedSpanIds]).all("spans");
    let [root, client, server, inner] = &spans[..4] else { unreachable!() };
    assert_eq!([&server["spanId"], &inner["parentSpanId"]], [&client["spanId"]; 2]);
    assert_eq!(server["parentSpanId"], root["spanId"]);

    let rootless = altered(&[MissingRoots]);
    assert!(!rootless.all("parentSpanId").contains(&json!("")) && rootless.all("spans").len() == 400);
    assert!((8..=16).contains(&altered(&[TracePerConnection]).distinct("traceId")));
    assert!(altered(&[SlugSpanNames]).distinct("name") > 200);

    for file in altered(&[UnknownService]).files {
        assert_eq!(file.matches("unknown_service").count(), file.matches("service.name").count());
        assert!(file.contains(r#"{"key":"k8s.deployment.name","value":{"stringValue":"cart"}}"#));
    }
}

#[test]
fn only_clocks_other_than_the_alerts_are_skewed() {
    let (plain, skewed) = (altered(&[]).all("spans"), altered(&[SkewedClocks]).all("spans"));
    assert!(plain[..2] == skewed[..2] && plain[2]["startTimeUnixNano"] != skewed[2]["startTimeUnixNano"]);
    assert_eq!(skewed[2]["startTimeUnixNano"], skewed[3]["endTimeUnixNano"]);
}

#[test]
fn a_failure_shows_only_in_a_code_or_a_log() {
    for (variant, code) in [(HttpStatusOnly, "500"), (GrpcStatusOnly, "13")] {
        let copy = altered(&[variant]);
        assert!(copy.all("status").is_empty() && copy.all("events").is_empty());
        assert_eq!(copy.all("intValue"), vec![json!(code); 60]);
    }
    let copy = altered(&[ExceptionsAsLogs]);
    assert_eq!((copy.all("events").len(), copy.all("eventName").len()), (0, 120));
}

#[test]
fn logs_lose_their_service_and_their_level() {
    let logs = &altered(&[KubernetesLogs]).files[1];
    assert!(
        !logs.contains("service.name") && logs.contains("k8s.container.name") && logs.contains("cart-7f")
    );
    let record = &altered(&[LevelInBody]).all("logRecords")[0];
    assert!(record["severityNumber"].is_null());
    assert_eq!(record["body"]["stringValue"], r#"{"level":"error","msg":"no luck"}"#);
}

#[test]
fn files_come_in_other_envelopes_or_cut() {
    let tempo = altered(&[Batches]);
    assert_eq!(tempo.all("batches").len(), 400);
    assert_eq!([&tempo.all("spanId")[0], &tempo.all("kind")[0]], ["AAAAAAAAAAE=", "SPAN_KIND_SERVER"]);
    assert!(
        altered(&[OldKeys])
            .files
            .iter()
            .all(|file| !file.contains("scope") && file.contains("instrumentationLibrary"))
    );
    for (cut, whole) in altered(&[CutLastLine]).files.iter().zip(altered(&[]).files) {
        let rest = cut.strip_prefix(&whole).unwrap();
        assert!(rest.starts_with('{') && serde_json::from_str::<Value>(rest).is_err());
    }
}
