//! The measure agrees with what Prometheus answers on the same samples.

use std::{net::TcpListener, path::Path, process::Stdio, time::Duration};

use inquest_core::Period;
use serde_json::Value;
use tokio::process::{Child, Command};

use crate::{
    read,
    scrape::{Metric, at, sources},
    session,
};

const ONSET: i64 = 900;
const END: i64 = 1500;
/// The two treat the edges of a range differently. So a value is compared with Prometheus's within this many
/// seconds of its time, and may differ from them by this share of the largest value.
const SLACK_SECONDS: i64 = 10;
const TOLERANCE: f64 = 0.05;

/// The watched side, and the rest of the rule.
const RULES: &[(&str, &str)] = &[
    ("free_bytes / size_bytes", "< 0.5"),
    ("100 * (1 - free_bytes / on (instance) group_left max by (instance) (size_bytes))", "> 50"),
    ("predict_linear(free_bytes[5m], 600)", "< 0"),
    ("deriv(free_bytes[2m])", "< -0.5"),
    ("delta(free_bytes[2m])", "< -60"),
    ("free_bytes - free_bytes offset 2m", "< -60"),
    ("abs(clamp_max(free_bytes, 800) - 1000)", "> 400"),
    ("avg_over_time(free_bytes[3m])", "< 700"),
    ("quantile_over_time(0.9, free_bytes[3m])", "< 700"),
    (r#"sum(rate(calls_total{code=~"5.."}[2m])) / sum(rate(calls_total[2m]))"#, "> 0.1"),
    (r#"sum without (instance) (irate(calls_total{code!="200"}[1m]))"#, "> 1"),
    (r#"sum(increase(calls_total{code="500"}[5m]))"#, "> 100"),
    ("max_over_time(sum(rate(calls_total[1m]))[5m:30s])", "> 17"),
    ("sum(rate(untyped_calls[2m]))", "> 2"),
    ("histogram_quantile(0.95, sum by (le) (rate(wait_seconds_bucket[2m])))", "> 1"),
    (r#"histogram_quantile(0.95, rate(wait_seconds_bucket{route="b"}[2m]))"#, "> 1"),
    ("sum(rate(wait_seconds_sum[2m])) / sum(rate(wait_seconds_count[2m]))", "> 0.4"),
    ("changes(started_seconds[5m])", "> 1"),
    ("time() - started_seconds", "> 800"),
    ("avg(up)", "< 1 and on () count(up) == 2"),
    (
        r#"min by (name) (label_replace(up, "name", "$1", "job", "(.).*"))"#,
        "== 0 unless on () size_bytes < 1",
    ),
];

fn metrics() -> Vec<Metric> {
    let step = |before: f64, after: f64| move |time| if time < ONSET { before } else { after };
    let started = |time: i64| at(if time < ONSET { 0 } else { time - time % 100 }).as_second() as f64;
    vec![
        Metric::gauge("free_bytes", "job=node,instance=a", |time| 900.0 - (time - ONSET).max(0) as f64),
        Metric::gauge("size_bytes", "job=node,instance=a", |_| 1000.0),
        Metric::counter("calls_total", "job=api,instance=a,code=200", |time| {
            8.0 + (time as f64 / 50.0).sin()
        }),
        Metric::counter("calls_total", "job=api,instance=b,code=200", |_| 7.0),
        Metric::counter("calls_total", "job=api,instance=a,code=500", step(0.0, 4.0)),
        Metric::gauge(
            "untyped_calls",
            "job=db",
            |time| if time < ONSET { time } else { 3 * (time - ONSET) } as f64,
        ),
        Metric::histogram("wait_seconds", "job=api,route=a", 8.0, |_| 0.2),
        Metric::histogram("wait_seconds", "job=api,route=b", 2.0, step(0.2, 1.8)),
        Metric::gauge("started_seconds", "job=api", started),
        Metric::gauge("up", "job=api,instance=a", step(1.0, 0.0)),
        Metric::gauge("up", "job=api,instance=b", |_| 1.0),
    ]
}

#[tokio::test]
#[ignore = "needs Prometheus"]
async fn rules_measure_what_prometheus_measures() {
    let folder = tempfile::tempdir().unwrap();
    let (_prometheus, url) = start(folder.path()).await;
    let session = session(&sources(&metrics(), END, ""), 0, END);
    let mut differences = Vec::new();
    for (watched, condition) in RULES {
        let rule = format!("{watched} {condition}");
        let measure = read(&session, &[Period::Window], &rule, "").await.unwrap();
        let (values, firing) = (query(&url, watched).await, query(&url, &rule).await);
        assert!(!firing.is_empty() && firing.len() < values.len(), "{rule} must fire for part of the time");
        let slack = TOLERANCE * values.iter().map(|(_, value)| value.abs()).fold(0.0, f64::max);

        // By then every range is full.
        let points = measure.points.iter().zip(&measure.firing).filter(|((time, _), _)| *time > values[0].0);
        assert_eq!(points.clone().count(), 90, "{rule}");
        for (&(time, value), fires) in points {
            let near = |all: &[(i64, f64)]| -> Vec<f64> {
                all.iter()
                    .filter(|(its, _)| (its - time).abs() <= SLACK_SECONDS)
                    .map(|point| point.1)
                    .collect()
            };
            let (theirs, fired) = (near(&values), near(&firing).len());
            let is_close = theirs.iter().any(|its| value <= its + slack)
                && theirs.iter().any(|its| value >= its - slack);
            if !is_close || fired == if *fires { 0 } else { theirs.len() } {
                differences.push(format!("{rule} at {time}: {value} and {fires}, not {:?}", theirs.last()));
            }
        }
    }
    assert!(differences.is_empty(), "{differences:#?}");
}

async fn start(folder: &Path) -> (Child, String) {
    let samples: String = metrics().iter().map(|metric| metric.open_metrics(END)).collect();
    std::fs::write(folder.join("samples"), samples + "# EOF\n").unwrap();
    std::fs::write(folder.join("empty.yml"), "").unwrap();
    let mut import = Command::new("promtool");
    import.args(["tsdb", "create-blocks-from", "openmetrics", "samples", "data"]).current_dir(folder);
    let imported = import.output().await.unwrap();
    assert!(imported.status.success(), "{imported:?}");

    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let prometheus = Command::new("prometheus")
        .args([
            "--config.file=empty.yml",
            "--storage.tsdb.path=data",
            &format!("--web.listen-address={address}"),
        ])
        .current_dir(folder)
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let url = format!("http://{address}");
    for _ in 0..600 {
        if reqwest::get(format!("{url}/-/ready")).await.is_ok_and(|reply| reply.status().is_success()) {
            return (prometheus, url);
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    panic!("Prometheus did not start");
}

/// The points of the expression's one series, from ten minutes in.
async fn query(url: &str, expression: &str) -> Vec<(i64, f64)> {
    let [start, end] = [600, END].map(|time| at(time).to_string());
    let request = reqwest::Client::new().get(format!("{url}/api/v1/query_range"));
    let request = request.query(&[("query", expression), ("start", &start), ("end", &end), ("step", "1")]);
    let reply: Value = request.send().await.unwrap().json().await.unwrap();
    let points: Vec<(i64, String)> =
        serde_json::from_value(reply["data"]["result"][0]["values"].clone()).unwrap();
    points.into_iter().map(|(time, value)| (time, value.parse().unwrap())).collect()
}
