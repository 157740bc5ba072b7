//! Episodes: each alert from its start to its end.

use inquest_core::{Alert, AlertStatus};
use jiff::Timestamp;

use super::{IfSound, Journal, Json, Result, Time, blame};
use crate::{GroupedAlert, Grouping, IncidentId};

pub(crate) struct Episode {
    /// Absent where we have heard of its end, but not of its start.
    pub incident: Option<IncidentId>,
    pub ends_at: Option<Timestamp>,
    /// When we heard that it had ended.
    pub closed_at: Option<Timestamp>,
}

impl Journal {
    /// The latest record of this very episode.
    pub fn episode(&self, alert: &Alert) -> Result<Option<Episode>> {
        let sql = "SELECT incident, ends_at, closed_at FROM alerts WHERE identity = ? AND starts_at = ?
                   ORDER BY id DESC LIMIT 1";
        self.one_episode(sql, alert)
    }

    /// The last episode of this alert that has an incident, and began no later than this one.
    pub fn episode_before(&self, alert: &Alert) -> Result<Option<Episode>> {
        let sql = "SELECT incident, ends_at, closed_at FROM alerts INDEXED BY alerts_identity
                   WHERE identity = ? AND starts_at <= ? AND incident NOT NULL
                   ORDER BY starts_at DESC, id DESC LIMIT 1";
        self.one_episode(sql, alert)
    }

    fn one_episode(&self, sql: &str, alert: &Alert) -> Result<Option<Episode>> {
        let mut found = self.rows(sql, (identity(alert), Time(alert.starts_at)), |row| {
            let time = |column: usize| row.get(column).map(|IfSound(time)| time.map(|Time(at)| at));
            Ok(Episode { incident: row.get(0)?, ends_at: time(1)?, closed_at: time(2)? })
        })?;
        Ok(found.pop())
    }

    /// The row and incident of each episode of this alert that still fires, and began no later than `by`.
    pub fn firing_episodes(&self, alert: &Alert, by: Timestamp) -> Result<Vec<(i64, IncidentId)>> {
        let sql = "SELECT id, incident FROM alerts
                   WHERE identity = ? AND starts_at <= ? AND closed_at IS NULL ORDER BY starts_at, id";
        self.rows(sql, (identity(alert), Time(by)), |row| row.try_into())
    }

    /// Removes a few of the ends that no start has followed: more than one, so that they cannot pile up.
    pub fn forget_lone_ends(&self, heard_before: Timestamp) -> Result<()> {
        let sql = "DELETE FROM alerts WHERE closed_at < ?
                   AND id IN (SELECT id FROM alerts WHERE incident IS NULL ORDER BY id LIMIT 8)";
        self.run(sql, [Time(heard_before)])
    }

    /// Returns its row.
    pub fn add_alert(
        &self,
        to: Option<IncidentId>,
        alert: &Alert,
        why: Grouping,
        now: Timestamp,
    ) -> Result<i64> {
        self.run(
            "INSERT INTO alerts (incident, identity, starts_at, received_at, grouping, alert)
             VALUES (?, ?, ?, ?, ?, ?)",
            (to, identity(alert), Time(alert.starts_at), Time(now), Json(why), Json(alert)),
        )?;
        Ok(self.db.last_insert_rowid())
    }

    pub fn close_alert(&self, row: i64, ends_at: Timestamp, now: Timestamp) -> Result<()> {
        self.run("UPDATE alerts SET ends_at = ?, closed_at = ? WHERE id = ?", (Time(ends_at), Time(now), row))
    }

    pub fn alert(&self, row: i64) -> Result<Alert> {
        let mut statement = self.db.prepare_cached("SELECT alert FROM alerts WHERE id = ?")?;
        Ok(statement.query_row([row], |row| row.get(0).map(|Json(alert)| alert))?)
    }

    pub fn alerts(&self, of: IncidentId, limit: u32) -> Result<Vec<GroupedAlert>> {
        // The `+` spares SQLite planning the statement anew for each limit.
        let sql = "SELECT alert, ends_at, received_at, grouping FROM alerts WHERE incident = ? ORDER BY id LIMIT +?";
        let read = |row: &rusqlite::Row| {
            let (Json::<Alert>(mut alert), Time(received_at), Json(grouping)) =
                (row.get(0)?, row.get(2)?, row.get(3)?);
            if let Some(Time(ends_at)) = row.get(1)? {
                (alert.status, alert.ends_at) = (AlertStatus::Resolved, Some(ends_at));
            }
            Ok(GroupedAlert { alert, received_at, grouping })
        };
        blame(of, || self.rows(sql, (of, limit), read))
    }

    /// Moves all that `from` has gathered, and removes it.
    pub fn merge(&self, from: IncidentId, into: IncidentId, why: Grouping) -> Result<()> {
        self.run("UPDATE alerts SET incident = ?, grouping = ? WHERE incident = ?", (into, Json(why), from))?;
        self.run("UPDATE merged SET incident = ? WHERE incident = ?", (into, from))?;
        self.run("INSERT INTO merged VALUES (?, ?)", (from, into))?;
        self.move_links(from, into)?;
        self.remove(from)
    }
}

fn identity(alert: &Alert) -> String {
    format!("{:?} {}", alert.sender, alert.fingerprint)
}
