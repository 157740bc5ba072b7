//! Asks the backends which values one part of a scope has.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use inquest_core::{
    AggregateQuery, Data, Failure, FieldsQuery, Measure, MetricsQuery, Observation, Query, Signal, field,
};

use super::Dimension;

/// Pairs of a value and a service. A large cluster has a few thousand.
const MAX_GROUPS: usize = 5000;
/// Metrics are read for their labels alone, so a spread of names and a long step will do.
const MAX_METRICS: usize = 30;
const STEP_SECONDS: u32 = 300;

/// The services under each value.
pub type Seen = BTreeMap<String, BTreeSet<String>>;

/// Nothing where a backend did not answer. Metrics cost the most, so they are asked only if the rest has no value.
pub async fn of<F: Future<Output = Observation>>(
    dimension: &Dimension,
    ask: &impl Fn(Query) -> F,
) -> Option<Seen> {
    let with_service = |field: &String| vec![field.clone(), field::SERVICE.to_owned()];
    let mut questions = Vec::new();
    for signal in [Signal::Spans, Signal::Logs] {
        for field in dimension.fields(signal) {
            let (group_by, measures) = (with_service(&field), vec![Measure::Count]);
            let query = AggregateQuery { signal, filter: Vec::new(), group_by, measures, limit: MAX_GROUPS };
            questions.push((field, ask(Query::Aggregate(query))));
        }
    }
    let seen = gather(questions).await?;
    if !seen.is_empty() {
        return Some(seen);
    }

    let listing = ask(Query::Fields(FieldsQuery { signal: Signal::Metrics })).await;
    let Some(Data::Table(metrics)) = listing.data() else {
        return (!is_unanswered(&listing)).then_some(seen);
    };
    let rows = (0..metrics.rows.len()).step_by(metrics.rows.len().div_ceil(MAX_METRICS).max(1));
    let names: Vec<String> = rows.filter_map(|row| Some(metrics.text(row, "metric")?.to_owned())).collect();
    let mut questions = Vec::new();
    for field in dimension.fields(Signal::Metrics) {
        let (names, group_by) = (names.clone(), Some(with_service(&field)));
        let query = MetricsQuery {
            names,
            filter: Vec::new(),
            group_by,
            step_seconds: STEP_SECONDS,
            limit: MAX_GROUPS,
        };
        questions.push((field, ask(Query::Metrics(query))));
    }
    gather(questions).await
}

/// Each answer comes after the field that it is grouped by.
async fn gather(questions: Vec<(String, impl Future<Output = Observation>)>) -> Option<Seen> {
    let (fields, answers): (Vec<_>, Vec<_>) = questions.into_iter().unzip();
    let (observations, mut seen) = (join_all(answers).await, Seen::new());
    for (field, observation) in fields.iter().zip(&observations) {
        for (value, service) in pairs(observation, field) {
            seen.entry(value.to_owned()).or_default().extend(service.map(str::to_owned));
        }
    }
    (!seen.is_empty() || !observations.iter().any(is_unanswered)).then_some(seen)
}

/// A field that was never sent makes a bad query, which is an answer.
fn is_unanswered(observation: &Observation) -> bool {
    matches!(
        observation,
        Observation::Failed { failure: Failure::TimedOut | Failure::Unavailable | Failure::Denied, .. }
    )
}

fn pairs<'a>(observation: &'a Observation, field: &str) -> Vec<(&'a str, Option<&'a str>)> {
    match observation.data() {
        Some(Data::Table(table)) => (0..table.rows.len())
            .filter_map(|row| Some((table.text(row, field)?, table.text(row, field::SERVICE))))
            .collect(),
        Some(Data::Metrics(all)) => (all.iter().map(|series| &series.labels))
            .filter_map(|labels| {
                Some((&**labels.get(field)?, labels.get(field::SERVICE).map(String::as_str)))
            })
            .collect(),
        Some(Data::Sample(_) | Data::Omitted { .. }) | None => Vec::new(),
    }
}
