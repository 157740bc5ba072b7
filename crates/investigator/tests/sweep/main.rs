//! The sweep and the code auditor together, on a simulated system read through the embedded store.

mod causes;
mod honesty;
mod invariance;
mod recovery;
mod world;

use inquest_catalog::Catalog;
use inquest_core::{Outcome, Report, Subject, Verdict, Window};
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

/// Every report in these tests must come through the audit whole.
async fn investigate(sources: &Sources, subject: &Subject) -> Report {
    let window = Window::around(subject.at, subject.lookback, subject.at + SignedDuration::from_hours(3));
    let draft = sweep(
        &sources.pin(window, subject.scope.clone(), None),
        subject,
        &Catalog::built_in(),
        &Business::default(),
    )
    .await;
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
    assert_eq!(report.outcome, Outcome::CauseFound, "{} {:?}", report.summary, report.suspects);
    &report.suspects[0].entity.name
}
