//! What can still be asked after the caps have removed the records. A store without caps gives the true answers.

use std::{
    fs,
    path::{Path, PathBuf},
};

use inquest_core::{Data, Observation};
use inquest_store::Store;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;

fn capped(folder: &Path) -> Store {
    open(folder, json!({"max_memory_mb": 8})).unwrap()
}

async fn send(store: &Store, request: &Value) {
    // JSON names its own signal.
    let (status, reply) = post_json(store, "/v1/logs", request).await;
    assert_eq!((status.as_u16(), reply), (200, json!({})));
}

/// Sends the requests, and then enough of another time to push them out.
async fn roll_up(store: &Store, requests: &[Value]) {
    for request in requests {
        send(store, request).await;
    }
    for _ in 0..16 {
        // Each differs, or it would be taken for a retry.
        let body = format!("{:016x}", rand::random::<u64>()) + &"x".repeat(600_000);
        let filler = logs("filler", [log(100 * DAY, &body)]);
        post(store, "/v1/logs", &[("content-type", "application/x-protobuf")], protobuf(&filler)).await;
    }
    assert_eq!((store.usage().spans, store.usage().points), (0, 0));
}

/// After a restart, so that the rollups come from their files.
async fn rolled_up(requests: &[Value]) -> (Store, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    roll_up(&capped(folder.path()), requests).await;
    (capped(folder.path()), folder)
}

fn between(store: &Store, (start, end): (i64, i64), query: &Value) -> Observation {
    store.ask(range(start, end), &serde_json::from_value(query.clone()).unwrap())
}

fn count(more: Value) -> Value {
    with(json!({"ask": "aggregate", "signal": "spans", "measures": ["count", "errors"], "limit": 100}), more)
}

fn reason(observation: &Observation) -> &str {
    let Observation::Partial { reason, .. } = observation else { panic!("not partial: {observation:?}") };
    reason
}

/// Half an hour of two services' spans and logs.
fn traffic() -> Vec<Value> {
    let (rng, mut requests) = (&mut StdRng::seed_from_u64(0), Vec::new());
    for (first, service) in [(1, "api"), (10_000, "db")] {
        let span = |id: u64| {
            let second = rng.random_range(0..1800);
            let end = (EPOCH + second) * 1_000_000_000 + rng.random_range(1_000_000..200_000_000);
            let more = json!({
                "name": if rng.random() { "read" } else { "write" }, "kind": rng.random_range(2..4),
                "parentSpanId": if service == "db" { format!("{:016x}", 1) } else { String::new() },
                "status": {"code": if rng.random_bool(0.1) { 2 } else { 0 }}, "endTimeUnixNano": end,
                "attributes": attributes(json!({"user": id % 7})),
            });
            with(span(id, id, second), more)
        };
        requests.push(spans(service, (first..first + 1500).map(span)));
        let line = |second: i64| with(log(second * 9, "line"), json!({"severityNumber": 9 + second % 3 * 4}));
        requests.push(logs(service, (0..200).map(line)));
    }
    requests
}

#[tokio::test]
async fn counts_of_whole_minutes_stay_exact() {
    let (truth, (store, _folder)) = (store_of(&traffic()), rolled_up(&traffic()).await);
    let filter = json!([
        {"field": "name", "op": "is_not", "value": "write"},
        {"field": "kind", "op": "is", "value": "server"},
        {"field": "resource.k8s.cluster.name", "op": "is_or_absent", "value": "eu"},
    ]);
    let queries = [
        json!({}),
        json!({"group_by": ["service", "name", "kind", "root", "error"]}),
        json!({"ask": "series", "step_seconds": 60, "filter": filter, "group_by": ["service"]}),
        json!({"ask": "series", "step_seconds": 300, "signal": "logs", "group_by": ["severity"]}),
        json!({"measures": [{"distinct": "name"}]}),
    ];
    for (query, range) in
        queries.map(count).iter().flat_map(|query| [(query, (-77, HOUR)), (query, (120, 900))])
    {
        let answer = between(&store, range, query);
        assert!(matches!(answer, Observation::Complete { .. }), "{query}: {answer:?}");
        assert_eq!(answer, between(&truth, range, query), "{query}");
    }
    assert_eq!(between(&store, (HOUR, DAY), &count(json!({}))), Observation::Empty);
    assert!(store.usage().rollups_since <= store.usage().records_since);
    assert!(store.usage().reach(jiff::Timestamp::now()).contains("and rollups"));
}

