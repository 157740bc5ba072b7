use std::{
    fs::{self, File},
    path::PathBuf,
    time::UNIX_EPOCH,
};

use serde_json::{Value, json};

use crate::{
    program::{Home, Server, answer, eventually},
    scene::{Scene, assert_blames_the_deploy},
};

fn fingerprints(server: &Server) -> Vec<Value> {
    let incidents = server.incidents();
    let alerts = incidents.iter().flat_map(|incident| incident["alerts"].as_array().unwrap());
    alerts.map(|alert| alert["fingerprint"].clone()).collect()
}

#[test]
fn after_kill_9_the_telemetry_is_there_and_the_work_resumes() {
    let (scene, home) = (Scene::new(), Home::new());
    // A source that never answers holds the first server in mid-investigation.
    home.write(
        "stuck.toml",
        "[sources.stuck]\ncommand = ['sh', '-c', 'cat >/dev/null; :']\ntimeout_seconds = 600",
    );
    let server = home.serve(&[("INQUEST_CONFIG", "stuck.toml")]);
    server.accept("/v1/traces", &scene.traces());
    server.accept("/webhook", &scene.alert());
    assert_eq!(server.incident_with("/activity", "investigating")["report"], Value::Null);
    drop(server);

    let server = home.serve(&[]);
    assert_blames_the_deploy(&server.incident_with("/report/outcome", "cause_found")["report"]);
    assert_eq!(fingerprints(&server), ["of-web"]);
}

/// A limit on the size of the server's files fails its writes as a full disk does, and needs no privilege.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_gives_503_until_there_is_room_and_loses_nothing() {
    use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

    let (scene, home) = (Scene::new(), Home::new());
    let server = home.serve(&[]);
    let limit = |current| {
        prlimit(Some(server.pid()), Resource::Fsize, Rlimit { current, ..getrlimit(Resource::Fsize) })
            .unwrap()
    };
    let send = |service| answer(server.post("/webhook", &scene.alert_about(service))).0;
    assert_eq!(send("before"), 200);

    let usual = limit(Some(0)).current;
    assert_eq!(send("during"), 503);
    assert_eq!(answer(server.get("/readyz")).0, 503);
    let (status, health) = answer(server.get("/healthz"));
    assert_eq!((status, &health["dependencies"]["journal"]["state"]), (200, &"unable".into()));
    assert_eq!(fingerprints(&server), ["of-before"]);

    limit(usual);
    eventually("room", || (send("after") == 200).then_some(()));
    assert_eq!(answer(server.get("/readyz")).0, 200);
    drop(server);
    let mut kept = fingerprints(&home.serve(&[]));
    kept.sort_by_key(Value::to_string);
    assert_eq!(kept, ["of-after", "of-before"]);
}

/// SQLite removes a temporary file as soon as it has made it, but the folder's time shows that it was there.
#[test]
fn merging_many_alerts_needs_no_temporary_folder() {
    let (scene, home) = (Scene::new(), Home::new());
    fs::create_dir(home.path("tmp")).unwrap();
    File::open(home.path("tmp")).unwrap().set_modified(UNIX_EPOCH).unwrap();
    let server = home.serve(&[("SQLITE_TMPDIR", "tmp")]);
    let alert = |number: u32| {
        let mut alert = scene.alert_about(&format!("s{}", number / 150))["alerts"][0].take();
        (alert["fingerprint"], alert["annotations"]["summary"]) =
            (number.to_string().into(), "so slow ".repeat(100).into());
        alert
    };
    server.accept("/webhook", &json!({"alerts": (0..10 * 150).map(alert).collect::<Value>()}));
    eventually("one storm", || (server.incidents().len() == 1).then_some(()));
    assert_eq!(home.path("tmp").metadata().unwrap().modified().unwrap(), UNIX_EPOCH);
}

#[test]
fn what_retention_removes_is_in_no_file_of_the_running_server() {
    let (scene, home) = (Scene::new(), Home::new());
    let server = home.serve(&[]);
    server.accept("/webhook", &scene.alert());
    server.accept("/webhook", &scene.resolved());
    server.incident_with("/activity", "idle");
    let holds_it = |file: &PathBuf| {
        fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains("Paying with"))
    };
    let is_kept = || home.files().iter().any(holds_it);
    assert!(is_kept() && server.terminate().success());

    home.sql("UPDATE incidents SET idle_since = 0");
    let server = home.serve(&[]);
    eventually("its removal", || (server.incidents().is_empty() && !is_kept()).then_some(()));
}
