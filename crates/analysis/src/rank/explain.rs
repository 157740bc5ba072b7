//! Within one request, what went wrong first or deepest explains the errors, retries and skipped steps that follow.

use std::{cmp::Reverse, collections::BTreeSet};

use foldhash::HashMap;

use crate::{
    detect::{Finding, Sign, Site},
    graph::EntityId,
    requests::{NodeId, Requests},
    stats::{Share, mode},
};

/// Only a callee that became several times slower or worse makes its caller give up.
const SEVERE_DOUBLINGS: f64 = 2.0;
/// Of the requests that show a finding, only so many are looked into.
const MAX_REQUESTS: usize = 200;

#[derive(Debug, Clone, Default)]
pub struct Explanation {
    /// The share of its requests in which another entity's finding explains it.
    pub explained: f64,
    /// The entities whose findings it explains.
    pub explains: BTreeSet<EntityId>,
}

/// A finding, and the span of one request that shows it.
type Hit<'f> = (&'f Finding, NodeId);

pub fn explanations(requests: &Requests, findings: &[Finding]) -> Vec<Explanation> {
    let mut hits: HashMap<usize, Vec<(NodeId, usize)>> = HashMap::default();
    for (index, finding) in findings.iter().enumerate() {
        finding.showing().for_each(|vote| hits.entry(vote.trace).or_default().push((vote.node, index)));
    }
    let first_cause = |effect: &Finding, id: NodeId| {
        let in_request = hits[&requests.nodes[id].trace].iter();
        let causes =
            in_request.filter(|(at, cause)| explains(requests, (&findings[*cause], *at), (effect, id)));
        causes.min_by_key(|(at, _)| (requests.nodes[*at].end, Reverse(*at))).map(|(_, cause)| *cause)
    };
    let mut explanations = vec![Explanation::default(); findings.len()];
    for (index, effect) in findings.iter().enumerate() {
        let every = effect.hits().count().div_ceil(MAX_REQUESTS).max(1);
        let causes: Vec<_> = effect.hits().step_by(every).map(|id| first_cause(effect, id)).collect();
        let explained = Share::of(causes.iter().map(Option::is_some)).rate();
        explanations[index].explained = explained;
        if let Some(cause) = mode(causes.into_iter().flatten()).filter(|_| explained >= 0.5) {
            explanations[cause].explains.insert(effect.entity());
        }
    }
    // A message that was never taken has no spans to look into. It waits for what those before it waited for.
    for (index, left) in findings.iter().enumerate() {
        let Sign::Unconsumed { queue, stopped: false } = left.sign else { continue };
        let waited = findings.iter().position(|it| it.site() == Some(&Site::Queue { queue }));
        explanations[index].explained = waited.map_or(0.0, |waited| explanations[waited].explained);
    }
    explanations
}

fn explains(requests: &Requests, (cause, cause_at): Hit, (effect, effect_at): Hit) -> bool {
    // A doubtful finding explains no clear one.
    if cause.entity() == effect.entity() || cause.strength < 0.5 * effect.strength.min(2.0) {
        return false;
    }
    let is_below = (effect_at..requests.nodes[effect_at].end).contains(&cause_at);
    let is_earlier = requests.nodes[cause_at].end <= effect_at;
    let is_severe = cause.site().is_some() && cause.doublings >= SEVERE_DOUBLINGS;
    match &effect.sign {
        Sign::Missing { .. } => {
            matches!(cause.sign, Sign::Errors { .. } | Sign::Missing { .. }) && (is_below || is_earlier)
        }
        Sign::Errors { .. } => is_below && (is_severe || matches!(cause.sign, Sign::Missing { .. })),
        // Messages wait for a consumer that spends most of its time in one call.
        Sign::Latency { site: Site::Queue { .. }, .. } => {
            let work = requests.children(effect_at).map(|taken| requests.nodes[taken].ms).fold(0.0, f64::max);
            is_below && is_severe && requests.nodes[cause_at].own_ms >= work / 2.0
        }
        // A call that the caller itself cut short is no reason for its retries.
        Sign::Repeated { after_failure: true, .. } => is_below && is_severe && !gave_up(requests, cause_at),
        _ => false,
    }
}

/// Whether a call failed although the callee's span shows a good answer.
pub fn gave_up(requests: &Requests, call: NodeId) -> bool {
    let node = &requests.nodes[call];
    let mut answers = requests.children(call).map(|child| &requests.nodes[child]);
    node.failed && node.work.callee().is_some() && answers.next().is_some_and(|answer| !answer.failed)
}