#[tokio::test]
async fn what_rollups_can_only_estimate_is_partial_and_near() {
    let (truth, (store, _folder)) = (store_of(&traffic()), rolled_up(&traffic()).await);
    let durations = ["p50", "p95", "p99", "avg", "sum", "max"].map(|measure| json!({measure: "duration_ms"}));
    for (range, query) in [((17, 1234), json!({})), ((0, HOUR), json!({"measures": durations}))] {
        let [answer, exact] = [&store, &truth].map(|store| between(store, range, &count(query.clone())));
        assert!(reason(&answer).ends_with("estimated from rollups"));
        let numbers =
            |observation| serde_json::from_value::<[Vec<f64>; 1]>(rows(observation)).unwrap().concat();
        for (estimate, exact) in numbers(&answer).into_iter().zip(numbers(&exact)) {
            assert!((estimate / exact - 1.0).abs() < 0.065, "{query}: {estimate} for {exact}");
        }
    }

    let halves = between(&store, (600, 660), &count(json!({"ask": "series", "step_seconds": 30})));
    assert!(reason(&halves).ends_with("estimated from rollups"));
    assert_eq!(rows(&halves)[0][1], rows(&halves)[1][1], "a minute is spread evenly");
}

#[tokio::test]
async fn what_rollups_do_not_keep_is_partial_and_never_empty() {
    let (store, _folder) = rolled_up(&traffic()).await;
    for query in [
        count(json!({"filter": [{"field": "attribute.user", "op": "is", "value": 3}]})),
        count(json!({"filter": [{"field": "duration_ms", "op": "at_least", "value": 3}]})),
        count(json!({"signal": "logs", "group_by": ["body"]})),
        count(json!({"measures": ["count", {"distinct": "trace_id"}]})),
        json!({"ask": "search", "signal": "logs", "fields": ["body"], "limit": 9}),
        json!({"ask": "traces", "max_traces": 9, "max_spans": 99}),
        json!({"ask": "fields", "signal": "spans"}),
    ] {
        let answer = ask(&store, query.clone());
        assert!(reason(&answer).contains("caps have removed"), "{query}");
        assert_eq!(answer.data().unwrap().rows(), 0, "{query}");
    }
}

/// Ten minutes of each kind of metric, every five seconds. The counters restart twice.
fn measurements() -> Value {
    let points = |point: &dyn Fn(i64) -> Value| -> Value {
        (1..=120).map(|n| with(json!({"timeUnixNano": nanos(n * 5)}), point(n))).collect()
    };
    let counted = |n: i64| {
        if n < 40 {
            (0, n * n)
        } else if n < 75 {
            (0, n - 39)
        } else {
            (372, 3 * n)
        }
    };
    let total = |n| json!({"startTimeUnixNano": nanos(counted(n).0), "asInt": counted(n).1});
    let delta = |n: i64| json!({"startTimeUnixNano": nanos(n * 5 - 5), "asInt": n % 7});
    let histogram = |start, [a, b]: [i64; 2]| {
        let counts =
            json!({"count": a + b, "sum": a + 3 * b, "bucketCounts": [a, b, 0], "explicitBounds": [2, 4]});
        with(counts, json!({"startTimeUnixNano": nanos(start)}))
    };
    let data = |points, temporality| json!({"dataPoints": points, "isMonotonic": true, "aggregationTemporality": temporality});
    let all = [
        json!({"name": "gauge", "gauge": {"dataPoints": points(&|n| json!({"asDouble": n * n % 17}))}}),
        json!({"name": "total", "sum": data(points(&total), 2)}),
        json!({"name": "delta", "sum": data(points(&delta), 1)}),
        json!({"name": "totals", "histogram": data(points(&|n| histogram(0, [n * n, n])), 2)}),
        json!({"name": "deltas", "histogram": data(points(&|n| histogram(n * 5 - 5, [n % 5, n % 3])), 1)}),
    ];
    metrics(json!({"service.name": "api"}), all)
}

