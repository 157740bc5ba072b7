//! "Nothing changed" is said only of real requests that were seen to go well.

use inquest_core::{Outcome, Report};
use rand::RngExt;
use serde_json::json;

use crate::{
    assert_gap, fired, investigate, named,
    script::{RECENT, Span, client, counter, error_logs, requests, server},
    sources, told,
    world::ONSET,
};

async fn report_on_gate(title: &str, otlp: &str) -> Report {
    investigate(&sources(otlp), &fired(title, "service=gate", "")).await
}

/// Both services answer `status` since the onset, and neither sets a span's status.
fn answering(status: u16) -> String {
    requests(RECENT, 1.0, |time, _| {
        let status = if time >= ONSET { status } else { 200 };
        server("gate", "GET /trip").answers(status).calls(server("seats", "GET /seats").answers(status))
    })
}

fn health_checks() -> String {
    requests(RECENT, 12.0, |_, _| server("gate", "GET /healthz").answers(200))
}

#[tokio::test]
async fn a_failure_that_only_a_status_code_shows_counts_everywhere() {
    let grpc = requests(RECENT, 1.0, |time, _| {
        let code = json!({"intValue": if time >= ONSET { 13 } else { 0 }});
        let rpc =
            |span: Span| span.with("rpc.system", "grpc").with_value("rpc.grpc.status_code", code.clone());
        rpc(server("gate", "Trips/Plan")).calls(rpc(server("seats", "Seats/List")))
    });
    for otlp in [answering(503), grpc] {
        let report = report_on_gate("HighErrorRate", &otlp).await;
        assert_eq!(named(&report), "seats", "{}", told(&report));
        assert_eq!(report.symptom.as_ref().map(|symptom| symptom.during), Some(1.0));
        assert!(report.impact.failed_requests > Some(50), "{:?}", report.impact);
    }
}

#[tokio::test]
async fn refusals_are_failures_under_an_alert_about_them() {
    let report = report_on_gate("High4xxRate", &answering(403)).await;
    assert_eq!(named(&report), "seats", "{}", told(&report));
}

#[tokio::test]
async fn health_checks_do_not_swamp_the_few_real_requests() {
    let real = requests(RECENT, 0.25, |time, _| {
        server("gate", "GET /trip").calls(server("seats", "List").fails_if(time >= ONSET, "no seat map"))
    });
    let report = report_on_gate("HighErrorRate", &(real + &health_checks())).await;
    assert_eq!(named(&report), "seats");
    assert!(report.symptom.as_ref().unwrap().during > 0.9, "{}", told(&report));
}

#[tokio::test]
async fn health_checks_that_outlive_the_traffic_prove_no_health() {
    let real = requests(RECENT.start..-120.0, 1.0, |_, _| server("gate", "GET /trip"));
    let otlp = real + &health_checks();
    for title in ["TrafficDropped", "HighErrorRate"] {
        let report = report_on_gate(title, &otlp).await;
        assert_ne!(report.outcome, Outcome::NoAnomaly, "{title}: {}", told(&report));
    }
}

#[tokio::test]
async fn a_level_that_is_only_in_a_logs_body_is_read() {
    let unlevelled = |during, body| {
        error_logs("gate", during, body).replace("\"severityNumber\":17", "\"severityNumber\":0")
    };
    let otlp = unlevelled(RECENT, "level=info msg=served")
        + &unlevelled(ONSET..RECENT.end, "level=crit msg=\"seat map is gone\"");
    let report = report_on_gate("ErrorLogs", &otlp).await;
    assert_eq!(named(&report), "gate");
    assert!(report.claims.iter().any(|claim| claim.text.contains("seat map is gone")), "{}", told(&report));
}

#[tokio::test]
async fn workers_that_share_one_counter_do_not_hide_its_rise() {
    // Each worker counts from its own start, and nothing else tells their series apart.
    let worker = |(offset, head_start): (f64, f64)| {
        let total = |time: f64| head_start + 0.01 * (time + 900.0) + 5.0 * (time - ONSET).max(0.0);
        let started =
            format!("\"startTimeUnixNano\":\"{}\",\"timeUnixNano\"", crate::world::nanos(-head_start));
        counter("http_errors_total", "job=gate", -900.0 + offset..20.0, total)
            .replace("\"timeUnixNano\"", &started)
    };
    let otlp = [(0.0, 90_000.0), (4.0, 2000.0), (9.0, 40_000.0)].map(worker).concat();
    let report = report_on_gate("HighErrorRate", &otlp).await;
    let symptom = report.symptom.as_ref().unwrap_or_else(|| panic!("{}", told(&report)));
    assert!(symptom.normal < Some(1.0) && (10.0..20.0).contains(&symptom.during), "{}", told(&report));
    assert_ne!(report.outcome, Outcome::NoAnomaly);
}

#[tokio::test]
async fn a_hole_over_the_alert_is_never_called_normal() {
    let healthy =
        |during| requests(during, 1.0, |_, _| server("gate", "GET /trip").calls(server("seats", "List")));
    // The second look, minutes later, sees data on both sides of the hole.
    for otlp in [healthy(-600.0..-120.0), healthy(-600.0..-120.0) + &healthy(90.0..400.0)] {
        let report = report_on_gate("HighErrorRate", &otlp).await;
        assert_eq!(report.outcome, Outcome::CannotMeasure, "{}", told(&report));
        assert_gap(&report, "traces: none after");
    }
}

#[tokio::test]
async fn a_few_declined_cards_give_no_onset_and_no_suspect() {
    for run in 0..8 {
        let otlp = requests(RECENT.start + f64::from(run)..RECENT.end, 2.0, |_, random| {
            let bank = client("bank.example", "POST").fails_if(random.random_bool(0.02), "card declined");
            // A busy machine stalls now and then.
            server("gate", "POST /pay")
                .calls(server("till", "Charge").slow_if(random.random_bool(0.01)).calls(bank))
        });
        for title in ["HighErrorRate", "Degraded"] {
            let report = report_on_gate(title, &otlp).await;
            let answer = (report.outcome, report.onset, report.suspects.len());
            assert_eq!(answer, (Outcome::NoAnomaly, None, 0), "run {run}: {}", told(&report));
        }
    }
}
