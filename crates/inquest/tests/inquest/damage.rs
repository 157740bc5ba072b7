use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::{
    program::{Home, answer},
    scene::Scene,
};

#[test]
fn a_damaged_incident_is_named_by_doctor_health_and_the_pages_and_stops_no_webhook() {
    let (scene, home) = (Scene::new(), Home::new());
    let server = home.serve(&[]);
    server.accept("/webhook", &scene.alert());
    home.run("doctor --data data").expect(0, "1 incidents, all readable");
    drop(server);
    home.sql("UPDATE incidents SET record = CAST(x'ff' AS TEXT) || substr(record, 2)");
    let named = "incident 1 (HighErrors) is damaged";
    home.run("doctor --data data").expect(1, named);

    for service in ["first-start", "second-start"] {
        let server = home.serve(&[]);
        server.accept("/webhook", &scene.alert_about(service));
        assert_ne!(server.accept("/webhook", &scene.alert())["accepted"][0]["incident"], "1");
        let (status, health) = answer(server.get("/readyz"));
        assert!(
            status == 200 && health["set_aside"] == json!(["1"]) && health.to_string().contains(named),
            "{health}"
        );
        assert_eq!(answer(server.get("/api/incidents/1")).0, 410);
        for page in ["/", "/incidents/1"] {
            assert!(server.get(page).send().unwrap().text().unwrap().contains(named), "{page}");
        }
        home.run("doctor --data data").expect(1, named);
    }
}

#[test]
fn a_gauge_at_the_largest_number_gives_a_report_that_can_be_read_and_audited() {
    let (scene, home) = (Scene::new(), Home::new());
    let point = |second: i64| {
        let at = scene.alert_at + SignedDuration::from_secs(second);
        let value = if second < -120 { 10.0 + (second % 3) as f64 } else { f64::MAX };
        json!({"timeUnixNano": at.as_nanosecond().to_string(), "asDouble": value})
    };
    let metric =
        json!({"name": "request_latency", "gauge": {"dataPoints": (-900..60).map(point).collect::<Value>()}});
    let resource = json!({"attributes": [{"key": "service.name", "value": {"stringValue": "web"}}]});
    let server = home.serve(&[]);
    server.accept(
        "/v1/metrics",
        &json!({"resourceMetrics": [{"resource": resource, "scopeMetrics": [{"metrics": [metric]}]}]}),
    );
    server
        .accept("/webhook", &scene.alert().to_string().replace("HighErrors", "HighLatency").parse().unwrap());
    let incident = server.incident_with("/report/checked", "figures_by_code");
    assert_eq!(incident["id"], "1", "it was not set aside");
    assert_eq!(server.get("/incidents/1").send().unwrap().status(), 200);
    home.write("report.json", &incident["report"]);
    home.run("audit report.json").expect(0, "");
}
