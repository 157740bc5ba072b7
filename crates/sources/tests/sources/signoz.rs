//! The SigNoz dialect, against a live SigNoz or the replies recorded from one.

use std::sync::{Arc, LazyLock, Mutex};

use inquest_core::{Failure, Observation, Period, Subject};
use inquest_sources::Session;
use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use serde_json::{Value, json};

use crate::{
    at_url, configured,
    conformance::{self, Tolerance, aggregate, is, series, spelt_out},
    count_spans, eventually, failure, query,
    server::{Server, bare, text},
    telemetry::{EMAIL, Telemetry},
};

/// The telemetry's start, then one call and its result a line.
const RECORDING: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/sources/signoz.jsonl");
const BUILDER: &str = "signoz_execute_builder_query";
const TOLERANCE: Tolerance = Tolerance { count: 0.0, measure: 0.01 };

async fn conforms(telemetry: Telemetry, signoz: &Session) {
    let store = telemetry.pin(&telemetry.embedded());
    let questions = [conformance::span_totals(), conformance::records(), conformance::metrics(".")].concat();
    let differences = conformance::differences(&store, signoz, questions, TOLERANCE).await;
    assert!(differences.is_empty(), "{}", differences.join("\n"));

    // SigNoz lists keys of any age, so it may know more than the store, but never less.
    for signal in ["spans", "logs", "metrics"] {
        let fields = query(json!({"ask": "fields", "signal": signal}));
        let (ours, theirs) =
            tokio::join!(store.ask(Period::Window, fields.clone()), signoz.ask(Period::Window, fields));
        for row in ours.table().unwrap().rows.iter().filter(|row| !row[0].to_string().starts_with("event.")) {
            assert!(theirs.table().unwrap().rows.iter().any(|its| its[..2] == row[..2]), "{signal}: {row:?}");
        }
    }
    let earlier = signoz.ask(Period::DayEarlier, query(json!({"ask": "fields", "signal": "spans"}))).await;
    assert_eq!(earlier.observation, Observation::Empty);

    let traces = |max_spans| query(json!({"ask": "traces", "max_traces": 99, "max_spans": max_spans}));
    let (all, some) =
        (store.ask(Period::Window, traces(999)).await, signoz.ask(Period::Window, traces(40)).await);
    let (all, sampled) = (spelt_out(all.sample().unwrap()), spelt_out(some.sample().unwrap()));
    assert!(
        some.observation.is_whole()
            && sampled.len() == 13
            && sampled.iter().all(|(id, trace)| all[id] == *trace)
    );
    assert!(matches!(signoz.ask(Period::Window, traces(2)).await.observation, Observation::Partial { .. }));

    for signal in ["spans", "logs"] {
        let sample = json!({"ask": "search", "signal": signal, "fields": ["time"], "limit": 50});
        let found = signoz.ask(Period::Window, query(sample)).await;
        let rows = &found.table().unwrap().rows;
        let early = rows
            .iter()
            .filter(|row| signoz.window().range(Period::Before).contains(row[0].time().unwrap()))
            .count();
        assert!(
            !found.observation.is_whole() && early >= 8 && rows.len() - early >= 8,
            "{signal}: {early} of {}",
            rows.len()
        );
    }

    let too_fine = series(aggregate("spans", &[], &[], json!(["count"]), 1), 1);
    let coarser = signoz.ask(Period::Window, query(too_fine)).await;
    assert!(coarser.observation.is_whole() && json!(coarser.query)["step_seconds"] == 5);

    // Gauges come at the step asked for, and rates every 30 seconds.
    let fine = json!({"ask": "metrics", "names": ["jobs.total", "queue.size.bytes"], "group_by": [], "step_seconds": 15, "limit": 9});
    let fine = signoz.ask(Period::Window, query(fine)).await;
    assert_eq!(fine.metrics().iter().map(|series| series.points.len()).collect::<Vec<_>>(), [20, 40]);
}

