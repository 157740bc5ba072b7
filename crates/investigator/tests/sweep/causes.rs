//! Each kind of fault is named, and told apart from what merely came with it.

use inquest_core::{CauseKind, EntityKind, Outcome, Report, Role};

use crate::{
    alert, at, investigate, named, otlp, report_on, sources, told,
    world::{Fault, ONSET, World},
};

async fn assert_cause(faults: &[Fault], name: &str, kind: CauseKind, detail: &str) -> Report {
    let report = report_on(&World::with(faults)).await;
    assert_eq!((named(&report), report.suspects[0].kind), (name, kind), "{}", told(&report));
    assert!(report.suspects[0].detail.contains(detail), "{faults:?}: {}", report.suspects[0].detail);
    let late = report.onset.unwrap().duration_since(at(ONSET)).as_secs();
    assert!((-1..=20).contains(&late), "{faults:?}: the onset is {late} s late");
    report
}

#[tokio::test]
async fn errors_are_charged_where_they_start() {
    assert_cause(&[Fault::Errors("stock")], "stock", CauseKind::Errors, "GET /stock").await;
}

#[tokio::test]
async fn no_operation_is_singled_out_where_several_fail_alike() {
    let report = report_on(&World::with(&[Fault::Errors("edge")])).await;
    assert_eq!(report.summary, "The errors start in edge: `it broke`.");
    assert_eq!(report.suspects[0].detail, "");
}

#[tokio::test]
async fn a_slow_leaf_outranks_the_callers_that_wait_for_it() {
    assert_cause(&[Fault::Slow("billing")], "billing", CauseKind::Slow, "POST /charge").await;
}

#[tokio::test]
async fn a_dead_service_is_named_though_it_leaves_no_span() {
    assert_cause(&[Fault::Dead("billing")], "billing", CauseKind::Down, "").await;
}

#[tokio::test]
async fn slow_calls_are_charged_to_the_end_they_share() {
    assert_cause(&[Fault::Network("orders")], "orders", CauseKind::Network, "").await;
}

#[tokio::test]
async fn a_bad_deploy_is_named_with_its_version() {
    assert_cause(&[Fault::BadDeploy("orders")], "orders", CauseKind::Deploy, "service.version = 2.0.1").await;
}

#[tokio::test]
async fn a_version_that_served_well_is_not_blamed() {
    assert_cause(&[Fault::HarmlessDeploy("stock"), Fault::Errors("stock")], "stock", CauseKind::Errors, "")
        .await;
}

#[tokio::test]
async fn a_deploy_elsewhere_is_ruled_out() {
    let report = report_on(&World::with(&[Fault::HarmlessDeploy("search"), Fault::Slow("billing")])).await;
    assert_eq!(named(&report), "billing");
    assert!(report.changes.iter().any(|change| change.service == "search"));
    assert!(report.claims.iter().any(|claim| claim.role == Role::RuledOut && claim.text.contains("2.0.1")));
}

#[tokio::test]
async fn flags_that_fail_only_together_are_both_named() {
    assert_cause(&[Fault::FlagPair("stock")], "stock", CauseKind::Flag, "fast-lane = on and new-rules = on")
        .await;
}

#[tokio::test]
async fn a_flag_that_shows_only_in_logs_is_named() {
    assert_cause(&[Fault::LoggedFlag("search")], "search", CauseKind::Flag, "re-rank = on").await;
}

#[tokio::test]
async fn a_caller_that_gives_up_on_a_healthy_callee_is_the_cause() {
    assert_cause(&[Fault::Impatient], "orders", CauseKind::Retries, "POST /charge").await;
}

#[tokio::test]
async fn one_bad_instance_is_named() {
    let report =
        assert_cause(&[Fault::BadInstance("stock")], "stock-1", CauseKind::Instance, "stock-1").await;
    assert_eq!(report.suspects[0].service.as_deref(), Some("stock"));
}

#[tokio::test]
async fn saturation_is_the_cause_of_the_latency_that_comes_with_it() {
    assert_cause(&[Fault::Cpu("search")], "search", CauseKind::Saturation, "cpu").await;
}

#[tokio::test]
async fn a_slow_database_is_the_suspect_under_its_own_name() {
    let report = assert_cause(&[Fault::SlowDatabase], "stock-db", CauseKind::Slow, "").await;
    assert_eq!(report.suspects[0].entity.kind, EntityKind::Database);
}

#[tokio::test]
async fn multiplied_calls_are_charged_to_the_caller() {
    assert_cause(&[Fault::Unbatched], "orders", CauseKind::Fanout, "GET /stock").await;
}

#[tokio::test]
async fn an_early_return_shows_as_a_skipped_step() {
    assert_cause(&[Fault::EarlyReturn], "orders", CauseKind::Path, "POST /charge").await;
}

#[tokio::test]
async fn a_secret_in_logs_is_found_and_never_repeated() {
    let records = World::with(&[Fault::Secret("orders")]).records();
    let report = investigate(&sources(&otlp(&records)), &alert("SecretInLogs")).await;
    assert_eq!((named(&report), report.suspects[0].kind), ("orders", CauseKind::Secret));
    let published = serde_json::to_string(&report).unwrap();
    assert!(!published.contains("hunter2") && !published.contains("@example.com"));
}

#[tokio::test]
async fn both_of_two_faults_are_suspected() {
    let report = report_on(&World::with(&[Fault::Errors("billing"), Fault::Slow("search")])).await;
    let mut first: Vec<_> =
        report.suspects.iter().take(2).map(|suspect| suspect.entity.name.as_str()).collect();
    first.sort_unstable();
    assert_eq!(first, ["billing", "search"]);
}

#[tokio::test]
async fn impact_counts_each_request_once() {
    let records = World::with(&[Fault::Dead("orders")]).records();
    let report = investigate(&sources(&otlp(&records)), &alert("Errors")).await;
    let since = report.onset.unwrap().as_nanosecond();
    let failed = records.iter().map(|record| &record.body).filter(|span| {
        let start = || span["startTimeUnixNano"].as_str().unwrap().parse::<i128>().unwrap();
        span["parentSpanId"] == "" && span["status"]["code"] == 2 && start() >= since
    });
    let failed = failed.count() as u64;
    assert_eq!(
        (report.impact.failed_requests, report.impact.money),
        (Some(failed), Some(10.0 * failed as f64))
    );
    assert!(report.impact.users.is_some_and(|users| (20..=40).contains(&users)));
}

#[tokio::test]
async fn a_large_window_is_sampled_and_still_solved() {
    let report =
        report_on(&World { requests_a_second: 25.0, ..World::with(&[Fault::Errors("billing")]) }).await;
    assert_eq!((report.outcome, named(&report)), (Outcome::CauseFound, "billing"));
    let is_sample = |evidence: &&inquest_core::Evidence| {
        matches!(evidence.query, inquest_core::Asked::Query(inquest_core::Query::Traces(_)))
    };
    let sampled: Vec<usize> = report
        .evidence
        .iter()
        .filter(is_sample)
        .filter_map(|evidence| Some(evidence.observation.data()?.rows()))
        .collect();
    assert!(sampled.len() > 1 && sampled.iter().sum::<usize>() <= 40_000, "{sampled:?}");
}
