//! The index by which related alerts find a firing incident. A link holds only in its own scope and time.

use std::fmt;

use jiff::SignedDuration;
use rusqlite::{ToSql, types::Assign};
use serde::{Deserialize, Serialize};

use super::{Journal, Json, Result, Time};
use crate::{IncidentId, Line};

/// Why an alert is in its incident.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    Opened,
    SameService,
    SameEntity,
    SameRule,
    DependsOnCause,
    SameCause,
    Storm,
    FiredAgain,
}

impl fmt::Display for Grouping {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Opened => "It opened the incident: nothing related was firing.",
            Self::SameService => "Another alert on its service began at about the same time.",
            Self::SameEntity => "Another alert on the same thing began at about the same time.",
            Self::SameRule => {
                "It names nothing in particular, and the same rule fired at about the same time."
            }
            Self::DependsOnCause => "It is about the cause found here, or something that calls it.",
            Self::SameCause => "Its own investigation found the same cause.",
            Self::Storm => "The same rule fired on many things at once.",
            Self::FiredAgain => "It fired again soon after it had resolved here.",
        })
    }
}

/// What a link's name is. The numbers are stored.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Link {
    /// An entity that has an alert in the incident.
    Entity = 0,
    /// A rule that fired with no entity.
    BareRule = 1,
    /// The rule that opened the incident.
    Opener = 2,
    /// A rule whose storm the incident gathers.
    Storm = 3,
    /// The cause that its report names.
    Cause = 4,
    /// An entity that depends on that cause.
    Explained = 5,
    /// A sender's group whose cut alerts hold the incident open, in any scope and at any time.
    CutGroup = 6,
}

impl ToSql for Link {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        (*self as u8).to_sql(to)
    }
}

impl Journal {
    pub fn link(&self, line: &Line, kind: Link, name: &str) -> Result<()> {
        let values = (kind, Json((name, &line.scope)), Time(line.started_at), line.id);
        self.run("INSERT OR IGNORE INTO links VALUES (?, ?, ?, ?)", values)
    }

    /// Up to `limit` other incidents with this link, in the line's scope, that began within `window` of it.
    pub fn linked(
        &self,
        line: &Line,
        (kind, name): (Link, &str),
        window: SignedDuration,
        limit: u32,
    ) -> Result<Vec<IncidentId>> {
        let sql = "SELECT incident FROM links
                   WHERE kind = ?1 AND name = ?2 AND at BETWEEN ?3 - ?4 AND ?3 + ?4 AND incident != ?5
                   ORDER BY at, incident LIMIT +?6";
        let reach = window.as_micros() as i64;
        let values = (kind, Json((name, &line.scope)), Time(line.started_at), reach, line.id, limit);
        self.rows(sql, values, |row| row.get(0))
    }

    pub fn link_cut_group(&self, id: IncidentId, group: &str) -> Result<()> {
        self.run("INSERT OR IGNORE INTO links VALUES (?, ?, 0, ?)", (Link::CutGroup, group, id))
    }

    pub fn held_open_by(&self, group: &str) -> Result<Vec<IncidentId>> {
        let sql = "SELECT incident FROM links WHERE kind = ? AND name = ? ORDER BY incident";
        self.rows(sql, (Link::CutGroup, group), |row| row.get(0))
    }

    /// Drops what an earlier report said.
    pub fn unlink_cause(&self, id: IncidentId) -> Result<()> {
        self.run(
            "DELETE FROM links WHERE incident = ? AND kind IN (?, ?)",
            (id, Link::Cause, Link::Explained),
        )
    }

    pub(super) fn unlink(&self, id: IncidentId) -> Result<()> {
        self.run("DELETE FROM links WHERE incident = ?", [id])
    }

    pub(super) fn move_links(&self, from: IncidentId, into: IncidentId) -> Result<()> {
        let sql = "UPDATE OR IGNORE links SET incident = ? WHERE incident = ? AND kind != ?";
        self.run(sql, (into, from, Link::Opener))
    }
}
