//! The things that alerts, findings, suspects and changes are about.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Entity {
    pub kind: EntityKind,
    /// Never with a port.
    pub name: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EntityKind {
    Service,
    /// One pod or process of a service.
    Instance,
    /// A machine or a node. Its disks are reported under its name.
    Host,
    Zone,
    /// A database, a cache or a message broker.
    Database,
    /// A queue or a topic.
    Queue,
    /// Work that runs on a schedule.
    Job,
    Namespace,
    /// An endpoint outside the system, such as a payment provider.
    External,
}

impl Entity {
    pub fn new(kind: EntityKind, name: impl Into<String>) -> Self {
        Self { kind, name: name.into() }
    }

    pub fn service(name: impl Into<String>) -> Self {
        Self::new(EntityKind::Service, name)
    }

    /// Its name, if it is a service or a job: both send telemetry under a `service.name`.
    pub fn as_service(&self) -> Option<&str> {
        matches!(self.kind, EntityKind::Service | EntityKind::Job).then_some(&self.name)
    }
}

impl fmt::Display for Entity {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name)
    }
}
