use std::{fs, os::unix::fs::PermissionsExt};

use jiff::{SignedDuration, Timestamp};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, trace_service_client::TraceServiceClient,
};
use serde_json::{Value, json};

use crate::{
    program::{Home, Server, answer},
    scene::{CARD, Scene, assert_blames_the_deploy},
};

fn investigated(home: &Home, scene: &Scene) -> (Server, Value) {
    let server = home.serve(&[]);
    server.accept("/v1/traces", &scene.traces());
    server.accept("/webhook", &scene.alert());
    let incident = server.incident_with("/report/outcome", "cause_found");
    (server, incident)
}

fn search_spans(server: &Server, service: &str, field: &str) -> String {
    let arguments = json!({
        "signal": "spans", "filter": [{"field": "service", "op": "is", "value": service}], "fields": [field],
        "order": "newest", "limit": 200, "start": "2020-01-01T00:00:00Z", "end": Timestamp::now(),
    });
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "search", "arguments": arguments}});
    answer(server.post("/mcp", &call).header("accept", "application/json, text/event-stream")).1.to_string()
}

#[test]
fn an_alert_becomes_an_incident_that_repeats_join_and_a_resolution_closes() {
    let (scene, home) = (Scene::new(), Home::new());
    let (server, incident) = investigated(&home, &scene);
    assert_blames_the_deploy(&incident["report"]);
    assert_eq!(
        (&incident["state"], &incident["alerts"][0]["fingerprint"]),
        (&json!("firing"), &json!("of-web"))
    );
    let id = incident["id"].as_str().unwrap();
    assert_eq!(answer(server.get(&format!("/api/incidents/{id}"))).1["alerts"], incident["alerts"]);
    assert!(server.get("/").send().unwrap().text().unwrap().contains("HighErrors"));

    assert_eq!(server.accept("/webhook", &scene.alert())["accepted"][0]["incident"], id);
    server.accept("/webhook", &scene.resolved());
    server.incident_with("/state", "resolved");
    let again = Scene { alert_at: Timestamp::now() };
    assert_eq!(server.accept("/webhook", &again.alert())["accepted"][0]["incident"], id);
    server.incident_with("/state", "firing");
    server.accept(
        "/webhook",
        &Scene { alert_at: again.alert_at - SignedDuration::from_hours(3) }.alert_about("other"),
    );
    assert_eq!(server.incidents().len(), 2);

    let page = answer(server.get("/api/incidents?limit=1")).1;
    assert_eq!(page["incidents"].as_array().unwrap().len(), 1);
    let older = answer(server.get(&format!("/api/incidents?before={}", page["next"].as_str().unwrap()))).1;
    assert_eq!((&older["incidents"][0]["id"], &older["next"]), (&json!(id), &Value::Null));
}

#[test]
fn bad_requests_are_named_and_lose_nothing() {
    let (scene, home) = (Scene::new(), Home::new());
    let server = home.serve(&[]);
    server.accept("/webhook", &scene.alert());
    let test: Value = scene.alert().to_string().replace("HighErrors", "Watchdog").parse().unwrap();
    assert_eq!(server.accept("/webhook", &test)["accepted"], json!([]));

    let mut half_bad = scene.alert_about("other");
    half_bad["alerts"].as_array_mut().unwrap().push(json!({"startsAt": CARD}));
    let ignored = server.accept("/webhook", &half_bad)["ignored"].to_string();
    assert!(ignored.contains("alerts[1].startsAt") && !ignored.contains(CARD), "{ignored}");
    for (request, status, message) in [
        (server.post("/webhook", &json!({"hello": 1})), 400, "unknown sender"),
        (server.post("/webhook", &Value::Null).body("{\"alerts\":["), 400, "not valid JSON"),
        (server.post("/webhook", &Value::Null).body(vec![b' '; 9 << 20]), 413, "larger than 8 MiB"),
        (server.post("/alerts", &scene.alert()), 404, "/webhook"),
        (server.get("/api/incidents?limit=many"), 400, "limit"),
        (server.get("/api/incidents/77"), 404, "no incident `77`"),
        (server.get("/api/incidents/first"), 404, "no incident `first`"),
        (server.post("/api/incidents/1/feedback", &json!({"rihgt": true})), 400, "rihgt"),
    ] {
        let (got, body) = answer(request);
        assert!(got == status && body["error"].as_str().unwrap().contains(message), "{got} {body}");
    }
    let incidents = server.incidents();
    assert_eq!((incidents.len(), &incidents[0]["alert_count"]), (2, &json!(1)));
    assert!(server.log().contains("refused a webhook") && !server.log().contains(CARD));
}

#[test]
fn secrets_stay_out_of_the_journal_and_mcp_and_files_are_private() {
    let home = Home::new();
    let (server, incident) = investigated(&home, &Scene::new());
    let messages = search_spans(&server, "basket", "message");
    assert!(messages.contains("[personal:card:") && !messages.contains(CARD), "{messages}");
    for file in home.files() {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0, "{file:?}");
        let is_telemetry = file.starts_with(home.path("data/telemetry"));
        assert!(
            is_telemetry || !String::from_utf8_lossy(&fs::read(&file).unwrap()).contains(CARD),
            "{file:?}"
        );
    }

    drop(server);
    let server = home.serve(&[]);
    let summary = incident["alerts"][0]["annotations"]["summary"].as_str().unwrap();
    let placeholder = &summary[summary.find('[').unwrap()..=summary.find(']').unwrap()];
    assert!(search_spans(&server, "basket", "message").contains(placeholder), "the key outlives a restart");
}

