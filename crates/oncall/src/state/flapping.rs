//! Keeps an incident that resolves and reopens again and again from filling its thread.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// From this reopening on, an incident is flapping.
pub(super) const FLAPPING_FROM: u32 = 3;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Flapping {
    pub reopened_at: Option<Timestamp>,
    /// It has resolved, and people will be told so then, unless it reopens first.
    pub tell_end_at: Option<Timestamp>,
    /// The conclusions and commands that people have been told of since it began to flap.
    pub told: BTreeSet<String>,
}
