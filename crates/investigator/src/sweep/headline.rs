//! The summary: what a person can act on without reading further.

use inquest_analysis::{
    Suspicion, Target,
    detect::{Part, Sign, Site},
    graph::Relation,
};
use inquest_catalog::Role;
use inquest_core::{CauseKind, EntityKind, Outcome};

use super::{Case, conclusion::Argument, symptom::Shown};
use crate::sentence::{Sentence, name, quote, say};

/// The signs that follow the first clause.
const MAX_GISTS: usize = 2;

pub fn headline(case: &Case, outcome: Outcome, arguments: &[Argument], shown: &Shown) -> Sentence {
    let named = case.subject.entities.first().map(|entity| &entity.name).or(case.subject.service.as_ref());
    let subject = match case.telemetry.target {
        Target::Entity(id)
            if shown
                .claims
                .iter()
                .any(|claim| claim.template.labels().any(|label| label == case.name(id))) =>
        {
            name(case.name(id))
        }
        _ => named.map_or(say!("the system"), |named| name(named)),
    };
    let told = |index: usize| tell(case, &case.diagnosis.suspects[index], &arguments[index]);
    let sentence = match (outcome, arguments.is_empty()) {
        (Outcome::CauseFound, _) if case.diagnosis.has_second_cause => {
            say!("{}. Separately, {}.", told(0), told(1))
        }
        (Outcome::CauseFound, _) if waits_for_second(case) => say!(
            "{}. It depends on {}, and {}.",
            told(0),
            name(case.name(case.diagnosis.suspects[1].id)),
            told(1)
        ),
        (Outcome::CauseFound, _) => say!("{}.", told(0)),
        (Outcome::CannotMeasure, _) => {
            say!("the telemetry for this alert cannot be seen, so there is no telling what is wrong.")
        }
        (Outcome::NoAnomaly, _) => {
            say!("nothing changed around the alert: {} was measured, and behaves as it did before.", subject)
        }
        (_, false) if shown.is_bad_throughout => {
            say!("throughout the window {} was in a bad way; the best lead is that {}.", subject, told(0))
        }
        (_, false) if case.diagnosis.suspects[0].kind == CauseKind::Silent => {
            say!("the trail leads out of sight: {}.", told(0))
        }
        (_, false) => say!("the evidence is too weak to name a cause; the best lead is that {}.", told(0)),
        (_, true) if shown.is_bad_throughout => {
            say!("throughout the window {} was in a bad way, so there is no change to trace.", subject)
        }
        (_, true) if case.diagnosis.symptom.is_some() => {
            say!("something changed for {}, but there is no suspect.", subject)
        }
        (_, true) => say!("no cause was found, but too little could be seen to call {} healthy.", subject),
    };
    sentence.capitalised()
}

/// Whether the first suspect is behind with its work while the second, which it calls, is in trouble.
pub fn waits_for_second(case: &Case) -> bool {
    let [first, second, ..] = &case.diagnosis.suspects[..] else { return false };
    first.kind == CauseKind::Backlog
        && case.telemetry.graph.targets(first.id, Relation::Calls).any(|callee| callee == second.id)
}

/// Who, what went wrong, and its plainest signs.
fn tell(case: &Case, suspicion: &Suspicion, argument: &Argument) -> Sentence {
    let what = match &argument.marks {
        Some(marks) => say!("{} ({})", what(case, suspicion, argument), marks),
        None => what(case, suspicion, argument),
    };
    match &argument.gists[..] {
        [] => what,
        gists => say!("{}: {}", what, Sentence::join("{}; {}", gists.iter().take(MAX_GISTS).cloned())),
    }
}

