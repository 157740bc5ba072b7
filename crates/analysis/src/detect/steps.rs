//! Which steps of an operation vanished or multiplied. A step is a child span or a log statement.
//!
//! Following Nezha (Yu et al., 2023), a fault in code shows as an expected pair of steps that no longer occurs.

use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::IndexSet;

use super::{Finding, NamedStep, Part, Pointer, Sign, Tally};
use crate::{
    graph::EntityId,
    requests::{Name, NodeId, Requests, Work},
    stats::{Share, mode},
};

/// A step is expected only where it nearly always followed.
const MAX_USUAL_MISSES: f64 = 0.3;
/// Keeps the work linear where an operation logs or calls in ever new ways.
const MAX_SUCCESSORS: usize = 8;
/// Two calls where there were none is a new branch, and this many a loop.
const MIN_REPEATS: f64 = 3.0;
/// Repeated calls are retries if more than this share of them failed.
const RETRIED_SHARE: f64 = 0.3;

/// A service and one of its operations.
type Operation = (EntityId, Name);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Step {
    Start,
    Log(Name),
    Span { operation: Name, callee: Option<EntityId> },
}

pub fn missing_steps(requests: &Requests, nodes: &[NodeId]) -> Vec<Finding> {
    let spans: Vec<_> = workers(requests, nodes).map(|id| (id, steps(requests, id))).collect();
    let mut successors: HashMap<(Operation, Step), IndexSet<Step, RandomState>> = HashMap::default();
    for (id, steps) in &spans {
        for pair in steps.windows(2) {
            // A complaint that is no longer logged is good news.
            if is_complaint(requests, pair[1]) {
                continue;
            }
            let known = successors.entry((operation(requests, *id), pair[0])).or_default();
            if known.len() < MAX_SUCCESSORS {
                known.insert(pair[1]);
            }
        }
    }
    let logged_until = last_logs(requests);
    let mut tally = Tally::default();
    for (id, steps) in &spans {
        let (node, operation) = (&requests.nodes[*id], operation(requests, *id));
        // Logs travel apart from spans, and may not have arrived yet.
        let has_logs = logged_until.get(&node.service).is_some_and(|until| node.start < *until);
        let present: HashSet<Step> = steps.iter().copied().collect();
        for step in steps {
            for next in successors.get(&(operation, *step)).into_iter().flatten() {
                if has_logs || !matches!(next, Step::Log(_)) {
                    tally.add((operation, *step, *next), requests, *id, !present.contains(next));
                }
            }
        }
    }
    let mut findings = Vec::new();
    for (((service, operation), _, next), votes) in &tally.groups {
        let Some(rise) = votes.rise().filter(|rise| rise.before.rate() <= MAX_USUAL_MISSES) else { continue };
        let sign = Sign::Missing {
            operation: requests.name(*operation).to_owned(),
            step: describe(requests, *next),
        };
        findings.push(Finding::of_votes(*service, sign, rise, votes, tally.groups.len()));
    }
    point_at_last_callees(&mut findings, |_, id| last_callee(requests, id));
    findings
}

/// One caller that goes wrong after a call may be at fault itself. Several that do so after calling one service
/// point at that service, so each pointer counts the other callers that do.
pub fn point_at_last_callees(
    findings: &mut [Finding],
    callee: impl Fn(&Finding, NodeId) -> Option<EntityId>,
) {
    let callees: Vec<_> =
        findings.iter().map(|finding| mode(finding.hits().map(|id| callee(finding, id)))?).collect();
    for (index, entity) in callees.iter().enumerate().filter_map(|(index, callee)| Some((index, (*callee)?)))
    {
        let own = &findings[index];
        let alike = findings.iter().zip(&callees).filter(|(other, callee)| {
            **callee == Some(entity) && other.entity() != own.entity() && other.coincides(own)
        });
        let callers = alike.map(|(other, _)| other.entity()).collect::<HashSet<_>>().len();
        let others = Share { hits: callers, total: callers };
        findings[index].pointers.push(Pointer { entity, part: Part::LastCallee, others });
    }
}

