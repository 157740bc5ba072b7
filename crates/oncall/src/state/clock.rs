//! What the wall clock has done, so that retention counts only the time that Inquest saw pass.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// The time is written down this often, so a smaller step goes unnoticed.
const RESOLUTION: SignedDuration = SignedDuration::from_mins(1);
/// A longer step forward is a gap. It cannot be told whether the clock jumped or Inquest was off.
const LONGEST_STEP: SignedDuration = SignedDuration::from_hours(24);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Clock {
    seen: Timestamp,
    /// The start and end of each gap that retention has yet to pass, oldest first.
    gaps: Vec<(Timestamp, Timestamp)>,
}

impl Clock {
    pub fn new(seen: Timestamp) -> Self {
        Self { seen, gaps: Vec::new() }
    }

    /// How far the clock has moved, if that is enough to write down. Negative where it was set back.
    pub fn step(&self, now: Timestamp) -> Option<SignedDuration> {
        Some(now.duration_since(self.seen)).filter(|step| step.abs() >= RESOLUTION)
    }

    pub fn see(&mut self, now: Timestamp, retention: SignedDuration) {
        if now.duration_since(self.seen) > LONGEST_STEP {
            self.gaps.push((self.seen, now));
        }
        self.seen = now;
        for (_, end) in &mut self.gaps {
            *end = now.min(*end);
        }
        self.gaps.retain(|(start, end)| start < end);
        let cutoff = self.cutoff(now, retention);
        self.gaps.retain(|(_, end)| *end >= cutoff);
    }

    /// What happened before this is past retention.
    pub fn cutoff(&self, now: Timestamp, retention: SignedDuration) -> Timestamp {
        let mut cutoff = now - retention;
        for (start, end) in self.gaps.iter().rev() {
            if *end >= cutoff {
                cutoff = cutoff.checked_sub(end.duration_since(*start)).unwrap_or(Timestamp::MIN);
            }
        }
        cutoff
    }
}
