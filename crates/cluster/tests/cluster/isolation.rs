//! NetworkPolicies.

use serde_json::{Value, json};

use crate::scene::{Scene, ago};

fn isolated(app: &str, mut spec: Value) -> Scene {
    spec["podSelector"] = json!({"matchLabels": {"app": app}});
    Scene::new().add("NetworkPolicy", "fence", json!({"spec": spec}))
}

fn pods(app: &str) -> Value {
    json!([{"podSelector": {"matchLabels": {"app": app}}}])
}

#[test]
fn ingress_is_compared_with_the_callers() {
    let allowing = |rule: Value| isolated("db", json!({"policyTypes": ["Ingress"], "ingress": [rule]}));
    allowing(json!({"from": pods("web")})).blames("db", "NetworkPolicy `fence` allows no ingress from api");
    allowing(json!({"from": pods("api"), "ports": [{"port": 80}]})).blames("db", "no ingress from api");
    let elsewhere = json!([{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "ops"}}}]);
    allowing(json!({"from": elsewhere})).blames("db", "no ingress from api");
    for rule in [
        json!({}),
        json!({"from": pods("api"), "ports": [{"port": 5000, "endPort": 6000}]}),
        json!({"from": [{"ipBlock": {"cidr": "10.0.0.0/8"}}]}),
        json!({"from": [{"namespaceSelector": {"matchLabels": {"team": "unknown"}}}]}),
    ] {
        allowing(rule).blames_nobody();
    }
}

#[test]
fn policies_add_up_and_an_old_one_needs_an_error() {
    let closed = || isolated("db", json!({"policyTypes": ["Ingress"]}));
    closed()
        .add("NetworkPolicy", "gate", json!({"spec": {"podSelector": {}, "ingress": [{}]}}))
        .blames_nobody();
    let old =
        || closed().patch("NetworkPolicy", "fence", json!({"metadata": {"creationTimestamp": ago(90_000)}}));
    old().blames_nobody();
    old().logs("api", &["error: dial tcp db:5432: i/o timeout"]).blames("db", "no ingress from api");
}

#[test]
fn egress_must_allow_dns_as_well_as_the_callee() {
    let allowing = |rules: Value| isolated("api", json!({"policyTypes": ["Egress"], "egress": rules}));
    let (dns, db) = (
        json!({"ports": [{"port": 53, "protocol": "UDP"}]}),
        json!({"to": pods("db"), "ports": [{"port": 5432}]}),
    );
    allowing(json!([db])).blames("api", "no egress to DNS");
    allowing(json!([dns])).blames("api", "cannot reach db");
    allowing(json!([dns, db])).blames_nobody();
}
