//! Fits a scope to the values that the backends really have.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use inquest_core::{
    AggregateQuery, Data, Failure, Measure, MetricsQuery, Observation, Query, Scope, Signal, field,
};

use super::{Dimension, Rule, ScopeFilter};

/// Names for one environment, in lowercase.
const SYNONYMS: &[&[&str]] = &[
    &["production", "prod", "prd"],
    &["staging", "stage", "stg"],
    &["development", "dev"],
    &["test", "testing", "tst"],
];
/// Pairs of a value and a service. A large cluster has a few thousand.
const MAX_GROUPS: usize = 5000;
/// Metrics are read for their labels alone, so one point in this long will do.
const STEP_SECONDS: u32 = 300;
/// The values that a gap spells out.
const MAX_NAMED: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Namespaces {
    /// As an alert gives one: often that of the exporter, and never a bound on where the cause lies.
    Hint,
    /// As a person typed one.
    Filter,
}

/// The services under each value of a dimension.
type Seen = BTreeMap<String, BTreeSet<String>>;

/// Changes `filter`, which must be the exact one for `scope`, and gives the gaps that it leaves.
pub async fn resolve<F: Future<Output = Observation>>(
    filter: &mut ScopeFilter,
    scope: &Scope,
    namespaces: Namespaces,
    ask: impl Fn(Query) -> F,
) -> Vec<String> {
    let lookups: Vec<_> = filter.rules.iter().map(|(dimension, _)| values(dimension, &ask)).collect();
    let all_seen = join_all(lookups).await;
    let mut gaps = Vec::new();
    for ((dimension, rule), seen) in filter.rules.iter_mut().zip(all_seen) {
        let (name, wanted) = (dimension.name, (dimension.of)(scope).as_deref().unwrap_or_default());
        let Some(seen) = seen else {
            gaps.push(format!("scope: could not list each {name}, so only {wanted} was read"));
            continue;
        };
        let ours = spellings(wanted, &seen);
        let gap;
        (*rule, gap) = if dimension.is_namespace && namespaces == Namespaces::Hint {
            without_twins(name, &ours, &seen)
        } else {
            let removes_all = !seen.is_empty() && !ours.iter().any(|value| seen.contains_key(value));
            let gap = format!(
                "the filter {name} = {wanted} matches nothing; the telemetry has {}",
                some(seen.keys())
            );
            (Rule::Only(ours), removes_all.then_some(gap))
        };
        gaps.extend(gap.map(|gap| format!("scope: {gap}")));
    }
    gaps
}

/// `wanted`, and its other spellings. If one service runs under two of them, they are different places.
fn spellings(wanted: &str, seen: &Seen) -> Vec<String> {
    let canonical = |value: &str| {
        let value = value.trim().to_lowercase();
        SYNONYMS
            .iter()
            .find(|names| names.contains(&value.as_str()))
            .map_or(value, |names| names[0].to_owned())
    };
    let alike: Vec<_> = seen.iter().filter(|(value, _)| canonical(value) == canonical(wanted)).collect();
    let mut services = BTreeSet::new();
    let is_one_place = alike.iter().flat_map(|(_, its)| *its).all(|service| services.insert(service));
    let others = alike.into_iter().map(|(value, _)| value).filter(|value| is_one_place && *value != wanted);
    std::iter::once(wanted.to_owned()).chain(others.cloned()).collect()
}

/// Leaves out each other namespace in which a service has the name of one of ours.
fn without_twins(name: &str, ours: &[String], seen: &Seen) -> (Rule, Option<String>) {
    let services: BTreeSet<_> = ours.iter().filter_map(|value| seen.get(value)).flatten().collect();
    let others = || seen.iter().filter(|(value, _)| !ours.contains(value));
    let twins = others().filter(|(_, its)| its.iter().any(|service| services.contains(service)));
    let twins: Vec<String> = twins.map(|(value, _)| value.clone()).collect();
    let gap = if !twins.is_empty() {
        Some(format!(
            "{name} {} was left out, since its services have the same names as those in {}",
            some(&twins),
            ours[0]
        ))
    } else if services.is_empty() {
        let mut once = BTreeSet::new();
        let mixed: BTreeSet<_> =
            others().flat_map(|(_, its)| its).filter(|service| !once.insert(*service)).collect();
        (!mixed.is_empty()).then(|| {
            format!("nothing runs in {name} {}, so every {name} of {} was read as one", ours[0], some(mixed))
        })
    } else {
        None
    };
    (Rule::Except(twins), gap)
}

fn some<'a>(values: impl IntoIterator<Item = &'a String>) -> String {
    let values: Vec<&str> = values.into_iter().map(String::as_str).collect();
    match values.split_at_checked(MAX_NAMED) {
        Some((named, rest)) if !rest.is_empty() => format!("{} and {} more", named.join(", "), rest.len()),
        _ => values.join(", "),
    }
}

/// Nothing where a backend did not answer. Metrics cost the most to ask, so they come last.
async fn values<F: Future<Output = Observation>>(
    dimension: &Dimension,
    ask: &impl Fn(Query) -> F,
) -> Option<Seen> {
    let (mut seen, mut is_unanswered) = (Seen::new(), false);
    for signals in [&[Signal::Spans, Signal::Logs][..], &[Signal::Metrics]] {
        let mut fields = Vec::new();
        for &signal in signals {
            fields.extend(dimension.fields(signal).map(|field| (signal, field)));
        }
        let answers: Vec<_> = fields.iter().map(|(signal, field)| ask(by_service(*signal, field))).collect();
        for ((_, field), observation) in fields.iter().zip(join_all(answers).await) {
            // A field that was never sent is a bad query, which is an answer.
            is_unanswered |= matches!(
                observation,
                Observation::Failed {
                    failure: Failure::TimedOut | Failure::Unavailable | Failure::Denied,
                    ..
                }
            );
            for (value, service) in pairs(&observation, field) {
                seen.entry(value.to_owned()).or_default().extend(service.map(str::to_owned));
            }
        }
        if !seen.is_empty() {
            return Some(seen);
        }
        if is_unanswered {
            return None;
        }
    }
    Some(seen)
}

fn by_service(signal: Signal, field: &str) -> Query {
    let (filter, group_by, limit) =
        (Vec::new(), vec![field.to_owned(), field::SERVICE.to_owned()], MAX_GROUPS);
    if signal == Signal::Metrics {
        let group_by = Some(group_by);
        return Query::Metrics(MetricsQuery {
            names: Vec::new(),
            filter,
            group_by,
            step_seconds: STEP_SECONDS,
            limit,
        });
    }
    Query::Aggregate(AggregateQuery { signal, filter, group_by, measures: vec![Measure::Count], limit })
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
