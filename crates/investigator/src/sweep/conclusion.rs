//! The outcome by rule, the suspects with the claims they rest on, and the one-sentence summary.

use inquest_analysis::{Concern, Finding, Sign, Site, Suspicion, Trait, conventions::Meaning};
use inquest_core::{
    CauseKind, Claim, Confidence, Entity, Impact, Outcome, Report, Role, Suspect, format::clock,
};

use super::{
    Case,
    coverage::{Coverage, is_blinded},
    draft::label,
    proof,
    ruled_out::ruled_out,
    symptom::Felt,
};

/// The findings told for the first suspect. Each other suspect gets one.
const MAX_FINDINGS: usize = 3;
/// A rival this much lighter than the first suspect is listed, but not argued.
const ARGUED_SHARE: f64 = 0.5;

pub fn conclude(case: &Case, coverage: &Coverage, felt: Felt, impact: Vec<Claim>, report: &mut Report) {
    let diagnosis = case.diagnosis;
    report.gaps = coverage.gaps(case);
    report.outcome = outcome(case, coverage, &felt);
    report.confidence = match report.outcome {
        Outcome::CauseFound => diagnosis.confidence.unwrap_or_default(),
        Outcome::NoAnomaly => Confidence::Medium,
        Outcome::Inconclusive | Outcome::CannotMeasure => Confidence::Low,
    };
    report.symptom = felt.symptom;
    report.claims.extend(felt.claim);
    if matches!(report.outcome, Outcome::NoAnomaly | Outcome::CannotMeasure) {
        (report.onset, report.impact) = (None, Impact::default());
    } else {
        for (rank, suspicion) in diagnosis.suspects.iter().enumerate() {
            let is_argued = suspicion.weight >= ARGUED_SHARE * diagnosis.suspects[0].weight && rank < 3;
            let claims = if is_argued {
                claims(case, suspicion, if rank == 0 { MAX_FINDINGS } else { 1 })
            } else {
                Vec::new()
            };
            report.suspects.push(suspect(suspicion, (report.claims.len()..).take(claims.len()).collect()));
            report.claims.extend(claims);
        }
        report.claims.extend(impact);
        report.claims.extend(ruled_out(case));
        report.gaps.extend(diagnosis.suspects.first().and_then(blind_spot));
        report.gaps.extend(diagnosis.ended.map(|at| {
            format!(
                "symptom: it went away at about {}, and later data was left out of the ranking",
                clock(case.time(at))
            )
        }));
    }
    report.summary = summary(case, report, felt.bad_throughout);
}

fn outcome(case: &Case, coverage: &Coverage, felt: &Felt) -> Outcome {
    let diagnosis = case.diagnosis;
    if diagnosis.confidence.is_some() {
        Outcome::CauseFound
    } else if diagnosis.is_anomalous() || felt.bad_throughout {
        Outcome::Inconclusive
    } else if !coverage.saw_anything || !coverage.measured && diagnosis.suspects.is_empty() {
        Outcome::CannotMeasure
    } else if !coverage.measured
        || is_blinded(case)
        || felt.claim.is_none()
        || case.telemetry.concern == Concern::Secret && case.telemetry.lines.is_empty()
    {
        Outcome::Inconclusive
    } else {
        Outcome::NoAnomaly
    }
}

fn claims(case: &Case, suspicion: &Suspicion, most: usize) -> Vec<Claim> {
    let lead = &suspicion.findings[0];
    let mut told: Vec<&Finding> = Vec::new();
    for (index, finding) in suspicion.findings.iter().enumerate() {
        let is_news = told.iter().all(|other| !other.is_like(finding));
        let has_cohort = suspicion.cohort.as_ref().is_some_and(|(of, _)| *of == index);
        let is_firm = finding.is_clear()
            && finding.weight >= 0.3 * lead.weight
            && finding.distance(lead) <= lead.last_normal.abs();
        if index == 0 || has_cohort || told.len() < most && is_news && is_firm {
            told.push(finding);
        }
    }
    let mut claims: Vec<Claim> =
        told.into_iter().filter_map(|finding| proof::finding(case, finding)).collect();
    let cohort = suspicion.cohort.as_ref().map(|(_, cohort)| cohort);
    // Slack shows only the first few, and what marks the bad requests matters more than a second sign of them.
    let second = claims.len().min(1);
    claims.splice(second..second, cohort.and_then(|cohort| proof::cohort(case, &suspicion.service, cohort)));
    claims.extend(suspicion.surge.as_ref().and_then(|surge| proof::surge(case, &suspicion.service, surge)));
    let is_blamed = |novelty: &&inquest_analysis::Novelty| {
        cohort.is_some_and(|cohort| cohort.traits.contains(&novelty.what))
    };
    let change = suspicion.deploy.as_ref().or_else(|| case.diagnosis.novelties.iter().rfind(is_blamed));
    claims.extend(change.map(|change| proof::novelty(case, change, Role::Cause)));
    claims
}

fn suspect(suspicion: &Suspicion, claims: Vec<usize>) -> Suspect {
    let cohort = suspicion
        .cohort
        .iter()
        .flat_map(|(_, cohort)| &cohort.traits)
        .filter(|found| found.meaning != Meaning::Other);
    let mut traits: Vec<&Trait> = cohort.collect();
    if traits.is_empty() {
        traits.extend(
            suspicion
                .surge
                .iter()
                .map(|surge| &surge.tenant)
                .chain(suspicion.deploy.iter().map(|deploy| &deploy.what)),
        );
    }
    let pairs: Vec<String> =
        traits.iter().map(|found| format!("{} = {}", label(&found.key), label(&found.value))).collect();
    let targets = traits
        .iter()
        .map(|found| label(if found.meaning == Meaning::FlagKey { &found.key } else { &found.value }));
    let is_proven = !claims.is_empty();
    Suspect {
        detail: if !is_proven {
            String::new()
        } else if pairs.is_empty() {
            label(&detail(suspicion))
        } else {
            pairs.join(" and ")
        },
        targets: targets.filter(|_| is_proven).collect(),
        claims,
        ..Suspect::new(Entity::service(&suspicion.service), suspicion.kind)
    }
}

