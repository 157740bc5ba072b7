//! The statement, and the table, behind the harm in calls to a database.

use std::collections::BTreeMap;

use crate::{
    Suspicion, Telemetry,
    conventions::Meaning,
    detect::{Finding, Sign, Site},
    requests::NodeId,
    sql,
    stats::Share,
};

/// A statement or a table is named if it has this share of the time in the harmed calls.
const MOST: f64 = 0.8;
/// The calls of one finding that are read.
const MAX_CALLS: usize = 500;

pub struct Statement {
    /// Without its values. Nothing where several statements on one table suffer.
    pub shape: Option<String>,
    pub table: Option<String>,
    /// Of the harmed calls, those that it accounts for.
    pub calls: Share,
    /// It became slow, while the database's other statements did not.
    pub is_slow_alone: bool,
}

pub fn statement(telemetry: &Telemetry, suspicion: &Suspicion) -> Option<Statement> {
    let requests = &telemetry.requests;
    let shape = |call: NodeId| sql::shape(requests.attribute(call, Meaning::Statement)?.text()?);
    let in_calls = |finding: &&Finding| matches!(finding.site(), Some(Site::Outside { .. }));
    let findings = || suspicion.findings.iter().map(|(finding, _)| finding).filter(in_calls);
    let mut calls: Vec<NodeId> = findings().flat_map(|finding| finding.hits().take(MAX_CALLS)).collect();
    calls.sort_unstable();
    calls.dedup();
    let shapes: Vec<_> = calls.iter().map(|call| (shape(*call), requests.nodes[*call].ms)).collect();
    let most = |key: fn(&str) -> Option<&str>| {
        let mut groups: BTreeMap<&str, (f64, usize)> = BTreeMap::new();
        for (key, ms) in shapes.iter().filter_map(|(shape, ms)| Some((key(shape.as_ref()?)?, ms))) {
            let (time, count) = groups.entry(key).or_default();
            (*time, *count) = (*time + ms, *count + 1);
        }
        let all: f64 = shapes.iter().map(|(_, ms)| ms).sum();
        groups
            .into_iter()
            .find(|(_, (time, _))| *time >= MOST * all)
            .map(|(key, (_, count))| (key.to_owned(), count))
    };
    let (statement, table) = (most(|shape| Some(shape)), most(sql::table));
    let hits = statement.as_ref().or(table.as_ref())?.1;
    let statement = statement.map(|(shape, _)| shape);

    let first = &requests.nodes[calls[0]];
    let since = (calls[0]..requests.nodes.len()).filter(|call| requests.nodes[*call].work == first.work);
    let has_others = since.take(MAX_CALLS).any(|call| shape(call).is_some_and(|it| Some(it) != statement));
    let is_slow = findings().any(|finding| matches!(finding.sign, Sign::Latency { .. }));
    Some(Statement {
        is_slow_alone: statement.is_some() && is_slow && has_others,
        shape: statement,
        table: table.map(|(table, _)| table),
        calls: Share { hits, total: calls.len() },
    })
}
