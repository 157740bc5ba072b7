//! Autoscalers that cannot scale.

use inquest_core::CauseKind;

use crate::{
    fault::{Certainty, Fault},
    objects::{Autoscaler, Id, Kind, condition},
    statement::say,
    view::View,
};

pub fn target(autoscaler: &Autoscaler) -> Option<Id<'_>> {
    let target = &autoscaler.spec.scale_target_ref;
    Some(autoscaler.id().sibling(Kind::named(&target.kind)?, &target.name))
}

/// Each is only a lead, unless the alert is about the autoscaler: a workload may do well without it.
pub fn check<'a>(view: &View<'a>) -> Vec<Fault<'a>> {
    view.cluster.autoscalers.iter().filter_map(|autoscaler| examine(view, autoscaler)).collect()
}

fn examine<'a>(view: &View<'a>, autoscaler: &'a Autoscaler) -> Option<Fault<'a>> {
    let (id, conditions, target) = (autoscaler.id(), &autoscaler.status.conditions, target(autoscaler)?);
    let failed = ["AbleToScale", "ScalingActive"].iter().filter_map(|name| condition(conditions, name));
    let failed = failed
        .filter(|its| !its.is_true())
        .find(|its| its.reason.starts_with("Failed") || its.reason.starts_with("Invalid"));
    let limited = condition(conditions, "ScalingLimited")
        .filter(|its| its.is_true() && its.reason == "TooManyReplicas");
    let (condition, why) = match (failed, limited) {
        (Some(failed), _) => {
            let said = id.message(&format!("conditions[{}]", failed.r#type), &failed.message);
            let why = match failed.reason.as_str() {
                "FailedGetScale" => say!("cannot find its scaleTargetRef: {}", said),
                _ if failed.message.contains("missing request") => {
                    say!("cannot work out utilisation, as a container sets no request: {}", said)
                }
                _ => say!("cannot get its metrics: {}", said),
            };
            (failed, why)
        }
        (None, Some(limited)) => (
            limited,
            say!(
                "wants more replicas than its maxReplicas of {}",
                id.setting("spec.maxReplicas", autoscaler.spec.max_replicas)
            ),
        ),
        (None, None) => return None,
    };
    let object = if view.workloads.contains_key(&target) { target } else { id };
    let headline = say!("{} cannot scale: {} {}", target.named(), id.titled(), why);
    let fault = Fault::new(object, CauseKind::Saturation, Certainty::Lead, headline)
        .since(condition.last_transition_time);
    Some(
        Fault { certain_if_about: Some(id), ..fault }
            .harming([id])
            .step("See the autoscaler's metrics and conditions.", id.kubectl("describe", &[])),
    )
}