fn what(case: &Case, suspicion: &Suspicion, argument: &Argument) -> Sentence {
    let (who, (finding, part)) = (name(case.name(suspicion.id)), &suspicion.findings[0]);
    let track = case.telemetry.track(finding);
    let seen_in = name(case.name(finding.entity()));
    match (suspicion.kind, &finding.sign) {
        (CauseKind::Deploy, _) => say!("a new version of {} is at fault", who),
        (CauseKind::Flag, _) => say!("a feature flag in {} is at fault", who),
        (CauseKind::Instance, _) => say!("one instance of {} is at fault", who),
        (CauseKind::Tenant, _) => say!("one tenant's traffic is hurting {}", who),
        _ if *part == Part::Place => say!("several services went wrong at once on {}", who),
        _ if *part == Part::LastCallee => say!("requests go wrong in {} after {} has answered", seen_in, who),
        (CauseKind::Errors, Sign::Errors { .. }) if *part == Part::Caller => match &suspicion.change {
            Some(_) => {
                say!("{} has failed in its calls to {} since it was changed or restarted", who, seen_in)
            }
            None => say!("{} fails in its calls to {}", who, seen_in),
        },
        (CauseKind::Backlog, _) if *part == Part::Caller => {
            say!("{} sends more than {} can take", who, seen_in)
        }
        (_, Sign::Unconsumed { queue, stopped: true }) => {
            say!("{} has stopped taking messages from {}", who, quote(case.name(*queue)))
        }
        (_, Sign::Unconsumed { queue, .. } | Sign::Latency { site: Site::Queue { queue }, .. }) => {
            say!("{} is behind with the messages in {}", who, quote(case.name(*queue)))
        }
        (CauseKind::Down, _) => say!("{} is down", who),
        (CauseKind::Network, _) => {
            say!("calls wait on their way to or from {}, so its network is slow or it stalls", who)
        }
        (CauseKind::Slow, _) => say!("{} has become slow", who),
        (CauseKind::Errors, Sign::Errors { site: Site::Own { .. }, .. }) if *part == Part::Site => {
            say!("the errors start in {}", who)
        }
        (CauseKind::Errors | CauseKind::Dependency, _) => say!("{} is failing", who),
        (CauseKind::Saturation, _) if track.is_some_and(|track| track.role() == Role::Misses) => {
            say!("{} misses far more lookups, as an emptied cache does", who)
        }
        (CauseKind::Saturation, _) if track.is_some_and(|track| track.role() == Role::Backlog) => {
            say!("work waits for connections in {}", who)
        }
        (CauseKind::Saturation, _) => match track.and_then(|track| track.meaning.of.as_deref()) {
            Some(of) if track.is_some_and(|track| track.limit.is_some() || track.role() != Role::Used) => {
                say!("{} is running out of {}", who, name(of))
            }
            Some(of) => say!("{} has a sharp rise in {}", who, name(of)),
            None => say!("{} is running out of a resource", who),
        },
        (CauseKind::Backlog, _) if suspicion.entity.kind == EntityKind::Queue => {
            say!("messages pile up in {}", who)
        }
        (CauseKind::Backlog, _) => match track.and_then(|track| track.meaning.of.as_deref()) {
            Some(of) => say!("{} is behind with {}", who, name(of)),
            None => say!("work piles up for {}", who),
        },
        (CauseKind::Restarts, _) => match &argument.short_of {
            Some(of) => say!("{} keeps restarting, and runs out of {}", who, of),
            None => say!("{} keeps restarting", who),
        },
        (CauseKind::Expiry, _) => say!("the certificate of {} is running out", who),
        (CauseKind::Overdue, _) => say!("{} has not succeeded in time", who),
        (CauseKind::Abnormal, _) => say!("{} has left its usual behaviour", who),
        (CauseKind::Fanout, _) => say!("{} makes many more calls for each request", who),
        (CauseKind::Retries, _) => say!("{} keeps retrying failed calls", who),
        (CauseKind::Path, _) => say!("requests leave their usual path at {}", who),
        (CauseKind::Secret, _) => say!("{} is writing a secret to its logs", who),
        (CauseKind::Silent, _) => say!("{} has stopped sending telemetry", who),
    }
}
