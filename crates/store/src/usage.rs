//! What the store holds, for people.

use inquest_core::{Unit, format::level};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Whole records, without those that are rolled up.
    pub spans: u64,
    pub logs: u64,
    pub points: u64,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
    /// The part of `memory_bytes` that rollups take.
    pub rollup_bytes: u64,
    /// When the oldest whole record arrived.
    pub records_since: Option<Timestamp>,
    /// And the oldest that is rolled up.
    pub rollups_since: Option<Timestamp>,
    /// Unusable records since the process started.
    pub rejected: u64,
    /// Stored requests and rollups that could not be read back.
    pub damaged: u64,
    /// Why the last request was kept in memory only.
    pub disk_error: Option<String>,
}

impl Usage {
    /// How far back the store reaches, and what it has lost, as a sentence.
    pub fn reach(&self, now: Timestamp) -> String {
        let age = |since| level(now.duration_since(since).as_secs().max(0) as f64, Unit::Seconds);
        let reach = match (self.records_since.map(age), self.rollups_since.map(age)) {
            (Some(records), Some(rollups)) => format!("records reach back {records}, and rollups {rollups}"),
            (Some(records), None) => format!("records reach back {records}"),
            (None, Some(rollups)) => format!("only rollups are left, and they reach back {rollups}"),
            (None, None) => "no telemetry is stored".to_owned(),
        };
        match self.damaged {
            0 => reach,
            damaged => format!("{reach}; damaged requests or rollups that could not be read: {damaged}"),
        }
    }
}