fn detail(suspicion: &Suspicion) -> String {
    let lead = &suspicion.findings[0];
    // To name one of several operations that suffer alike would send people to the wrong code.
    let is_widespread = suspicion.findings[1..].iter().any(|other| {
        matches!(other.site(), Some(Site::Own { .. }))
            && other.is_like(lead)
            && other.weight >= ARGUED_SHARE * lead.weight
    });
    match &lead.sign {
        Sign::Errors { site, .. } | Sign::Latency { site, .. } => match site {
            Site::Own { operation } if !is_widespread => operation.clone(),
            Site::Outside { peer, .. } => peer.clone(),
            Site::Own { .. } | Site::Call { .. } => String::new(),
        },
        Sign::Missing { step, .. } | Sign::Repeated { step, .. } => step.clone(),
        Sign::Log { template, .. } => template.clone(),
        Sign::Metric(shift) => proof::metric_name(shift.track.series),
        Sign::Silent { .. } => String::new(),
    }
}

/// Where sight ends, if the trail leads there.
fn blind_spot(suspicion: &Suspicion) -> Option<String> {
    let lead = &suspicion.findings[0];
    if let Some(Site::Outside { peer, .. }) = lead.site() {
        return Some(format!("traces: {} sends none, so what happens inside it cannot be seen", label(peer)));
    }
    let is_silent = matches!(lead.sign, Sign::Silent { .. });
    is_silent.then(|| format!("traces: {} still answers, but its spans stopped", suspicion.service))
}

fn summary(case: &Case, report: &Report, bad_throughout: bool) -> String {
    let alerting = case
        .gathered
        .alerting
        .as_deref()
        .filter(|_| report.claims.iter().any(|claim| claim.role == Role::Symptom));
    let alerting = alerting.unwrap_or("the service");
    let first = report.suspects.first().filter(|_| case.diagnosis.is_anomalous());
    match (report.outcome, first) {
        (Outcome::CauseFound, Some(cause)) => format!("{}.", sentence(cause)),
        (Outcome::CannotMeasure, _) => {
            "The telemetry for this alert cannot be seen, so there is no telling what is wrong.".to_owned()
        }
        (Outcome::NoAnomaly, _) => format!(
            "Nothing changed around the alert: {alerting} was measured, and behaves as it did before."
        ),
        (_, Some(likeliest)) if bad_throughout => format!(
            "Throughout the window {alerting} was in a bad way; the best lead is that {}.",
            lead(likeliest)
        ),
        (_, Some(likeliest)) if matches!(likeliest.kind, CauseKind::Dependency | CauseKind::Silent) => {
            format!("The trail leads out of sight: {}.", lead(likeliest))
        }
        (_, Some(likeliest)) => {
            format!("The evidence is too weak to name a cause; the best lead is that {}.", lead(likeliest))
        }
        (_, None) if bad_throughout => {
            format!("Throughout the window {alerting} was in a bad way, so there is no change to trace.")
        }
        (_, None) if case.diagnosis.symptom.is_some() => {
            format!("Something changed for {alerting}, but there is no suspect.")
        }
        (_, None) => "Nothing looks wrong, but too little could be seen to call it healthy.".to_owned(),
    }
}

fn sentence(suspect: &Suspect) -> String {
    let lead = lead(suspect);
    if lead.starts_with(&suspect.entity.name) {
        return lead;
    }
    let mut letters = lead.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

fn lead(suspect: &Suspect) -> String {
    let service = &suspect.entity.name;
    let detail = if suspect.detail.is_empty() { String::new() } else { format!(" (`{}`)", suspect.detail) };
    match suspect.kind {
        CauseKind::Deploy => format!("a new version of {service} is at fault{detail}"),
        CauseKind::Flag => format!("a feature flag in {service} is at fault{detail}"),
        CauseKind::Instance => format!("one instance of {service} is at fault{detail}"),
        CauseKind::Tenant => format!("one tenant's traffic is hurting {service}{detail}"),
        CauseKind::Down => format!("{service} has stopped answering"),
        CauseKind::Backlog
        | CauseKind::Restarts
        | CauseKind::Expiry
        | CauseKind::Overdue
        | CauseKind::Abnormal => inquest_core::wording::suspect(suspect),
        CauseKind::Dependency => format!("something that {service} depends on is failing or slow{detail}"),
        CauseKind::Saturation => format!("{service} is running out of a resource{detail}"),
        CauseKind::Network => {
            format!("calls wait on their way to or from {service}: its network is slow, or it stalls")
        }
        CauseKind::Slow => format!("{service} has become slow{detail}"),
        CauseKind::Errors => format!("the errors start in {service}{detail}"),
        CauseKind::Fanout => format!("{service} makes many more calls for each request{detail}"),
        CauseKind::Retries => format!("{service} keeps retrying failed calls{detail}"),
        CauseKind::Path => format!("requests leave their usual path at {service}"),
        CauseKind::Secret => format!("{service} is writing a secret to its logs"),
        CauseKind::Silent => format!("{service} has stopped sending telemetry"),
    }
}
