//! Files that release 0.1.0 wrote open whole. `tests/0.1.0/README.md` says what they hold.

use std::{fs, io::Read};

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::{
    program::{Home, Server, answer, eventually},
    scene::assert_blames_the_deploy,
};

const OLD: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/0.1.0");

fn unzipped(name: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    GzDecoder::new(fs::File::open(format!("{OLD}/{name}.gz")).unwrap()).read_to_end(&mut bytes).unwrap();
    bytes
}

fn old(name: &str) -> Value {
    serde_json::from_slice(&unzipped(name)).unwrap()
}

fn old_data_folder() -> Home {
    let home = Home::new();
    fs::create_dir(home.path("data")).unwrap();
    fs::write(home.path("data/journal.db"), unzipped("journal.db")).unwrap();
    // The journal grows older with each day that this test exists.
    home.write("inquest.toml", "oncall.retention_days = 36500");
    home
}

fn serve(home: &Home) -> Server {
    home.serve(&[("INQUEST_CONFIG", "inquest.toml")])
}

/// Fields may have been added, but all that was there must be as it was.
#[track_caller]
fn assert_holds(new: &Value, old: &Value, path: &str) {
    match old {
        _ if path.ends_with("/format") => assert_eq!(new, 2),
        Value::Object(fields) => {
            fields.iter().for_each(|(key, old)| assert_holds(&new[key], old, &format!("{path}/{key}")));
        }
        Value::Array(items) => {
            assert_eq!(new.as_array().map(Vec::len), Some(items.len()), "{path}");
            items
                .iter()
                .enumerate()
                .for_each(|(at, old)| assert_holds(&new[at], old, &format!("{path}/{at}")));
        }
        _ => assert_eq!(new, old, "{path}"),
    }
}

#[test]
fn a_journal_keeps_its_incidents_and_its_ledger() {
    let (home, saved) = (old_data_folder(), old("case/incident.json"));
    let verify =
        format!("ledger verify --data data --head {}", saved["report"]["ledger_head"].as_str().unwrap());
    home.run(&verify).expect(0, "intact: 41 entries");

    for _start in 0..2 {
        let server = serve(&home);
        let (_, incident) = answer(server.get("/api/incidents/1"));
        assert_holds(&incident, &saved, "");
        for (pointer, name) in [
            ("/entity", "web"),
            ("/alerts/0/entities/0", "web"),
            ("/finding/cause/entity", "basket"),
            ("/proposals/0/entity", "basket"),
            ("/report/suspects/0/entity", "basket"),
        ] {
            assert_eq!(
                incident.pointer(pointer),
                Some(&json!({"kind": "service", "name": name})),
                "{pointer}"
            );
        }
        assert_eq!(incident["alerts"][0]["scope"], json!({"environment": "prod"}));
        assert_eq!(server.incidents().len(), 2);
        let page = server.get("/incidents/1").send().unwrap().text().unwrap();
        assert!(page.contains("bad deploy") && page.contains("Approved by ana"));
        assert!(server.terminate().success());
        home.run(&verify).expect(0, "intact");
    }
}

#[test]
fn an_incident_that_was_firing_still_gathers_alerts_and_resolves() {
    let (home, saved) = (old_data_folder(), old("case/incident.json"));
    let server = serve(&home);
    for (status, name, service) in
        [("firing", "Slow", "basket"), ("resolved", "Slow", "basket"), ("resolved", "HighErrors", "web")]
    {
        let labels = json!({"alertname": name, "service": service, "env": "prod"});
        let alert =
            json!({"status": status, "labels": labels, "startsAt": saved["started_at"], "fingerprint": name});
        assert_eq!(server.accept("/webhook", &json!({"alerts": [alert]}))["accepted"][0]["incident"], "1");
    }
    eventually("its end", || (answer(server.get("/api/incidents/1")).1["state"] == "resolved").then_some(()));
}

#[test]
fn a_damaged_incident_does_not_stop_the_migration_of_the_others() {
    let home = old_data_folder();
    home.run("doctor --data data").expect(0, "2 incidents, all readable");
    home.sql("UPDATE incidents SET record = substr(record, 2) WHERE id = 2");
    home.run("doctor --data data").expect(1, "incident 2");
    let server = serve(&home);
    assert_eq!(server.incidents().last().unwrap()["id"], "1");
    assert_eq!(answer(server.get("/healthz")).1["set_aside"], json!(["2"]));
}

#[test]
fn a_report_audits_to_the_same_verdicts() {
    let (home, report) = (Home::new(), old("report.json"));
    home.write("report.json", &report);
    let audited = home.run("audit report.json --json").expect(0, "").json();
    assert_holds(&audited, &report, "");
    assert_eq!(audited["changes"][0]["kind"], "deploy");
}

#[test]
fn a_saved_case_replays() {
    let home = Home::new();
    let case = format!("{OLD}/case");
    fs::copy(format!("{case}/alert.json"), home.path("alert.json")).unwrap();
    fs::copy(format!("{case}/traces.otlp.jsonl.gz"), home.path("traces.otlp.jsonl.gz")).unwrap();
    let report = home.run("investigate --alert alert.json --otlp . --json").expect(0, "").json();
    assert_blames_the_deploy(&report);
    assert_eq!(
        (&report["subject"]["lookback"], &report["subject"]["expression"]),
        (&json!("PT5M"), &Value::Null)
    );
}
