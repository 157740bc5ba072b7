//! Leads: each finding, paired with each entity whose fault it may be.

use std::collections::{BTreeMap, BTreeSet};

use inquest_core::{Entity, EntityKind};

use super::neighbours::HINT;
use crate::{
    Telemetry,
    conventions::Meaning,
    detect::{Cohort, Finding, Part, Pointer, cohorts},
    flow::has_surged,
    graph::{EntityId, Relation},
    stats::Share,
};

/// Cohorts are costly, so they are looked for in only so many findings of one entity, and in all.
const MAX_COHORTS_EACH: usize = 3;
const MAX_COHORTS: usize = 16;
/// The findings of one host or zone that become leads on it.
const MAX_PLACED: usize = 100;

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

pub fn leads(telemetry: &Telemetry, findings: &[Finding], cohorts: &[Vec<Cohort>]) -> Vec<Lead> {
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
    leads.extend(shared_places(telemetry, findings, cohorts));
    leads
}

/// A host or a zone is a candidate where several of its services went wrong at once, or an error is of its kind.
fn shared_places(telemetry: &Telemetry, findings: &[Finding], cohorts: &[Vec<Cohort>]) -> Vec<Lead> {
    let graph = &telemetry.graph;
    // For each place, its findings, each with the service there that the finding points at.
    let mut placed: BTreeMap<EntityId, Vec<(usize, EntityId)>> = BTreeMap::new();
    for (index, finding) in findings.iter().enumerate().filter(|(_, finding)| finding.strength >= HINT) {
        for pointer in
            finding.pointers.iter().filter(|pointer| matches!(pointer.part, Part::Site | Part::Caller))
        {
            let marked = cohorts[index].iter().filter(|cohort| cohort.service() == Some(pointer.entity));
            let mut places: Vec<EntityId> = marked.filter_map(|cohort| place_of(telemetry, cohort)).collect();
            let hosts: Vec<EntityId> = graph.targets(pointer.entity, Relation::RunsOn).collect();
            let only_host = if let [host] = hosts[..] { Some(host) } else { None };
            let own_host = telemetry.track(finding).and_then(|track| track.host).or(only_host);
            places.extend(own_host.filter(|_| pointer.part == Part::Site));
            places
                .into_iter()
                .for_each(|place| placed.entry(place).or_default().push((index, pointer.entity)));
        }
    }
    let mut leads = Vec::new();
    for (place, found) in placed {
        let hosts = graph.sources(place, Relation::PartOf).chain([place]);
        let tenants: BTreeSet<EntityId> =
            hosts.flat_map(|host| graph.sources(host, Relation::RunsOn)).collect();
        for &(index, service) in
            found.iter().filter(|(index, _)| findings[*index].is_clear()).take(MAX_PLACED)
        {
            let own = &findings[index];
            let alike = found.iter().filter(|(other, sufferer)| {
                *sufferer != service
                    && *other != index
                    && findings[*other].is_like(own)
                    && findings[*other].coincides(own)
            });
            let hits = alike.map(|(_, sufferer)| sufferer).collect::<BTreeSet<_>>().len();
            let others = Share { hits, total: tenants.len().saturating_sub(1).max(hits) };
            let is_hosts_fault = telemetry.error_class(own).is_some_and(|class| class.hosts_fault);
            let pointer = Pointer { entity: place, part: Part::Place, others };
            leads.extend((hits > 0 || is_hosts_fault).then_some(Lead { finding: index, pointer }));
        }
    }
    leads
}

/// The host or the zone that a cohort names.
pub fn place_of(telemetry: &Telemetry, cohort: &Cohort) -> Option<EntityId> {
    let Meaning::Place(kind @ (EntityKind::Host | EntityKind::Zone)) = cohort.meaning() else { return None };
    telemetry.graph.find(&Entity::new(kind, &cohort.traits[0].value))
}
