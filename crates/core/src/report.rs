//! The report: what an investigation concluded, and everything needed to check it again.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Claim, Entity, EntityKind, Evidence, EvidenceId, Impact, Subject, Suspect, Symptom, TimeRange};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub format: u32,
    pub outcome: Outcome,
    /// The headline. It says only what supported claims carry.
    pub summary: String,
    /// Set where code wrote the summary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary_template: Option<crate::Template>,
    pub confidence: Confidence,
    pub subject: Subject,
    pub window: TimeRange,
    pub onset: Option<Timestamp>,
    /// Best first; also when inconclusive.
    pub suspects: Vec<Suspect>,
    /// Trouble with no path to the alert's subject, and secrets seen in logs. It never gets a fix.
    #[serde(default)]
    pub also_happening: Vec<Suspect>,
    /// From the cause to the alert's subject. Empty unless a cause is named, and is another than the subject.
    #[serde(default)]
    pub chain: Vec<Hop>,
    #[serde(default)]
    pub next_steps: Vec<NextStep>,
    pub claims: Vec<Claim>,
    /// What could not be seen, each as `topic: what happened`.
    pub gaps: Vec<String>,
    pub impact: Impact,
    pub actions: Vec<ProposedAction>,
    /// The supported share of all claims made.
    pub groundedness: f64,
    pub checked: Checked,
    /// Set where the model names another cause than the sweep. No action is proposed then.
    #[serde(default)]
    pub disputed: bool,
    pub usage: Usage,
    /// Every service seen, so that the auditor knows a name when it meets one.
    pub services: Vec<String>,
    pub symptom: Option<Symptom>,
    pub changes: Vec<Change>,
    pub calls: Vec<Call>,
    pub example: Option<ExampleTrace>,
    /// The ledger's head hash when the report was published.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ledger_head: Option<String>,
    pub evidence: Vec<Evidence>,
}

impl Report {
    pub fn evidence(&self, id: EvidenceId) -> Option<&Evidence> {
        self.evidence.iter().find(|evidence| evidence.id == id)
    }

    /// The suspect that the report names as the cause, if it names one.
    pub fn cause(&self) -> Option<&Suspect> {
        self.suspects.first().filter(|_| self.outcome == Outcome::CauseFound)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    CauseFound,
    Inconclusive,
    NoAnomaly,
    #[default]
    CannotMeasure,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Confidence {
    #[default]
    Low,
    Medium,
    High,
}

/// How far the audit went.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Checked {
    #[default]
    Nothing,
    FiguresByCode,
    FiguresByCodeAndReasoningByModel,
}

/// One entity on the way from the cause to the alert.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hop {
    pub entity: Entity,
    /// A word or two, such as `slow`. Empty where none was seen.
    pub trouble: String,
}

/// Something for a person to do. Inquest never runs the command.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct NextStep {
    pub text: String,
    pub command: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProposedAction {
    /// As the operator declared it.
    pub name: String,
    pub entity: Entity,
    /// The service that the entity is, or belongs to.
    pub service: Option<String>,
    /// Exactly what will run.
    pub command: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub elapsed_ms: u64,
    pub queries: u32,
    pub timeouts: u32,
    pub model: Option<String>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// In the currency of the configured prices; absent without them.
    pub cost: Option<f64>,
    pub steps: Vec<ModelStep>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelStep {
    /// Such as `investigate`, `repair` or `audit`.
    pub purpose: String,
    pub evidence: Vec<EvidenceId>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub took_ms: u64,
}

/// A deploy, a flag or a restart in the window, whether or not it is to blame.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub at: Timestamp,
    pub service: String,
    pub kind: ChangeKind,
    pub detail: String,
    /// Its commits, or the page that its sender gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    Deploy,
    Flag,
    Configuration,
    Scale,
    Restart,
    Other,
}

/// One edge of the service map, as sampled since the onset.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub caller: String,
    pub caller_kind: EntityKind,
    pub callee: String,
    pub callee_kind: EntityKind,
    pub count: u64,
    pub errors: u64,
}

impl Call {
    pub fn caller(&self) -> Entity {
        Entity::new(self.caller_kind, &self.caller)
    }

    pub fn callee(&self) -> Entity {
        Entity::new(self.callee_kind, &self.callee)
    }
}

/// One request that shows the fault.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ExampleTrace {
    pub id: String,
    /// Parents before their children, in the order they started.
    pub spans: Vec<ExampleSpan>,
    /// Spans left out to keep the report small.
    pub omitted: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ExampleSpan {
    pub service: String,
    pub name: String,
    pub depth: usize,
    pub offset_ms: f64,
    pub duration_ms: f64,
    pub error: bool,
    pub message: String,
    /// The span in which the fault was found.
    #[serde(default)]
    pub shows_fault: bool,
}
