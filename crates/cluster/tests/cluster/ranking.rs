//! What the alert is about, and what is read from a list.

use inquest_catalog::Catalog;
use inquest_cluster::{Cluster, Focus, Kind, View};
use inquest_core::{Entity, EntityKind};
use serde_json::json;

use crate::scene::{Scene, ago};

fn broken(app: &str) -> Scene {
    Scene::new().app("mail", 25, json!([])).crashing(app, "OOMKilled", 137)
}

#[test]
fn a_cause_needs_a_path_to_the_subject() {
    assert_eq!(
        broken("db").about(Entity::service("web")).blames("db", "OOMKilled").path,
        ["db", "api", "web"]
    );
    let silent = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
    let on_n2 =
        Scene::new().spec("api", json!({"nodeName": "n2"})).unready("api", 9).patch("Node", "n2", silent);
    assert_eq!(on_n2.about(Entity::service("web")).blames("n2", "kubelet").path, ["n2", "api", "web"]);
    broken("api").about(Entity::new(EntityKind::Instance, "api-1-gone")).blames("api", "OOMKilled");
    for (fault, subject) in [("mail", "web"), ("web", "db"), ("api", "elsewhere")] {
        let (found, unrelated) = broken(fault).about(Entity::service(subject)).diagnose();
        assert_eq!((found.len(), unrelated), (0, vec![fault.to_owned()]));
    }
}

#[test]
fn the_subjects_own_fault_comes_before_a_dependencys() {
    broken("db")
        .waiting("web", "ErrImagePull", "not found")
        .about(Entity::service("web"))
        .blames("web", "cannot pull");
}

#[test]
fn old_trouble_does_not_explain_a_new_alert_and_two_new_faults_name_neither() {
    let old = || {
        let mut scene =
            broken("mail").patch("Pod", "mail-1-a", json!({"metadata": {"creationTimestamp": ago(90_000)}}));
        scene.get("Pod", "mail-1-a")["status"]["containerStatuses"][0]["restartCount"] = json!(300);
        scene
    };
    old().blames_nobody();
    old().about(Entity::service("mail")).blames("mail", "OOMKilled");
    old().waiting("web", "ErrImagePull", "not found").blames("web", "cannot pull");
    broken("mail").waiting("web", "ErrImagePull", "not found").blames_nobody();
}

#[test]
fn a_kind_that_was_not_read_is_not_missing() {
    let mut scene = Scene::new().spec("api", json!({"nodeSelector": {"disk": "ssd"}})).unscheduled("api");
    scene.objects.retain(|object| object["kind"] == "Pod");
    scene
        .patch("Pod", "api-1-a", json!({"metadata": {"labels": {"pod-template-hash": "1"}}}))
        .blames("api", "the scheduler says");
}

#[test]
fn a_name_stays_one_word_in_a_command() {
    let scene = Scene::new().app("a; rm -r $HOME", 1, json!([])).crashing("a; rm -r $HOME", "OOMKilled", 137);
    assert_eq!(
        scene.diagnose().0[0].commands[0],
        "kubectl --namespace=shop edit 'deployment/a; rm -r $HOME'"
    );
}

#[test]
fn secrets_annotations_and_literal_values_are_dropped_on_reading() {
    let cluster = Scene::new()
        .add("Secret", "login", json!({"data": {"password": "hunter2"}}))
        .add("ConfigMap", "settings", json!({"data": {"greeting": "hunter2"}}))
        .patch("Pod", "api-1-a", json!({"metadata": {"annotations": {"note": "hunter2"}}}))
        .container("api", json!({"args": ["--password=hunter2"], "env": [{"name": "DSN", "value": "pg://api:hunter2@db:5432/x"}]}))
        .cluster();
    let kept = format!("{cluster:?}");
    assert!(!kept.contains("hunter2") && kept.contains("5432"));
    assert_eq!(cluster.describe(Kind::Pod, "api", 5)[0].1["spec.containers[0].env[0].value"], "db:5432");
}

#[test]
fn an_object_that_cannot_be_read_is_a_gap_and_other_json_is_refused() {
    let mut cluster = Cluster::default();
    let page = json!({"kind": "PodList", "metadata": {"continue": "next"}, "items": [{"spec": {"containers": 7}}, {}]});
    assert_eq!(cluster.add_json(&page.to_string()).unwrap().as_deref(), Some("next"));
    assert!(cluster.gaps == ["some pods could not be read"] && !cluster.has_all(Kind::Pod, "shop"));
    assert!(["", "[1]", "{}", "kind: List"].iter().all(|text| cluster.add_json(text).is_err()));
}

#[test]
fn workloads_that_one_thing_stops_are_one_cause_told_from_the_subject() {
    let unreachable =
        |scene: Scene, app: &str| scene.waiting(app, "ErrImagePull", "dial tcp 10.0.0.9:443: i/o timeout");
    let scene = ["api", "db", "web"].into_iter().fold(Scene::new(), unreachable);
    scene.blames("api", "the registry cannot be reached. The same stops db, web");
    scene.about(Entity::service("web")).blames("web", "The same stops api, db");
}

#[test]
fn a_null_is_an_absent_field_and_one_object_is_not_a_whole_list() {
    let mut cluster = Cluster::default();
    let pod = json!({"kind": "Pod", "metadata": {"name": "a", "namespace": "shop", "labels": null}, "spec": {"volumes": null}});
    cluster.add_json(&pod.to_string()).unwrap();
    assert!(cluster.gaps.is_empty() && !cluster.is_empty() && !cluster.has_all(Kind::Pod, "shop"));
}

#[test]
fn a_kind_that_the_file_lacks_and_events_that_have_expired_are_gaps() {
    let gaps = |scene: Scene| {
        let (cluster, catalog) = (scene.cluster(), Catalog::built_in());
        let view = View::new(&cluster, &catalog, ago(0));
        view.gaps(&Focus::of(&view, &scene.subject))
    };
    let old = || broken("api").patch("Pod", "api-1-a", json!({"metadata": {"creationTimestamp": ago(9000)}}));
    assert_eq!(gaps(old()), ["the file has no events, so they were not checked"]);
    assert_eq!(gaps(old().event("Pod", "web-1-a", "Pulled", "")), ["the events of pod api-1-a have expired"]);
}

#[test]
fn a_failure_to_connect_is_belied_by_pods_that_are_well() {
    let is_belied = |scene: Scene, name: &str, error: &str| {
        let (cluster, catalog) = (scene.cluster(), Catalog::built_in());
        View::new(&cluster, &catalog, ago(0)).is_belied(&Entity::service(name), None, error)
    };
    assert!(is_belied(Scene::new(), "api", "connection refused"));
    assert!(!is_belied(Scene::new(), "api", "division by zero"));
    assert!(!is_belied(broken("api"), "api", "connection refused"));
    assert!(!is_belied(Scene::new(), "elsewhere", "connection refused"));
}
