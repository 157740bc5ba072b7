//! Whose own time grew, and which calls lose time on their way.

use super::{Finding, Part, Pointer, Sign, Site, Tally};
use crate::{
    graph::EntityId,
    requests::{Name, NodeId, Requests, Work},
    stats::{Growth, Share, median},
};

/// Nobody is paged over less, and schedulers alone cause as much.
pub const TIME_FLOOR_MS: f64 = 5.0;
/// Another call is as slow if it gained this share of the delay, since a network delays some calls several times.
const ALIKE_DELAY: f64 = 0.25;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Spent {
    Own {
        service: EntityId,
        operation: Name,
    },
    /// What the caller waited beyond what the callee worked.
    Gap {
        caller: EntityId,
        callee: EntityId,
    },
    Outside {
        caller: EntityId,
        peer: EntityId,
        operation: Name,
    },
}

impl Spent {
    fn ends(self) -> Option<(EntityId, EntityId)> {
        match self {
            Self::Own { .. } => None,
            Self::Gap { caller, callee } | Self::Outside { caller, peer: callee, .. } => {
                Some((caller, callee))
            }
        }
    }
}

pub fn latency(requests: &Requests, nodes: &[NodeId]) -> Vec<Finding> {
    let mut tally = Tally::default();
    for &id in nodes {
        let node = &requests.nodes[id];
        let (service, operation) = (node.service, node.operation);
        let spent = match node.work {
            Work::Entry | Work::Inner => Spent::Own { service, operation },
            // The callee's span may only be late, and then its work would pass for a gap.
            Work::Call { answered: false, .. } if !node.failed || requests.has_reply(id) => continue,
            Work::Call { callee, .. } => Spent::Gap { caller: service, callee },
            Work::Outside { peer } => Spent::Outside { caller: service, peer, operation },
            Work::Publish { .. } => continue,
        };
        tally.add(spent, requests, id, node.own_ms);
    }
    let mut findings = Vec::new();
    for (spent, votes) in &tally.groups {
        let Some(growth) = votes.growth(TIME_FLOOR_MS) else { continue };
        let (entity, site) = match *spent {
            Spent::Own { service, operation } => {
                (service, Site::Own { operation: requests.name(operation).to_owned() })
            }
            Spent::Gap { caller, callee } => (callee, Site::Call { caller, answered: true }),
            Spent::Outside { caller, peer, .. } => (peer, Site::Outside { caller }),
        };
        let mut finding =
            Finding::of_growth(entity, Sign::Latency { site, growth }, &growth, votes, tally.groups.len());
        if let Some(call @ (caller, callee)) = spent.ends() {
            finding.pointers[0].others = other_calls(&tally, call, callee, &growth);
            let others = other_calls(&tally, call, caller, &growth);
            finding.pointers.push(Pointer { entity: caller, part: Part::Caller, others });
        }
        findings.push(finding);
    }
    findings
}

/// A fault at one end of a call slows that end's other calls too. Counts how many of them gained a like delay.
fn other_calls(tally: &Tally<Spent>, call: (EntityId, EntityId), end: EntityId, growth: &Growth) -> Share {
    let is_other = |ends: (EntityId, EntityId)| ends != call && (ends.0 == end || ends.1 == end);
    let others = tally.groups.iter().filter(|(spent, _)| spent.ends().is_some_and(is_other));
    Share::of(others.filter_map(|(_, votes)| {
        let normal = median(votes.split(growth.rise.onset)[0].iter().map(|vote| vote.value));
        votes.suffer_alike(&growth.rise, normal + ALIKE_DELAY * (growth.large - growth.normal))
    }))
}
