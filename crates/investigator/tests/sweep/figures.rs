//! The impact, the chart and the example say what the telemetry holds, and agree with each other.

use inquest_core::{Report, Role, Verdict, format::quantity};
use inquest_investigator::recovery::recount;
use rand::RngExt;
use serde_json::json;

use crate::{
    alert, at, investigate, otlp,
    script::{RECENT, Span, requests, server},
    sources, told,
    world::{Fault, ONSET, World},
};

/// Each request is another user's.
fn order(time: f64) -> Span {
    server("orders", "PlaceOrder").with("user.id", &format!("u{}", time.to_bits() % 1_000_003))
}

async fn report_on(title: &str, otlp: &str) -> Report {
    investigate(&sources(otlp), &alert(title)).await
}

#[track_caller]
fn assert_chart_agrees(report: &Report) {
    let chart = report.symptom.as_ref().unwrap();
    let claim = report.claims.iter().find(|claim| claim.role == Role::Symptom).unwrap();
    assert!(chart.during > chart.normal.unwrap(), "{}", told(report));
    assert!(claim.text.contains(&quantity(chart.during, chart.unit)), "{}", told(report));
}

#[tokio::test]
async fn users_are_counted_though_the_span_that_names_them_is_not_slow() {
    let otlp =
        requests(RECENT, 3.0, |time, _| server("edge", "POST /buy").slow_if(time > ONSET).calls(order(time)));
    let impact = report_on("Slow", &otlp).await.impact;
    let (users, slow) = (impact.users.unwrap(), impact.slow_requests.unwrap());
    assert!(slow > 100 && users.abs_diff(slow) <= 5, "{impact:?}");
}

#[tokio::test]
async fn users_are_counted_in_the_sample_where_no_filter_tells_the_harmed_from_the_others() {
    let otlp = requests(RECENT, 3.0, |time, random| {
        server("edge", "POST /buy").slow_if(time > ONSET && random.random_bool(0.4)).calls(order(time))
    });
    let report = report_on("Slow", &otlp).await;
    let users = report.impact.users;
    assert!(users > Some(50) && users == report.impact.slow_requests, "{:?}", report.impact);
    assert!(!report.impact.is_lower_bound);
    // The sample is not read again, so the figure stands as a lower bound.
    let later = recount(&sources(&otlp), &report, at(1000.0)).await.unwrap();
    assert_eq!((later.impact.users, later.impact.is_lower_bound), (users, true));
}

#[tokio::test]
async fn currencies_are_not_added_together() {
    let otlp = requests(RECENT, 3.0, |time, random| {
        let (currency, total) = if random.random_bool(0.5) { ("EUR", 10.0) } else { ("JPY", 1500.0) };
        let order = order(time)
            .with("order.currency", currency)
            .with_value("order.total", json!({"doubleValue": total}));
        server("edge", "POST /buy").calls(order.fails_if(time > ONSET, "no stock"))
    });
    let impact = report_on("Errors", &otlp).await.impact;
    let sums = &impact.money_by_currency;
    assert_eq!((impact.money, sums.len()), (None, 2));
    assert_eq!(sums["EUR"] / 10.0 + sums["JPY"] / 1500.0, impact.failed_requests.unwrap() as f64);
}

#[tokio::test]
async fn a_slowdown_that_the_p95_hides_is_charted_as_the_share_of_slow_requests() {
    let otlp = requests(RECENT, 4.0, |time, random| {
        let wait = if random.random_bool(0.1) { 3.0 } else { 0.0 };
        server("edge", "GET /")
            .calls(server("orders", "List").slow_if(time > ONSET).holding(order(time).waits(wait)))
    });
    let report = report_on("Slow", &otlp).await;
    assert_eq!(report.symptom.as_ref().unwrap().title, "slow requests");
    assert_chart_agrees(&report);
    let totals = format!("({} of {})", report.impact.slow_requests.unwrap(), report.impact.requests.unwrap());
    assert!(report.claims[0].text.contains(&totals), "{}", told(&report));
}

