use std::fs;

use serde_json::Value;

use crate::{
    program::{Home, Ran, Server, answer, eventually},
    scene::Scene,
};

const CONFIG: &str = r#"
[[oncall.actions]]
name = "roll back"
kinds = ["deploy"]
services = ["basket"]
run = ["sh", "-c", "echo $0 >> rolled-back", "{service}"]
"#;

/// A server with one proposal waiting, and its id.
fn proposed(home: &Home) -> (Server, String) {
    home.write("inquest.toml", CONFIG);
    let server =
        home.serve(&[("INQUEST_CONFIG", "inquest.toml"), ("INQUEST_APPROVERS", "ana:hers, ben:his")]);
    let scene = Scene::new();
    server.accept("/v1/traces", &scene.traces());
    server.accept("/webhook", &scene.alert());
    let incident = server.incident_with("/proposals/0/state", "pending");
    (server, incident["proposals"][0]["id"].as_str().unwrap().to_owned())
}

fn decide(home: &Home, server: &Server, line: &str, token: &str) -> Ran {
    Ran::of(home.inquest(line).env("INQUEST_URL", &server.url).env("INQUEST_TOKEN", token))
}

#[test]
fn a_fix_runs_once_in_the_approvers_name_and_the_ledger_shows_tampering() {
    let home = Home::new();
    let (server, proposal) = proposed(&home);
    decide(&home, &server, "approve 1 --yes", "").expect(2, "set INQUEST_TOKEN");
    decide(&home, &server, "approve 1 --yes", "another").expect(2, "the server refused");
    decide(&home, &server, "approve 1", "his").expect(2, "add --yes");
    decide(&home, &server, "approve 1 --server localhost", "his").expect(2, "must be a URL");
    decide(&home, &server, "approve 9 --yes", "his").expect(2, "no incident `9`");
    assert!(!home.path("rolled-back").exists());

    decide(&home, &server, "approve 1 --yes", "his").expect(0, "rolled-back");
    assert_eq!(
        server.incident_with("/proposals/0/state", "verifying")["proposals"][0]["decision"]["by"],
        "ben"
    );
    let again = server.post(&format!("/api/proposals/{proposal}/approve"), &Value::Null);
    assert_eq!(answer(again.bearer_auth("hers")).0, 409);
    assert_eq!(fs::read_to_string(home.path("rolled-back")).unwrap(), "basket\n");

    home.run("ledger verify --data data").expect(0, "");
    assert!(server.terminate().success());
    let journal = rusqlite::Connection::open(home.path("data/journal.db")).unwrap();
    assert!(
        journal
            .execute("UPDATE ledger SET entry = replace(entry, 'ben', 'ana') WHERE entry LIKE '%ben%'", [])
            .unwrap()
            > 0
    );
    home.run("ledger verify --data data").expect(1, "was edited");
    home.run("ledger verify --data elsewhere").expect(2, "elsewhere");
}

#[test]
fn a_rejected_fix_cannot_be_approved() {
    let home = Home::new();
    let (server, _) = proposed(&home);
    decide(&home, &server, "reject 1", "hers").expect(0, "ana");
    decide(&home, &server, "approve 1 --yes", "his").expect(2, "nothing to decide");
    eventually("the incident to rest", || (server.incidents()[0]["activity"] == "idle").then_some(()));
    assert!(!home.path("rolled-back").exists());
}

#[test]
fn investigate_shows_a_declared_fix_and_runs_nothing() {
    let (scene, home) = (Scene::new(), Home::new());
    home.write("inquest.toml", CONFIG);
    home.write("alert.json", scene.alert());
    home.write("traces.jsonl", scene.traces());
    let ran = home.run("investigate --alert alert.json --otlp traces.jsonl --config inquest.toml --json");
    assert_eq!(ran.expect(0, "").json()["actions"][0]["name"], "roll back");
    assert!(!home.path("rolled-back").exists());
}

#[test]
fn doctor_notices_when_nobody_could_approve() {
    let home = Home::new();
    home.write("inquest.toml", CONFIG);
    let mut doctor = home.inquest("doctor --config inquest.toml");
    Ran::of(&mut doctor).expect(1, "nobody can approve");
    Ran::of(doctor.env("INQUEST_APPROVERS", "ana:hers")).expect(0, "actions: 1");
    assert!(!home.path("rolled-back").exists());
}
