//! What a session promises, whatever the backend does.

use inquest_core::{Column, Failure, Observation, Period, Scope, Table};
use serde_json::{Value, json};

use crate::{
    at_url, configured,
    conformance::{aggregate, is},
    count, count_spans, failure, fixed_telemetry, pin, query,
    server::{STORE_TOOLS, Server, bare},
    telemetry::EMAIL,
};

async fn observed(reply: Value, question: Value) -> Observation {
    let server = Server::answering(reply).await;
    pin(&at_url(&server.url)).ask(Period::Window, query(question)).await.observation.clone()
}

fn times(times: &[&str]) -> Value {
    let rows: Vec<_> = times.iter().map(|time| [format!("2026-01-02T{time}Z")]).collect();
    json!({"table": {"columns": [{"name": "time", "unit": "time"}], "rows": rows}})
}

fn search() -> Value {
    json!({"ask": "search", "signal": "logs", "fields": ["time"], "limit": 9})
}

#[tokio::test]
async fn only_a_clean_answer_is_complete_or_empty() {
    for (reply, status) in [
        (json!({"status": "empty"}), "empty"),
        (json!({"status": "complete", "result": times(&["10:01:00"])}), "complete"),
        (
            json!({"status": "complete", "result": times(&["10:01:00"]), "reason": "a shard is down"}),
            "partial",
        ),
        (json!({"status": "partial", "result": times(&[]), "reason": "cut"}), "partial"),
        (json!({"status": "empty", "failure": "unavailable"}), "failed"),
        (json!({"status": "complete"}), "failed"),
        (json!("ok"), "failed"),
    ] {
        assert_eq!(json!(observed(reply.clone(), search()).await)["status"], status, "{reply}");
    }
}

#[tokio::test]
async fn the_stores_own_failure_keeps_its_kind() {
    let session = pin(&fixed_telemetry().embedded());
    let evidence =
        session.ask(Period::Window, count("spans", json!([is("attribute.tenat", "is", "acme")]))).await;
    assert!(
        matches!(&evidence.observation, Observation::Failed { failure: Failure::BadQuery, reason } if reason.starts_with("no field"))
    );
}

#[tokio::test]
async fn rows_points_and_traces_from_outside_the_period_are_rejected() {
    let start = fixed_telemetry().start;
    let series = json!([{"name": "m", "unit": "", "statistic": "value", "labels": {}, "points": [[start - 1, 1], [start, 1], [start + 600, 1]]}]);
    let trace = |second: i64| json!({"id": "a", "spans": [{"id": 1, "parent": 0, "resource": 0, "name": 0, "start": second * 1_000_000_000, "nanos": 1}]});
    let sample =
        json!({"texts": [""], "attributes": [], "resources": [], "traces": [trace(start - 1), trace(start)]});
    for result in
        [times(&["09:59:59", "10:00:00", "10:10:00"]), json!({"metrics": series}), json!({"sample": sample})]
    {
        let observation = observed(json!({"status": "complete", "result": result}), search()).await;
        assert!(!observation.is_whole() && observation.data().unwrap().rows() == 1, "{observation:?}");
    }
}

#[tokio::test]
async fn a_query_is_sent_with_its_periods_bounds_and_stored_as_asked() {
    let server = Server::answering(json!({"status": "empty"})).await;
    let session = fixed_telemetry().pin(&at_url(&server.url));
    session.split_at("2026-01-02T10:07:00Z".parse().unwrap());
    let evidence = session.ask(Period::After, count("spans", json!([]))).await;

    let sent = &server.received("tools/call")[0]["arguments"];
    assert_eq!(
        (&sent["start"], &sent["end"]),
        (&json!("2026-01-02T10:07:00Z"), &json!("2026-01-02T10:10:00Z"))
    );
    assert_eq!(json!(evidence.query), json!(count("spans", json!([]))));
}

#[tokio::test]
async fn staging_and_our_own_telemetry_stay_out_and_unlabelled_telemetry_stays_in() {
    let (telemetry, sources) = (fixed_telemetry(), fixed_telemetry().embedded());
    let by_service = || query(aggregate("spans", &[], &["service"], json!(["count"]), 9));
    let scoped = telemetry.pin(&sources).ask(Period::Window, by_service()).await;
    assert_eq!(json!(scoped.table().unwrap().rows), json!([["gate", 120.0], ["till", 60.0]]));
    let own = sources
        .pin(telemetry.window(), Scope::default(), Some("inquest"))
        .ask(Period::Window, by_service())
        .await;
    assert_eq!(json!(own.table().unwrap().rows), json!([["gate", 121.0], ["till", 60.0], ["inquest", 1.0]]));
}

