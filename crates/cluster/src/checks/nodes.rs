//! Nodes that are not ready or are under pressure, and the evictions that follow.

use inquest_core::CauseKind;

use super::pods::Case;
use crate::{
    fault::{Certainty, Fault},
    objects::{Condition, Kind, Node},
    statement::{Statement, say},
    view::View,
};

/// A node that has just joined is not ready until its network plugin has started.
const JOINING_SECONDS: i64 = 300;

pub fn check<'a>(view: &View<'a>) -> Vec<Fault<'a>> {
    view.cluster.nodes.iter().filter_map(|node| condition(view, node)).collect()
}

/// What the node's own conditions say is wrong. It harms the workloads with an unready pod there.
pub fn condition<'a>(view: &View<'a>, node: &'a Node) -> Option<Fault<'a>> {
    let (id, joined) = (node.id(), node.metadata.creation_timestamp);
    if joined.is_some() && view.seconds_since(joined) < JOINING_SECONDS {
        return None;
    }
    let (condition, kind, headline) = match (node.not_ready(), node.pressure()) {
        (Some(ready), _) => {
            (ready, CauseKind::Down, say!("node {} is NotReady: {}", id.named(), why_not_ready(node, ready)))
        }
        (None, Some(pressure)) => {
            let name = id.setting("status.conditions", &pressure.r#type);
            (
                pressure,
                CauseKind::Saturation,
                say!("node {} has the condition {}: {}", id.named(), name, said(node, pressure)),
            )
        }
        (None, None) => return None,
    };
    // The pods of a silent kubelet keep the state that it last reported.
    let stuck = view.pods_on(node).iter().filter(|pod| kind == CauseKind::Down || !pod.is_ready());
    let stuck: Vec<_> = stuck.filter_map(|pod| view.owner(pod.id())).collect();
    let certainty = if kind == CauseKind::Down { Certainty::Proven } else { Certainty::Likely };
    let count = (!stuck.is_empty())
        .then(|| say!("the number of pods affected on {} is {}", id.titled(), id.plain("pods", stuck.len())));
    let fault = Fault::new(id, kind, certainty, headline)
        .since(condition.last_transition_time)
        .harming(stuck)
        .proof(count);
    Some(
        fault.step("See the node's conditions and events.", id.kubectl("describe", &[])).step(
            "Move its pods elsewhere while it is mended.",
            id.kubectl("drain", &["--ignore-daemonsets"]),
        ),
    )
}

fn why_not_ready(node: &Node, ready: &Condition) -> Statement {
    let (id, message) = (node.id(), ready.message.to_lowercase());
    let what = match message {
        _ if ready.status == "Unknown" => say!("its kubelet is down or cannot reach the API server"),
        _ if message.contains("network plugin") || message.contains("cni") => {
            say!("its network plugin (CNI) is not ready")
        }
        _ if message.contains("container runtime") || message.contains("pleg") => {
            let runtime = node
                .status
                .node_info
                .container_runtime_version
                .split(':')
                .next()
                .filter(|name| !name.is_empty());
            let runtime =
                runtime.map(|name| say!(", {},", id.plain("nodeInfo.containerRuntimeVersion", name)));
            say!("its container runtime{} is not working", runtime.unwrap_or_default())
        }
        _ => return said(node, ready),
    };
    say!("{} ({})", what, said(node, ready))
}

fn said(node: &Node, condition: &Condition) -> Statement {
    let text = [&condition.message, &condition.reason]
        .into_iter()
        .find(|text| !text.is_empty())
        .unwrap_or(&condition.status);
    node.id().message(&format!("conditions[{}]", condition.r#type), text)
}

/// A pod that passed its own limit is at fault itself. Otherwise the node ran short.
pub fn evicted<'a>(case: Case<'_, 'a>) -> Fault<'a> {
    let message = &case.pod.status.message;
    let said = case.id().message("status.message", message);
    let (wanted, ready) = case.workload.wanted_and_ready();
    let evictions = case.workload.pods.iter().filter(|pod| pod.status.reason == "Evicted").count();
    let certainty = if ready < wanted || evictions > 1 { Certainty::Proven } else { Certainty::Likely };
    if message.contains("limit") && !message.contains("low on resource") || case.pod.spec.node_name.is_empty()
    {
        let limit = case.pod.spec.all_containers().find_map(|container| {
            let limit = container
                .resources
                .limits
                .get("ephemeral-storage")
                .filter(|_| !message.contains("EmptyDir"))?;
            Some(say!(" of {}", case.setting(container, "resources.limits.ephemeral-storage", limit)))
        });
        let why = say!("using more ephemeral storage than its limit{}", limit.unwrap_or_default());
        let headline = say!("{} is evicted for {}: {}", case.who(), why, said);
        return case
            .edit(case.fault(CauseKind::Saturation, certainty, headline), "Raise the limit, or write less.");
    }
    let node = case.id().sibling(Kind::Node, &case.pod.spec.node_name);
    let headline =
        say!("node {} is under pressure and has evicted pods of {}: {}", node.named(), case.who(), said);
    Fault::new(node, CauseKind::Saturation, certainty, headline)
        .step("See what fills the node.", node.kubectl("describe", &[]))
}

/// For a pod that its kubelet refused or ended. One that is tied to its node by name is refused again and again.
pub fn rejected<'a>(case: Case<'_, 'a>, reason: &str) -> Fault<'a> {
    let said = case.id().message("status.message", &format!("{reason}: {}", case.pod.status.message));
    let Some(spec) =
        case.workload.spec().filter(|spec| !spec.node_name.is_empty() && case.workload.is_down())
    else {
        return case.fault(
            CauseKind::Down,
            Certainty::Lead,
            say!("a pod of {} has failed: {}", case.who(), said),
        );
    };
    let node = case.workload.id.setting("nodeName", &spec.node_name);
    let headline =
        say!("{} cannot run on the node that its nodeName {} ties it to: {}", case.who(), node, said);
    case.edit(
        case.fault(CauseKind::Down, Certainty::Likely, headline),
        "Remove the nodeName, or make room there.",
    )
}
