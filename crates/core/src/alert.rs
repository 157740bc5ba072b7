//! An alert, whoever sent it, and what an investigation takes from it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub sender: Sender,
    /// The same on every firing of one rule for one set of labels. With `starts_at` it names an episode.
    pub fingerprint: String,
    pub status: AlertStatus,
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub starts_at: Timestamp,
    pub ends_at: Option<Timestamp>,
    /// How long before `starts_at` the data judged by the rule began, where the sender tells us.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lookback: Option<SignedDuration>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sender {
    Alertmanager,
    Signoz,
    Grafana,
    Pagerduty,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlertStatus {
    Firing,
    Resolved,
}

const SERVICE_LABELS: &[&str] = &[
    "service.name",
    "service_name",
    "serviceName",
    "service",
    "app.kubernetes.io/name",
    "app",
    "deployment",
    "container",
    "job",
];
const ENVIRONMENT_LABELS: &[&str] = &[
    "deployment.environment.name",
    "deployment_environment_name",
    "deployment.environment",
    "deployment_environment",
    "environment",
    "env",
];
const CLUSTER_LABELS: &[&str] = &["k8s.cluster.name", "k8s_cluster_name", "cluster"];
const NAMESPACE_LABELS: &[&str] = &["k8s.namespace.name", "k8s_namespace_name", "namespace"];

impl Alert {
    /// The service the alert is about. It is a hint: telemetry may know it by another name.
    pub fn service(&self) -> Option<&str> {
        self.label(SERVICE_LABELS)
    }

    pub fn scope(&self) -> Scope {
        let owned = |keys| self.label(keys).map(str::to_owned);
        Scope {
            environment: owned(ENVIRONMENT_LABELS),
            cluster: owned(CLUSTER_LABELS),
            namespace: owned(NAMESPACE_LABELS),
        }
    }

    fn label(&self, keys: &[&str]) -> Option<&str> {
        keys.iter()
            .filter_map(|key| self.labels.get(*key))
            .map(String::as_str)
            .find(|value| !value.is_empty())
    }
}

/// The part of the estate an investigation may read, so that staging never mixes with production.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Scope {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
}

/// What to investigate: made from an alert, or typed by a person.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    /// The alert's name, or the person's question.
    pub title: String,
    pub service: Option<String>,
    /// When the alert began to fire.
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lookback: Option<SignedDuration>,
    #[serde(default)]
    pub scope: Scope,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
}

impl From<&Alert> for Subject {
    fn from(alert: &Alert) -> Self {
        Self {
            title: alert.name.clone(),
            service: alert.service().map(str::to_owned),
            at: alert.starts_at,
            lookback: alert.lookback,
            scope: alert.scope(),
            labels: alert.labels.clone(),
            annotations: alert.annotations.clone(),
        }
    }
}