#[test]
fn feedback_is_counted_and_saves_the_incident_for_replay() {
    let home = Home::new();
    let (server, _) = investigated(&home, &Scene::new());
    let saved =
        server.accept("/api/incidents/1/feedback", &json!({"right": false, "note": "It was the cache"}));
    assert_eq!(answer(server.get("/api/feedback")).1, json!({"right": 0, "wrong": 1}));
    assert_eq!(saved["warning"], Value::Null);
    let case = saved["saved_in"].as_str().unwrap();
    let replayed = home.run(&format!("investigate --json --alert {case}/alert.json --otlp {case}"));
    assert_blames_the_deploy(&replayed.expect(0, "").json());
}

#[test]
fn a_double_click_on_feedback_saves_the_case_and_is_counted_once() {
    let home = Home::new();
    let (server, _) = investigated(&home, &Scene::new());
    std::thread::scope(|clicks| {
        for _ in 0..8 {
            clicks.spawn(|| {
                let saved = server.accept("/api/incidents/1/feedback", &json!({"right": true}));
                assert!(saved["saved_in"].is_string(), "{saved}");
            });
        }
    });
    assert_eq!(answer(server.get("/api/feedback")).1["right"], 1);
}

#[test]
fn an_empty_case_warns_and_is_filled_after_another_investigation() {
    let (scene, home) = (Scene::new(), Home::new());
    home.write("inquest.toml", "oncall.second_looks = []\noncall.look_again_after = '1h'");
    let server = home.serve(&[("INQUEST_CONFIG", "inquest.toml")]);
    server.accept("/webhook", &scene.alert());
    server.incident_with("/report/outcome", "cannot_measure");
    let warning = || server.accept("/api/incidents/1/feedback", &json!({"right": false}))["warning"].take();
    assert!([warning(), warning()].iter().all(|warning| warning.as_str().unwrap().contains("no telemetry")));

    server.accept("/v1/traces", &scene.traces());
    let ask = |id| answer(server.post(&format!("/api/incidents/{id}/investigate"), &Value::Null)).0;
    assert_eq!([ask(1), ask(77)], [202, 404]);
    assert_blames_the_deploy(&server.incident_with("/report/outcome", "cause_found")["report"]);
    assert_eq!(warning(), Value::Null);
}

#[test]
fn an_incident_that_could_not_be_measured_is_investigated_again_when_its_source_is_back() {
    let (scene, home, backend_home) = (Scene::new(), Home::new(), Home::new());
    let backend = backend_home.serve(&[]);
    backend.accept("/v1/traces", &scene.traces());
    let url = backend.url.clone();
    drop(backend);

    home.write("inquest.toml", "oncall.second_looks = []\noncall.look_again_after = '1s'");
    let server =
        home.serve(&[("INQUEST_CONFIG", "inquest.toml"), ("INQUEST_MCP_URL", &format!("{url}/mcp"))]);
    server.accept("/webhook", &scene.alert());
    server.incident_with("/report/outcome", "cannot_measure");
    let again = format!("serve --data data --listen {}", url.trim_start_matches("http://"));
    let _backend = Server::start(&mut backend_home.inquest(&again));
    assert_blames_the_deploy(&server.incident_with("/report/outcome", "cause_found")["report"]);
}

#[test]
fn sigterm_flushes_our_own_telemetry_and_exits_0() {
    let home = Home::new();
    let (scene, server) = (Scene::new(), home.serve(&[("OTEL_BSP_SCHEDULE_DELAY", "600000")]));
    server.accept("/webhook", &scene.alert());
    server.incident_with("/report/outcome", "cannot_measure");
    assert!(!search_spans(&server, "inquest", "name").contains("invoke_agent"));
    assert!(server.terminate().success());
    assert!(search_spans(&home.serve(&[]), "inquest", "name").contains("invoke_agent"));
}

#[test]
fn a_second_server_is_refused_the_folder_and_the_address() {
    let home = Home::new();
    let server = home.serve(&[]);
    home.run("serve --listen 127.0.0.1:0 --data data").expect(2, "choose another folder with --data");
    let taken = server.url.trim_start_matches("http://");
    home.run(&format!("serve --listen {taken} --data other"))
        .expect(2, "choose another address with --listen");
    assert_eq!(answer(server.get("/readyz")).0, 200);
}

#[test]
fn grpc_shares_the_listener_and_its_credential() {
    let home = Home::new();
    let server = home.serve(&[("INQUEST_SEND_TOKEN", "for-sending")]);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let mut client = runtime.block_on(TraceServiceClient::connect(server.url.clone())).unwrap();
    let mut export = |token: &str| {
        let mut request = tonic::Request::new(ExportTraceServiceRequest::default());
        request.metadata_mut().insert("authorization", format!("Bearer {token}").parse().unwrap());
        runtime.block_on(client.export(request)).err().map(|status| status.code())
    };
    assert_eq!(export("for-sending"), None);
    assert_eq!(export("another"), Some(tonic::Code::Unauthenticated));
}

#[cfg(target_env = "gnu")]
#[test]
fn under_a_small_memory_cap_the_allocator_has_one_heap() {
    for (megabytes, is_tuned) in [(128, true), (1024, false)] {
        let home = Home::new();
        home.write("cap.toml", format!("[store]\nmax_memory_mb = {megabytes}"));
        let server = home.serve(&[("INQUEST_CONFIG", "cap.toml")]);
        let variables = std::fs::read_to_string(format!("/proc/{}/environ", server.pid())).unwrap();
        assert_eq!(variables.contains("MALLOC_ARENA_MAX=1"), is_tuned);
        assert!(server.terminate().success());
    }
}