pub fn repeated_steps(requests: &Requests, nodes: &[NodeId]) -> Vec<Finding> {
    let mut made: HashMap<Operation, IndexSet<Step, RandomState>> = HashMap::default();
    let mut spans = Vec::new();
    for id in workers(requests, nodes) {
        let mut calls: Vec<Step> = requests.children(id).map(|child| span_step(requests, child)).collect();
        calls.sort_unstable();
        let known = made.entry(operation(requests, id)).or_default();
        for run in calls.chunk_by(|a, b| a == b).filter(|run| run.len() > 1) {
            if known.len() < MAX_SUCCESSORS {
                known.insert(run[0]);
            }
        }
        spans.push((id, calls));
    }
    let mut tally = Tally::default();
    for (id, calls) in &spans {
        let operation = operation(requests, *id);
        for step in &made[&operation] {
            tally.add(
                (operation, *step),
                requests,
                *id,
                calls.iter().filter(|call| *call == step).count() as f64,
            );
        }
    }
    let mut findings = Vec::new();
    for (((service, operation), step), votes) in &tally.groups {
        // Counts are whole numbers, so half a call is the least that tells two apart.
        let growth = votes.growth(0.5).filter(|growth| growth.large >= MIN_REPEATS || growth.normal >= 1.0);
        let Some(growth) = growth else { continue };
        let hits = votes.0[growth.rise.split..].iter().filter(|vote| vote.value > growth.threshold);
        let calls = hits
            .flat_map(|vote| requests.children(vote.node))
            .filter(|child| span_step(requests, *child) == *step);
        let after_failure = Share::of(calls.map(|child| requests.nodes[child].failed)).rate() > RETRIED_SHARE;
        let operation = requests.name(*operation).to_owned();
        let sign = Sign::Repeated { operation, step: describe(requests, *step), after_failure };
        let finding = Finding::of_growth(*service, sign, &growth, votes, tally.groups.len());
        findings.push(Finding { doublings: growth.doublings + growth.rise.doublings() / 2.0, ..finding });
    }
    findings
}

/// The spans that do work of their own, in traces that are whole: a lost span is not a skipped step.
fn workers(requests: &Requests, nodes: &[NodeId]) -> impl Iterator<Item = NodeId> {
    nodes.iter().copied().filter(|id| requests.nodes[*id].work.is_own() && requests.request(*id).whole)
}

fn operation(requests: &Requests, id: NodeId) -> Operation {
    (requests.nodes[id].service, requests.nodes[id].operation)
}

/// Each distinct step, in the order it first occurred.
fn steps(requests: &Requests, id: NodeId) -> Vec<Step> {
    let logs = requests.nodes[id].logs.iter().map(|(time, template)| (*time, Step::Log(*template)));
    let spans = requests.children(id).map(|child| (requests.nodes[child].start, span_step(requests, child)));
    let mut timed: Vec<_> = logs.chain(spans).collect();
    timed.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let distinct: IndexSet<Step, RandomState> =
        [Step::Start].into_iter().chain(timed.into_iter().map(|(_, step)| step)).collect();
    distinct.into_iter().collect()
}

fn span_step(requests: &Requests, id: NodeId) -> Step {
    let node = &requests.nodes[id];
    let callee = match node.work {
        Work::Entry => Some(node.service),
        work => work.callee(),
    };
    Step::Span { operation: node.operation, callee }
}

/// The service that a span called last, itself or through its inner spans.
pub fn last_callee(requests: &Requests, mut id: NodeId) -> Option<EntityId> {
    loop {
        id = requests.children(id).last()?;
        match requests.nodes[id].work {
            Work::Inner => {}
            Work::Call { callee, .. } => return Some(callee),
            Work::Entry => return Some(requests.nodes[id].service),
            Work::Outside { .. } | Work::Publish { .. } => return None,
        }
    }
}

fn is_complaint(requests: &Requests, step: Step) -> bool {
    match step {
        Step::Start => false,
        Step::Log(template) => requests.complaints.contains(&template),
        Step::Span { operation, .. } => {
            ["rror", "xception"].iter().any(|word| requests.name(operation).contains(word))
        }
    }
}

fn describe(requests: &Requests, step: Step) -> NamedStep {
    match step {
        Step::Start => NamedStep::default(),
        Step::Log(name) => NamedStep { name: requests.name(name).to_owned(), callee: None },
        Step::Span { operation, callee } => NamedStep { name: requests.name(operation).to_owned(), callee },
    }
}

fn last_logs(requests: &Requests) -> HashMap<EntityId, f64> {
    let mut last = HashMap::default();
    for node in requests.nodes.iter().filter(|node| !node.logs.is_empty()) {
        let until = last.entry(node.service).or_insert(node.start);
        *until = node.start.max(*until);
    }
    last
}