/// Needs INQUEST_MCP_URL, SIGNOZ_API_KEY and OTEL_EXPORTER_OTLP_ENDPOINT. With INQUEST_RECORD it keeps the replies.
#[tokio::test]
#[ignore = "needs an otherwise idle SigNoz"]
async fn live_signoz_gives_the_stores_answers() {
    let env = |name| std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
    let telemetry = Telemetry { start: (Timestamp::now().as_second() / 600 - 3) * 600 };
    let direct = configured(
        "",
        &[("INQUEST_MCP_URL", &env("INQUEST_MCP_URL")), ("SIGNOZ_API_KEY", &env("SIGNOZ_API_KEY"))],
    )
    .unwrap();
    let has = async |question: Value, rows: usize| {
        let answer = telemetry.pin(&direct).ask(Period::Window, query(question)).await;
        answer.observation.data().is_some_and(|data| data.rows() >= rows)
    };
    // The series is asked for before the second service's spans arrive, so a cached answer would never show them.
    let by_service = conformance::span_totals().pop().unwrap();
    let is_sent = has(by_service.clone(), 1).await;
    for (path, body) in telemetry.otlp().into_iter().filter(|_| !is_sent) {
        let request =
            reqwest::Client::new().post(format!("{}/v1/{path}", env("OTEL_EXPORTER_OTLP_ENDPOINT")));
        request.json(&body).send().await.unwrap().error_for_status().unwrap();
        eventually("the first spans arrive", async || has(by_service.clone(), 2).await).await;
    }
    eventually("the late spans show", async || has(by_service.clone(), 4).await).await;
    eventually("the logs arrive", async || has(aggregate("logs", &[], &[], json!(["count"]), 1), 1).await)
        .await;
    eventually("the metrics arrive", async || has(conformance::metrics(".").remove(0), 1).await).await;

    let lines = Arc::new(Mutex::new(vec![telemetry.start.to_string()]));
    let recorded = lines.clone();
    let recorder = Server::start(bare(&[BUILDER]), move |call| {
        let (recorded, message) =
            (recorded.clone(), json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}));
        async move {
            let request = reqwest::Client::new()
                .post(env("INQUEST_MCP_URL"))
                .header("SIGNOZ-API-KEY", env("SIGNOZ_API_KEY"));
            let reply = request
                .header("accept", "application/json, text/event-stream")
                .json(&message)
                .send()
                .await
                .unwrap();
            let mut result = reply.json::<Value>().await.unwrap()["result"].take();
            // Later blocks are the vendor's prose.
            result["content"].as_array_mut().unwrap().truncate(1);
            recorded.lock().unwrap().push(json!({"call": call, "result": result}).to_string());
            result
        }
    })
    .await;
    conforms(telemetry, &telemetry.pin(&at_url(&recorder.url))).await;
    if std::env::var_os("INQUEST_RECORD").is_some() {
        std::fs::write(RECORDING, lines.lock().unwrap().join("\n") + "\n").unwrap();
    }
    conforms(telemetry, &telemetry.pin(&direct)).await;
}

/// The recording asks for failures by status alone. In its telemetry every failing response code comes with an
/// ERROR status, so its replies also answer the wider question.
fn by_status_alone(call: &Value) -> String {
    static FAILED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\(*span.has_error = true( OR \(span.status_code = 0 AND \([^()]*)?\)*").unwrap()
    });
    FAILED.replace_all(&call.to_string(), "FAILED").into_owned()
}

/// Answers only calls that the live SigNoz was sent, and lets `spoil` change the builder's replies.
async fn replay(spoil: fn(&mut Value)) -> (Telemetry, Server) {
    let recording = std::fs::read_to_string(RECORDING).unwrap();
    let mut lines = recording.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let telemetry = Telemetry { start: lines.next().unwrap().as_i64().unwrap() };
    let exchanges: Vec<Value> = lines.collect();
    let server = Server::start(bare(&[BUILDER]), move |call| {
        let found =
            exchanges.iter().find(|exchange| by_status_alone(&exchange["call"]) == by_status_alone(&call));
        let mut result = found.map_or_else(
            || text("this call was never recorded; record again"),
            |found| found["result"].clone(),
        );
        if let (true, Ok(mut body)) =
            (call["name"] == BUILDER, serde_json::from_str(result["content"][0]["text"].as_str().unwrap()))
        {
            spoil(&mut body);
            result = text(body);
        }
        std::future::ready(result)
    });
    (telemetry, server.await)
}

