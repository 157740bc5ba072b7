//! The live source, against a stand-in for the API that pages, denies and keeps every request.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::mpsc::{Receiver, channel},
    thread,
};

use serde_json::{Value, json};

use crate::{
    cluster::{crashing, deployment},
    program::Home,
    scene::Scene,
};

const INVESTIGATE: &str = "investigate --alert alert.json --config inquest.toml --json";

/// A home with an alert about `basket`, which crashes, and the first line of each request.
fn cluster(settings: &str) -> (Home, Receiver<String>) {
    let (home, scene, listener) = (Home::new(), Scene::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let mut alert = scene.alert_about("basket");
    alert["alerts"][0]["labels"]["namespace"] = json!("shop");
    alert["alerts"][0]["labels"]["cluster"] = json!("east");
    home.write("alert.json", alert);
    home.write("inquest.toml", format!("[kubernetes]\nkubeconfig = 'reader'\n{settings}"));
    home.write(
        "reader",
        kubeconfig(json!({"server": format!("http://{}", listener.local_addr().unwrap())}), "token"),
    );
    let (objects, (asked, requests)) =
        (deployment("basket", scene.alert_at, &["basket:1"], crashing("Error", "")), channel());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let Some(request) = lines.first() else { continue };
            let (status, body) = reply(request, &objects, &scene);
            asked.send(request.clone()).ok();
            write!(
                stream,
                "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            )
            .ok();
        }
    });
    (home, requests)
}

pub fn kubeconfig(cluster: Value, token: &str) -> Value {
    json!({"current-context": "test", "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "clusters": [{"name": "test", "cluster": cluster}], "users": [{"name": "test", "user": {"token": token}}]})
}

fn reply(request: &str, objects: &[Value], scene: &Scene) -> (u16, String) {
    let refusal = |code: u16| {
        (code, json!({"kind": "Status", "status": "Failure", "code": code, "message": "no"}).to_string())
    };
    let list = |items: Vec<&Value>, next: &str| {
        (200, json!({"items": items, "metadata": {"continue": next}}).to_string())
    };
    let is_asked = |object: &&Value| {
        request.contains(&format!("/shop/{}s?", object["kind"].as_str().unwrap().to_lowercase()))
    };
    match request {
        _ if request.contains("/log?container=app&previous=true") => {
            (200, format!("{} FATAL bind: address already in use\n", scene.alert_at))
        }
        _ if request.contains("/shop/services") => refusal(403),
        _ if request.contains("/shop/events") && request.contains("continue=") => refusal(410),
        _ if request.contains("fluxcd") || request.contains("argoproj") => refusal(404),
        _ if request.contains("/shop/") && !request.contains("continue=") => list(Vec::new(), "more"),
        _ => list(objects.iter().filter(is_asked).collect(), ""),
    }
}

#[test]
fn it_pages_reads_the_previous_runs_logs_and_tells_what_it_could_not_read() {
    let (home, requests) = cluster("");
    let report = home.run(INVESTIGATE).expect(0, "basket keeps crashing on a port conflict").json();
    let gaps = report["gaps"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|gap| gap.as_str()?.strip_prefix("kubernetes: "));
    assert_eq!(
        Vec::from_iter(gaps),
        [
            "RBAC denies it, so these were not read in shop: services",
            "a list expired while it was being paged, so these were not read in shop: events"
        ]
    );
    let requests: Vec<String> = requests.try_iter().collect();
    assert!(
        requests.iter().all(|request| request.starts_with("GET ") && !request.contains("secret")),
        "{requests:?}"
    );
    assert!(!requests.iter().any(|request| request.contains("/api/v1/pods")), "{requests:?}");
}

#[test]
fn it_is_not_read_for_another_clusters_alert_or_a_namespace_that_is_not_listed() {
    for (settings, gap) in [
        ("cluster = 'west'", "it is west, and the alert is from east"),
        ("namespaces = ['mail']", "shop is not a namespace"),
    ] {
        let (home, requests) = cluster(settings);
        home.run(INVESTIGATE).expect(1, gap);
        assert_eq!(requests.try_iter().count(), 0);
    }
}

#[test]
fn mistakes_in_the_settings_are_explained() {
    let fix = "[[oncall.actions]]\nname = 'a'\nkinds = ['down']\nservices = ['b']\n\
        kubernetes = { fix = 'restart', namespace = 'shop', kubeconfig = 'reader' }";
    cluster(fix).0.run(INVESTIGATE).expect(2, "give it its own");
    cluster("in_cluster = true").0.run(INVESTIGATE).expect(2, "give either `kubeconfig`");
    let (home, _requests) = cluster("");
    home.run("doctor --config inquest.toml").expect(0, "pods can be listed");
    home.write("reader", "token: [hunter2");
    assert!(!home.run(INVESTIGATE).expect(1, "is missing, or is not valid").stdout.contains("hunter2"));
}
