//! Every instrument, brought to one value a step.

use inquest_core::{Data, Failure, MetricSeries, Observation, Statistic};
use inquest_store::Store;
use serde_json::{Value, json};

use crate::support::*;

const LONG_AGO: i64 = -100_000;

fn point(start: i64, second: i64, more: Value) -> Value {
    with(json!({"startTimeUnixNano": nanos(start), "timeUnixNano": nanos(second)}), more)
}

/// From triples of start, time and value.
fn counter(temporality: u8, samples: &[(i64, i64, f64)]) -> Value {
    let points: Value =
        samples.iter().map(|&(start, at, value)| point(start, at, json!({"asDouble": value}))).collect();
    json!({"name": "m", "sum": {"dataPoints": points, "isMonotonic": true, "aggregationTemporality": temporality}})
}

fn gauge(name: &str, samples: &[(i64, f64)]) -> Value {
    let points: Value = samples.iter().map(|&(at, value)| point(0, at, json!({"asDouble": value}))).collect();
    json!({"name": name, "gauge": {"dataPoints": points}})
}

fn one(metric: Value) -> Store {
    store_of(&[metrics(json!({"service.name": "api"}), [metric])])
}

fn query(store: &Store, more: Value) -> Observation {
    ask(store, with(json!({"ask": "metrics", "names": ["m"], "step_seconds": 10, "limit": 100}), more))
}

fn series(observation: &Observation) -> &[MetricSeries] {
    let Some(Data::Metrics(series)) = observation.data() else { panic!("{observation:?}") };
    series
}

fn points(store: &Store, more: Value, statistic: Statistic) -> Vec<(i64, f64)> {
    let observation = query(store, more);
    let [series] =
        series(&observation).iter().filter(|series| series.statistic == statistic).collect::<Vec<_>>()[..]
    else {
        panic!("{observation:?}")
    };
    series.points.iter().map(|(time, value)| (time - EPOCH, (value * 1e6).round() / 1e6)).collect()
}

#[test]
fn a_gauge_is_averaged_within_a_step_and_leaves_gaps() {
    let store = one(gauge("m", &[(-5, 100.0), (7, 3.0), (2, 1.0), (2, 1.0), (41, 5.0)]));
    assert_eq!(points(&store, json!({}), Statistic::Value), [(7, 2.0), (41, 5.0)]);
}

#[test]
fn a_rate_starts_from_the_sample_before_the_range() {
    let store = one(counter(2, &[(LONG_AGO, -295, 1000.0), (LONG_AGO, 5, 1600.0), (LONG_AGO, 305, 1600.0)]));
    assert_eq!(points(&store, json!({}), Statistic::Rate), [(5, 2.0), (305, 0.0)]);
}

#[test]
fn an_old_total_is_no_burst_but_a_new_counter_counts_from_its_start() {
    let store = one(counter(2, &[(LONG_AGO, 5, 1e9), (LONG_AGO, 15, 1e9 + 10.0)]));
    assert_eq!(points(&store, json!({}), Statistic::Rate), [(15, 1.0)]);
    let store = store_of(&[metrics(json!({}), [gauge("other", &[(1, 0.0)]), counter(2, &[(20, 25, 15.0)])])]);
    assert_eq!(points(&store, json!({}), Statistic::Rate), [(25, 3.0)]);
}

#[test]
fn a_restart_is_seen_by_a_fall_or_by_a_new_start() {
    let samples = [(LONG_AGO, 0, 500.0), (LONG_AGO, 10, 20.0), (15, 20, 25.0), (15, 30, 35.0)];
    assert_eq!(
        points(&one(counter(2, &samples)), json!({}), Statistic::Rate),
        [(10, 2.0), (20, 5.0), (30, 1.0)]
    );
}

#[test]
fn deltas_add_up_and_a_retry_counts_once() {
    let store = one(counter(1, &[(0, 10, 10.0), (10, 20, 50.0), (10, 20, 50.0)]));
    assert_eq!(points(&store, json!({"step_seconds": 60}), Statistic::Rate), [(20, 3.0)]);
}

#[test]
fn a_histogram_gives_the_rate_mean_and_p95_of_each_step() {
    let sample = |at, sum, counts: [u64; 3]| {
        let count: u64 = counts.iter().sum();
        point(
            LONG_AGO,
            at,
            json!({"count": count, "sum": sum, "bucketCounts": counts, "explicitBounds": [10, 20]}),
        )
    };
    let samples = [
        sample(0, 1e3, [900, 0, 0]),
        sample(10, 2e3, [950, 50, 0]),
        sample(20, 2e3, [950, 50, 0]),
        sample(30, 3e3, [950, 50, 10]),
    ];
    let store = one(json!({"name": "m", "histogram": {"dataPoints": samples, "aggregationTemporality": 2}}));
    assert_eq!(points(&store, json!({}), Statistic::Rate), [(10, 10.0), (20, 0.0), (30, 1.0)]);
    assert_eq!(points(&store, json!({}), Statistic::Mean), [(10, 10.0), (30, 100.0)]);
    assert_eq!(points(&store, json!({}), Statistic::P95), [(10, 19.0), (30, 20.0)]);
}

