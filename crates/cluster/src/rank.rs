//! Which faults can explain the alert, and how likely each is to be its cause.
//!
//! Each fault gets odds against "none of these". They are set by reasoning and checked on recorded clusters, not
//! fitted: the benchmark gives how often each level is right.

use std::{cmp::Reverse, collections::BTreeSet};

use inquest_core::{Call, Entity};

use crate::{
    checks,
    fault::{Certainty, Fault},
    focus::{Focus, objects_of},
    needs::Needs,
    objects::Id,
    statement::{Statement, say},
    view::View,
};

const PROVEN: f64 = 49.0;
const LIKELY: f64 = 7.0;
const LOGGED: f64 = 4.0;
const LEAD: f64 = 0.3;
/// For a fault beside a surer one. Two at once are rare, so the lesser is more likely noise than it would be alone.
const LESSER: f64 = 0.4;
/// What began long before or after the alert seldom explains it, unless the alert is about that very object.
const APART: f64 = 0.02;
/// Longer than the `for` of nearly every rule.
const APART_SECONDS: i64 = 3600;
/// For a fault further from the subject than another.
const REMOTE: f64 = 0.05;
/// Of the workloads that share a fault, named in its headline.
const MAX_OTHERS: usize = 3;

/// What telemetry adds to the objects.
#[derive(Debug, Clone, Copy, Default)]
pub struct Hints<'h> {
    pub calls: &'h [Call],
    /// Where the sweep found the trouble to start.
    pub cause: Option<&'h Entity>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    /// It harms what the sweep found to be the cause.
    Located,
    /// It harms what the alert is about.
    Subject,
    /// It harms something that the subject depends on.
    Dependency,
}

#[derive(Debug)]
pub struct Candidate<'a> {
    pub fault: Fault<'a>,
    pub relation: Relation,
    /// Whether it leaves the subject, or something that the subject needs, with nothing to answer.
    pub is_outage: bool,
    /// Whether the alert names an object that it harms.
    pub is_named: bool,
    /// From the object to blame, through its callers, to the subject. Empty where they are one, or none is named.
    pub path: Vec<Id<'a>>,
    pub probability: f64,
}

#[derive(Debug, Default)]
pub struct Diagnosis<'a> {
    /// Likeliest first.
    pub candidates: Vec<Candidate<'a>>,
    /// Faults with no path to the subject, those in its namespace first.
    pub unrelated: Vec<Fault<'a>>,
}

pub fn diagnose<'a>(view: &View<'a>, focus: &Focus<'a>, hints: Hints) -> Diagnosis<'a> {
    let (subjects, namespace): (BTreeSet<Id>, _) = match focus {
        Focus::All(namespace) => {
            (view.workloads.keys().copied().filter(|id| focus.contains(*id)).collect(), namespace.as_deref())
        }
        Focus::Objects(objects) => {
            (objects.clone(), objects.iter().map(|id| id.namespace).find(|its| !its.is_empty()))
        }
    };
    let located = hints.cause.map(|cause| objects_of(view, cause, namespace)).unwrap_or_default();
    let needed = Needs::of(view, &subjects, hints.calls);
    let needed_by_located = Needs::of(view, &located, hints.calls);
    let is_needed = |id: &Id<'a>| needed.contains(*id) || needed_by_located.contains(*id);

    let mut diagnosis = Diagnosis::default();
    // Where the alert names no namespace and there are several, every headline says its own.
    let own = namespace.or((view.namespaces.len() > 1).then_some(""));
    for mut fault in checks::faults(view).into_iter().map(|fault| fault.seen_from(own)) {
        let relation = match &fault.harmed {
            harmed if !harmed.is_disjoint(&located) => Relation::Located,
            // An alert about a whole namespace says nothing of how a fault bears on the sweep's cause.
            harmed
                if matches!(focus, Focus::All(_))
                    && harmed.iter().any(|id| needed_by_located.contains(*id)) =>
            {
                Relation::Dependency
            }
            harmed if harmed.iter().any(|id| focus.contains(*id)) => Relation::Subject,
            harmed if harmed.iter().any(is_needed) => Relation::Dependency,
            _ => {
                diagnosis.unrelated.extend((fault.certainty > Certainty::Lead).then_some(fault));
                continue;
            }
        };
        let is_named = |id: &Id| matches!(focus, Focus::Objects(_)) && focus.contains(*id);
        if fault.certain_if_about.as_ref().is_some_and(is_named) {
            fault.certainty = Certainty::Proven;
        }
        let is_out = |id: &Id| fault.cuts_off || view.workloads.get(id).is_some_and(|its| its.is_down());
        let is_outage = fault.harmed.iter().any(|id| is_needed(id) && is_out(id));
        let is_named = fault.harmed.iter().any(is_named);
        let path = match focus {
            Focus::Objects(_) => needed.path(fault.object, &fault.harmed),
            Focus::All(_) => Vec::new(),
        };
        diagnosis.candidates.push(Candidate { fault, relation, is_outage, is_named, path, probability: 0.0 });
    }
    diagnosis
        .unrelated
        .sort_by_key(|fault| (Some(fault.object.namespace) != namespace, Reverse(fault.certainty)));
    diagnosis.candidates = one_for_each_origin(diagnosis.candidates);
    weigh(view, &mut diagnosis.candidates);
    diagnosis
}

