//! The sweep: what a good engineer always asks, asked by code, and written up as claims.

mod argument;
mod conclusion;
mod coverage;
mod gather;
mod headline;
mod impact;
mod job;
mod logs;
mod mechanism;
mod metric_plan;
mod onset;
mod proof;
mod ruled_out;
mod sampling;
mod symptom;
mod views;

use std::collections::BTreeSet;

pub use inquest_analysis::conventions::Business;
use inquest_analysis::{
    Diagnosis, Telemetry, diagnose,
    graph::EntityId,
    rank::{Contest, Model},
};
use inquest_catalog::Catalog;
use inquest_core::{EntityKind, Period, REPORT_FORMAT, Report, Subject};
use inquest_sources::Session;
use jiff::{SignedDuration, Timestamp};

use self::{coverage::Coverage, gather::Gathered};
pub use crate::evidence::attach_evidence;

/// An unaudited draft with its evidence. Leaves the session split at the onset.
pub async fn sweep(session: &Session, subject: &Subject, catalog: &Catalog, business: &Business) -> Report {
    let gathered = gather::gather(session, subject, catalog).await;
    let telemetry = Telemetry::new(gathered.observed(subject), catalog, business);
    let diagnosis = diagnose(&telemetry, Model::fitted());
    let case = Case { session, subject, gathered: &gathered, telemetry: &telemetry, diagnosis: &diagnosis };

    let coverage = Coverage::of(&case);
    let onset = case.onset();
    // With no onset, the last quarter of the data before the alert is compared with the rest.
    session.split_at(onset.unwrap_or_else(|| case.time(coverage.first_seen / 4.0)));
    diagnosis.ended.into_iter().for_each(|end| session.end_at(case.time(end.floor() + 1.0)));
    // One after the other, so that evidence is numbered the same whichever answer comes first.
    let shown = symptom::shown(&case).await;
    let impact = impact::impact(&case).await;
    let last_run = job::last_run(&case).await;
    let services = telemetry.graph.ids().map(|id| telemetry.graph.entity(id));
    let services = services.filter(|entity| entity.kind != EntityKind::Namespace).map(|entity| &entity.name);
    let services: BTreeSet<&String> =
        services.chain(&gathered.services).filter(|name| !name.is_empty()).collect();
    let mut report = Report {
        format: REPORT_FORMAT,
        subject: subject.clone(),
        window: session.window().range(Period::Window),
        onset,
        services: services.into_iter().cloned().collect(),
        changes: views::changes(&case),
        calls: views::calls(&case),
        example: views::example(&case),
        ..Report::default()
    };
    conclusion::conclude(&case, &coverage, shown, impact, last_run, &mut report);
    attach_evidence(&mut report, session);
    report
}

/// The candidates and features that the sweep would rank, for fitting the model.
pub async fn contest(session: &Session, subject: &Subject, catalog: &Catalog) -> Contest {
    let gathered = gather::gather(session, subject, catalog).await;
    let telemetry = Telemetry::new(gathered.observed(subject), catalog, &Business::default());
    diagnose(&telemetry, Model::fitted()).contest
}

/// What the parts of the write-up share.
struct Case<'a> {
    session: &'a Session,
    subject: &'a Subject,
    gathered: &'a Gathered,
    telemetry: &'a Telemetry<'a>,
    diagnosis: &'a Diagnosis,
}

impl Case<'_> {
    fn name(&self, entity: EntityId) -> &str {
        self.telemetry.graph.name(entity)
    }

    /// The analysis counts seconds from the alert.
    fn time(&self, seconds: f64) -> Timestamp {
        let since = SignedDuration::try_from_secs_f64(seconds).ok();
        since.and_then(|since| self.gathered.alert.checked_add(since).ok()).unwrap_or(self.gathered.alert)
    }

    /// The first sign of the first suspect or of the symptom, in seconds from the alert.
    fn began(&self) -> Option<f64> {
        let lead = self.diagnosis.suspects.first().map(|suspect| &suspect.findings[0].0);
        let onsets = || lead.into_iter().chain(&self.diagnosis.symptom).filter_map(|sign| sign.onset);
        let sharpest = onsets().min_by(|a, b| a.resolution().total_cmp(&b.resolution()))?;
        onsets().filter(|onset| onset.coincides(sharpest)).map(|onset| onset.first).min_by(f64::total_cmp)
    }

    fn onset(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.time(self.began()?).as_second()).ok()
    }
}
