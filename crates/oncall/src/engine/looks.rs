//! Starts the looks that are due, within the limit on concurrency, and queues those that are asked for.

use inquest_core::Subject;
use jiff::{SignedDuration, Timestamp};

use super::{Engine, Job, Look};
use crate::{
    IncidentId, Line, Refusal,
    journal::{Entry, Mark, Queue, Result},
    state::Record,
};

/// How long a new incident waits for a neighbour's first report, which may explain it too.
const NEIGHBOUR_WAIT: SignedDuration = SignedDuration::from_secs(20);
/// People hear of an incident this long into its first look, even if there is no report yet.
const ANNOUNCE_AFTER: SignedDuration = SignedDuration::from_secs(5);

impl Engine {
    /// Asking while a look is on its way changes nothing.
    pub fn request_look(&mut self, id: IncidentId, by: &str, now: Timestamp) -> Result<Result<(), Refusal>> {
        let Some(mut record) = self.journal.record(self.journal.current_id(id)?)? else {
            return Ok(Err(Refusal::NotFound));
        };
        if record.is_report_pinned() {
            return Ok(Err(Refusal::Pinned));
        }
        if record.can_look_again() {
            self.journal.append(record.line.id, Entry::Requested { by }, now)?;
            record.looks.again_on_request(now);
            self.update(record, now)?;
        }
        Ok(Ok(()))
    }

    /// Every firing incident whose last look began before now, and lacked a source, will get another.
    pub fn source_returned(&mut self, now: Timestamp) -> Result<()> {
        self.journal.mark(Mark::SourceReturned, now)
    }

    pub(super) fn queue_blind(&mut self, now: Timestamp) -> Result<()> {
        let Some(returned_at) = self.journal.marked(Mark::SourceReturned)? else { return Ok(()) };
        for id in self.journal.due(Queue::Blind, returned_at)? {
            self.with_record(id, |engine, mut record| {
                record.looks.again_for_source(engine.config.look_again_after, now);
                engine.update(record, now)
            })?;
        }
        Ok(())
    }

    pub(super) fn start_looks(&mut self, now: Timestamp) -> Result<()> {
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
            self.with_record(id, |engine, record| engine.start_look(record, &mut running, now))?;
        }
        Ok(())
    }

    fn start_look(&mut self, mut record: Record, running: &mut Vec<Line>, now: Timestamp) -> Result<()> {
        if record.may_merge() {
            if let Some((into, why)) = self.related(&record.line)? {
                return self.merge(record, into, why, now);
            }
            if running.iter().any(|neighbour| self.waits_for(&record.line, neighbour, now)) {
                return Ok(());
            }
            self.link_storm(&record.line)?;
        }
        if let Some(until) = self.cooldown(&record, now)? {
            record.looks.due = Some(until);
            record.outbox.announce(now);
        } else {
            record.looks.begin(now);
            record.outbox.announce_by(now + ANNOUNCE_AFTER);
            self.effects.jobs.push(Job::Look(self.look(&record)?));
            running.push(record.line.clone());
        }
        self.update(record, now)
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
}
