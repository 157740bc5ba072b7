//! The journal's files: making, opening, checkpointing and copying them.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{Connection, OpenFlags};

use super::{Error, Journal, Result};

const FILE: &str = "journal.db";
const LOG: &str = "journal.db-wal";
/// A journal is written under this name until it is whole, so that [`FILE`] is never without its tables.
const DRAFT: &str = "journal.draft";
/// An empty file, which says that this folder has had a journal.
const CREATED: &str = "journal.created";
/// How long a statement waits for another process's lock.
const BUSY_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
#[error("cannot {doing} the journal {}: {reason}", path.display())]
pub struct JournalError {
    doing: &'static str,
    path: PathBuf,
    reason: String,
}

impl JournalError {
    pub(super) fn new(doing: &'static str, dir: &Path, error: &Error) -> Self {
        Self { doing, path: path(dir), reason: error.to_string() }
    }
}

pub(crate) fn path(dir: &Path) -> PathBuf {
    dir.join(FILE)
}

/// Such a file cannot be copied while the server runs: see [`back_up_journal`].
pub fn is_journal_file(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b"journal.")
}

/// Writes the journal in `from`, as it stands at one moment, into the empty folder `to`. Its server may be running.
pub fn back_up_journal(from: &Path, to: &Path) -> Result<(), JournalError> {
    let copy = || {
        let journal = Journal::read_only(from)?;
        // First, so that a copy that is cut short is not taken for a new folder.
        create_private(&to.join(CREATED))?;
        write_whole(to, |draft| {
            // SQLite would read a relative path that begins with `file:` as a URI.
            let draft = std::path::absolute(draft)?;
            journal.run("VACUUM INTO CAST(? AS TEXT)", [draft.as_os_str().as_encoded_bytes()])
        })
    };
    copy().map_err(|error| JournalError::new("copy", from, &error))
}

impl Journal {
    pub fn open(dir: &Path) -> Result<Self> {
        if is_new(dir)? {
            write_whole(dir, |draft| {
                let journal = Self::on(Connection::open(draft)?)?;
                journal.db.execute_batch("PRAGMA auto_vacuum = FULL; PRAGMA journal_mode = MEMORY")?;
                journal.migrate()
            })?;
        }
        // SQLite would fall back to reading only, where we need to know why it cannot write.
        File::options().append(true).open(path(dir))?;
        let journal = Self::existing(Connection::open(path(dir))?)?;
        journal.db.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
             PRAGMA journal_size_limit = 16000000; PRAGMA secure_delete = ON;",
        )?;
        journal.migrate()?;
        // Neither is needed to take alerts, and both are tried again at the next start.
        if let Err(error) =
            create_private(&dir.join(CREATED)).map_err(Error::from).and_then(|_| journal.make_shrinkable(dir))
        {
            tracing::warn!("cannot finish setting up the journal: {error}");
        }
        Ok(journal)
    }

    /// One consistent view of the journal, which does not hold up its writer. It is not migrated: only the
    /// ledger reads the same in every format.
    pub fn snapshot(dir: &Path) -> Result<Self> {
        let journal = Self::read_only(dir)?;
        journal.begin()?;
        journal.format()?;
        Ok(journal)
    }

    fn read_only(dir: &Path) -> Result<Self> {
        if is_new(dir)? {
            return Err(io::Error::new(io::ErrorKind::NotFound, "there is none").into());
        }
        Self::existing(Connection::open_with_flags(path(dir), OpenFlags::SQLITE_OPEN_READ_ONLY)?)
    }

    fn existing(db: Connection) -> Result<Self> {
        db.busy_timeout(BUSY_TIMEOUT)?;
        let journal = Self::on(db)?;
        if journal.format()? == 0 { Err(Error::Emptied) } else { Ok(journal) }
    }

    /// A journal from 0.1.0 never gives space back, until it has been written anew once.
    fn make_shrinkable(&self, dir: &Path) -> Result<()> {
        if self.value::<u8>("PRAGMA auto_vacuum", [])? != Some(0) {
            return Ok(());
        }
        // The rewrite takes a copy of the whole journal, which may not fit in memory.
        self.db.pragma_update(None, "temp_store_directory", dir.to_string_lossy().as_ref())?;
        let rewritten = self.db.execute_batch("PRAGMA temp_store = FILE; PRAGMA auto_vacuum = FULL; VACUUM");
        self.db.execute_batch("PRAGMA temp_store = MEMORY; PRAGMA temp_store_directory = ''")?;
        Ok(rewritten?)
    }

    /// Moves what was committed from the log into the journal's own file, as far as readers allow.
    pub fn checkpoint(&self) -> Result<()> {
        self.value::<bool>("PRAGMA wal_checkpoint(PASSIVE)", []).map(drop)
    }

    /// Also empties the log, which still holds what was deleted. Returns false where a reader is in the way.
    pub fn erase_log(&self) -> Result<bool> {
        self.db.busy_timeout(Duration::ZERO)?;
        let is_busy = self.value::<bool>("PRAGMA wal_checkpoint(TRUNCATE)", []);
        self.db.busy_timeout(BUSY_TIMEOUT)?;
        Ok(is_busy? == Some(false))
    }
}

/// Whether the folder has never had a journal. An error where it has had one, and that is gone or empty.
pub(super) fn is_new(dir: &Path) -> Result<bool> {
    match fs::metadata(path(dir)) {
        Ok(file) if file.len() > 0 => Ok(false),
        // Found before SQLite opens it, since that would delete the log too.
        Ok(_) => Err(Error::Emptied),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
        Err(_) if dir.join(CREATED).exists() || dir.join(LOG).exists() => Err(Error::Emptied),
        Err(_) => Ok(true),
    }
}

/// `write` fills an empty file, which then becomes the folder's journal. A crash leaves all of it or none.
fn write_whole(dir: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let draft = dir.join(DRAFT);
    create_private(&draft)?;
    write(&draft)?;
    File::open(&draft)?.sync_all()?;
    fs::rename(draft, path(dir))?;
    Ok(File::open(dir)?.sync_all()?)
}

/// SQLite gives its other files the permissions of the journal.
fn create_private(path: &Path) -> io::Result<File> {
    File::options().create(true).write(true).truncate(true).mode(0o600).open(path)
}
