//! The ledger: a hash chain of every query, verdict, approval and action.
//!
//! An entry's hash is SHA-256 over the hash before it, its time and its text, joined by newlines.

use std::{fmt, path::Path};

use inquest_core::{Asked, EvidenceId, Outcome, Recovery, TimeRange, Verdict};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Error, IfSound, Journal, Result, Time};
use crate::{Feedback, Grouping, IncidentId, ProposalId, Receipt, Run};

/// Old entries go in batches, since each removal is itself an entry.
const PRUNE_EVERY: SignedDuration = SignedDuration::from_hours(24);

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Entry<'a> {
    Opened { alert: &'a str, fingerprint: &'a str },
    Merged { into: IncidentId, why: Grouping },
    Resolved,
    Reopened { alert: &'a str, fingerprint: &'a str },
    Requested { by: &'a str },
    SetAside { reason: &'a str },
    Query { evidence: EvidenceId, source: &'a str, query: &'a Asked, range: TimeRange, result_sha256: String },
    Verdict { claim: &'a str, verdict: Verdict, reason: &'a str },
    Concluded { outcome: Outcome, summary: &'a str },
    Proposed { proposal: &'a ProposalId, command: &'a str },
    Approved { proposal: &'a ProposalId, by: &'a str },
    Rejected { proposal: &'a ProposalId, by: &'a str },
    Ran { proposal: &'a ProposalId, run: &'a Run },
    Measured { proposal: &'a ProposalId, recovery: &'a Recovery },
    Delivery { receipt: &'a Receipt },
    Feedback { feedback: &'a Feedback },
}

/// Says where the chain starts once retention has removed its beginning.
#[derive(Default, Serialize, Deserialize)]
struct Pruned {
    pruned_through: i64,
    hash: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Verified {
    pub entries: u64,
    /// Empty while there is no entry.
    pub head: String,
}

#[derive(Debug, thiserror::Error)]
pub enum LedgerError {
    #[error("cannot read the journal {path}: {reason}")]
    Unreadable { path: String, reason: String },
    #[error("ledger entry {0} was edited or moved")]
    Altered(i64),
    #[error("ledger entry {0} was removed")]
    Removed(i64),
    #[error(
        "no ledger entry has the hash {0}: the ledger was cut or rewritten, or that entry is past retention"
    )]
    HeadNotFound(String),
}

/// `head` is a hash that was kept elsewhere, such as in a published report, or its first 12 or more digits.
pub fn verify_ledger(dir: &Path, head: Option<&str>) -> Result<Verified, LedgerError> {
    Journal::snapshot(dir).and_then(|journal| journal.verify(head)).unwrap_or_else(|error| {
        Err(LedgerError::Unreadable {
            path: super::path(dir).display().to_string(),
            reason: error.to_string(),
        })
    })
}

impl Journal {
    /// Returns the new head.
    pub fn append(&self, incident: IncidentId, entry: Entry, now: Timestamp) -> Result<String> {
        #[derive(Serialize)]
        struct About<'a> {
            incident: IncidentId,
            #[serde(flatten)]
            entry: Entry<'a>,
        }
        self.append_text(&json(&About { incident, entry }), now)
    }

    fn append_text(&self, entry: &str, now: Timestamp) -> Result<String> {
        let head = self.value("SELECT hash FROM ledger ORDER BY seq DESC LIMIT 1", [])?;
        let head: String = head.and_then(|IfSound(head)| head).unwrap_or_default();
        let hash = chain(&head, now.as_microsecond(), entry);
        self.run("INSERT INTO ledger (at, entry, hash) VALUES (?, ?, ?)", (Time(now), entry, &hash))?;
        Ok(hash)
    }

    /// Removes some of the entries from before `cutoff`, and only ever from the chain's beginning.
    /// Returns whether it removed any.
    pub fn prune_ledger(&self, cutoff: Timestamp, now: Timestamp) -> Result<bool> {
        let is_recent = |IfSound(at), since| at.is_some_and(|Time(at)| at >= since);
        let first = self.value("SELECT at FROM ledger ORDER BY seq LIMIT 1", [])?;
        if first.is_none_or(|at| is_recent(at, cutoff.checked_sub(PRUNE_EVERY).unwrap_or(cutoff))) {
            return Ok(false);
        }
        let oldest = self.rows("SELECT at, seq, hash FROM ledger ORDER BY seq LIMIT 1000", [], |row| {
            let hash = row.get::<_, IfSound<_>>(2)?.0.unwrap_or_default();
            Ok((is_recent(row.get(0)?, cutoff), Pruned { pruned_through: row.get(1)?, hash }))
        })?;
        let Some((_, pruned)) = oldest.into_iter().take_while(|(is_recent, _)| !is_recent).last() else {
            return Ok(false);
        };
        self.append_text(&json(&pruned), now)?;
        self.run("DELETE FROM ledger WHERE seq <= ?", [pruned.pruned_through])?;
        Ok(true)
    }

    pub fn verify(&self, head: Option<&str>) -> Result<Result<Verified, LedgerError>, Error> {
        let sql =
            r#"SELECT entry FROM ledger WHERE entry GLOB '{"pruned_through"*' ORDER BY seq DESC LIMIT 1"#;
        let pruned = self.value::<String>(sql, [])?.and_then(|entry| serde_json::from_str(&entry).ok());
        let Pruned { pruned_through, mut hash } = pruned.unwrap_or_default();
        let mut missing_head = head;
        let mut expected = pruned_through + 1;

        let mut statement = self.db.prepare_cached("SELECT seq, at, entry, hash FROM ledger ORDER BY seq")?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            if row.get::<_, i64>(0)? != expected {
                return Ok(Err(LedgerError::Removed(expected)));
            }
            let (IfSound::<String>(entry), IfSound::<String>(stored)) = (row.get(2)?, row.get(3)?);
            hash = chain(&hash, row.get(1)?, &entry.unwrap_or_default());
            if stored.as_ref() != Some(&hash) {
                return Ok(Err(LedgerError::Altered(expected)));
            }
            missing_head.take_if(|head| head.len() >= 12 && hash.starts_with(*head));
            expected += 1;
        }

        let written = self.value::<i64>("SELECT seq FROM sqlite_sequence WHERE name = 'ledger'", [])?;
        Ok(match missing_head {
            _ if written.is_some_and(|written| written >= expected) => Err(LedgerError::Removed(expected)),
            Some(head) => Err(LedgerError::HeadNotFound(head.to_owned())),
            None => Ok(Verified { entries: (expected - 1 - pruned_through).unsigned_abs(), head: hash }),
        })
    }
}

fn chain(before: &str, at: i64, entry: &str) -> String {
    hex::encode(Sha256::digest(format!("{before}\n{at}\n{entry}")))
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our own types have only text for keys")
}

impl fmt::Display for Verified {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.entries {
            0 => out.write_str("the ledger is empty"),
            entries => write!(out, "the ledger is intact: {entries} entries, head {}", self.head),
        }
    }
}
