//! Why pods are not created at all: quotas, service accounts and admission rules.

use inquest_core::CauseKind;

use super::control_plane;
use crate::{
    fault::{Certainty, Fault, kubectl},
    objects::{Controller, Id, Kind, Quota, condition, find},
    statement::{Statement, say},
    view::View,
    workload::Workload,
};

pub fn check<'a>(view: &View<'a>, workload: &Workload<'a>) -> Option<Fault<'a>> {
    let makers = workload.children.iter().rev().copied().chain(workload.controller);
    let refused = makers.filter(|maker| is_short(workload, maker)).find_map(|maker| {
        let failure = condition(&maker.status.conditions, "ReplicaFailure").filter(|its| its.is_true());
        let event = view
            .events(maker.kind, &maker.metadata)
            .find(|event| ["FailedCreate", "SuccessfulCreate"].contains(&event.reason.as_str()));
        let event = event.filter(|event| event.reason == "FailedCreate");
        let any_event =
            || view.events(maker.kind, &maker.metadata).find(|event| event.reason == "FailedCreate");
        let event = event.or_else(|| failure.and_then(|_| any_event()));
        let message = failure
            .map(|its| its.message.as_str())
            .filter(|its| !its.is_empty())
            .or(event.map(|event| event.text()))?;
        let since =
            failure.and_then(|its| its.last_transition_time).or(event.and_then(|event| event.first()));
        Some(refusal(view, workload, maker, message)?.since(since))
    });
    refused.or_else(|| control_plane::controller_manager(view, workload))
}

/// Whether it still lacks pods. Otherwise a refusal is history.
fn is_short(workload: &Workload, maker: &Controller) -> bool {
    match maker.kind {
        Kind::Job => maker.status.conditions.is_empty() && workload.live_pods().next().is_none(),
        Kind::DaemonSet => (workload.live_pods().count() as u32) < maker.status.desired_number_scheduled,
        Kind::Deployment => condition(&maker.status.conditions, "ReplicaFailure").is_some(),
        Kind::CronJob => false,
        _ => maker.status.replicas < maker.spec.replicas.unwrap_or(1),
    }
}

fn refusal<'a>(
    view: &View<'a>,
    workload: &Workload<'a>,
    maker: &'a Controller,
    message: &str,
) -> Option<Fault<'a>> {
    let id = workload.id;
    let reason = message.split_once("forbidden: ").map_or(message, |(_, reason)| reason);
    let said = maker.id().message("FailedCreate", reason);
    let reported = say!("Kubernetes refuses the pods of {}: {}", maker.id().titled(), said);
    let own = |why: Statement, fix: &str| {
        let headline = say!("{} cannot create its pods: {}", id.named(), why);
        Fault::new(id, CauseKind::Down, Certainty::Proven, headline).step(fix, id.kubectl("edit", &[]))
    };
    if let Some((name, figures)) =
        reason.strip_prefix("exceeded quota: ").and_then(|rest| rest.split_once(", "))
    {
        let quota = Id::new(Kind::ResourceQuota, id.namespace, name);
        let resources =
            figures.trim_start_matches("requested: ").split(' ').next().unwrap_or_default().split(',');
        let resources = Vec::from_iter(resources.filter_map(|pair| Some(pair.split_once('=')?.0))).join(",");
        let headline = say!(
            "namespace {} has exceeded its quota of {} in {}, so {} cannot create its pods: {}",
            id.of_namespace().named(),
            quota.setting("spec.hard", resources),
            quota.titled(),
            id.named(),
            maker.id().message("FailedCreate", figures)
        );
        return Some(of_quota(id, quota, Certainty::Proven, headline).proof([reported]));
    }
    if reason.contains("error looking up service account") {
        let name = maker.spec.template.spec.service_account_name.as_str();
        let account = id.sibling(Kind::ServiceAccount, if name.is_empty() { "default" } else { name });
        // An account that was made a moment after its Deployment leaves this warning behind.
        if find(&view.cluster.service_accounts, account).is_some() {
            return None;
        }
        let why = say!(
            "its ServiceAccount {} does not exist",
            maker.id().setting("serviceAccountName", account.name)
        );
        let fault = own(why, "Create the service account, or correct the serviceAccountName.");
        return Some(fault.origin(format!("{account:?}")).proof([reported]));
    }
    let fault = match reason {
        _ if reason.contains("failed calling webhook") => {
            let list = kubectl("", &["get", "validatingwebhookconfigurations,mutatingwebhookconfigurations"]);
            let headline =
                say!("{} cannot create its pods: an admission webhook does not answer: {}", id.named(), said);
            let service = reason
                .split_once("https://")
                .and_then(|(_, url)| view.resolve(id.namespace, url.split([':', '/']).next()?));
            let waits_for = service.map(|service| view.backends(service.id()).to_vec()).unwrap_or_default();
            Fault { waits_for, ..Fault::new(id, CauseKind::Down, Certainty::Likely, headline) }
                .origin("admission webhook")
                .step("Find the webhook's Service.", list)
        }
        _ if reason.starts_with("failed quota") => own(
            say!("a ResourceQuota requires requests or limits that it does not set: {}", said),
            "Set the requests and limits.",
        ),
        _ if reason.contains("violates PodSecurity") => own(
            say!("they violate the namespace's Pod Security level: {}", said),
            "Correct the securityContext.",
        ),
        _ if reason.contains(" usage per ") || reason.contains("limit to request ratio") => own(
            say!("their resources are outside the namespace's LimitRange: {}", said),
            "Bring the resources within the LimitRange.",
        ),
        _ => own(say!("admission refuses them: {}", said), "Change what the message names."),
    };
    Some(fault)
}

fn of_quota<'a>(victim: Id<'a>, quota: Id, certainty: Certainty, headline: Statement) -> Fault<'a> {
    Fault::new(victim.of_namespace(), CauseKind::Saturation, certainty, headline)
        .step("See what uses the quota.", quota.kubectl("describe", &[]))
        .step("Raise the quota, or free some of it.", quota.kubectl("edit", &[]))
}

/// An object that is `absent` was probably refused, if a quota has no room for what it `needs` of a resource.
pub fn refused_by_quota<'a>(
    view: &View<'a>,
    victim: Id<'a>,
    needs: impl Fn(&str) -> Option<f64>,
    absent: &Statement,
) -> Option<Fault<'a>> {
    let full = |quota: &'a Quota| {
        quota.status.hard.iter().find_map(|(resource, hard)| {
            let used = quota.status.used.get(resource)?;
            (used.amount() + needs(resource)? > hard.amount()).then_some((quota.id(), resource, used, hard))
        })
    };
    let mut quotas = view.cluster.quotas.iter().filter(|quota| quota.metadata.namespace == victim.namespace);
    let (quota, resource, used, hard) = quotas.find_map(full)?;
    let headline = say!(
        "namespace {} has no room left in its quota of {} ({} of {} used, in {}), which is probably why {}",
        victim.of_namespace().named(),
        quota.setting("spec.hard", resource),
        quota.plain(&format!("status.used.{resource}"), used),
        quota.plain(&format!("status.hard.{resource}"), hard),
        quota.titled(),
        absent
    );
    Some(of_quota(victim, quota, Certainty::Likely, headline))
}
