//! The embedded OTLP store: telemetry in from files, HTTP and gRPC, and the query vocabulary out over MCP.
//!
//! Invariant: a request is stored whole or not at all, every record left out is counted, and an answer
//! depends on what was stored, never on the order it came in. It knows nothing of alerts or analysis.

mod dictionary;
mod files;
mod mcp;
mod otlp;
mod query;
mod segment;
mod value;

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use inquest_core::{Observation, Query, TimeRange};

pub use self::files::Loaded;
use self::{query::Snapshot, segment::Segment};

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

/// Clones share the data.
#[derive(Clone)]
pub struct Store {
    loaded: Arc<Mutex<Vec<Arc<Segment>>>>,
}

impl Store {
    pub fn in_memory() -> Self {
        Self { loaded: Arc::default() }
    }

    /// Reads files and folders into memory: all of them or, on an error, none. It blocks.
    pub fn load(&self, paths: &[PathBuf]) -> Result<Loaded, Error> {
        let (segments, loaded) = files::load(paths)?;
        lock(&self.loaded).extend(segments.into_iter().map(Arc::new));
        Ok(loaded)
    }

    /// It blocks, and nothing is redacted.
    pub fn ask(&self, range: TimeRange, query: &Query) -> Observation {
        let segments = lock(&self.loaded).clone();
        Snapshot { segments, dropped: Default::default() }.ask(range, query)
    }
}

/// A panic elsewhere must not stop telemetry from being read.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Past a few threads, decoding waits for reading.
fn workers() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from).min(4)
}
