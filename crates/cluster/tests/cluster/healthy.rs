//! What healthy clusters show while they roll out, scale and start, none of which is a cause.

use serde_json::{Value, json};

use crate::{
    scene::{Scene, ago},
    workloads::rolling,
};

fn rollout(seconds: i64, state: Value) -> Scene {
    rolling(seconds, json!({"image": "registry.test/api:2"}), state)
}

fn waiting(reason: &str, message: &str) -> Value {
    json!({"waiting": {"reason": reason, "message": message}})
}

#[test]
fn a_new_pod_may_stumble_once() {
    rollout(10, waiting("ErrImagePull", "dial tcp 10.0.0.9:443: i/o timeout")).blames_nobody();
    rollout(200, waiting("ErrImagePull", "pull QPS exceeded")).blames_nobody();
    rollout(10, waiting("CreateContainerConfigError", "secret \"login\" not found")).blames_nobody();
    let running = || rollout(100, json!({"running": {"startedAt": ago(90)}}));
    running().logs("api", &["ERROR retrying: connection refused"]).blames_nobody();
    let restarted = |count: u32| {
        let end = json!({"terminated": {"exitCode": 1, "finishedAt": ago(15)}});
        let status = json!({"name": "main", "restartCount": count, "state": {"running": {"startedAt": ago(10)}}, "lastState": end});
        running().patch("Pod", "api-2-a", json!({"status": {"containerStatuses": [status]}}))
    };
    restarted(1).blames_nobody();
    restarted(4).blames("api", "It began with revision 2");
}

#[test]
fn a_pod_may_wait_for_a_new_node_or_for_the_pod_that_it_replaces() {
    let refusal = json!([{"type": "PodScheduled", "status": "False", "message": "2 Insufficient cpu."}]);
    let pending = || {
        let unplaced =
            json!({"spec": {"nodeName": null}, "status": {"conditions": refusal, "containerStatuses": null}});
        rollout(90, Value::Null).patch("Pod", "api-2-a", unplaced)
    };
    pending().blames("api", "insufficient cpu");
    pending().event("Pod", "api-2-a", "TriggeredScaleUp", "pod triggered scale-up").blames_nobody();
    pending().patch("Pod", "api-1-a", json!({"metadata": {"deletionTimestamp": ago(-200)}})).blames_nobody();
    rollout(90, waiting("ContainerCreating", ""))
        .event("Pod", "api-2-a", "FailedAttachVolume", "Multi-Attach error")
        .blames_nobody();
}

#[test]
fn a_node_that_has_just_joined_is_not_down() {
    let joining = json!({"metadata": {"creationTimestamp": ago(40)}, "status": {"conditions": [{"type": "Ready", "status": "False"}]}});
    Scene::new().patch("Node", "n1", joining).blames_nobody();
}

#[test]
fn a_port_need_not_be_declared() {
    let probe = json!({"readinessProbe": {"tcpSocket": {"port": 9001}}});
    rollout(90, json!({"running": {"startedAt": ago(80)}}))
        .container("api", probe.clone())
        .patch("ReplicaSet", "api-2", json!({"spec": {"template": {"spec": {"containers": [{"name": "main", "readinessProbe": probe["readinessProbe"]}]}}}}))
        .blames_nobody();
    let probed = || Scene::new().container("api", probe.clone()).unready("api", 90);
    probed().container("api", json!({"args": ["--health-port", "9001"]})).blames_nobody();
    probed().logs("api", &["health server listening on 0.0.0.0:9001"]).blames_nobody();
    let metrics = json!({"spec": {"selector": {"app": "api"}, "ports": [{"port": 9100}]}});
    Scene::new().add("Service", "api-metrics", metrics).blames_nobody();
}

#[test]
fn an_old_error_in_a_ready_pods_log_does_not_hide_a_broken_service() {
    Scene::new()
        .logs("db", &["ERROR lookup backups: no such host"; 5])
        .patch("Service", "web", json!({"spec": {"selector": {"app": "www"}}}))
        .blames("web", "matches no pod");
}
