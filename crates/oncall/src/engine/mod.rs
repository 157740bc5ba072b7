//! Applies events to incidents in the journal, and says which jobs to start.
//!
//! It keeps nothing in memory but the jobs of the open transaction, so a restart is just `resume`.

mod actions;
mod grouping;
mod intake;
mod job;
mod reports;
mod schedule;
mod truncation;

pub use intake::Accepted;
use jiff::Timestamp;
pub(crate) use job::{Done, Job, Letter, Look, deliver};
pub use truncation::AlertGroup;

use crate::{
    Config, Feedback, IncidentId, Refusal, Run, RunEnd,
    journal::{Entry, Journal, Result},
    state::{Attempt, Record},
};

pub(crate) struct Engine {
    pub journal: Journal,
    config: Config,
    channels: Vec<String>,
    jobs: Vec<Job>,
    changed: bool,
}

/// What may happen now that a transaction is on disk.
pub(crate) struct Committed {
    pub jobs: Vec<Job>,
    /// Whether people would see a difference.
    pub changed: bool,
}

impl Engine {
    pub fn new(journal: Journal, config: Config, channels: Vec<String>) -> Self {
        Self { journal, config, channels, jobs: Vec::new(), changed: false }
    }

    /// All of `work` happens or none of it, and its jobs come out only after the commit.
    pub fn transact(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<Committed> {
        let outcome = self.journal.begin().and_then(|()| work(self)).and_then(|()| self.journal.commit());
        let (jobs, changed) = (std::mem::take(&mut self.jobs), std::mem::take(&mut self.changed));
        if outcome.is_err() {
            self.journal.roll_back()?;
        }
        outcome.map(|()| Committed { jobs, changed })
    }

    /// Takes up what was under way when the process last stopped.
    pub fn resume(&mut self, now: Timestamp) -> Result<()> {
        for mut record in self.journal.busy()? {
            let id = record.line.id;
            record.outbox.interrupt();
            record.fixes.interrupt_measuring(now);
            let abandoned = record.looks.running && !record.looks.interrupt(now);
            let look = abandoned.then(|| self.look(&record)).transpose()?;
            self.update(record, now)?;

            let detail = "Inquest stopped while it was running".into();
            self.ran(id, Run { end: RunEnd::Unknown, detail, at: now }, now)?;
            if let Some(look) = look {
                self.finish(look.failed("Inquest stopped each time it tried", now), now)?;
            }
        }
        Ok(())
    }

    /// Records what a job came to. Returns false where its look is no longer wanted.
    pub fn finish(&mut self, done: Done, now: Timestamp) -> Result<bool> {
        match done {
            Done::Reported { incident, number, report, last } => {
                return self.reported(incident, number, &report, last, now);
            }
            Done::Ran { incident, run } => self.ran(incident, run, now)?,
            Done::Measured { incident, recovery } => self.measured(incident, recovery, now)?,
            Done::Delivered { incident, item, attempt } => self.delivered(incident, item, attempt, now)?,
        }
        Ok(true)
    }

    fn delivered(&mut self, id: IncidentId, item: usize, attempt: Attempt, now: Timestamp) -> Result<()> {
        let Some(mut record) = self.journal.record(id)? else { return Ok(()) };
        if let Some(receipt) = record.outbox.settle(item, attempt, self.config.fallback.as_ref(), now) {
            self.journal.append(id, Entry::Delivery { receipt: &receipt }, now)?;
        }
        // Not an update: a receipt that changed the card would call for another delivery, for ever.
        self.changed = true;
        self.journal.save(&record)
    }

    pub fn feedback(&mut self, id: IncidentId, feedback: Feedback) -> Result<Result<(), Refusal>> {
        let Some(mut record) = self.journal.record(self.journal.current_id(id)?)? else {
            return Ok(Err(Refusal::NotFound));
        };
        let now = feedback.at;
        self.journal.append(record.line.id, Entry::Feedback { feedback: &feedback }, now)?;
        record.feedback = Some(feedback);
        self.update(record, now).map(Ok)
    }

    /// Saves a change that people can see.
    fn update(&mut self, mut record: Record, now: Timestamp) -> Result<()> {
        record.touch(now);
        self.changed = true;
        self.journal.save(&record)
    }
}
