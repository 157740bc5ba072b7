//! Pods and their containers.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Affinity, Condition, Digest, EnvSource, EnvVar, Labels, Nothing, Object, Quantities, SpreadConstraint,
    Toleration, Volume, condition,
};

pub type Pod = Object<PodSpec, PodStatus>;

parts! {
    pub struct PodSpec {
        pub containers: Vec<Container>,
        pub init_containers: Vec<Container>,
        pub volumes: Vec<Volume>,
        pub node_name: String,
        pub node_selector: Labels,
        pub affinity: Option<Box<Affinity>>,
        pub tolerations: Vec<Toleration>,
        pub topology_spread_constraints: Vec<SpreadConstraint>,
        pub scheduler_name: String,
        pub scheduling_gates: Vec<Named>,
        pub service_account_name: String,
        pub image_pull_secrets: Vec<Named>,
        pub host_network: bool,
        pub dns_policy: String,
        pub dns_config: DnsConfig,
        pub security_context: SecurityContext,
    }

    pub struct Named {
        pub name: String,
    }

    pub struct DnsConfig {
        pub nameservers: Vec<String>,
    }

    pub struct SecurityContext {
        pub run_as_user: Option<i64>,
        pub read_only_root_filesystem: bool,
    }

    pub struct Container {
        pub name: String,
        pub image: String,
        #[serde(skip_serializing)]
        pub command: Digest,
        #[serde(skip_serializing)]
        pub args: Digest,
        pub env: Vec<EnvVar>,
        pub env_from: Vec<EnvSource>,
        pub ports: Vec<ContainerPort>,
        pub resources: Resources,
        pub volume_mounts: Vec<VolumeMount>,
        pub liveness_probe: Option<Box<Probe>>,
        pub readiness_probe: Option<Box<Probe>>,
        pub startup_probe: Option<Box<Probe>>,
        pub security_context: SecurityContext,
        /// `Always` makes an init container a sidecar.
        pub restart_policy: String,
    }

    pub struct ContainerPort {
        pub name: String,
        pub container_port: u16,
        pub host_port: Option<u16>,
        pub protocol: Protocol,
    }

    pub struct Resources {
        pub requests: Quantities,
        pub limits: Quantities,
    }

    pub struct VolumeMount {
        pub name: String,
        pub mount_path: String,
        pub read_only: bool,
    }

    pub struct Probe {
        pub http_get: Option<ProbeTarget>,
        pub tcp_socket: Option<ProbeTarget>,
        pub grpc: Option<ProbeTarget>,
        pub exec: Option<Nothing>,
        pub initial_delay_seconds: u32,
        pub period_seconds: Option<u32>,
        pub timeout_seconds: Option<u32>,
        pub failure_threshold: Option<u32>,
    }

    pub struct ProbeTarget {
        pub port: Option<Port>,
        pub path: String,
        pub scheme: String,
    }

    pub struct PodStatus {
        pub phase: String,
        pub reason: String,
        pub message: String,
        pub conditions: Vec<Condition>,
        pub container_statuses: Vec<ContainerStatus>,
        pub init_container_statuses: Vec<ContainerStatus>,
    }

    pub struct ContainerStatus {
        pub name: String,
        pub ready: bool,
        pub restart_count: u32,
        pub state: States,
        pub last_state: States,
    }

    /// At most one is set.
    pub struct States {
        pub waiting: Option<Box<State>>,
        pub running: Option<Box<State>>,
        pub terminated: Option<Box<State>>,
    }

    pub struct State {
        pub reason: String,
        pub message: String,
        pub exit_code: Option<i64>,
        pub started_at: Option<Timestamp>,
        pub finished_at: Option<Timestamp>,
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
#[serde(untagged)]
pub enum Port {
    Number(u16),
    Name(String),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Protocol {
    #[default]
    Tcp,
    Udp,
    Sctp,
}

impl Pod {
    pub fn is_ready(&self) -> bool {
        condition(&self.status.conditions, "Ready").is_some_and(Condition::is_true)
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    /// Init containers first, as they run.
    pub fn statuses(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.status.init_container_statuses.iter().chain(&self.status.container_statuses)
    }
}

impl PodSpec {
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.init_containers.iter().chain(&self.containers)
    }

    /// Those that run side by side, and so share the pod's ports.
    pub fn lasting_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers
            .iter()
            .chain(self.init_containers.iter().filter(|init| init.restart_policy == "Always"))
    }

    pub fn ports(&self) -> impl Iterator<Item = &ContainerPort> {
        self.lasting_containers().flat_map(|container| &container.ports)
    }

    /// What the scheduler reserves: the lasting containers together, or the largest init container.
    pub fn request(&self, resource: &str) -> f64 {
        let of = |container: &Container| {
            container.resources.requests.get(resource).map_or(0.0, |its| its.amount())
        };
        self.init_containers.iter().map(of).fold(self.lasting_containers().map(of).sum(), f64::max)
    }
}

impl Container {
    pub fn probes(&self) -> impl Iterator<Item = &Probe> {
        [&self.startup_probe, &self.liveness_probe, &self.readiness_probe]
            .into_iter()
            .filter_map(Option::as_deref)
    }
}

impl Probe {
    /// The field that says how it probes, and what it calls.
    pub fn target(&self) -> Option<(&'static str, &ProbeTarget)> {
        let handlers = [("httpGet", &self.http_get), ("tcpSocket", &self.tcp_socket), ("grpc", &self.grpc)];
        handlers.into_iter().find_map(|(field, target)| Some((field, target.as_ref()?)))
    }

    /// How long a container that never answers has until the probe gives up. The defaults are the API's.
    pub fn allowed_seconds(&self) -> u32 {
        let retries = self.failure_threshold.unwrap_or(3).saturating_mul(self.period_seconds.unwrap_or(10));
        self.initial_delay_seconds.saturating_add(retries)
    }
}

impl ContainerStatus {
    pub fn started_at(&self) -> Option<Timestamp> {
        self.state.running.as_ref()?.started_at
    }

    /// How its latest finished run ended.
    pub fn last_end(&self) -> Option<&State> {
        self.state.terminated.as_deref().or(self.last_state.terminated.as_deref())
    }

    pub fn waiting_reason(&self) -> &str {
        self.state.waiting.as_ref().map_or("", |waiting| &waiting.reason)
    }
}

impl Port {
    pub fn is(&self, declared: &ContainerPort) -> bool {
        match self {
            Self::Number(number) => *number == declared.container_port,
            Self::Name(name) => *name == declared.name,
        }
    }
}

impl fmt::Display for Port {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(out),
            Self::Name(name) => name.fmt(out),
        }
    }
}

impl fmt::Display for Protocol {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Tcp => "TCP",
            Self::Udp => "UDP",
            Self::Sctp => "SCTP",
        })
    }
}
