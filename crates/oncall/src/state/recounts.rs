//! When a report's impact and chart are brought up to date: while the alert fires, and once more when it ends.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// How far past an incident's start its impact is counted.
pub(crate) const MAX_COUNTED: SignedDuration = SignedDuration::from_hours(24);
/// Each count reads all the time since the onset, so the wait grows to this part of the incident's age.
const AGE_DIVISOR: i32 = 20;
/// For the last count, which no later one would make up for.
const MAX_RETRIES: u32 = 3;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recounts {
    due: Option<Timestamp>,
    pub running: bool,
    /// Failures in a row.
    failures: u32,
    /// Whether the report that stands has anything to count.
    is_wanted: bool,
}

impl Recounts {
    pub fn timer(&self) -> Option<Timestamp> {
        self.due.filter(|_| !self.running)
    }

    /// A new report stands. `first` is when to count it again, if it has anything to count.
    pub fn start_over(&mut self, first: Option<Timestamp>) {
        (self.due, self.is_wanted, self.failures) = (first, first.is_some(), 0);
    }

    /// The next count is at this time, whenever it would have been.
    pub fn schedule(&mut self, at: Timestamp) {
        self.due = self.is_wanted.then_some(at);
    }

    pub fn begin(&mut self) {
        (self.due, self.running) = (None, true);
    }

    pub fn interrupt(&mut self, now: Timestamp) {
        if std::mem::take(&mut self.running) {
            self.schedule(now);
        }
    }

    /// `firing_for` is absent once there is no more to count.
    pub fn end(
        &mut self,
        succeeded: bool,
        firing_for: Option<SignedDuration>,
        every: SignedDuration,
        now: Timestamp,
    ) {
        self.running = false;
        self.failures = if succeeded { 0 } else { self.failures.saturating_add(1) };
        let wait = match firing_for {
            _ if self.due.is_some() => return,
            Some(age) => every.max(age / AGE_DIVISOR),
            None if (1..=MAX_RETRIES).contains(&self.failures) => every,
            None => return,
        };
        self.schedule(now + wait);
    }

    pub fn set_back(&mut self, by: SignedDuration) {
        self.due.iter_mut().for_each(|due| *due -= by);
    }
}
