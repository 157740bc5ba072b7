//! Variants of an Alertmanager webhook.

use jiff::Timestamp;
use reqwest::Url;
use serde_json::{Value, json};

use super::json::items;

const SERVICE_LABELS: [&str; 5] = ["service", "service_name", "service.name", "app", "destination_workload"];

pub fn fired(webhook: &Value) -> Option<Timestamp> {
    webhook["alerts"][0]["startsAt"].as_str()?.parse().ok()
}

pub fn move_to(webhook: &mut Value, time: Timestamp) {
    items(webhook, "alerts").for_each(|alert| alert["startsAt"] = json!(time));
}

/// The service that the first alert names. A job with an instance is an exporter, not the subject.
pub fn service(webhook: &Value) -> Option<String> {
    let labels = &webhook["alerts"][0]["labels"];
    let job = || labels["job"].as_str().filter(|_| labels["instance"].is_null());
    SERVICE_LABELS.iter().find_map(|key| labels[key].as_str()).or_else(job).map(str::to_owned)
}

/// Removes every label, annotation and link that holds the service's name.
pub fn remove_service(webhook: &mut Value) {
    while let Some(name) = service(webhook) {
        let names_it = |value: &Value| value.as_str().is_some_and(|text| text.contains(&name));
        let clear = |holder: &mut Value, maps: &[&str], text: &str| {
            for key in maps {
                if let Some(map) = holder.get_mut(key).and_then(Value::as_object_mut) {
                    map.retain(|key, value| key == "alertname" || !names_it(value));
                }
            }
            if let Some(value) = holder.get_mut(text).filter(|value| names_it(value)) {
                *value = json!("");
            }
        };
        clear(webhook, &["groupLabels", "commonLabels", "commonAnnotations"], "groupKey");
        items(webhook, "alerts").for_each(|alert| clear(alert, &["labels", "annotations"], "generatorURL"));
    }
}

pub fn rewrite_expression(webhook: &mut Value, rewrite: impl Fn(&str) -> String) {
    for alert in items(webhook, "alerts") {
        let Some(mut link) = alert["generatorURL"].as_str().and_then(|link| Url::parse(link).ok()) else {
            continue;
        };

        let pairs: Vec<_> =
            link.query_pairs().map(|(key, value)| (key.into_owned(), rewrite(&value))).collect();
        link.query_pairs_mut().clear().extend_pairs(pairs);
        alert["generatorURL"] = json!(link.as_str());
    }
}
