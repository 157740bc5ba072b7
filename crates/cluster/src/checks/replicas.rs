//! Workloads that are scaled to zero, and rollouts that have stopped.

use inquest_core::CauseKind;

use super::callers::Callers;
use crate::{
    fault::{Certainty, Fault},
    objects::{Controller, Kind, condition},
    statement::say,
    view::View,
    workload::Workload,
};

pub fn check<'a>(view: &View<'a>, workload: &Workload<'a>, callers: &Callers<'_, 'a>) -> Option<Fault<'a>> {
    let controller =
        workload.controller.filter(|its| matches!(its.kind, Kind::Deployment | Kind::StatefulSet))?;
    if controller.spec.replicas == Some(0) {
        scaled_to_zero(view, controller, callers)
    } else {
        stuck(controller)
    }
}

/// Workloads are often parked on purpose. It is a fault where a Service is left with nothing behind it.
fn scaled_to_zero<'a>(
    view: &View<'a>,
    controller: &'a Controller,
    callers: &Callers<'_, 'a>,
) -> Option<Fault<'a>> {
    let id = controller.id();
    let services: Vec<_> = view.services_of(id).collect();
    if services
        .iter()
        .flat_map(|service| view.backends(*service))
        .any(|backend| !view.workloads[backend].is_down())
    {
        return None;
    }
    let scaling = view
        .events(id.kind, &controller.metadata)
        .find(|event| ["ScalingReplicaSet", "SuccessfulDelete"].contains(&event.reason.as_str()));
    let updated = controller.status.conditions.iter().filter_map(|its| its.last_update_time).max();
    let since = scaling.and_then(|event| event.last()).or(updated).or(controller.metadata.creation_timestamp);
    let failure = services.iter().find_map(|service| callers.failure(*service));
    let is_automatic =
        view.cluster.autoscalers.iter().any(|its| {
            super::autoscalers::target(its) == Some(id) && !its.metadata.owner_references.is_empty()
        });
    let is_called = services.iter().any(|service| !callers.addresses(*service).is_empty());
    let certainty = match failure {
        Some(_) => Certainty::Proven,
        None if is_automatic => return None,
        None if is_called || view.is_recent(since) && (scaling.is_some() || !services.is_empty()) => {
            Certainty::Likely
        }
        None => Certainty::Lead,
    };
    let effect = services
        .first()
        .map(|service| say!(", so {} has no endpoints", service.titled()))
        .unwrap_or_default();
    let headline = say!(
        "{} is scaled to zero: its replicas is {}{}",
        id.named(),
        id.setting("spec.replicas", 0),
        effect
    );
    let reported = scaling.map(|event| say!("Kubernetes reports for {}: {}", id.titled(), id.event(event)));
    // Callers that fail now make it current, however long ago it was scaled.
    let fault = Fault::new(id, CauseKind::Down, certainty, headline)
        .since(since.filter(|since| failure.is_none() || view.is_recent(Some(*since))));
    Some(
        fault
            .proof(failure)
            .proof(reported)
            .step("If that was not meant, scale it up again.", id.kubectl("scale", &["--replicas=1"])),
    )
}

/// Only where no pod shows why.
fn stuck(controller: &Controller) -> Option<Fault<'_>> {
    let (id, progress) = (controller.id(), condition(&controller.status.conditions, "Progressing")?);
    let is_unfinished = controller.status.updated_replicas < controller.spec.replicas.unwrap_or(1);
    let fault = if controller.spec.paused && is_unfinished {
        let headline = say!(
            "the rollout of {} is unfinished, as it has {}",
            id.named(),
            id.setting("spec.paused", "paused: true")
        );
        Fault::new(id, CauseKind::Deploy, Certainty::Lead, headline)
            .step("Resume it.", id.kubectl("rollout resume", &[]))
    } else if progress.reason == "ProgressDeadlineExceeded" {
        let headline = say!(
            "the rollout of {} is stuck: {}",
            id.named(),
            id.message("conditions[Progressing].reason", &progress.reason)
        );
        Fault::new(id, CauseKind::Down, Certainty::Lead, headline)
            .lasting()
            .step("See where it stands.", id.kubectl("rollout status", &["--watch=false"]))
    } else {
        return None;
    };
    Some(fault.since(progress.last_transition_time))
}
