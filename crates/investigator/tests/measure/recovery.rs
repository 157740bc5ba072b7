//! A fix has worked when the alert's rule no longer holds on fresh data.

use inquest_core::{Entity, Gauge, Recovery, RecoveryState::*, Report, Symptom, Unit};
use inquest_investigator::recovery::measure_recovery;
use serde_json::json;

use crate::scrape::{Metric, at, nanos, sources};

const ONSET: i64 = 300;
const FIXED: i64 = 600;
const CHECKED: i64 = 720;

fn phases(healthy: f64, during: f64, after: f64) -> impl Fn(i64) -> f64 {
    move |time| match time {
        ..ONSET => healthy,
        ONSET..FIXED => during,
        _ => after,
    }
}

/// The service handles a request a second until `traffic_ends`.
async fn check(expression: &str, metrics: &[Metric], traffic_ends: i64) -> Recovery {
    let span = |time: i64| {
        json!({
            "traceId": format!("{:032x}", time + 1), "spanId": format!("{:016x}", time + 1), "name": "work",
            "startTimeUnixNano": nanos(time), "endTimeUnixNano": nanos(time),
        })
    };
    let spans = json!({"resourceSpans": [{
        "resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "worker"}}]},
        "scopeSpans": [{"spans": (0..traffic_ends).map(span).collect::<Vec<_>>()}],
    }]});
    let symptom = Symptom {
        entity: Entity::service("worker"),
        service: Some("worker".to_owned()),
        gauge: Gauge::Rule { expression: expression.to_owned(), labels: crate::labels("job=worker") },
        title: "measure".to_owned(),
        unit: Unit::Plain,
        points: vec![(at(FIXED - 60), 2.0)],
        normal: Some(0.2),
        during: 2.0,
        limit: None,
    };
    let report = Report { symptom: Some(symptom), ..Report::default() };
    measure_recovery(&sources(metrics, CHECKED, &spans.to_string()), &report, at(FIXED), at(CHECKED)).await
}

#[tokio::test]
async fn a_backlog_has_recovered_only_once_it_is_below_its_limit() {
    let backlog = |drained_a_second: f64| {
        let depth = move |time: i64| (300.0 - (time - FIXED).max(0) as f64 * drained_a_second).max(0.0);
        [Metric::gauge("depth", "job=worker", depth)]
    };
    let drained = check("depth > 20", &backlog(4.0), CHECKED).await;
    assert_eq!((drained.state, drained.after), (Recovered, Some(0.0)));
    let draining = check("depth > 20", &backlog(1.0), CHECKED).await;
    assert_eq!(draining.state, NotRecovered);
    assert!(draining.reason.contains("getting better"), "{}", draining.reason);
}

#[tokio::test]
async fn silence_is_no_recovery() {
    let depth = |after| [Metric::gauge("depth", "job=worker", phases(0.0, 50.0, after))];
    assert_eq!(check("depth > 20", &depth(f64::NAN), CHECKED).await.state, Unknown);
    assert_eq!(check("depth > 20", &depth(0.0), FIXED).await.state, Unknown);
    assert_eq!(check("other > 20", &depth(0.0), CHECKED).await.state, Unknown);
}

#[tokio::test]
async fn a_long_average_is_judged_on_what_came_after_the_fix() {
    for (after, state) in [(0.0, Recovered), (5.0, NotRecovered)] {
        let failures = [Metric::counter("failures_total", "job=worker", phases(0.0, 5.0, after))];
        assert_eq!(check("rate(failures_total[30m]) > 1", &failures, CHECKED).await.state, state);
    }
}

#[tokio::test]
async fn a_count_over_a_long_range_is_not_judged_on_a_short_one() {
    for (after, state) in [(0.0, Unknown), (0.02, NotRecovered)] {
        let restarts = [Metric::counter("restarts_total", "job=worker", phases(0.0, 0.02, after))];
        assert_eq!(check("increase(restarts_total[10m]) > 3", &restarts, CHECKED).await.state, state);
    }
}

#[tokio::test]
async fn a_p95_below_a_limit_on_the_p99_must_also_be_back_to_normal() {
    for (after, state) in [(0.2, Recovered), (0.9, NotRecovered)] {
        let times = [Metric::histogram("wait_seconds", "job=worker", 5.0, phases(0.2, 2.0, after))];
        let rule = "histogram_quantile(0.99, rate(wait_seconds_bucket[1m])) > 1.5";
        assert_eq!(check(rule, &times, CHECKED).await.state, state);
    }
}
