//! Which services still answer, but have stopped sending spans.

use foldhash::HashMap;

use super::{Finding, Sign, Tally};
use crate::requests::{NodeId, Requests, Work};

/// Below this share of missing spans, a service is only losing some.
const SILENT_SHARE: f64 = 0.5;

/// A silent service shows as calls that succeed with no span below them, or as spans whose parent never comes.
pub fn silences(requests: &Requests, nodes: &[NodeId]) -> Vec<Finding> {
    let mut callers = HashMap::default();
    let (mut as_callee, mut as_caller) = (Tally::default(), Tally::default());
    for &id in nodes {
        let node = &requests.nodes[id];
        match (node.work, node.parent) {
            (Work::Call { callee, answered }, _) if !node.failed => {
                as_callee.add(callee, requests, id, !answered)
            }
            (Work::Entry, Some(parent)) => {
                callers.insert((node.service, node.operation), requests.nodes[parent].service);
                as_caller.add(requests.nodes[parent].service, requests, id, false);
            }
            (Work::Entry, None) if node.span.parent != 0 => {
                if let Some(caller) = callers.get(&(node.service, node.operation)) {
                    as_caller.add(*caller, requests, id, true);
                }
            }
            _ => {}
        }
    }
    let comparisons = as_callee.groups.len() + as_caller.groups.len();
    let silent = as_callee.groups.iter().chain(&as_caller.groups).filter_map(|(service, votes)| {
        let rise = votes.rise().filter(|rise| rise.after.rate() >= SILENT_SHARE)?;
        Some(Finding::of_votes(*service, Sign::Silent, rise, votes, comparisons))
    });
    silent.collect()
}
