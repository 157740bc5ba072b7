//! Kubernetes objects, from their JSON to a diagnosis.

use inquest_catalog::Catalog;
use inquest_cluster::{Cluster, Focus, Hints, View, diagnose};
use inquest_core::Subject;
use serde_json::json;

pub fn objects(input: &[u8]) {
    let (mut cluster, catalog, subject) = (Cluster::default(), Catalog::built_in(), Subject::default());
    if cluster.add_json(&String::from_utf8_lossy(input)).is_ok() {
        let view = View::new(&cluster, &catalog, subject.at);
        diagnose(&view, &Focus::of(&view, &subject), Hints::default());
    }
}

/// A pod that no node has room for, with its node and its Service.
pub fn seeds() -> Vec<Vec<u8>> {
    let metadata = json!({"name": "a", "namespace": "n", "labels": {"app": "a"}, "creationTimestamp": "2027-01-01T00:00:00Z"});
    let container = json!({
        "name": "a", "image": "r.example/a:1", "ports": [{"containerPort": 80}],
        "env": [{"name": "DB", "value": "postgres://u@db.n.svc:5432/x"}],
        "resources": {"requests": {"cpu": "1500m", "memory": "1.5Gi"}},
        "livenessProbe": {"httpGet": {"path": "/", "port": 81}},
    });
    let waits =
        json!({"type": "PodScheduled", "status": "False", "lastTransitionTime": "2027-01-01T01:00:00Z"});
    let items = json!([
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]},
         "status": {"phase": "Pending", "conditions": [waits]}},
        {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": {"cpu": "1", "memory": "1e9"}}},
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata,
         "spec": {"selector": {"app": "a"}, "ports": [{"port": 80, "targetPort": "http"}]}},
    ]);
    vec![json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string().into()]
}
