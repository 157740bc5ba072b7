//! Damage to the journal's rows, and what the checks need to know of it, read around the engine.

use inquest_core::Alert;
use rusqlite::Params;

use super::events::Row;
use crate::{IncidentId, journal::Journal};

/// Puts a control character, which is valid nowhere in JSON, in place of one of the row's.
pub fn inflict(journal: &Journal, id: IncidentId, row: Row, byte: u32) {
    let (table, column, which) = match row {
        Row::Record => ("incidents", "record", "id = ?1"),
        Row::Report => ("reports", "report", "incident = ?1"),
        Row::Alert => ("alerts", "alert", "id = (SELECT max(id) FROM alerts WHERE incident = ?1)"),
    };
    let at = format!("?2 % length({column})");
    let sql = format!(
        "UPDATE {table} SET {column} = substr({column}, 1, {at}) || char(1) || substr({column}, {at} + 2) WHERE {which}"
    );
    journal.connection().prepare_cached(&sql).unwrap().execute((id, byte)).unwrap();
}

pub fn is_stored(journal: &Journal, id: IncidentId) -> bool {
    exists(journal, "SELECT 1 FROM incidents WHERE id = ?", [id])
}

pub fn has_stranded_alerts(journal: &Journal) -> bool {
    exists(journal, "SELECT 1 FROM set_aside WHERE stranded", [])
}

/// Whether a firing alert may rightly stay in an incident that is set aside: it is unreadable, or has moved once.
pub fn may_stay_behind(journal: &Journal, alert: &Alert, id: IncidentId) -> bool {
    let sql = "SELECT 1 FROM alerts JOIN set_aside USING (incident)
               WHERE identity = ?1 AND starts_at = ?2 GROUP BY identity HAVING count(*) > 1
               OR max(incident = ?3 AND instr(alert, char(1)))";
    let identity = format!("{:?} {}", alert.sender, alert.fingerprint);
    exists(journal, sql, (identity, alert.starts_at.as_microsecond(), id))
}

fn exists(journal: &Journal, sql: &str, params: impl Params) -> bool {
    journal.connection().prepare_cached(sql).unwrap().exists(params).unwrap()
}
