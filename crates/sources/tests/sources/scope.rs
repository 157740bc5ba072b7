//! What an alert's environment and namespaces let in.

use inquest_core::{Period, Subject};
use inquest_sources::{Session, Sources};
use serde_json::{Value, json};

use crate::{
    at_url,
    conformance::aggregate,
    fixed_telemetry, query,
    server::Server,
    telemetry::{attributes, stored},
};

const ENVIRONMENT: &str = "deployment.environment.name";
const NAMESPACE: &str = "k8s.namespace.name";

fn time() -> String {
    format!("{}000000000", fixed_telemetry().start + 100)
}

async fn resolved(sources: &Sources, scope: Value, labels: Value) -> Session {
    let subject = json!({"title": "", "at": "2026-01-02T10:05:00Z", "scope": scope, "labels": labels});
    let subject: Subject = serde_json::from_value(subject).unwrap();
    let session = sources.pin(fixed_telemetry().window(), subject.scope.clone(), None);
    session.resolve_scope(&subject).await;
    session
}

/// Stores a log for each `service@value`, and gives those that were read, and the gaps.
async fn read(key: &str, places: &str, scope: Value, labels: Value) -> (String, String) {
    let sources = stored(places.split(' ').map(|place| {
        let (service, value) = place.split_once('@').unwrap();
        let resource = attributes(json!({"service.name": service, key: Some(value).filter(|value| !value.is_empty())}));
        let log = json!({"timeUnixNano": time(), "body": {"stringValue": place}});
        json!({"resourceLogs": [{"resource": {"attributes": resource}, "scopeLogs": [{"logRecords": [log]}]}]})
    }));
    let session = resolved(&sources, scope, labels).await;
    let found =
        session.ask(Period::Window, query(aggregate("logs", &[], &["body"], json!(["count"]), 9))).await;
    let rows = found.table().into_iter().flat_map(|table| &table.rows);
    (rows.map(|row| row[0].to_string()).collect::<Vec<_>>().join(" "), session.gaps().join("; "))
}

fn alert() -> Value {
    json!({"alertname": "Slow"})
}

#[tokio::test]
async fn an_environment_is_found_under_another_spelling_unless_that_is_another_place() {
    for (wanted, places, expected) in [
        ("prod", "a@production a@staging b@", "a@production b@"),
        ("PRD", "a@Production b@prod b@preprod", "a@Production b@prod"),
        ("prod", "a@prod a@production", "a@prod"),
        ("eu", "a@EU a@eu-staging", "a@EU"),
    ] {
        let found = read(ENVIRONMENT, places, json!({"environment": wanted}), alert()).await;
        assert_eq!(found, (expected.to_owned(), String::new()));
    }
}

#[tokio::test]
async fn a_filter_that_removes_everything_is_named_with_the_values_seen() {
    let (found, gaps) = read(ENVIRONMENT, "a@staging a@qa", json!({"environment": "prod"}), alert()).await;
    assert_eq!(found, "");
    assert_eq!(gaps, "scope: the filter environment = prod matches nothing; the telemetry has qa, staging");
}

#[tokio::test]
async fn an_alerts_namespace_keeps_out_only_twins() {
    for (key, part) in [(NAMESPACE, "namespace"), ("service.namespace", "service_namespace")] {
        let (found, gaps) = read(key, "a@blue a@green db@data", json!({part: "blue"}), alert()).await;
        assert_eq!(found, "a@blue db@data");
        assert!(gaps.contains("green was left out"), "{gaps}");
    }
    let of_exporter = || json!({"namespace": "monitoring"});
    assert_eq!(read(NAMESPACE, "a@blue", of_exporter(), alert()).await, ("a@blue".into(), String::new()));
    assert!(
        read(NAMESPACE, "a@blue a@green", of_exporter(), alert()).await.1.contains("of a was read as one")
    );
}

#[tokio::test]
async fn a_namespace_that_a_person_typed_is_a_filter() {
    assert_eq!(read(NAMESPACE, "a@blue db@data", json!({"namespace": "blue"}), json!({})).await.0, "a@blue");
}

#[tokio::test]
async fn an_environment_on_a_metrics_points_counts() {
    let point =
        |env| json!({"timeUnixNano": time(), "asDouble": 1, "attributes": attributes(json!({"env": env}))});
    let metric = json!({"name": "depth", "gauge": {"dataPoints": [point("production"), point("staging")]}});
    let sources = stored([json!({"resourceMetrics": [{"scopeMetrics": [{"metrics": [metric]}]}]})]);
    let session = resolved(&sources, json!({"environment": "prod"}), alert()).await;
    let all = query(json!({"ask": "metrics", "names": ["depth"], "step_seconds": 60, "limit": 9}));
    let found = session.ask(Period::Window, all).await;
    let labels: Vec<_> = found.metrics().iter().map(|series| &series.labels).collect();
    assert_eq!(json!(labels), json!([{"attribute.env": "production"}]));
}

#[tokio::test]
async fn no_scope_costs_no_query_and_a_failed_lookup_is_a_gap() {
    let server = Server::answering(json!({"status": "failed", "failure": "unavailable"})).await;
    let sources = at_url(&server.url);
    assert!(resolved(&sources, json!({}), alert()).await.gaps().is_empty());
    assert!(server.received("tools/call").is_empty());
    let gaps = resolved(&sources, json!({"namespace": "blue"}), alert()).await.gaps();
    assert_eq!(gaps, ["scope: could not list each namespace, so only blue was read"]);
}
