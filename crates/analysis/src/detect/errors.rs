//! Where errors start, as opposed to pass through.

use super::{
    Finding, Part, Pointer, Sign, Site, Tally,
    steps::{last_callee, point_at_last_callees},
    tally::Votes,
};
use crate::{
    graph::EntityId,
    requests::{Name, NodeId, Requests, Work},
    stats::{Rise, Share, mode},
    template::template,
};

/// With no history to compare, a service that fails this share of its requests is not called normal.
pub const FAILING_SHARE: f64 = 0.2;

/// A call is new if, at its present rate, the time before it would have held this many.
const MIN_EXPECTED: usize = 10;
/// The failures of one finding whose messages are read.
const MAX_MESSAGES: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Origin {
    Own { service: EntityId, operation: Name },
    Call { caller: EntityId, callee: EntityId },
}

pub fn errors(requests: &Requests, nodes: &[NodeId]) -> Vec<Finding> {
    origins(requests, nodes, Votes::rise)
}

/// Where errors start that were there all along: leads, for when nothing changed and yet much fails.
pub fn standing_errors(requests: &Requests, nodes: &[NodeId]) -> Vec<Finding> {
    origins(requests, nodes, |votes| {
        Rise::throughout(&votes.marked()).filter(|rise| rise.after.rate() >= FAILING_SHARE / 2.0)
    })
}

fn origins(requests: &Requests, nodes: &[NodeId], test: fn(&Votes) -> Option<Rise>) -> Vec<Finding> {
    let mut tally = Tally::default();
    for &id in nodes {
        let node = &requests.nodes[id];
        let origin = match node.work {
            Work::Entry | Work::Inner => Origin::Own { service: node.service, operation: node.operation },
            Work::Call { callee, .. }
            | Work::Outside { peer: callee }
            | Work::Publish { queue: callee, .. } => Origin::Call { caller: node.service, callee },
        };
        tally.add(origin, requests, id, starts_error(requests, id));
    }
    let mut findings = Vec::new();
    for (origin, votes) in &tally.groups {
        let with_history =
            test(votes).is_none().then(|| with_history(requests, nodes, *origin, votes)).flatten();
        let votes = with_history.as_ref().unwrap_or(votes);
        let Some(rise) = test(votes) else { continue };
        let hits = || votes.0[rise.split..].iter().filter(|vote| vote.value > 0.0).map(|vote| vote.node);
        let (entity, site) = match *origin {
            Origin::Own { service, operation } => {
                (service, Site::Own { operation: requests.name(operation).to_owned() })
            }
            Origin::Call { caller, callee }
                if matches!(requests.nodes[votes.0[votes.0.len() - 1].node].work, Work::Call { .. }) =>
            {
                let answered = mode(hits().map(|id| requests.has_reply(id))).unwrap_or_default();
                (callee, Site::Call { caller, answered })
            }
            Origin::Call { caller, callee } => (callee, Site::Outside { caller }),
        };
        let sign = Sign::Errors { site, message: commonest_message(requests, hits().collect()) };
        let mut finding = Finding::of_votes(entity, sign, rise, votes, tally.groups.len());
        finding.sampled.iter_mut().for_each(|sampled| sampled.is_new = with_history.is_some());
        if let Origin::Call { caller, callee } = *origin {
            finding.pointers[0].others = other_calls(&tally, *origin, &rise, |_, to| to == callee);
            let others = other_calls(&tally, *origin, &rise, |from, _| from == caller);
            finding.pointers.push(Pointer { entity: caller, part: Part::Caller, others });
        }
        findings.push(finding);
    }
    // An answer that looks fine may still be what the caller chokes on.
    point_at_last_callees(&mut findings, |finding, id| {
        last_callee(requests, id).filter(|_| matches!(finding.site(), Some(Site::Own { .. })))
    });
    findings
}

/// Calls that fail from the first have no past of their own, as after a wrong address was configured. The caller's
/// earlier requests, which made no such call, stand in for it.
fn with_history(requests: &Requests, nodes: &[NodeId], origin: Origin, votes: &Votes) -> Option<Votes> {
    let Origin::Call { caller, .. } = origin else { return None };
    let all_fail = Share::of(votes.0.iter().map(|vote| vote.value > 0.0)).rate() >= 1.0 - FAILING_SHARE;
    let mut entries = Tally::default();
    for &id in all_fail.then_some(nodes)? {
        if (requests.nodes[id].service, requests.nodes[id].work) == (caller, Work::Entry) {
            entries.add((), requests, id, false);
        }
    }
    let [before, since] = entries.groups.get(&())?.split(votes.0[0].time);
    let expected = votes.0.len() * before.len() / since.len().max(1);
    (expected >= MIN_EXPECTED).then(|| Votes([before, &votes.0].concat()))
}

/// One of the messages that are commonest once their ids and addresses are masked.
fn commonest_message(requests: &Requests, failed: Vec<NodeId>) -> String {
    let spread = failed.iter().step_by(failed.len().div_ceil(MAX_MESSAGES).max(1));
    let messages: Vec<String> = spread.map(|id| requests.message(*id)).collect();
    let templates: Vec<String> = messages.iter().map(|message| template(message)).collect();
    let commonest = mode(&templates);
    let alike = messages.iter().zip(&templates).filter(|(_, template)| Some(*template) == commonest);
    mode(alike.map(|(message, _)| message)).cloned().unwrap_or_default()
}

/// Of the other calls that `picks` takes by their caller and callee, how many began to fail too.
fn other_calls(
    tally: &Tally<Origin>,
    call: Origin,
    rise: &Rise,
    picks: impl Fn(EntityId, EntityId) -> bool,
) -> Share {
    let others = tally.groups.iter().filter(|(origin, _)| {
        **origin != call && matches!(**origin, Origin::Call { caller, callee } if picks(caller, callee))
    });
    Share::of(others.filter_map(|(_, votes)| votes.suffer_alike(rise, 0.0)))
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