#[tokio::test]
async fn recorded_signoz_gives_the_stores_answers() {
    let (telemetry, server) = replay(|_| {}).await;
    conforms(telemetry, &telemetry.pin(&at_url(&server.url))).await;

    for call in server.received("tools/call").iter().filter(|call| call["name"] == BUILDER) {
        let request = &call["arguments"]["query"];
        assert!(
            request["noCache"] == true && request["start"].is_i64() && request["end"].is_i64(),
            "{request}"
        );
        assert!(!request.to_string().contains("clickhouse_sql"));
    }
}

async fn count_with(spoil: fn(&mut Value)) -> Observation {
    let (telemetry, server) = replay(spoil).await;
    count_spans(&telemetry.pin(&at_url(&server.url))).await.observation.clone()
}

#[tokio::test]
async fn a_success_with_a_warning_or_an_error_inside_is_no_success() {
    let warned =
        count_with(|body| body["data"]["warning"] = json!({"warnings": [{"message": "key `x` not found"}]}));
    assert!(matches!(warned.await, Observation::Partial { .. }));
    assert!(matches!(
        count_with(|body| body["error"] = json!("disk full")).await,
        Observation::Failed { .. }
    ));
    assert!(matches!(
        count_with(|body| body["data"]["data"]["results"] = Value::Null).await,
        Observation::Failed { .. }
    ));
}

#[tokio::test]
async fn a_wrong_key_shows_on_the_first_call() {
    let refusal = json!({"isError": true, "content": [], "structuredContent": {"code": "UNAUTHORIZED"}});
    let server = Server::start(bare(&[BUILDER]), move |_| std::future::ready(refusal.clone())).await;
    let sources = at_url(&server.url);
    assert_eq!(failure(&*count_spans(&crate::pin(&sources)).await), Some(Failure::Denied));
    assert!(sources.probe().await[0].result.is_err());
}

#[tokio::test]
async fn a_link_opens_the_same_filter_and_window_unless_it_would_show_a_hidden_value() {
    let (telemetry, recorded) = replay(|_| {}).await;
    let env =
        [("INQUEST_MCP_URL", recorded.url.as_str()), ("INQUEST_MCP_UI_URL", "https://signoz.example/ui/")];
    let link = count_spans(&telemetry.pin(&configured("", &env).unwrap())).await.link.clone().unwrap();
    assert!(link.starts_with("https://signoz.example/ui/traces-explorer?compositeQuery=%257B"), "{link}");
    assert!(
        link.contains("%2527production%2527")
            && link.contains(&format!("startTime={}000000000&", telemetry.start)),
        "{link}"
    );

    let empty = json!({"status": "success", "data": {
        "complete": true, "keys": {"to": [{"name": "to", "fieldContext": "attribute"}]},
        "data": {"results": [{"queryName": "Q0"}]},
    }});
    let server = Server::start(bare(&[BUILDER]), move |_| std::future::ready(text(&empty))).await;
    let session = telemetry.pin(&configured("", &[("INQUEST_MCP_URL", &server.url), env[1]]).unwrap());
    for (value, has_link) in [("ann", true), (EMAIL, false)] {
        let evidence = session
            .ask(Period::Window, crate::count("spans", json!([is("attribute.to", "is", value)])))
            .await;
        assert_eq!(evidence.link.is_some(), has_link);
    }
}

