//! Fits a scope to the values that the backends really have.

use std::collections::BTreeSet;

use futures::future::join_all;
use inquest_core::{Observation, Query, Scope};

use super::{
    Rule, ScopeFilter,
    values::{self, Seen},
};

/// Names for one environment, in lowercase.
const SYNONYMS: &[&[&str]] = &[
    &["production", "prod", "prd"],
    &["staging", "stage", "stg"],
    &["development", "dev"],
    &["test", "testing", "tst"],
];
/// The values that a gap spells out.
const MAX_NAMED: usize = 5;

#[derive(Clone, Copy, PartialEq)]
pub enum Namespaces {
    /// As an alert gives one: often that of the exporter, and never a bound on where the cause lies.
    Hint,
    /// As a person typed one.
    Filter,
}

/// Changes `filter`, which must be the exact one for `scope`, and gives the gaps that it leaves.
pub async fn resolve<F: Future<Output = Observation>>(
    filter: &mut ScopeFilter,
    scope: &Scope,
    namespaces: Namespaces,
    ask: impl Fn(Query) -> F,
) -> Vec<String> {
    let lookups: Vec<_> = filter.rules.iter().map(|(dimension, _)| values::of(dimension, &ask)).collect();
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
    let lowercase = wanted.to_lowercase();
    let synonyms =
        SYNONYMS.iter().find(|names| names.contains(&lowercase.as_str())).copied().unwrap_or_default();
    let is_alike = |value: &str| {
        value.to_lowercase() == lowercase || synonyms.iter().any(|name| name.eq_ignore_ascii_case(value))
    };
    let alike = || seen.iter().filter(|(value, _)| is_alike(value));
    let mut services = BTreeSet::new();
    if !alike().flat_map(|(_, its)| its).all(|service| services.insert(service)) {
        return vec![wanted.to_owned()];
    }
    // Metrics are often labelled apart from spans, in a spelling that was not seen.
    let others: BTreeSet<&str> =
        alike().map(|(value, _)| value.as_str()).chain(synonyms.iter().copied()).collect();
    [wanted]
        .into_iter()
        .chain(others.into_iter().filter(|value| *value != wanted))
        .map(str::to_owned)
        .collect()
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
