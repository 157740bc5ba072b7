//! Why a pod has no node. The scheduler's filters are run again, in order, and the one that rules out the last
//! nodes is the mechanism: its own message only counts nodes, and cannot tell a selector from an affinity.

use inquest_core::CauseKind;

use super::{claims, control_plane, nodes, pods::Case};
use crate::{
    fault::{Certainty, Fault, kubectl},
    objects::{Kind, Node, Pod, PodAffinityTerm, Quantity, Taint, condition, has_labels, pairs},
    statement::{Statement, say},
};

/// A healthy rollout may wait this long for an old pod to leave, or for a volume.
const WAITING_SECONDS: i64 = 30;
const CORDON: &str = "node.kubernetes.io/unschedulable";

/// Narrows the nodes, or says why none is left.
type Filter = for<'a> fn(Case<'_, 'a>, &mut Vec<&'a Node>) -> Result<(), Box<Fault<'a>>>;
const FILTERS: [Filter; 8] =
    [selector, affinity, volume_affinity, availability, taints, host_ports, pod_affinity, resources];

pub fn check<'a>(case: Case<'_, 'a>) -> Option<Fault<'a>> {
    let pod = case.pod;
    if case.age_seconds() < WAITING_SECONDS {
        return None;
    }
    if let Some(gate) = pod.spec.scheduling_gates.first() {
        let why =
            say!("it is held by the scheduling gate {}", case.id().setting("schedulingGates", &gate.name));
        return Some(unschedulable(case, why));
    }
    let refusal = condition(&pod.status.conditions, "PodScheduled");
    let of_condition = refusal.map(|its| its.message.as_str()).filter(|message| !message.is_empty());
    let said = of_condition.or(case.event("FailedScheduling", "").map(|event| event.text()));
    if refusal.is_none() && said.is_none() {
        return control_plane::scheduler(case);
    }
    let said = said.map(|said| said.split(" preemption:").next().unwrap_or(said));
    let quoted = said.map(|said| case.id().message("conditions[PodScheduled].message", said));
    let mut nodes: Vec<&Node> = case.view.cluster.nodes.iter().collect();
    let is_known = !nodes.is_empty() && case.view.cluster.has_all(Kind::Node, "");
    let filtered = || {
        FILTERS
            .iter()
            .filter(|_| is_known)
            .try_for_each(|filter| filter(case, &mut nodes))
            .err()
            .map(|fault| *fault)
    };
    match claims::check(case, said.unwrap_or_default()).or_else(filtered).or_else(|| spread(case, said?)) {
        Some(fault) => Some(
            fault
                .proof(quoted.map(|quoted| say!("the scheduler says of {}: {}", case.id().titled(), quoted))),
        ),
        None => Some(Fault {
            certainty: Certainty::Likely,
            ..unschedulable(case, say!("the scheduler says {}", quoted?))
        }),
    }
}

pub fn unschedulable<'a>(case: Case<'_, 'a>, why: Statement) -> Fault<'a> {
    case.fault(CauseKind::Down, Certainty::Proven, say!("{} cannot be scheduled: {}", case.who(), why))
}

/// `why` gets the nodes that were left before, and there is at least one.
fn narrow<'a>(
    nodes: &mut Vec<&'a Node>,
    fits: impl Fn(&'a Node) -> bool,
    why: impl FnOnce(&[&'a Node]) -> Fault<'a>,
) -> Result<(), Box<Fault<'a>>> {
    if !nodes.iter().any(|node| fits(node)) {
        return Err(Box::new(why(nodes)));
    }
    nodes.retain(|node| fits(node));
    Ok(())
}

fn with_labels(fault: Fault<'_>) -> Fault<'_> {
    fault.step("Compare it with the nodes' labels.", kubectl("", &["get", "nodes", "--show-labels"]))
}

fn selector<'a>(case: Case<'_, 'a>, nodes: &mut Vec<&'a Node>) -> Result<(), Box<Fault<'a>>> {
    let wanted = &case.pod.spec.node_selector;
    narrow(
        nodes,
        |node| has_labels(node.labels(), wanted),
        |_| {
            let why = say!(
                "its nodeSelector wants {}, which no node has",
                case.id().setting("nodeSelector", pairs(wanted))
            );
            with_labels(case.edit(unschedulable(case, why), "Correct the nodeSelector, or label a node."))
        },
    )
}

fn affinity<'a>(case: Case<'_, 'a>, nodes: &mut Vec<&'a Node>) -> Result<(), Box<Fault<'a>>> {
    let Some(wanted) = case.pod.spec.affinity.as_ref().and_then(|its| its.node_affinity.required.as_ref())
    else {
        return Ok(());
    };
    // A node that takes no ordinary pods, as in the control plane, often passes a `NotIn` by chance.
    let is_reserved = |node: &Node| {
        node.is_control_plane() && (node.spec.unschedulable || untolerated(case.pod, node).is_some())
    };
    let has_others = nodes.iter().any(|node| !is_reserved(node) && !wanted.matches(node));
    let is_aimed = wanted.node_selector_terms.iter().any(|term| {
        !term.match_fields.is_empty()
            || term.match_expressions.iter().any(|its| matches!(its.operator.as_str(), "In" | "Exists"))
    });
    narrow(
        nodes,
        |node| wanted.matches(node) && (is_aimed || !has_others || !is_reserved(node)),
        |_| {
            let wanted = case.id().setting("affinity.nodeAffinity", wanted);
            let why = say!("its required node affinity wants {}, which no worker node matches", wanted);
            with_labels(case.edit(unschedulable(case, why), "Correct the nodeAffinity, or label a node."))
        },
    )
}