fn metric_query(step_seconds: u32) -> Value {
    json!({"ask": "metrics", "names": [], "step_seconds": step_seconds, "limit": 100})
}

fn assert_same_metrics(answer: &Observation, exact: &Observation) {
    let rounded = |observation: &Observation| -> Vec<_> {
        let Observation::Complete { result: Data::Metrics(all) } = observation else {
            panic!("{observation:?}")
        };
        let points = |points: &[(i64, f64)]| {
            points.iter().map(|(time, value)| format!("{time} {value:.9}")).collect::<Vec<_>>()
        };
        all.iter()
            .map(|series| (series.name.clone(), series.labels.clone(), points(&series.points)))
            .collect()
    };
    assert_eq!(rounded(answer), rounded(exact));
}

#[tokio::test]
async fn thinned_metrics_give_the_same_points_at_half_a_minute_or_more() {
    let (truth, (store, _folder)) = (store_of(&[measurements()]), rolled_up(&[measurements()]).await);
    for step in [30, 60, 300] {
        let [answer, exact] = [&store, &truth].map(|store| between(store, (60, 900), &metric_query(step)));
        assert_same_metrics(&answer, &exact);
    }
    for step in [5, 45] {
        assert!(reason(&ask(&store, metric_query(step))).ends_with("estimated from rollups"));
    }
}

fn gauge(name: &str, seconds: impl Iterator<Item = i64>, attribute: i64) -> Value {
    let labels = attributes(json!({"shard": attribute}));
    let point = |second| json!({"timeUnixNano": nanos(second), "asInt": second % 11, "attributes": labels});
    json!({"name": name, "gauge": {"dataPoints": seconds.map(point).collect::<Value>()}})
}

#[tokio::test]
async fn a_metric_that_lost_no_point_is_whole_at_any_step() {
    let gauges = [gauge("rare", (0..600).step_by(60), 0), gauge("frequent", (0..600).step_by(10), 0)];
    let sent = [metrics(json!({}), gauges)];
    let (truth, (store, _folder)) = (store_of(&sent), rolled_up(&sent).await);
    let query = |name| with(metric_query(5), json!({"names": [name]}));
    assert_same_metrics(&ask(&store, query("rare")), &ask(&truth, query("rare")));
    assert!(!ask(&store, query("frequent")).is_whole());
}

#[tokio::test]
async fn a_segment_full_of_points_keeps_its_metrics() {
    let gauges = (0..100).map(|shard| gauge("load", (0..HOUR).step_by(60), shard));
    let sent = [metrics(json!({}), gauges)];
    let (truth, (store, _folder)) = (store_of(&sent), rolled_up(&sent).await);
    assert_same_metrics(&ask(&store, metric_query(60)), &ask(&truth, metric_query(60)));
}

#[tokio::test]
async fn eight_days_fit_the_caps_with_the_older_ones_coarser() {
    let folder = tempfile::tempdir().unwrap();
    let config = json!({"max_memory_mb": 2});
    let store = open(folder.path(), config.clone()).unwrap();
    for hour in 0..8 * 24 {
        let span = |n: i64| with(span(1, n as u64 + 1, n * 20), json!({"name": format!("op-{}", n % 3)}));
        send(&store, &spans("api", (hour * 180..(hour + 1) * 180).map(span))).await;
        assert!(store.usage().memory_bytes <= 2 << 20 && store.usage().rollup_bytes <= 2 << 17);
    }
    drop(store);

    let store = open(folder.path(), config).unwrap();
    assert!(store.usage().spans < 7 * 24 * 180);
    roll_up(&store, &[]).await;
    let hourly = between(&store, (0, 8 * DAY), &count(json!({"ask": "series", "step_seconds": HOUR})));
    assert!(hourly.is_whole());
    let counts: Vec<_> =
        rows(&hourly).as_array().unwrap().iter().map(|row| row[1].as_f64().unwrap()).collect();
    assert_eq!(counts, [180.0; 8 * 24]);
    let minute = |start| between(&store, (start, start + 60), &count(json!({})));
    assert!(minute(8 * DAY - 6 * HOUR).is_whole() && !minute(HOUR).is_whole());
    assert_eq!([rows(&minute(8 * DAY - 6 * HOUR)), rows(&minute(HOUR))], [0; 2].map(|_| json!([[3.0, 0.0]])));
}

