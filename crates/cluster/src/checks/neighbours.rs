//! The scheduler's filters that compare a pod with the others on a node.

use std::collections::BTreeSet;

use inquest_core::CauseKind;

use super::{filters::narrow, pods::Case, scheduling::unschedulable};
use crate::{
    fault::Fault,
    objects::{Node, Pod, PodAffinityTerm, Quantity},
    statement::say,
};

pub fn host_ports<'a>(case: Case<'_, 'a>, nodes: &mut Vec<&'a Node>) -> Result<(), Box<Fault<'a>>> {
    for (port, protocol) in case.pod.spec.ports().filter_map(|port| Some((port.host_port?, port.protocol))) {
        let uses_it =
            |pod: &&&Pod| pod.spec.ports().any(|its| its.host_port == Some(port) && its.protocol == protocol);
        let holder = |node: &Node| case.view.pods_on(node).iter().find(uses_it).copied();
        narrow(
            nodes,
            |node| holder(node).is_none(),
            |left| {
                let by = holder(left[0]).map(|pod| say!(", as by {}", pod.id().titled())).unwrap_or_default();
                let why = say!(
                    "its hostPort {} is already in use on every node that it may run on{}",
                    case.id().setting("ports.hostPort", port),
                    by
                );
                case.edit(unschedulable(case, why), "Change or remove the hostPort.")
            },
        )?;
    }
    Ok(())
}

pub fn pod_affinity<'a>(case: Case<'_, 'a>, nodes: &mut Vec<&'a Node>) -> Result<(), Box<Fault<'a>>> {
    let Some(affinity) = &case.pod.spec.affinity else { return Ok(()) };
    // The values of the term's topology key where a pod that it selects runs.
    let occupied = |term: &PodAffinityTerm| -> Vec<&'a String> {
        let is_selected = |pod: &&Pod| {
            let namespace = &pod.metadata.namespace;
            let is_in_scope = if term.namespaces.is_empty() {
                *namespace == case.pod.metadata.namespace
            } else {
                term.namespaces.contains(namespace)
            };
            is_in_scope && !pod.has_ended() && term.label_selector.matches(&pod.metadata.labels)
        };
        let pods = case.view.cluster.pods.iter().filter(is_selected);
        pods.filter_map(|pod| case.view.node(&pod.spec.node_name)?.labels().get(&term.topology_key)).collect()
    };
    let is_in = |places: &[&String], term: &PodAffinityTerm, node: &Node| {
        node.labels().get(&term.topology_key).is_some_and(|place| places.contains(&place))
    };
    for term in &affinity.pod_anti_affinity.required {
        let places = occupied(term);
        narrow(
            nodes,
            |node| !is_in(&places, term, node),
            |_| {
                let why = say!(
                    "its required pod anti-affinity keeps it away from pods with {}, and every {} already has one",
                    case.id().setting("affinity.podAntiAffinity", &term.label_selector),
                    case.id().setting("affinity.podAntiAffinity.topologyKey", &term.topology_key)
                );
                case.edit(
                    unschedulable(case, why),
                    "Make the anti-affinity preferred, or run fewer replicas.",
                )
            },
        )?;
    }
    for term in &affinity.pod_affinity.required {
        let places = occupied(term);
        let may_be_first = places.is_empty() && term.label_selector.matches(&case.pod.metadata.labels);
        narrow(
            nodes,
            |node| may_be_first || is_in(&places, term, node),
            |_| {
                let wanted = case.id().setting("affinity.podAffinity", &term.label_selector);
                let why = say!(
                    "its required pod affinity wants it beside a pod with {}, and no node that suits it has one",
                    wanted
                );
                case.edit(
                    unschedulable(case, why),
                    "Correct the podAffinity, or start the pod that it wants.",
                )
            },
        )?;
    }
    Ok(())
}

pub fn resources<'a>(case: Case<'_, 'a>, nodes: &mut Vec<&'a Node>) -> Result<(), Box<Fault<'a>>> {
    let requested = case.pod.spec.all_containers().flat_map(|container| container.resources.requests.keys());
    for resource in BTreeSet::from_iter(requested) {
        let wanted = case.pod.spec.request(resource);
        let free = |node: &Node| {
            let reserved: f64 = case.view.pods_on(node).iter().map(|pod| pod.spec.request(resource)).sum();
            node.status.allocatable.get(resource).map_or(0.0, Quantity::amount) - reserved
        };
        narrow(
            nodes,
            |node| free(node) >= wanted,
            |left| {
                let roomiest = left.iter().max_by(|a, b| free(a).total_cmp(&free(b))).unwrap_or(&left[0]);
                let field = format!("resources.requests.{resource}");
                let why = say!(
                    "there is insufficient {} on every node: it requests {}, and the most that can be free is {}, on {}",
                    case.id().plain("resources.requests", resource),
                    case.id().setting(&field, Quantity::of(resource, wanted)),
                    roomiest.id().setting(
                        &format!("allocatable.{resource} less requests"),
                        Quantity::of(resource, free(roomiest).max(0.0))
                    ),
                    roomiest.id().named()
                );
                let fault =
                    Fault { kind: CauseKind::Saturation, ..unschedulable(case, why) }.origin(resource);
                case.edit(fault, "Lower the request, or add a node.")
                    .step("See what holds the node's capacity.", roomiest.id().kubectl("describe", &[]))
            },
        )?;
    }
    Ok(())
}
