//! Enters the cluster's faults in the report, beside what the sweep found.

use inquest_analysis::rank::{Sight, decide, is_listed};
use inquest_cluster::{Candidate, Certainty, Diagnosis, Fault, Focus, Id, Kind, Relation, View};
use inquest_core::{CauseKind, Claim, Hop, Outcome, Report, Role, Suspect, revision_target, wording};
use inquest_sources::Session;

use super::{
    claims::{Told, claims, suspect, tell},
    precedence::{basis, outranks_sweep},
    recovery, summary,
};

const MAX_SUSPECTS: usize = 5;
const MAX_UNRELATED: usize = 5;
const MAX_STEPS: usize = 3;
/// What is left of a probability that the objects speak against. It is set so that none is still named.
const BELIED: f64 = 0.5;
const OF_LOAD: [CauseKind; 3] = [CauseKind::Saturation, CauseKind::Slow, CauseKind::Backlog];

pub async fn join<'a>(
    session: &Session,
    view: &View<'a>,
    focus: &Focus<'a>,
    diagnosis: Diagnosis<'a>,
    report: &mut Report,
) {
    let Diagnosis { mut candidates, mut unrelated } = diagnosis;
    if candidates.first().is_some_and(|first| outranks_sweep(first, report)) {
        candidates.truncate(
            candidates.iter().take(MAX_SUSPECTS).take_while(|its| is_listed(its.probability)).count().max(1),
        );
        lead(session, view, &candidates, report).await;
    } else {
        // An autoscaler at its limit is only a lead, until the sweep finds that very workload overloaded.
        let is_overloaded = report.cause().is_some_and(|cause| OF_LOAD.contains(&cause.kind));
        let is_worth_telling = |its: &Candidate| {
            its.fault.certainty > Certainty::Lead
                || is_overloaded
                    && its.relation == Relation::Located
                    && its.fault.kind == CauseKind::Saturation
        };
        for candidate in candidates.into_iter().filter(is_worth_telling).rev() {
            match candidate.relation {
                Relation::Located => support(tell(session, &candidate.fault).await, report),
                Relation::Subject | Relation::Dependency => unrelated.insert(0, candidate.fault),
            }
        }
        doubt_logs(view, report);
        add_rollout(session, view, report).await;
        add_standing(session, view, focus, report).await;
    }
    unrelated.iter().take(MAX_UNRELATED).for_each(|fault| report.also_happening.push(aside(session, fault)));
    if unrelated.len() > MAX_UNRELATED {
        report.gaps.push(format!(
            "kubernetes: {} more faults, unrelated to the alert, are not listed",
            unrelated.len() - MAX_UNRELATED
        ));
    }
    report.next_steps.truncate(MAX_STEPS);
}

/// Puts the cluster's candidates first. The sweep's suspects keep what probability is left.
async fn lead<'a>(session: &Session, view: &View<'a>, candidates: &[Candidate<'a>], report: &mut Report) {
    let first = &candidates[0];
    let located = report.cause().is_some() && first.relation != Relation::Subject;
    let swept_summary = summary::take(report).filter(|_| located);
    // The sweep's way to the subject, and its advice, hold only where the fault is in what it found.
    if !report.cause().is_some_and(|cause| cause.entity.name == first.fault.entity.name) {
        report.chain = chain(first);
        report.next_steps.clear();
    }
    let mut swept = std::mem::take(&mut report.suspects);
    (report.outcome, report.confidence) = decide(Some(basis(first)), Sight::Abnormal);

    for (rank, candidate) in candidates.iter().enumerate() {
        let Told { mut suspect, claims, steps } = tell(session, &candidate.fault).await;
        if rank == 0 {
            let is_named = report.outcome == Outcome::CauseFound;
            summary::begin(report, if is_named { "" } else { "No cause is certain; this is the best lead." });
            summary::extend(report, &claims[0].text, claims[0].template.as_ref());
            report.next_steps.splice(0..0, steps);
        }
        suspect.claims = add(report, claims);
        suspect.probability = Some(rounded(candidate.probability));
        if let Some(same) = swept.iter().position(|its| its.entity.name == suspect.entity.name) {
            let same = swept.remove(same);
            suspect.claims.extend(same.claims);
            suspect.reasons.extend(same.reasons);
            suspect.targets.extend(same.targets);
        }
        report.suspects.push(suspect);
    }
    summary::put_back(report, swept_summary);
    let left = 1.0 - candidates.iter().map(|its| its.probability).sum::<f64>();
    for (rank, suspect) in swept.into_iter().enumerate() {
        let probability = suspect.probability.map(|probability| rounded(probability * left));
        if report.suspects.len() < MAX_SUSPECTS && (rank == 0 && located || probability.is_none_or(is_listed))
        {
            report.suspects.push(Suspect { probability, ..suspect });
        }
    }
    // The sweep's claims are worded around its own onset, so that one stays.
    report.onset = report.onset.or(first.fault.since.filter(|since| report.window.contains(*since)));
    report.symptom = report.symptom.take().or_else(|| recovery::symptom(view, &first.fault));
    report
        .also_happening
        .retain(|other| other.entity != first.fault.entity || other.kind == CauseKind::Secret);
}

