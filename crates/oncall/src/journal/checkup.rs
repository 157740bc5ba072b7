//! Reads the whole journal, for `inquest doctor`. The server finds damage only in what it happens to read.

use std::path::Path;

use serde::de::IgnoredAny;

use super::{Error, FORMAT, Journal, JournalError, Json, Result, blame, file::is_new};
use crate::{Damage, IncidentId};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Checkup {
    pub incidents: usize,
    /// Whether or not the server has set them aside yet.
    pub damaged: Vec<Damage>,
    /// The first fault that SQLite finds in the file's own structure.
    pub broken_file: Option<String>,
}

/// It can run beside the server. A folder that has no journal yet is sound.
pub fn check_journal(dir: &Path) -> Result<Checkup, JournalError> {
    let check = || if is_new(dir)? { Ok(Checkup::default()) } else { Journal::snapshot(dir)?.checkup() };
    check().map_err(|error| JournalError::new("read", dir, &error))
}

impl Journal {
    fn checkup(&self) -> Result<Checkup> {
        let is_migrated = self.format()? == FORMAT;
        let set_aside = if is_migrated { self.all_set_aside()? } else { Vec::new() };
        let mut damaged: Vec<_> = set_aside.into_iter().map(|aside| aside.damage).collect();
        let ids = self.rows("SELECT id FROM incidents ORDER BY id", [], |row| row.get(0))?;
        for id in &ids {
            match if is_migrated { self.read_whole(*id) } else { self.read_unmigrated(*id) } {
                Err(Error::Damaged { incident, reason }) => damaged.push(self.describe(incident, reason)),
                outcome => outcome?,
            }
        }
        let broken_file = self.value("PRAGMA quick_check(1)", [])?.filter(|verdict: &String| verdict != "ok");
        Ok(Checkup { incidents: ids.len(), damaged, broken_file })
    }

    fn read_whole(&self, id: IncidentId) -> Result<()> {
        self.record(id)?.map_or(Ok(()), |record| self.incident(&record, u32::MAX).map(drop))
    }

    /// Its record has an older shape, of which we can only check that it is JSON.
    fn read_unmigrated(&self, id: IncidentId) -> Result<()> {
        blame(id, || self.value::<Json<IgnoredAny>>("SELECT record FROM incidents WHERE id = ?", [id]))?;
        self.report(id).map(drop)
    }
}
