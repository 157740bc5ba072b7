//! Starts what is due, within the limits on concurrency, and removes what is past retention.

use inquest_core::Subject;
use jiff::{SignedDuration, Timestamp};

use super::{Engine, Job, Letter, Look};
use crate::{
    Body, Line, Message,
    journal::{Mark, Queue, Result},
    state::Record,
};

const MAX_SENDS: usize = 8;
/// How long a new incident waits for a neighbour's first report, which may explain it too.
const NEIGHBOUR_WAIT: SignedDuration = SignedDuration::from_secs(20);
/// People hear of an incident this long into its first look, even if there is no report yet.
const ANNOUNCE_AFTER: SignedDuration = SignedDuration::from_secs(5);
const ALERTS_A_MESSAGE: u32 = 20;

impl Engine {
    pub fn advance(&mut self, now: Timestamp) -> Result<()> {
        for id in self.journal.due(Queue::Timers, now)? {
            if let Some(record) = self.journal.record(id)? {
                self.ring(record, now)?;
            }
        }
        self.start_looks(now)?;
        self.start_sends(now)?;

        let cutoff = now - self.config.retention();
        for id in self.journal.due(Queue::Idle, cutoff)? {
            self.journal.remove(id)?;
            self.changed = true;
        }
        self.journal.prune_ledger(cutoff, now)
    }

    /// Timers live in their incident's record, so a late one can touch no other.
    fn ring(&mut self, mut record: Record, now: Timestamp) -> Result<()> {
        let incident = record.line.id;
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
        if let Some(reminder) = record.fixes.chase(now) {
            record.outbox.tell(&reminder, now);
        }
        if let Some(acted_at) = record.fixes.begin_measuring(now)
            && let Some(report) = self.journal.report(incident)?
        {
            let since = acted_at + self.config.recovery.settle;
            self.jobs.push(Job::Measure { incident, report: Box::new(report), since });
            return self.journal.save(&record);
        }
        self.update(record, now)
    }

    fn start_looks(&mut self, now: Timestamp) -> Result<()> {
        let due = self.journal.due(Queue::Looks, now)?;
        if due.is_empty() {
            return Ok(());
        }
        let busy = self.journal.busy()?.into_iter();
        let mut running: Vec<Line> = busy.filter(|busy| busy.looks.running).map(|busy| busy.line).collect();
        for id in due {
            if running.len() >= self.config.concurrency {
                break;
            }
            let Some(mut record) = self.journal.record(id)? else { continue };
            if record.may_merge() {
                if let Some((into, why)) = self.related(&record.line)? {
                    self.merge(record, into, why, now)?;
                    continue;
                }
                if running.iter().any(|neighbour| self.waits_for(&record.line, neighbour, now)) {
                    continue;
                }
                self.link_storm(&record.line)?;
            }
            if let Some(until) = self.cooldown(&record, now)? {
                record.looks.due = Some(until);
                record.outbox.announce(now);
            } else {
                record.looks.begin(now);
                record.outbox.announce_by(now + ANNOUNCE_AFTER);
                self.jobs.push(Job::Look(self.look(&record)?));
                running.push(record.line.clone());
            }
            self.update(record, now)?;
        }
        Ok(())
    }

    fn waits_for(&self, line: &Line, neighbour: &Line, now: Timestamp) -> bool {
        neighbour.finding.is_none()
            && neighbour.scope == line.scope
            && neighbour.severity <= line.severity
            && neighbour.started_at.duration_since(line.started_at).abs() <= self.config.group_window
            && now < line.opened_at + NEIGHBOUR_WAIT
    }

    /// Until when a look at Inquest itself must wait. If it need not, the next one will.
    fn cooldown(&self, record: &Record, now: Timestamp) -> Result<Option<Timestamp>> {
        if !record.is_about_inquest() {
            return Ok(None);
        }
        let until = self.journal.marked(Mark::LookAtInquest)?.map(|last| last + self.config.own_cooldown);
        if until.is_some_and(|until| now < until) {
            return Ok(until);
        }
        self.journal.mark(Mark::LookAtInquest, now).map(|()| None)
    }

    pub(super) fn look(&self, record: &Record) -> Result<Look> {
        let subject =
            Subject { at: record.line.started_at, ..Subject::from(&self.journal.alert(record.lead)?) };
        Ok(Look { incident: record.line.id, number: record.looks.number, subject })
    }

    fn start_sends(&mut self, now: Timestamp) -> Result<()> {
        let due = self.journal.due(Queue::Sends, now)?;
        if due.is_empty() {
            return Ok(());
        }
        let sending: usize = self.journal.busy()?.iter().map(|busy| busy.outbox.sending()).sum();
        for id in due.into_iter().take(MAX_SENDS.saturating_sub(sending)) {
            let Some(mut record) = self.journal.record(id)? else { continue };
            if let Some((index, _)) = record.outbox.next() {
                record.outbox.begin(index);
                self.jobs.push(Job::Deliver(self.letter(&record, index)?));
                self.journal.save(&record)?;
            }
        }
        Ok(())
    }

    fn letter(&self, record: &Record, index: usize) -> Result<Letter> {
        let (line, item) = (&record.line, &record.outbox.items[index]);
        let incident = Box::new(self.journal.incident(record, ALERTS_A_MESSAGE)?);
        let card = record.outbox.card_of(index);
        let body = match item.note.clone() {
            None => Body::Card { incident, replaces: card },
            Some(note) => Body::Note { incident, note, thread: card },
        };
        // The time tells this incident from one of the same id in another journal.
        let id = format!("{}-{:x}-{index}", line.id, line.opened_at.as_millisecond());
        let to = item.receipt.to.clone();
        let message = Message { id, address: to.address.clone(), since: item.since, body };
        Ok(Letter { incident: line.id, item: index, to, message, uncertain: item.uncertain })
    }
}
