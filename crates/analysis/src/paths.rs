//! Which steps of an operation vanished or multiplied. A step is a child span or a log statement.
//!
//! Following Nezha (Yu et al., 2023), a fault in code shows as an expected pair of steps that no longer occurs.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet, fast::RandomState};
use indexmap::IndexSet;

use crate::{
    finding::{Finding, Sign},
    requests::{Name, NodeId, Requests, Work},
    rise::Share,
    stats::mode,
    tally::Tally,
};

/// A step is expected only where it nearly always followed.
const MAX_USUAL_MISSES: f64 = 0.3;
/// Keeps the work linear where an operation logs or calls in ever new ways.
const MAX_SUCCESSORS: usize = 8;

/// A service and one of its operations.
type Operation = (Name, Name);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Step {
    Start,
    Log(Name),
    Span { operation: Name, callee: Option<Name> },
}

pub fn missing_steps<'a>(requests: &Requests, nodes: &[NodeId]) -> Vec<Finding<'a>> {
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
    let mut stopped_after: BTreeMap<Name, Vec<usize>> = BTreeMap::new();
    for (((service, operation), _, next), votes) in &tally.groups {
        let Some(rise) = votes.rise().filter(|rise| rise.before.rate() <= MAX_USUAL_MISSES) else { continue };
        let sign = Sign::Missing {
            within: requests.name(*service).to_owned(),
            operation: requests.name(*operation).to_owned(),
            step: describe(requests, *next),
            rise,
        };
        let finding =
            Finding::of_rise(requests.name(*service), sign, &rise, rise.doublings(), tally.groups.len());
        let finding = finding.with_votes(votes.above(0.0));
        if let Some(Some(callee)) = mode(finding.hits().map(|id| last_callee(requests, id))) {
            stopped_after.entry(callee).or_default().push(findings.len());
        }
        findings.push(finding);
    }
    for (callee, stopped) in stopped_after {
        blame_shared_callee(requests.name(callee), &stopped, &mut findings);
    }
    findings
}

/// One caller that stops after a call may be at fault itself. Several that stop after calling one service are not.
fn blame_shared_callee(callee: &str, stopped: &[usize], findings: &mut [Finding]) {
    let Some(clearest) =
        stopped.iter().map(|index| findings[*index].clone()).max_by(|a, b| a.strength.total_cmp(&b.strength))
    else {
        return;
    };
    let together: Vec<usize> = stopped
        .iter()
        .copied()
        .filter(|index| findings[*index].distance(&clearest) <= 0.25 * clearest.onset.abs())
        .collect();
    if together
        .iter()
        .any(|index| findings[*index].service != clearest.service && findings[*index].strength >= 0.75)
    {
        together.into_iter().for_each(|index| findings[index].service = callee.to_owned());
    }
}

pub fn repeated_steps<'a>(requests: &Requests, nodes: &[NodeId]) -> Vec<Finding<'a>> {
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
        let Some(growth) = votes.growth(0.5).filter(|growth| growth.large >= 3.0 || growth.normal >= 1.0)
        else {
            continue;
        };
        let hits = votes.above(growth.threshold).skip(growth.rise.split).filter(|(_, hit)| *hit);
        let calls = hits
            .flat_map(|(id, _)| requests.children(id))
            .filter(|child| span_step(requests, *child) == *step);
        let after_failure = Share::of(calls.map(|child| requests.nodes[child].failed)).rate() > 0.3;
        let operation = requests.name(*operation).to_owned();
        let sign = Sign::Repeated { operation, step: describe(requests, *step), growth, after_failure };
        let doublings = growth.doublings + growth.rise.doublings() / 2.0;
        let finding =
            Finding::of_rise(requests.name(*service), sign, &growth.rise, doublings, tally.groups.len());
        findings.push(finding.with_votes(votes.above(growth.threshold)));
    }
    findings
}

/// The spans that do work of their own, in traces that are whole: a lost span is not a skipped step.
fn workers(requests: &Requests, nodes: &[NodeId]) -> impl Iterator<Item = NodeId> {
    nodes.iter().copied().filter(|id| {
        matches!(requests.nodes[*id].work, Work::Entry | Work::Inner) && requests.request(*id).whole
    })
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
        Work::Call { callee, .. } => Some(callee),
        Work::Entry => Some(node.service),
        Work::Inner | Work::Outside { .. } => None,
    };
    Step::Span { operation: node.operation, callee }
}

/// The service that a span called last, itself or through its inner spans.
fn last_callee(requests: &Requests, mut id: NodeId) -> Option<Name> {
    loop {
        id = requests.children(id).last()?;
        match requests.nodes[id].work {
            Work::Inner => {}
            Work::Call { callee, .. } => return Some(callee),
            Work::Entry => return Some(requests.nodes[id].service),
            Work::Outside { .. } => return None,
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

fn describe(requests: &Requests, step: Step) -> String {
    match step {
        Step::Start => String::new(),
        Step::Log(name) | Step::Span { operation: name, callee: None } => requests.name(name).to_owned(),
        Step::Span { operation, callee: Some(callee) } => {
            format!("{} to {}", requests.name(operation), requests.name(callee))
        }
    }
}

fn last_logs(requests: &Requests) -> HashMap<Name, f64> {
    let mut last = HashMap::default();
    for node in requests.nodes.iter().filter(|node| !node.logs.is_empty()) {
        let until = last.entry(node.service).or_insert(node.start);
        *until = node.start.max(*until);
    }
    last
}