#[tokio::test]
async fn ids_in_names_and_labels_do_not_push_the_counts_out() {
    let named = |id: u64| with(span(id, id, HOUR), json!({"name": format!("GET /{id}")}));
    let point =
        |id| json!({"timeUnixNano": nanos(HOUR), "asInt": 1, "attributes": attributes(json!({"id": id}))});
    let gauge = json!({"name": "m", "gauge": {"dataPoints": (0..5000).map(point).collect::<Value>()}});
    let folder = tempfile::tempdir().unwrap();
    let store = capped(folder.path());
    roll_up(&store, &traffic()).await;
    roll_up(&store, &[spans("web", (1..=5000).map(named))]).await;
    roll_up(&store, &[metrics(json!({}), [gauge])]).await;

    let by = |field| {
        between(&store, (0, DAY), &count(json!({"group_by": [field], "measures": ["count"], "limit": 9000})))
    };
    assert!(by("service").is_whole() && !by("name").is_whole());
    assert_eq!(rows(&by("service")), json!([["web", 5000.0], ["api", 1500.0], ["db", 1500.0]]));
    assert!(reason(&between(&store, (0, DAY), &metric_query(60))).contains("caps have removed"));
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().unwrap() == extension);
    paths.sort();
    paths
}

#[tokio::test]
async fn a_crash_before_a_segment_is_deleted_counts_nothing_twice() {
    let folder = tempfile::tempdir().unwrap();
    let store = capped(folder.path());
    send(&store, &traffic()[0]).await;
    let segment = files(folder.path(), "segment").remove(0);
    let content = fs::read(&segment).unwrap();
    roll_up(&store, &[]).await;
    drop(store);

    fs::write(&segment, content).unwrap();
    assert_eq!(rows(&ask(&capped(folder.path()), count(json!({"measures": ["count"]})))), json!([[1500.0]]));
    assert!(!segment.exists());
}

#[tokio::test]
async fn a_damaged_rollup_is_counted_and_its_time_is_partial() {
    let (store, folder) = rolled_up(&[spans("api", [span(1, 1, -EPOCH / 2)])]).await;
    drop(store);
    let file = files(folder.path(), "rollup").remove(0);
    let mut bytes = fs::read(&file).unwrap();
    bytes[40] ^= 1;
    fs::write(&file, bytes).unwrap();

    let store = capped(folder.path());
    assert!(store.usage().reach(jiff::Timestamp::now()).ends_with("could not be read: 1"));
    assert!(reason(&between(&store, (-EPOCH / 2, -EPOCH / 2 + 60), &count(json!({})))).contains("damaged"));
    drop(store);
    fs::write(&file, b"inquest rollup\x02").unwrap();
    assert!(open(folder.path(), json!({})).err().unwrap().contains("a newer Inquest wrote this"));
}

#[tokio::test]
async fn rollups_can_be_turned_off() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), json!({"max_memory_mb": 8, "rollup_days": 0})).unwrap();
    roll_up(&store, &traffic()).await;
    let answer = ask(&store, count(json!({})));
    assert!(reason(&answer).contains("caps have removed") && files(folder.path(), "rollup").is_empty());
    assert_eq!(rows(&answer), json!([]));
}

/// The file is the rollup of [`everything`].
#[tokio::test]
async fn a_rollup_of_the_first_format_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("0000000000-0000000000.rollup"), include_bytes!("format-1.rollup")).unwrap();
    let store = open(folder.path(), json!({"rollup_days": u32::MAX})).unwrap();
    let (fresh, _folder) = rolled_up(&everything()).await;
    let spans = count(
        json!({"group_by": ["service", "name", "kind", "root"], "measures": ["errors", {"max": "duration_ms"}]}),
    );
    let logs = count(json!({"signal": "logs", "group_by": ["severity"]}));
    for query in [spans, logs, metric_query(30)] {
        let answer = ask(&store, query.clone());
        assert!(answer.data().unwrap().rows() >= 2, "{query}");
        assert_eq!(answer, ask(&fresh, query));
    }
}