#[tokio::test]
async fn the_example_of_a_slowdown_is_no_unrelated_failure_and_marks_its_span() {
    let otlp = requests(RECENT, 3.0, |time, random| {
        let edge = server("edge", "POST /buy").calls(order(time).slow_if(time > ONSET));
        // The failed requests are nearest to the size that is otherwise preferred.
        let declined = server("billing", "Charge").fails_if(true, "card declined");
        if random.random_bool(0.05) { edge.calls(declined) } else { edge }
    });
    let spans = report_on("Slow", &otlp).await.example.unwrap().spans;
    let marked: Vec<_> = spans.iter().filter(|span| span.shows_fault).map(|span| &span.service).collect();
    assert!(marked == ["orders"] && spans.iter().all(|span| !span.error), "{spans:?}");
}

#[tokio::test]
async fn a_report_made_after_the_recovery_gives_the_figures_of_the_incident() {
    let world = World { faults: vec![(Fault::Dead("stock"), ONSET, 20.0)], end: 600.0, ..World::with(&[]) };
    let report = report_on("Errors", &otlp(&world.records())).await;
    assert!(report.symptom.as_ref().unwrap().during > 0.95, "{}", told(&report));
    assert!(report.impact.as_of < Some(at(30.0)));
    assert_chart_agrees(&report);
}

#[tokio::test]
async fn a_recount_carries_impact_and_chart_on_and_changes_nothing_else() {
    let world = World::with(&[Fault::Dead("stock")]);
    let first = report_on("Errors", &otlp(&world.records())).await;
    let records = World { end: 2400.0, ..world }.records();
    let later = sources(&otlp(&records));
    let second = recount(&later, &first, at(1200.0)).await.unwrap();
    let last = recount(&later, &second, at(2400.0)).await.unwrap();

    let since = first.onset.unwrap().as_nanosecond();
    let failed = records.iter().map(|record| &record.body).filter(|span| {
        let start = || span["startTimeUnixNano"].as_str().unwrap().parse::<i128>().unwrap();
        span["parentSpanId"] == "" && span["status"]["code"] == 2 && start() >= since
    });
    assert_eq!(
        (last.impact.failed_requests, last.impact.as_of),
        (Some(failed.count() as u64), Some(at(2400.0)))
    );
    let points = &last.symptom.as_ref().unwrap().points;
    let step = |index: usize| points[index].0.duration_since(points[index - 1].0);
    assert!(points.last().unwrap().0 > at(2300.0) && step(points.len() - 1) > step(1), "{points:?}");
    assert_eq!(points[..20], first.symptom.as_ref().unwrap().points[..20]);
    assert_eq!((&last.summary, last.evidence.len()), (&first.summary, second.evidence.len()));
    let audited = inquest_auditor::audit(Report::clone(&last));
    assert!(audited.claims.iter().all(|claim| claim.verdict == Verdict::Supported), "{}", told(&audited));
    assert!(recount(&sources(""), &last, at(2500.0)).await.is_none());
}

#[tokio::test]
async fn a_table_of_errors_does_not_put_the_earlier_ones_down_to_the_new_message() {
    let otlp = requests(RECENT, 3.0, |time, random| {
        let (share, message) = if time > ONSET { (0.7, "invalid token") } else { (0.02, "card expired") };
        server("edge", "POST /buy").calls(order(time).fails_if(random.random_bool(share), message))
    });
    let report = report_on("Errors", &otlp).await;
    assert!(report.summary.contains("invalid token"), "{}", told(&report));
    let tables = report.evidence.iter().filter_map(|evidence| evidence.table());
    let mut rows = tables.flat_map(|table| &table.rows);
    assert!(!rows.any(|row| row.contains(&"before".into()) && row.contains(&"invalid token".into())));
}

#[tokio::test]
async fn a_symptom_of_one_operation_names_it() {
    let otlp = requests(RECENT, 4.0, |time, random| match random.random_bool(0.3) {
        true => server("edge", "POST /buy").calls(order(time).slow_if(time > ONSET)),
        false => server("edge", "GET /"),
    });
    let report = report_on("Slow", &otlp).await;
    assert!(report.claims[0].text.contains("of `POST /buy` in edge"), "{}", told(&report));
}
