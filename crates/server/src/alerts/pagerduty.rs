//! PagerDuty's v3 events. They carry no labels: the title and the service's name are the only hints.

use std::collections::BTreeMap;

use inquest_core::{Alert, AlertStatus, Scope, Sender};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{BadNotification, Notification, Time, decode, optional_time};

const REOPENED: &str = "incident.reopened";

#[derive(Deserialize)]
#[serde(expecting = "a PagerDuty v3 event")]
pub struct Event {
    event_type: String,
    #[serde(default, deserialize_with = "optional_time")]
    occurred_at: Option<Time>,
    /// Its shape depends on the type of event.
    data: Box<RawValue>,
}

#[derive(Deserialize)]
#[serde(expecting = "an incident")]
struct Incident {
    id: String,
    title: Option<String>,
    #[serde(default, deserialize_with = "optional_time")]
    created_at: Option<Time>,
    #[serde(default, deserialize_with = "optional_time")]
    reopened_at: Option<Time>,
    urgency: Option<String>,
    html_url: Option<String>,
    service: Option<Reference>,
}

#[derive(Deserialize)]
struct Reference {
    summary: Option<String>,
}

pub fn read(event: Event) -> Result<Notification, BadNotification> {
    let status = match event.event_type.as_str() {
        "incident.triggered" | REOPENED => AlertStatus::Firing,
        "incident.resolved" => AlertStatus::Resolved,
        other => {
            let ignored = vec![format!("`{other}` neither opens nor resolves an incident")];
            return Ok(Notification { ignored, ..Notification::default() });
        }
    };
    let incident: Incident = decode(event.data.get(), "event.data.")?;
    let severity = incident.urgency.map(|urgency| if urgency == "high" { "critical" } else { "warning" });
    // A reopened incident is a new episode.
    let reopened_at = incident.reopened_at.or(event.occurred_at.filter(|_| event.event_type == REOPENED));
    // Older events have no `created_at`. An end that is dated so still closes the episode before it.
    let starts_at = reopened_at.or(incident.created_at).or(event.occurred_at).ok_or_else(|| {
        let problem = "missing, and so is `event.occurred_at`".to_owned();
        BadNotification::Field { path: "event.data.created_at".to_owned(), problem }
    })?;
    let name = incident.title.unwrap_or_else(|| format!("PagerDuty incident {}", incident.id));
    let alert = Alert {
        sender: Sender::Pagerduty,
        fingerprint: incident.id,
        status,
        name,
        labels: present([
            ("service", incident.service.and_then(|service| service.summary)),
            ("severity", severity.map(str::to_owned)),
        ]),
        annotations: present([("url", incident.html_url)]),
        starts_at: starts_at.0,
        ends_at: event.occurred_at.filter(|_| status == AlertStatus::Resolved).map(|time| time.0),
        lookback: None,
        expression: None,
        entities: Vec::new(),
        scope: Scope::default(),
    };
    Ok(Notification { alerts: vec![alert], ..Notification::default() })
}

fn present<const N: usize>(pairs: [(&str, Option<String>); N]) -> BTreeMap<String, String> {
    pairs.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}
