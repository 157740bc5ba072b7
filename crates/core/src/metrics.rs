//! Metric series, in one shape whatever instrument recorded them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Unit;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MetricSeries {
    pub name: String,
    /// As the instrument declared it (UCUM), or empty.
    pub unit: String,
    pub statistic: Statistic,
    /// Keyed by field: `service`, `resource.KEY`, `attribute.KEY`. Of the resource, only [`IDENTITY_KEYS`].
    pub labels: BTreeMap<String, String>,
    /// Unix seconds and a finite value, in time order. A step with no data has no point.
    /// The time lies within the step: the newest sample's where the backend knows it.
    pub points: Vec<(i64, f64)>,
}

impl MetricSeries {
    /// The unit in which its points are written for people.
    pub fn shown_unit(&self) -> Unit {
        match (self.statistic, self.unit.as_str()) {
            (Statistic::Rate, _) => Unit::PerSecond,
            (_, "ms") => Unit::Milliseconds,
            (_, "s") => Unit::Seconds,
            (_, "By") => Unit::Bytes,
            // Prometheus puts the unit in the name.
            (_, "") if self.name.ends_with("_bytes") => Unit::Bytes,
            _ => Unit::Plain,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Statistic {
    /// The mean of a gauge, or of a sum that can fall.
    Value,
    /// A counter's increase a second, or a histogram's observations a second. Restarts are allowed for.
    Rate,
    /// The mean of a histogram's observations.
    Mean,
    P95,
}

/// The resource attributes that say what a series measures, and where that runs.
pub const IDENTITY_KEYS: &[&str] = &[
    "k8s.deployment.name",
    "k8s.statefulset.name",
    "k8s.daemonset.name",
    "k8s.cronjob.name",
    "k8s.job.name",
    "k8s.container.name",
    "container.name",
    "k8s.pod.name",
    "service.instance.id",
    "service.version",
    "service.namespace",
    "k8s.namespace.name",
    "k8s.node.name",
    "host.name",
    "cloud.availability_zone",
    // What the Collector's receivers put on the resource.
    "k8s.hpa.name",
    "k8s.persistentvolumeclaim.name",
    "k8s.volume.name",
    "process.executable.name",
    "server.address",
    "postgresql.database.name",
    "mysql.instance.endpoint",
    "rabbitmq.node.name",
    "rabbitmq.queue.name",
    "kafka.cluster.alias",
    "elasticsearch.cluster.name",
    "elasticsearch.node.name",
];
