//! Where errors start, as opposed to pass through; and which services answer but have gone silent.

use foldhash::HashMap;

use crate::{
    finding::{Finding, Sign, Site},
    requests::{Name, NodeId, Requests, Work},
    rise::Rise,
    stats::mode,
    tally::{Tally, Votes},
};

/// With no history to compare, a service that fails this share of its requests is not called normal.
pub const FAILING_SHARE: f64 = 0.2;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    Own { service: Name, operation: Name },
    Call { callee: Name },
    Outside { service: Name, peer: Name, datastore: bool },
}

pub fn errors<'a>(requests: &Requests, nodes: &[NodeId]) -> Vec<Finding<'a>> {
    origins(requests, nodes, Votes::rise)
}

/// Where errors start that were there all along: leads, for when nothing changed and yet much fails.
pub fn standing_errors<'a>(requests: &Requests, nodes: &[NodeId]) -> Vec<Finding<'a>> {
    origins(requests, nodes, |votes| {
        Rise::throughout(&votes.marked()).filter(|rise| rise.after.rate() >= FAILING_SHARE / 2.0)
    })
}

fn origins<'a>(requests: &Requests, nodes: &[NodeId], test: fn(&Votes) -> Option<Rise>) -> Vec<Finding<'a>> {
    let mut tally = Tally::default();
    for &id in nodes {
        let node = &requests.nodes[id];
        let origin = match node.work {
            Work::Entry | Work::Inner => Origin::Own { service: node.service, operation: node.operation },
            Work::Call { callee, .. } => Origin::Call { callee },
            Work::Outside { peer, datastore } => Origin::Outside { service: node.service, peer, datastore },
        };
        tally.add(origin, requests, id, starts_error(requests, id));
    }
    let mut findings = Vec::new();
    for (origin, votes) in &tally.groups {
        let Some(rise) = test(votes) else { continue };
        let hits = || votes.above(0.0).skip(rise.split).filter(|(_, hit)| *hit).map(|(id, _)| id);
        let name = |name| requests.name(name).to_owned();
        let (service, site) = match *origin {
            Origin::Own { service, operation } => (service, Site::Own { operation: name(operation) }),
            Origin::Outside { service, peer, datastore } => {
                (service, Site::Outside { peer: name(peer), datastore })
            }
            Origin::Call { callee } => {
                let caller =
                    mode(hits().map(|id| requests.name(requests.nodes[id].service))).unwrap_or_default();
                let answered = mode(hits().map(|id| requests.has_reply(id))).unwrap_or_default();
                (callee, Site::Call { caller: caller.to_owned(), callee: name(callee), answered })
            }
        };
        let message = mode(hits().map(|id| requests.message(id))).unwrap_or_default().to_owned();
        let sign = Sign::Errors { site, rise, message };
        let finding =
            Finding::of_rise(requests.name(service), sign, &rise, rise.doublings(), tally.groups.len());
        findings.push(finding.with_votes(votes.above(0.0)));
    }
    findings
}

pub fn starts_error(requests: &Requests, id: NodeId) -> bool {
    requests.nodes[id].failed && !inherits_error(requests, id)
}

/// Inner spans often leave their status unset while an error passes through them.
fn inherits_error(requests: &Requests, id: NodeId) -> bool {
    let mut next = id + 1;
    while next < requests.nodes[id].end {
        let below = &requests.nodes[next];
        if below.failed {
            return true;
        }
        next = if below.work == Work::Inner { next + 1 } else { below.end };
    }
    false
}

/// A silent service shows as calls that succeed with no span below them, or as spans whose parent never comes.
pub fn silences<'a>(requests: &Requests, nodes: &[NodeId]) -> Vec<Finding<'a>> {
    let mut callers = HashMap::default();
    let mut tally = Tally::default();
    for &id in nodes {
        let node = &requests.nodes[id];
        match (node.work, node.parent) {
            (Work::Call { callee, answered }, _) if !node.failed => {
                tally.add((callee, true), requests, id, !answered)
            }
            (Work::Entry, Some(parent)) => {
                callers.insert((node.service, node.operation), requests.nodes[parent].service);
                tally.add((requests.nodes[parent].service, false), requests, id, false);
            }
            (Work::Entry, None) if node.span.parent != 0 => {
                callers
                    .get(&(node.service, node.operation))
                    .into_iter()
                    .for_each(|caller| tally.add((*caller, false), requests, id, true));
            }
            _ => {}
        }
    }
    let silent = tally.groups.iter().filter_map(|((callee, _), votes)| {
        let rise = votes.rise().filter(|rise| rise.after.rate() >= 0.5)?;
        let finding = Finding::of_rise(
            requests.name(*callee),
            Sign::Silent { rise },
            &rise,
            rise.doublings(),
            tally.groups.len(),
        );
        Some(finding.with_votes(votes.above(0.0)))
    });
    silent.collect()
}
