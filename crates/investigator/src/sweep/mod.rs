//! The sweep: what a good engineer always asks, asked by code, and written up as claims.

mod conclusion;
mod coverage;
mod draft;
mod gather;
mod impact;
mod metric_plan;
mod proof;
mod ruled_out;
mod sampling;
mod symptom;
mod views;

use std::collections::BTreeSet;

pub use inquest_analysis::conventions::Business;
use inquest_analysis::{Concern, Diagnosis, Telemetry, diagnose};
use inquest_core::{Data, Evidence, EvidenceId, Observation, Period, REPORT_FORMAT, Report, Subject};
use inquest_sources::Session;
use jiff::{SignedDuration, Timestamp};

use self::{coverage::Coverage, gather::Gathered};

/// A result with more rows stays out of the report unless a claim cites it.
const MAX_UNCITED_ROWS: usize = 200;

/// An unaudited draft with its evidence. Leaves the session split at the onset.
pub async fn sweep(session: &Session, subject: &Subject, business: &Business) -> Report {
    let labels = subject.labels.iter().filter(|(name, _)| !name.contains("service")).map(|(_, value)| value);
    let texts = [&subject.title].into_iter().chain(labels).chain(subject.annotations.get("summary"));
    let concern = Concern::of(texts.map(String::as_str));
    let (gathered, recorded_changes) =
        futures::join!(gather::gather(session, subject, concern), session.changes());
    let telemetry = gathered.telemetry(subject, business, concern);
    let diagnosis = diagnose(&telemetry);
    let case = Case { session, subject, gathered: &gathered, telemetry: &telemetry, diagnosis: &diagnosis };

    let coverage = Coverage::of(&case);
    let onset = case.onset();
    session.split_at(onset.unwrap_or_else(|| case.time(coverage.first_seen / 4.0)));
    let (felt, (impact, impact_claims)) = futures::join!(symptom::felt(&case), impact::impact(&case));
    let mut report = Report {
        format: REPORT_FORMAT,
        subject: subject.clone(),
        window: session.window().range(Period::Window),
        onset,
        services: gathered.services.iter().cloned().collect(),
        changes: views::changes(&case, recorded_changes),
        calls: views::calls(&case),
        example: views::example(&case),
        impact,
        ..Report::default()
    };
    conclusion::conclude(&case, &coverage, felt, impact_claims, &mut report);
    attach_evidence(&mut report, session);
    report
}

/// Puts all of the session's evidence in the report: whole where a claim cites it or it is small.
pub fn attach_evidence(report: &mut Report, session: &Session) {
    let cited: BTreeSet<EvidenceId> =
        report.claims.iter().flat_map(|claim| claim.evidence.iter().copied()).collect();
    let for_report = |evidence: &Evidence| {
        let is_kept = |data: &Data| {
            matches!(data, Data::Table(_))
                && (cited.contains(&evidence.id) || data.rows() <= MAX_UNCITED_ROWS)
        };
        let omitted = |data: &Data| Data::Omitted { rows: data.rows() };
        let observation = match &evidence.observation {
            Observation::Complete { result } if !is_kept(result) => {
                Observation::Complete { result: omitted(result) }
            }
            Observation::Partial { result, reason } if !is_kept(result) => {
                Observation::Partial { result: omitted(result), reason: reason.clone() }
            }
            whole => whole.clone(),
        };
        Evidence {
            observation,
            source: evidence.source.clone(),
            query: evidence.query.clone(),
            link: evidence.link.clone(),
            ..*evidence
        }
    };
    report.evidence = session.evidence().iter().map(|evidence| for_report(evidence)).collect();
}

/// What the parts of the write-up share.
struct Case<'a> {
    session: &'a Session,
    subject: &'a Subject,
    gathered: &'a Gathered,
    telemetry: &'a Telemetry<'a>,
    diagnosis: &'a Diagnosis<'a>,
}

impl Case<'_> {
    /// The analysis counts seconds from the alert.
    fn time(&self, seconds: f64) -> Timestamp {
        let time = self.gathered.alert.checked_add(SignedDuration::from_secs_f64(seconds));
        time.unwrap_or(self.gathered.alert)
    }

    /// The first sign of the first suspect or of the symptom, in seconds from the alert.
    fn began(&self) -> Option<f64> {
        let lead = self.diagnosis.lead().filter(|_| !self.diagnosis.failing_throughout);
        let signs: Vec<_> = lead.into_iter().chain(&self.diagnosis.symptom).collect();
        // Of two signs, the one that changed between closer moments dates it better.
        let sharpest =
            signs.iter().min_by(|a, b| (a.onset - a.last_normal).total_cmp(&(b.onset - b.last_normal)))?;
        let agreeing = signs.iter().filter(|sign| sign.distance(sharpest) <= 0.25 * sharpest.onset.abs());
        agreeing.map(|sign| sign.onset).min_by(f64::total_cmp)
    }

    fn onset(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.time(self.began()?).as_second()).ok()
    }
}
