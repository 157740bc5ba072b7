//! An alert, whoever sent it, and what an investigation takes from it.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::Entity;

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
    /// The rule's PromQL, where the sender tells us.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expression: Option<String>,
    /// What its labels and expression name, most specific first. The alert is about the first.
    #[serde(default)]
    pub entities: Vec<Entity>,
    #[serde(default)]
    pub scope: Scope,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sender {
    Alertmanager,
    Signoz,
    Grafana,
    Pagerduty,
    /// Someone who asked for an investigation by hand.
    Person,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AlertStatus {
    Firing,
    Resolved,
}

impl Alert {
    /// The service the alert is about. It is a hint: telemetry may know it by another name.
    pub fn service(&self) -> Option<&str> {
        self.entities.iter().find_map(Entity::as_service)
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
    /// OpenTelemetry's `service.namespace`, which tells apart services that share a name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_namespace: Option<String>,
}

/// What to investigate: made from an alert, or typed by a person.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    /// The alert's name, or the person's question.
    pub title: String,
    pub service: Option<String>,
    /// Most specific first. With none, the subject is the whole system within its scope.
    #[serde(default)]
    pub entities: Vec<Entity>,
    /// The PromQL of the alert's rule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expression: Option<String>,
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
            entities: alert.entities.clone(),
            expression: alert.expression.clone(),
            at: alert.starts_at,
            lookback: alert.lookback,
            scope: alert.scope.clone(),
            labels: alert.labels.clone(),
            annotations: alert.annotations.clone(),
        }
    }
}
