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

/// An alert's identity and start, as the journal keeps them.
pub type Episode = (String, i64);

pub fn episodes(journal: &Journal, id: IncidentId) -> Vec<Episode> {
    let sql = "SELECT identity, starts_at FROM alerts WHERE incident = ?";
    let mut select = journal.connection().prepare_cached(sql).unwrap();
    select.query_map([id], |row| row.try_into()).unwrap().map(Result::unwrap).collect()
}

/// Whether a firing alert may rightly stay in an incident that is set aside: it is unreadable, or has moved once.
/// `set_aside` are the episodes of all such incidents, since retention may have removed the first by now.
pub fn may_stay_behind(journal: &Journal, alert: &Alert, id: IncidentId, set_aside: &[Episode]) -> bool {
    let episode = (format!("{:?} {}", alert.sender, alert.fingerprint), alert.starts_at.as_microsecond());
    let sql = "SELECT 1 FROM alerts WHERE identity = ? AND starts_at = ? AND incident = ? AND instr(alert, char(1))";
    set_aside.iter().filter(|its| **its == episode).count() > 1
        || exists(journal, sql, (episode.0, episode.1, id))
}

fn exists(journal: &Journal, sql: &str, params: impl Params) -> bool {
    journal.connection().prepare_cached(sql).unwrap().exists(params).unwrap()
}
