//! Why a pod has no node. The scheduler's filters are run again, in order, and the one that rules out the last
//! nodes is the mechanism: its own message only counts nodes, and cannot tell a selector from an affinity.

use inquest_core::CauseKind;

use super::{claims, control_plane, filters::FILTERS, pods::Case};
use crate::{
    fault::{Certainty, Fault},
    objects::{Kind, Node, Quantity, condition},
    statement::{Statement, say},
};

/// A healthy rollout may wait this long for an old pod to leave, or for a volume.
const WAITING_SECONDS: i64 = 30;
/// And this long for a node that is being added, or for the pods that it has preempted to leave.
const MAKING_ROOM_SECONDS: i64 = 600;

pub fn check<'a>(case: Case<'_, 'a>) -> Option<Fault<'a>> {
    let pod = case.pod;
    // The Cluster Autoscaler's reason, and Karpenter's.
    let has_room_coming =
        ["TriggeredScaleUp", "Nominated"].iter().any(|reason| case.event(reason, "").is_some())
            || !pod.status.nominated_node_name.is_empty();
    if case.age_seconds() < if has_room_coming { MAKING_ROOM_SECONDS } else { WAITING_SECONDS } {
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
    match claims::check(case, said.unwrap_or_default())
        .or_else(filtered)
        .or_else(|| insufficient(case, said?).or_else(|| spread(case, said?)))
    {
        // What it lacks may be held by the pod that it replaces.
        Some(fault) if case.follows_another() && case.age_seconds() < MAKING_ROOM_SECONDS => {
            Some(fault.at_most(Certainty::Lead))
        }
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

/// The room may be held by pods in namespaces that were not read.
fn insufficient<'a>(case: Case<'_, 'a>, said: &str) -> Option<Fault<'a>> {
    let resource = said.split_once("Insufficient ")?.1.split([',', ' ']).next()?.trim_end_matches('.');
    let wanted = Quantity::of(resource, case.pod.spec.request(resource));
    let why = say!(
        "there is insufficient {} on the nodes that it may run on: it requests {}",
        case.id().plain("resources.requests", resource),
        case.id().setting(&format!("resources.requests.{resource}"), wanted)
    );
    let fault = Fault { kind: CauseKind::Saturation, ..unschedulable(case, why) }.origin(resource);
    Some(case.edit(fault, "Lower the request, or add a node."))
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
