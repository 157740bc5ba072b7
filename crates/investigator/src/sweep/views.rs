//! What the pages draw: the changes, the service map and one request that shows the fault.

use std::collections::{BTreeMap, BTreeSet};

use inquest_analysis::{
    NodeId, SampleKind, Work,
    detect::{Finding, Sign},
    stats::median,
};
use inquest_core::{Call, Change, ChangeKind, ExampleSpan, ExampleTrace, format::clip};

use super::Case;
use crate::sentence::label;

const MAX_CHANGES: usize = 20;
const MAX_CALLS: usize = 200;
const MAX_EXAMPLE_SPANS: usize = 80;
/// Of an error message, in characters.
const MAX_MESSAGE: usize = 1000;
/// A value this many times off the median is not typical of a finding.
const TYPICAL_FACTOR: f64 = 2.0;
/// A trace of about this size shows the way to the fault and still fits a screen.
const TELLING_SPANS: usize = 20;

/// Those seen in telemetry, with those that a backend has on record. The nearest to the alert are kept.
pub fn changes(case: &Case) -> Vec<Change> {
    let mut changes = case.gathered.recorded_changes.clone();
    for change in &case.diagnosis.changes {
        let detail = match (&change.key, change.kind) {
            (Some(key), ChangeKind::Deploy) => format!("deploy: {key} = {}", change.value),
            (Some(key), ChangeKind::Flag) => format!("flag: {key} = {}", change.value),
            (Some(key), _) => format!("new instance: {key} = {}", change.value),
            (None, _) if changes.iter().any(|recorded| recorded.detail == change.value) => continue,
            (None, _) => format!("restart: {}", change.value),
        };
        let (at, service) = (case.time(change.onset.first), case.name(change.entity).to_owned());
        changes.push(Change { at, service, kind: change.kind, detail: label(&detail), url: None });
    }
    changes.sort_by_key(|change| change.at.duration_since(case.gathered.alert).abs());
    changes.truncate(MAX_CHANGES);
    changes.sort_by_key(|change| change.at);
    changes
}

pub fn calls(case: &Case) -> Vec<Call> {
    let requests = &case.telemetry.requests;
    let (graph, onset, ended) = (&case.telemetry.graph, case.began(), case.diagnosis.ended);
    let is_during = |at: f64| onset.is_none_or(|onset| at >= onset) && ended.is_none_or(|end| at <= end);
    let mut edges: BTreeMap<_, (u64, u64)> = BTreeMap::new();
    let fair = requests.nodes.iter().filter(|node| requests.traces[node.trace].sampled != SampleKind::Harmed);
    for node in fair.filter(|node| is_during(node.start)) {
        let edge = match (node.work, node.parent.map(|parent| &requests.nodes[parent])) {
            (
                Work::Call { callee, .. }
                | Work::Outside { peer: callee }
                | Work::Publish { queue: callee, .. },
                _,
            ) => (node.service, callee),
            (Work::Entry, Some(parent)) => match parent.work {
                Work::Publish { queue, .. } => (queue, node.service),
                Work::Entry | Work::Inner => (parent.service, node.service),
                Work::Call { .. } | Work::Outside { .. } => continue,
            },
            (Work::Entry | Work::Inner, _) => continue,
        };
        let (count, errors) = edges.entry((graph.entity(edge.0), graph.entity(edge.1))).or_default();
        *count += 1;
        *errors += u64::from(node.failed);
    }
    let mut calls: Vec<_> = (edges.into_iter())
        .map(|((caller, callee), (count, errors))| Call {
            caller: caller.name.clone(),
            callee: callee.name.clone(),
            caller_kind: caller.kind,
            callee_kind: callee.kind,
            count,
            errors,
        })
        .collect();
    calls.sort_by_key(|call| std::cmp::Reverse((call.errors, call.count)));
    calls.truncate(MAX_CALLS);
    calls
}

pub fn example(case: &Case) -> Option<ExampleTrace> {
    let requests = &case.telemetry.requests;
    let hit = telling_hit(case)?;
    let request = requests.request(hit);
    // In a long trace, the way to the fault is kept first.
    let mut kept: Vec<_> = [hit].into_iter().chain(requests.ancestors(hit)).take(MAX_EXAMPLE_SPANS).collect();
    let others: Vec<_> =
        request.nodes.clone().filter(|id| !kept.contains(id)).take(MAX_EXAMPLE_SPANS - kept.len()).collect();
    kept.extend(others);
    kept.sort_unstable();
    let span = |id: &usize| {
        let node = &requests.nodes[*id];
        ExampleSpan {
            service: case.name(node.service).to_owned(),
            name: label(requests.sample(*id).text(node.span.name)),
            depth: requests.ancestors(*id).count(),
            offset_ms: (node.start - request.start) * 1e3,
            duration_ms: node.ms,
            error: node.failed,
            message: if node.failed {
                clip(requests.message(*id).trim(), MAX_MESSAGE)
            } else {
                String::new()
            },
            shows_fault: *id == hit,
        }
    };
    Some(ExampleTrace {
        id: request.id.to_owned(),
        omitted: request.nodes.len() - kept.len(),
        spans: kept.iter().map(span).collect(),
    })
}

/// A span that shows the first suspect's trouble, or else the symptom, in a request where nothing else is wrong.
fn telling_hit(case: &Case) -> Option<NodeId> {
    let requests = &case.telemetry.requests;
    let own = case.diagnosis.suspects.iter().take(1).flat_map(|suspect| &suspect.findings);
    let mut findings = own.map(|(finding, _)| finding).chain(&case.diagnosis.symptom);
    let finding = findings.find(|finding| finding.hits().next().is_some())?;
    let symptoms = case.diagnosis.symptom.iter().flat_map(Finding::hits);
    let harmed: BTreeSet<usize> = symptoms.map(|id| requests.nodes[id].trace).collect();
    let typical = median(finding.showing().map(|vote| vote.value));
    let best = finding.showing().min_by_key(|vote| {
        let nodes = requests.request(vote.node).nodes.clone();
        let has_other_error = match &finding.sign {
            Sign::Errors { message, .. } => !message.is_empty() && requests.message(vote.node) != *message,
            _ => nodes.clone().any(|id| requests.nodes[id].failed),
        };
        let is_harmed = harmed.contains(&requests.nodes[vote.node].trace);
        let is_typical = (typical / TYPICAL_FACTOR..=typical * TYPICAL_FACTOR).contains(&vote.value);
        (!is_harmed, has_other_error, !is_typical, nodes.len().abs_diff(TELLING_SPANS))
    });
    best.map(|vote| vote.node)
}
