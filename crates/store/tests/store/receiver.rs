//! OTLP over HTTP and gRPC.

use axum::http::StatusCode;
use inquest_core::Observation;
use inquest_store::Store;
use opentelemetry_proto::tonic::{
    collector::{
        logs::v1::{ExportLogsServiceRequest, logs_service_client::LogsServiceClient},
        trace::v1::{
            ExportTraceServiceRequest, ExportTraceServiceResponse, trace_service_client::TraceServiceClient,
        },
    },
    common::v1::{AnyValue, ArrayValue, any_value},
};
use prost::Message;
use serde_json::json;
use tonic::codec::CompressionEncoding;

use crate::support::*;

const PROTOBUF: (&str, &str) = ("content-type", "application/x-protobuf");

fn one_bad_span() -> serde_json::Value {
    spans("api", [span(1, 1, 1), span(0, 2, 1)])
}

#[tokio::test]
async fn both_encodings_store_what_a_file_does_and_a_retry_counts_once() {
    let (from_json, from_protobuf) = (Store::in_memory(), Store::in_memory());
    for (path, request) in ["/v1/traces", "/v1/logs", "/v1/metrics"].into_iter().zip(everything()) {
        assert_eq!(post_json(&from_json, path, &request).await, (StatusCode::OK, json!({})));
        let body = protobuf(&request);
        let zipped = post(&from_protobuf, path, &[PROTOBUF, ("content-encoding", "gzip")], gzip(&body)).await;
        assert_eq!(zipped, (StatusCode::OK, Vec::new()));
        assert_eq!(post(&from_protobuf, path, &[PROTOBUF], body).await.0, StatusCode::OK);
    }
    let expected = all_answers(&store_of(&everything()));
    assert_eq!(all_answers(&from_json), expected);
    assert_eq!(all_answers(&from_protobuf), expected);
}

#[tokio::test]
async fn rejected_records_are_reported_to_the_sender() {
    let store = Store::in_memory();
    let reason = "a span has an invalid trace, span or parent id";
    let expected = json!({"partialSuccess": {"rejectedSpans": "1", "errorMessage": reason}});
    assert_eq!(post_json(&store, "/v1/traces", one_bad_span()).await, (StatusCode::OK, expected));
    let (_, reply) = post(&store, "/v1/traces", &[PROTOBUF], protobuf(&one_bad_span())).await;
    assert_eq!(
        ExportTraceServiceResponse::decode(&reply[..]).unwrap().partial_success.unwrap().rejected_spans,
        1
    );
    assert_eq!((store.usage().spans, store.usage().rejected), (1, 2));
}

#[tokio::test]
async fn logs_without_a_time_get_their_arrival_and_are_not_taken_for_retries() {
    let store = Store::in_memory();
    for _ in 0..2 {
        post_json(&store, "/v1/logs", logs("api", [json!({"body": {"stringValue": "tick"}})])).await;
    }
    assert_eq!(store.usage().logs, 2);
}

#[tokio::test]
async fn a_log_sent_again_in_another_batch_counts_once_if_its_clock_is_fine() {
    let at = |offset: i64, body| with(log(1, body), json!({"timeUnixNano": EPOCH * 1_000_000_000 + offset}));
    let observed = with(log(1, "observed"), json!({"observedTimeUnixNano": EPOCH * 1_000_000_000 + 7}));
    let again = [at(7000, "twice"), at(7000, "twice"), observed, log(1, "coarse")];
    let requests = [
        logs("api", again.clone()),
        logs("api", again.iter().cloned().chain([at(7000, "other"), at(8000, "twice")])),
        logs("web", [at(7000, "twice")]),
    ];
    let query = json!({"ask": "aggregate", "signal": "logs", "group_by": ["body"], "measures": ["count"], "limit": 9});
    let counts = |store: &Store| rows(&ask(store, query.clone()));
    let expected = json!([["twice", 4.0], ["coarse", 2.0], ["observed", 1.0], ["other", 1.0]]);

    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), json!({})).unwrap();
    for request in &requests {
        post_json(&store, "/v1/logs", request).await;
    }
    assert_eq!(counts(&store), expected);
    drop(store);
    assert_eq!(counts(&open(folder.path(), json!({})).unwrap()), expected);
    assert_eq!(counts(&store_of(&requests)), expected);
}

