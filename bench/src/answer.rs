//! The fields of a report that are scored. Reading only these lets one scorer compare versions of Inquest.

use inquest_core::{CauseKind, Confidence, Entity, Impact, Outcome, Usage};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

/// A report, and what it cost to get.
pub struct Answer {
    pub report: Value,
    pub seconds: f64,
    pub peak_bytes: Option<u64>,
}

#[derive(Deserialize)]
pub struct Report {
    pub outcome: Outcome,
    pub confidence: Confidence,
    pub summary: String,
    pub onset: Option<Timestamp>,
    pub suspects: Vec<Suspect>,
    pub actions: Vec<Action>,
    pub impact: Impact,
    pub groundedness: f64,
    pub usage: Usage,
}

#[derive(Deserialize)]
pub struct Suspect {
    #[serde(flatten)]
    pub subject: Subject,
    pub kind: CauseKind,
    pub detail: String,
    pub probability: Option<f64>,
    #[serde(default)]
    pub targets: Vec<String>,
}

#[derive(Deserialize)]
pub struct Action {
    #[serde(flatten)]
    pub subject: Subject,
    pub name: String,
    pub command: String,
}

/// Version 0.1 gives only the service.
#[derive(Deserialize)]
pub struct Subject {
    entity: Option<Entity>,
    service: Option<String>,
}

impl Report {
    /// A report that says nothing is wrong gets no credit for whom it lists.
    pub fn leading(&self, count: usize) -> impl Iterator<Item = &Suspect> {
        self.suspects.iter().take(if self.outcome == Outcome::NoAnomaly { 0 } else { count })
    }
}

impl Subject {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entity.iter().map(|entity| entity.name.as_str()).chain(self.service.as_deref())
    }

    pub fn is(&self, name: &str) -> bool {
        self.names().any(|own| own == name)
    }

    pub fn is_among(&self, names: &[String]) -> bool {
        names.iter().any(|name| self.is(name))
    }

    pub fn name(&self) -> &str {
        self.names().next().unwrap_or_default()
    }
}
