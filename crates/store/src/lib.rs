//! The embedded OTLP store: telemetry in from files, HTTP and gRPC, and the query vocabulary out over MCP.
//!
//! Invariant: a request is stored whole or not at all, every record left out is counted, and an answer
//! depends on what was stored, never on the order it came in. It knows nothing of alerts or analysis.

mod dictionary;
mod disk;
mod files;
mod loss;
mod mcp;
mod otlp;
mod query;
mod receiver;
mod repeats;
mod segment;
mod shelf;
mod value;

use std::{
    io,
    num::NonZeroU32,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
};

use inquest_core::{Observation, Query, TimeRange};
use jiff::Timestamp;
use serde::Deserialize;

pub use self::{files::Loaded, receiver::refusal, shelf::Usage};
use self::{
    otlp::{Encoding, Malformed, Rejected},
    query::Snapshot,
    shelf::{Request, Shelf},
};

/// Caps on received telemetry. Past any of the first three, what arrived first goes first.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub max_memory_mb: NonZeroU32,
    pub max_disk_mb: NonZeroU32,
    /// Since arrival, so that an old incident can be sent again.
    pub max_age_hours: NonZeroU32,
    /// With less than this free, telemetry is kept in memory only, and the disk is left to the journal.
    pub min_free_disk_mb: u32,
}

impl Default for Config {
    fn default() -> Self {
        let cap = |value| NonZeroU32::new(value).expect("the defaults are not zero");
        // An investigation compares with the same time a day earlier.
        Self {
            max_memory_mb: cap(1024),
            max_disk_mb: cap(2048),
            max_age_hours: cap(48),
            min_free_disk_mb: 512,
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {error}", path.display())]
    Io { path: PathBuf, error: io::Error },
    #[error("{}: {reason}", path.display())]
    BadFile { path: PathBuf, reason: String },
}

impl Error {
    fn at(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Io { path: path.to_owned(), error }
    }
}

/// Clones share the data. The methods that read or write it block.
#[derive(Clone)]
pub struct Store {
    shelf: Arc<Mutex<Shelf>>,
}

impl Store {
    pub fn in_memory() -> Self {
        Self { shelf: Arc::new(Mutex::new(Shelf::in_memory(Config::default()))) }
    }

    /// Keeps what it receives in `folder`, which is its own, and reads back what is there.
    pub fn open(folder: &Path, config: Config) -> Result<Self, Error> {
        Ok(Self { shelf: Arc::new(Mutex::new(Shelf::open(folder, config, now())?)) })
    }

    /// Reads files and folders into memory: all of them or, on an error, none. The caps do not apply.
    pub fn load(&self, paths: &[PathBuf]) -> Result<Loaded, Error> {
        let (segments, loaded) = files::load(paths)?;
        lock(&self.shelf).keep(segments);
        Ok(loaded)
    }

    /// Nothing is redacted.
    pub fn ask(&self, range: TimeRange, query: &Query) -> Observation {
        self.snapshot().ask(range, query)
    }

    /// Writes the range as `{traces,logs,metrics}.otlp.jsonl.gz`, unredacted and private to their owner.
    pub fn export(&self, range: TimeRange, folder: &Path) -> Result<(), Error> {
        files::export(&self.snapshot().segments, range.into(), folder)
    }

    pub fn usage(&self) -> Usage {
        lock(&self.shelf).usage(now())
    }

    fn snapshot(&self) -> Snapshot {
        lock(&self.shelf).snapshot(now())
    }

    fn receive(&self, body: &[u8], encoding: Encoding) -> Result<Rejected, Malformed> {
        let persistent = lock(&self.shelf).is_persistent();
        let request = Request::new(body, encoding, now());
        // Outside the lock, so that other requests are decoded meanwhile.
        let frame = persistent.then(|| disk::frame(&request));
        lock(&self.shelf).receive(&request, frame)
    }
}

fn now() -> i64 {
    segment::nanos(Timestamp::now())
}

/// A panic elsewhere must not stop telemetry from being read.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` once a core, on a few at most: past that, decoding waits for reading.
fn on_each_core<T: Send>(work: impl Fn() -> T + Sync) -> Vec<T> {
    let cores = thread::available_parallelism().map_or(1, usize::from).min(4);
    thread::scope(|scope| {
        let helpers: Vec<_> = (1..cores).map(|_| scope.spawn(&work)).collect();
        let own = work();
        helpers
            .into_iter()
            .map(|helper| helper.join().expect("decoding does not panic"))
            .chain([own])
            .collect()
    })
}