/// The objects show what needs the faulty one, but not how those fare.
fn chain(first: &Candidate) -> Vec<Hop> {
    let mut chain =
        Vec::from_iter(first.path.iter().map(|id| Hop { entity: id.entity(), trouble: String::new() }));
    chain.dedup();
    if let Some(cause) = chain.first_mut() {
        cause.trouble = wording::trouble(first.fault.kind, cause.entity.kind).to_owned();
    }
    if chain.len() > 1 { chain } else { Vec::new() }
}

/// Logs alone blame a service that could not be reached. If all its pods are well, the fault lies on the way there.
fn doubt_logs(view: &View, report: &mut Report) {
    let Some(cause) = report.cause().filter(|_| report.symptom.is_none()) else { return };
    let namespace = report.subject.scope.namespace.as_deref();
    if !view.is_belied(&cause.entity, namespace, &report.summary) {
        return;
    }
    (report.outcome, report.confidence) = decide(None, Sight::Abnormal);
    report.next_steps.clear();
    for probability in report.suspects.iter_mut().filter_map(|suspect| suspect.probability.as_mut()) {
        *probability = rounded(*probability * BELIED);
    }
    let swept = summary::take(report);
    summary::begin(
        report,
        "No cause is certain: calls fail to connect although the pods are ready, so check the network.",
    );
    summary::put_back(report, swept);
}

/// The sweep's cause stands, and the objects have something to add about it.
fn support(Told { claims, steps, .. }: Told, report: &mut Report) {
    summary::extend(report, &claims[0].text, claims[0].template.as_ref());
    let added = add(report, claims);
    report.suspects[0].claims.extend(added);
    report.next_steps.extend(steps);
}

/// Says what the rollout changed, where one of the sweep's cause came shortly before the trouble.
async fn add_rollout(session: &Session, view: &View<'_>, report: &mut Report) {
    let Some(cause) = report.cause() else { return };
    let rollout = view.rollout(&cause.entity, report.subject.scope.namespace.as_deref());
    let Some(rollout) = rollout.filter(|its| report.window.start <= its.at && its.at <= report.subject.at)
    else {
        return;
    };
    let is_blamed = cause.kind == CauseKind::Deploy;
    let claims = claims(session, "revisions", rollout.workload, &[&rollout.statement], Role::Cause).await;
    if is_blamed {
        summary::extend(report, &claims[0].text, claims[0].template.as_ref());
        report.next_steps.insert(0, rollout.undo);
        report.suspects[0].targets.push(revision_target(rollout.revision));
    }
    let added = add(report, claims);
    report.suspects[0].claims.extend(added);
}

/// With no fault to tell, how ready the subject is. That is not the alert's own measure, so it proves no health.
async fn add_standing<'a>(session: &Session, view: &View<'a>, focus: &Focus<'a>, report: &mut Report) {
    let Some(standing) = view.standing(focus).filter(|_| report.cause().is_none()) else { return };
    let about = Id::new(Kind::Namespace, "", report.subject.scope.namespace.as_deref().unwrap_or_default());
    let claims = claims(session, "readiness", about, &[&standing], Role::RuledOut).await;
    if report.outcome == Outcome::CannotMeasure {
        (report.outcome, report.confidence) = decide(None, Sight::Incomplete);
        summary::begin(
            report,
            "The cluster's objects show no cause, and the alert's own measure cannot be seen.",
        );
        summary::extend(report, &claims[0].text, claims[0].template.as_ref());
    }
    add(report, claims);
}

/// What is also happening is not audited, so its detail is the whole headline.
fn aside(session: &Session, fault: &Fault) -> Suspect {
    let detail = crate::sentence::message(&session.redactor().text(&fault.headline.to_string()));
    Suspect { detail, ..suspect(fault) }
}

/// The claims' indexes.
fn add(report: &mut Report, claims: Vec<Claim>) -> Vec<usize> {
    let first = report.claims.len();
    report.claims.extend(claims);
    (first..report.claims.len()).collect()
}

fn rounded(probability: f64) -> f64 {
    (probability * 1000.0).round() / 1000.0
}
