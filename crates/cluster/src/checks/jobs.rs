//! Jobs that failed, and CronJobs that do not run. What a failed pod shows is found by the other checks.

use inquest_core::CauseKind;

use crate::{
    fault::{Certainty, Fault},
    objects::{Condition, Controller, Kind, Pod, condition},
    statement::say,
    view::View,
    workload::Workload,
};

/// Whether a failed pod belongs to the latest run that ended, and that run has not succeeded since.
pub fn is_failing(workload: &Workload, pod: &Pod) -> bool {
    let created = pod.metadata.creation_timestamp;
    !workload
        .pods
        .iter()
        .any(|other| other.status.phase == "Succeeded" && other.metadata.creation_timestamp >= created)
        && last_ended(workload)
            .is_none_or(|(_, end)| end.r#type == "Failed" || end.last_transition_time < created)
}

fn runs<'a>(workload: &Workload<'a>) -> impl Iterator<Item = &'a Controller> {
    workload.children.iter().rev().copied().chain(workload.controller).filter(|run| run.kind == Kind::Job)
}

fn end(run: &Controller) -> Option<&Condition> {
    ["Failed", "Complete"]
        .iter()
        .find_map(|name| condition(&run.status.conditions, name).filter(|its| its.is_true()))
}

fn last_ended<'a>(workload: &Workload<'a>) -> Option<(&'a Controller, &'a Condition)> {
    runs(workload).find_map(|run| Some((run, end(run)?)))
}

pub fn check<'a>(view: &View<'a>, workload: &Workload<'a>) -> Option<Fault<'a>> {
    let id = workload.id;
    let schedule = workload.controller.filter(|its| its.kind == Kind::CronJob);
    let if_about = |fault: Fault<'a>| Fault { certain_if_about: Some(id), ..fault };
    if schedule.is_some_and(|its| its.spec.suspend) {
        let headline = say!(
            "{} does not run: it is suspended ({})",
            id.titled(),
            id.setting("spec.suspend", "suspend: true")
        );
        let fault = Fault::new(id, CauseKind::Overdue, Certainty::Lead, headline)
            .since(schedule?.status.last_schedule_time);
        return Some(
            if_about(fault)
                .step("Resume it.", id.kubectl("patch", &[r#"--patch={"spec":{"suspend":false}}"#])),
        );
    }
    let skipped = schedule
        .and_then(|its| view.events(id.kind, &its.metadata).next())
        .filter(|event| event.reason == "JobAlreadyActive");
    if let (Some(event), Some(run)) = (skipped, runs(workload).find(|run| end(run).is_none())) {
        let policy = id.setting("spec.concurrencyPolicy", &schedule?.spec.concurrency_policy);
        let headline = say!(
            "{} skips its runs: {} is still active, and its concurrencyPolicy is {}",
            id.titled(),
            run.id().titled(),
            policy
        );
        let fault = Fault::new(id, CauseKind::Overdue, Certainty::Lead, headline).since(event.first());
        return Some(if_about(fault).step("See what the run is doing.", run.id().kubectl("logs", &[])));
    }
    let (run, failure) = last_ended(workload).filter(|(_, end)| end.r#type == "Failed")?;
    let (certainty, why) =
        match run.spec.active_deadline_seconds.filter(|_| failure.reason == "DeadlineExceeded") {
            Some(seconds) => (
                Certainty::Proven,
                say!(
                    "it ran past its activeDeadlineSeconds of {}",
                    run.id().setting("spec.activeDeadlineSeconds", seconds)
                ),
            ),
            None => (Certainty::Lead, run.id().message("conditions[Failed].reason", &failure.reason)),
        };
    let fault =
        Fault::new(id, CauseKind::Overdue, certainty, say!("the last run of {} failed: {}", id.named(), why));
    Some(
        fault
            .since(failure.last_transition_time)
            .step("See the run's events.", run.id().kubectl("describe", &[])),
    )
}
