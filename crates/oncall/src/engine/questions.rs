//! An investigation that a person asks for, with no alert behind it.

use inquest_core::Alert;
use jiff::Timestamp;

use super::Engine;
use crate::{
    Grouping, IncidentId, Line, State,
    journal::{Entry, Result},
    state::Record,
};

impl Engine {
    /// Opens an incident that never fires: it joins no other, nobody is told of it, and it gets no fix.
    pub fn ask(&mut self, question: &Alert, by: &str, now: Timestamp) -> Result<IncidentId> {
        let id = self.journal.next_incident_id()?;
        let row = self.journal.add_alert(Some(id), question, Grouping::Opened, now)?;
        self.journal.close_alert(row, question.starts_at, now)?;
        self.journal.append(id, Entry::Requested { by }, now)?;
        let mut record = Record::open(id, question, row, now);
        record.line = Line {
            state: State::Resolved,
            resolved_at: Some(question.starts_at),
            firing_count: 0,
            asked_by: Some(by.to_owned()),
            ..record.line
        };
        self.update(record, now).map(|()| id)
    }
}
