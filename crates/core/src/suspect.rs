//! A suspect: where the trouble is, and what went wrong there.

use serde::{Deserialize, Serialize};

use crate::{Author, Entity};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Suspect {
    pub entity: Entity,
    /// The service that the entity is, or belongs to.
    pub service: Option<String>,
    pub kind: CauseKind,
    /// Such as `service.version = 1.4.2`.
    pub detail: String,
    /// The chance that this is the cause. A playbook's or a model's suspect has none.
    #[serde(default)]
    pub probability: Option<f64>,
    /// Why it ranks where it does, strongest first.
    #[serde(default)]
    pub reasons: Vec<String>,
    /// What a fix would act on besides the entity: the version, the flags, the instance or the tenant.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub targets: Vec<String>,
    /// Indexes of the claims that it rests on.
    pub claims: Vec<usize>,
    #[serde(default)]
    pub author: Author,
}

impl Suspect {
    /// A suspect of the sweep's, with nothing yet to back it.
    pub fn new(entity: Entity, kind: CauseKind) -> Self {
        Self {
            service: entity.as_service().map(str::to_owned),
            entity,
            kind,
            detail: String::new(),
            probability: None,
            reasons: Vec::new(),
            targets: Vec::new(),
            claims: Vec::new(),
            author: Author::Sweep,
        }
    }
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum CauseKind {
    /// A new version.
    Deploy,
    /// One feature flag's variant, or several together.
    Flag,
    /// One instance, pod, host or zone among healthy ones.
    Instance,
    /// One tenant's or customer's traffic.
    Tenant,
    /// The service no longer answers.
    Down,
    /// Something that the service calls is at fault. Stored reports, playbooks and models may say so;
    /// the sweep names the database or the provider itself.
    Dependency,
    /// A pool, processor, memory, disk or queue is used up.
    Saturation,
    /// Time is lost between the service and its callers.
    Network,
    /// The service's own work takes longer.
    Slow,
    /// Errors start in the service.
    Errors,
    /// A request makes many more calls than it did (N+1).
    Fanout,
    /// Failed calls are repeated.
    Retries,
    /// Requests leave their usual path in the service.
    Path,
    /// The service logs a secret.
    Secret,
    /// The service still answers, but its telemetry stopped.
    Silent,
    /// Work waits in a queue.
    Backlog,
    /// It keeps restarting.
    Restarts,
    /// A certificate runs out.
    Expiry,
    /// A job has not succeeded in time.
    Overdue,
    /// A measure of unknown meaning moved.
    Abnormal,
}
