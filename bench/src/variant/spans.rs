//! Variants of spans.

use serde_json::{Value, json};

use super::{
    Variant,
    json::{
        CLIENT, LOGS, SERVER, TRACES, alias, attribute, hash, is_unlucky, items, number, records, remove,
        remove_attributes, retain, scopes, set_attribute,
    },
    survey::Survey,
};

const CONNECTIONS: u64 = 16;
const HEALTH_CHECKS: i128 = 40_000;
const HEALTH_CHECK_NANOS: i128 = 300_000;
const BATCH: usize = 500;
const HTTP_STATUS: [&str; 2] = ["http.response.status_code", "http.status_code"];
const GRPC_STATUS: [&str; 2] = ["rpc.grpc.status_code", "rpc.response.status_code"];
const GRPC_INTERNAL: u16 = 13;
/// OTLP's number for a span's status.
const ERROR: u64 = 2;

pub fn alter(variant: Variant, batch: &mut Value, survey: &Survey) {
    match variant {
        Variant::DroppedSpans => {
            scopes(batch, TRACES)
                .for_each(|scope| retain(scope, "spans", |span| !is_unlucky(span["spanId"].as_str())));
        }
        Variant::SharedSpanIds => records(batch, TRACES).for_each(|span| share_id(span, survey)),
        Variant::MissingRoots => {
            for span in
                records(batch, TRACES).filter(|span| span["parentSpanId"].as_str().is_none_or(str::is_empty))
            {
                span["parentSpanId"] = json!(format!("{:016x}", hash(span["traceId"].as_str())));
            }
        }
        Variant::TracePerConnection => {
            for span in records(batch, TRACES) {
                join_connection(span);
                items(span, "links").for_each(join_connection);
            }
            records(batch, LOGS).for_each(join_connection);
        }
        Variant::SlugSpanNames => {
            records(batch, TRACES).filter(|span| span["kind"] == SERVER).for_each(add_slug)
        }
        Variant::HttpStatusOnly | Variant::GrpcStatusOnly => {
            records(batch, TRACES).for_each(|span| keep_only_status_code(span, variant));
        }
        _ => {}
    }
}

/// Lines of spans for the alerting service, or else for the one that starts the most traces.
pub fn health_checks(survey: &Survey, subject: Option<&str>) -> Vec<String> {
    let busiest = || survey.traced_services.values().max_by_key(|service| service.roots);
    let service = subject.and_then(|name| survey.traced_services.get(name)).or_else(busiest);
    let (Some(service), Some((first, last))) = (service, survey.traced) else { return Vec::new() };
    let check = |index: &i128| {
        let start = first + (last - first) * index / HEALTH_CHECKS;
        let mut span = json!({
            "traceId": format!("{:016x}{index:016x}", hash(index)),
            "spanId": format!("{:016x}", hash(index)),
            "name": "GET /healthz",
            "kind": SERVER,
            "startTimeUnixNano": start.to_string(),
            "endTimeUnixNano": (start + HEALTH_CHECK_NANOS).to_string(),
        });
        set_attribute(&mut span, HTTP_STATUS[0], json!(200));
        span
    };
    let line = |indexes: &[i128]| {
        let spans: Vec<_> = indexes.iter().map(check).collect();
        json!({ "resourceSpans": [{ "resource": service.resource, "scopeSpans": [{ "spans": spans }] }] })
            .to_string()
    };
    Vec::from_iter(0..HEALTH_CHECKS).chunks(BATCH).map(line).collect()
}

fn share_id(span: &mut Value, survey: &Survey) {
    if let Some((client, parent)) = survey.client_of(&span["spanId"]) {
        (span["spanId"], span["parentSpanId"]) = (json!(client), parent.clone());
    }
    if let Some((client, _)) = span.get("parentSpanId").and_then(|parent| survey.client_of(parent)) {
        span["parentSpanId"] = json!(client);
    }
}

fn join_connection(record: &mut Value) {
    if let Some(trace) = record.get("traceId").and_then(Value::as_str).filter(|trace| !trace.is_empty()) {
        record["traceId"] = json!(format!("{:032x}", hash(hash(trace) % CONNECTIONS)));
    }
}

fn add_slug(span: &mut Value) {
    let words = alias(span["spanId"].as_str());
    span["name"] =
        json!(format!("{}/{}-{}", span["name"].as_str().unwrap_or_default(), &words[..4], &words[4..]));
    remove_attributes(span, &["http.route"]);
}

fn keep_only_status_code(span: &mut Value, variant: Variant) {
    // Calls to databases and queues have no such code.
    let is_to_a_store =
        ["db.system", "db.system.name", "messaging.system"].iter().any(|key| attribute(span, key).is_some());
    if is_to_a_store || span.pointer("/status/code").is_none_or(|code| *code != ERROR) {
        return;
    }
    let status =
        HTTP_STATUS.iter().find_map(|key| number(attribute(span, key)?)).filter(|status| *status >= 400.0);
    remove(span, "status");
    retain(span, "events", |event| event["name"] != "exception");
    remove_attributes(span, &[&HTTP_STATUS[..], &GRPC_STATUS, &["error", "error.type"]].concat());
    if span["kind"] != SERVER && span["kind"] != CLIENT {
        return;
    }
    if variant == Variant::HttpStatusOnly {
        set_attribute(span, HTTP_STATUS[0], json!(status.map_or(500, |status| status as u16)));
    } else {
        set_attribute(span, "rpc.system", json!("grpc"));
        set_attribute(span, GRPC_STATUS[0], json!(GRPC_INTERNAL));
    }
}
