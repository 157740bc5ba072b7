//! From a bad rollout to a measured recovery, against a real control plane and with only the RBAC that ships.

mod rig;

use std::time::Duration;

use inquest_kubernetes::{Fix, FixError, Operation, Workload};
use jiff::Timestamp;
use serde_json::{Value, json};

use self::rig::{BROKEN, ControlPlane};
use crate::program::{answer, eventually};

const CONFIG: &str = r#"
[kubernetes]
kubeconfig = "inquest"

[repositories]
cart = "https://git.test/acme/cart"

[[oncall.actions]]
name = "roll back"
kinds = ["deploy"]
services = ["cart"]
kubernetes = { fix = "roll-back", namespace = "shop", kubeconfig = "inquest-fixer" }

[oncall.recovery]
settle = "1s"
check_every = "2s"
"#;

fn alert() -> Value {
    let labels = json!({"alertname": "KubeDeploymentRolloutStuck", "job": "kube-state-metrics", "namespace": "shop", "deployment": "cart"});
    json!({"version": "4", "alerts": [{"status": "firing", "labels": labels, "startsAt": Timestamp::now(), "fingerprint": "cart"}]})
}

fn deployment(plane: &ControlPlane) -> Value {
    plane.kubectl("--namespace shop get deployment cart --output json").json()
}

fn settle(plane: &ControlPlane, replicas: u32) {
    eventually("the rollout", || {
        plane.play_kubelet();
        let Value::Object(now) = deployment(plane) else { return None };
        let is_done = ["replicas", "readyReplicas", "updatedReplicas"]
            .iter()
            .all(|count| now["status"][count] == replicas);
        (is_done && now["status"]["observedGeneration"] == now["metadata"]["generation"]).then_some(())
    });
}

#[track_caller]
fn assert_no_cause(plane: &ControlPlane) {
    plane.home.write("alert.json", alert());
    let report =
        plane.home.run("investigate --alert alert.json --config inquest.toml --json").expect(0, "").json();
    assert_eq!(
        json!([report["outcome"], report["suspects"], report["also_happening"]]),
        json!(["inconclusive", [], []])
    );
    assert!(!report["gaps"].to_string().contains("kubernetes:"), "{}", report["gaps"]);
}

#[test]
#[ignore = "starts etcd, kube-apiserver, kube-controller-manager and kube-scheduler"]
fn a_bad_rollout_is_named_rolled_back_and_seen_to_recover() {
    let plane = ControlPlane::start();
    plane.grant(include_str!("../../../../../deploy/kubernetes/reader.yaml"), "inquest", "inquest");
    plane.grant(include_str!("../../../../../deploy/kubernetes/fixer.yaml"), "shop", "inquest-fixer");
    plane.home.write("inquest.toml", CONFIG);
    plane.kubectl("--namespace shop create deployment cart --image registry.test/cart:1 --replicas 2");
    settle(&plane, 2);
    assert_no_cause(&plane);
    plane.kubectl("--namespace shop set image deployment/cart cart=registry.test/cart:2");
    eventually("the new pod", || (plane.pods().len() == 3).then_some(()));
    assert_no_cause(&plane);
    settle(&plane, 2);

    plane.kubectl(&format!("--namespace shop set image deployment/cart cart={BROKEN}"));
    eventually("the crash", || {
        plane.play_kubelet();
        json!(plane.pods()).to_string().contains("CrashLoopBackOff").then_some(())
    });
    let server = plane.home.serve(&[("INQUEST_CONFIG", "inquest.toml"), ("INQUEST_APPROVERS", "ana:hers")]);
    server.accept("/webhook", &alert());
    let proposal = server.incident_with("/proposals/0/state", "pending")["proposals"][0].clone();
    let report = answer(server.get("/api/incidents/1")).1["report"].clone();
    assert_eq!(
        report["summary"],
        "cart keeps crashing: configuration that it needs is missing: `panic: environment variable PRICES_URL not set`. \
         It began with revision 3, which changed image from `registry.test/cart:2` to `registry.test/cart:3`."
    );
    assert!(
        report["next_steps"].to_string().contains("https://git.test/acme/cart/compare/2...3"),
        "{}",
        report["next_steps"]
    );
    assert!(
        proposal["command"].as_str().unwrap().starts_with("roll back Deployment shop/cart from revision 3")
    );

    let approve =
        server.post(&format!("/api/proposals/{}/approve", proposal["id"].as_str().unwrap()), &Value::Null);
    assert_eq!(answer(approve.bearer_auth("hers")).0, 200);
    settle(&plane, 2);
    server.incident_with("/proposals/0/recovery/state", "recovered");
    assert_eq!(
        deployment(&plane)["spec"]["template"]["spec"]["containers"][0]["image"],
        "registry.test/cart:2"
    );
    assert_no_cause(&plane);

    the_other_fixes_work_and_a_stale_one_does_not(&plane);
}

fn the_other_fixes_work_and_a_stale_one_does_not(plane: &ControlPlane) {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let apply = |operation, account: &str| {
        let (namespace, name, kubeconfig) = ("shop".to_owned(), "cart".to_owned(), plane.home.path(account));
        let fix = Fix { operation, kind: Workload::Deployment, namespace, name, kubeconfig, context: None };
        runtime.block_on(fix.apply(Duration::from_secs(60)))
    };
    let is_refused = |result, words| matches!(result, Err(FixError::NotDone(why)) if why.contains(words));
    assert!(is_refused(apply(Operation::RollBack { from: 3 }, "inquest-fixer"), "no longer at revision 3"));
    assert!(is_refused(apply(Operation::Restart, "inquest"), "403"));
    assert_eq!(
        apply(Operation::Scale { replicas: 3 }, "inquest-fixer").unwrap(),
        "scaled from 2 to 3 replicas"
    );
    settle(plane, 3);
    apply(Operation::Restart, "inquest-fixer").unwrap();
    settle(plane, 3);
    assert_eq!(deployment(plane)["metadata"]["annotations"]["deployment.kubernetes.io/revision"], "5");
}
