//! NetworkPolicies. What cannot be told from the objects, such as an address block, counts as allowed.

use super::{ContainerPort, Labels, Nothing, Object, Pod, Port, Protocol, Selector};

pub type NetworkPolicy = Object<PolicySpec, Nothing>;

/// The one label of a namespace that is known without reading it.
const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

parts! {
    pub struct PolicySpec {
        pub pod_selector: Selector,
        pub policy_types: Vec<String>,
        pub ingress: Vec<PolicyRule>,
        pub egress: Vec<PolicyRule>,
    }

    /// With no peers or no ports, it allows all of them.
    pub struct PolicyRule {
        #[serde(alias = "from", alias = "to")]
        pub peers: Vec<Peer>,
        pub ports: Vec<PolicyPort>,
    }

    pub struct Peer {
        pub pod_selector: Option<Selector>,
        pub namespace_selector: Option<Selector>,
        pub ip_block: Option<Nothing>,
    }

    pub struct PolicyPort {
        pub port: Option<Port>,
        pub end_port: Option<u16>,
        pub protocol: Protocol,
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Direction {
    Ingress,
    Egress,
}

impl NetworkPolicy {
    /// Nothing where it does not isolate the pod in this direction.
    pub fn rules_for(&self, pod: &Pod, direction: Direction) -> Option<&[PolicyRule]> {
        let (spec, is_listed) =
            (&self.spec, |name: &str| self.spec.policy_types.iter().any(|its| its == name));
        let (applies, rules) = match direction {
            Direction::Ingress => (is_listed("Ingress") || spec.policy_types.is_empty(), &spec.ingress),
            Direction::Egress => (is_listed("Egress"), &spec.egress),
        };
        let selects = self.metadata.namespace == pod.metadata.namespace
            && !pod.spec.host_network
            && spec.pod_selector.matches(&pod.metadata.labels);
        (applies && selects).then_some(rules)
    }
}

impl PolicyRule {
    /// `namespace` is the policy's. With no `port`, any will do.
    pub fn allows(&self, namespace: &str, peer: &Pod, port: Option<&ContainerPort>) -> bool {
        let has_peer = self.peers.is_empty() || self.peers.iter().any(|its| its.includes(namespace, peer));
        has_peer && port.is_none_or(|port| self.opens(port))
    }

    pub fn opens(&self, port: &ContainerPort) -> bool {
        self.ports.is_empty() || self.ports.iter().any(|its| its.includes(port))
    }
}

impl Peer {
    fn includes(&self, namespace: &str, pod: &Pod) -> bool {
        let is_in_namespace = match &self.namespace_selector {
            None => pod.metadata.namespace == namespace,
            Some(selector) => {
                let mut keys =
                    selector.match_labels.keys().chain(selector.match_expressions.iter().map(|its| &its.key));
                let known = Labels::from([(NAMESPACE_NAME.to_owned(), pod.metadata.namespace.clone())]);
                keys.any(|key| key != NAMESPACE_NAME) || selector.matches(&known)
            }
        };
        let has_labels = self.pod_selector.as_ref().is_none_or(|its| its.matches(&pod.metadata.labels));
        self.ip_block.is_some() || pod.spec.host_network || is_in_namespace && has_labels
    }
}

impl PolicyPort {
    fn includes(&self, port: &ContainerPort) -> bool {
        self.protocol == port.protocol
            && match (&self.port, self.end_port) {
                (Some(Port::Number(first)), Some(last)) => (*first..=last).contains(&port.container_port),
                (Some(its), _) => its.is(port),
                (None, _) => true,
            }
    }
}
