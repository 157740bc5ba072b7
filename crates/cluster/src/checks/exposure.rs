//! Workloads that should have a Service, and have none.

use inquest_core::CauseKind;

use super::admission;
use crate::{
    fault::{Certainty, Fault, kubectl},
    objects::{Id, Kind},
    statement::{Statement, say},
    view::View,
    workload::Workload,
};

/// A refused Service leaves no event. But a quota of Services that is used up, beside a workload with ports that has
/// none while most others do, suggests one.
pub fn check<'a>(view: &View<'a>) -> Vec<Fault<'a>> {
    let mut found = Vec::new();
    for namespace in
        std::collections::BTreeSet::from_iter(view.cluster.quotas.iter().map(|quota| quota.id().namespace))
    {
        let has_ports = |its: &&Workload| its.spec().is_some_and(|spec| spec.ports().next().is_some());
        let servers = view
            .in_namespace(namespace)
            .filter(|its| its.id.kind != Kind::Pod && !its.is_down() && !its.is_job());
        let (served, unserved): (Vec<_>, Vec<_>) =
            servers.filter(has_ports).partition(|its| view.services_of(its.id).next().is_some());
        for workload in unserved.iter().filter(|_| served.len() > unserved.len()) {
            let created = workload.controller.and_then(|its| its.metadata.creation_timestamp);
            let fault = refused(view, workload.id, &say!("{} has no Service", workload.id.named()));
            found.extend(fault.map(|fault| fault.since(created)));
        }
    }
    found
}

/// For a Service that is called and does not exist, where a workload has its name.
pub fn called<'a>(
    view: &View<'a>,
    meant: Id,
    call: Statement,
    failure: &Option<Statement>,
) -> Option<Fault<'a>> {
    let is_meant = |its: &&Workload<'a>| {
        its.id.name == meant.name
            && its.live_pods().next().is_some()
            && view.services_of(its.id).next().is_none()
    };
    let id = view.in_namespace(meant.namespace).find(is_meant)?.id;
    let absent = say!("{} has no Service, although {}", id.named(), call);
    let certainty = if failure.is_some() { Certainty::Proven } else { Certainty::Likely };
    let fault = refused(view, id, &absent).unwrap_or_else(|| {
        let list = kubectl(id.namespace, &["get", "services"]);
        Fault::new(id, CauseKind::Down, certainty, absent)
            .step("Apply the Service's manifest again. These exist now.", list)
    });
    Some(Fault { certainty, ..fault }.proof(failure.clone()).cutting_off())
}

fn refused<'a>(view: &View<'a>, workload: Id<'a>, absent: &Statement) -> Option<Fault<'a>> {
    let needs = |resource: &str| ["services", "count/services"].contains(&resource).then_some(1.0);
    Some(admission::refused_by_quota(view, workload, needs, absent)?.harming([workload]).cutting_off())
}
