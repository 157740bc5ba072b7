//! What the objects say has changed.

use inquest_catalog::Catalog;
use inquest_cluster::View;
use inquest_core::TimeRange;
use serde_json::json;

use crate::{
    scene::{Scene, ago},
    workloads::rolling,
};

/// Those of the last five minutes, each as `service detail from to`.
fn changes(scene: Scene) -> Vec<String> {
    let (cluster, catalog) = (scene.cluster(), Catalog::built_in());
    let found = View::new(&cluster, &catalog, ago(0))
        .changes(TimeRange { start: ago(300), end: ago(0) }, Some("shop"));
    let told =
        found.into_iter().map(|its| [Some(its.change.service), Some(its.change.detail), its.from, its.to]);
    told.map(|parts| Vec::from_iter(parts.into_iter().flatten()).join(" ")).collect()
}

#[test]
fn a_rollout_is_one_change_and_a_restart_is_told_from_it() {
    let scaled = |scene: Scene| {
        scene.event("Deployment", "api", "ScalingReplicaSet", "Scaled up replica set api-2 to 3")
    };
    assert_eq!(
        changes(scaled(rolling(60, json!({"image": "registry.test/api:2"}), json!({})))),
        ["api revision 2, which changed image from registry.test/api:1 to registry.test/api:2 1 2"]
    );
    let limits = json!({"resources": {"limits": {"memory": "32Mi"}}});
    assert_eq!(
        changes(rolling(60, limits, json!({}))),
        ["api revision 2, which changed resources.limits.memory from 64Mi to 32Mi"]
    );
    let restarted = json!({"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}});
    assert_eq!(
        changes(rolling(60, json!({}), json!({})).patch("ReplicaSet", "api-2", restarted)),
        ["api restart: revision 2"]
    );
    assert_eq!(changes(scaled(Scene::new())), ["api scale: Scaled up replica set api-2 to 3"]);
    assert_eq!(changes(rolling(400, json!({"image": "api:2"}), json!({}))), [""; 0]);
}

#[test]
fn crashes_and_nodes_events_are_changes() {
    let scene = Scene::new().crashing("db", "OOMKilled", 137).event("Node", "n1", "Rebooted", "");
    assert_eq!(changes(scene), ["db restart: container main ended (OOMKilled)", "n1 node: Rebooted"]);
}

#[test]
fn a_gitops_release_is_a_change_of_the_workloads_that_it_manages() {
    let argo = json!({"apiVersion": "argoproj.io/v1alpha1", "status": {
        "resources": [{"kind": "Deployment", "namespace": "shop", "name": "web"}],
        "history": [{"revision": "aaa", "deployedAt": ago(9000)}, {"revision": "bbb", "deployedAt": ago(60)}]}});
    assert_eq!(
        changes(Scene::new().add("Application", "site", argo)),
        ["web deploy: Argo CD Application site applied bbb aaa bbb"]
    );

    let managed = |tool: &str, kind: &str, past| {
        let labels = json!({format!("{tool}.toolkit.fluxcd.io/name"): "apps", format!("{tool}.toolkit.fluxcd.io/namespace"): "shop"});
        changes(Scene::new().patch("Deployment", "db", json!({"metadata": {"labels": labels}})).add(
            kind,
            "apps",
            json!({"status": {"history": [past]}}),
        ))
    };
    let applied = json!({"firstReconciled": ago(60), "metadata": {"revision": "main@sha1:ccc"}});
    assert_eq!(
        managed("kustomize", "Kustomization", applied),
        ["db deploy: Flux Kustomization apps applied main@sha1:ccc ccc"]
    );
    let upgraded = json!({"lastDeployed": ago(60), "chartVersion": "4.1.0"});
    assert_eq!(managed("helm", "HelmRelease", upgraded), ["db deploy: Flux HelmRelease apps applied 4.1.0"]);
}
