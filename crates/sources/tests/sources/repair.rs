//! Samples of spoilt telemetry read as the sound telemetry would.

use std::collections::BTreeMap;

use inquest_core::{Period, Sample, Trace};
use inquest_sources::Session;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::{
    at_url,
    conformance::is,
    count, fixed_telemetry, pin, query,
    server::Server,
    telemetry::{attributes, stored},
};

const REQUESTS: u64 = 40;
const HOUR_MS: i64 = 3_600_000;
const SERVER: u8 = 2;
const CLIENT: u8 = 3;
const SOUND: &str = "web +0 [web +10 [api +20 [api +30 [db +40]]]]";

#[derive(Clone)]
struct Sent {
    request: u64,
    depth: u64,
    trace: u64,
    id: u64,
    parent: u64,
    service: &'static str,
    name: String,
    kind: u8,
    start_ms: i64,
    millis: i64,
    fails: bool,
    attributes: Value,
}

/// One request every ten seconds, through three services. Every fourth fails.
fn sound() -> Vec<Sent> {
    let chain = [("web", SERVER), ("web", CLIENT), ("api", SERVER), ("api", CLIENT), ("db", SERVER)];
    let span = |request: u64, depth: u64| {
        let ((service, kind), id) = (chain[depth as usize], request * 10 + depth);
        Sent {
            request,
            depth,
            trace: request,
            id,
            parent: if depth == 0 { 0 } else { id - 1 },
            service,
            name: "GET /posts".to_owned(),
            kind,
            start_ms: (request * 10_000 + depth * 10) as i64,
            millis: 100 - depth as i64 * 20,
            fails: request.is_multiple_of(4),
            attributes: json!({}),
        }
    };
    (1..=REQUESTS).flat_map(|request| (0..5).map(move |depth| span(request, depth))).collect()
}

fn spoilt(spoil: impl Fn(&mut Sent)) -> Vec<Sent> {
    let mut spans = sound();
    spans.iter_mut().for_each(spoil);
    spans
}

/// Each span of `db` also logs an exception as it starts.
fn session(spans: &[Sent]) -> Session {
    let nanos = |millis: i64| ((fixed_telemetry().start * 1000 + millis) * 1_000_000).to_string();
    let requests = spans.iter().flat_map(|span| {
        let resource = json!({"attributes": attributes(json!({"service.name": span.service}))});
        let (trace, id, start) = (format!("{:032x}", span.trace), format!("{:016x}", span.id), nanos(span.start_ms));
        let sent = json!({
            "traceId": trace, "spanId": id, "parentSpanId": format!("{:016x}", span.parent), "name": span.name,
            "kind": span.kind, "startTimeUnixNano": start, "endTimeUnixNano": nanos(span.start_ms + span.millis),
            "status": {"code": if span.fails { 2 } else { 0 }}, "attributes": attributes(span.attributes.clone()),
        });
        let thrown = attributes(json!({"exception.type": "Busy"}));
        let log = json!({"traceId": trace, "spanId": id, "timeUnixNano": start, "attributes": thrown});
        let logs = json!({"resourceLogs": [{"resource": resource, "scopeLogs": [{"logRecords": [log]}]}]});
        let spans = json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [sent]}]}]});
        [spans].into_iter().chain((span.service == "db").then_some(logs))
    });
    pin(&stored(requests))
}

async fn sampled(session: &Session, period: Period, filter: Value) -> Sample {
    let traces = query(json!({"ask": "traces", "filter": filter, "max_traces": 99, "max_spans": 999}));
    let evidence = session.ask(period, traces).await;
    assert!(evidence.observation.is_whole(), "{:?}", evidence.observation);
    evidence.sample().unwrap().clone()
}

async fn total(session: &Session, condition: Value) -> Option<f64> {
    session.ask(Period::Window, count("spans", json!([condition]))).await.table()?.number(0, "count")
}

