//! Keeps waiting work on time when the wall clock jumps, and removes what is past retention.

use jiff::Timestamp;

use super::Engine;
use crate::{
    journal::{Queue, Result, blame},
    state::Clock,
};

impl Engine {
    pub(super) fn follow_clock(&mut self, now: Timestamp) -> Result<()> {
        let Some(mut clock) = self.journal.clock()? else {
            self.journal.save_clock(&Clock::new(self.journal.last_entry_at()?.unwrap_or(now)))?;
            return self.follow_clock(now);
        };
        let Some(step) = clock.step(now) else { return Ok(()) };
        if step.is_negative() {
            self.journal.limit_marks(now)?;
            for id in self.journal.unsettled()? {
                self.with_record(id, |engine, mut record| {
                    record.set_back(-step);
                    engine.journal.save(&record)
                })?;
            }
        }
        clock.see(now, self.config.retention());
        self.journal.save_clock(&clock)
    }

    pub(super) fn remove_expired(&mut self, now: Timestamp) -> Result<()> {
        let Some(clock) = self.journal.clock()? else { return Ok(()) };
        let cutoff = clock.cutoff(now, self.config.retention());
        for id in self.journal.due(Queue::Idle, cutoff)? {
            blame(id, || self.journal.remove(id))?;
            (self.effects.changed, self.effects.deleted) = (true, true);
        }
        self.effects.deleted |= self.journal.prune_ledger(cutoff, now)?;
        Ok(())
    }
}
