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
            AlertStatus::Resolved => {
                // An episode that began as the resolved one ended, or later, is a new one.
                let ended =
                    alert.ends_at.and_then(|end| end.checked_sub(SignedDuration::from_micros(1)).ok());
                match self.close(alert, ended.unwrap_or(alert.starts_at).max(alert.starts_at), now)? {
                    Some(id) => (Some(id), false),
                    None => (self.journal.episode(alert)?.map(|episode| episode.incident), true),
                }
            }
        };
        Ok(Accepted { fingerprint: alert.fingerprint.clone(), incident, repeat })
    }

    fn fire(&mut self, alert: &Alert, now: Timestamp) -> Result<(IncidentId, bool)> {
        if let Some(episode) = self.journal.episode(alert)?
            && episode.closed_at.is_none_or(|closed_at| now < closed_at + LATE_COPIES)
        {
            self.keep(episode.incident, now)?;
            return Ok((episode.incident, true));
        }
        let earlier = self.journal.firing_episodes(alert, alert.starts_at)?;
        let id = self.add(alert, now)?;
        // One alert cannot fire twice at once, so we missed the end of the earlier episode.
        for episode in earlier {
            self.close_episode(episode.row, episode.incident, alert.starts_at, now)?;
        }
        Ok((id, false))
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

    fn add(&mut self, alert: &Alert, now: Timestamp) -> Result<IncidentId> {
        let mut alone = Record::open(IncidentId(0), alert, 0, now);
        let (rule, destinations) = self.config.route(alert, &self.channels);
        alone.outbox.route(rule, destinations, now);
        let related = self.related(&alone.line)?;
        let (id, why) = match &related {
            Some((record, why)) => (record.line.id, *why),
            None => (self.journal.next_incident_id()?, Grouping::Opened),
        };
        alone.line.id = id;
        alone.lead = self.journal.add_alert(id, alert, &why, now)?;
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
                alone
            }
        };
        self.update(record, now)?;
        Ok(id)
    }

    /// Ends the alert's episodes that began by `by`. Returns the incident of the last.
    fn close(&mut self, alert: &Alert, by: Timestamp, now: Timestamp) -> Result<Option<IncidentId>> {
        let episodes = self.journal.firing_episodes(alert, by)?;
        for episode in &episodes {
            self.close_episode(episode.row, episode.incident, alert.ends_at.unwrap_or(now), now)?;
        }
        Ok(episodes.last().map(|episode| episode.incident))
    }

    fn close_episode(&mut self, row: i64, id: IncidentId, ends_at: Timestamp, now: Timestamp) -> Result<()> {
        self.journal.close_alert(row, ends_at, now)?;
        let Some(mut record) = self.journal.record(id)? else { return Ok(()) };
        if record.resolve_one(ends_at, now) {
            self.journal.append(id, Entry::Resolved, now)?;
        }
        self.update(record, now)
    }
}
