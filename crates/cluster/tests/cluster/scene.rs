//! A small healthy cluster that each test breaks: `web` calls `api`, which uses `db`, in the namespace `shop`.

use inquest_catalog::Catalog;
use inquest_cluster::{Cluster, Focus, Hints, LogLine, View, diagnose};
use inquest_core::{CauseKind, Entity, Scope, Subject};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

/// At this probability the report names a cause.
const NAMED: f64 = 0.7;

pub fn ago(seconds: i64) -> Timestamp {
    "2026-03-04T10:00:00Z".parse::<Timestamp>().unwrap() - SignedDuration::from_secs(seconds)
}

#[derive(Clone)]
pub struct Scene {
    pub objects: Vec<Value>,
    lines: Vec<LogLine>,
    pub subject: Subject,
}

#[derive(Debug)]
pub struct Found {
    pub name: String,
    pub kind: CauseKind,
    pub probability: f64,
    pub headline: String,
    pub commands: Vec<String>,
    pub path: Vec<String>,
}

impl Scene {
    pub fn new() -> Self {
        let scope = Scope { namespace: Some("shop".into()), ..Scope::default() };
        let subject = Subject { at: ago(0), scope, ..Subject::default() };
        let node = |name: &str| {
            json!({"kind": "Node", "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
                "status": {"allocatable": {"cpu": "4", "memory": "8Gi"},
                    "conditions": [{"type": "Ready", "status": "True", "lastHeartbeatTime": ago(0)}]}})
        };
        Self { objects: vec![node("n1"), node("n2")], lines: Vec::new(), subject }
            .app("web", 8080, json!([{"name": "API_URL", "value": "http://api:9000/v1"}]))
            .app(
                "api",
                9000,
                json!([{"name": "DB_HOST", "value": "db"}, {"name": "DB_PORT", "value": "5432"}]),
            )
            .app("db", 5432, json!([]))
    }

