//! The main job with real parts: the OpenTelemetry SDK sends the traces, and Alertmanager the alert.

use std::{
    net::TcpListener,
    process::{Command, Stdio},
    time::{Duration, SystemTime},
};

use jiff::Timestamp;
use opentelemetry::{
    Context, KeyValue,
    trace::{SpanKind, Status, TraceContextExt, Tracer, TracerProvider},
};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{Resource, trace::SdkTracerProvider};
use serde_json::json;

use crate::{
    program::{Home, Process, client, eventually},
    scene::{BAD_VERSION, HEALTHY_VERSION, Scene, assert_blames_the_deploy},
};

const TOKEN: &str = "for-sending";

#[test]
#[ignore = "needs prometheus-alertmanager"]
fn an_alert_from_alertmanager_gets_the_right_report() {
    let (scene, home) = (Scene::new(), Home::new());
    let server = home.serve(&[("INQUEST_SEND_TOKEN", TOKEN)]);
    send_with_the_sdk(&scene, &server.url);

    let webhook = json!({"url": format!("{}/webhook", server.url), "http_config": {"authorization": {"credentials": TOKEN}}});
    let config = json!({
        "route": {"receiver": "inquest", "group_wait": "0s", "group_interval": "1s"},
        "receivers": [{"name": "inquest", "webhook_configs": [webhook]}],
    });
    home.write("alertmanager.yml", config);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut command = Command::new("prometheus-alertmanager");
    command.args([
        "--config.file=alertmanager.yml",
        "--storage.path=alertmanager",
        "--cluster.listen-address=",
    ]);
    command.arg(format!("--web.listen-address={address}")).current_dir(home.0.path()).stderr(Stdio::null());
    let _alertmanager = Process(command.spawn().expect("prometheus-alertmanager is on PATH"));

    let client = client();
    let raise = |ends_at: Option<Timestamp>| {
        let alerts = ["HighErrors", "Watchdog"].map(|name| {
            json!({"labels": {"alertname": name, "service": "web"}, "startsAt": scene.alert_at, "endsAt": ends_at})
        });
        let post = || client.post(format!("http://{address}/api/v2/alerts")).json(&alerts).send();
        eventually("Alertmanager", || post().ok()).error_for_status().unwrap();
    };
    raise(None);
    let incident = server.incident_with("/report/outcome", "cause_found");
    assert_blames_the_deploy(&incident["report"]);
    assert_eq!(incident["alert_count"], 1);

    raise(Some(Timestamp::now()));
    server.incident_with("/state", "resolved");
    assert_eq!(server.incidents().len(), 1);
}

fn send_with_the_sdk(scene: &Scene, url: &str) {
    let provider = |service: &'static str, version: &'static str| {
        let exporter = SpanExporter::builder()
            .with_http()
            .with_http_client(client())
            .with_endpoint(format!("{url}/v1/traces"))
            .with_headers([("authorization".to_owned(), format!("Bearer {TOKEN}"))].into());
        let resource = Resource::builder()
            .with_service_name(service)
            .with_attribute(KeyValue::new("service.version", version));
        SdkTracerProvider::builder()
            .with_resource(resource.build())
            .with_batch_exporter(exporter.build().unwrap())
            .build()
    };
    let [web, old, new] = [
        provider("web", HEALTHY_VERSION),
        provider("basket", HEALTHY_VERSION),
        provider("basket", BAD_VERSION),
    ];
    for request in scene.requests() {
        let basket = if request.basket_version == BAD_VERSION { &new } else { &old };
        let at = |millis| {
            SystemTime::UNIX_EPOCH + request.at.as_duration().unsigned_abs() + Duration::from_millis(millis)
        };
        let mut context = Context::new();
        for ((provider, kind), depth) in
            [(&web, SpanKind::Server), (&web, SpanKind::Client), (basket, SpanKind::Server)]
                .into_iter()
                .zip(0..)
        {
            let tracer = provider.tracer("scene");
            let span = tracer.span_builder("GET /basket").with_kind(kind).with_start_time(at(depth));
            context = context.with_span(span.start_with_context(&tracer, &context));
            context.span().set_status(request.failure.clone().map_or(Status::Unset, Status::error));
            context.span().end_with_timestamp(at(20 - depth));
        }
    }
    for provider in [web, old, new] {
        provider.shutdown_with_timeout(Duration::from_secs(60)).unwrap();
    }
}
