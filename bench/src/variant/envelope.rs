//! Variants of whole resources, and of the keys that hold them.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    Variant,
    json::{
        LOGS, METRICS, SERVICE_NAME, TRACES, hash, items, records, remove, scopes, set_attribute, shift,
        text_attribute,
    },
    survey::Survey,
};

const MINUTE_NANOS: i128 = 60_000_000_000;
const SKEW_MINUTES: [i128; 4] = [-5, -2, 1, 3];
const SPAN_KINDS: [&str; 6] = ["UNSPECIFIED", "INTERNAL", "SERVER", "CLIENT", "PRODUCER", "CONSUMER"];
const STATUS_CODES: [&str; 3] = ["UNSET", "OK", "ERROR"];

/// `subject` is the alerting service, whose clock is the alert's own.
pub fn alter_resources(variant: Variant, batch: &mut Value, survey: &Survey, subject: Option<&str>) {
    for keys in [TRACES, LOGS, METRICS] {
        for group in items(batch, keys[0]) {
            let Some(name) =
                group.get("resource").and_then(|resource| text_attribute(resource, SERVICE_NAME))
            else {
                continue;
            };
            let name = name.to_owned();
            let mut others =
                survey.traced_services.keys().filter(|each| Some(each.as_str()) != subject).step_by(3);
            match variant {
                // Metrics are often stamped by whatever scrapes them.
                Variant::SkewedClocks if keys != METRICS && others.any(|each| *each == name) => {
                    shift(group, SKEW_MINUTES[hash(name) as usize % SKEW_MINUTES.len()] * MINUTE_NANOS);
                }
                Variant::UnknownService if survey.traced_services.contains_key(&name) => {
                    set_attribute(&mut group["resource"], SERVICE_NAME, json!("unknown_service:java"));
                    set_attribute(&mut group["resource"], "k8s.deployment.name", json!(name));
                }
                _ => {}
            }
        }
    }
}

/// Comes last, since the other variants look for the usual keys.
pub fn alter_keys(variants: &[Variant], batch: &mut Value) {
    let as_tempo = variants.contains(&Variant::Batches);
    if as_tempo {
        records(batch, TRACES).for_each(encode_as_protobuf_json);
    }
    if variants.contains(&Variant::OldKeys) {
        for keys in [TRACES, LOGS, METRICS] {
            scopes(batch, keys).for_each(|scope| rename(scope, "scope", "instrumentationLibrary"));
            let old = keys[1].replace("scope", "instrumentationLibrary");
            items(batch, keys[0]).for_each(|group| rename(group, keys[1], &old));
        }
    }
    if as_tempo {
        rename(batch, TRACES[0], "batches");
    }
}

fn rename(value: &mut Value, from: &str, to: &str) {
    if let Some(inner) = remove(value, from) {
        value[to] = inner;
    }
}

/// Ids are in Base64, and enums go by name.
fn encode_as_protobuf_json(span: &mut Value) {
    let encode_ids = |holder: &mut Value| {
        for key in ["traceId", "spanId", "parentSpanId"] {
            if let Some(bytes) = holder.get(key).and_then(|id| hex::decode(id.as_str()?).ok()) {
                holder[key] = json!(BASE64_STANDARD.encode(bytes));
            }
        }
    };
    encode_ids(span);
    items(span, "links").for_each(encode_ids);
    for (path, prefix, names) in
        [("/kind", "SPAN_KIND", &SPAN_KINDS[..]), ("/status/code", "STATUS_CODE", &STATUS_CODES)]
    {
        let Some(value) = span.pointer_mut(path) else { continue };
        if let Some(name) = value.as_u64().and_then(|number| names.get(number as usize)) {
            *value = json!(format!("{prefix}_{name}"));
        }
    }
}
