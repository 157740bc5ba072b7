//! Rollouts, replicas, autoscalers and jobs.

use inquest_core::{CauseKind, Entity, EntityKind};
use serde_json::{Value, json};

use crate::scene::{Scene, ago, merge};

/// Revision 2 of api began `seconds` ago, and revision 1 still serves.
pub fn rolling(seconds: i64, change: Value, state: Value) -> Scene {
    let mut scene = Scene::new();
    let (mut set, mut pod) = (scene.get("ReplicaSet", "api-1").clone(), scene.get("Pod", "api-1-a").clone());
    merge(&mut set["spec"]["template"]["spec"]["containers"][0], change.clone());
    merge(&mut pod["spec"]["containers"][0], change);
    let annotations = json!({"deployment.kubernetes.io/revision": "2"});
    merge(
        &mut set,
        json!({"metadata": {"name": "api-2", "creationTimestamp": ago(seconds), "annotations": annotations}}),
    );
    merge(
        &mut pod,
        json!({
        "metadata": {"name": "api-2-a", "creationTimestamp": ago(seconds), "ownerReferences": [{"kind": "ReplicaSet", "name": "api-2"}]},
        "status": {"phase": "Pending", "conditions": [], "containerStatuses": [{"name": "main", "state": state}]}}),
    );
    scene.objects.extend([set, pod]);
    scene
}

#[test]
fn a_bad_rollout_is_told_with_its_revision_and_what_differs() {
    let env = json!([{"name": "DB_HOST", "value": "db"}, {"name": "DB_PORT", "value": "5432"}, {"name": "TOKEN", "value": "s3cr3t"}]);
    let scene = rolling(
        120,
        json!({"image": "registry.test/api:2", "env": env}),
        json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}}),
    );
    let found = scene.blames(
        "api",
        "revision 2, which changed image from `registry.test/api:1` to `registry.test/api:2`, env TOKEN",
    );
    assert_eq!(found.kind, CauseKind::Deploy);
    assert_eq!(found.commands[0], "kubectl --namespace=shop rollout undo deployment/api --to-revision=1");
    assert!(!found.headline.contains("s3cr3t"));
}

#[test]
fn a_healthy_cluster_has_no_suspect_even_in_mid_rollout() {
    let image = json!({"image": "registry.test/api:2"});
    for scene in [
        Scene::new(),
        rolling(90, image.clone(), json!({"waiting": {"reason": "ContainerCreating"}})),
        rolling(90, image, json!({"running": {"startedAt": ago(80)}})),
        Scene::new()
            .patch("Pod", "api-1-a", json!({"metadata": {"deletionTimestamp": ago(5)}}))
            .unready("api", 600),
    ] {
        let (found, unrelated) = scene.diagnose();
        assert!(found.is_empty() && unrelated.is_empty(), "{found:?}");
    }
}

#[test]
fn zero_replicas_are_a_fault_only_where_they_are_missed() {
    let zero = |scene: Scene, app: &str, metadata: Value| {
        let patch = json!({"metadata": metadata, "spec": {"replicas": 0}, "status": {"readyReplicas": 0}});
        scene.remove("Pod", &format!("{app}-1-a")).patch("Deployment", app, patch)
    };
    let old = json!({"creationTimestamp": ago(90_000)});
    zero(Scene::new(), "api", json!({})).blames("api", "scaled to zero");
    zero(Scene::new(), "api", old.clone())
        .logs("web", &["error: api:9000: connection refused"])
        .blames("api", "scaled to zero");
    zero(Scene::new().app("spare", 81, json!([])), "spare", old).blames_nobody();
}

#[test]
fn an_autoscaler_is_the_cause_of_its_own_alert() {
    let scaled = |condition: Value| {
        let spec = json!({"scaleTargetRef": {"kind": "Deployment", "name": "api"}, "maxReplicas": 3});
        let mut scene = Scene::new().add(
            "HorizontalPodAutoscaler",
            "api",
            json!({"spec": spec, "status": {"conditions": [condition]}}),
        );
        scene.blames_nobody();
        scene.subject.labels.insert("horizontalpodautoscaler".into(), "api".into());
        scene
    };
    scaled(json!({"type": "ScalingLimited", "status": "True", "reason": "TooManyReplicas"}))
        .blames("api", "maxReplicas of `3`");
    scaled(json!({"type": "ScalingActive", "status": "False", "reason": "FailedGetResourceMetric", "message": "missing request for cpu"}))
        .blames("api", "sets no request");
}

#[test]
fn only_a_jobs_latest_run_counts() {
    let run = |scene: Scene, name: &str, seconds: i64, end: Value| {
        let metadata = json!({"creationTimestamp": ago(seconds), "ownerReferences": [{"kind": "CronJob", "name": "export"}]});
        scene.add("Job", name, json!({"metadata": metadata, "spec": {"activeDeadlineSeconds": 60}, "status": {"conditions": [end]}}))
    };
    let scheduled = |spec: Value| {
        Scene::new()
            .add("CronJob", "export", json!({"spec": spec}))
            .about(Entity::new(EntityKind::Job, "export-1"))
    };
    let late = || {
        run(
            scheduled(json!({})),
            "export-1",
            300,
            json!({"type": "Failed", "status": "True", "reason": "DeadlineExceeded"}),
        )
    };
    late().blames("export", "activeDeadlineSeconds of `60`");
    run(late(), "export-2", 100, json!({"type": "Complete", "status": "True"})).blames_nobody();
    scheduled(json!({"suspend": true})).blames("export", "suspended");

    let ended = json!([{"name": "main", "state": {"terminated": {"exitCode": 1, "message": "Error: permission denied for table orders"}}}]);
    run(scheduled(json!({})), "export-1", 300, json!({"type": "Failed", "status": "True", "reason": "BackoffLimitExceeded"}))
        .add("Pod", "export-1-a", json!({"metadata": {"ownerReferences": [{"kind": "Job", "name": "export-1"}]},
            "spec": {"nodeName": "n1", "containers": [{"name": "main"}]}, "status": {"phase": "Failed", "containerStatuses": ended}}))
        .blames("export", "permission denied for table orders");
}

#[test]
fn after_two_bad_rollouts_the_way_back_is_to_the_revision_that_serves() {
    let scene = rolling(
        120,
        json!({"image": "registry.test/api:3"}),
        json!({"waiting": {"reason": "ErrImagePull", "message": "not found"}}),
    );
    let revision = |number: &str| json!({"metadata": {"annotations": {"deployment.kubernetes.io/revision": number}, "ownerReferences": [{"kind": "Deployment", "name": "api"}]}});
    let found = scene
        .patch("ReplicaSet", "api-2", revision("3"))
        .add("ReplicaSet", "api-0", revision("2"))
        .blames("api", "revision 3, which changed image from `registry.test/api:1`");
    assert!(found.commands[0].ends_with("--to-revision=1"));
}
