//! Pods, and the state of their containers.

use jiff::Timestamp;

use super::{
    Affinity, Condition, Container, ContainerPort, Labels, Object, SecurityContext, SpreadConstraint,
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
        pub host_aliases: Vec<HostAlias>,
        pub security_context: SecurityContext,
    }

    pub struct Named {
        pub name: String,
    }

    pub struct DnsConfig {
        pub nameservers: Vec<String>,
    }

    pub struct HostAlias {
        pub ip: String,
        pub hostnames: Vec<String>,
    }

    pub struct PodStatus {
        pub phase: String,
        pub reason: String,
        pub message: String,
        pub nominated_node_name: String,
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

impl Pod {
    pub fn is_ready(&self) -> bool {
        condition(&self.status.conditions, "Ready").is_some_and(Condition::is_true)
    }

    /// When it last became ready or, where that is not recorded, when its containers last started.
    pub fn ready_since(&self) -> Option<Timestamp> {
        let ready = condition(&self.status.conditions, "Ready").filter(|its| its.is_true())?;
        ready.last_transition_time.or_else(|| self.statuses().filter_map(ContainerStatus::started_at).max())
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
