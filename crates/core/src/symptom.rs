//! The measure that a report charts, and whether it recovered after a fix.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Entity, Unit};

/// What people felt, as a series: the chart of the report, and what recovery is measured against.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Symptom {
    pub entity: Entity,
    /// The service that the entity is, or belongs to.
    pub service: Option<String>,
    pub gauge: Gauge,
    /// Such as `failed requests` or `p95 latency`.
    pub title: String,
    pub unit: Unit,
    pub points: Vec<(Timestamp, f64)>,
    /// The level before the onset, where there was one.
    pub normal: Option<f64>,
    pub during: f64,
    /// The threshold of the alert's rule.
    #[serde(default)]
    pub limit: Option<f64>,
}

/// How to measure a symptom again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "gauge", rename_all = "snake_case")]
pub enum Gauge {
    /// The share of these spans that failed.
    ErrorShare {
        filter: Vec<crate::Condition>,
    },
    /// The 95th percentile of these spans' duration.
    Latency {
        filter: Vec<crate::Condition>,
    },
    /// The share of these spans that took `slow_ms` or longer.
    SlowShare {
        filter: Vec<crate::Condition>,
        slow_ms: f64,
    },
    /// The share of these log records that hold a secret.
    SecretShare {
        filter: Vec<crate::Condition>,
    },
    Metric {
        name: String,
        filter: Vec<crate::Condition>,
        statistic: crate::Statistic,
    },
    /// The series with these labels among those that an alert rule's PromQL gives.
    Rule {
        expression: String,
        labels: BTreeMap<String, String>,
    },
    /// The pods that a Kubernetes workload wants and does not have ready.
    Pods {
        kind: String,
        namespace: String,
        name: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recovery {
    pub state: RecoveryState,
    pub title: String,
    pub unit: Unit,
    /// The symptom's level before the fix, and after it.
    pub before: Option<f64>,
    pub after: Option<f64>,
    /// The symptom as measured for this check, which carries the report's chart on past the fix.
    #[serde(default)]
    pub points: Vec<(Timestamp, f64)>,
    pub reason: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecoveryState {
    Recovered,
    NotRecovered,
    /// There was no traffic, or no telemetry, to judge by.
    Unknown,
}
