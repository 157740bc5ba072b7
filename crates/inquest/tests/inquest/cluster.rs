//! `--cluster FILE`, alone and beside telemetry.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{
    program::Home,
    scene::{CARD, Scene},
};

const ALONE: &str = "investigate --alert alert.json --cluster cluster.json";

/// A Deployment with a revision for each image. The last has the pod, and began 70 s before the alert.
pub fn deployment(name: &str, alert: Timestamp, images: &[&str], status: Value) -> Vec<Value> {
    let ready = u8::from(status["ready"] == true);
    let spec = |image: &str| json!({"containers": [{"name": "app", "image": image, "resources": {"limits": {"memory": "64Mi"}}}]});
    let mut objects = vec![
        json!({"kind": "Deployment", "metadata": {"name": name, "namespace": "shop"}, "status": {"readyReplicas": ready}}),
    ];
    for (revision, image) in (1..).zip(images) {
        let is_last = revision == images.len();
        let (set, created) = (
            format!("{name}-{revision}"),
            alert - SignedDuration::from_secs(if is_last { 70 } else { 9000 }),
        );
        let metadata = |name: &str, kind: &str, owner: &str| {
            json!({"name": name, "namespace": "shop", "creationTimestamp": created, "ownerReferences": [{"kind": kind, "name": owner}],
                "annotations": {"deployment.kubernetes.io/revision": revision.to_string()}})
        };
        objects.push(json!({"kind": "ReplicaSet", "metadata": metadata(&set, "Deployment", name), "spec": {"template": {"spec": spec(image)}}}));
        let mut pod = json!({"kind": "Pod", "metadata": metadata(&format!("{set}-x"), "ReplicaSet", &set), "spec": spec(image), "status": {
            "phase": "Running", "containerStatuses": [status],
            "conditions": [{"type": "Ready", "status": if ready == 1 { "True" } else { "False" }}]}});
        pod["spec"]["nodeName"] = json!("n1");
        objects.extend(is_last.then_some(pod));
    }
    objects
}

fn ready() -> Value {
    json!({"name": "app", "ready": true})
}

pub fn crashing(reason: &str, message: &str) -> Value {
    json!({"name": "app", "restartCount": 4, "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"reason": reason, "exitCode": 1, "message": message}}})
}

/// `web` is well, and `mail` is not but has nothing to do with it.
fn home_with(scene: &Scene, subject: &str, images: &[&str], basket: Value) -> Home {
    let (home, at) = (Home::new(), scene.alert_at);
    let items = [
        deployment("web", at, &["web:1"], ready()),
        deployment("mail", at, &["mail:1"], crashing("OOMKilled", "")),
        deployment("basket", at, images, basket),
    ];
    home.write("cluster.json", format!("{:#}", json!({"kind": "List", "items": items.concat()})));
    home.write("alert.json", scene.alert_about(subject));
    home.write("traces.jsonl", scene.traces());
    home
}

#[test]
fn a_file_alone_gives_an_audited_cause_with_no_secret_in_it() {
    let home = home_with(
        &Scene::new(),
        "basket",
        &["basket:1"],
        crashing("Error", &format!("panic: bad card {CARD}")),
    );
    let ran = home
        .run(&format!("{ALONE} --json"))
        .expect(0, "basket keeps crashing, and its first error is `panic: bad card");
    let report = ran.json();
    assert_eq!(
        json!([report["outcome"], report["groundedness"], report["also_happening"][0]["service"]]),
        json!(["cause_found", 1.0, "mail"])
    );
    assert!(!ran.stdout.contains(CARD));
    home.write("report.json", &report);
    home.run("audit report.json").expect(0, "");
    home.write("report.json", ran.stdout.replacen("`panic: bad card", "`panic: bad luck", 2));
    home.run("audit report.json").expect(1, "");
    home.run(ALONE).expect(0, "kubectl --namespace=shop logs pod/basket-1-x --container=app --previous");
}

#[test]
fn telemetry_says_where_and_the_objects_say_why() {
    let scene = Scene::new();
    let run = |home: Home| home.run(&format!("{ALONE} --otlp traces.jsonl --json")).expect(0, "").json();
    let report = run(home_with(&scene, "web", &["basket:1"], crashing("OOMKilled", "")));
    let summary = report["summary"].as_str().unwrap();
    assert!(
        summary.starts_with("basket is OOMKilled") && summary.contains("A new version of basket"),
        "{summary}"
    );
    assert_eq!(
        json!([report["suspects"][0]["detail"], report["groundedness"]]),
        json!(["containers[app].resources.limits.memory = 64Mi", 1.0])
    );

    let report = run(home_with(&scene, "web", &["basket:1", "basket:2"], ready()));
    assert_eq!(
        json!([report["suspects"][0]["targets"], report["groundedness"]]),
        json!([["2.0", "revision 2"], 1.0])
    );
    assert!(
        report["summary"]
            .as_str()
            .unwrap()
            .ends_with("revision 2, which changed image from `basket:1` to `basket:2`.")
    );
    assert_eq!(report["also_happening"][0]["entity"]["name"], "mail");
}

#[test]
fn healthy_objects_give_no_cause_and_do_not_prove_health() {
    let report = home_with(&Scene::new(), "basket", &["basket:1"], ready())
        .run(&format!("{ALONE} --json"))
        .expect(0, "1 of the 1 wanted pods")
        .json();
    assert_eq!(json!([report["outcome"], report["suspects"]]), json!(["inconclusive", []]));
}

#[test]
fn a_bad_file_is_refused_and_by_hand_a_name_is_still_a_name() {
    let home = home_with(&Scene::new(), "basket", &["basket:1"], ready());
    home.run("investigate --otlp traces.jsonl --cluster prod --json --service web")
        .expect(0, r#""cluster":"prod""#);
    home.run("investigate --cluster clutser.json").expect(2, "cannot read clutser.json");
    for (content, error) in [("kind: List", "not JSON from `kubectl"), (r#"{"items": []}"#, "holds no pods")]
    {
        home.write("cluster.json", content);
        home.run(ALONE).expect(2, error);
    }
}
