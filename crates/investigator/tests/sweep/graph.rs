//! A cause may be any entity, or lie anywhere in the request. One shared cause is one suspect.

use inquest_core::{CauseKind, Entity, EntityKind, Report};
use rand::RngExt;
use serde_json::json;

use crate::{
    fired, investigate, named, names,
    script::{RECENT, about, consumer, error_logs, gauge, publish, query, requests, server},
    sources, told,
    world::ONSET,
};

const SERVICES: [&str; 3] = ["seats", "fares", "loyalty"];

#[track_caller]
fn assert_only_cause(report: &Report, kind: EntityKind, name: &str) {
    assert_eq!(named(report), name, "{}", told(report));
    assert_eq!(report.suspects[0].entity, Entity::new(kind, name));
    assert!(report.suspects[1..].iter().all(|other| other.probability < Some(0.1)), "{}", told(report));
}

#[tokio::test]
async fn a_database_that_several_services_share_is_one_suspect() {
    let otlp = requests(RECENT, 1.0, |time, _| {
        SERVICES.iter().fold(server("gate", "GET /trip"), |gate, service| {
            gate.calls(server(service, "Get").calls(query("pg-trips:5432").slow_if(time >= ONSET)))
        })
    });
    let report = investigate(&sources(&otlp), &fired("HighLatency", "service=gate", "")).await;
    assert_only_cause(&report, EntityKind::Database, "pg-trips");
}

#[tokio::test]
async fn a_bad_node_under_several_services_is_one_suspect() {
    let otlp = requests(RECENT, 2.0, |time, random| {
        SERVICES.iter().fold(server("gate", "GET /trip"), |gate, service| {
            let node = ["ash", "birch", "cedar"][random.random_range(0..3)];
            let pod = server(service, "Get").on("k8s.pod.name", &format!("{service}-{node}"));
            gate.calls(pod.on("k8s.node.name", node).slow_if(node == "birch" && time >= ONSET))
        })
    });
    let report = investigate(&sources(&otlp), &fired("HighLatency", "service=gate", "")).await;
    assert_only_cause(&report, EntityKind::Host, "birch");
}

#[tokio::test]
async fn a_producers_deploy_is_found_behind_a_span_link() {
    let otlp = requests(RECENT, 2.0, |time, random| {
        let is_new = time >= ONSET && random.random_bool(0.5);
        let printer = consumer("printer", "tickets").fails_if(is_new, "unknown field `coach`");
        server("booking", "POST /book")
            .on("service.version", if is_new { "3.2.0" } else { "3.1.4" })
            .calls(publish("tickets", Some(printer)))
    });
    let report = investigate(&sources(&otlp), &fired("HighErrorRate", "service=printer", "")).await;
    assert_eq!(
        (named(&report), report.suspects[0].kind),
        ("booking", CauseKind::Deploy),
        "{}",
        told(&report)
    );
    assert_eq!(report.suspects[0].targets, ["3.2.0"]);
}

#[tokio::test]
async fn one_flag_is_picked_out_of_an_array() {
    let otlp = requests(RECENT, 2.0, |time, random| {
        let mut flags = vec!["dark-mode", "group-fares", "wide-seats"];
        flags.retain(|flag| random.random_bool(0.5) && (*flag != "group-fares" || time >= ONSET));
        let values: Vec<_> = flags.iter().map(|flag| json!({"stringValue": flag})).collect();
        let fares = server("fares", "Quote")
            .with_value("app.enabled_flags", json!({"arrayValue": {"values": values}}))
            .fails_if(flags.contains(&"group-fares"), "division by zero");
        server("gate", "GET /trip").calls(fares)
    });
    let report = investigate(&sources(&otlp), &fired("HighErrorRate", "service=gate", "")).await;
    assert_eq!((named(&report), report.suspects[0].kind), ("fares", CauseKind::Flag), "{}", told(&report));
    assert_eq!(report.suspects[0].targets, ["group-fares"]);
}

#[tokio::test]
async fn two_independent_causes_are_both_named() {
    let otlp = requests(RECENT, 2.0, |time, random| {
        let (route, service, began) = [("GET /seats", "seats", ONSET), ("GET /fares", "fares", ONSET + 15.0)]
            [random.random_range(0..2)];
        let fails = time >= began && random.random_bool(0.7);
        server("gate", route).calls(server(service, "Get").fails_if(fails, &format!("{service} broke")))
    });
    let report = investigate(&sources(&otlp), &fired("HighErrorRate", "service=gate", "")).await;
    assert!(SERVICES.contains(&named(&report)));
    for service in ["seats", "fares"] {
        assert!(names(&report.suspects)[..2].contains(&service), "{}", told(&report));
        assert!(report.summary.contains(service), "{}", told(&report));
    }
}

#[tokio::test]
async fn a_database_is_one_entity_in_spans_logs_and_its_exporters_metrics() {
    let spans = requests(RECENT, 1.0, |time, _| {
        let database = query("pg-trips:5432").fails_if(time >= ONSET, "too many clients");
        server("gate", "GET /trip").calls(server("seats", "List").calls(database))
    });
    let logs = error_logs("pg-trips", ONSET..RECENT.end, "FATAL: no connection slots are left");
    let backends = |time| about(if time >= ONSET { 100.0 } else { 12.0 }, time);
    let metrics =
        gauge("pg_stat_activity_count", "job=postgres-exporter,instance=pg-trips:9187", RECENT, backends);
    let report =
        investigate(&sources(&(spans + &logs + &metrics)), &fired("HighErrorRate", "service=gate", "")).await;
    assert_only_cause(&report, EntityKind::Database, "pg-trips");
    for sign in ["too many clients", "no connection slots", "pg_stat_activity_count"] {
        let mut claims = report.suspects[0].claims.iter().map(|index| &report.claims[*index].text);
        assert!(claims.any(|text| text.contains(sign)), "{sign}: {}", told(&report));
    }
}

#[tokio::test]
async fn waiting_in_a_queue_is_not_a_slow_network() {
    let otlp = requests(RECENT, 1.0, |time, _| {
        let printer = consumer("printer", "tickets").waits((time - ONSET).max(0.0) / 10.0);
        server("booking", "POST /book").calls(publish("tickets", Some(printer)))
    });
    let report = investigate(&sources(&otlp), &fired("QueueBacklog", "queue=tickets", "")).await;
    assert_eq!(
        (named(&report), report.suspects[0].kind),
        ("printer", CauseKind::Backlog),
        "{}",
        told(&report)
    );
}
