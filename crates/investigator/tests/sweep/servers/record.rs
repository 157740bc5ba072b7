//! Uses the servers as an application would, and writes down what its SDK and a Collector would have sent.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::ChildStderr,
    time::sleep,
};

use super::rig::Rig;
use crate::{
    script::line,
    world::{attribute, nanos},
};

const STATEMENT: &str = "SELECT id FROM seats WHERE id = 7";

/// Counts seconds from the alert.
#[derive(Clone, Copy)]
pub struct Clock(pub Instant);

impl Clock {
    pub fn now(self) -> f64 {
        self.0.elapsed().as_secs_f64() - self.0.duration_since(Instant::now()).as_secs_f64()
    }
}

/// Each request asks the cache, and then the database on a connection of its own.
pub async fn requests(rig: &Rig, clock: Clock) -> String {
    let (mut otlp, cache) = (String::new(), redis::Client::open(rig.redis_url.as_str()).unwrap());
    for trace in (1_u64..).take_while(|_| clock.now() < 1.0) {
        let mut span = |id: u64,
                        name: &str,
                        attributes: &[(&str, &str)],
                        start: f64,
                        error: Option<&String>| {
            let attributes: Vec<Value> =
                attributes.iter().map(|(key, value)| attribute(key, value)).collect();
            let record = json!({
                "traceId": format!("{trace:032x}"), "spanId": format!("{id:016x}"),
                "parentSpanId": if id == 1 { "" } else { "0000000000000001" }, "kind": if id == 1 { 2 } else { 3 },
                "name": name, "attributes": attributes, "startTimeUnixNano": nanos(start), "endTimeUnixNano": nanos(clock.now()),
                "status": error.map_or(json!({}), |message| json!({"code": 2, "message": message})),
            });
            otlp += &line(
                ["resourceSpans", "scopeSpans", "spans"],
                &[attribute("service.name", "seats")],
                record,
            );
        };
        let start = clock.now();
        let get = async {
            redis::cmd("GET")
                .arg("map")
                .exec_async(&mut cache.get_multiplexed_async_connection().await?)
                .await
        };
        let mut error = get.await.err().map(|error| error.to_string());
        span(
            2,
            "GET",
            &[("db.system.name", "redis"), ("server.address", "seats-cache")],
            start,
            error.as_ref(),
        );
        if error.is_none() {
            let (asked, select) =
                (clock.now(), async { rig.connect("app").await?.batch_execute(STATEMENT).await });
            error = select
                .await
                .err()
                .map(|error| error.as_db_error().map_or(error.to_string(), ToString::to_string));
            let attributes = [
                ("db.system.name", "postgresql"),
                ("server.address", "seats-db"),
                ("db.query.text", STATEMENT),
            ];
            span(3, "SELECT", &attributes, asked, error.as_ref());
        }
        span(1, "GET /seats", &[], start, error.as_ref());
        sleep(Duration::from_millis(150)).await;
    }
    otlp
}

pub async fn scrapes((server, url): &(&str, String), clock: Clock) -> String {
    let (mut otlp, client) = (String::new(), reqwest::Client::builder().no_proxy().build().unwrap());
    let resource =
        [attribute("service.name", server), attribute("service.instance.id", &format!("{server}:9100"))];
    while clock.now() < 1.0 {
        sleep(Duration::from_secs(1)).await;
        let text = client.get(url).send().await.unwrap().text().await.unwrap();
        let counters: BTreeSet<&str> =
            text.lines().filter_map(|it| it.strip_prefix("# TYPE ")?.strip_suffix(" counter")).collect();
        for (series, value) in
            text.lines().filter(|it| !it.starts_with('#')).filter_map(|it| it.rsplit_once(' '))
        {
            let (name, labels) = series.split_once('{').unwrap_or((series, ""));
            let labels =
                labels.trim_end_matches("\"}").split("\",").filter_map(|pair| pair.split_once("=\""));
            let attributes: Vec<Value> = labels.map(|(key, value)| attribute(key, value)).collect();
            let Some(value) = value.parse::<f64>().ok().filter(|value| value.is_finite()) else { continue };
            let points =
                [json!({"timeUnixNano": nanos(clock.now()), "attributes": attributes, "asDouble": value})];
            let metric = match counters.contains(name) {
                true => {
                    json!({"name": name, "sum": {"dataPoints": points, "aggregationTemporality": 2, "isMonotonic": true}})
                }
                false => json!({"name": name, "gauge": {"dataPoints": points}}),
            };
            otlp += &line(["resourceMetrics", "scopeMetrics", "metrics"], &resource, metric);
        }
    }
    otlp
}

/// PostgreSQL's log, with each `DETAIL` and `STATEMENT` joined to the line before it.
pub async fn logs(stderr: ChildStderr, clock: Clock) -> String {
    let (mut lines, mut records) = (BufReader::new(stderr).lines(), Vec::<(f64, String)>::new());
    let end = clock.0 + Duration::from_secs(1);
    while let Ok(Ok(Some(text))) = tokio::time::timeout_at(end.into(), lines.next_line()).await {
        match records.last_mut().filter(|_| text.starts_with("DETAIL") || text.starts_with("STATEMENT")) {
            Some((_, body)) => *body += &format!("\n{text}"),
            None => records.push((clock.now(), text)),
        }
    }
    let record = |(time, body): &(f64, String)| {
        let severity = if body.starts_with("LOG") { 9 } else { 17 };
        let log =
            json!({"timeUnixNano": nanos(*time), "severityNumber": severity, "body": {"stringValue": body}});
        line(["resourceLogs", "scopeLogs", "logRecords"], &[attribute("service.name", "seats-db")], log)
    };
    records.iter().map(record).collect()
}
