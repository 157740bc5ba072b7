//! OTLP, and the store's own files. Whatever is taken in must also be safe to ask about.

#[path = "../../crates/store/tests/store/support.rs"]
#[expect(dead_code, reason = "only its telemetry is needed")]
mod support;

use std::{fs, path::Path, sync::LazyLock};

use inquest_core::{Query, Signal, TimeRange};
use inquest_store::{Encoding, Store};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tempfile::{TempDir, tempdir};

use crate::read;

const SIGNALS: [Signal; 3] = [Signal::Spans, Signal::Logs, Signal::Metrics];
const ALWAYS: TimeRange = TimeRange { start: Timestamp::UNIX_EPOCH, end: Timestamp::MAX };
const SEGMENT: &str = "0000000000.segment";
const ROLLUP_HEADER: &[u8] = b"inquest rollup\x01";

/// The first two are the counts of spans and of logs.
static QUERIES: LazyLock<Vec<Query>> = LazyLock::new(|| {
    let durations = json!([{"p95": "duration_ms"}, {"avg": "duration_ms"}]);
    let queries = json!([
        {"ask": "aggregate", "signal": "spans", "measures": ["count", "errors"], "limit": 1},
        {"ask": "aggregate", "signal": "logs", "measures": ["count", "errors"], "limit": 1},
        {"ask": "series", "signal": "spans", "group_by": ["service", "name"], "measures": durations, "step_seconds": 60, "limit": 9},
        {"ask": "search", "signal": "logs", "fields": ["time", "body", "severity"], "limit": 9},
        {"ask": "traces", "max_traces": 9, "max_spans": 99},
        {"ask": "metrics", "names": [], "step_seconds": 10, "limit": 99},
        {"ask": "fields", "signal": "spans"},
        {"ask": "fields", "signal": "metrics"},
    ]);
    serde_json::from_value(queries).unwrap()
});

fn ask_all(store: &Store) {
    QUERIES.iter().for_each(|query| drop(store.ask(ALWAYS, query)));
}

fn counts(store: &Store) -> [serde_json::Value; 2] {
    [0, 1].map(|signal| support::rows(&store.ask(ALWAYS, &QUERIES[signal])))
}

fn folder_with(name: &str, content: &[u8]) -> TempDir {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join(name), content).unwrap();
    folder
}

fn open(folder: &Path) -> Result<Store, String> {
    support::open(folder, json!({}))
}

/// The first byte chooses the signal, by its place in [`SIGNALS`].
fn split(input: &[u8]) -> (usize, &[u8]) {
    input.split_first().map_or((0, input), |(signal, body)| (usize::from(*signal) % SIGNALS.len(), body))
}

/// A request is stored whole or not at all.
fn receive(body: &[u8], encoding: Encoding) -> Option<Store> {
    let store = Store::in_memory();
    if store.receive(body, encoding).is_ok() {
        return Some(store);
    }
    let usage = store.usage();
    assert_eq!([usage.spans, usage.logs, usage.points], [0; 3]);
    None
}

pub fn protobuf(input: &[u8]) {
    let (signal, body) = split(input);
    receive(body, Encoding::Protobuf(SIGNALS[signal])).iter().for_each(ask_all);
}

pub fn protobuf_seeds() -> Vec<Vec<u8>> {
    let seed = |(signal, request)| [vec![signal], support::protobuf(&request)].concat();
    (0..).zip(support::everything()).map(seed).collect()
}

pub fn json(input: &[u8]) {
    receive(input, Encoding::Json).iter().for_each(ask_all);
}

pub fn json_seeds() -> Vec<Vec<u8>> {
    support::everything().map(|request| request.to_string().into()).into()
}

/// What is loaded can be exported, and the export has the same spans and logs.
pub fn file(input: &[u8]) {
    let (store, again, export) = (Store::in_memory(), Store::in_memory(), tempdir().unwrap());
    if support::load(&store, input).is_ok_and(|loaded| loaded.spans + loaded.logs + loaded.points > 0) {
        store.export(ALWAYS, export.path()).unwrap();
        again.load(&[export.path().into()]).unwrap();
        assert_eq!(counts(&store), counts(&again));
    }
}

pub fn file_seeds() -> Vec<Vec<u8>> {
    let requests = support::everything();
    let lines = support::lines(&requests).into_bytes();
    let framed = |body: Vec<u8>| [&(body.len() as u32).to_be_bytes()[..], &body].concat();
    let forms = vec![
        support::gzip(&lines),
        zstd::encode_all(&lines[..], 1).unwrap(),
        format!("{:#}", json!(requests[..2])).into(),
        framed(support::protobuf(&requests[0])),
        framed(zstd::encode_all(&lines[..], 1).unwrap()),
        lines,
    ];
    [forms, json_seeds()].concat()
}

pub fn segment(input: &[u8]) {
    let folder = folder_with(SEGMENT, input);
    match open(folder.path()) {
        Ok(store) => ask_all(&store),
        Err(error) => assert!(error.contains("a newer Inquest"), "{error}"),
    }
}

pub fn segment_seeds() -> Vec<Vec<u8>> {
    let folder = tempdir().unwrap();
    let store = open(folder.path()).unwrap();
    for request in json_seeds() {
        store.receive(&request, Encoding::Json).unwrap();
    }
    vec![
        fs::read(folder.path().join(SEGMENT)).unwrap(),
        read("crates/store/tests/store/release-0.1.0.segment"),
    ]
}

/// The input is what the file's checksum covers, or few changes would get past it.
pub fn rollup(input: &[u8]) {
    let file = [ROLLUP_HEADER, &zstd::bulk::compress(input, 1).unwrap()].concat();
    let folder = folder_with("0000000000-0000000000.rollup", &file);
    ask_all(&support::open(folder.path(), json!({"rollup_days": u32::MAX})).unwrap());
}

pub fn rollup_seeds() -> Vec<Vec<u8>> {
    vec![zstd::decode_all(&read("crates/store/tests/store/format-1.rollup")[ROLLUP_HEADER.len()..]).unwrap()]
}

/// Any request that has aged into a rollup can be read back, with the same counts.
pub fn rolling_up(input: &[u8]) {
    let (signal, body) = split(input);
    let Some(whole) = receive(body, Encoding::Protobuf(SIGNALS[signal])) else { return };
    let arrival = (Timestamp::now() - SignedDuration::from_hours(72)).as_nanosecond() as i64;
    let packed = zstd::bulk::compress(body, 1).unwrap();
    let head =
        [&arrival.to_le_bytes()[..], &[signal as u8 + 1], &(packed.len() as u32).to_le_bytes()].concat();
    let folder = folder_with(SEGMENT, &[b"inquest segment\x01", &head[..], &packed].concat());
    drop(open(folder.path()).unwrap());

    let store = open(folder.path()).unwrap();
    let usage = store.usage();
    assert_eq!([usage.spans, usage.logs, usage.points, usage.damaged], [0; 4]);
    assert_eq!(counts(&store), counts(&whole));
    ask_all(&store);
}
