//! Scheduling, volumes, admission, nodes and the control plane.

use serde_json::{Value, json};

use crate::scene::{Scene, ago};

fn pending(spec: Value) -> Scene {
    Scene::new().spec("api", spec).unscheduled("api")
}

fn both_nodes(scene: Scene, patch: Value) -> Scene {
    scene.patch("Node", "n1", patch.clone()).patch("Node", "n2", patch)
}

#[test]
fn the_filter_that_rules_out_the_last_node_is_the_mechanism() {
    let ssd = || pending(json!({"nodeSelector": {"disk": "ssd"}}));
    ssd().blames("api", "its nodeSelector wants `disk=ssd`, which no node has");
    let labelled = || ssd().patch("Node", "n2", json!({"metadata": {"labels": {"disk": "ssd"}}}));
    labelled()
        .patch("Node", "n2", json!({"spec": {"unschedulable": true}}))
        .blames("api", "cordoned, as n2 is");
    let tainted = || {
        labelled().patch("Node", "n2", json!({"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}}))
    };
    tainted().blames("api", "no toleration for the taint `gpu:NoSchedule` on n2");
    tainted()
        .spec("api", json!({"tolerations": [{"operator": "Exists"}]}))
        .container("api", json!({"resources": {"requests": {"memory": "9Gi"}}}))
        .blames(
            "api",
            "insufficient memory on every node: it requests `9Gi`, and the most that can be free is `8Gi`",
        );
}

#[test]
fn room_that_other_namespaces_hold_is_known_from_the_scheduler() {
    let refusal = json!([{"type": "PodScheduled", "status": "False", "message": "0/2 nodes are available: 2 Insufficient cpu."}]);
    let scene = pending(json!({})).container("api", json!({"resources": {"requests": {"cpu": "500m"}}}));
    scene
        .status("api", json!({"conditions": refusal}))
        .blames("api", "insufficient cpu on the nodes that it may run on: it requests `500m`");
}

#[test]
fn affinities_spread_and_host_ports_are_told_apart() {
    let required = |kind: &str, rule: Value| {
        pending(json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": rule}}}))
    };
    let term = |app: &str| json!([{"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": "kubernetes.io/hostname"}]);
    let zone = json!({"nodeSelectorTerms": [{"matchExpressions": [{"key": "zone", "operator": "In", "values": ["c"]}]}]});
    required("nodeAffinity", zone).blames("api", "node affinity wants `zone In (c)`");
    required("podAffinity", term("cache")).blames("api", "beside a pod with `app=cache`");
    required("podAntiAffinity", term("db"))
        .remove("Node", "n2")
        .blames("api", "anti-affinity keeps it away from pods with `app=db`");
    let port = json!({"ports": [{"containerPort": 9000, "hostPort": 80}]});
    let clash = pending(json!({})).container("api", port.clone()).container("web", port).remove("Node", "n2");
    clash.remove("Service", "web").blames("api", "hostPort `80` is already in use");
    let refusal = json!([{"type": "PodScheduled", "status": "False", "message": "2 node(s) didn't match pod topology spread constraints"}]);
    pending(json!({"topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}]}))
        .status("api", json!({"conditions": refusal}))
        .blames("api", "topology spread constraint over `zone`");
}

#[test]
fn a_claim_is_compared_with_the_volumes() {
    let mounted =
        || pending(json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}));
    let claim = json!({"spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}, "status": {"phase": "Pending"}});
    let volume = json!({"spec": {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}}, "status": {"phase": "Available"}});
    let scene = mounted()
        .add("PersistentVolumeClaim", "data", claim.clone())
        .add("PersistentVolume", "disk", volume)
        .add("StorageClass", "cloud", json!({"provisioner": "csi.test"}));
    for (asked, words) in [
        (
            json!({"resources": {"requests": {"storage": "2Gi"}}}),
            "capacity of PersistentVolume disk is only `1Gi`",
        ),
        (json!({"accessModes": ["ReadWriteMany"]}), "access mode `ReadWriteMany`"),
        (json!({"selector": {"matchLabels": {"tier": "gold"}}}), "selector wants `tier=gold`"),
        (json!({"storageClassName": "fast"}), "StorageClass `fast`, which does not exist"),
        (json!({"storageClassName": "cloud"}), "provisioner `csi.test`"),
    ] {
        scene.clone().patch("PersistentVolumeClaim", "data", json!({"spec": asked})).blames("api", words);
    }
    let taken = json!({"spec": {"claimRef": {"name": "other", "namespace": "shop"}}});
    scene.patch("PersistentVolume", "disk", taken).blames("api", "already bound to another claim, `other`");
    let missing = mounted().add("PersistentVolumeClaim", "other", claim);
    missing.blames("api", "PersistentVolumeClaim `data` does not exist");
    let full =
        json!({"status": {"hard": {"persistentvolumeclaims": "1"}, "used": {"persistentvolumeclaims": "1"}}});
    missing.add("ResourceQuota", "q", full).blames("shop", "quota of `persistentvolumeclaims`");
}

fn refused(message: &str) -> Scene {
    Scene::new()
        .spec("api", json!({"serviceAccountName": "runner"}))
        .remove("Pod", "api-1-a")
        .patch("Deployment", "api", json!({"status": {"readyReplicas": 0}}))
        .patch("ReplicaSet", "api-1", json!({"status": {"replicas": 0}}))
        .event(
            "ReplicaSet",
            "api-1",
            "FailedCreate",
            &format!("Error creating: pods \"api-1-\" is forbidden: {message}"),
        )
}

const NO_ACCOUNT: &str = "error looking up service account shop/runner: serviceaccount \"runner\" not found";

#[test]
fn a_quota_is_the_namespaces_fault_and_other_refusals_the_workloads() {
    refused("exceeded quota: q, requested: limits.cpu=1, used: limits.cpu=4, limited: limits.cpu=4")
        .blames("shop", "quota of `limits.cpu`");
    refused(NO_ACCOUNT).blames("api", "ServiceAccount `runner` does not exist");
    refused("failed quota: q: must specify limits.cpu for: main")
        .blames("api", "requires requests or limits");
    refused("violates PodSecurity \"restricted:latest\": privileged").blames("api", "Pod Security");
    refused("maximum cpu usage per Container is 1, but limit is 2").blames("api", "LimitRange");
    refused("failed calling webhook \"check.test\": no endpoints available")
        .blames("api", "admission webhook");
}

#[test]
fn a_stale_warning_is_no_cause() {
    refused(NO_ACCOUNT).add("ServiceAccount", "runner", json!({})).blames_nobody();
    Scene::new().event("ReplicaSet", "api-1", "FailedCreate", NO_ACCOUNT).blames_nobody();
    Scene::new().event("Pod", "api-1-a", "FailedScheduling", "0/2 nodes are available").blames_nobody();
}

#[test]
fn a_node_is_blamed_for_its_pods() {
    let ready = |status: &str, message: &str| json!({"status": {"conditions": [{"type": "Ready", "status": status, "message": message}]}});
    let scene = || Scene::new().waiting("api", "ContainerCreating", "");
    scene()
        .patch("Node", "n1", ready("Unknown", "Kubelet stopped posting node status."))
        .blames("n1", "kubelet is down");
    scene().patch("Node", "n1", ready("False", "PLEG is not healthy")).blames("n1", "container runtime");
    scene()
        .patch(
            "Node",
            "n1",
            ready("False", "container runtime network not ready: cni plugin not initialized"),
        )
        .blames("n1", "CNI");
    scene()
        .event("Pod", "api-1-a", "FailedCreatePodSandBox", "failed to setup network for sandbox")
        .blames("n1", "CNI");
    let idle = Scene::new().patch("Node", "n2", ready("Unknown", ""));
    assert_eq!((idle.diagnose().0.len(), idle.diagnose().1), (0, vec!["n2".to_owned()]));
}

#[test]
fn an_eviction_is_the_nodes_fault_unless_the_pod_passed_its_limit() {
    let evicted = |message: &str| {
        Scene::new().status("api", json!({"phase": "Failed", "reason": "Evicted", "message": message}))
    };
    evicted("The node was low on resource: memory.").blames("n1", "evicted pods of api");
    evicted("Pod ephemeral local storage usage exceeds the total limit of containers 1Gi.")
        .blames("api", "ephemeral storage");
}

#[test]
fn work_that_nobody_picks_up_points_at_the_control_plane() {
    let master = json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}});
    let ignored = || pending(json!({})).status("api", json!({"conditions": []}));
    ignored().patch("Node", "n2", master.clone()).blames("n2", "kube-scheduler");
    both_nodes(ignored(), master).blames("kube-scheduler", "seems to be down");
    ignored().spec("api", json!({"schedulerName": "mine"})).blames("api", "schedulerName is `mine`");
    ignored().event("Pod", "web-1-a", "Scheduled", "Successfully assigned").blames_nobody();
    ignored().patch("Pod", "api-1-a", json!({"metadata": {"creationTimestamp": ago(2)}})).blames_nobody();
    Scene::new()
        .add("Deployment", "new", json!({"metadata": {"generation": 1}}))
        .blames("kube-controller-manager", "no controller has seen it");
}

#[test]
fn a_lease_that_is_not_renewed_shows_a_stopped_component() {
    let renewed = |seconds: i64| {
        let lease = json!({"metadata": {"namespace": "kube-system"}, "spec": {"renewTime": ago(seconds)}});
        Scene::new().remove("Pod", "api-1-a").add("Lease", "kube-controller-manager", lease)
    };
    renewed(300).blames("kube-controller-manager", "its lease was last renewed");
    renewed(2).blames_nobody();
}

#[test]
fn a_node_name_bypasses_the_scheduler() {
    let tied = |node: &str| Scene::new().spec("api", json!({"nodeName": node}));
    tied("n9")
        .status("api", json!({"phase": "Pending", "containerStatuses": null}))
        .blames("api", "nodeName is `n9`, and there is no such node");
    tied("n2")
        .status("api", json!({"phase": "Failed", "reason": "OutOfcpu"}))
        .blames("api", "nodeName `n2` ties it to");
}
