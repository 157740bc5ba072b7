//! The sweep and the code auditor together, on a simulated system read through the embedded store.

mod causes;
mod figures;
mod graph;
mod honesty;
mod invariance;
mod mechanisms;
mod metrics;
mod onset;
mod recovery;
mod requests;
mod script;
mod servers;
mod subject;
mod wording;
mod world;

use inquest_catalog::{Catalog, Labels};
use inquest_core::{Entity, Outcome, Report, Subject, Suspect, Verdict, Window};
use inquest_investigator::sweep::{Business, sweep};
use inquest_redact::Redactor;
use inquest_sources::Sources;
use inquest_store::Store;
use jiff::{SignedDuration, Timestamp};
use world::{ALERT, Record, World};

fn at(seconds: f64) -> Timestamp {
    Timestamp::from_second((ALERT + seconds) as i64).unwrap()
}

fn alert(title: &str) -> Subject {
    Subject { title: title.to_owned(), service: Some("edge".to_owned()), at: at(0.0), ..Subject::default() }
}

/// An alert as Prometheus sends it. `labels` is `key=value,…`, and `rule` may be empty.
fn fired(title: &str, labels: &str, rule: &str) -> Subject {
    let labels = script::pairs(labels).map(|(key, value)| (key.to_owned(), value.to_owned())).collect();
    let (catalog, expression) = (Catalog::built_in(), Some(rule).filter(|rule| !rule.is_empty()));
    let entities = catalog.alerted(&labels, expression);
    Subject {
        service: entities.iter().find_map(Entity::as_service).map(str::to_owned),
        scope: catalog.scope(&Labels::of_alert(&labels)),
        expression: expression.map(str::to_owned),
        entities,
        labels,
        ..alert(title)
    }
}

fn otlp(records: &[Record]) -> String {
    records.iter().map(Record::line).collect()
}

fn sources(otlp: &str) -> Sources {
    let store = Store::in_memory();
    if !otlp.is_empty() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("all.otlp.jsonl");
        std::fs::write(&file, otlp).unwrap();
        store.load(&[file]).unwrap();
    }
    Sources::embedded(store.connect(), Redactor::new("key"))
}

async fn investigate(sources: &Sources, subject: &Subject) -> Report {
    investigate_with(&Catalog::built_in(), sources, subject).await
}

/// Every report in these tests must come through the audit whole.
async fn investigate_with(catalog: &Catalog, sources: &Sources, subject: &Subject) -> Report {
    let window = Window::around(subject.at, subject.lookback, subject.at + SignedDuration::from_hours(3));
    let session = sources.pin(window, subject.scope.clone(), None);
    session.resolve_scope(subject).await;
    // The future is too large for a test's stack.
    let draft = Box::pin(sweep(&session, subject, catalog, &Business::default())).await;
    let report = inquest_auditor::audit(draft.clone()).into_report();
    for claim in &report.claims {
        assert_eq!(claim.verdict, Verdict::Supported, "{}: {}", claim.text, claim.reason);
    }
    assert_eq!(
        (report.outcome, &report.summary, &report.suspects),
        (draft.outcome, &draft.summary, &draft.suspects)
    );
    report
}

async fn report_on(world: &World) -> Report {
    investigate(&sources(&otlp(&world.records())), &alert("Degraded")).await
}

#[track_caller]
fn named(report: &Report) -> &str {
    assert_eq!(report.outcome, Outcome::CauseFound, "{}", told(report));
    &report.suspects[0].entity.name
}

/// What a failed assertion shows of a report.
fn told(report: &Report) -> String {
    let claims: Vec<_> = report.claims.iter().map(|claim| &claim.text).collect();
    let Report { outcome, summary, suspects, also_happening, gaps, .. } = report;
    format!("{outcome:?}: {summary}\n{suspects:?}\nalso: {also_happening:?}\n{claims:#?}\n{gaps:?}")
}

fn names(suspects: &[Suspect]) -> Vec<&str> {
    suspects.iter().map(|suspect| suspect.entity.name.as_str()).collect()
}

#[track_caller]
fn assert_gap(report: &Report, wanted: &str) {
    assert!(report.gaps.iter().any(|gap| gap.contains(wanted)), "{}", told(report));
}