/// Many workloads that one registry or one cordon stops are one cause, not rivals. The nearest of them tells it.
fn one_for_each_origin<'a>(mut candidates: Vec<Candidate<'a>>) -> Vec<Candidate<'a>> {
    candidates.sort_by_key(|its| {
        (its.relation, Reverse(its.fault.certainty), !its.is_outage, Reverse(its.fault.since))
    });
    let mut groups: Vec<(Candidate, Vec<Id>)> = Vec::new();
    for candidate in candidates {
        let origin = candidate.fault.origin.as_ref();
        match origin
            .and_then(|origin| groups.iter_mut().find(|(its, _)| its.fault.origin.as_ref() == Some(origin)))
        {
            Some((first, others)) => {
                others.push(candidate.fault.object);
                first.fault.harmed.extend(candidate.fault.harmed);
            }
            None => groups.push((candidate, Vec::new())),
        }
    }
    let tell = |(mut first, others): (Candidate<'a>, Vec<Id>)| {
        if !others.is_empty() {
            let names = Statement::join("{}, {}", others.iter().take(MAX_OTHERS).map(|id| id.named()));
            let more = if others.len() > MAX_OTHERS { say!(" and others") } else { say!("") };
            first.fault.headline = say!("{}. The same stops {}{}", first.fault.headline, names, more);
        }
        first
    };
    groups.into_iter().map(tell).collect()
}

/// Sets the probabilities, and sorts by them.
fn weigh(view: &View, candidates: &mut [Candidate]) {
    let alone: Vec<f64> = candidates.iter().map(|candidate| odds(view, candidate)).collect();
    let firm = candidates.iter().zip(&alone).filter(|(_, odds)| **odds >= LIKELY);
    let nearest = firm.map(|(candidate, _)| candidate.relation).min();
    let best = alone.iter().copied().fold(LEAD, f64::max);
    for (candidate, odds) in candidates.iter_mut().zip(&alone) {
        let remote = if nearest.is_some_and(|nearest| candidate.relation > nearest) { REMOTE } else { 1.0 };
        // A large cluster always has some lesser trouble, which together must not drown a surer fault.
        let is_lesser = *odds < best || *odds <= LEAD;
        let equals = if is_lesser { alone.iter().filter(|other| *other == odds).count() } else { 1 };
        let lesser = if *odds < best && *odds > 1.0 { LESSER } else { 1.0 };
        candidate.probability = odds * remote * lesser / equals as f64;
    }
    let total = 1.0 + candidates.iter().map(|candidate| candidate.probability).sum::<f64>();
    candidates.iter_mut().for_each(|candidate| candidate.probability /= total);
    candidates.sort_by(|a, b| b.probability.total_cmp(&a.probability));
}

fn odds(view: &View, candidate: &Candidate) -> f64 {
    let Candidate { fault, relation, is_outage, is_named, .. } = candidate;
    let odds = match fault.certainty {
        _ if *relation == Relation::Dependency && !is_outage => LEAD,
        Certainty::Proven => PROVEN,
        Certainty::Likely => LIKELY,
        Certainty::Logged => LOGGED,
        Certainty::Lead => LEAD,
    };
    let is_apart =
        fault.since.is_some_and(|since| view.alert.duration_since(since).as_secs().abs() > APART_SECONDS);
    if is_apart && !is_named { odds * APART } else { odds }
}
