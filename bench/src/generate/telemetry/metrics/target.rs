//! Each exporter's job and address, which its series and its alerts share.

use crate::generate::{
    setup::Setup,
    system::{Component, Host, Role},
    telemetry::{ip, otlp::Attributes},
};

/// A target that Prometheus scrapes.
pub struct Exporter {
    pub job: String,
    pub address: String,
}

impl Exporter {
    pub fn node(host: &Host) -> Self {
        Self { job: "node-exporter".into(), address: format!("{}:9100", host.name) }
    }

    pub fn processes(host: &Host) -> Self {
        Self { job: "process-exporter".into(), address: format!("{}:9256", host.name) }
    }

    pub fn kubelet(host: &Host) -> Self {
        Self { job: "kubelet".into(), address: format!("{}:10250", host.name) }
    }

    pub fn kubernetes() -> Self {
        Self { job: "kube-state-metrics".into(), address: "10.42.9.4:8080".into() }
    }

    pub fn sidecar(instance: usize) -> Self {
        Self { job: "envoy-stats".into(), address: format!("{}:15090", ip(instance)) }
    }

    /// A service's own endpoint for metrics.
    pub fn instance(component: &Component, instance: usize) -> Self {
        Self { job: component.name.clone(), address: format!("{}:{}", ip(instance), component.port()) }
    }

    /// The one that watches a database, a cache or a queue.
    pub fn of(component: &Component, setup: &Setup) -> Self {
        let (job, host, port) = match component.role {
            Role::Queue => {
                return Self { job: "kafka-exporter".into(), address: "kafka-exporter:9308".into() };
            }
            Role::Cache => ("redis-exporter", &component.name, 9121),
            _ => ("postgres-exporter", &component.name, 9187),
        };
        Self { job: if setup.kubernetes { job } else { host }.to_owned(), address: format!("{host}:{port}") }
    }

    pub(super) fn resource(&self) -> Attributes {
        let (host, port) = self.address.split_once(':').unwrap_or_default();
        Attributes::of(&[
            ("service.name", &self.job),
            ("service.instance.id", &self.address),
            ("server.address", host),
            ("server.port", port),
        ])
    }
}
