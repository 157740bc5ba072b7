//! Variants of logs.

use serde_json::{Value, json};

use super::{
    Variant,
    json::{LOGS, SERVICE_NAME, TRACES, items, records, remove, retain, text_attribute},
};

/// OpenTelemetry gives each level four severity numbers, from 1.
const LEVELS: [&str; 6] = ["trace", "debug", "info", "warn", "error", "fatal"];
const ERROR: u64 = 17;

/// `exceptions` gets a line of logs for the exceptions that are taken from spans.
pub fn alter(variant: Variant, batch: &mut Value, exceptions: &mut Vec<String>) {
    match variant {
        Variant::KubernetesLogs => {
            items(batch, LOGS[0]).for_each(|group| keep_kubernetes_names(&mut group["resource"]))
        }
        Variant::LevelInBody => records(batch, LOGS).for_each(move_level_to_body),
        Variant::ExceptionsAsLogs => exceptions.extend(items(batch, TRACES[0]).filter_map(take_exceptions)),
        _ => {}
    }
}

fn keep_kubernetes_names(resource: &mut Value) {
    let Some(service) = text_attribute(resource, SERVICE_NAME) else { return };
    let pod =
        text_attribute(resource, "k8s.pod.name").map_or(format!("{service}-6f7d9c8b5-x2k4q"), str::to_owned);
    let namespace = text_attribute(resource, "k8s.namespace.name").unwrap_or("default");
    let names = [("k8s.container.name", service), ("k8s.pod.name", &pod), ("k8s.namespace.name", namespace)];
    *resource = json!({ "attributes": names.map(|(key, name)| json!({ "key": key, "value": { "stringValue": name } })) });
}

fn move_level_to_body(record: &mut Value) {
    let (text, number) = (remove(record, "severityText"), remove(record, "severityNumber"));
    let by_number =
        number.and_then(|number| LEVELS.get(number.as_u64()?.checked_sub(1)? as usize / 4).copied());
    if let Some(level) = by_number.or_else(|| text.as_ref()?.as_str()) {
        let message = record.pointer("/body/stringValue").or(record.get("eventName"));
        record["body"] = json!({ "stringValue": json!({ "level": level, "msg": message }).to_string() });
    }
}

fn take_exceptions(group: &mut Value) -> Option<String> {
    let mut logs = Vec::new();
    for span in items(group, TRACES[1]).flat_map(|scope| items(scope, TRACES[2])) {
        let events = span.get("events").and_then(Value::as_array).into_iter().flatten();
        logs.extend(events.filter(|event| event["name"] == "exception").map(|event| {
            json!({
                "timeUnixNano": event["timeUnixNano"],
                "severityNumber": ERROR,
                "eventName": "exception",
                "attributes": event.get("attributes").unwrap_or(&json!([])),
                "traceId": span["traceId"],
                "spanId": span["spanId"],
            })
        }));
        retain(span, "events", |event| event["name"] != "exception");
    }
    let line = || json!({ "resourceLogs": [{ "resource": group["resource"], "scopeLogs": [{ "logRecords": logs }] }] });
    (!logs.is_empty()).then(|| line().to_string())
}
