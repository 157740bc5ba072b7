//! Leads: each finding, paired with each entity whose fault it may be.

use std::collections::BTreeMap;

use inquest_core::{Entity, EntityKind};

use super::places::{self, Shared};
use crate::{
    Telemetry,
    conventions::Meaning,
    detect::{Cohort, Finding, Part, Pointer, cohorts},
    flow::has_surged,
    graph::{EntityId, Relation},
};

/// Cohorts are costly, so they are looked for in only so many findings of one entity, and in all.
const MAX_COHORTS_EACH: usize = 3;
const MAX_COHORTS: usize = 16;

#[derive(Debug, Clone, Copy)]
pub struct Lead {
    /// An index into the findings.
    pub finding: usize,
    pub pointer: Pointer,
}

/// For each finding, what marks the requests that show it.
pub fn find_cohorts(telemetry: &Telemetry, findings: &[Finding]) -> Vec<Vec<Cohort>> {
    let mut strongest: Vec<usize> =
        (0..findings.len()).filter(|index| findings[*index].sampled.is_some()).collect();
    let merit = |index: &usize| findings[*index].strength * findings[*index].doublings;
    strongest.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
    let mut tried: BTreeMap<EntityId, usize> = BTreeMap::new();
    strongest.retain(|index| {
        let count = tried.entry(findings[*index].entity()).or_default();
        *count += 1;
        *count <= MAX_COHORTS_EACH
    });
    let mut all = vec![Vec::new(); findings.len()];
    for index in strongest.into_iter().take(MAX_COHORTS) {
        all[index] = cohorts(&telemetry.requests, &findings[index]);
    }
    all
}

pub fn leads(
    telemetry: &Telemetry,
    findings: &[Finding],
    cohorts: &[Vec<Cohort>],
    shared: &BTreeMap<EntityId, Shared>,
) -> Vec<Lead> {
    let mut leads = Vec::new();
    for (index, finding) in findings.iter().enumerate() {
        let mut pointers = finding.pointers.clone();
        // The producer that fills a queue may be another than the one whose messages were seen to wait.
        let producers = telemetry
            .queue_of(finding)
            .into_iter()
            .flat_map(|queue| telemetry.graph.sources(queue, Relation::PublishesTo));
        for producer in
            producers.filter(|producer| telemetry.sending(*producer, finding).is_some_and(has_surged))
        {
            if pointers.iter().all(|pointer| pointer.entity != producer) {
                pointers.push(Pointer::new(producer, Part::Caller));
            }
        }
        for service in cohorts[index].iter().filter(|cohort| cohort.is_change()).filter_map(Cohort::service) {
            if pointers.iter().all(|pointer| pointer.entity != service) {
                pointers.push(Pointer::new(service, Part::Elsewhere));
            }
        }
        leads.extend(pointers.into_iter().map(|pointer| Lead { finding: index, pointer }));
    }
    for (place, shared) in shared {
        let clear = shared
            .findings
            .iter()
            .filter(|index| findings[**index].is_clear() || **index == shared.findings[0]);
        leads.extend(clear.map(|index| Lead {
            finding: *index,
            pointer: Pointer { entity: *place, part: Part::Place, others: shared.others },
        }));
    }
    leads.extend(places::in_metrics_and_logs(telemetry, findings));
    leads
}

/// The host or the zone that a cohort names.
pub fn place_of(telemetry: &Telemetry, cohort: &Cohort) -> Option<EntityId> {
    let Meaning::Place(kind @ (EntityKind::Host | EntityKind::Zone)) = cohort.meaning() else { return None };
    telemetry.graph.find(&Entity::new(kind, &cohort.traits[0].value))
}
