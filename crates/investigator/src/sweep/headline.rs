//! The summary: what a person can act on without reading further.

use inquest_analysis::{Target, graph::Relation};
use inquest_core::{CauseKind, Outcome};

use super::{Case, argument::Argument, symptom::Shown};
use crate::sentence::{Sentence, name, say};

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
    let told = |index: usize| tell(&arguments[index]);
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
fn tell(Argument { account, marks, gists, .. }: &Argument) -> Sentence {
    let what =
        marks.as_ref().map_or_else(|| account.says.clone(), |marks| say!("{} ({})", account.says, marks));
    match &gists[..] {
        [] => what,
        gists => say!("{}: {}", what, Sentence::join("{}; {}", gists.iter().take(MAX_GISTS).cloned())),
    }
}
