//! Incidents that cannot be read or written: telling which one it is, and the list of those set aside.
//!
//! Setting one aside writes to none of its own rows, which may be past writing.

use std::panic::{AssertUnwindSafe, catch_unwind};

use inquest_core::{Alert, format::clip};
use jiff::Timestamp;
use rusqlite::ErrorCode;

use super::{Error, IfSound, Journal, Json, Result, Time};
use crate::{Damage, Destination, IncidentId};

/// Of a title and of a reason, which may quote the damaged text.
const MAX_CHARS: usize = 160;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct SetAside {
    pub damage: Damage,
    pub at: Timestamp,
    /// Where people have been told of it.
    pub told: Vec<Destination>,
}

/// Puts a failure or a panic of `work` down to this incident, unless the disk or another incident is at fault.
pub(crate) fn blame<T>(incident: IncidentId, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let reason = match catch_unwind(AssertUnwindSafe(work)) {
        Ok(Err(Error::Sql(rusqlite::Error::FromSqlConversionFailure(_, _, cause)))) => cause.to_string(),
        Ok(Err(Error::Sql(error))) if is_about_data(&error) => error.to_string(),
        Ok(outcome) => return outcome,
        Err(_) => "an internal error: see the log".into(),
    };
    Err(Error::Damaged { incident, reason: one_line(&reason) })
}

/// It goes in the log, where a line break could forge an entry.
fn one_line(text: &str) -> String {
    clip(text, MAX_CHARS).replace(char::is_control, " ")
}

fn is_about_data(error: &rusqlite::Error) -> bool {
    use ErrorCode::{ConstraintViolation, DatabaseCorrupt, TooBig};
    error
        .sqlite_error_code()
        .is_none_or(|code| matches!(code, DatabaseCorrupt | TooBig | ConstraintViolation))
}

impl Journal {
    /// Names the incident from whatever of it can still be read.
    pub fn describe(&self, incident: IncidentId, reason: String) -> Damage {
        let by_record = self.record(incident).ok().flatten().map(|record| record.line.title);
        let by_alert = || Some(self.alerts(incident, 1).ok()?.pop()?.alert.name);
        Damage { incident, title: one_line(&by_record.or_else(by_alert).unwrap_or_default()), reason }
    }

    /// Returns whether that is news. One that was set aside before has failed again, as it was removed or its
    /// alerts were read: the removal is put off, and the alerts are given up.
    pub fn set_aside(&self, Damage { incident, title, reason }: &Damage, now: Timestamp) -> Result<bool> {
        let was_aside = self.is_set_aside(*incident)?;
        self.run(
            "INSERT INTO set_aside (incident, title, reason, at)
             SELECT id, ?2, ?3, ?4 FROM incidents INDEXED BY incidents_search WHERE id = ?1
             ON CONFLICT DO UPDATE SET at = ?4, stranded = stranded AND at = ?4",
            (incident, title, reason, Time(now)),
        )?;
        self.unlink(*incident)?;
        self.unqueue_sends(*incident)?;
        Ok(!was_aside && self.is_set_aside(*incident)?)
    }

    pub fn is_set_aside(&self, id: IncidentId) -> Result<bool> {
        Ok(self.value::<bool>("SELECT 1 FROM set_aside WHERE incident = ?", [id])?.is_some())
    }

    pub fn all_set_aside(&self) -> Result<Vec<SetAside>> {
        self.rows("SELECT incident, title, reason, at, told FROM set_aside ORDER BY incident", [], |row| {
            let (IfSound(title), IfSound(reason), IfSound(at), IfSound(told)) =
                (row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?);
            Ok(SetAside {
                damage: Damage {
                    incident: row.get(0)?,
                    title: title.unwrap_or_default(),
                    reason: reason.unwrap_or_default(),
                },
                at: at.map(|Time(at)| at).unwrap_or_default(),
                told: told.map(|Json(told)| told).unwrap_or_default(),
            })
        })
    }

    pub fn note_told(&self, id: IncidentId, to: &Destination) -> Result<()> {
        let sql = "UPDATE set_aside SET told = json_insert(iif(json_valid(told), told, '[]'), '$[#]', ?) WHERE incident = ?";
        self.run(sql, (to.to_string(), id))
    }

    /// The readable alerts that still fire in one incident that was set aside. Each is given only once.
    ///
    /// One that has been in two such incidents may be what damages them, and is left to its sender to repeat.
    pub fn take_stranded_alerts(&self) -> Result<Vec<Alert>> {
        let sql = "SELECT incident FROM set_aside WHERE stranded ORDER BY incident LIMIT 1";
        let Some(id) = self.value::<IncidentId>(sql, [])? else { return Ok(Vec::new()) };
        self.run("UPDATE set_aside SET stranded = 0 WHERE incident = ?", [id])?;
        let sql = "SELECT alert FROM alerts AS own WHERE incident = ? AND closed_at IS NULL AND NOT EXISTS (
                       SELECT 1 FROM alerts JOIN set_aside USING (incident)
                       WHERE identity = own.identity AND starts_at = own.starts_at AND id < own.id)
                   ORDER BY id";
        let alerts = blame(id, || self.rows(sql, [id], |row| row.get(0).map(|IfSound(alert)| alert)))?;
        Ok(alerts.into_iter().flatten().map(|Json(alert)| alert).collect())
    }
}
