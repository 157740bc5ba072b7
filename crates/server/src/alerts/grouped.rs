//! Alertmanager's notification, which SigNoz and Grafana also send.

use std::collections::BTreeMap;

use inquest_core::{Alert, AlertStatus, Scope, Sender};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, value::RawValue};
use sha2::{Digest, Sha256};

use super::{BadNotification, Notification, Time, decode, optional_time, rule};

type Labels = BTreeMap<String, String>;

/// They fire for ever, to show that alerting works or to silence other alerts.
const ALWAYS_FIRING: &[&str] = &["Watchdog", "InfoInhibitor", "DeadMansSwitch"];
/// More reasons than this would only repeat the first ones.
const MAX_UNREADABLE_NAMED: usize = 10;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an alert")]
struct Entry {
    status: AlertStatus,
    #[serde(deserialize_with = "labels")]
    labels: Labels,
    #[serde(default, deserialize_with = "labels")]
    annotations: Labels,
    starts_at: Time,
    #[serde(default, deserialize_with = "optional_time")]
    ends_at: Option<Time>,
    #[serde(rename = "generatorURL")]
    generator_url: Option<String>,
    fingerprint: Option<String>,
}

/// An unreadable alert costs the others nothing. The body is refused only if no alert in it can be read.
pub fn read(version: Option<&str>, entries: &[&RawValue]) -> Result<Notification, BadNotification> {
    let family = match version {
        Some("4") | None => Sender::Alertmanager,
        Some("1") => Sender::Grafana,
        Some(other) => {
            let problem = format!("expected \"4\" (Alertmanager, SigNoz) or \"1\" (Grafana), not {other:?}");
            return Err(BadNotification::Field { path: "version".to_owned(), problem });
        }
    };
    let mut notification = Notification::default();
    let (mut errors, mut unreadable) = (Vec::new(), 0);
    for (index, entry) in entries.iter().enumerate() {
        let alert = match decode::<Entry>(entry.get(), &format!("alerts[{index}].")) {
            Ok(entry) => entry.into_alert(family),
            Err(error) => {
                unreadable += 1;
                errors.extend((unreadable <= MAX_UNREADABLE_NAMED).then_some(error));
                continue;
            }
        };
        match why_ignored(&alert) {
            Some(why) => notification.ignored.push(format!("`{}` is {why}", alert.name)),
            None => notification.alerts.push(alert),
        }
    }
    if unreadable > 0 && unreadable == entries.len() {
        return Err(errors.swap_remove(0));
    }
    notification.unreadable = errors.iter().map(|error| format!("an alert was left out: {error}")).collect();
    if unreadable > errors.len() {
        notification.unreadable.push(format!("{} more alerts were left out", unreadable - errors.len()));
    }
    Ok(notification)
}

impl Entry {
    fn into_alert(self, family: Sender) -> Alert {
        let from_signoz = ["ruleId", "ruleSource"].iter().all(|key| self.labels.contains_key(*key));
        let given_fingerprint = self.fingerprint.filter(|fingerprint| !fingerprint.is_empty());
        let query = self.generator_url.as_deref().and_then(rule::query);
        let mut alert = Alert {
            sender: if from_signoz { Sender::Signoz } else { family },
            fingerprint: given_fingerprint.unwrap_or_else(|| fingerprint(&self.labels)),
            status: self.status,
            name: name(&self.labels),
            labels: self.labels,
            annotations: self.annotations,
            starts_at: self.starts_at.0,
            // On a firing alert it is only when the sender would give up on it.
            ends_at: self.ends_at.filter(|_| self.status == AlertStatus::Resolved).map(|time| time.0),
            lookback: query.as_deref().and_then(rule::longest_range),
            expression: query.filter(|query| rule::is_expression(query)),
            entities: Vec::new(),
            scope: Scope::default(),
        };
        if from_signoz {
            rule::apply_signoz_link(&mut alert);
        }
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
    digest(labels.iter().flat_map(|(key, value)| [key, value]))
}

pub fn digest<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    let mut hash = Sha256::new();
    for text in texts {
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
        Sender::Signoz | Sender::Pagerduty | Sender::Person => false,
    };
    if is_test || alert.name.ends_with("_TEST_ALERT") || label("testalert") == Some("true") {
        return Some("a test alert");
    }
    ALWAYS_FIRING.contains(&alert.name.as_str()).then_some("an always-firing alert")
}

/// Custom senders and templates also write numbers, and `null` for a value that they lack.
fn labels<'de, D: Deserializer<'de>>(json: D) -> Result<Labels, D::Error> {
    let values = Option::<BTreeMap<String, Value>>::deserialize(json)?.unwrap_or_default();
    let texts = values.into_iter().filter_map(|(key, value)| match value {
        Value::Null => None,
        Value::String(text) => Some((key, text)),
        other => Some((key, other.to_string())),
    });
    Ok(texts.collect())
}
