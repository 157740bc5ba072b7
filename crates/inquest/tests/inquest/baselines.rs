//! What is left to compare with, once the caps have removed the earlier hours' spans.

use jiff::SignedDuration;
use serde_json::Value;

use crate::{
    program::{Home, Server, answer},
    scene::{Scene, assert_blames_the_deploy},
};

/// Each has nine minutes of traffic, of which 80 of the 540 requests fail.
const EARLIER_SCENES: i32 = 16;

#[test]
fn the_sweep_gets_its_baseline_from_rollups_and_people_see_how_far_they_reach() {
    let (scene, home) = (Scene::new(), Home::new());
    home.write("small.toml", "[store]\nmax_memory_mb = 1");
    let server =
        Server::start(&mut home.inquest("serve --listen 127.0.0.1:0 --data data --config small.toml"));
    for ago in (1..=EARLIER_SCENES).rev() {
        let alert_at = scene.alert_at - SignedDuration::from_mins(20) * ago;
        server.accept("/v1/traces", &Scene { alert_at }.traces());
    }
    server.accept("/v1/traces", &scene.traces());
    assert!(answer(server.get("/api/store")).1["rollups_since"].is_string());
    server.accept("/webhook", &scene.alert());
    let report = &server.incident_with("/report/outcome", "cause_found")["report"];
    assert_blames_the_deploy(report);

    let is_baseline = |evidence: &&Value| evidence["period"] == "baseline";
    let baseline = report["evidence"].as_array().unwrap().iter().find(is_baseline).unwrap();
    let rows = baseline["result"]["table"]["rows"].as_array().unwrap();
    let total = |column: usize| rows.iter().map(|row| row[column].as_f64().unwrap()).sum::<f64>();
    assert_eq!([total(1), total(2)], [540, 80].map(|each| f64::from(each * EARLIER_SCENES)));
    assert!(baseline["status"] == "partial" && report["gaps"].to_string().contains("estimated from rollups"));

    assert!(server.get("/").send().unwrap().text().unwrap().contains(", and rollups "));
    home.run("doctor --data data").expect(0, ", and rollups ");
    drop(server);
    home.run("doctor --data data").expect(0, ", and rollups ");
}

#[test]
fn a_p95_that_only_rollups_estimate_is_no_ground_for_calling_a_service_unwell() {
    let (scene, home) = (Scene::new(), Home::new());
    home.write("small.toml", "[store]\nmax_memory_mb = 1");
    let server =
        Server::start(&mut home.inquest("serve --listen 127.0.0.1:0 --data data --config small.toml"));
    for ago in (1..=EARLIER_SCENES).rev() {
        let alert_at = scene.alert_at - SignedDuration::from_mins(30) * ago;
        server.accept("/v1/traces", &steady(&Scene { alert_at }, 0));
    }
    server.accept("/v1/traces", &steady(&scene, 300));
    server.accept("/webhook", &scene.alert());
    let report = &server.incident_with("/report/claims/0/role", "symptom")["report"];
    assert!(report["gaps"].to_string().contains("estimated from rollups"), "{}", report["gaps"]);
    assert!(!report["summary"].to_string().contains("in a bad way"), "{}", report["summary"]);
}

/// The scene's requests, with no failure, and each this much slower.
fn steady(scene: &Scene, extra_ms: i128) -> Value {
    let mut traces = scene.traces();
    for resource in traces["resourceSpans"].as_array_mut().unwrap() {
        let span = &mut resource["scopeSpans"][0]["spans"][0];
        let end: i128 = span["endTimeUnixNano"].as_str().unwrap().parse().unwrap();
        span["endTimeUnixNano"] = (end + extra_ms * 1_000_000).to_string().into();
        span["status"] = serde_json::json!({});
    }
    traces
}
