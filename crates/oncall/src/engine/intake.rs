//! What an arriving alert does: repeat an episode, begin one, or end one.

use inquest_core::{Alert, AlertStatus};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::Engine;
use crate::{
    Grouping, IncidentId,
    journal::{Entry, Result},
    state::Record,
};

/// A sender retries for this long, so until then "firing" after "resolved" is a late copy.
/// Later it means that the sender resolved the alert only because it had lost sight of it.
const LATE_COPIES: SignedDuration = SignedDuration::from_mins(5);
/// People hear of an incident by then, even if it is still waiting its turn.
const MAX_SILENCE: SignedDuration = SignedDuration::from_secs(30);

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Accepted {
    pub fingerprint: String,
    /// Absent for the end of an alert that we never saw fire.
    pub incident: Option<IncidentId>,
    /// It told us nothing new.
    pub repeat: bool,
}

impl Engine {
    pub fn accept(&mut self, alert: &Alert, now: Timestamp) -> Result<Accepted> {
        let (incident, repeat) = match alert.status {
            AlertStatus::Firing => self.fire(alert, now).map(|(id, repeat)| (Some(id), repeat))?,
            AlertStatus::Resolved => self.resolve(alert, now)?,
        };
        Ok(Accepted { fingerprint: alert.fingerprint.clone(), incident, repeat })
    }

    fn fire(&mut self, alert: &Alert, now: Timestamp) -> Result<(IncidentId, bool)> {
        let known = self.journal.episode(alert)?;
        let known = known.filter(|episode| episode.closed_at.is_none_or(|at| now < at + LATE_COPIES));
        if let Some(id) = known.as_ref().and_then(|episode| episode.incident) {
            return self.keep(id, now).map(|()| (id, true));
        }
        let earlier = self.journal.firing_episodes(alert, alert.starts_at)?;
        let (id, row) = self.add(alert, now)?;
        // One alert cannot fire twice at once, so we missed the end of any earlier episode.
        for (row, id) in earlier {
            self.close(row, id, alert.starts_at, now)?;
        }
        if let Some(overtaken) = known {
            self.close(row, id, overtaken.ends_at.unwrap_or(now), now)?;
        }
        Ok((id, false))
    }

    fn resolve(&mut self, alert: &Alert, now: Timestamp) -> Result<(Option<IncidentId>, bool)> {
        // An episode that began as this one ended, or later, is a new one.
        let last_moment = alert.ends_at.and_then(|end| end.checked_sub(SignedDuration::from_micros(1)).ok());
        let began_by = last_moment.unwrap_or(alert.starts_at).max(alert.starts_at);
        let ends_at = alert.ends_at.unwrap_or(now);
        let firing = self.journal.firing_episodes(alert, began_by)?;
        for (row, id) in &firing {
            self.close(*row, *id, ends_at, now)?;
        }
        let known = self.journal.episode(alert)?;
        if known.is_none() {
            // Its start may only have been overtaken, and would then fire for ever.
            self.journal.forget_lone_ends(now - LATE_COPIES)?;
            let row = self.journal.add_alert(None, alert, Grouping::Opened, now)?;
            self.journal.close_alert(row, ends_at, now)?;
        }
        let closed = firing.last().map(|(_, id)| *id);
        Ok((closed.or(known.and_then(|episode| episode.incident)), closed.is_none()))
    }

    /// A repeat keeps its incident from retention, for which one write an hour is enough.
    fn keep(&self, id: IncidentId, now: Timestamp) -> Result<()> {
        match self.journal.record(id)? {
            Some(record) if now.duration_since(record.heard_at).as_hours() > 0 => {
                self.journal.save(&Record { heard_at: now, ..record })
            }
            _ => Ok(()),
        }
    }

    /// Returns the alert's incident and its row.
    fn add(&mut self, alert: &Alert, now: Timestamp) -> Result<(IncidentId, i64)> {
        let mut alone = Record::open(IncidentId(0), alert, 0, now);
        let (rule, destinations) = self.config.route(alert, &self.channels);
        alone.outbox.route(rule, destinations, now);
        let related = self.related(&alone.line)?;
        let (id, why) = match &related {
            Some((record, why)) => (record.line.id, *why),
            None => (self.journal.next_incident_id()?, Grouping::Opened),
        };
        let row = self.journal.add_alert(Some(id), alert, why, now)?;
        (alone.line.id, alone.lead) = (id, row);
        self.link_alert(&alone.line, why)?;

        let record = match related {
            Some((mut record, _)) => {
                if record.absorb(alone, now) && !record.is_about_inquest() {
                    record.looks.again_for_change(self.config.look_again_after, now);
                }
                record
            }
            None => {
                let opened = Entry::Opened { alert: &alert.name, fingerprint: &alert.fingerprint };
                self.journal.append(id, opened, now)?;
                alone.outbox.announce_by(now + MAX_SILENCE);
                alone
            }
        };
        self.update(record, now)?;
        Ok((id, row))
    }

    fn close(&mut self, row: i64, id: IncidentId, ends_at: Timestamp, now: Timestamp) -> Result<()> {
        self.journal.close_alert(row, ends_at, now)?;
        let Some(mut record) = self.journal.record(id)? else { return Ok(()) };
        record.line.firing_count -= 1;
        self.resolve_if_over(&mut record, ends_at, now)?;
        self.update(record, now)
    }

    pub(super) fn resolve_if_over(
        &mut self,
        record: &mut Record,
        at: Timestamp,
        now: Timestamp,
    ) -> Result<()> {
        if record.line.firing_count > 0 || !record.cut_groups.is_empty() {
            return Ok(());
        }
        record.resolve(at, now);
        self.journal.append(record.line.id, Entry::Resolved, now).map(drop)
    }
}
