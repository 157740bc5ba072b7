//! The case against one suspect: the few claims that matter, and what they say happened.

use std::mem::{Discriminant, discriminant};

use inquest_analysis::{
    Suspicion,
    conventions::Meaning,
    detect::{Change, Finding, Movement, Part, Pointer, Sign},
    particulars::Particulars,
};
use inquest_core::{CauseKind, ChangeKind, Statistic};

use super::{
    Case,
    job::LastRun,
    mechanism::{Account, account},
    proof::{self, Labels, Proof, particulars},
};
use crate::sentence::{Sentence, label};

#[derive(Default)]
pub struct Argument {
    pub claims: Vec<Sentence>,
    /// The key and value of each thing that marks the fault: a version, flags, an instance or a tenant.
    pub pairs: Vec<(String, String)>,
    /// The same, in words.
    pub marks: Option<Sentence>,
    /// The parts of the claims that are worth a place in the headline, best first.
    pub gists: Vec<Sentence>,
    pub account: Account,
    /// Whether its slowness comes with a neighbour that takes its host.
    pub is_starved: bool,
}

/// Further findings are told only while there are fewer claims than `most`.
pub fn argue(case: &Case, suspicion: &Suspicion, last_run: Option<LastRun>, most: usize) -> Argument {
    let mut seen = Particulars::of(case.telemetry, case.diagnosis, suspicion);
    seen.situation.signs.extend(last_run.as_ref().map(|run| run.sign.to_owned()));
    let is_starved = seen.hog.is_some();
    let mut argument = Argument { is_starved, ..Argument::default() };
    let reasons = reasons(case, suspicion, &seen, &mut argument.pairs);
    let particulars = particulars(case, suspicion, &seen, last_run, most);
    let findings = findings(case, suspicion, &seen, most.saturating_sub(reasons.len() + particulars.len()));

    let (telling, others): (Vec<_>, Vec<_>) = particulars.iter().partition(|(is_telling, _)| *is_telling);
    let proofs =
        telling.iter().map(|(_, proof)| proof).chain(&findings).chain(others.iter().map(|(_, proof)| proof));
    for gist in proofs.filter_map(|proof| proof.gist.clone()) {
        if !repeats(&gist, &argument.gists) {
            argument.gists.push(gist);
        }
    }
    // Slack shows only the first few, and why it happened matters more than a second sign of it.
    let mut findings = findings.into_iter().map(|proof| proof.claim);
    let particulars = particulars.into_iter().map(|(_, proof)| proof.claim);
    argument.claims = findings.next().into_iter().chain(reasons).chain(particulars).chain(findings).collect();
    let pairs = argument.pairs.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    argument.marks = (!argument.pairs.is_empty()).then(|| proof::traits(&mut Labels::default(), pairs));
    let mark = argument.pairs.first().map(|(_, value)| value.as_str());
    argument.account = account(case, suspicion, &seen, &argument.claims, mark);
    argument
}

/// A log line often repeats the span's message, or the span's message the line.
fn repeats(gist: &Sentence, said: &[Sentence]) -> bool {
    let mut said = said.iter().flat_map(|said| said.template.labels());
    let is_alike = |old: &str, new: &str| {
        old.contains(' ') && new.contains(' ') && (old.contains(new) || new.contains(old))
    };
    gist.template.labels().last().is_some_and(|new| said.any(|old| is_alike(old, new)))
}

/// Each with whether it says more than the findings do.
fn particulars(
    case: &Case,
    suspicion: &Suspicion,
    seen: &Particulars,
    last_run: Option<LastRun>,
    most: usize,
) -> Vec<(bool, Proof)> {
    let mechanism = case.telemetry.catalog.mechanisms(&seen.situation).next();
    let rests_on =
        |sign: &str| mechanism.is_some_and(|mechanism| mechanism.signs.iter().any(|own| own == sign));
    let (id, (lead, part)) = (suspicion.id, &suspicion.findings[0]);
    let remark =
        seen.remark.as_ref().filter(|remark| rests_on(&remark.class.class) || remark.class.unreachable);
    let producer =
        case.telemetry.sending(id, lead).filter(|_| *part == Part::Caller).map(|rates| (id, rates));
    let is_queued = case.telemetry.queue_of(lead).is_some();
    let flow = seen.flow.filter(|flow| is_queued || flow.has_stopped());
    let proofs = [
        seen.usage.as_ref().map(|usage| (rests_on(usage.resource), particulars::usage(case, id, usage))),
        seen.address.as_ref().map(|address| (true, particulars::address(case, id, address))),
        seen.hog.and_then(|hog| particulars::hog(case, hog)).map(|proof| (true, proof)),
        seen.redelivery.as_ref().map(|redelivery| (true, particulars::redelivery(case, id, redelivery))),
        flow.map(|flow| {
            (is_queued && !rests_on("stopped consumer"), particulars::flow(case, &flow, producer))
        }),
        last_run.filter(|run| rests_on(run.sign)).map(|run| (true, run.proof)),
        seen.statement.as_ref().map(|statement| {
            let (Proof { claim, gist }, is_it) =
                (particulars::statement(case, id, statement), rests_on("slow statement"));
            (is_it, Proof { claim, gist: gist.filter(|_| is_it) })
        }),
        remark.map(|remark| (false, particulars::remark(case, remark))),
    ];
    // A lesser suspect gets only what its headline rests on.
    proofs.into_iter().flatten().filter(|(is_telling, _)| *is_telling || most > 1).collect()
}

