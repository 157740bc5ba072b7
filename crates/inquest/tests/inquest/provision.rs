//! `inquest provision`, against a server that keeps what it is sent in the shapes that SigNoz does.

use std::{
    collections::BTreeMap,
    process::Command,
    sync::{Arc, Mutex},
};

use axum::{
    Json, Router,
    body::Bytes,
    http::{Method, Uri},
};
use serde_json::{Value, json};

use crate::program::{Home, Ran};

/// Everything stored, by its path.
type Stored = Arc<Mutex<BTreeMap<String, Value>>>;

fn respond(stored: &Stored, method: &Method, path: &str, body: &[u8]) -> Value {
    let mut stored = stored.lock().unwrap();
    if let Ok(mut sent) = serde_json::from_slice::<Value>(body) {
        let path = if method == Method::POST { format!("{path}/{}", stored.len()) } else { path.to_owned() };
        sent["id"] = json!(path.rsplit('/').next());
        stored.insert(path, sent);
    }
    let listed = stored.iter().filter(|(its, _)| its.starts_with(path)).map(|(_, item)| item.clone());
    match path {
        "/api/v1/channels" => {
            listed.map(|item| json!({"id": item["id"], "data": item.to_string()})).collect()
        }
        "/api/v2/rules" => listed.collect(),
        "/api/v2/dashboards" => json!({"dashboards": listed.collect::<Vec<_>>()}),
        _ => stored[path].clone(),
    }
}

#[test]
fn it_plans_first_changes_only_what_differs_and_sends_the_heartbeat_to_people() {
    let stored = Stored::new(Mutex::new([("/api/v1/channels/0".into(), json!({"name": "pager"}))].into()));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    let shared = stored.clone();
    let signoz = Router::new().fallback(move |method: Method, uri: Uri, body: Bytes| async move {
        Json(json!({"data": respond(&shared, &method, uri.path(), &body)}))
    });
    runtime.spawn(async { axum::serve(listener, signoz).await });
    let home = Home::new();
    let provision = |rest: &str, key: &str, token: &str| {
        let line =
            format!("provision --signoz http://{address} --webhook http://localhost/webhook --shop {rest}");
        Ran::of(home.inquest(&line).env(key, "key").env("INQUEST_SEND_TOKEN", token))
    };
    let admin = "SIGNOZ_ADMIN_API_KEY";

    provision("--people pager --yes", "SIGNOZ_API_KEY", "first-token").expect(2, admin);
    provision("--people pager", admin, "first-token").expect(0, "create rule InquestHeartbeatMissing");
    assert_eq!(stored.lock().unwrap().len(), 1);

    let plan = provision("--people pager --yes", admin, "first-token").expect(0, "Done").stdout;
    assert!(!plan.contains("first-token"));
    let first = stored.lock().unwrap().clone();
    assert_eq!(first.len(), 1 + plan.lines().count());
    let heartbeat = first.values().find(|rule| rule["alert"] == "InquestHeartbeatMissing").unwrap();
    assert_eq!(heartbeat["condition"]["thresholds"]["spec"][0]["channels"], json!(["pager"]));

    provision("--people pager --yes", admin, "first-token").expect(0, "Nothing to change");
    provision("--people inquest --yes", admin, "first-token").expect(2, "one of these channels: pager");
    provision("--people pager --yes", admin, "second-token").expect(0, "update channel inquest");
    let changed = stored.lock().unwrap().iter().filter(|(path, item)| first.get(*path) != Some(item)).count();
    assert_eq!(changed, 1);
}

#[test]
#[ignore = "needs Prometheus"]
fn the_prometheus_rules_fire_when_they_should() {
    let tests = concat!(env!("CARGO_MANIFEST_DIR"), "/../../deploy/prometheus/rules.test.yml");
    Ran::of(Command::new("promtool").args(["test", "rules", tests])).expect(0, "SUCCESS");
}
