//! The log lines that a diagnosis reads: from the API where it gives them, and otherwise from the telemetry.

use std::collections::BTreeSet;

use futures::future::join_all;
use inquest_cluster::{ERROR_WORDS, LogLine, LogSource};
use inquest_core::{Condition, Failure, Observation, Order, Period, Query, SearchQuery, Signal, Test, field};
use inquest_sources::Session;

const PLACE_FIELDS: [&str; 3] =
    ["resource.k8s.namespace.name", "resource.k8s.pod.name", "resource.k8s.container.name"];
const MAX_UNWELL_WORKLOADS: usize = 8;
/// Of an unwell workload, whose last lines are read whatever they say.
const MAX_LAST_LINES: usize = 400;
/// Of all the others together.
const MAX_ERROR_LINES: usize = 2000;

pub async fn read(session: &Session, sources: &[LogSource<'_>]) -> Vec<LogLine> {
    let mut lines = session.pod_logs(sources).await;
    let read: BTreeSet<String> = lines.iter().map(|line| line.service.clone()).collect();
    let unwell = sources.iter().filter(|source| source.is_unwell).map(|source| source.workload.name);
    let mut unwell: Vec<&str> = unwell.filter(|name| !read.contains(*name)).collect();
    unwell.dedup();
    unwell.truncate(MAX_UNWELL_WORKLOADS);

    let last =
        unwell.iter().map(|name| search(session, Condition::is(field::SERVICE, *name), MAX_LAST_LINES));
    let is_error = Condition::new(field::BODY, Test::Matches(format!("(?is).*({ERROR_WORDS}).*")));
    let (last, mut errors) = futures::join!(join_all(last), search(session, is_error, MAX_ERROR_LINES));
    errors.retain(|line| !read.contains(&line.service) && !unwell.contains(&line.service.as_str()));
    lines.extend(last.into_iter().flatten().chain(errors));
    lines
}

/// Oldest first.
async fn search(session: &Session, condition: Condition, limit: usize) -> Vec<LogLine> {
    let ask = |places: &[&str]| {
        let fields =
            [field::TIME, field::SERVICE, field::BODY].iter().chain(places).map(|name| (*name).to_owned());
        let (filter, fields) = (vec![condition.clone()], fields.collect());
        let search = SearchQuery { signal: Signal::Logs, filter, fields, order: Order::Newest, limit };
        session.ask(Period::Window, Query::Search(search))
    };
    let mut evidence = ask(&PLACE_FIELDS).await;
    if matches!(evidence.observation, Observation::Failed { failure: Failure::BadQuery, .. }) {
        evidence = ask(&[]).await;
    }
    let Some(table) = evidence.table() else { return Vec::new() };
    let line = |row: usize| {
        let text = |column: &str| table.text(row, column).unwrap_or_default().to_owned();
        let [namespace, pod, container] = PLACE_FIELDS.map(text);
        let time = table.cell(row, field::TIME).and_then(|cell| cell.time());
        LogLine { time, service: text(field::SERVICE), namespace, pod, container, text: text(field::BODY) }
    };
    (0..table.rows.len()).rev().map(line).collect()
}
