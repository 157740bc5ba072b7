//! A word in an alert's name, a log line or a service's name does not decide the answer.

use inquest_core::{CauseKind, Report};

use crate::{
    fired, investigate, named,
    script::{RECENT, error_logs, query, requests, server},
    sources, told,
    world::ONSET,
};

const PASSWORD: &str = "Tr0ub4dor-x91";

async fn outage_that_logs_a_password(title: &str) -> Report {
    let spans = requests(RECENT, 1.0, |time, _| {
        let database = query("pg-accounts").fails_if(time >= ONSET, "connection refused");
        server("gate", "POST /reset").calls(server("accounts", "Reset").calls(database))
    });
    let line = format!("cannot connect to postgres://app:{PASSWORD}@pg-accounts/main: connection refused");
    let otlp = spans + &error_logs("accounts", ONSET..RECENT.end, &line);
    let report = investigate(&sources(&otlp), &fired(title, "service=gate", "")).await;
    assert!(!serde_json::to_string(&report).unwrap().contains(PASSWORD));
    report
}

#[tokio::test]
async fn a_password_in_an_outages_log_line_is_a_side_note() {
    for title in ["HighErrorRate", "PasswordResetErrorRate", "TokenServiceFailing"] {
        let report = outage_that_logs_a_password(title).await;
        assert_eq!(named(&report), "pg-accounts", "{title}: {}", told(&report));
        assert!(report.suspects.iter().all(|suspect| suspect.kind != CauseKind::Secret), "{title}");
        let note = report.also_happening.first().map(|note| (note.entity.name.as_str(), note.kind));
        assert_eq!(note, Some(("accounts", CauseKind::Secret)), "{title}: {}", told(&report));
    }
}

#[tokio::test]
async fn the_same_password_is_the_answer_to_an_alert_about_secrets() {
    let report = outage_that_logs_a_password("PasswordInLogs").await;
    let first = report.suspects.first().map(|first| (first.entity.name.as_str(), first.kind));
    assert_eq!(first, Some(("accounts", CauseKind::Secret)), "{}", told(&report));
}

#[tokio::test]
async fn a_service_may_bear_a_word_of_the_reports_own_sentences() {
    for name in ["transit", "before", "since", "requests", "restarted", "no", "p95"] {
        let otlp = requests(RECENT, 0.5, |time, _| {
            let slow = server("seats", "List").slow_if(time >= ONSET);
            server("gate", "GET /trip").calls(server(name, "Plan").calls(slow))
        });
        let swapped = otlp.replace("\"seats\"", "\"swap\"").replace(&format!("\"{name}\""), "\"seats\"");
        let at_fault = swapped.replace("\"swap\"", &format!("\"{name}\""));
        for (otlp, cause) in [(otlp, "seats"), (at_fault, name)] {
            let report = investigate(&sources(&otlp), &fired("HighLatency", "service=gate", "")).await;
            assert_eq!(named(&report), cause);
        }
    }
}
