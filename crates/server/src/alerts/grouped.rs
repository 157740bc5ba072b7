//! Alertmanager's notification, which SigNoz and Grafana also send.

use std::collections::BTreeMap;

use inquest_core::{Alert, AlertStatus, Scope, Sender};
use serde::{Deserialize, Deserializer, de::Error};
use sha2::{Digest, Sha256};

use super::{BadNotification, Notification, Time, rule};

type Labels = BTreeMap<String, String>;

/// They fire for ever, to show that alerting works or to silence other alerts.
const ALWAYS_FIRING: &[&str] = &["Watchdog", "InfoInhibitor", "DeadMansSwitch"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an alert")]
pub struct Entry {
    status: AlertStatus,
    labels: Labels,
    annotations: Option<Labels>,
    starts_at: Time,
    #[serde(default, deserialize_with = "end_time")]
    ends_at: Option<Time>,
    #[serde(rename = "generatorURL")]
    generator_url: Option<String>,
    fingerprint: Option<String>,
}

pub fn read(version: Option<&str>, entries: Vec<Entry>) -> Result<Notification, BadNotification> {
    let family = match version {
        Some("4") | None => Sender::Alertmanager,
        Some("1") => Sender::Grafana,
        Some(other) => {
            let problem = format!("expected \"4\" (Alertmanager, SigNoz) or \"1\" (Grafana), not {other:?}");
            return Err(BadNotification::Field { path: "version".to_owned(), problem });
        }
    };
    let mut notification = Notification::default();
    for entry in entries {
        let alert = entry.into_alert(family);
        match why_ignored(&alert) {
            Some(why) => notification.ignored.push(format!("`{}` is {why}", alert.name)),
            None => notification.alerts.push(alert),
        }
    }
    Ok(notification)
}

impl Entry {
    fn into_alert(self, family: Sender) -> Alert {
        let from_signoz = ["ruleId", "ruleSource"].iter().all(|key| self.labels.contains_key(*key));
        let given_fingerprint = self.fingerprint.filter(|fingerprint| !fingerprint.is_empty());
        let mut alert = Alert {
            sender: if from_signoz { Sender::Signoz } else { family },
            fingerprint: given_fingerprint.unwrap_or_else(|| fingerprint(&self.labels)),
            status: self.status,
            name: name(&self.labels),
            labels: self.labels,
            annotations: self.annotations.unwrap_or_default(),
            starts_at: self.starts_at.0,
            // On a firing alert it is only when the sender would give up on it.
            ends_at: self.ends_at.filter(|_| self.status == AlertStatus::Resolved).map(|time| time.0),
            lookback: self.generator_url.as_deref().and_then(rule::prometheus_range),
            expression: self.generator_url.as_deref().and_then(rule::prometheus_expression),
            entities: Vec::new(),
            scope: Scope::default(),
        };
        if from_signoz {
            rule::apply_signoz_link(&mut alert);
        }
        alert.identify();
        alert
    }
}

fn name(labels: &Labels) -> String {
    match (labels.get("alertname"), labels.get("rulename")) {
        // Grafana gives every rule whose query failed or found nothing the same two names.
        (Some(name), Some(rule)) if name.starts_with("Datasource") => format!("{name}: {rule}"),
        (Some(name), _) if !name.is_empty() => name.clone(),
        _ => "Unnamed alert".to_owned(),
    }
}

fn fingerprint(labels: &Labels) -> String {
    let mut hash = Sha256::new();
    for text in labels.iter().flat_map(|(key, value)| [key, value]) {
        hash.update(text);
        // No UTF-8 text holds this byte.
        hash.update([0xff]);
    }
    hex::encode(&hash.finalize()[..8])
}

fn why_ignored(alert: &Alert) -> Option<&'static str> {
    let label = |key: &str| alert.labels.get(key).map(String::as_str);
    let is_test = match alert.sender {
        // SigNoz's test of a channel has no rule, so it looks like Alertmanager's.
        Sender::Alertmanager => alert.name.starts_with("Test Alert ("),
        Sender::Grafana => alert.name == "TestAlert",
        Sender::Signoz | Sender::Pagerduty => false,
    };
    if is_test || alert.name.ends_with("_TEST_ALERT") || label("testalert") == Some("true") {
        return Some("a test alert");
    }
    ALWAYS_FIRING.contains(&alert.name.as_str()).then_some("an always-firing alert")
}

/// Go writes "no end" as its zero time.
fn end_time<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Time>, D::Error> {
    let text = Option::<String>::deserialize(json)?;
    let text = text.filter(|text| !text.is_empty() && !text.starts_with("0001-01-01"));
    text.map(Time::try_from).transpose().map_err(D::Error::custom)
}
