//! The outcome, and the suspects with the claims that they rest on.

use inquest_analysis::{
    Suspicion, chain,
    conventions::Meaning,
    detect::{Finding, Part, Sign, Site},
    graph::EntityId,
    rank::{Basis, Sight, decide},
};
use inquest_core::{
    CauseKind, Claim, Hop, Impact, NextStep, Outcome, Report, Role, Suspect, format::clock, wording,
};

use super::{
    Case,
    argument::{Argument, argue},
    coverage::Coverage,
    headline::{headline, waits_for_second},
    job::LastRun,
    proof,
    ruled_out::ruled_out,
    symptom::Shown,
};
use crate::sentence::label;

/// The claims about a cause, and about each of two. Any other suspect gets one.
const CLAIMS_OF_ONE: usize = 4;
const CLAIMS_OF_TWO: usize = 2;
/// Less likely suspects are listed, but not argued.
const ARGUED: f64 = 0.1;
const MAX_STEPS: usize = 3;

pub fn conclude(
    case: &Case,
    coverage: &Coverage,
    shown: Shown,
    impact: Option<(Impact, Claim)>,
    mut last_run: Option<LastRun>,
    report: &mut Report,
) {
    let diagnosis = case.diagnosis;
    let is_cause = |rank: usize| rank == 0 || rank == 1 && diagnosis.has_second_cause;
    let most = if diagnosis.has_second_cause { CLAIMS_OF_TWO } else { CLAIMS_OF_ONE };
    let arguments: Vec<Argument> = (diagnosis.suspects.iter().enumerate())
        .map(|(rank, suspicion)| match rank {
            _ if is_cause(rank) => argue(case, suspicion, last_run.take(), most),
            _ if suspicion.probability >= ARGUED || rank == 1 && waits_for_second(case) => {
                argue(case, suspicion, None, 1)
            }
            _ => Argument::default(),
        })
        .collect();
    let first = diagnosis
        .suspects
        .first()
        .map(|first| Basis::Ranked { probability: first.probability, link: first.link });
    let sight = if shown.is_bad_throughout {
        Sight::Abnormal
    } else {
        coverage.sight(case, !shown.claims.is_empty())
    };
    (report.outcome, report.confidence) = decide(first, sight);
    let summary = headline(case, report.outcome, &arguments, &shown);
    (report.summary, report.summary_template) = (summary.text, Some(summary.template));

    report.next_steps = next_steps(case, report.outcome, &arguments);
    if report.outcome == Outcome::CauseFound {
        report.chain = hops(case, &diagnosis.suspects[0], &arguments[0]);
    }

    report.symptom = shown.symptom;
    report.claims.extend(shown.claims.into_iter().map(|claim| claim.claim(Role::Symptom)));
    for (suspicion, argument) in diagnosis.suspects.iter().zip(arguments) {
        let claims = argument
            .claims
            .iter()
            .map(|claim| add(&mut report.claims, claim.clone().claim(Role::Cause)))
            .collect();
        report.suspects.push(Suspect { claims, ..suspect(case, suspicion, &argument) });
    }
    for suspicion in &diagnosis.also_happening {
        // Its probability would be that of causing an alert which nobody raised.
        report
            .also_happening
            .push(Suspect { probability: None, ..suspect(case, suspicion, &Argument::default()) });
    }
    if matches!(report.outcome, Outcome::NoAnomaly | Outcome::CannotMeasure) {
        report.onset = None;
    } else {
        if let Some((impact, claim)) = impact {
            report.impact = impact;
            report.claims.push(claim);
        }
        report.claims.extend(ruled_out(case));
    }
    report.gaps = coverage.gaps(case);
    report.gaps.extend(diagnosis.suspects.first().and_then(|first| blind_spot(case, first)));
    report.gaps.extend(diagnosis.ended.map(|at| {
        format!(
            "symptom: it went away at about {}, and later data was left out of the ranking",
            clock(case.time(at))
        )
    }));
}

/// The claim's index. The symptom may be a suspect's proof too, and is said once.
fn add(claims: &mut Vec<Claim>, claim: Claim) -> usize {
    claims.iter().position(|known| known.text == claim.text).unwrap_or_else(|| {
        claims.push(claim);
        claims.len() - 1
    })
}

