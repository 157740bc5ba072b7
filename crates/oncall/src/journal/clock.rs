//! The journal's note of the time, and what must move when the clock is set back.

use jiff::Timestamp;

use super::{IfSound, Journal, Json, Result, Time};
use crate::{IncidentId, state::Clock};

impl Journal {
    pub fn clock(&self) -> Result<Option<Clock>> {
        let stored = self.value("SELECT value FROM marks WHERE name = 'clock'", [])?;
        Ok(stored.and_then(|IfSound(clock)| clock).map(|Json(clock)| clock))
    }

    pub fn save_clock(&self, clock: &Clock) -> Result<()> {
        self.run("INSERT OR REPLACE INTO marks VALUES ('clock', ?)", [Json(clock)])
    }

    pub fn last_entry_at(&self) -> Result<Option<Timestamp>> {
        let last = self.value("SELECT at FROM ledger ORDER BY seq DESC LIMIT 1", [])?;
        Ok(last.and_then(|IfSound(at)| at).map(|Time(at)| at))
    }

    /// The incidents for which something is due later, or under way.
    pub fn unsettled(&self) -> Result<Vec<IncidentId>> {
        let sql =
            "SELECT id FROM incidents WHERE look_at IS NOT NULL OR timer_at IS NOT NULL OR waiting OR busy";
        self.rows(sql, [], |row| row.get(0))
    }

    /// Nothing can have last happened later than now.
    pub fn limit_marks(&self, now: Timestamp) -> Result<()> {
        self.run("UPDATE marks SET value = ?1 WHERE typeof(value) = 'integer' AND value > ?1", [Time(now)])
    }
}
