//! Hosts and zones as candidates: where the harm is in several services that have a place in common.

use std::collections::{BTreeMap, BTreeSet};

use inquest_core::EntityKind;

use super::{Lead, neighbours::HINT};
use crate::{
    Telemetry,
    detect::{Finding, Part, Pointer, Vote},
    graph::{EntityId, Relation},
    stats::Share,
};

/// A place, or a few services, account for a finding if they have a part in this share of its requests.
const MOST: f64 = 0.85;
/// Decades of surprise at which requests that are served elsewhere count as fine.
const STANDS_OUT: f64 = 3.0;
/// The findings of one place that become leads on it, and the requests of each that are looked into.
const MAX_FINDINGS: usize = 100;
const MAX_REQUESTS: usize = 200;

/// The harm in spans that one place has a part in.
#[derive(Debug, Clone, Default)]
pub struct Shared {
    pub findings: Vec<usize>,
    /// The fewest services there, and for a zone also hosts, that have a part in most of it.
    pub breadth: usize,
    /// Its other findings, and its services that have none.
    pub others: Share,
    /// Whether like requests that are served elsewhere are fine.
    pub stands_out: bool,
}

/// A service at one end of a span, and its host.
type End = (EntityId, EntityId);

/// By place. One service or one host is the simpler answer, so a place that is no broader has no entry.
pub fn in_spans(telemetry: &Telemetry, findings: &[Finding]) -> BTreeMap<EntityId, Shared> {
    let mut touched: BTreeMap<EntityId, Vec<usize>> = BTreeMap::new();
    for (index, finding) in
        findings.iter().enumerate().filter(|(_, it)| it.site().is_some() && it.strength >= HINT)
    {
        let mut counts: BTreeMap<EntityId, usize> = BTreeMap::new();
        for vote in hits(finding) {
            let places: BTreeSet<_> =
                ends(telemetry, vote).flat_map(|(_, host)| places(telemetry, host)).collect();
            places.into_iter().for_each(|place| *counts.entry(place).or_default() += 1);
        }
        counts.retain(|_, count| *count as f64 >= MOST * hits(finding).count() as f64);
        counts.into_keys().for_each(|place| touched.entry(place).or_default().push(index));
    }
    let hosts: BTreeSet<EntityId> = telemetry.requests.nodes.iter().filter_map(|node| node.host).collect();
    let shared = touched.into_iter().filter_map(|(place, mut found)| {
        found.sort_by(|a, b| findings[*b].strength.total_cmp(&findings[*a].strength));
        let strongest = &findings[found[0]];
        found.retain(|index| findings[*index].coincides(strongest));
        found.truncate(MAX_FINDINGS);
        let shared = judge(telemetry, place, found, findings);
        let is_hosts_fault =
            telemetry.graph.kind(place) == EntityKind::Host && is_hosts_fault(telemetry, strongest);
        // Where everything runs in one place, all harm has it in common, whatever the cause.
        let is_part = hosts.iter().any(|host| places(telemetry, *host).all(|own| own != place));
        (shared.breadth > 1 && is_part || is_hosts_fault).then_some((place, shared))
    });
    shared.collect()
}

fn judge(telemetry: &Telemetry, place: EntityId, found: Vec<usize>, findings: &[Finding]) -> Shared {
    let within =
        |vote| ends(telemetry, vote).filter(move |(_, host)| places(telemetry, *host).any(|it| it == place));
    let mut harmed: Vec<(f64, Vec<End>)> = Vec::new();
    let [mut there, mut elsewhere] = [Share::default(); 2];
    for (finding, sampled) in
        found.iter().filter_map(|index| Some((&findings[*index], findings[*index].sampled.as_ref()?)))
    {
        // Each finding counts alike, however many requests it has.
        let weight = 1.0 / hits(finding).count() as f64;
        harmed.extend(hits(finding).map(|vote| (weight, within(vote).collect())));
        for vote in &sampled.votes[sampled.rise.split..] {
            if within(vote).next().is_some() { &mut there } else { &mut elsewhere }
                .add(vote.value > sampled.threshold);
        }
    }
    let hosts = if telemetry.graph.kind(place) == EntityKind::Zone {
        fewest(&harmed, |end| end.1)
    } else {
        usize::MAX
    };
    let sufferers: BTreeSet<EntityId> =
        harmed.iter().flat_map(|(_, ends)| ends).map(|(service, _)| *service).collect();
    let spared = tenants(telemetry, place).difference(&sufferers).count();
    Shared {
        others: Share { hits: found.len() - 1, total: found.len() - 1 + spared },
        findings: found,
        breadth: fewest(&harmed, |end| end.0).min(hosts),
        stands_out: there.surprise_over(elsewhere) >= STANDS_OUT,
    }
}

