//! The tool through which a model reads the cluster's objects.

use std::sync::Arc;

use inquest_cluster::{Id, Kind};
use inquest_core::{Column, Evidence, Table};
use inquest_llm::{Tool, ToolCall};
use inquest_sources::Session;
use serde::Deserialize;
use serde_json::json;

use super::request::arguments;
use crate::sentence::message;

pub const NAME: &str = "objects";
const KINDS: &str = "Pod Deployment ReplicaSet StatefulSet DaemonSet Job CronJob HorizontalPodAutoscaler Service Ingress \
                     NetworkPolicy ResourceQuota PersistentVolumeClaim PersistentVolume Node Event";
const MAX_OBJECTS: usize = 30;

#[derive(Debug, Clone, PartialEq)]
pub struct Lookup {
    kind: Kind,
    name: String,
    contains: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Arguments {
    kind: String,
    name: String,
    contains: String,
}

pub fn tool() -> Tool {
    let properties = json!({
        "kind": {"type": "string", "enum": Vec::from_iter(KINDS.split(' '))},
        "name": {"type": "string", "description": "The start of a name. For Event, of the object that it is about"},
        "contains": {"type": "string", "description": "Only fields whose path has this, such as Probe"},
    });
    let description = "Kubernetes objects as they are now: one whole, or several in brief.".into();
    Tool { name: NAME.into(), description, parameters: json!({"type": "object", "properties": properties}) }
}

impl Lookup {
    pub fn parse(call: &ToolCall) -> Result<Self, String> {
        let Arguments { kind, name, contains } = arguments(call)?;
        let kind = Kind::named(&kind).filter(|kind| KINDS.split(' ').any(|offered| offered == kind.name()));
        Ok(Self { kind: kind.ok_or_else(|| format!("`kind` is one of {KINDS}"))?, name, contains })
    }

    pub async fn run(&self, session: &Session) -> Option<Arc<Evidence>> {
        let cluster = session.cluster().await?;
        let found = cluster.describe(self.kind, &self.name, MAX_OBJECTS);
        let wanted = self.contains.to_lowercase();
        let mut rows = Vec::new();
        for (id, fields) in &found {
            for (field, value) in fields.iter().filter(|(field, _)| field.to_lowercase().contains(&wanted)) {
                let value = message(&session.redactor().text(value));
                rows.push([id.namespace, id.name, field, &value].map(Into::into).into());
            }
        }
        let table =
            Table { columns: ["namespace", "name", "field", "value"].map(Column::label).into(), rows };
        // Not every namespace is read, and events expire, so this never shows that something does not exist.
        let cut = format!("at most {MAX_OBJECTS}, of the objects that were read");
        let tool = format!("fields {}", self.contains);
        Some(session.objects(tool.trim_end(), Id::new(self.kind, "", &self.name), table, Some(cut)).await)
    }
}
