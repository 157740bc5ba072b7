//! What an arriving alert does: repeat an episode, begin one, or end one.

use inquest_core::{Alert, AlertStatus, Scope};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::Engine;
use crate::{
    Grouping, IncidentId, State,
    journal::{Entry, Episode, Result},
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
        let is_recent = |at| now.duration_since(at).abs() < LATE_COPIES;
        let mut known = known.filter(|episode| episode.closed_at.is_none_or(is_recent));
        if let Some(Episode { incident: Some(id), closed_at, .. }) = known {
            if closed_at.is_some() || !self.journal.is_set_aside(id)? {
                return self.keep(id, now).map(|()| (id, true));
            }
            known = None;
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
        let related = match self.recently_ended_in(alert)? {
            Some(record) => Some((record, Grouping::FiredAgain)),
            None => self.related(&alone.line)?,
        };
        let (id, why) = match &related {
            Some((record, why)) => (record.line.id, *why),
            None => (self.journal.next_incident_id()?, Grouping::Opened),
        };
        let row = self.journal.add_alert(Some(id), alert, why, now)?;
        (alone.line.id, alone.lead) = (id, row);
        self.link_alert(&alone.line, why)?;

        let record = match related {
            Some((mut record, _)) if record.line.state == State::Resolved => {
                self.journal.append(
                    id,
                    Entry::Reopened { alert: &alert.name, fingerprint: &alert.fingerprint },
                    now,
                )?;
                self.link_alert(&alone.line, Grouping::Opened)?;
                record.reopen(alone, self.config.look_again_after, now);
                record
            }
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

    /// The incident in which this alert's last episode ended shortly before this one began.
    fn recently_ended_in(&self, alert: &Alert) -> Result<Option<Record>> {
        let within = self.config.reopen_within;
        let Some(Episode { incident: Some(id), ends_at: Some(ends_at), .. }) =
            self.journal.episode_before(alert)?
        else {
            return Ok(None);
        };
        if within.is_zero() || alert.starts_at.duration_since(ends_at).abs() > within {
            return Ok(None);
        }
        // Some senders keep a fingerprint when its labels change.
        let is_same_place = |scope: &Scope| {
            scope.environment == alert.scope.environment && scope.cluster == alert.scope.cluster
        };
        Ok(self.journal.record(id)?.filter(|record| record.has_room() && is_same_place(&record.line.scope)))
    }

    fn close(&mut self, row: i64, id: IncidentId, ends_at: Timestamp, now: Timestamp) -> Result<()> {
        self.journal.close_alert(row, ends_at, now)?;
        self.with_record(id, |engine, mut record| {
            record.line.firing_count = record.line.firing_count.saturating_sub(1);
            engine.resolve_if_over(&mut record, ends_at, now)?;
            engine.update(record, now)
        })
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
        record.resolve(at, self.config.reopen_within, now);
        // By then the telemetry of its last moments has arrived.
        record.recounts.schedule(now + self.config.recovery.settle);
        self.journal.append(record.line.id, Entry::Resolved, now).map(drop)
    }
}
