//! The SQLite journal. All SQL is here, and none of it decides anything.

mod alerts;
mod checkup;
mod clock;
mod damage;
mod file;
mod incidents;
mod ledger;
mod links;
mod migration;

use std::io;

pub(crate) use alerts::Episode;
pub use checkup::{Checkup, check_journal};
pub(crate) use damage::{SetAside, blame};
pub(crate) use file::path;
pub use file::{JournalError, back_up_journal, is_journal_file};
pub(crate) use incidents::{Backlog, Queue};
use jiff::Timestamp;
pub(crate) use ledger::Entry;
pub use ledger::{LedgerError, Verified, verify_ledger};
pub use links::Grouping;
pub(crate) use links::Link;
use rusqlite::{
    Connection, ErrorCode, OptionalExtension, Params, Row, ToSql,
    types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef},
};
use serde::{Serialize, de::DeserializeOwned};

use self::migration::FORMAT;
use crate::IncidentId;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Sql(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it has format {0}, and this Inquest reads format {FORMAT}: upgrade Inquest")]
    Format(u32),
    #[error(
        "it is empty or gone, though this folder had one: restore a folder that `inquest backup` wrote or, to \
         start with no incidents, delete the files named journal.*"
    )]
    Emptied,
    #[error("incident {incident} is damaged: {reason}")]
    Damaged { incident: IncidentId, reason: String },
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
            Self::Format(_) | Self::Emptied | Self::Damaged { .. } => false,
        }
    }
}

/// Something that spans incidents, of which the journal keeps the last time.
pub(crate) enum Mark<'a> {
    LookAtInquest,
    SourceReturned,
    Ran { command: &'a str },
}

pub(crate) struct Journal {
    db: Connection,
}

impl Journal {
    #[cfg(test)]
    pub fn in_memory() -> Self {
        let journal = Self::on(Connection::open_in_memory().unwrap()).unwrap();
        journal.migrate().unwrap();
        journal
    }

    #[cfg(test)]
    pub fn connection(&self) -> &Connection {
        &self.db
    }

    fn on(db: Connection) -> Result<Self> {
        db.set_prepared_statement_cache_capacity(96);
        // A container may have no temporary folder.
        db.pragma_update(None, "temp_store", "MEMORY")?;
        Ok(Self { db })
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
        Ok(self
            .value("SELECT value FROM marks WHERE name = ?", [mark.name()])?
            .and_then(|IfSound(at)| at.map(|Time(at)| at)))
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
            Self::SourceReturned => "source returned".into(),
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

/// Nothing where the value is null or damaged. For what all incidents share, which cannot be set aside.
struct IfSound<T>(Option<T>);

impl<T: FromSql> FromSql for IfSound<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        Ok(Self(T::column_result(value).ok()))
    }
}
