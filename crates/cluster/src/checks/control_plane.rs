//! A scheduler or a controller manager that has stopped. Neither reports it: only their leases and undone work show.

use inquest_core::{CauseKind, format::date};

use super::pods::{Case, STARTING_SECONDS};
use crate::{
    fault::{Certainty, Fault, kubectl},
    objects::{Id, Kind, SYSTEM_NAMESPACE, find},
    statement::{Statement, say},
    view::View,
    workload::Workload,
};

const DEFAULT_SCHEDULER: &str = "default-scheduler";
const SCHEDULER: &str = "kube-scheduler";
const CONTROLLER_MANAGER: &str = "kube-controller-manager";
/// A leader renews its lease every two seconds, and another takes it over after fifteen.
const LEASE_SECONDS: i64 = 120;

pub fn check<'a>(view: &View<'a>) -> Vec<Fault<'a>> {
    let lapsed = |component: &'static str| {
        let id = Id::new(Kind::Lease, SYSTEM_NAMESPACE, component);
        let renewed = find(&view.cluster.leases, id)?.spec.renew_time?;
        if view.last_seen.duration_since(renewed).as_secs() < LEASE_SECONDS {
            return None;
        }
        let undone = say!("its lease was last renewed at {}", id.setting("spec.renewTime", date(renewed)));
        let waiting =
            view.workloads.values().filter(|its| component == CONTROLLER_MANAGER && is_unattended(its));
        let fault = Fault { certainty: Certainty::Proven, ..stopped(view, component, undone) };
        Some(fault.since(Some(renewed)).harming(waiting.map(|its| its.id)))
    };
    [SCHEDULER, CONTROLLER_MANAGER].into_iter().filter_map(lapsed).collect()
}

/// Whether it has a change that no controller has seen, or lacks a pod that none has replaced.
fn is_unattended(workload: &Workload) -> bool {
    let is_unseen =
        workload.controller.is_some_and(|its| its.status.observed_generation < its.metadata.generation);
    !workload.is_job() && (is_unseen || (workload.live_pods().count() as u32) < workload.wanted_and_ready().0)
}

/// For a pod that the scheduler has neither placed nor refused.
pub fn scheduler<'a>(case: Case<'_, 'a>) -> Option<Fault<'a>> {
    let (view, pod) = (case.view, case.pod);
    let name = &pod.spec.scheduler_name;
    if !name.is_empty() && name != DEFAULT_SCHEDULER {
        let why = say!(
            "its schedulerName is {}, and no such scheduler has looked at it",
            case.id().setting("schedulerName", name)
        );
        let fault = Fault { certainty: Certainty::Likely, ..super::scheduling::unschedulable(case, why) };
        return Some(case.edit(fault, "Correct the schedulerName, or start that scheduler."));
    }
    let is_later = |time| view.seconds_since(time) + 5 < case.age_seconds();
    let mut decisions = view
        .cluster
        .events
        .iter()
        .filter(|event| ["Scheduled", "FailedScheduling"].contains(&event.reason.as_str()));
    if case.age_seconds() < STARTING_SECONDS || decisions.any(|event| is_later(event.last())) {
        return None;
    }
    let undone = say!(
        "{} of {} is still {}, and has been neither placed nor refused",
        case.id().titled(),
        case.who(),
        case.id().setting("status.phase", &pod.status.phase)
    );
    Some(stopped(view, SCHEDULER, undone))
}

/// For a Deployment that has no ReplicaSet, or a ReplicaSet that has no pods and no reason.
pub fn controller_manager<'a>(view: &View<'a>, workload: &Workload<'a>) -> Option<Fault<'a>> {
    let controller = workload.controller.filter(|its| its.kind == Kind::Deployment && !its.spec.paused)?;
    let (metadata, id) = (&controller.metadata, workload.id);
    let is_old = view.seconds_since(metadata.creation_timestamp) >= STARTING_SECONDS;
    let is_untouched =
        controller.status == Default::default() && workload.children.is_empty() && workload.pods.is_empty();
    let generation = metadata.generation.filter(|_| is_old && is_untouched)?;
    let undone = say!(
        "{} is at generation {}, and no controller has seen it",
        id.titled(),
        id.setting("metadata.generation", generation)
    );
    Some(stopped(view, CONTROLLER_MANAGER, undone).since(metadata.creation_timestamp))
}

/// Blames the node that runs the component, where there is only one that can.
fn stopped<'a>(view: &View<'a>, component: &'static str, undone: Statement) -> Fault<'a> {
    let pod = Id::new(Kind::Deployment, SYSTEM_NAMESPACE, component);
    let hosts: Vec<_> = view.cluster.nodes.iter().filter(|node| node.is_control_plane()).collect();
    let (object, headline) = match hosts[..] {
        [node] => {
            let name = node.id().plain("control plane component", component);
            (
                node.id(),
                say!(
                    "the {} on the control-plane node {} seems to be down: {}",
                    name,
                    node.id().named(),
                    undone
                ),
            )
        }
        _ => (pod, say!("the control plane's {} seems to be down: {}", pod.named(), undone)),
    };
    let selector = format!("--selector=component={component}");
    // Where it runs as a pod, that pod's own fault says more.
    let is_it = |its: &&Workload| {
        its.pod_labels().and_then(|labels| labels.get("component")).is_some_and(|name| name == component)
    };
    let waits_for = view.in_namespace(SYSTEM_NAMESPACE).filter(is_it).map(|its| its.id).collect();
    Fault { waits_for, ..Fault::new(object, CauseKind::Down, Certainty::Likely, headline) }
        .step(
            "See whether its lease is still renewed.",
            kubectl(SYSTEM_NAMESPACE, &["describe", "lease", component]),
        )
        .step("Read its logs, if it runs as a pod.", kubectl(SYSTEM_NAMESPACE, &["logs", &selector]))
}
