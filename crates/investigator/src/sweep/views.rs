//! What the pages draw: the changes, the service map and one request that shows the fault.

use std::collections::BTreeMap;

use inquest_analysis::{Draw, Work, conventions::Meaning};
use inquest_core::{Call, Change, ChangeKind, EntityKind, ExampleSpan, ExampleTrace};

use super::{Case, draft::label};

const MAX_CHANGES: usize = 20;
const MAX_CALLS: usize = 200;
const MAX_EXAMPLE_SPANS: usize = 80;
/// A trace of about this size shows the way to the fault and still fits a screen.
const TELLING_SPANS: usize = 20;

/// Those seen in telemetry, with those that a backend has on record. The nearest to the alert are kept.
pub fn changes(case: &Case, mut changes: Vec<Change>) -> Vec<Change> {
    changes.extend(case.diagnosis.novelties.iter().map(|novelty| {
        let what = &novelty.what;
        let (kind, name) = match what.meaning {
            Meaning::Version => (ChangeKind::Deploy, "deploy"),
            Meaning::FlagKey => (ChangeKind::Flag, "flag"),
            _ => (ChangeKind::Restart, "new instance"),
        };
        Change {
            at: case.time(novelty.at),
            service: what.service.clone(),
            kind,
            detail: label(&format!("{name}: {} = {}", what.key, what.value)),
        }
    }));
    changes.sort_by_key(|change| change.at.duration_since(case.gathered.alert).abs());
    changes.truncate(MAX_CHANGES);
    changes.sort_by_key(|change| change.at);
    changes
}

pub fn calls(case: &Case) -> Vec<Call> {
    let requests = &case.telemetry.requests;
    let onset = case.began().unwrap_or(f64::MIN);
    let mut edges: BTreeMap<_, (u64, u64)> = BTreeMap::new();
    for node in requests
        .nodes
        .iter()
        .filter(|node| node.start >= onset && requests.traces[node.trace].draw != Draw::Harmed)
    {
        let parent = node.parent.map(|parent| &requests.nodes[parent]);
        let edge = match (node.work, parent) {
            (Work::Call { callee, .. } | Work::Outside { peer: callee, .. }, _) => (node.service, callee),
            (Work::Entry, Some(parent)) if !matches!(parent.work, Work::Call { .. }) => {
                (parent.service, node.service)
            }
            _ => continue,
        };
        let (count, errors) = edges.entry((requests.name(edge.0), requests.name(edge.1))).or_default();
        *count += 1;
        *errors += u64::from(node.failed);
    }
    let mut calls: Vec<_> = edges
        .into_iter()
        .map(|((caller, callee), (count, errors))| Call {
            caller: caller.to_owned(),
            caller_kind: EntityKind::Service,
            callee: callee.to_owned(),
            callee_kind: EntityKind::Service,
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
    let suspect = case.diagnosis.suspects.first().filter(|_| case.diagnosis.is_anomalous());
    let findings = suspect.into_iter().flat_map(|suspect| &suspect.findings).chain(&case.diagnosis.symptom);
    let hits = findings.map(|finding| finding.hits().collect::<Vec<_>>()).find(|hits| !hits.is_empty())?;

    let size = |hit: &usize| requests.request(*hit).nodes.len();
    let hit = hits.into_iter().min_by_key(|hit| size(hit).abs_diff(TELLING_SPANS))?;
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
            service: requests.name(node.service).to_owned(),
            name: label(requests.sample(*id).text(node.span.name)),
            depth: requests.ancestors(*id).count(),
            offset_ms: (node.start - request.start) * 1e3,
            duration_ms: node.ms,
            error: node.failed,
            message: label(requests.message(*id)),
        }
    };
    Some(ExampleTrace {
        id: request.id.to_owned(),
        omitted: request.nodes.len() - kept.len(),
        spans: kept.iter().map(span).collect(),
    })
}
