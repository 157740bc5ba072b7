//! Applies events to incidents in the journal, and says which jobs to start.
//!
//! It keeps nothing in memory but the jobs of the open transaction, so a restart is just `resume`.

mod actions;
mod clock;
mod grouping;
mod intake;
mod job;
mod looks;
mod questions;
mod recounts;
mod reports;
mod schedule;
mod sends;
mod truncation;

pub use intake::Accepted;
use jiff::Timestamp;
pub(crate) use job::{Done, Job, Letter, Look, Recount, deliver};
pub use truncation::AlertGroup;

use crate::{
    Config, Damage, Feedback, IncidentId, Refusal, Run, RunEnd,
    journal::{Entry, Error, Journal, Result, blame},
    state::{Attempt, Record},
};

pub(crate) struct Engine {
    pub journal: Journal,
    config: Config,
    channels: Vec<String>,
    /// Of the open transaction.
    effects: Committed,
}

/// What may happen now that a transaction is on disk.
#[derive(Default)]
pub(crate) struct Committed {
    pub jobs: Vec<Job>,
    /// Whether people would see a difference.
    pub changed: bool,
    /// Whether retention removed something.
    pub deleted: bool,
    pub set_aside: Vec<Damage>,
}

impl Engine {
    pub fn new(journal: Journal, config: Config, channels: Vec<String>) -> Self {
        Self { journal, config, channels, effects: Committed::default() }
    }

    /// All of `work` happens or none of it, and its jobs come out only after the commit.
    /// Where it fails on a damaged incident, that is set aside and `work` runs again from its start.
    pub fn transact(
        &mut self,
        now: Timestamp,
        mut work: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<Committed> {
        let mut damaged: Vec<Damage> = Vec::new();
        loop {
            let outcome = self.attempt(&damaged, now, &mut work);
            let committed = std::mem::take(&mut self.effects);
            let Err(error) = outcome else { return Ok(committed) };
            self.journal.roll_back()?;
            match error {
                Error::Damaged { incident, reason }
                    if damaged.iter().all(|known| known.incident != incident) =>
                {
                    damaged.push(self.journal.describe(incident, reason));
                }
                error => return Err(error),
            }
        }
    }

    fn attempt(
        &mut self,
        damaged: &[Damage],
        now: Timestamp,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.journal.begin()?;
        damaged.iter().try_for_each(|damage| self.set_aside(damage, now))?;
        self.follow_clock(now)?;
        work(self)?;
        self.journal.commit()
    }

    pub fn set_aside(&mut self, damage: &Damage, now: Timestamp) -> Result<()> {
        if self.journal.set_aside(damage, now)? {
            self.journal.append(damage.incident, Entry::SetAside { reason: &damage.reason }, now)?;
            self.effects.changed = true;
            self.effects.set_aside.push(damage.clone());
        }
        Ok(())
    }

    /// Runs a step on one incident, if it is still there. A failure of the step is put down to that incident.
    fn with_record(
        &mut self,
        id: IncidentId,
        step: impl FnOnce(&mut Self, Record) -> Result<()>,
    ) -> Result<()> {
        blame(id, || self.journal.record(id)?.map_or(Ok(()), |record| step(self, record)))
    }

    /// Takes up what was under way when the process last stopped.
    pub fn resume(&mut self, now: Timestamp) -> Result<()> {
        for record in self.journal.busy()? {
            blame(record.line.id, || self.take_up(record, now))?;
        }
        Ok(())
    }

    fn take_up(&mut self, mut record: Record, now: Timestamp) -> Result<()> {
        let id = record.line.id;
        record.outbox.interrupt();
        record.fixes.interrupt_measuring(now);
        record.recounts.interrupt(now);
        let abandoned = record.looks.running && !record.looks.interrupt(now);
        let look = abandoned.then(|| self.look(&record)).transpose()?;
        self.update(record, now)?;

        let detail = "Inquest stopped while it was running".into();
        self.ran(id, Run { end: RunEnd::Unknown, detail, at: now }, now)?;
        if let Some(look) = look {
            self.finish(look.failed("Inquest stopped each time it tried", now), now)?;
        }
        Ok(())
    }

    /// Records what a job came to. Returns false where its look is no longer wanted.
    pub fn finish(&mut self, done: Done, now: Timestamp) -> Result<bool> {
        match done {
            Done::Reported { incident, number, report, last } => {
                return blame(incident, || self.reported(incident, number, &report, last, now));
            }
            Done::Ran { incident, run } => blame(incident, || self.ran(incident, run, now))?,
            Done::Measured { incident, recovery } => {
                blame(incident, || self.measured(incident, recovery, now))?
            }
            Done::Recounted { recount, report } => {
                blame(recount.incident, || self.recounted(recount, report.as_deref(), now))?
            }
            Done::Delivered { incident, item, attempt } => {
                blame(incident, || self.delivered(incident, item, attempt, now))?
            }
        }
        Ok(true)
    }

    fn delivered(&mut self, id: IncidentId, item: usize, attempt: Attempt, now: Timestamp) -> Result<()> {
        let Some(mut record) = self.journal.record(id)? else { return Ok(()) };
        if let Some(receipt) = record.outbox.settle(item, attempt, self.config.fallback.as_ref(), now) {
            self.journal.append(id, Entry::Delivery { receipt: &receipt }, now)?;
        }
        // Not an update: a receipt that changed the card would call for another delivery, for ever.
        self.effects.changed = true;
        self.journal.save(&record)
    }

    pub fn feedback(&mut self, id: IncidentId, mut feedback: Feedback) -> Result<Result<(), Refusal>> {
        let Some(mut record) = self.journal.record(self.journal.current_id(id)?)? else {
            return Ok(Err(Refusal::NotFound));
        };
        let now = feedback.at;
        // To agree that it was wrong does not take back what somebody said it really was.
        if let Some(earlier) = record.feedback.as_ref().filter(|earlier| earlier.right == feedback.right)
            && feedback.note.trim().is_empty()
        {
            feedback.note.clone_from(&earlier.note);
        }
        // A double click.
        if record.feedback.clone().is_some_and(|given| Feedback { at: now, ..given } == feedback) {
            return Ok(Ok(()));
        }
        self.journal.append(record.line.id, Entry::Feedback { feedback: &feedback }, now)?;
        (record.feedback, record.judged) = (Some(feedback), record.line.finding.clone());
        self.update(record, now).map(Ok)
    }

    /// Saves a change that people can see.
    fn update(&mut self, mut record: Record, now: Timestamp) -> Result<()> {
        blame(record.line.id, || {
            record.touch(now);
            Ok(())
        })?;
        self.effects.changed = true;
        self.journal.save(&record)
    }
}
