//! Threshold rules on symptoms, and the Alertmanager webhook that they send.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use jiff::Timestamp;
use reqwest::Url;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{
    books::{Books, Summary},
    broker::QUEUE,
    disk, lock,
    platform::{NODE_EXPORTER, Platform, exporter_address},
    protocol::{ENVIRONMENT, Service},
    relay::{Backend, Relay},
};

const TICK: Duration = Duration::from_millis(250);
const RANGE: Duration = Duration::from_secs(3);
/// A rule must hold this long to fire, and all must be quiet this long to resolve.
const HOLD: Duration = Duration::from_secs(3);
const BAD_SHARE: f64 = 0.05;
/// About three seconds of orders.
const MAX_WAITING: usize = 50;
const MIN_FREE_SHARE: f64 = 0.25;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rule {
    HighErrorRate,
    HighLatency,
    LogPolicyViolation,
    TelemetryVolumeLow,
    QueueDepthHigh,
    FilesystemSpaceLow,
}

impl Rule {
    fn summary(self) -> &'static str {
        match self {
            Self::HighErrorRate => "More than 5% of requests fail",
            Self::HighLatency => "More than 5% of requests are slow",
            Self::LogPolicyViolation => "Log lines matched a scanning rule",
            Self::TelemetryVolumeLow => "Less data arrives than expected",
            Self::QueueDepthHigh => "Many messages are waiting",
            Self::FilesystemSpaceLow => "Little space is left",
        }
    }

    /// Those of the series that it fires on.
    fn labels(self) -> Value {
        match self {
            Self::HighErrorRate | Self::HighLatency => json!({ "service": Service::Gateway }),
            Self::LogPolicyViolation | Self::TelemetryVolumeLow => json!({}),
            Self::QueueDepthHigh => json!({ "messaging_destination_name": QUEUE }),
            Self::FilesystemSpaceLow => json!({
                "job": NODE_EXPORTER, "instance": exporter_address(),
                "device": disk::DEVICE, "mountpoint": disk::MOUNT,
            }),
        }
    }

    /// The link that Prometheus would give, for the rules that watch a metric.
    fn generator_url(self) -> Option<Url> {
        let expression = match self {
            Self::QueueDepthHigh => {
                format!("max by (messaging_destination_name) (messaging_queue_depth) > {MAX_WAITING}")
            }
            Self::FilesystemSpaceLow => {
                format!("node_filesystem_avail_bytes / node_filesystem_size_bytes < {MIN_FREE_SHARE}")
            }
            Self::HighErrorRate | Self::HighLatency | Self::LogPolicyViolation | Self::TelemetryVolumeLow => {
                return None;
            }
        };
        Url::parse_with_params("http://prometheus.invalid/graph", [("g0.expr", expression)]).ok()
    }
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
        let name = format!("{:?}", self.rule);
        let mut labels = self.rule.labels();
        for (key, value) in [("alertname", &*name), ("severity", "critical"), ("environment", ENVIRONMENT)] {
            labels[key] = value.into();
        }
        let status = if self.ends_at.is_some() { "resolved" } else { "firing" };
        let annotations = json!({ "summary": self.rule.summary() });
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
                "generatorURL": self.rule.generator_url().map(String::from).unwrap_or_default(),
                "fingerprint": format!("{:016x}", self.rule as u8 + 1),
            }],
        })
    }
}

/// Raises one alert at a time: the first rule to hold inhibits the rest.
pub struct Alarm {
    pub books: Arc<Mutex<Books>>,
    pub relay: Arc<Relay>,
    pub platform: Arc<Platform>,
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
        let free_share = self.platform.disk.free_bytes() as f64 / disk::SIZE_BYTES as f64;
        let rules = [
            (Rule::HighErrorRate, too_many(recent.failed_requests)),
            (Rule::HighLatency, too_many(recent.slow_requests)),
            (Rule::LogPolicyViolation, self.relay.since_finding().is_some_and(|since| since < RANGE)),
            (Rule::TelemetryVolumeLow, self.relay.longest_silence() > RANGE),
            (Rule::QueueDepthHigh, self.platform.broker.depth() > MAX_WAITING),
            (Rule::FilesystemSpaceLow, free_share < MIN_FREE_SHARE),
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
