//! Containers as they are asked for: their ports, mounts and probes.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Digest, EnvSource, EnvVar, Nothing, Quantities, Value};

const OWN_HOSTS: [&str; 3] = ["0.0.0.0", "127.0.0.1", "localhost"];

parts! {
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

impl Container {
    /// Its image, with no tag or digest.
    pub fn repository(&self) -> &str {
        let name = self.image.split('@').next().unwrap_or_default();
        name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(repository, _)| repository)
    }

    /// Whether its command or its environment has this port. A port need not be declared to be listened on.
    pub fn mentions(&self, port: &Port) -> bool {
        let values = || self.env.iter().filter_map(|variable| variable.value.as_ref());
        // The port of an address is another's, unless the address is this pod's own.
        let is_own =
            |value: &&Value| value.addresses.iter().all(|its| OWN_HOSTS.contains(&its.host.as_str()));
        let digests = values().filter(is_own).map(|value| &value.digest).chain([&self.command, &self.args]);
        let mentioned = digests.flat_map(|digest| digest.ports.iter().copied());
        mentioned.chain(values().filter_map(|value| value.port)).any(|its| Port::Number(its) == *port)
    }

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