/// The lead always, and the finding that a cohort marks.
fn findings(case: &Case, suspicion: &Suspicion, seen: &Particulars, most: usize) -> Vec<Proof> {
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
    let has_error = findings.iter().any(|(_, (finding, _))| matches!(finding.sign, Sign::Errors { .. }));
    let own_hog = seen.hog.filter(|hog| hog.entity() == suspicion.id);
    let mut told: Vec<_> = own_hog.into_iter().map(|hog| topic(case, hog)).collect();
    let mut proofs = Vec::new();
    for (index, (finding, part)) in findings {
        let has_cohort = suspicion.cohort.as_ref().is_some_and(|(of, _)| *of == index);
        // An error's log line, and the steps that it cut short, only tell the error again.
        let is_retold = match finding.sign {
            Sign::Log { .. } if *part == Part::Mentioned => in_spans,
            Sign::Log { .. } => has_error && case.telemetry.requests.traces_service(suspicion.id),
            Sign::Missing { .. } => has_error,
            _ => false,
        };
        let is_flat = finding.shift().is_some_and(|shift| {
            matches!(shift.movement, Movement::Rose | Movement::Fell)
                && shift.levels()[0] == shift.levels()[1]
        });
        let has_ended = finding.shift().is_some_and(|shift| shift.movement == Movement::Ended);
        let adds_nothing = index > 0 && in_spans && (is_echo(finding) || has_ended);
        let is_news = !told.contains(&topic(case, finding)) && (index == 0 || !is_retold && !is_flat);
        let is_wanted = proofs.len() < most.max(1) && is_news;
        if !has_cohort && !is_wanted {
            continue;
        }
        let Some(mut proof) = proof::finding(case, finding, &Pointer::new(suspicion.id, *part)) else {
            continue;
        };
        let said: Vec<Sentence> = proofs.iter().filter_map(|proof: &Proof| proof.gist.clone()).collect();
        if matches!(finding.sign, Sign::Log { .. })
            && proof.gist.as_ref().is_some_and(|gist| repeats(gist, &said))
        {
            continue;
        }
        told.push(topic(case, finding));
        if *part == Part::Place {
            proof.claim =
                Sentence::join("{} {}", [proof.claim, proof::placement(case, finding, suspicion.id)]);
        }
        // The chart shows the rule's own measure.
        let is_charted = case.telemetry.track(finding).is_some_and(|track| proof::is_rule(case, track))
            && suspicion.findings.len() > 1;
        proof.gist = proof.gist.filter(|_| !adds_nothing && !is_charted);
        proofs.push(proof);
    }
    proofs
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
fn reasons(
    case: &Case,
    suspicion: &Suspicion,
    seen: &Particulars,
    pairs: &mut Vec<(String, String)>,
) -> Vec<Sentence> {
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
    let is_news =
        |change: &&Change| (suspicion.kind, change.kind) != (CauseKind::Restarts, ChangeKind::Restart);
    let marked = own.rfind(|change| change.key.as_ref().is_some_and(|key| is_marked(key, &change.value)));
    if let Some(change) = marked.or(suspicion.change.as_ref().filter(is_news)) {
        claims.push(proof::change(case, change, seen.version.as_deref()));
        let is_blamed = pairs.is_empty() && matches!(suspicion.kind, CauseKind::Deploy | CauseKind::Flag);
        pairs.extend(change.key.as_ref().filter(|_| is_blamed).map(|key| (label(key), label(&change.value))));
    }
    claims
}
