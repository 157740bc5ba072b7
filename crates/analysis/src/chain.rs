//! The way from a cause to the alert's subject, and what each entity on it showed.

use std::collections::{BTreeMap, VecDeque};

use inquest_core::{CauseKind, EntityKind};

use crate::{
    Diagnosis, Suspicion, Telemetry,
    detect::{Finding, Sign},
    graph::{EntityId, Relation},
    requests::{NodeId, Work},
};

/// Of the requests that show a finding, so many are searched for one that reaches the subject.
const MAX_REQUESTS: usize = 50;

/// An entity, and its kind of trouble if any was seen.
pub type Hop = (EntityId, Option<CauseKind>);

/// What follows the cause, up to the subject. Empty where they are one, or no way is known.
pub fn chain(telemetry: &Telemetry, diagnosis: &Diagnosis, cause: &Suspicion) -> Vec<Hop> {
    let Some(subject) = telemetry.target.id().filter(|subject| *subject != cause.id) else {
        return Vec::new();
    };
    let lead = &cause.findings[0].0;
    let seen = |entity: EntityId| {
        let is_there = |it: &&Finding| it.entity() == entity && it.is_clear() && it.coincides(lead);
        let own = diagnosis.findings.iter().filter(is_there).max_by_key(|it| it.site().is_some());
        let symptom = diagnosis.symptom.as_ref().filter(|_| entity == subject);
        symptom.or(own).map(|finding| telemetry.kind(finding))
    };
    // A cache that misses, or a program that takes the CPU, shows in no request. What it harms does.
    let harmed =
        diagnosis.findings.iter().filter(|it| it.site().is_some() && it.is_clear() && it.coincides(lead));
    let harmed = harmed.filter(|it| is_beside(telemetry, cause.id, it.entity()));
    let in_spans =
        cause.findings.iter().map(|(finding, _)| finding).find(|finding| finding.sampled.is_some());
    let carrier = in_spans.or_else(|| harmed.max_by(|a, b| a.strength.total_cmp(&b.strength)));
    let ways = carrier.into_iter().flat_map(|carrier| {
        carrier.hits().take(MAX_REQUESTS).map(move |hit| upwards(telemetry, carrier, hit))
    });
    let mut ways = ways.filter_map(|mut way| {
        way.truncate(way.iter().position(|(entity, _)| *entity == subject)? + 1);
        Some(way)
    });
    let mut hops = ways.next().unwrap_or_else(|| by_graph(telemetry, cause.id, subject));
    hops.drain(..hops.iter().rposition(|(entity, _)| *entity == cause.id).map_or(0, |own| own + 1));
    let told = |(entity, kind): Hop| {
        (entity, if entity == subject { seen(entity).or(kind) } else { kind.or(seen(entity)) })
    };
    hops.into_iter().map(told).collect()
}

/// Whether the second is a database behind the first, or runs on it or on its host.
fn is_beside(telemetry: &Telemetry, cause: EntityId, other: EntityId) -> bool {
    let graph = &telemetry.graph;
    if graph.kind(cause) == EntityKind::Database {
        return graph.databases_beside(cause).any(|database| database == other);
    }
    let mut hosts = graph.targets(cause, Relation::RunsOn).chain([cause]);
    other != cause && hosts.any(|host| graph.sources(host, Relation::RunsOn).any(|tenant| tenant == other))
}

/// From where a finding was seen to the start of one request.
fn upwards(telemetry: &Telemetry, finding: &Finding, hit: NodeId) -> Vec<Hop> {
    let requests = &telemetry.requests;
    let is_slow = matches!(finding.sign, Sign::Latency { .. } | Sign::Repeated { .. });
    let mut hops = vec![(finding.entity(), Some(telemetry.kind(finding)))];
    for node in [hit].into_iter().chain(requests.ancestors(hit)).map(|id| &requests.nodes[id]) {
        // No producer waits for its consumer, so the harm ends in the queue.
        if let Work::Publish { queue, .. } = node.work {
            hops.push((queue, None));
            break;
        }
        let kind = if node.failed { Some(CauseKind::Errors) } else { is_slow.then_some(CauseKind::Slow) };
        if node.work == Work::Entry && hops.iter().all(|(entity, _)| *entity != node.service) {
            hops.push((node.service, kind));
        }
    }
    hops
}

/// The shortest way by which the subject depends on the cause, or on its host or its queue.
fn by_graph(telemetry: &Telemetry, cause: EntityId, subject: EntityId) -> Vec<Hop> {
    let graph = &telemetry.graph;
    let (mut dependants, mut waiting) = (BTreeMap::new(), VecDeque::from([subject]));
    while let Some(entity) = waiting.pop_front() {
        for needed in graph.dependencies(entity, entity == subject) {
            if needed != subject && !dependants.contains_key(&needed) {
                dependants.insert(needed, entity);
                waiting.push_back(needed);
            }
        }
    }
    let shared =
        [Relation::PublishesTo, Relation::RunsOn].into_iter().flat_map(|it| graph.targets(cause, it));
    let start = [cause].into_iter().chain(shared).find(|it| *it == subject || dependants.contains_key(it));
    std::iter::successors(start, |entity| dependants.get(entity).copied())
        .map(|entity| (entity, None))
        .collect()
}
