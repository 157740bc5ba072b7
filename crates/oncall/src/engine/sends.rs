//! Starts the messages that are due.

use jiff::Timestamp;

use super::{Engine, Job, Letter};
use crate::{Body, Message, journal::Result, state::Record};

/// Attempts under way on one channel. Each has its own, so that one that hangs slows no other.
const MAX_SENDS: usize = 8;
const ALERTS_A_MESSAGE: u32 = 20;

impl Engine {
    pub(super) fn start_sends(&mut self, now: Timestamp) -> Result<()> {
        for channel in self.journal.channels_with_sends()? {
            let due = self.journal.due_sends(&channel, now)?;
            if due.is_empty() {
                continue;
            }
            let busy = self.journal.busy()?;
            let sending =
                busy.iter().flat_map(|busy| busy.outbox.sending()).filter(|on| *on == channel).count();
            for id in due.into_iter().take(MAX_SENDS.saturating_sub(sending)) {
                self.with_record(id, |engine, record| engine.start_send(record, &channel, now))?;
            }
        }
        Ok(())
    }

    fn start_send(&mut self, mut record: Record, channel: &str, now: Timestamp) -> Result<()> {
        let next = record.outbox.next().filter(|(on, due, _)| *on == channel && *due <= now).min();
        if let Some((_, _, index)) = next {
            record.outbox.begin(index);
            self.effects.jobs.push(Job::Deliver(self.letter(&record, index)?));
        }
        self.journal.save(&record)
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
