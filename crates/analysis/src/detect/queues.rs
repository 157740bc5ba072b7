//! Where messages wait longer for their consumer, or are not taken at all.

use super::{Finding, Part, Pointer, Sign, Site, TIME_FLOOR_MS, Tally};
use crate::{
    graph::EntityId,
    requests::{NodeId, Requests, Work},
};

/// A consumer that has taken nothing in this later share of the time since the onset has stopped.
const IDLE_SHARE: f64 = 0.5;

pub fn queues(requests: &Requests, nodes: &[NodeId]) -> Vec<Finding> {
    let (mut waits, mut left) = (Tally::default(), Tally::default());
    for &id in nodes {
        let node = &requests.nodes[id];
        let Work::Publish { queue, consumer, consumed } = node.work else { continue };
        let route = (node.service, queue, consumer);
        if consumed {
            waits.add(route, requests, id, node.own_ms);
        }
        if !node.failed {
            left.add(route, requests, id, !consumed);
        }
    }
    let comparisons = waits.groups.len() + left.groups.len();
    let mut findings = Vec::new();
    let mut add = |producer: Option<EntityId>, mut finding: Finding| {
        finding.pointers.extend(producer.map(|producer| Pointer::new(producer, Part::Caller)));
        findings.push(finding);
    };
    for (&(producer, queue, consumer), votes) in &waits.groups {
        let Some(growth) = votes.growth(TIME_FLOOR_MS) else { continue };
        let sign = Sign::Latency { site: Site::Queue { queue }, growth };
        add(Some(producer), Finding::of_growth(consumer, sign, &growth, votes, comparisons));
    }
    for (&(producer, queue, consumer), votes) in &left.groups {
        let Some(rise) = votes.rise() else { continue };
        let end = votes.0[votes.0.len() - 1].time;
        let idle_since = end - IDLE_SHARE * (end - rise.onset);
        let stopped = !requests.nodes.iter().any(|node| node.service == consumer && node.start >= idle_since);
        let finding =
            Finding::of_votes(consumer, Sign::Unconsumed { queue, stopped }, rise, votes, comparisons);
        // No producer can make a consumer take nothing at all.
        add((!stopped).then_some(producer), finding);
    }
    findings
}
