//! Nodes, their taints, and what a pod asks of them.

use std::fmt;

use super::{Condition, Labels, NodeSelector, Object, Quantities, Selector, condition};

pub type Node = Object<NodeSpec, NodeStatus>;

parts! {
    pub struct NodeSpec {
        pub unschedulable: bool,
        pub taints: Vec<Taint>,
    }

    pub struct NodeStatus {
        pub allocatable: Quantities,
        pub conditions: Vec<Condition>,
        pub node_info: NodeInfo,
    }

    pub struct NodeInfo {
        pub container_runtime_version: String,
    }

    pub struct Taint {
        pub key: String,
        pub value: String,
        pub effect: String,
    }

    pub struct Toleration {
        pub key: String,
        pub operator: String,
        pub value: String,
        pub effect: String,
    }

    pub struct Affinity {
        pub node_affinity: NodeAffinity,
        pub pod_affinity: PodAffinity,
        pub pod_anti_affinity: PodAffinity,
    }

    pub struct NodeAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution", alias = "required")]
        pub required: Option<NodeSelector>,
    }

    pub struct PodAffinity {
        #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
        pub required: Vec<PodAffinityTerm>,
    }

    pub struct PodAffinityTerm {
        pub label_selector: Selector,
        pub topology_key: String,
        pub namespaces: Vec<String>,
    }

    pub struct SpreadConstraint {
        pub max_skew: u32,
        pub topology_key: String,
        pub when_unsatisfiable: String,
    }
}

impl Node {
    pub fn labels(&self) -> &Labels {
        &self.metadata.labels
    }

    /// Its `Ready` condition, where that is false or unknown.
    pub fn not_ready(&self) -> Option<&Condition> {
        condition(&self.status.conditions, "Ready").filter(|ready| !ready.is_true())
    }

    /// Each condition besides `Ready` reports trouble when it is true.
    pub fn pressure(&self) -> Option<&Condition> {
        let is_trouble = |name: &str| name.ends_with("Pressure") || name == "NetworkUnavailable";
        self.status.conditions.iter().find(|condition| is_trouble(&condition.r#type) && condition.is_true())
    }

    pub fn is_control_plane(&self) -> bool {
        let is_role = |role: &str| matches!(role, "control-plane" | "controlplane" | "master");
        self.labels().iter().any(|(key, value)| match key.strip_prefix("node-role.kubernetes.io/") {
            Some(role) => is_role(role),
            None => key == "kubernetes.io/role" && is_role(value),
        })
    }
}

impl Toleration {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && (self.operator == "Exists" || self.value == taint.value)
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(out, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}