#[tokio::test]
async fn evidence_is_numbered_as_asked_and_a_repeat_costs_no_call() {
    let server = Server::answering(json!({"status": "empty"})).await;
    let session = pin(&at_url(&server.url));
    let (first, second, again) = tokio::join!(
        count_spans(&session),
        session.ask(Period::Before, count("spans", json!([]))),
        count_spans(&session)
    );
    assert_eq!([first.id.0, second.id.0, again.id.0], [1, 2, 1]);
    assert_eq!((session.evidence().len(), server.received("tools/call").len()), (2, 2));
}

#[tokio::test]
async fn a_table_worked_out_from_partial_evidence_is_partial() {
    let server =
        Server::answering(json!({"status": "partial", "result": times(&["10:01:00"]), "reason": "cut"}))
            .await;
    let session = pin(&at_url(&server.url));
    let table = Table { columns: vec![Column::label("n")], rows: vec![vec!["x".into()]] };
    let from = [count_spans(&session).await.id];
    assert!(!session.derive("own time", &from, Period::Window, table).observation.is_whole());
}

#[tokio::test]
async fn a_hidden_value_can_be_filtered_on_and_is_never_stored() {
    let session = pin(&fixed_telemetry().embedded());
    let of = |value: &str| count("spans", json!([is("attribute.user.email", "is", value)]));
    let never_seen = session.ask(Period::Window, of("[personal:email:aaaaaaaaaa]")).await;
    assert_eq!(failure(&never_seen), Some(Failure::BadQuery));

    let known = [json!({"field": "attribute.user.email", "op": "exists"})];
    let users = session
        .ask(
            Period::Window,
            query(aggregate("spans", &known, &["attribute.user.email"], json!(["count"]), 9)),
        )
        .await;
    let placeholder = users.table().unwrap().text(0, "attribute.user.email").unwrap();
    assert_eq!(
        session.ask(Period::Window, of(placeholder)).await.table().unwrap().number(0, "count"),
        Some(30.0)
    );

    session.ask(Period::Before, of(EMAIL)).await;
    session.ask(Period::Window, query(json!({"ask": "traces", "max_traces": 99, "max_spans": 999}))).await;
    assert!(!json!(session.evidence()).to_string().contains(EMAIL));
}

#[tokio::test]
async fn a_secret_in_a_tools_error_is_hidden() {
    let error = json!({"isError": true, "content": [{"type": "text", "text": "dial tcp://default:hunter2@db:9000 failed"}]});
    let server = Server::start(bare(&STORE_TOOLS), move |_| std::future::ready(error.clone())).await;
    let sources = at_url(&server.url);
    let seen = format!("{:?} {:?}", count_spans(&pin(&sources)).await, sources.probe().await);
    assert!(seen.contains("@db:9000") && !seen.contains("hunter2"), "{seen}");
}

#[tokio::test]
async fn each_signal_goes_to_the_source_that_claims_it() {
    let server = Server::answering(json!({"status": "empty"})).await;
    let source = |name: &str, more: &str| format!("[{name}]\nurl = '{}'\n{more}\n", server.url);
    for (config, expected) in [
        (source("a", "signals = ['logs']"), ["embedded", "a"]),
        (source("a", "signals = ['logs']") + &source("b", ""), ["b", "a"]),
        (source("a", "tools.fields = {}"), ["embedded", "embedded"]),
    ] {
        let session = pin(&configured(&config, &[]).unwrap());
        let (spans, logs) =
            (count_spans(&session).await, session.ask(Period::Window, count("logs", json!([]))).await);
        assert_eq!([&spans.source, &logs.source], expected);
    }
}

#[tokio::test]
async fn a_wrong_configuration_says_what_to_fix() {
    for (config, url, expected) in [
        (
            "[a]\nurl = 'http://localhost'",
            "http://localhost",
            "sources `a` and `mcp` would answer for the same signal",
        ),
        ("", "localhost:8000", "INQUEST_MCP_URL must be an http or https URL"),
        ("[a]", "", "source `a`: give either `url` or `command`"),
        (
            "[a]\nurl = 'http://localhost'\nbearer_env = 'TOKEN'",
            "",
            "the environment variable TOKEN is not set",
        ),
    ] {
        let error = configured(config, &[("INQUEST_MCP_URL", url)]).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