/// From the cause to the alert's subject.
fn hops(case: &Case, cause: &Suspicion, argument: &Argument) -> Vec<Hop> {
    let hop = |(entity, kind): (EntityId, Option<CauseKind>)| {
        let entity = case.telemetry.graph.entity(entity).clone();
        Hop { trouble: kind.map_or("", |kind| wording::trouble(kind, entity.kind)).to_owned(), entity }
    };
    let later = chain(case.telemetry, case.diagnosis, cause);
    let first = Hop { entity: cause.entity.clone(), trouble: argument.account.name.clone() };
    (!later.is_empty()).then_some(first).into_iter().chain(later.into_iter().map(hop)).collect()
}

/// A cause's own steps, and the first of a second cause's. With no cause, one for the best lead.
fn next_steps(case: &Case, outcome: Outcome, arguments: &[Argument]) -> Vec<NextStep> {
    let steps = |rank: usize| arguments.get(rank).map_or(&[][..], |argument| &argument.account.steps);
    let second = &steps(1)[..steps(1).len().min(usize::from(case.diagnosis.has_second_cause))];
    let hedged = |step: &NextStep| NextStep {
        text: format!("If the best lead is right: {}", step.text),
        ..step.clone()
    };
    match outcome {
        Outcome::CauseFound => {
            steps(0).iter().take(MAX_STEPS - second.len()).chain(second).cloned().collect()
        }
        _ => steps(0).iter().take(1).map(hedged).collect(),
    }
}

fn suspect(case: &Case, suspicion: &Suspicion, argument: &Argument) -> Suspect {
    let pairs = || argument.pairs.iter();
    let is_flag = suspicion.cohort.as_ref().is_some_and(|(_, cohort)| cohort.meaning() == Meaning::FlagKey);
    let detail =
        match pairs().map(|(key, value)| format!("{key} = {value}")).collect::<Vec<_>>().join(" and ") {
            _ if argument.claims.is_empty() => String::new(),
            marks if marks.is_empty() => detail(case, suspicion),
            marks => marks,
        };
    Suspect {
        service: case.telemetry.graph.entity(suspicion.id).as_service().map(str::to_owned),
        detail,
        probability: Some((suspicion.probability * 1000.0).round() / 1000.0),
        reasons: suspicion.reasons.clone(),
        targets: pairs().map(|(key, value)| if is_flag { key } else { value }).cloned().collect(),
        ..Suspect::new(
            suspicion.entity.clone(),
            if argument.is_starved { CauseKind::Saturation } else { suspicion.kind },
        )
    }
}

fn detail(case: &Case, suspicion: &Suspicion) -> String {
    let (lead, part) = &suspicion.findings[0];
    // To name one of several operations that suffer alike would send people to the wrong code.
    let is_widespread = suspicion.findings[1..]
        .iter()
        .any(|(other, _)| matches!(other.site(), Some(Site::Own { .. })) && other.is_like(lead));
    match &lead.sign {
        Sign::Errors { site, .. } | Sign::Latency { site, .. } => match site {
            Site::Own { operation } if !is_widespread && *part == Part::Site => label(operation),
            Site::Outside { .. } if *part == Part::Caller => case.name(lead.entity()).to_owned(),
            Site::Queue { queue } => label(case.name(*queue)),
            Site::Own { .. } | Site::Call { .. } | Site::Outside { .. } => String::new(),
        },
        Sign::Unconsumed { queue, .. } => label(case.name(*queue)),
        Sign::Missing { step, .. } | Sign::Repeated { step, .. } => label(&step.name),
        Sign::Log { template, .. } => label(template),
        Sign::Metric(shift) => proof::metric_name(case, &case.telemetry.tracks[shift.track]),
        Sign::Silent | Sign::LostTraffic => String::new(),
    }
}

/// Where sight ends, if the trail leads there.
fn blind_spot(case: &Case, suspicion: &Suspicion) -> Option<String> {
    let name = case.name(suspicion.id);
    match &suspicion.findings[0] {
        (Finding { sign: Sign::Silent, .. }, _) => {
            Some(format!("traces: {name} still answers, but its spans stopped"))
        }
        (lead, Part::Site) if matches!(lead.site(), Some(Site::Outside { .. })) => {
            Some(format!("traces: {name} sends none, so what happens inside it cannot be seen"))
        }
        _ => None,
    }
}