    /// A Deployment with its ReplicaSet `NAME-1`, its pod `NAME-1-a` on n1, and its Service.
    pub fn app(self, name: &str, port: u16, env: Value) -> Self {
        let (labels, set) = (json!({"app": name}), format!("{name}-1"));
        let probe = json!({"tcpSocket": {"port": port}});
        let mut spec = json!({"containers": [{"name": "main", "image": format!("registry.test/{name}:1"), "env": env,
            "ports": [{"containerPort": port}], "readinessProbe": probe, "resources": {"limits": {"memory": "64Mi"}}}]});
        let wanted = json!({"replicas": 1, "template": {"metadata": {"labels": labels}, "spec": spec}});
        let status = json!({"replicas": 1, "readyReplicas": 1, "updatedReplicas": 1});
        spec["nodeName"] = json!("n1");
        self.add("Deployment", name, json!({"spec": wanted, "status": status}))
            .add("ReplicaSet", &set, json!({"spec": wanted, "status": status, "metadata": {
                "annotations": {"deployment.kubernetes.io/revision": "1"},
                "ownerReferences": [{"kind": "Deployment", "name": name}]}}))
            .add("Pod", &format!("{set}-a"), json!({"spec": spec,
                "metadata": {"labels": labels, "ownerReferences": [{"kind": "ReplicaSet", "name": set}]},
                "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}],
                    "containerStatuses": [{"name": "main", "ready": true, "state": {"running": {"startedAt": ago(600)}}}]}}))
            .add("Service", name, json!({"spec": {"selector": labels, "ports": [{"port": port}]}}))
    }

    pub fn add(mut self, kind: &str, name: &str, rest: Value) -> Self {
        let namespace =
            if ["PersistentVolume", "StorageClass", "Node"].contains(&kind) { "" } else { "shop" };
        let mut object = json!({"kind": kind, "metadata": {"name": name, "namespace": namespace, "creationTimestamp": ago(600)}});
        merge(&mut object, rest);
        self.objects.push(object);
        self
    }

    pub fn get(&mut self, kind: &str, name: &str) -> &mut Value {
        self.objects
            .iter_mut()
            .find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
            .unwrap()
    }

    /// A JSON merge patch.
    pub fn patch(mut self, kind: &str, name: &str, patch: Value) -> Self {
        merge(self.get(kind, name), patch);
        self
    }

    pub fn remove(mut self, kind: &str, name: &str) -> Self {
        self.objects.retain(|object| object["kind"] != kind || object["metadata"]["name"] != name);
        self
    }

    /// Patches the pod's spec wherever it stands.
    pub fn spec(self, app: &str, patch: Value) -> Self {
        let template = json!({"spec": {"template": {"spec": patch}}});
        self.patch("Deployment", app, template.clone())
            .patch("ReplicaSet", &format!("{app}-1"), template)
            .patch("Pod", &format!("{app}-1-a"), json!({"spec": patch}))
    }

    pub fn container(mut self, app: &str, patch: Value) -> Self {
        let mut container = self.get("Pod", &format!("{app}-1-a"))["spec"]["containers"][0].clone();
        merge(&mut container, patch);
        self.spec(app, json!({"containers": [container]}))
    }

    /// Makes the pod unready, with this status.
    pub fn status(self, app: &str, mut status: Value) -> Self {
        if status.get("conditions").is_none() {
            status["conditions"] = json!([{"type": "Ready", "status": "False"}]);
        }
        self.patch("Deployment", app, json!({"status": {"readyReplicas": 0}})).patch(
            "Pod",
            &format!("{app}-1-a"),
            json!({"status": status}),
        )
    }

    pub fn unscheduled(self, app: &str) -> Self {
        let conditions =
            json!([{"type": "PodScheduled", "status": "False", "message": "0/2 nodes are available"}]);
        self.spec(app, json!({"nodeName": null}))
            .status(app, json!({"phase": "Pending", "conditions": conditions, "containerStatuses": null}))
    }

    pub fn waiting(self, app: &str, reason: &str, message: &str) -> Self {
        let state = json!({"waiting": {"reason": reason, "message": message}});
        self.status(app, json!({"phase": "Pending", "containerStatuses": [{"name": "main", "state": state}]}))
    }

    pub fn unready(self, app: &str, seconds: i64) -> Self {
        let state = json!({"running": {"startedAt": ago(seconds)}});
        self.status(app, json!({"containerStatuses": [{"name": "main", "state": state}]}))
    }

    pub fn crashing(self, app: &str, reason: &str, code: i32) -> Self {
        let end = json!({"reason": reason, "exitCode": code, "startedAt": ago(40), "finishedAt": ago(20)});
        self.status(
            app,
            json!({"containerStatuses": [{"name": "main", "restartCount": 5,
            "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": {"terminated": end}}]}),
        )
    }

    pub fn event(self, kind: &str, name: &str, reason: &str, message: &str) -> Self {
        let about = json!({"kind": kind, "name": name, "namespace": "shop"});
        self.add(
            "Event",
            reason,
            json!({"involvedObject": about, "type": "Warning", "reason": reason,
            "message": message, "count": 4, "lastTimestamp": ago(30)}),
        )
    }

    pub fn logs(mut self, app: &str, lines: &[&str]) -> Self {
        let line = |text: &&str| LogLine {
            time: Some(ago(30)),
            service: app.into(),
            text: (*text).into(),
            ..LogLine::default()
        };
        self.lines.extend(lines.iter().map(line));
        self
    }

    pub fn about(mut self, entity: Entity) -> Self {
        self.subject.entities = vec![entity];
        self
    }

    pub fn cluster(&self) -> Cluster {
        let mut cluster = Cluster::default();
        cluster.add_json(&json!({"kind": "List", "items": self.objects}).to_string()).unwrap();
        assert_eq!(cluster.gaps, [""; 0]);
        cluster
    }

    /// The candidates, and the names of the unrelated faults.
    pub fn diagnose(&self) -> (Vec<Found>, Vec<String>) {
        let (cluster, catalog) = (self.cluster(), Catalog::built_in());
        let view = View::new(&cluster, &catalog, self.subject.at).with_logs(&self.lines);
        let diagnosis = diagnose(&view, &Focus::of(&view, &self.subject), Hints::default());
        let found = diagnosis.candidates.into_iter().map(|candidate| Found {
            name: candidate.fault.entity.name,
            kind: candidate.fault.kind,
            path: candidate.path.iter().map(|id| id.name.to_owned()).collect(),
            probability: candidate.probability,
            headline: candidate.fault.headline.to_string(),
            commands: candidate.fault.steps.into_iter().filter_map(|step| step.command).collect(),
        });
        (found.collect(), diagnosis.unrelated.into_iter().map(|fault| fault.entity.name).collect())
    }

    #[track_caller]
    pub fn blames(&self, name: &str, words: &str) -> Found {
        let (mut found, _) = self.diagnose();
        let is_right = |first: &Found| {
            first.name == name && first.probability >= NAMED && first.headline.contains(words)
        };
        assert!(found.first().is_some_and(is_right), "expected {name} and `{words}`, got {found:#?}");
        found.remove(0)
    }

    #[track_caller]
    pub fn blames_nobody(&self) {
        let (found, _) = self.diagnose();
        assert!(found.iter().all(|found| found.probability < NAMED), "{found:#?}");
    }
}

pub fn merge(target: &mut Value, patch: Value) {
    let Value::Object(entries) = patch else { return *target = patch };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in entries {
        if value.is_null() {
            target.as_object_mut().unwrap().remove(&key);
        } else {
            merge(&mut target[key], value);
        }
    }
}
