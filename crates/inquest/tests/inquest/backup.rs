use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use crate::{
    program::{Home, Server, answer},
    scene::{Scene, assert_blames_the_deploy},
};

#[test]
fn a_backup_taken_while_serving_restores_incidents_ledger_telemetry_and_cases() {
    let (scene, home) = (Scene::new(), Home::new());
    let server = home.serve(&[]);
    server.accept("/v1/traces", &scene.traces());
    server.accept("/webhook", &scene.alert());
    let judged = server.incident_with("/report/outcome", "cause_found");
    server.accept("/api/incidents/1/feedback", &json!({"right": true}));
    for number in 1..20 {
        let mut alert = scene.alert_about(&format!("s{number}"));
        alert["alerts"][0]["labels"]["cluster"] = number.to_string().into();
        server.accept("/webhook", &alert);
    }
    home.run("backup --data data copy").expect(0, "holds 20 incidents");
    drop(server);
    assert_eq!(
        fs::read(home.path("copy/redaction.key")).unwrap(),
        fs::read(home.path("data/redaction.key")).unwrap()
    );
    fs::remove_dir_all(home.path("data")).unwrap();
    assert!(home.files().iter().all(|file| file.metadata().unwrap().permissions().mode() & 0o077 == 0));

    let head = judged["report"]["ledger_head"].as_str().unwrap();
    home.run(&format!("ledger verify --data copy --head {head}")).expect(0, "intact");
    let replayed = home.run("investigate --json --alert copy/cases/1/alert.json --data copy");
    assert_blames_the_deploy(&replayed.expect(0, "").json());
    let restored = Server::start(&mut home.inquest("serve --listen 127.0.0.1:0 --data copy"));
    let incidents: Vec<Value> = restored.incidents();
    assert_eq!((incidents.len(), &incidents[19]["report"]), (20, &judged["report"]));
    assert_eq!(restored.accept("/webhook", &scene.alert())["accepted"][0]["repeat"], true);
    assert_eq!(answer(restored.get("/api/feedback")).1["right"], 1);
}

#[test]
fn a_backup_overwrites_nothing_and_needs_a_journal() {
    let home = Home::new();
    home.run("backup --data data copy").expect(2, "cannot read the data folder");
    fs::create_dir(home.path("data")).unwrap();
    home.run("backup --data data copy").expect(2, "there is none");
    drop(home.serve(&[]));
    home.run("backup --data data data/cases/copy").expect(2, "is in the data folder");
    home.run("backup --data data copy").expect(0, "0 incidents");
    home.run("backup --data data copy").expect(2, "is not empty");
}

#[test]
fn an_emptied_journal_is_refused_by_every_command() {
    let home = Home::new();
    home.serve(&[]).accept("/webhook", &Scene::new().alert());
    home.write("data/journal.db", "");
    home.run("serve --listen 127.0.0.1:0 --data data").expect(2, "empty or gone");
    home.run("ledger verify --data data").expect(2, "empty or gone");
    home.run("backup --data data copy").expect(2, "empty or gone");
    home.run("doctor --data data").expect(1, "empty or gone");
}
