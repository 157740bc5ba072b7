//! Roll back, restart and scale, as kubectl does them. Each makes one write.

use std::{fmt, path::PathBuf, time::Duration};

use http::{Request, header::CONTENT_TYPE};
use inquest_cluster::Kind;
use jiff::Timestamp;
use kube_client::Client;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::api::{self, ApiError, Credential};

const REVISION: &str = "deployment.kubernetes.io/revision";
const MERGE_PATCH: &str = "application/merge-patch+json";
const JSON_PATCH: &str = "application/json-patch+json";

#[derive(Debug, Clone, PartialEq)]
pub struct Fix {
    pub operation: Operation,
    pub kind: Workload,
    pub namespace: String,
    pub name: String,
    pub kubeconfig: PathBuf,
    pub context: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operation {
    /// To the revision before `from`, and only while `from` is the latest.
    RollBack {
        from: u64,
    },
    Restart,
    Scale {
        replicas: u32,
    },
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Workload {
    #[default]
    Deployment,
    StatefulSet,
    DaemonSet,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FixError {
    #[error("{0}")]
    NotDone(String),
    /// The write was sent, and no answer tells what became of it.
    #[error("{0}")]
    Unknown(String),
}

struct Write {
    below: &'static [&'static str],
    content_type: &'static str,
    body: Value,
    /// What to say once it is made.
    done: String,
}

impl Fix {
    /// Says what was done.
    pub async fn apply(&self, limit: Duration) -> Result<String, FixError> {
        let deadline = tokio::time::Instant::now() + limit;
        let credential =
            Credential::Kubeconfig { path: self.kubeconfig.clone(), context: self.context.clone() };
        let prepare = async {
            let client = credential.connect().await?;
            Ok((self.write(&client).await?, client))
        };
        let (write, client) =
            api::within(limit, prepare).await.map_err(|error| FixError::NotDone(error.to_string()))?;
        let path = self.path(write.below, &[("fieldManager", "inquest")]);
        let request = Request::patch(path)
            .header(CONTENT_TYPE, write.content_type)
            .body(write.body.to_string().into_bytes());
        match api::within(deadline - tokio::time::Instant::now(), api::send(&client, request)).await {
            Ok(_) => Ok(write.done),
            Err(error @ (ApiError::Status { code: ..500, .. } | ApiError::Setup(_))) => {
                Err(FixError::NotDone(error.to_string()))
            }
            Err(error) => Err(FixError::Unknown(error.to_string())),
        }
    }

    async fn write(&self, client: &Client) -> Result<Write, ApiError> {
        let current = read(client, &self.path(&[], &[])).await?;
        if current["spec"]["paused"] == true && !matches!(self.operation, Operation::Scale { .. }) {
            return Err(ApiError::Setup("its rollout is paused; resume it first".into()));
        }
        Ok(match self.operation {
            Operation::RollBack { from } => self.roll_back(client, &current, from).await?,
            Operation::Restart => {
                let annotations = json!({"kubectl.kubernetes.io/restartedAt": Timestamp::now()});
                let body = json!({"spec": {"template": {"metadata": {"annotations": annotations}}}});
                Write { below: &[], content_type: MERGE_PATCH, body, done: "restarted".into() }
            }
            Operation::Scale { replicas } => {
                let done = format!("scaled from {} to {replicas} replicas", current["spec"]["replicas"]);
                Write {
                    below: &["scale"],
                    content_type: MERGE_PATCH,
                    body: json!({"spec": {"replicas": replicas}}),
                    done,
                }
            }
        })
    }

    async fn roll_back(&self, client: &Client, deployment: &Value, from: u64) -> Result<Write, ApiError> {
        let metadata = &deployment["metadata"];
        // Otherwise someone has deployed or rolled back since the report, and going back might restore the fault.
        if revision(deployment) != Some(from)
            || metadata["generation"] != deployment["status"]["observedGeneration"]
        {
            return Err(ApiError::Setup(format!("it is no longer at revision {from}, so it was left alone")));
        }
        let labels = deployment["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
        let selector =
            Vec::from_iter(labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?))))
                .join(",");
        let sets =
            read(client, &api::path(Kind::ReplicaSet, &self.namespace, &[], &[("labelSelector", &selector)]))
                .await?;
        let is_its = |set: &&Value| {
            set["metadata"]["ownerReferences"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|owner| owner["uid"] == metadata["uid"])
        };
        let revisions = sets["items"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(is_its)
            .filter_map(|set| Some((revision(set)?, set)));
        let (to, set) = (revisions.filter(|(number, _)| *number < from).max_by_key(|(number, _)| *number))
            .ok_or_else(|| ApiError::Setup(format!("it keeps no revision before {from}")))?;
        let mut template = set["spec"]["template"].clone();
        if let Some(labels) = template.pointer_mut("/metadata/labels").and_then(Value::as_object_mut) {
            labels.remove("pod-template-hash");
        }
        let body = json!([
            {"op": "test", "path": "/metadata/generation", "value": metadata["generation"]},
            {"op": "replace", "path": "/spec/template", "value": template},
        ]);
        Ok(Write {
            below: &[],
            content_type: JSON_PATCH,
            body,
            done: format!("rolled back from revision {from} to {to}"),
        })
    }

    fn path(&self, below: &[&str], query: &[(&str, &str)]) -> String {
        api::path(self.kind.into(), &self.namespace, &[&[self.name.as_str()], below].concat(), query)
    }
}

async fn read(client: &Client, path: &str) -> Result<Value, ApiError> {
    let text = api::send(client, api::get(path)).await?;
    serde_json::from_str(&text).map_err(|_| ApiError::Unreachable("its answer is not JSON".into()))
}

fn revision(object: &Value) -> Option<u64> {
    object["metadata"]["annotations"][REVISION].as_str()?.parse().ok()
}

impl From<Workload> for Kind {
    fn from(workload: Workload) -> Self {
        match workload {
            Workload::Deployment => Self::Deployment,
            Workload::StatefulSet => Self::StatefulSet,
            Workload::DaemonSet => Self::DaemonSet,
        }
    }
}

/// As approvers are shown it.
impl fmt::Display for Fix {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let object = format!("{} {}/{}", Kind::from(self.kind), self.namespace, self.name);
        match self.operation {
            Operation::RollBack { from } => {
                write!(out, "roll back {object} from revision {from} to the one before")?
            }
            Operation::Restart => write!(out, "restart {object}")?,
            Operation::Scale { replicas } => write!(out, "scale {object} to {replicas} replicas")?,
        }
        write!(out, "\nthrough the Kubernetes API, with {}", self.kubeconfig.display())?;
        self.context.as_ref().map_or(Ok(()), |context| write!(out, " (context {context})"))
    }
}
