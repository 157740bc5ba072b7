//! Whose own time grew, and which end the slow calls share.

use crate::{
    finding::{Finding, Sign, Site},
    requests::{Name, NodeId, Requests, Work},
    rise::{Growth, Share, TIME_FLOOR_MS},
    tally::{Tally, Votes},
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Spent {
    Own {
        service: Name,
        operation: Name,
    },
    /// What the caller waited beyond what the callee worked.
    Gap {
        caller: Name,
        callee: Name,
    },
    Outside {
        service: Name,
        operation: Name,
        peer: Name,
        datastore: bool,
    },
}

pub fn latency<'a>(requests: &Requests, nodes: &[NodeId]) -> Vec<Finding<'a>> {
    let mut tally = Tally::default();
    for &id in nodes {
        let node = &requests.nodes[id];
        let (service, operation) = (node.service, node.operation);
        let spent = match node.work {
            Work::Entry | Work::Inner => Spent::Own { service, operation },
            // The callee's span may only be late, and then its work would pass for a gap.
            Work::Call { answered: false, .. } if !node.failed || requests.has_reply(id) => continue,
            Work::Call { callee, .. } => Spent::Gap { caller: service, callee },
            Work::Outside { peer, datastore } => Spent::Outside { service, operation, peer, datastore },
        };
        tally.add(spent, requests, id, node.own_ms);
    }
    let mut findings = Vec::new();
    for (spent, votes) in &tally.groups {
        let Some(growth) = votes.growth(TIME_FLOOR_MS) else { continue };
        let name = |name| requests.name(name).to_owned();
        let (service, site) = match *spent {
            Spent::Own { service, operation } => (service, Site::Own { operation: name(operation) }),
            Spent::Outside { service, peer, datastore, .. } => {
                (service, Site::Outside { peer: name(peer), datastore })
            }
            Spent::Gap { caller, callee } => {
                let site = Site::Call { caller: name(caller), callee: name(callee), answered: true };
                (shared_end(&tally, caller, callee, &growth), site)
            }
        };
        let sign = Sign::Latency { site, growth };
        let finding = Finding::of_rise(
            requests.name(service),
            sign,
            &growth.rise,
            growth.doublings,
            tally.groups.len(),
        );
        findings.push(finding.with_votes(votes.above(growth.threshold)));
    }
    findings
}

/// A fault at one end of a call slows that end's other calls too. With nothing to tell them apart, it is the callee.
fn shared_end(tally: &Tally<Spent>, caller: Name, callee: Name, growth: &Growth) -> Name {
    let slow_calls = |end: Name| {
        let others = tally.groups.iter().filter(|(spent, _)| match **spent {
            Spent::Gap { caller: from, callee: to } => {
                (from == end || to == end) && (from, to) != (caller, callee)
            }
            Spent::Outside { service, .. } => service == end,
            Spent::Own { .. } => false,
        });
        Share::of(others.filter_map(|(_, votes)| is_as_slow(votes, growth)))
    };
    // Laplace's rule, so that having no other call counts as an even chance.
    let chance = |share: Share| (share.hits as f64 + 0.5) / (share.total as f64 + 1.0);
    let (from, to) = (slow_calls(caller), slow_calls(callee));
    if chance(from) > chance(to) && (from.hits >= 2 || from.rate() > 0.5) { caller } else { callee }
}

/// Whether another call gained a like delay at the same time. Nothing if it was not made since.
fn is_as_slow(votes: &Votes, growth: &Growth) -> Option<bool> {
    let delay = (growth.large - growth.normal) / 4.0;
    let part = |after: bool| {
        votes.measurements().filter(move |(time, _)| (*time >= growth.rise.onset) == after).map(|(_, ms)| ms)
    };
    let normal = crate::stats::median(part(false));
    let [before, after] = [false, true].map(|after| Share::of(part(after).map(|ms| ms > normal + delay)));
    let is_slower = after.surprise_over(before) >= 0.8 && after.rate() >= growth.rise.after.rate() / 30.0;
    // Too few calls to have shown the delay say nothing either way.
    (is_slower || after.total as f64 * growth.rise.after.rate() >= 1.0).then_some(is_slower)
}
