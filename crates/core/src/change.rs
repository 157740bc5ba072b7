//! A change that someone told Inquest about.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::ChangeKind;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportedChange {
    pub service: String,
    pub kind: ChangeKind,
    /// The new version, commit or value.
    pub to: Option<String>,
    pub at: Timestamp,
    pub url: Option<String>,
    /// With none, it counts in every environment.
    pub environment: Option<String>,
}

/// How a suspect's `targets` name a revision of a Kubernetes workload.
pub fn revision_target(number: u64) -> String {
    format!("revision {number}")
}

pub fn revision_in(target: &str) -> Option<u64> {
    target.strip_prefix("revision ")?.parse().ok()
}