#[tokio::test]
async fn bad_requests_are_refused_with_the_cause() {
    let store = Store::in_memory();
    let nest =
        |inner| AnyValue { value: Some(any_value::Value::ArrayValue(ArrayValue { values: vec![inner] })) };
    let mut deep = ExportLogsServiceRequest::decode(&protobuf(&logs("api", [log(1, "")]))[..]).unwrap();
    deep.resource_logs[0].scope_logs[0].log_records[0].body =
        Some((0..60).fold(AnyValue::default(), |inner, _| nest(inner)));
    let (huge, gzipped) = (vec![0; 33 << 20], ("content-encoding", "gzip"));
    let cases = [
        (vec![("content-type", "text/plain")], Vec::new(), 415, "Content-Type must be"),
        (vec![PROTOBUF, ("content-encoding", "br")], Vec::new(), 415, "Content-Encoding must be"),
        (vec![PROTOBUF, gzipped], b"plain".into(), 400, "not whole gzip"),
        (vec![PROTOBUF, gzipped], gzip(&huge[..1 << 20]).repeat(33), 413, "over 32 MB"),
        (vec![PROTOBUF], huge, 413, "over 32 MB"),
        (vec![PROTOBUF], deep.encode_to_vec(), 400, "nested too deeply"),
        (vec![PROTOBUF], b"\x0a\x05a".into(), 400, "cut off at byte 2"),
    ];
    for (headers, body, status, cause) in cases {
        let (actual, reply) = post(&store, "/v1/logs", &headers, body).await;
        let reply = String::from_utf8_lossy(&reply);
        assert!(actual == status && reply.contains(cause), "{cause}: {actual} {reply}");
    }
    assert_eq!(ask(&store, json!({"ask": "fields", "signal": "logs"})), Observation::Empty);
}

#[tokio::test]
async fn grpc_shares_the_listener() {
    let store = Store::in_memory();
    let url = format!("http://{}", serve(store.router()).await);
    let mut traces =
        TraceServiceClient::connect(url.clone()).await.unwrap().send_compressed(CompressionEncoding::Gzip);
    let reply =
        traces.export(ExportTraceServiceRequest::decode(&protobuf(&one_bad_span())[..]).unwrap()).await;
    assert_eq!(reply.unwrap().into_inner().partial_success.unwrap().rejected_spans, 1);

    // Past the limits that axum and tonic have by default.
    let large = protobuf(&logs("api", [log(1, &"x".repeat(5 << 20))]));
    let mut logs = LogsServiceClient::connect(url).await.unwrap();
    logs.export(ExportLogsServiceRequest::decode(&large[..]).unwrap()).await.unwrap();
    assert_eq!((store.usage().spans, store.usage().logs), (1, 1));

    let mut oversize = ExportLogsServiceRequest::decode(&large[..]).unwrap();
    oversize.resource_logs[0].schema_url = "x".repeat(28 << 20);
    assert_eq!(logs.export(oversize).await.unwrap_err().code(), tonic::Code::ResourceExhausted);
}

#[tokio::test]
async fn unknown_json_fields_are_ignored_with_a_warning_if_there_are_no_others() {
    let store = Store::in_memory();
    let more = || json!({"future": {"a": [1, null]}});
    let request = with(spans("api", [with(span(1, 1, 1), more())]), more());
    assert_eq!(post_json(&store, "/v1/traces", request).await, (StatusCode::OK, json!({})));
    let (status, reply) = post_json(&store, "/v1/traces", more()).await;
    assert!(status == StatusCode::OK && reply["partialSuccess"].to_string().contains("not OTLP"), "{reply}");
    assert_eq!(store.usage().spans, 1);
}

#[tokio::test]
#[ignore = "needs Python with opentelemetry-sdk and opentelemetry-exporter-otlp"]
async fn the_python_sdk_exports_by_both_protocols() {
    let store = Store::in_memory();
    python("python_sdk.py", serve(store.router()).await.to_string()).await;
    let always = |query| rows(&store.ask(range(-EPOCH, EPOCH), &serde_json::from_value(query).unwrap()));
    let by = ["service", "name", "message"];
    assert_eq!(
        always(
            json!({"ask": "aggregate", "signal": "spans", "group_by": by, "measures": ["errors"], "limit": 9})
        ),
        json!([["grpc", "pay", "declined", 1.0], ["http", "pay", "declined", 1.0]])
    );
    assert_eq!(
        always(json!({"ask": "fields", "signal": "metrics"})),
        json!([["latency", "histogram", "ms", 2.0], ["orders", "counter", "", 2.0]])
    );
    assert_eq!(store.usage().rejected, 0);
}
