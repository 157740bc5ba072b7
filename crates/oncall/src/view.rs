//! What the API, the pages and the channels read. `Incident` serialises as the API's JSON.

use std::{collections::BTreeMap, fmt, ops::Deref, str::FromStr};

use inquest_core::{Alert, CauseKind, Checked, Confidence, Entity, Outcome, Report, Scope, wording};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Grouping, Proposal, Receipt};

/// Counts up from 1, and is never used twice in one journal. Text in JSON.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct IncidentId(pub i64);

/// An incident in one line, which is read without its alerts or its report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub id: IncidentId,
    pub state: State,
    /// The name of its most severe alert.
    pub title: String,
    /// What that alert is about.
    pub entity: Option<Entity>,
    pub service: Option<String>,
    pub scope: Scope,
    pub severity: Severity,
    /// When its earliest alert began to fire or, once it has reopened, the alert that last reopened it.
    pub started_at: Timestamp,
    /// When its first alert reached us.
    pub opened_at: Timestamp,
    pub resolved_at: Option<Timestamp>,
    /// How often it has resolved and fired again.
    #[serde(default)]
    pub reopenings: u32,
    pub alert_count: u32,
    pub firing_count: u32,
    pub activity: Activity,
    pub finding: Option<Finding>,
    /// Set where a person asked for it by hand. It then has no alert, and never fires.
    #[serde(default)]
    pub asked_by: Option<String>,
    /// Grows whenever something that people see has changed.
    pub revision: u64,
}

impl Line {
    /// What neither a fix nor the end of the alert puts right, as a sentence.
    pub fn still_to_do(&self) -> Option<&'static str> {
        let cause = self.finding.as_ref()?.cause.as_ref()?;
        (cause.kind == CauseKind::Secret).then_some(wording::ROTATE)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Incident {
    #[serde(flatten)]
    pub line: Line,
    /// In order of arrival. A message to a channel carries only the first few: see `alert_count`.
    pub alerts: Vec<GroupedAlert>,
    pub report: Option<Published>,
    /// Oldest first. At most the last one is open.
    pub proposals: Vec<Proposal>,
    /// Why the cause has no proposal, where actions are declared.
    pub no_action: Option<String>,
    /// Which routing rule chose the destinations.
    pub route: String,
    pub receipts: Vec<Receipt>,
    pub feedback: Option<Feedback>,
    /// Whether asking for another investigation would start one.
    pub can_investigate_again: bool,
}

/// An incident that cannot be read or written. Nothing more is done for it, and its rows stay as they are.
#[derive(Debug, Clone, PartialEq)]
pub struct Damage {
    pub incident: IncidentId,
    /// Empty where that cannot be read either.
    pub title: String,
    pub reason: String,
}

impl fmt::Display for Damage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = if self.title.is_empty() { String::new() } else { format!(" ({})", self.title) };
        write!(out, "incident {}{title} is damaged: {}", self.incident, self.reason)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Firing,
    Resolved,
}

/// Most severe first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Critical,
    Error,
    Warning,
    Info,
}

impl Severity {
    /// An alert that does not say counts as an error: neither first nor last.
    pub(crate) fn of(alert: &Alert) -> Self {
        let label = ["severity", "priority", "urgency"].iter().find_map(|key| alert.labels.get(*key));
        match label.map(|word| word.to_lowercase()).as_deref() {
            Some("critical" | "page" | "fatal" | "emergency" | "high" | "p0" | "p1" | "sev1") => {
                Self::Critical
            }
            Some("warning" | "warn" | "minor" | "medium" | "p3" | "sev3") => Self::Warning,
            Some("info" | "low" | "none" | "ticket" | "p4" | "p5" | "sev4") => Self::Info,
            _ => Self::Error,
        }
    }
}

/// What is happening to an incident now.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// Waits for its first look.
    Queued,
    Investigating,
    /// Has a report, and will be looked at again.
    LookingAgain,
    AwaitingApproval,
    Acting,
    Verifying,
    Idle,
}

/// The headline of the latest report.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub outcome: Outcome,
    pub summary: String,
    pub confidence: Confidence,
    pub cause: Option<Cause>,
    /// The model and the sweep name different causes.
    pub disputed: bool,
    pub groundedness: f64,
    pub checked: Checked,
    pub at: Timestamp,
    /// The report arrived after the alert had resolved.
    pub late: bool,
}

/// How much a report claimed, surest first. Feedback is counted by this.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    High,
    Medium,
    Low,
    Disputed,
    NoCause,
}

impl Finding {
    pub fn certainty(&self) -> Certainty {
        match self.confidence {
            _ if self.disputed => Certainty::Disputed,
            _ if self.cause.is_none() => Certainty::NoCause,
            Confidence::High => Certainty::High,
            Confidence::Medium => Certainty::Medium,
            Confidence::Low => Certainty::Low,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cause {
    pub entity: Entity,
    /// The service that the entity is, or belongs to.
    pub service: Option<String>,
    pub kind: CauseKind,
    pub detail: String,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct GroupedAlert {
    #[serde(flatten)]
    pub alert: Alert,
    pub received_at: Timestamp,
    /// Why it is in this incident. `Display` gives a sentence.
    pub grouping: Grouping,
}

/// A report that the auditor passed to this crate, with its actions and ledger head filled in.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Published(pub(crate) Report);

impl Deref for Published {
    type Target = Report;

    fn deref(&self) -> &Report {
        &self.0
    }
}

/// A person's judgement of the report. The latest stands, and keeps the incident past its retention.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    pub right: bool,
    /// What it really was.
    pub note: String,
    pub by: String,
    pub at: Timestamp,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct FeedbackCount {
    pub right: u32,
    pub wrong: u32,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default)]
pub struct Filter {
    pub state: Option<State>,
    /// Words that must all occur in its alerts' names and entities, its scope, conclusion or feedback. Ignores case.
    pub search: String,
    /// Only incidents older than this one: the `next` of the page before.
    pub before: Option<IncidentId>,
    pub limit: usize,
}

impl Default for Filter {
    fn default() -> Self {
        Self { state: None, search: String::new(), before: None, limit: 50 }
    }
}

/// Newest first.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Page {
    pub lines: Vec<Line>,
    pub feedback: BTreeMap<IncidentId, Feedback>,
    /// Set where there are more.
    pub next: Option<IncidentId>,
}

impl fmt::Display for IncidentId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl FromStr for IncidentId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().map(Self)
    }
}

impl From<IncidentId> for String {
    fn from(id: IncidentId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for IncidentId {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
