//! Alerts get in whatever else the server is busy with.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    process::Command,
};

use rustix::process::{Resource, Rlimit, getrlimit, prlimit, setrlimit};

use crate::{
    program::{Home, answer, client, eventually},
    scene::Scene,
};

#[test]
fn alerts_get_in_past_more_idle_sockets_than_the_limit_on_files() {
    let own = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: own.maximum, ..own }).unwrap();
    let (scene, home) = (Scene::new(), Home::new());
    let server = home.serve_after("ulimit -n 1024");
    let mut sockets = Vec::new();
    for (kind, sent) in [
        ("silent", ""),
        ("kept-alive", "GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n"),
        ("http2", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"),
        (
            "stalled-upload",
            "POST /v1/traces HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\ncontent-length: 9\r\n\r\n{",
        ),
        ("stalled-webhook", "POST /webhook HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n{"),
    ] {
        sockets.clear();
        for _ in 0..1100 {
            let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
            // It may have been closed already, to make room.
            socket.write_all(sent.as_bytes()).ok();
            sockets.push(socket);
        }
        let webhook = client().post(format!("{}/webhook", server.url)).json(&scene.alert_about(kind));
        assert_eq!(answer(webhook).0, 200, "{kind}");
        assert_eq!(
            answer(client().get(format!("{}/api/incidents", server.url))).0,
            200,
            "files are left for the journal"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn with_no_file_left_it_is_not_ready_and_recovers_by_itself() {
    let (scene, home) = (Scene::new(), Home::new());
    let server = home.serve(&[]);
    let address = server.url.trim_start_matches("http://");
    assert_eq!(answer(server.get("/readyz")).0, 200);
    let usual = prlimit(
        Some(server.pid()),
        Resource::Nofile,
        Rlimit { current: Some(1), ..getrlimit(Resource::Nofile) },
    )
    .unwrap();
    let mut waiting = TcpStream::connect(address).unwrap();
    waiting.write_all(b"GET /healthz HTTP/1.1\r\nhost: localhost\r\nconnection: close\r\n\r\n").unwrap();
    eventually("the complaint", || server.log().contains("cannot accept connections").then_some(()));
    let probe = server.get("/readyz").timeout(std::time::Duration::from_secs(1)).send();
    assert!(probe.map_or(true, |answer| answer.status() == 503));

    prlimit(Some(server.pid()), Resource::Nofile, usual).unwrap();
    assert!(waiting.read(&mut [0; 16]).unwrap() > 0);
    server.accept("/webhook", &scene.alert());
    assert_eq!(answer(server.get("/readyz")).0, 200);
}

/// A named pipe in place of a telemetry file holds the store's opening for as long as the test likes.
#[test]
fn alerts_are_taken_while_the_store_is_still_reading_its_files() {
    let (scene, home) = (Scene::new(), Home::new());
    let pipe = home.path("data/telemetry/0000000000.segment");
    fs::create_dir_all(pipe.parent().unwrap()).unwrap();
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let server = home.serve(&[]);
    server.accept("/webhook", &scene.alert());
    let (status, health) = answer(server.get("/readyz"));
    assert!(status == 200 && health["dependencies"]["telemetry disk"]["state"] != "working", "{health}");
    assert!(server.incident_with("/activity", "investigating")["report"].is_null());
}

#[test]
fn a_store_that_cannot_be_opened_stops_the_server_with_its_reason() {
    let home = Home::new();
    fs::create_dir(home.path("data")).unwrap();
    home.write("data/telemetry", "a file, not a folder");
    home.run("serve --listen 127.0.0.1:0 --data data").expect(2, "data/telemetry");
}
