//! When an incident is investigated: once at first, and a bounded number of times more.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// However often an incident changes, it costs no more looks than this.
const MAX_LOOKS: u32 = 10;
/// A look that was running at this many stops in a row may be what stops us.
const MAX_INTERRUPTIONS: u32 = 5;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Looks {
    pub due: Option<Timestamp>,
    pub running: bool,
    /// Counts the looks begun, and so names the running one.
    pub number: u32,
    /// How much of the running look's evidence the ledger already has.
    pub evidence_recorded: usize,
    began_at: Timestamp,
    second_looks: usize,
    interruptions: u32,
}

impl Looks {
    pub fn first(now: Timestamp) -> Self {
        Self { due: Some(now), ..Self::default() }
    }

    pub fn begin(&mut self, now: Timestamp) {
        self.due = None;
        self.running = true;
        self.number += 1;
        self.evidence_recorded = 0;
        self.began_at = now;
    }

    pub fn end(&mut self) {
        self.running = false;
        self.interruptions = 0;
    }

    /// The process stopped in mid-look. Returns whether the look will be made again.
    pub fn interrupt(&mut self, now: Timestamp) -> bool {
        self.interruptions += 1;
        if self.interruptions >= MAX_INTERRUPTIONS {
            return false;
        }
        self.running = false;
        self.due = Some(now);
        true
    }

    /// The report named no cause, and the data that would may only be late.
    pub fn again_for_late_data(&mut self, waits: &[SignedDuration], now: Timestamp) {
        if let Some(wait) = waits.get(self.second_looks) {
            self.second_looks += 1;
            self.again_by(now + *wait);
        }
    }

    pub fn again_for_change(&mut self, least_gap: SignedDuration, now: Timestamp) {
        self.again_by(now.max(self.began_at + least_gap));
    }

    fn again_by(&mut self, time: Timestamp) {
        if (1..MAX_LOOKS).contains(&self.number) {
            self.due = Some(self.due.map_or(time, |due| due.min(time)));
        }
    }
}