/// The spans under `parent`, each as its service and its start within the ten seconds of its request.
fn tree(sample: &Sample, trace: &Trace, parent: u64) -> String {
    let children = trace.spans.iter().filter(|span| span.parent == parent).map(|span| {
        let own = format!("{} +{}", sample.service(span.resource), span.start / 1_000_000 % 10_000);
        Some(tree(sample, trace, span.id))
            .filter(|below| !below.is_empty())
            .map_or(own.clone(), |below| format!("{own} [{below}]"))
    });
    children.collect::<Vec<_>>().join(", ")
}

fn shapes(sample: &Sample) -> Value {
    let mut counts = BTreeMap::<String, u64>::new();
    for trace in &sample.traces {
        let mark = if trace.incomplete { "?" } else { "" };
        *counts.entry(tree(sample, trace, 0) + mark).or_default() += 1;
    }
    json!(counts)
}

/// Gives the session, for its gaps and totals.
async fn assert_mended(spans: &[Sent]) -> Session {
    let session = session(spans);
    let sample = sampled(&session, Period::Window, json!([])).await;
    assert_eq!(shapes(&sample), json!({SOUND: REQUESTS}));
    for trace in &sample.traces {
        let db = trace.spans.iter().find(|span| sample.service(span.resource) == "db").unwrap();
        assert_eq!((trace.logs[0].span, trace.logs[0].time), (db.id, db.start));
        let event = (sample.text(db.events[0].name), Vec::from_iter(sample.pairs(&db.events[0].attributes)));
        assert_eq!(json!(event), json!(["exception", [["event.exception.type", "Busy"]]]));
    }
    session
}

#[tokio::test]
async fn sound_traces_need_no_gap() {
    assert!(assert_mended(&sound()).await.gaps().is_empty());
}

#[tokio::test]
async fn a_client_and_a_server_that_share_an_id_become_parent_and_child() {
    assert_mended(&spoilt(|span| {
        let first = span.request * 10;
        (span.id, span.parent) = match span.depth {
            0 => (first, 0),
            1 | 2 => (first + 1, first),
            _ => (first + 3, first + 1),
        };
    }))
    .await;
}

#[tokio::test]
async fn requests_behind_a_silent_load_balancer_are_roots_in_samples_and_totals() {
    let session =
        assert_mended(&spoilt(|span| span.parent = if span.depth == 0 { 9999 } else { span.parent })).await;
    assert_eq!(total(&session, is("root", "is", true)).await, Some(REQUESTS as f64));
    assert!(session.gaps()[0].ends_with("requests were counted at web"));
}

#[tokio::test]
async fn services_behind_silent_proxies_stay_in_one_request() {
    assert_mended(&spoilt(|span| {
        span.parent = if span.kind == SERVER { span.id + 5000 } else { span.parent }
    }))
    .await;
}

#[tokio::test]
async fn a_connections_trace_is_split_into_the_requests_that_were_asked_for() {
    let mut spans =
        spoilt(|span| (span.trace, span.parent) = (1, if span.depth == 0 { 9999 } else { span.parent }));
    assert_mended(&spans).await;

    spans.push(Sent { id: 9999, parent: 0, start_ms: 0, millis: 500_000, fails: false, ..spans[0].clone() });
    let failed_late = sampled(&session(&spans), Period::After, json!([is("error", "is", true)])).await;
    assert_eq!(shapes(&failed_late), json!({SOUND: 3}));
}

#[tokio::test]
async fn a_wrong_clock_is_set_by_the_others_and_named() {
    for (service, error_ms, words) in [
        ("api", -3 * HOUR_MS + 7, "clock: api is an hour or more behind"),
        ("db", HOUR_MS / 6 + 7, "clock: db is a minute or more ahead of"),
        ("web", -HOUR_MS + 7, "clock: web is an hour or more behind"),
    ] {
        let spans = spoilt(|span| span.start_ms += if span.service == service { error_ms } else { 0 });
        let gaps = assert_mended(&spans).await.gaps();
        assert!(gaps.len() == 1 && gaps[0].starts_with(words), "{gaps:?}");
    }
}

#[tokio::test]
async fn a_server_that_starts_after_its_caller_gave_up_has_no_wrong_clock() {
    let session =
        session(&spoilt(|span| span.start_ms += if span.service == "db" && span.fails { 5000 } else { 0 }));
    let sample = sampled(&session, Period::Window, json!([])).await;
    assert_eq!(shapes(&sample), json!({SOUND: 30, SOUND.replace("+40", "+5040"): 10}));
    assert!(session.gaps().is_empty());
}

