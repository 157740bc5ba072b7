//! The whole analysis in order: the symptom, the findings, the ranking and the suspects.

use inquest_core::CauseKind;

use crate::{
    Suspicion, Target, Telemetry,
    detect::{self, Change, FAILING_SHARE, Finding, standing_errors, tenant_surge},
    rank::{Contest, Context, Model, Ranked},
    requests::{NodeId, SampleKind},
    stats::Share,
};

/// Trouble elsewhere is mentioned if, on its own, it would be this likely a cause.
const WORTH_MENTIONING: f64 = 0.9;
const MAX_MENTIONED: usize = 3;

pub struct Diagnosis {
    /// What the alert's subject showed, where that is clear.
    pub symptom: Option<Finding>,
    /// What the rule's own measure did, where it is abnormal.
    pub breach: Option<Finding>,
    /// Likeliest first.
    pub suspects: Vec<Suspicion>,
    /// Whether the second suspect is a cause of its own.
    pub has_second_cause: bool,
    /// Trouble that is not about the alert.
    pub also_happening: Vec<Suspicion>,
    /// Everything that changed, whoever is to blame.
    pub findings: Vec<Finding>,
    pub changes: Vec<Change>,
    /// Nothing changed within the window, because much was failing from its start.
    pub failing_throughout: bool,
    /// When the symptom went away, if it did.
    pub ended: Option<f64>,
    /// The sampled spans by which requests entered the alert's service.
    pub entries: Vec<NodeId>,
    /// What was ranked, which is also what the model is fitted on.
    pub contest: Contest,
}

pub fn diagnose(telemetry: &Telemetry, model: &Model) -> Diagnosis {
    let requests = &telemetry.requests;
    let in_requests =
        |until| telemetry.is_about_requests().then(|| telemetry.request_symptom(until)).flatten();
    let ended = [0.0, telemetry.live_at]
        .into_iter()
        .find_map(|until| telemetry.end_of(&in_requests(Some(until)).filter(Finding::is_clear)?));
    let (felt, breach) = (in_requests(ended), telemetry.breach());

    let (entries, fair) =
        (telemetry.entries(None), telemetry.nodes(ended, |kind| kind != SampleKind::Harmed));
    let mut findings = detect::findings(telemetry, ended);
    let is_failing = Share::of(entries.iter().map(|id| requests.nodes[*id].failed)).rate() >= FAILING_SHARE;
    let failing_throughout = is_failing
        && !felt.as_ref().is_some_and(Finding::is_clear)
        && findings.iter().all(|finding| telemetry.kind(finding) != CauseKind::Errors);
    if failing_throughout {
        findings.extend(standing_errors(requests, &fair));
    }
    let own = telemetry.series().filter(|(_, track)| {
        telemetry.target == Target::Entity(track.owner) || !telemetry.is_about_requests()
    });
    let standing =
        own.filter_map(|(id, track)| detect::standing(id, track, telemetry.alert.as_second() as f64));
    findings
        .extend(standing.filter(|finding| telemetry.concerns(finding.entity()) && telemetry.fits(finding)));
    findings.extend(breach.clone());

    let symptom = symptom(telemetry, felt.as_ref(), breach.as_ref().and(findings.last()), &findings);
    let changes = detect::changes(telemetry);
    let context = Context::new(telemetry, &findings, symptom, &changes);
    let (contest, surge) = (context.contest(true), tenant_surge(requests, &fair));
    let ranking = contest.rank(model);
    let suspicion = |ranked: &Ranked| {
        Suspicion::new(&context, &contest.candidates[ranked.candidate], *ranked, model, surge.as_ref())
    };
    let suspects: Vec<_> = ranking.suspects().iter().map(suspicion).collect();
    let mut also_happening = also_happening(&context, model);
    also_happening.retain(|other| {
        other.kind == CauseKind::Secret || suspects.iter().all(|suspect| suspect.id != other.id)
    });
    also_happening.truncate(MAX_MENTIONED);
    drop(context);
    Diagnosis {
        symptom: symptom.filter(|symptom| symptom.is_clear()).cloned(),
        has_second_cause: ranking.has_second_cause && suspects.len() > 1,
        breach,
        suspects,
        also_happening,
        changes,
        failing_throughout,
        ended,
        entries,
        contest,
        findings,
    }
}

/// Spans say which requests were harmed, so they come first for an alert about requests. Then comes what the rule
/// itself watches, and then whatever else the subject shows.
fn symptom<'f>(
    telemetry: &Telemetry,
    felt: Option<&'f Finding>,
    breach: Option<&'f Finding>,
    findings: &'f [Finding],
) -> Option<&'f Finding> {
    let (guess, felt) = (felt, felt.filter(|felt| felt.is_clear()));
    let watches_requests =
        breach.and_then(|breach| telemetry.track(breach)).is_none_or(|track| track.is_of_requests());
    let in_spans = felt.filter(|felt| felt.sampled.is_some() && telemetry.fits(felt) && watches_requests);
    let own = || {
        let is_plain = |own: &&Finding| {
            !telemetry.is_about_requests()
                || telemetry.concern != inquest_catalog::Concern::Unknown
                || own.onset.is_none()
        };
        telemetry
            .own_symptom(findings)
            .filter(is_plain)
            .filter(|own| own.site().is_none() || !telemetry.is_about_requests())
    };
    let is_normal = telemetry.measure.is_some_and(|(_, measure)| !measure.is_proxy);
    in_spans
        .or(breach)
        .or_else(|| felt.filter(|felt| telemetry.fits(felt)).or_else(own).or(guess).filter(|_| !is_normal))
}

/// Each entity is judged on its own here, since they do not compete to explain anything. Secrets are always told.
fn also_happening(context: &Context, model: &Model) -> Vec<Suspicion> {
    let mut found = Vec::new();
    for mut candidate in context.contest(false).candidates {
        let finding = |lead: usize| &context.findings[context.leads[lead].finding];
        let is_secret = |lead: usize| context.telemetry.kind(finding(lead)) == CauseKind::Secret;
        let has_secret = candidate.leads.iter().any(|lead| is_secret(lead.lead));
        candidate.leads.retain(|lead| is_secret(lead.lead) == has_secret && finding(lead.lead).is_clear());
        let alone =
            Contest { candidates: vec![candidate], none: vec![(crate::rank::Feature::NoSymptom, 1.0)] };
        let ranked = alone
            .compete(model)
            .ranked
            .pop()
            .filter(|ranked| has_secret || ranked.probability >= WORTH_MENTIONING);
        found.extend(ranked.map(|ranked| Suspicion::new(context, &alone.candidates[0], ranked, model, None)));
    }
    found.sort_by(|a, b| {
        (b.kind == CauseKind::Secret)
            .cmp(&(a.kind == CauseKind::Secret))
            .then(b.probability.total_cmp(&a.probability))
    });
    found
}
