//! Alerts, reports and settings for the tests. Every report passes through the real auditor.

use inquest_auditor::{Audited, audit};
use inquest_catalog::Catalog;
use inquest_core::*;
use jiff::{SignedDuration, Timestamp};

use crate::Config;

pub const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

pub const ROLL_BACK: &str = r#"
    [[actions]]
    name = "roll back"
    kinds = ["deploy"]
    services = ["checkout", "payment"]
    approvers = ["ana", "bo"]
    run = ["deploy", "undo", "{service}"]
"#;

pub fn config(toml: &str) -> Config {
    toml::from_str(toml).unwrap()
}

pub fn secs(seconds: i64) -> SignedDuration {
    SignedDuration::from_secs(seconds)
}

/// From words such as `Errors service=checkout env=prod`: the name, then the labels.
pub fn alert(words: &str, starts_at: Timestamp) -> Alert {
    let labels = words.split(' ').filter_map(|word| word.split_once('='));
    let mut alert = Alert {
        sender: Sender::Alertmanager,
        fingerprint: words.into(),
        status: AlertStatus::Firing,
        name: words.split(' ').next().unwrap().into(),
        labels: labels.map(|(key, value)| (key.into(), value.into())).collect(),
        annotations: Default::default(),
        starts_at,
        ends_at: None,
        lookback: None,
        expression: None,
        entities: Vec::new(),
        scope: Scope::default(),
    };
    Catalog::built_in().identify(&mut alert);
    alert
}

pub fn resolved(alert: &Alert, at: Timestamp) -> Alert {
    Alert { status: AlertStatus::Resolved, ends_at: Some(at), ..alert.clone() }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    /// A bad deploy of this service, in a shop where gateway calls checkout, which calls payment.
    Blames(&'static str),
    /// The same, with an impact that can be counted again.
    Counts(&'static str),
    /// This service writes a secret to its logs.
    Leaks(&'static str),
    Disputed(&'static str),
    /// Blames it with a figure that the evidence does not hold.
    Lies(&'static str),
    /// The database of this name, which checkout calls, is at fault in this way.
    BlamesDatabase(&'static str, CauseKind),
    Inconclusive,
    Blind,
}

pub fn report(answer: Answer, subject: &Subject) -> Audited {
    let report = Report { format: REPORT_FORMAT, subject: subject.clone(), ..Report::default() };
    audit(match answer {
        Answer::Blames(service) => blaming(service, 40, report),
        Answer::Counts(service) => Report {
            impact: Impact { queries: Some(ImpactQueries::default()), ..Impact::default() },
            window: TimeRange { start: subject.at, end: subject.at },
            ..blaming(service, 40, report)
        },
        Answer::Leaks(service) => {
            let mut report = blaming(service, 40, report);
            report.suspects[0].kind = CauseKind::Secret;
            report
        }
        Answer::Disputed(service) => Report { disputed: true, ..blaming(service, 40, report) },
        Answer::BlamesDatabase(name, kind) => {
            let mut report = blaming(name, 40, report);
            let cause = &mut report.suspects[0];
            (cause.entity.kind, cause.service, cause.kind) = (EntityKind::Database, None, kind);
            (report.calls[1].callee, report.calls[1].callee_kind) = (name.into(), EntityKind::Database);
            report
        }
        Answer::Lies(service) => blaming(service, 900, report),
        Answer::Inconclusive => {
            Report { outcome: Outcome::Inconclusive, summary: "Unclear.".into(), ..report }
        }
        Answer::Blind => {
            Report { outcome: Outcome::CannotMeasure, summary: "No telemetry.".into(), ..report }
        }
    })
}

fn blaming(service: &str, errors: u32, report: Report) -> Report {
    let id = EvidenceId(1);
    let table = Table {
        columns: vec![Column::label("service"), Column::label("version"), Column::new("errors", Unit::Count)],
        rows: vec![vec![service.into(), "v2".into(), 40.0.into()]],
    };
    let cell = CellRef { evidence: id, row: 0, column: "errors".into() };
    let call = |caller: &str, callee: &str| Call {
        caller: caller.into(),
        caller_kind: EntityKind::Service,
        callee: callee.into(),
        callee_kind: EntityKind::Service,
        count: 9,
        errors: 3,
    };
    Report {
        outcome: Outcome::CauseFound,
        summary: format!("The cause is in {service}."),
        suspects: vec![Suspect {
            detail: "v2".into(),
            targets: vec!["v2".into()],
            claims: vec![0],
            ..Suspect::new(Entity::service(service), CauseKind::Deploy)
        }],
        claims: vec![Claim {
            text: format!("{service} had {errors} errors on `v2`."),
            figures: vec![Figure { value: errors.into(), formula: Formula::Cell(cell) }],
            evidence: vec![id],
            ..Claim::default()
        }],
        services: vec![service.into()],
        calls: vec![call("gateway", "checkout"), call("checkout", "payment")],
        evidence: vec![Evidence {
            id,
            source: "store".into(),
            query: Asked::Query(Query::Aggregate(AggregateQuery {
                signal: Signal::Spans,
                filter: Vec::new(),
                group_by: vec!["service".into(), "version".into()],
                measures: vec![Measure::Errors],
                limit: 10,
            })),
            period: Period::After,
            range: TimeRange::default(),
            observation: Observation::Complete { result: Data::Table(table) },
            link: None,
            took_ms: 1,
            result_sha256: None,
        }],
        ..report
    }
}

pub fn recovery(state: RecoveryState) -> Recovery {
    let after = if state == RecoveryState::Recovered { 0.0 } else { 0.4 };
    Recovery {
        state,
        title: "failed requests".into(),
        unit: Unit::Share,
        before: Some(0.4),
        after: Some(after),
        reason: "no traffic".into(),
        points: Vec::new(),
    }
}

pub fn recounted(report: &Report, until: Timestamp) -> Audited {
    let impact = Impact { as_of: Some(until), ..report.impact.clone() };
    Audited::restore(Report { impact, ..report.clone() })
}