#[tokio::test]
async fn an_orphan_gets_its_usual_grandparent_and_the_loss_shows() {
    let mut spans = sound();
    // Six lose a client span, and two their first two spans.
    spans.retain(|span| !matches!((span.request, span.depth), (1..=6, 3) | (7..=8, 0..=1)));
    let session = session(&spans);
    let sample = sampled(&session, Period::Window, json!([])).await;
    assert_eq!(shapes(&sample), json!({SOUND: 32, "web +0 [web +10 [api +20 [db +40]]]?": 6, "?": 2}));
    assert!(session.gaps()[0].contains("some spans never arrived"));
}

#[tokio::test]
async fn raw_paths_become_one_name_even_in_a_small_sample_and_that_name_finds_them_in_totals() {
    let letter = |number: u64| char::from(b'a' + number as u8);
    let session = session(&spoilt(|span| match span.depth {
        0 if span.request > 30 => span.name = "GET /posts/new/likes".to_owned(),
        0 => {
            span.name = format!("GET /posts/{}-{}/likes", letter(span.request / 9), letter(span.request % 9))
        }
        2 => {
            (span.name, span.attributes) =
                (format!("GET /users/{}", letter(span.request % 2)), json!({"http.route": "/users/:name"}))
        }
        _ => {}
    }));
    let sample = sampled(&session, Period::Window, json!([is("error", "is", true)])).await;
    let mut names = BTreeMap::<&str, u64>::new();
    for span in sample.traces.iter().flat_map(|trace| &trace.spans) {
        *names.entry(sample.text(span.name)).or_default() += 1;
    }
    let expected =
        json!({"GET /posts": 30, "GET /posts/{*}/likes": 7, "GET /posts/new/likes": 3, "GET /users/{*}": 10});
    assert_eq!(json!(names), expected);
    assert_eq!(total(&session, is("name", "is", "GET /users/{*}")).await, Some(40.0));
    assert_eq!(total(&session, is("name", "in", json!(["GET /users/{*}", "GET /posts"]))).await, Some(160.0));
}

#[tokio::test]
async fn cycles_wild_times_and_wrong_indexes_from_a_backend_do_no_harm() {
    let (rng, now) = (&mut StdRng::seed_from_u64(0), (fixed_telemetry().start + 9) * 1_000_000_000);
    let mut span = || {
        let [id, parent, resource, name, attribute] = [12, 14, 3, 3, 3].map(|most| rng.random_range(0..most));
        let [start, nanos] = [(); 2].map(|()| *[now, now + 1, 1, i64::MIN, i64::MAX].choose(rng).unwrap());
        let kind = ["server", "client", "consumer"].choose(rng);
        json!({"id": id, "parent": parent, "resource": resource, "name": name, "kind": kind, "start": start, "nanos": nanos, "attributes": [attribute]})
    };
    let logs =
        json!([{"span": 1, "resource": 9, "time": i64::MAX, "severity": 0, "body": 9, "attributes": [1, 9]}]);
    let traces: Value =
        (0..300).map(|id| json!({"id": id.to_string(), "spans": Value::from_iter((0..id % 30).map(|_| span())), "logs": logs})).collect();
    let sample = json!({
        "texts": ["", "/a/b"], "attributes": [["attribute.http.route", "/:a/:b"], ["attribute.exception.type", "Busy"]],
        "resources": [{"service": 1, "attributes": [9]}, {"service": 9, "attributes": []}], "traces": traces,
    });
    let server = Server::answering(json!({"status": "complete", "result": {"sample": sample}})).await;
    let traces = query(json!({"ask": "traces", "max_traces": 99, "max_spans": 9999}));
    let evidence = pin(&at_url(&server.url)).ask(Period::Window, traces).await;
    let traces = &evidence.sample().unwrap().traces;
    assert_eq!(traces.len(), 99);
    assert!(traces.iter().all(|trace| trace.spans.iter().filter(|span| span.parent == 0).count() <= 1));
}
