//! The embedded OTLP store: telemetry in from files, HTTP and gRPC, and the query vocabulary out over MCP.
//!
//! Invariant: a request is stored whole or not at all, every record left out is counted, and an answer
//! depends on what was stored, never on the order it came in. It knows nothing of alerts or analysis.

mod clock;
mod config;
mod dictionary;
mod disk;
mod files;
mod frames;
mod loss;
mod mcp;
mod memory;
mod otlp;
mod query;
mod receiver;
mod repeats;
mod rollup;
mod segment;
mod segments;
mod slot;
mod spool;
mod time;
mod usage;
mod value;
mod workers;

use std::{
    io,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock},
};

use inquest_core::{Observation, Query, TimeRange};
use jiff::Timestamp;
use tokio::sync::Semaphore;

pub use self::{config::Config, files::Loaded, otlp::Encoding, receiver::refusal, usage::Usage};
use self::{
    config::USUAL_BODY_BYTES,
    disk::Folder,
    frames::{Frame, Request},
    otlp::Rejected,
    query::Snapshot,
    receiver::Refusal,
    segments::Segments,
    spool::Spool,
    workers::Workers,
};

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
pub struct Store(Arc<Shared>);

struct Shared {
    config: Config,
    is_persistent: bool,
    segments: Mutex<Segments>,
    /// Queries share it, and a large request waits for it alone. A query keeps its segments alive, so what
    /// the request pushes out would otherwise stay in memory.
    reading: RwLock<()>,
    spool: Arc<Spool>,
    /// A permit for each byte of the bodies that are being decoded.
    decoding_room: Arc<Semaphore>,
    decoders: Workers,
    queries: Workers,
}

impl Store {
    pub fn in_memory() -> Self {
        Self::new(Config::default(), None, Segments::in_memory(Config::default()))
    }

    /// Keeps what it receives in `folder`, which is its own, and reads back what is there.
    pub fn open(folder: &Path, config: Config) -> Result<Self, Error> {
        let folder = Arc::new(Folder::open(folder, config.min_free_bytes())?);
        Ok(Self::new(config, Some(folder.clone()), Segments::open(folder, config, now())?))
    }

    fn new(config: Config, folder: Option<Arc<Folder>>, segments: Segments) -> Self {
        Self(Arc::new(Shared {
            config,
            is_persistent: folder.is_some(),
            segments: Mutex::new(segments),
            reading: RwLock::default(),
            spool: Spool::new(folder, config.upload_bytes()),
            decoding_room: Arc::new(Semaphore::new(config.decoding_bytes())),
            decoders: Workers::default(),
            queries: Workers::default(),
        }))
    }

    /// Reads files and folders into memory: all of them or, on an error, none. The caps do not apply.
    pub fn load(&self, paths: &[PathBuf]) -> Result<Loaded, Error> {
        let (segments, loaded) = files::load(paths)?;
        lock(&self.0.segments).keep(segments);
        Ok(loaded)
    }

    /// Nothing is redacted.
    pub fn ask(&self, range: TimeRange, query: &Query) -> Observation {
        let _reading = self.0.reading.read();
        self.snapshot().ask(range, query)
    }

    /// Writes the range as `{traces,logs,metrics}.otlp.jsonl.gz`, unredacted and private to their owner.
    pub fn export(&self, range: TimeRange, folder: &Path) -> Result<(), Error> {
        files::export(self.snapshot().segments, range.into(), folder)
    }

    pub fn usage(&self) -> Usage {
        lock(&self.0.segments).usage(now())
    }

    fn snapshot(&self) -> Snapshot {
        lock(&self.0.segments).snapshot(now())
    }

    /// Stores one OTLP request, after decompression.
    pub fn receive(&self, body: &[u8], encoding: Encoding) -> Result<Rejected, Refusal> {
        let request = Request::new(body, encoding, now());
        // Outside the lock, so that other requests are decoded meanwhile.
        let frame = self.0.is_persistent.then(|| Frame::new(&request, self.0.spool.buffer()));
        let limit = self.0.config.request();
        if frame.iter().flatten().any(|frame| frame.len() > limit.disk) {
            return Err(Refusal::TooLargeToKeep { of: "disk", bytes: limit.disk });
        }
        let _alone = (body.len() > USUAL_BODY_BYTES).then(|| self.0.reading.write());
        let outcome = lock(&self.0.segments).receive(&request, frame, now());
        outcome.map_err(|malformed| match malformed.is_too_large() {
            true => Refusal::TooLargeToKeep { of: "memory", bytes: limit.memory },
            false => Refusal::Malformed(malformed),
        })
    }
}

fn now() -> i64 {
    time::nanos(Timestamp::now())
}

/// A panic elsewhere must not stop telemetry from being read.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
