//! Reads a webhook's body, whichever supported sender wrote it.

mod grouped;
mod pagerduty;
mod rule;

use inquest_core::{Alert, Subject};
use inquest_oncall::AlertGroup;
use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Value, json, value::RawValue};
use url::form_urlencoded::byte_serialize;

/// Room for several thousand alerts in one notification.
pub const MAX_BODY_BYTES: usize = 8 << 20;

#[derive(Debug, Default, PartialEq)]
pub struct Notification {
    pub alerts: Vec<Alert>,
    /// Why each well-formed alert or event that starts nothing was left out.
    pub ignored: Vec<String>,
    /// What is wrong with the alerts that could not be read, in a body that also had good ones.
    pub unreadable: Vec<String>,
    /// Alerts that the sender cut from the body.
    pub truncated: u64,
    pub group: Option<AlertGroup>,
}

#[derive(Debug, thiserror::Error)]
pub enum BadNotification {
    #[error("the body is larger than {} MiB; set `max_alerts` at the sender", MAX_BODY_BYTES >> 20)]
    TooLarge,
    #[error("the body is not UTF-8 text; send or save it as uncompressed UTF-8 JSON")]
    NotText,
    #[error("the body is not valid JSON: {0}")]
    NotJson(serde_json::Error),
    #[error(
        "unknown sender: expected a JSON object with `alerts` (Alertmanager, SigNoz, Grafana) \
         or `event` (PagerDuty v3)"
    )]
    UnknownSender,
    #[error("field `{path}`: {problem}")]
    Field { path: String, problem: String },
}

/// The top level of every sender's body at once, so that it is read in one pass.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Body<'a> {
    version: Option<String>,
    #[serde(borrow)]
    alerts: Option<Vec<&'a RawValue>>,
    truncated_alerts: Option<Value>,
    group_key: Option<String>,
    #[serde(rename = "notification_reason")]
    reason: Option<String>,
    event: Option<pagerduty::Event>,
}

pub fn parse(body: &[u8]) -> Result<Notification, BadNotification> {
    if body.len() > MAX_BODY_BYTES {
        return Err(BadNotification::TooLarge);
    }
    let text = str::from_utf8(body).map_err(|_| BadNotification::NotText)?.trim_start_matches('\u{feff}');
    // Serde would also fill a struct from an array, by position.
    if text.trim_start().starts_with('[') {
        return Err(BadNotification::UnknownSender);
    }
    match decode(text, "")? {
        Body { alerts: Some(entries), version, truncated_alerts, group_key, reason, .. } => {
            let truncated = truncated_alerts.as_ref().and_then(count).unwrap_or(0);
            // The body's `status` says nothing of the cut alerts: it is worked out from the listed ones.
            let has_cut_alerts = truncated > 0 && reason.as_deref() != Some("all alerts resolved");
            // The key spells out labels, which may be long or secret.
            let group = Some(AlertGroup { key: grouped::digest(&group_key), has_cut_alerts });
            Ok(Notification { truncated, group, ..grouped::read(version.as_deref(), &entries)? })
        }
        Body { event: Some(event), .. } => pagerduty::read(event),
        Body { .. } => Err(BadNotification::UnknownSender),
    }
}

/// A template may write a count as `"3"` or `3.0`. That is no reason to refuse the alerts.
fn count(value: &Value) -> Option<u64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).map(|count| count as u64)
}

/// An Alertmanager body that is read back as this subject, so that an incident can be replayed.
pub fn body_for(subject: &Subject) -> String {
    let mut labels = subject.labels.clone();
    labels.entry("alertname".to_owned()).or_insert_with(|| subject.title.clone());
    let range = subject.lookback.map(|range| format!("[{}s]", range.as_secs()));
    let link = subject.expression.clone().or(range).map(|expression| {
        format!("http://rule.invalid/?g0.expr={}", String::from_iter(byte_serialize(expression.as_bytes())))
    });
    let alert = json!({
        "status": "firing", "labels": labels, "annotations": subject.annotations,
        "startsAt": subject.at, "generatorURL": link,
    });
    format!("{:#}\n", json!({"version": "4", "alerts": [alert]}))
}

/// `text` stands at the path `prefix` of the body.
fn decode<'de, T: Deserialize<'de>>(text: &'de str, prefix: &str) -> Result<T, BadNotification> {
    let mut json = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut json).map_err(|error| {
        let path = format!("{prefix}{}", error.path()).trim_end_matches('.').to_owned();
        match error.into_inner() {
            error if !error.is_data() => BadNotification::NotJson(error),
            _ if path.is_empty() => BadNotification::UnknownSender,
            error => {
                // The position would count from the start of `text`, which is not the body's.
                let position = format!(" at line {} column {}", error.line(), error.column());
                BadNotification::Field { path, problem: error.to_string().replace(&position, "") }
            }
        }
    })?;
    json.end().map_err(BadNotification::NotJson)?;
    Ok(value)
}

/// An RFC 3339 time at which telemetry can exist.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Time(Timestamp);

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        /// The year 2200: backends keep nanoseconds in 64 bits, which end in 2262.
        const LAST_SECOND: i64 = 7_258_118_400;
        match text.parse::<Timestamp>() {
            Ok(time) if (0..LAST_SECOND).contains(&time.as_second()) => Ok(Self(time)),
            Ok(time) => Err(format!("{time} is not between the years 1970 and 2200")),
            Err(_) => Err(format!("{text:.60} is not an RFC 3339 time such as 2026-01-02T10:04:05Z")),
        }
    }
}

/// Go writes "no time" as its zero time.
fn optional_time<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Time>, D::Error> {
    let text = Option::<String>::deserialize(json)?;
    let text = text.filter(|text| !text.is_empty() && !text.starts_with("0001-01-01"));
    text.map(Time::try_from).transpose().map_err(D::Error::custom)
}
