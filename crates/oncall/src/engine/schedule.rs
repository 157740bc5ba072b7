//! Starts all that is due.

use jiff::Timestamp;

use super::{Engine, Job};
use crate::{
    journal::{Queue, Result},
    state::Record,
};

impl Engine {
    pub fn advance(&mut self, now: Timestamp) -> Result<()> {
        for alert in self.journal.take_stranded_alerts()? {
            self.accept(&alert, now)?;
        }
        for id in self.journal.due(Queue::Timers, now)? {
            self.with_record(id, |engine, record| engine.ring(record, now))?;
        }
        self.queue_blind(now)?;
        self.start_looks(now)?;
        self.start_sends(now)?;
        self.remove_expired(now)
    }

    /// Timers live in their incident's record, so a late one can touch no other.
    fn ring(&mut self, mut record: Record, now: Timestamp) -> Result<()> {
        let incident = record.line.id;
        // A count changes nothing that people see until it ends.
        if self.start_recount(&mut record, now)? && record.timer_at().is_none_or(|at| now < at) {
            return self.journal.save(&record);
        }
        self.expire_holds(&mut record, now)?;
        if record.outbox.announce_at.is_some_and(|at| at <= now) {
            if record.may_merge() && !record.looks.running {
                if let Some((into, why)) = self.related(&record.line)? {
                    return self.merge(record, into, why, now);
                }
                self.link_storm(&record.line)?;
            }
            record.outbox.announce(now);
        }
        record.tell_end(now);
        if let Some(reminder) = record.fixes.chase(now) {
            record.outbox.tell(&reminder, now);
        }
        if let Some(acted_at) = record.fixes.begin_measuring(now)
            && let Some(report) = self.journal.report(incident)?
        {
            let since = acted_at + self.config.recovery.settle;
            self.effects.jobs.push(Job::Measure { incident, report: Box::new(report), since });
            return self.journal.save(&record);
        }
        self.update(record, now)
    }
}