fn volume_affinity<'a>(case: Case<'_, 'a>, nodes: &mut Vec<&'a Node>) -> Result<(), Box<Fault<'a>>> {
    for volume in claims::bound_volumes(case) {
        let Some(wanted) = &volume.spec.node_affinity.required else { continue };
        narrow(
            nodes,
            |node| wanted.matches(node),
            |_| {
                let wanted = volume.id().setting("nodeAffinity", wanted);
                let why = say!(
                    "its {} is only on nodes with {}, and the pod may run on none of them",
                    volume.id().titled(),
                    wanted
                );
                with_labels(unschedulable(case, why))
            },
        )?;
    }
    Ok(())
}

fn availability<'a>(case: Case<'_, 'a>, nodes: &mut Vec<&'a Node>) -> Result<(), Box<Fault<'a>>> {
    let cordon = Taint { key: CORDON.into(), effect: "NoSchedule".into(), ..Taint::default() };
    let ignores_cordon = case.pod.spec.tolerations.iter().any(|toleration| toleration.tolerates(&cordon));
    let is_open = |node: &Node| {
        (ignores_cordon || !node.spec.unschedulable) && nodes::condition(case.view, node).is_none()
    };
    // A tainted control plane does not count as room where every worker is cordoned.
    let is_reserved = |node: &Node| node.is_control_plane() && untolerated(case.pod, node).is_some();
    if nodes.iter().any(|node| !is_reserved(node)) {
        nodes.retain(|node| !is_reserved(node));
    }
    narrow(nodes, is_open, |left| {
        if let Some(fault) = left.iter().find_map(|node| nodes::condition(case.view, node)) {
            let waiting =
                say!("{} waits for {}, and no other node suits it", case.who(), fault.object.titled());
            return Fault { certainty: Certainty::Proven, ..fault }.proof([waiting]);
        }
        let node = left[0].id();
        let why = say!(
            "every node that it may run on is cordoned, as {} is ({})",
            node.named(),
            node.setting("spec.unschedulable", "unschedulable: true")
        );
        unschedulable(case, why)
            .step("If its maintenance is over, uncordon the node.", node.kubectl("uncordon", &[]))
    })
}

fn untolerated<'a>(pod: &Pod, node: &'a Node) -> Option<&'a Taint> {
    let repels = |taint: &&Taint| {
        taint.effect != "PreferNoSchedule" && !pod.spec.tolerations.iter().any(|its| its.tolerates(taint))
    };
    node.spec.taints.iter().find(repels)
}

fn taints<'a>(case: Case<'_, 'a>, nodes: &mut Vec<&'a Node>) -> Result<(), Box<Fault<'a>>> {
    narrow(
        nodes,
        |node| untolerated(case.pod, node).is_none(),
        |left| {
            let (node, taint) =
                (left[0].id(), untolerated(case.pod, left[0]).map(Taint::to_string).unwrap_or_default());
            let why = say!(
                "it has no toleration for the taint {} on {}, and every node that it may run on is tainted",
                node.setting("spec.taints", taint),
                node.named()
            );
            case.edit(unschedulable(case, why), "Add a toleration, or remove the taint from the node.")
        },
    )
}

fn host_ports<'a>(case: Case<'_, 'a>, nodes: &mut Vec<&'a Node>) -> Result<(), Box<Fault<'a>>> {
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

fn pod_affinity<'a>(case: Case<'_, 'a>, nodes: &mut Vec<&'a Node>) -> Result<(), Box<Fault<'a>>> {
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

fn resources<'a>(case: Case<'_, 'a>, nodes: &mut Vec<&'a Node>) -> Result<(), Box<Fault<'a>>> {
    let requested = case.pod.spec.all_containers().flat_map(|container| container.resources.requests.keys());
    for resource in std::collections::BTreeSet::from_iter(requested) {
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
                    "there is insufficient {} on every node: it requests {}, and the most that is free is {}, on {}",
                    case.id().plain("resources.requests", resource),
                    case.id().setting(&field, Quantity::of(resource, wanted)),
                    roomiest.id().setting(
                        &format!("allocatable.{resource} less requests"),
                        Quantity::of(resource, free(roomiest).max(0.0))
                    ),
                    roomiest.id().named()
                );
                let fault = Fault { kind: CauseKind::Saturation, ..unschedulable(case, why) };
                case.edit(fault, "Lower the request, or add a node.")
                    .step("See what holds the node's capacity.", roomiest.id().kubectl("describe", &[]))
            },
        )?;
    }
    Ok(())
}

fn spread<'a>(case: Case<'_, 'a>, said: &str) -> Option<Fault<'a>> {
    let mut constraints = case.pod.spec.topology_spread_constraints.iter();
    let constraint = constraints
        .find(|its| its.when_unsatisfiable == "DoNotSchedule" && said.contains("topology spread"))?;
    let why = say!(
        "no node satisfies its topology spread constraint over {}, with a maxSkew of {}",
        case.id().setting("topologySpreadConstraints.topologyKey", &constraint.topology_key),
        case.id().plain("topologySpreadConstraints.maxSkew", constraint.max_skew)
    );
    Some(
        case.edit(
            unschedulable(case, why),
            "Relax the constraint, or add a node where there are fewest pods.",
        ),
    )
}
