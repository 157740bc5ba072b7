//! Uploads that stall, and requests that would take too much memory.

use std::{convert::Infallible, fs};

use axum::{
    body::Body,
    http::{Request, StatusCode},
};
use bytes::Bytes;
use futures::{StreamExt, future::join_all, stream};
use prost::encoding::encode_varint;
use serde_json::json;
use tokio::sync::oneshot;
use tower::ServiceExt;

use crate::support::*;

const GRPC_LOGS: &str = "/opentelemetry.proto.collector.logs.v1.LogsService/Export";
const PROTOBUF: (&str, &str) = ("content-type", "application/x-protobuf");

/// `inner` within fields of these numbers, the outermost first.
fn within(fields: &[u8], inner: Vec<u8>) -> Vec<u8> {
    fields.iter().rev().fold(inner, |inner, field| {
        let mut outer = vec![field << 3 | 2];
        encode_varint(inner.len() as u64, &mut outer);
        [outer, inner].concat()
    })
}

fn grpc(message: &[u8]) -> Vec<u8> {
    [&[0][..], &(message.len() as u32).to_be_bytes(), message].concat()
}

fn long_log(number: usize, bytes: usize) -> Vec<u8> {
    within(&[1, 2, 2, 5, 1], format!("{number:04}").repeat(bytes / 4).into())
}

#[tokio::test]
async fn stalled_uploads_keep_no_other_waiting() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), json!({"max_memory_mb": 64})).unwrap();
    let (router, mut stalled) = (store.router(), Vec::new());
    let request = |path, body| Request::post(path).header(PROTOBUF.0, PROTOBUF.1).body(body).unwrap();
    // Between them they hold more than fits in memory.
    let start = Bytes::from(grpc(&long_log(0, 2 << 20))).slice(..1 << 20);
    for path in ["/v1/logs", GRPC_LOGS].repeat(50) {
        let (was_read, is_read) = oneshot::channel();
        let stall = stream::once(async move {
            was_read.send(()).unwrap();
            std::future::pending().await
        });
        let body = Body::from_stream(stream::iter([Ok::<_, Infallible>(start.clone())]).chain(stall));
        stalled.push(tokio::spawn(router.clone().oneshot(request(path, body))));
        is_read.await.unwrap();
    }

    for (path, body) in [("/v1/logs", long_log(1, 9 << 20)), (GRPC_LOGS, grpc(&long_log(2, 100)))] {
        assert_eq!(
            router.clone().oneshot(request(path, body.into())).await.unwrap().status(),
            StatusCode::OK
        );
    }
    assert_eq!(store.usage().logs, 2);
    for upload in stalled {
        upload.abort();
        assert!(upload.await.unwrap_err().is_cancelled(), "it was still waiting");
    }
    let names = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().path());
    assert!(names.into_iter().all(|path| path.extension().unwrap() == "segment"));
}

#[tokio::test]
async fn many_large_requests_at_once_are_all_stored_whole() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), json!({"max_memory_mb": 128})).unwrap();
    let headers = [PROTOBUF, ("content-encoding", "gzip")];
    let send = |number| match long_log(number, 9 << 20) {
        body if number % 2 == 0 => post(&store, "/v1/logs", &headers[..1], body),
        body => post(&store, "/v1/logs", &headers, gzip(&body)),
    };
    assert!(join_all((0..8).map(send)).await.iter().all(|(status, _)| status.is_success()));
    drop(store);
    let usage = open(folder.path(), json!({"max_memory_mb": 128})).unwrap().usage();
    assert_eq!((usage.logs, usage.damaged, usage.memory_bytes >> 20), (8, 0, 72));
}

#[tokio::test]
async fn a_request_that_would_fill_memory_is_refused_and_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), json!({"max_memory_mb": 4})).unwrap();
    post_json(&store, "/v1/logs", logs("api", [log(1, "kept")])).await;
    let before = store.usage();

    let many = |fields: &[u8], inner: &[u8]| within(fields, inner.into()).repeat(200_000);
    let unique = |fields: &[u8]| -> Vec<u8> {
        let pair = |key: u32| [within(&[1], key.to_string().into()), within(&[2], vec![0x10, 1])].concat();
        (0..50_000).flat_map(|key| within(fields, pair(key))).collect()
    };
    let point = [0x18, 1, 0x30, 1];
    let gauge = |points| within(&[1, 2, 2], [within(&[1], "m".into()), within(&[5], points)].concat());
    let cases = [
        ("empty logs", "/v1/logs", within(&[1, 2], many(&[2], &[]))),
        ("attributes", "/v1/logs", within(&[1, 2, 2], unique(&[6]))),
        ("resources", "/v1/logs", unique(&[1, 1, 1])),
        ("array items", "/v1/logs", within(&[1, 2, 2, 5, 5], many(&[1], &[]))),
        ("nested maps", "/v1/logs", within(&[1, 2, 2, 5, 5], many(&[1, 6, 1], &[]))),
        ("escapes", "/v1/logs", within(&[1, 2, 2, 5, 5, 1, 1], vec![1; 1 << 20])),
        ("bad UTF-8", "/v1/logs", within(&[1, 2, 2, 5, 1], vec![0xff; 1 << 20])),
        ("one text", "/v1/logs", long_log(0, 3 << 20)),
        ("events", "/v1/traces", within(&[1, 2, 2], many(&[11], &[]))),
        ("points", "/v1/metrics", gauge(many(&[1], &point))),
        ("buckets", "/v1/metrics", within(&[1, 2, 2, 10, 1, 8, 2], vec![1; 1 << 20])),
    ];
    for (name, path, body) in cases {
        let (status, reply) = post(&store, path, &[PROTOBUF], body).await;
        let reply = String::from_utf8_lossy(&reply);
        assert!(
            status == 413 && reply.contains("over 2.0 MB of the store's memory"),
            "{name}: {status} {reply}"
        );
        assert_eq!(store.usage(), before, "{name}");
    }
    let empty = logs("api", vec![json!({}); 100_000]);
    assert_eq!(post_json(&store, "/v1/logs", empty).await.0, StatusCode::PAYLOAD_TOO_LARGE);
    let cut_off = [long_log(0, 1 << 20), vec![0x0a, 9]].concat();
    assert_eq!(post(&store, "/v1/logs", &[PROTOBUF], cut_off).await.0, StatusCode::BAD_REQUEST);
    assert_eq!(store.usage(), before);

    post_json(&store, "/v1/logs", logs("api", [log(2, "next")])).await;
    assert_eq!(search(&store, "logs", &["service", "body"]), json!([["api", "kept"], ["api", "next"]]));
}
