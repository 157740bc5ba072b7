//! The outcome, and the suspects with the claims that they rest on.

use std::mem::{Discriminant, discriminant};

use inquest_analysis::{
    Suspicion,
    conventions::Meaning,
    detect::{Finding, Movement, Part, Pointer, Sign, Site},
    rank::{Basis, Sight, decide},
};
use inquest_core::{CauseKind, Claim, Impact, Outcome, Report, Role, Statistic, Suspect, format::clock};

use super::{
    Case,
    coverage::Coverage,
    headline::{headline, waits_for_second},
    proof::{self, Labels},
    ruled_out::ruled_out,
    symptom::Shown,
};
use crate::sentence::{Sentence, label, name};

/// The findings told for a cause. Each other suspect gets one.
const MAX_FINDINGS: usize = 3;
/// Less likely suspects are listed, but not argued.
const ARGUED: f64 = 0.1;

/// The case against one suspect.
#[derive(Default)]
pub struct Argument {
    claims: Vec<Sentence>,
    /// The key and value of each thing that marks the fault: a version, flags, an instance or a tenant.
    pairs: Vec<(String, String)>,
    /// The same, in words.
    pub marks: Option<Sentence>,
    pub gists: Vec<Sentence>,
    /// A resource that one of its findings is about.
    pub short_of: Option<Sentence>,
}

pub fn conclude(
    case: &Case,
    coverage: &Coverage,
    shown: Shown,
    impact: Option<(Impact, Claim)>,
    report: &mut Report,
) {
    let diagnosis = case.diagnosis;
    let is_cause = |rank: usize| rank == 0 || rank == 1 && diagnosis.has_second_cause;
    let arguments: Vec<Argument> = (diagnosis.suspects.iter().enumerate())
        .map(|(rank, suspicion)| match rank {
            _ if is_cause(rank) => argue(case, suspicion, MAX_FINDINGS),
            _ if suspicion.probability >= ARGUED || rank == 1 && waits_for_second(case) => {
                argue(case, suspicion, 1)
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

fn argue(case: &Case, suspicion: &Suspicion, most: usize) -> Argument {
    let mut argument = Argument::default();
    let mut told: Vec<&Finding> = Vec::new();
    // After the lead comes what happened inside the entity, and last the metrics that only repeat its spans.
    let is_echo = |finding| case.telemetry.track(finding).is_some_and(|track| track.is_of_requests());
    let mut findings: Vec<_> = suspicion.findings.iter().enumerate().collect();
    findings[1..].sort_by_key(|(_, (finding, _))| match &finding.sign {
        Sign::Errors { .. } => 0,
        Sign::Metric(_) if is_echo(finding) || case.telemetry.kind(finding) == CauseKind::Abnormal => 3,
        Sign::Metric(_) => 1,
        _ => 2,
    });
    let in_spans = findings.iter().any(|(_, (finding, _))| finding.sampled.is_some());
    for (index, (finding, part)) in findings {
        let repeats = |other: &&Finding| topic(case, other) == topic(case, finding);
        let has_cohort = suspicion.cohort.as_ref().is_some_and(|(of, _)| *of == index);
        if !has_cohort && (told.len() >= most || told.iter().any(repeats)) {
            continue;
        }
        let Some(proof) = proof::finding(case, finding, &Pointer::new(suspicion.id, *part)) else { continue };
        told.push(finding);
        argument.claims.push(proof.claim);
        argument.claims.extend((*part == Part::Place).then(|| proof::placement(case, finding, suspicion.id)));
        // A log line often repeats the span's message, or the span's message the line.
        let is_said = |gist: &Sentence| {
            let (new, old) = (
                gist.template.labels().last(),
                argument.gists.iter().flat_map(|said| said.template.labels()),
            );
            new.is_some_and(|new| {
                old.filter(|old| old.contains(' ')).any(|old| old.contains(new) || new.contains(old))
            })
        };
        let is_log = matches!(finding.sign, Sign::Log { .. });
        // The chart shows the rule's own measure.
        let is_charted = case.telemetry.track(finding).is_some_and(|track| proof::is_rule(case, track))
            && suspicion.findings.len() > 1;
        let has_ended = finding.shift().is_some_and(|shift| shift.movement == Movement::Ended);
        let is_hearsay = is_log && *part == Part::Mentioned;
        let adds_nothing =
            index > 0 && in_spans && (is_echo(finding) || has_ended || is_hearsay) || is_charted;
        let gist = proof.gist.filter(|gist| !adds_nothing && (!is_log || !is_said(gist)));
        argument.gists.extend(gist);
        argument.short_of = argument.short_of.take().or(topic(case, finding).2.map(name));
    }
    // Slack shows only the first few, and what marks the bad requests matters more than a second sign of them.
    let second = argument.claims.len().min(1);
    let reason = reason(case, suspicion, &mut argument.pairs);
    argument.claims.splice(second..second, reason);
    let pairs = argument.pairs.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    argument.marks = (!argument.pairs.is_empty()).then(|| proof::traits(&mut Labels::default(), pairs));
    argument
}

/// What a finding says, as far as a second of the same would add nothing: the kind of sign and of trouble, the
/// resource, and whether it can tell how long is left.
fn topic<'c>(
    case: &'c Case,
    finding: &Finding,
) -> (Discriminant<Sign>, Option<CauseKind>, Option<&'c str>, bool) {
    let track = case.telemetry.track(finding);
    let has_end = track.is_some_and(|track| {
        track.limit.is_some()
            || track.series.statistic == Statistic::Value
                && finding.onset.is_none()
                && !proof::is_rule(case, track)
    });
    (
        discriminant(&finding.sign),
        track.map(|_| case.telemetry.kind(finding)),
        track.and_then(|track| track.meaning.of.as_deref()),
        has_end,
    )
}

/// The claims about why it went wrong. Adds what they name to `pairs`.
fn reason(case: &Case, suspicion: &Suspicion, pairs: &mut Vec<(String, String)>) -> Vec<Sentence> {
    let mut claims = Vec::new();
    if let Some((index, cohort)) = &suspicion.cohort
        && let Some(claim) = proof::cohort(case, &suspicion.findings[*index].0, cohort)
    {
        claims.push(claim);
        let traits = cohort.traits.iter().filter(|found| found.meaning != Meaning::Other);
        pairs.extend(traits.map(|found| (label(&found.key), label(&found.value))));
    }
    if let Some(surge) = &suspicion.surge {
        claims.push(proof::surge(case, surge));
        pairs.extend(pairs.is_empty().then(|| (label(&surge.key), label(&surge.tenant))));
    }
    let is_marked = |key: &str, value: &str| pairs.contains(&(label(key), label(value)));
    let mut own = case.diagnosis.changes.iter().filter(|change| change.entity == suspicion.id);
    let marked = own.rfind(|change| change.key.as_ref().is_some_and(|key| is_marked(key, &change.value)));
    if let Some(change) = marked.or(suspicion.change.as_ref()) {
        claims.push(proof::change(case, change));
        let is_blamed = pairs.is_empty() && matches!(suspicion.kind, CauseKind::Deploy | CauseKind::Flag);
        pairs.extend(change.key.as_ref().filter(|_| is_blamed).map(|key| (label(key), label(&change.value))));
    }
    claims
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
        ..Suspect::new(suspicion.entity.clone(), suspicion.kind)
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