#[tokio::test]
async fn a_sampled_consumer_is_followed_to_its_producer_and_fails_by_its_response_code() {
    let server = Server::start(bare(&[BUILDER]), |call| {
        let request = &call["arguments"]["query"];
        let span = |data: Value| json!({"rows": [{"timestamp": "2026-01-02T10:01:00Z", "data": data}]});
        let mut first = match request["requestType"].as_str() {
            Some("scalar") => json!({"data": [["c0", 1]]}),
            _ if request.to_string().contains("'c0'") => span(json!({
                "trace_id": "c0", "span_id": "0c", "attributes": {"rpc.grpc.status_code": 14},
                "links": [{"traceId": "c0"}, {"traceId": "ff", "spanId": "0f"}, {"traceId": "a0", "spanId": "0a"}],
            })),
            _ => span(json!({"trace_id": "a0", "span_id": "0a"})),
        };
        first["queryName"] = "Q0".into();
        let data = json!({"complete": true, "data": {"results": [first, {"queryName": "Q1"}]}});
        std::future::ready(text(json!({"status": "success", "data": data})))
    })
    .await;
    let traces = query(json!({"ask": "traces", "max_traces": 9, "max_spans": 99}));
    let evidence = crate::pin(&at_url(&server.url)).ask(Period::Window, traces).await;
    let [trace] = &evidence.sample().unwrap().traces[..] else { panic!("{evidence:?}") };
    let spans: Vec<_> =
        trace.spans.iter().map(|span| (span.id, span.parent, span.linked, span.error)).collect();
    assert_eq!(spans, [(0x0a, 0, false, false), (0x0c, 0x0a, true, true)]);
}

#[tokio::test]
async fn a_rules_window_and_lag_give_the_lookback() {
    let rule = json!({"status": "success", "data": {"evaluation": {"kind": "rolling", "spec": {"evalWindow": "1h0m0s"}}}});
    let server = Server::start(bare(&[BUILDER]), move |_| std::future::ready(text(&rule))).await;
    let subject =
        Subject { labels: [("ruleId".into(), "01a2d79a-0172".into())].into(), ..Subject::default() };
    assert_eq!(at_url(&server.url).rule(&subject).await.lookback, Some(SignedDuration::from_mins(63)));
    assert_eq!(at_url(&server.url).rule(&Subject::default()).await.lookback, None);
}

#[tokio::test]
async fn a_rule_on_a_metric_becomes_promql_unless_some_of_it_would_be_lost() {
    let built = |time, space, filter| {
        let aggregation =
            json!({"metricName": "mail.queue", "timeAggregation": time, "spaceAggregation": space});
        let spec = json!({"aggregations": [aggregation], "filter": {"expression": filter}, "groupBy": [{"name": "host.name"}]});
        json!({"type": "builder_query", "spec": spec})
    };
    let promql = json!({"type": "promql", "spec": {"query": "depth"}});
    let spans = json!({"type": "builder_query", "spec": {"aggregations": [{"expression": "count()"}]}});
    for (query, match_type, expected) in [
        (promql.clone(), "1", Some("(depth) > 9")),
        (promql, "in_total", None),
        (
            built("max", "sum", r#"resource.service.name = 'a" and b' and kind != 'x'"#),
            "last",
            Some(
                r#"(sum by (host_name) (max_over_time(mail_queue{service_name="a\" and b", kind!="x"}[60s]))) > 9"#,
            ),
        ),
        (
            built("", "p95", ""),
            "2",
            Some("(histogram_quantile(0.95, sum by (host_name, le) (rate(mail_queue{}[60s])))) > 9"),
        ),
        (built("max", "sum", "kind = 'x' OR kind = 'y'"), "1", None),
        (spans, "1", None),
    ] {
        let threshold =
            |name, target| json!({"name": name, "op": "above", "matchType": match_type, "target": target});
        let thresholds = json!({"spec": [threshold("warning", 5), threshold("critical", 9)]});
        let condition = json!({"compositeQuery": {"queries": [query]}, "thresholds": thresholds});
        let rule = json!({"status": "success", "data": {"condition": condition}});
        let server = Server::start(bare(&[BUILDER]), move |_| std::future::ready(text(&rule))).await;
        let labels = [("ruleId", "01a2"), ("threshold.name", "critical")]
            .map(|(key, value)| (key.into(), value.into()));
        let subject = Subject { labels: labels.into(), ..Subject::default() };
        assert_eq!(at_url(&server.url).rule(&subject).await.expression.as_deref(), expected);
    }
}
