//! Finding and changing things in OTLP/JSON.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use serde_json::{Value, json};

/// The keys of a signal's resources, scopes and records.
pub type Keys = [&'static str; 3];

pub const TRACES: Keys = ["resourceSpans", "scopeSpans", "spans"];
pub const LOGS: Keys = ["resourceLogs", "scopeLogs", "logRecords"];
pub const METRICS: Keys = ["resourceMetrics", "scopeMetrics", "metrics"];
pub const SERVICE_NAME: &str = "service.name";
/// OTLP's numbers for kinds of span.
pub const SERVER: u64 = 2;
pub const CLIENT: u64 = 3;

/// None if the key is missing.
pub fn items<'a>(value: &'a mut Value, key: &str) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    value.get_mut(key).and_then(Value::as_array_mut).into_iter().flatten()
}

pub fn scopes(batch: &mut Value, [resources, scopes, _]: Keys) -> impl Iterator<Item = &mut Value> {
    items(batch, resources).flat_map(move |resource| items(resource, scopes))
}

pub fn records(batch: &mut Value, keys: Keys) -> impl Iterator<Item = &mut Value> {
    scopes(batch, keys).flat_map(move |scope| items(scope, keys[2]))
}

pub fn retain(value: &mut Value, key: &str, keep: impl FnMut(&Value) -> bool) {
    if let Some(items) = value.get_mut(key).and_then(Value::as_array_mut) {
        items.retain(keep);
    }
}

pub fn remove(value: &mut Value, key: &str) -> Option<Value> {
    value.as_object_mut()?.remove(key)
}

pub fn attribute<'a>(holder: &'a Value, key: &str) -> Option<&'a Value> {
    let found = holder["attributes"].as_array()?.iter().find(|each| each["key"] == key)?;
    found["value"].as_object()?.values().next()
}

pub fn text_attribute<'a>(holder: &'a Value, key: &str) -> Option<&'a str> {
    attribute(holder, key)?.as_str()
}

pub fn remove_attributes(holder: &mut Value, keys: &[&str]) {
    retain(holder, "attributes", |each| !keys.iter().any(|key| each["key"] == *key));
}

/// A text, or else a whole number.
pub fn set_attribute(holder: &mut Value, key: &str, value: Value) {
    remove_attributes(holder, &[key]);
    let value = if value.is_string() {
        json!({ "stringValue": value })
    } else {
        json!({ "intValue": value.to_string() })
    };
    let attributes = holder.as_object_mut().map(|fields| fields.entry("attributes").or_insert(json!([])));
    if let Some(attributes) = attributes.and_then(Value::as_array_mut) {
        attributes.push(json!({ "key": key, "value": value }));
    }
}

/// OTLP/JSON writes large numbers as text.
pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

/// Zero means that the time was not set.
pub fn nanos(time: &Value) -> Option<i128> {
    time.as_u64().map(i128::from).or_else(|| time.as_str()?.parse().ok()).filter(|nanos| *nanos > 0)
}

/// When a span ended, a line was logged or a point was taken.
pub fn time_of(record: &Value) -> Option<i128> {
    ["endTimeUnixNano", "timeUnixNano", "observedTimeUnixNano"].iter().find_map(|key| nanos(&record[key]))
}

/// Moves every time in the value.
pub fn shift(value: &mut Value, by: i128) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| shift(item, by)),
        Value::Object(fields) => {
            for (key, value) in fields {
                match nanos(value).filter(|_| key.ends_with("UnixNano")) {
                    Some(time) => *value = json!((time + by).to_string()),
                    None => shift(value, by),
                }
            }
        }
        _ => {}
    }
}

pub fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// True of three values in ten.
pub fn is_unlucky(value: impl Hash) -> bool {
    hash(value) % 10 < 3
}

/// Eight letters that mean nothing, the same for the same value.
pub fn alias(value: impl Hash) -> String {
    hash(value).to_le_bytes().iter().map(|byte| char::from(b'a' + byte % 26)).collect()
}
