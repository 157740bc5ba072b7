//! Where errors start, as opposed to pass through; and which services answer but have gone silent.

use crate::{
    finding::{Finding, Sign, Site},
    requests::{Name, NodeId, Requests, Work},
    stats::mode,
    tally::Tally,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    Own { service: Name, operation: Name },
    Call { callee: Name },
    Outside { service: Name, peer: Name, datastore: bool },
}

pub fn errors<'a>(requests: &Requests, nodes: &[NodeId]) -> Vec<Finding<'a>> {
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
        let Some(rise) = votes.rise() else { continue };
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
                let answered = mode(hits().map(|id| requests.nodes[id].end > id + 1)).unwrap_or_default();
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

pub fn silences<'a>(requests: &Requests, nodes: &[NodeId]) -> Vec<Finding<'a>> {
    let mut tally = Tally::default();
    for &id in nodes {
        if let Work::Call { callee, answered } = requests.nodes[id].work
            && !requests.nodes[id].failed
        {
            tally.add(callee, requests, id, !answered);
        }
    }
    let silent = tally.groups.iter().filter_map(|(callee, votes)| {
        let rise = votes.rise()?;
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