/// How many services or hosts it takes to have a part in most of the harm, picking the largest first.
fn fewest(harmed: &[(f64, Vec<End>)], part: fn(&End) -> EntityId) -> usize {
    let mut left: Vec<_> = harmed.iter().filter(|(_, ends)| !ends.is_empty()).collect();
    let total = |left: &[&(f64, Vec<End>)]| left.iter().map(|(weight, _)| weight).sum::<f64>();
    let (enough, mut picked) = ((1.0 - MOST) * total(&left), 0);
    while total(&left) > enough {
        let mut weights: BTreeMap<EntityId, f64> = BTreeMap::new();
        for (weight, ends) in &left {
            ends.iter()
                .map(part)
                .collect::<BTreeSet<_>>()
                .into_iter()
                .for_each(|it| *weights.entry(it).or_default() += weight);
        }
        let Some((largest, _)) = weights.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)) else { break };
        left.retain(|(_, ends)| ends.iter().all(|end| part(end) != largest));
        picked += 1;
    }
    picked
}

/// Without spans, a place is a candidate where the metrics or logs of several of its services went wrong at once.
pub fn in_metrics_and_logs(telemetry: &Telemetry, findings: &[Finding]) -> Vec<Lead> {
    let mut placed: BTreeMap<EntityId, Vec<(usize, End)>> = BTreeMap::new();
    for (index, finding) in
        findings.iter().enumerate().filter(|(_, it)| it.sampled.is_none() && it.strength >= HINT)
    {
        let host = telemetry
            .track(finding)
            .and_then(|track| track.host)
            .or_else(|| only_host(telemetry, finding.entity()));
        for (host, place) in
            host.into_iter().flat_map(|host| places(telemetry, host).map(move |place| (host, place)))
        {
            placed.entry(place).or_default().push((index, (finding.entity(), host)));
        }
    }
    let mut leads = Vec::new();
    for (place, found) in placed {
        let tenants = tenants(telemetry, place);
        for &(index, (service, host)) in
            found.iter().filter(|(index, _)| findings[*index].is_clear()).take(MAX_FINDINGS)
        {
            let own = &findings[index];
            let alike = found.iter().filter(|(other, (sufferer, its_host))| {
                *sufferer != service
                    && (place == host || *its_host != host)
                    && findings[*other].is_like(own)
                    && findings[*other].coincides(own)
            });
            let hits = alike.map(|(_, (sufferer, _))| sufferer).collect::<BTreeSet<_>>().len();
            let others = Share { hits, total: tenants.len().saturating_sub(1).max(hits) };
            let pointer = Pointer { entity: place, part: Part::Place, others };
            let is_candidate = hits > 0 || place == host && is_hosts_fault(telemetry, own);
            leads.extend(is_candidate.then_some(Lead { finding: index, pointer }));
        }
    }
    leads
}

fn tenants(telemetry: &Telemetry, place: EntityId) -> BTreeSet<EntityId> {
    let hosts = telemetry.graph.sources(place, Relation::PartOf).chain([place]);
    hosts.flat_map(|host| telemetry.graph.sources(host, Relation::RunsOn)).collect()
}

fn is_hosts_fault(telemetry: &Telemetry, finding: &Finding) -> bool {
    telemetry.error_class(finding).is_some_and(|class| class.hosts_fault)
}

fn hits(finding: &Finding) -> impl Iterator<Item = &Vote> {
    finding.showing().take(MAX_REQUESTS)
}

/// The span's own service and, for a call, the callee.
fn ends(telemetry: &Telemetry, vote: &Vote) -> impl Iterator<Item = End> {
    let (nodes, node) = (&telemetry.requests.nodes, &telemetry.requests.nodes[vote.node]);
    let answer = telemetry.requests.children(vote.node).next().and_then(|answer| nodes[answer].host);
    let ends =
        [(node.service, node.host)].into_iter().chain(node.work.callee().map(|callee| (callee, answer)));
    ends.filter_map(|(service, host)| Some((service, host.or_else(|| only_host(telemetry, service))?)))
}

/// The host, and its zone.
fn places(telemetry: &Telemetry, host: EntityId) -> impl Iterator<Item = EntityId> {
    [host].into_iter().chain(telemetry.graph.targets(host, Relation::PartOf))
}

fn only_host(telemetry: &Telemetry, service: EntityId) -> Option<EntityId> {
    let mut hosts = telemetry.graph.targets(service, Relation::RunsOn);
    hosts.next().filter(|_| hosts.next().is_none())
}
