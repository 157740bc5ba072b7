//! The SQLite journal. All SQL is here, and none of it decides anything.

mod alerts;
mod incidents;
mod ledger;
mod links;
mod migration;

use std::{
    fs::File,
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

pub(crate) use incidents::{Backlog, Queue};
use jiff::Timestamp;
pub(crate) use ledger::Entry;
pub use ledger::{LedgerError, Verified, verify_ledger};
pub use links::Grouping;
pub(crate) use links::Link;
use rusqlite::{
    Connection, ErrorCode, OpenFlags, OptionalExtension, Params, Row, ToSql,
    types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef},
};
use serde::{Serialize, de::DeserializeOwned};

use self::migration::FORMAT;
use crate::IncidentId;

const FILE: &str = "journal.db";

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it has format {0}, and this Inquest reads format {FORMAT}: upgrade Inquest")]
    Format(u32),
}

impl Error {
    /// Whether the disk is at fault, and not the file or the settings.
    pub fn is_disk(&self) -> bool {
        use io::ErrorKind::{QuotaExceeded, ReadOnlyFilesystem, StorageFull};
        match self {
            Self::Sql(error) => {
                matches!(error.sqlite_error_code(), Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure))
            }
            Self::Io(error) => matches!(error.kind(), StorageFull | QuotaExceeded | ReadOnlyFilesystem),
            Self::Format(_) => false,
        }
    }
}

/// Something that spans incidents, of which the journal keeps the last time.
pub(crate) enum Mark<'a> {
    LookAtInquest,
    Ran { command: &'a str },
}

pub(crate) struct Journal {
    db: Connection,
}

pub(crate) fn path(dir: &Path) -> PathBuf {
    dir.join(FILE)
}

impl Journal {
    pub fn open(dir: &Path) -> Result<Self> {
        // SQLite gives its other files the permissions of this one.
        File::options().create(true).append(true).mode(0o600).open(path(dir))?;
        let db = Connection::open(path(dir))?;
        db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
             PRAGMA journal_size_limit = 16000000;",
        )?;
        Self::prepare(db)
    }

    #[cfg(test)]
    pub fn in_memory() -> Self {
        Self::prepare(Connection::open_in_memory().unwrap()).unwrap()
    }

    #[cfg(test)]
    pub fn connection(&self) -> &Connection {
        &self.db
    }

    fn prepare(db: Connection) -> Result<Self> {
        db.set_prepared_statement_cache_capacity(64);
        let journal = Self { db };
        journal.migrate()?;
        Ok(journal)
    }

    /// One consistent view of the journal, which does not hold up its writer. It is not migrated: only the
    /// ledger reads the same in every format.
    pub fn snapshot(dir: &Path) -> Result<Self> {
        let journal = Self { db: Connection::open_with_flags(path(dir), OpenFlags::SQLITE_OPEN_READ_ONLY)? };
        journal.begin()?;
        journal.format()?;
        Ok(journal)
    }

    fn format(&self) -> Result<u32> {
        match self.db.query_row("PRAGMA user_version", [], |row| row.get(0))? {
            format if format > FORMAT => Err(Error::Format(format)),
            format => Ok(format),
        }
    }

    pub fn begin(&self) -> Result<()> {
        self.run("BEGIN", [])
    }

    pub fn commit(&self) -> Result<()> {
        self.run("COMMIT", [])
    }

    pub fn roll_back(&self) -> Result<()> {
        // Some failures roll back by themselves.
        if self.db.is_autocommit() { Ok(()) } else { self.run("ROLLBACK", []) }
    }

    /// Writes `bytes` that nobody reads, to learn whether the disk takes them.
    pub fn probe(&self, bytes: u32) -> Result<()> {
        self.run("INSERT OR REPLACE INTO marks VALUES ('probe', randomblob(?))", [bytes])
    }

    pub fn mark(&self, mark: Mark, at: Timestamp) -> Result<()> {
        self.run("INSERT OR REPLACE INTO marks VALUES (?, ?)", (mark.name(), Time(at)))
    }

    pub fn marked(&self, mark: Mark) -> Result<Option<Timestamp>> {
        let at = self.value("SELECT value FROM marks WHERE name = ?", [mark.name()])?;
        Ok(at.map(|Time(at)| at))
    }

    fn run(&self, sql: &str, params: impl Params) -> Result<()> {
        self.db.prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    /// The first column of the first row.
    fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.db.prepare_cached(sql)?.query_row(params, |row| row.get(0)).optional()?)
    }

    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.db.prepare_cached(sql)?.query_map(params, read)?.collect::<rusqlite::Result<_>>()?)
    }
}

impl Mark<'_> {
    fn name(&self) -> String {
        match self {
            Self::LookAtInquest => "look at inquest".into(),
            Self::Ran { command } => format!("ran {command}"),
        }
    }
}

struct Json<T>(T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        let text = serde_json::to_string(&self.0);
        text.map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?.to_sql(to)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

struct Time(Timestamp);

impl ToSql for Time {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.0.as_microsecond().to_sql(to)
    }
}

impl FromSql for Time {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Timestamp::from_microsecond(value.as_i64()?).map(Self).map_err(FromSqlError::other)
    }
}

impl ToSql for IncidentId {
    fn to_sql(&self, to: Assign) -> rusqlite::Result<()> {
        self.0.to_sql(to)
    }
}

impl FromSql for IncidentId {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        value.as_i64().map(Self)
    }
}
