//! Threshold rules on symptoms, and the Alertmanager webhook that they send.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{
    books::{Books, Summary},
    lock,
    protocol::{ENVIRONMENT, Service},
    relay::{Backend, Relay},
};

const TICK: Duration = Duration::from_millis(250);
const RANGE: Duration = Duration::from_secs(3);
/// A rule must hold this long to fire, and all must be quiet this long to resolve.
const HOLD: Duration = Duration::from_secs(3);
const BAD_SHARE: f64 = 0.05;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    HighErrorRate,
    HighLatency,
    LogPolicyViolation,
    TelemetryVolumeLow,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Alert {
    pub rule: Rule,
    pub starts_at: Timestamp,
    pub ends_at: Option<Timestamp>,
}

impl Alert {
    /// The body that Alertmanager would send.
    pub fn webhook(&self) -> Value {
        let (summary, service) = match self.rule {
            Rule::HighErrorRate => ("More than 5% of requests fail", Some(Service::Gateway)),
            Rule::HighLatency => ("More than 5% of requests are slow", Some(Service::Gateway)),
            Rule::LogPolicyViolation => ("Log lines matched a scanning rule", None),
            Rule::TelemetryVolumeLow => ("Less data arrives than expected", None),
        };
        let name = format!("{:?}", self.rule);
        let mut labels = json!({ "alertname": name, "severity": "critical", "environment": ENVIRONMENT });
        if let Some(service) = service {
            labels["service"] = json!(service);
        }
        let status = if self.ends_at.is_some() { "resolved" } else { "firing" };
        let annotations = json!({ "summary": summary });
        json!({
            "version": "4",
            "groupKey": format!("{{}}:{{alertname=\"{name}\"}}"),
            "truncatedAlerts": 0,
            "status": status,
            "receiver": "inquest",
            "groupLabels": { "alertname": name },
            "commonLabels": labels,
            "commonAnnotations": annotations,
            "externalURL": "",
            "alerts": [{
                "status": status,
                "labels": labels,
                "annotations": annotations,
                "startsAt": self.starts_at,
                "endsAt": self.ends_at.map_or("0001-01-01T00:00:00Z".to_owned(), |end| end.to_string()),
                "generatorURL": "",
                "fingerprint": format!("{:016x}", self.rule as u8 + 1),
            }],
        })
    }
}

/// Raises one alert at a time: the first rule to hold inhibits the rest.
pub struct Alarm {
    pub books: Arc<Mutex<Books>>,
    pub relay: Arc<Relay>,
    pub latest: watch::Sender<Option<Alert>>,
}

impl Alarm {
    pub async fn watch(self) {
        let mut agreed = Timestamp::now();
        loop {
            tokio::time::sleep(TICK).await;
            let now = Timestamp::now();
            let broken = self.broken_rule(&lock(&self.books).between(now - RANGE, now));
            let firing = self.latest.borrow().clone().filter(|alert| alert.ends_at.is_none());
            if broken.is_some() == firing.is_some() {
                agreed = now;
            } else if now >= agreed + HOLD {
                agreed = now;
                let raised = broken.map(|rule| Alert { rule, starts_at: now, ends_at: None });
                self.latest
                    .send_replace(raised.or(firing.map(|alert| Alert { ends_at: Some(now), ..alert })));
            }
        }
    }

    fn broken_rule(&self, recent: &Summary) -> Option<Rule> {
        let too_many = |count: u64| count as f64 > BAD_SHARE * recent.requests as f64;
        let rules = [
            (Rule::HighErrorRate, too_many(recent.failed_requests)),
            (Rule::HighLatency, too_many(recent.slow_requests)),
            (Rule::LogPolicyViolation, self.relay.since_finding().is_some_and(|since| since < RANGE)),
            (Rule::TelemetryVolumeLow, self.relay.longest_silence() > RANGE),
        ];
        rules.into_iter().find_map(|(rule, broken)| broken.then_some(rule))
    }
}

/// Sends each change of the alert, and tries again until it is taken or overtaken.
pub async fn notify(webhook: Backend, client: reqwest::Client, mut latest: watch::Receiver<Option<Alert>>) {
    while latest.changed().await.is_ok() {
        let Some(alert) = latest.borrow_and_update().clone() else { continue };
        let sent = webhook.post(&client, "").json(&alert.webhook()).send().await;
        if let Err(error) = sent.and_then(reqwest::Response::error_for_status) {
            eprintln!("shop: the alert was not delivered: {error}");
            tokio::time::sleep(HOLD).await;
            latest.mark_changed();
        }
    }
}
