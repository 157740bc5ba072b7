//! When an incident is investigated: once at first, and a bounded number of times more.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// However often an incident changes, one firing costs no more looks than this, unless people ask for them.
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
    pub began_at: Timestamp,
    /// A person asked for the look that is due or running.
    #[serde(default)]
    pub requested: bool,
    /// The last look named no cause, and a source did not answer it.
    #[serde(default)]
    pub lacked_source: bool,
    /// The number of the look whose report stands.
    #[serde(default)]
    pub published: u32,
    /// How many looks began before the incident last reopened.
    #[serde(default)]
    earlier: u32,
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
        self.requested = false;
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
        self.again_by(self.after_gap(least_gap, now));
    }

    pub fn again_for_new_firing(&mut self, least_gap: SignedDuration, now: Timestamp) {
        (self.earlier, self.second_looks) = (self.number, 0);
        self.again_for_change(least_gap, now);
    }

    /// What a source has only just begun to give may be late too, so the second looks start over.
    pub fn again_for_source(&mut self, least_gap: SignedDuration, now: Timestamp) {
        self.second_looks = 0;
        self.due = Some(self.after_gap(least_gap, now));
    }

    pub fn again_on_request(&mut self, now: Timestamp) {
        self.requested = true;
        self.due = Some(now);
    }

    /// False where the incident has reopened since the latest look began.
    pub fn is_about_this_firing(&self) -> bool {
        self.number > self.earlier
    }

    /// Whether the report that stands is about an earlier firing than the latest look.
    pub fn is_report_outdated(&self) -> bool {
        self.earlier > 0 && self.published <= self.earlier && self.is_about_this_firing()
    }

    pub fn set_back(&mut self, by: SignedDuration) {
        self.due.iter_mut().for_each(|due| *due -= by);
    }

    /// The last look may seem to lie in the future, if the clock was set back since.
    fn after_gap(&self, gap: SignedDuration, now: Timestamp) -> Timestamp {
        now.max(self.began_at.min(now) + gap)
    }

    fn again_by(&mut self, time: Timestamp) {
        if self.number > 0 && self.number - self.earlier < MAX_LOOKS {
            self.due = Some(self.due.map_or(time, |due| due.min(time)));
        }
    }
}
