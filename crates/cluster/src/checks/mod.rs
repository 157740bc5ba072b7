//! The checks. Each compares what was asked for with what exists, and none knows what the alert is about.

mod addresses;
mod admission;
mod autoscalers;
mod callers;
mod claims;
mod control_plane;
mod crashes;
mod databases;
mod dns;
mod errors;
mod exposure;
mod filters;
mod hidden;
mod images;
mod ingresses;
mod jobs;
mod neighbours;
mod nodes;
mod pods;
mod policies;
mod ports;
mod probes;
mod replicas;
mod scheduling;
mod services;
mod startup;

use std::cmp::Reverse;

pub use self::{autoscalers::target as autoscaled, pods::unwell};

use crate::{
    fault::{Certainty, Fault},
    rollouts,
    view::View,
};

/// One fault for each object to blame, without those that only follow from another.
pub fn faults<'a>(view: &View<'a>) -> Vec<Fault<'a>> {
    let callers = callers::Callers::of(view);
    let mut found = nodes::check(view);
    for workload in view.workloads.values() {
        let mut own = pods::check(view, workload);
        own.extend(admission::check(view, workload));
        own.extend(addresses::check(view, workload, &callers));
        own.extend(hidden::logged_port(view, workload));
        own.extend(hidden::mistyped_port(view, workload));
        own.extend(dns::check(view, workload));
        own.extend(policies::check(view, workload, &callers));
        own.extend(databases::check(view, workload));
        own.extend(replicas::check(view, workload, &callers));
        own.extend(jobs::check(view, workload));
        found.extend(own.into_iter().map(|fault| fault.harming([workload.id])));
    }
    found.extend(services::check(view, &callers));
    found.extend(ingresses::check(view));
    found.extend(exposure::check(view));
    found.extend(dns::of_cluster(view));
    found.extend(control_plane::check(view));
    found.extend(autoscalers::check(view));
    let mut faults = without_consequences(view, found);
    faults = one_for_each_object(faults);
    faults.into_iter().map(|fault| rollouts::explain(view, fault)).collect()
}

/// A workload that fails because it cannot reach one that is down is a victim of the same fault.
fn without_consequences<'a>(view: &View<'a>, mut faults: Vec<Fault<'a>>) -> Vec<Fault<'a>> {
    let explains = |cause: &Fault<'a>, effect: &Fault<'a>| {
        let is_out = |id| {
            cause.harmed.contains(id)
                && (cause.cuts_off || view.workloads.get(id).is_some_and(|its| its.is_down()))
        };
        cause.object != effect.object && effect.waits_for.iter().any(is_out)
    };
    let mut index = 0;
    while index < faults.len() {
        let causes = (0..faults.len()).filter(|cause| explains(&faults[*cause], &faults[index]));
        // Two workloads that fail for no known reason may both wait for a third, or for nothing.
        let is_firm = |cause: &usize| faults[*cause].certainty >= faults[index].certainty;
        let Some(cause) = causes.filter(is_firm).max_by_key(|cause| faults[*cause].certainty) else {
            index += 1;
            continue;
        };
        let effect = faults[index].clone();
        faults[cause].harmed.extend(effect.harmed);
        faults[cause].proof.push(effect.headline);
        faults.remove(index);
    }
    faults
}

/// Keeps the most certain. Among equals the first stands, so the checks above run from the most specific.
fn one_for_each_object(mut faults: Vec<Fault<'_>>) -> Vec<Fault<'_>> {
    faults.sort_by_key(|fault| (fault.object, Reverse(fault.certainty)));
    faults.dedup_by(|other, kept| {
        let is_same = other.object == kept.object;
        if is_same && (other.certainty > Certainty::Lead || kept.certainty == Certainty::Lead) {
            kept.harmed.append(&mut other.harmed);
            kept.proof.push(other.headline.clone());
        }
        is_same
    });
    faults
}
