//! The scheduler's filters, in order. Those here compare a pod with a node's own labels and state.

use super::{
    claims,
    neighbours::{host_ports, pod_affinity, resources},
    nodes,
    pods::Case,
    scheduling::unschedulable,
};
use crate::{
    fault::{Certainty, Fault, kubectl},
    objects::{Node, Pod, Taint, has_labels, pairs},
    statement::say,
};

const CORDON: &str = "node.kubernetes.io/unschedulable";

/// Narrows the nodes, or says why none is left.
type Filter = for<'a> fn(Case<'_, 'a>, &mut Vec<&'a Node>) -> Result<(), Box<Fault<'a>>>;
pub const FILTERS: [Filter; 8] =
    [selector, affinity, volume_affinity, availability, taints, host_ports, pod_affinity, resources];

/// `why` gets the nodes that were left before, and there is at least one.
pub fn narrow<'a>(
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
            with_labels(case.edit(
                unschedulable(case, why).origin(pairs(wanted)),
                "Correct the nodeSelector, or label a node.",
            ))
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
            .origin(CORDON)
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
                node.setting("spec.taints", &taint),
                node.named()
            );
            case.edit(
                unschedulable(case, why).origin(taint),
                "Add a toleration, or remove the taint from the node.",
            )
        },
    )
}