#[test]
fn an_exponential_histogram_survives_a_change_of_scale() {
    // Ten observations in each of (4, 8] and (8, 16]; then, at half the resolution, twenty more in (1, 4].
    let fine = json!({"count": 20, "scale": 0, "positive": {"offset": 2, "bucketCounts": [10, 10]}});
    let coarse = json!({"count": 40, "scale": -1, "positive": {"offset": 0, "bucketCounts": [20, 20]}});
    let samples = [point(LONG_AGO, 0, fine), point(LONG_AGO, 10, coarse)];
    let store = one(
        json!({"name": "m", "exponentialHistogram": {"dataPoints": samples, "aggregationTemporality": 2}}),
    );
    assert_eq!(points(&store, json!({}), Statistic::P95), [(10, 3.85)]);
}

#[test]
fn a_summary_keeps_its_own_percentile() {
    let observation = query(&store_of(&everything()), json!({"names": ["summary"]}));
    let last: Vec<_> =
        series(&observation).iter().map(|series| (series.statistic, series.points[1].1)).collect();
    assert_eq!(last, [(Statistic::Rate, 0.1), (Statistic::Mean, 1.0), (Statistic::P95, 7.5)]);
}

#[test]
fn instances_that_report_in_turn_add_up_at_any_step() {
    let instance = |name: &str, phase: i64| {
        let samples: Vec<_> = (-1..8).map(|n| (LONG_AGO, n * 15 + phase, (n + 1) as f64 * 30.0)).collect();
        metrics(
            json!({"service.name": "api", "k8s.pod.name": name, "process.pid": 7}),
            [counter(2, &samples)],
        )
    };
    let store = store_of(&[instance("a", 0), instance("b", 14)]);
    for step in [1, 5, 15, 60] {
        let rates = points(
            &store,
            json!({"group_by": ["service", "resource.container.name"], "step_seconds": step}),
            Statistic::Rate,
        );
        assert!(rates.len() > 1 && rates.iter().all(|(_, rate)| *rate == 4.0), "{step}: {rates:?}");
    }
    let apart = query(&store, json!({}));
    assert_eq!(json!(series(&apart)[1].labels), json!({"service": "api", "resource.k8s.pod.name": "b"}));
}

#[test]
fn the_limit_is_shared_between_names() {
    let pod = |pod: usize| {
        let names = if pod == 0 { &["many", "more", "rare"][..] } else { &["many", "more"] };
        metrics(json!({"k8s.pod.name": pod}), names.iter().map(|name| gauge(name, &[(1, 1.0)])))
    };
    let store = store_of(&(0..50).map(pod).collect::<Vec<_>>());
    let observation = query(&store, json!({"names": ["many", "more", "rare"], "limit": 9}));
    let count = |name| series(&observation).iter().filter(|series| series.name == name).count();
    assert_eq!(["many", "more", "rare"].map(count), [4, 4, 1]);
    assert!(matches!(&observation, Observation::Partial { reason, .. } if reason == "9 of 101 series"));
}

#[test]
fn a_name_that_never_existed_is_a_mistake_but_a_quiet_one_is_empty() {
    let store = one(gauge("cpu.usage", &[(-500, 1.0)]));
    assert_eq!(query(&store, json!({"names": ["cpu.usage"]})), Observation::Empty);
    let expected = Observation::failed(Failure::BadQuery, "no metric named `cpu`; the nearest are cpu.usage");
    assert_eq!(query(&store, json!({"names": ["cpu"]})), expected);
    assert_eq!(query(&Store::in_memory(), json!({"names": ["cpu"]})), Observation::Empty);
}

#[test]
fn workers_that_share_a_counter_are_added_up() {
    // Each counts 10 in 10 seconds, from a total of its own.
    let worker = |start: i64, phase: i64, total: f64| {
        (-1..4).map(move |tick| (LONG_AGO + start, tick * 10 + phase, total + 10.0 * tick as f64))
    };
    let samples: Vec<_> = worker(0, 2, 9000.0).chain(worker(1, 2, 50.0)).chain(worker(2, 1, 700.0)).collect();
    let rates = points(&one(counter(2, &samples)), json!({}), Statistic::Rate);
    assert_eq!(rates, [(2, 3.0), (12, 3.0), (22, 3.0), (32, 3.0)]);
}
