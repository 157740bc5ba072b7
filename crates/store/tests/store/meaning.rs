//! What the store works out where a sender left it unsaid, and that an export keeps what was sent.

use std::{fs::File, io::read_to_string};

use inquest_store::Store;
use serde_json::{Value, json};

use crate::support::*;

fn totals(store: &Store, signal: &str) -> Value {
    let measures = ["count", "errors"];
    rows(&ask(
        store,
        json!({"ask": "aggregate", "signal": signal, "group_by": ["service"], "measures": measures, "limit": 9}),
    ))
}

fn unsaid() -> [Value; 2] {
    let answered = |id, status, code| {
        with(
            span(id, id, 1),
            json!({"status": {"code": status}, "attributes": attributes(json!({"http.status_code": code}))}),
        )
    };
    let mut spans = spans("", [answered(1, 0, 503), answered(2, 1, 503), answered(3, 0, 404)]);
    spans["resourceSpans"][0]["resource"]["attributes"] =
        attributes(json!({"service.name": "unknown_service:node", "k8s.deployment.name": "cart"}));
    let mut logs =
        logs("", [log(1, "level=error msg=no"), with(log(2, "ERROR: quoted"), json!({"severityNumber": 9}))]);
    logs["resourceLogs"][0]["resource"]["attributes"] = attributes(json!({"k8s.container.name": "cart"}));
    [spans, logs]
}

#[test]
fn failures_levels_and_services_count_in_totals_and_are_not_written_into_an_export() {
    let (store, folder, replayed) = (store_of(&unsaid()), tempfile::tempdir().unwrap(), Store::in_memory());
    store.export(range(0, 3600), folder.path()).unwrap();
    replayed.load(&[folder.path().into()]).unwrap();
    for store in [&store, &replayed] {
        assert_eq!(totals(store, "spans"), json!([["cart", 3.0, 1.0]]));
        assert_eq!(totals(store, "logs"), json!([["cart", 2.0, 1.0]]));
    }

    let [spans, logs] = ["traces", "logs"].map(|name| {
        let file = File::open(folder.path().join(format!("{name}.otlp.jsonl.gz"))).unwrap();
        read_to_string(flate2::read::GzDecoder::new(file)).unwrap()
    });
    assert!(spans.contains("unknown_service:node") && !spans.contains(r#""code":2"#), "{spans}");
    assert!(!logs.contains("service.name") && !logs.contains(r#""severityNumber":17"#), "{logs}");
}

#[test]
fn an_export_keeps_the_part_of_a_trace_that_a_wrong_clock_puts_outside_its_range() {
    let store = store_of(&[spans("api", [span(1, 1, 5), span(1, 2, -7200), span(2, 1, -7200)])]);
    let folder = tempfile::tempdir().unwrap();
    store.export(range(0, 3600), folder.path()).unwrap();
    assert_eq!(Store::in_memory().load(&[folder.path().into()]).unwrap().spans, 2);
}

#[tokio::test]
async fn a_span_sent_again_in_another_request_counts_once_even_after_a_restart() {
    let requests =
        [spans("api", [span(1, 1, 1), span(2, 1, 1)]), spans("api", [span(2, 1, 1), span(3, 1, 1)])];
    let expected = json!([["api", 3.0, 0.0]]);
    assert_eq!(totals(&store_of(&requests), "spans"), expected);

    let folder = tempfile::tempdir().unwrap();
    let open = || {
        Store::open(folder.path(), serde_json::from_value(json!({"min_free_disk_mb": 0})).unwrap()).unwrap()
    };
    let store = open();
    for request in requests {
        post_json(&store, "/v1/traces", request).await;
    }
    assert_eq!(totals(&store, "spans"), expected);
    drop(store);
    assert_eq!(totals(&open(), "spans"), expected);
}
