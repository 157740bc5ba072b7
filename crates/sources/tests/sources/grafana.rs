//! The Grafana dialect, through the real mcp-grafana to a real Prometheus. Only Grafana itself is imitated.

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Path, RawQuery},
    http::{HeaderMap, Method, header::CONTENT_TYPE},
    routing::{any, get},
};
use inquest_core::{Failure, Period, Scope, Subject};
use inquest_sources::Sources;
use serde_json::{Value, json};
use tokio::process::{Child, Command};

use crate::{
    configured,
    conformance::{self, Tolerance, aggregate, is},
    count, eventually, failure, fixed_telemetry, query,
    server::listen,
};

/// Span metrics are sampled every 15 s, and their percentiles come from buckets.
const TOLERANCE: Tolerance = Tolerance { count: 0.1, measure: 0.15 };

async fn prometheus(folder: &std::path::Path) -> (Child, String) {
    std::fs::write(folder.join("metrics.txt"), fixed_telemetry().open_metrics()).unwrap();
    std::fs::write(folder.join("prometheus.yml"), "").unwrap();
    let backfill = Command::new("promtool")
        .args(["tsdb", "create-blocks-from", "openmetrics", "metrics.txt", "data"])
        .current_dir(folder)
        .output();
    let backfill = backfill.await.unwrap();
    assert!(backfill.status.success(), "{backfill:?}");
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = Command::new("prometheus");
    command
        .args(["--config.file=prometheus.yml", "--storage.tsdb.path=data", "--log.level=error"])
        .arg(format!("--web.listen-address={address}"));
    let child = command.current_dir(folder).kill_on_drop(true).spawn().unwrap();
    let url = format!("http://{address}");
    eventually("Prometheus is ready", async || {
        reqwest::get(format!("{url}/-/ready")).await.is_ok_and(|reply| reply.status().is_success())
    })
    .await;
    (child, url)
}

/// The routes of Grafana that mcp-grafana needs. Loki answers with one line inside the window and one outside.
fn grafana(prometheus: String) -> Router {
    let start = fixed_telemetry().start;
    let source = |kind: &str| json!({"id": 1, "uid": kind, "name": kind, "type": kind});
    let forward = move |Path(path): Path<String>,
                        RawQuery(query): RawQuery,
                        method: Method,
                        headers: HeaderMap,
                        body: Bytes| async move {
        let request = reqwest::Client::new()
            .request(method, format!("{prometheus}/{path}?{}", query.unwrap_or_default()));
        let content_type = headers
            .into_iter()
            .filter(|(name, _)| *name == Some(CONTENT_TYPE))
            .map(|(_, value)| (CONTENT_TYPE, value));
        let reply = request.headers(content_type.collect()).body(body).send().await.unwrap();
        (reply.status(), [(CONTENT_TYPE, "application/json")], reply.bytes().await.unwrap())
    };
    let annotations = json!([
        {"time": (start + 290) * 1000, "text": "deploy 1.1 by ann@example.com", "tags": ["deploy", "service:till"]},
        {"time": (start - 9000) * 1000, "text": "last week's deploy", "tags": []},
    ]);
    let lines = [start + 5, start - 5]
        .map(|second| [format!("{second}000000000"), "login password=hunter2".to_owned()]);
    let streams = json!({"status": "success", "data": {"resultType": "streams", "result": [{"stream": {"app": "till"}, "values": lines}]}});
    Router::new()
        .route("/api/datasources", get(Json(json!(["prometheus", "loki", "tempo"].map(source)))))
        .route(
            "/api/datasources/uid/{uid}",
            get(move |Path(uid): Path<String>| async move { Json(source(&uid)) }),
        )
        .route("/api/datasources/uid/prometheus/resources/{*path}", any(forward))
        .route("/api/datasources/proxy/uid/loki/loki/api/v1/query_range", get(Json(streams)))
        .route("/api/annotations", get(Json(annotations)))
}

fn through_mcp_grafana(url: &str) -> Sources {
    let config = r#"
        [grafana]
        command = ["mcp-grafana", "--disable-write", "--usage-stats=disabled"]
        pass_env = ["GRAFANA_URL", "GRAFANA_SERVICE_ACCOUNT_TOKEN"]
        presets = ["loki", "tempo"]
        ui_url = "https://grafana.example"
        timeout_seconds = 120
    "#;
    let path = std::env::var("PATH").unwrap();
    configured(config, &[("PATH", &path), ("GRAFANA_URL", url), ("GRAFANA_SERVICE_ACCOUNT_TOKEN", "token")])
        .unwrap()
}

#[tokio::test]
#[ignore = "needs Prometheus and mcp-grafana"]
async fn prometheus_gives_the_stores_answers() {
    let folder = tempfile::tempdir().unwrap();
    let (_prometheus, url) = prometheus(folder.path()).await;
    let telemetry = fixed_telemetry();
    let sources = through_mcp_grafana(&listen(grafana(url)).await);
    let grafana = telemetry.pin(&sources);

    let filters = [is("error", "is", true), is("error", "is", false), is("name", "is", "POST /{*}")];
    let filtered =
        filters.map(|filter| aggregate("spans", &[filter], &["service"], json!(["count", "errors"]), 9));
    let questions = [conformance::span_totals(), filtered.into(), conformance::metrics("_")].concat();
    let differences =
        conformance::differences(&telemetry.pin(&telemetry.embedded()), &grafana, questions, TOLERANCE).await;
    assert!(differences.is_empty(), "{}", differences.join("\n"));

    let edges = json!({"ask": "metrics", "names": ["traces_service_graph_request_total"], "step_seconds": 60, "limit": 9});
    let edges = grafana.ask(Period::Window, query(edges)).await;
    assert_eq!(json!(edges.metrics()[0].labels)["service"], "till");
    assert_eq!(json!(edges.metrics()[0].labels)["attribute.client"], "gate");
    assert!(edges.link.as_ref().unwrap().starts_with("https://grafana.example/explore?"));

    let few = grafana
        .ask(
            Period::Window,
            query(json!({"ask": "metrics", "names": ["jobs_total"], "step_seconds": 60, "limit": 2})),
        )
        .await;
    assert!(few.metrics().len() == 2 && !few.observation.is_whole());

    let scope = Scope { environment: Some("prd".into()), ..Scope::default() };
    let scoped = sources.pin(telemetry.window(), scope, None);
    scoped.resolve_scope(&Subject::default()).await;
    let levels = json!({"ask": "metrics", "names": ["queue_size_bytes"], "step_seconds": 60, "limit": 9});
    let levels = scoped.ask(Period::Window, query(levels)).await;
    let mut levels: Vec<f64> = levels.metrics().iter().map(|series| series.points[0].1).collect();
    levels.sort_by(f64::total_cmp);
    assert_eq!((levels, scoped.gaps()), (vec![4.0, 8.0, 100.0], Vec::new()));

    let changes = grafana.changes().await;
    assert!(
        matches!(&changes[..], [change] if change.service == "till" && change.detail.contains("by [personal:email:")),
        "{changes:?}"
    );
    assert_eq!(
        failure(&*grafana.ask(Period::Window, count("logs", json!([]))).await),
        Some(Failure::Unsupported)
    );
}

#[tokio::test]
#[ignore = "needs mcp-grafana"]
async fn the_presets_offer_reading_tools_that_stay_in_the_window() {
    let session = crate::pin(&through_mcp_grafana(&listen(grafana(String::new())).await));
    let tools = session.extra_tools().await;
    assert_eq!(tools.len(), 7, "{tools:?}");
    for tool in tools {
        let arguments: Vec<&String> = tool.parameters["properties"].as_object().unwrap().keys().collect();
        assert!(
            arguments.iter().all(|name| !name.starts_with("start") && !name.starts_with("datasource")),
            "{arguments:?}"
        );
    }

    let logs = async |logql| {
        session.call_tool(Period::Window, "grafana_query_loki_logs", json!({"logql": logql})).await
    };
    let found = logs(r#"{app="till"}"#).await;
    let stored = Value::to_string(&json!(found));
    assert!(found.table().unwrap().rows.len() == 1 && stored.contains("password=[secret:"), "{stored}");
    assert_eq!(
        failure(&*logs(r#"count_over_time({app="till"}[30d] offset 1w)"#).await),
        Some(Failure::BadQuery)
    );
}
