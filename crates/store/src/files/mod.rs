//! Loads the files that the OpenTelemetry Collector's file exporter writes.

mod documents;
mod export;

use std::{
    fmt, fs, io,
    path::{Path, PathBuf},
    sync::Mutex,
};

use foldhash::HashSet;

use self::documents::{Documents, Place};
pub use self::export::export;
use crate::{
    Error, lock, on_each_core,
    otlp::{self, Encoding, Malformed, Rejected},
    segment::{SEGMENT_BYTES, Segment, total_rows},
    value::stable_hash,
};

#[derive(Debug, Default)]
pub struct Loaded {
    pub spans: u64,
    pub logs: u64,
    pub points: u64,
    /// Records that could not be used.
    pub rejected: u64,
    /// Why the first of them could not.
    pub reason: Option<&'static str>,
    /// What a folder held besides telemetry.
    pub skipped: Vec<PathBuf>,
}

impl fmt::Display for Loaded {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} spans, {} logs and {} metric points", self.spans, self.logs, self.points)?;
        match self.reason {
            Some(reason) => write!(out, "; {} rejected (the first because {reason})", self.rejected),
            None => Ok(()),
        }
    }
}

pub fn load(paths: &[PathBuf]) -> Result<(Vec<Segment>, Loaded), Error> {
    let (mut files, mut skipped) = (Vec::new(), Vec::new());
    for path in paths {
        if path.is_dir() { list(path, &mut files, &mut skipped)? } else { files.push(path.clone()) }
    }

    // Workers take turns at reading, and decode side by side.
    let queue = Mutex::new(Queue { files: &files, current: None });
    let seen = Mutex::default();
    let outcomes = on_each_core(|| work(&queue, &seen));

    let (mut segments, mut rejected, mut failures) = (Vec::new(), Rejected::default(), Vec::new());
    for outcome in outcomes {
        match outcome {
            Ok((its_segments, its_rejected)) => {
                segments.extend(its_segments);
                rejected.add(its_rejected);
            }
            Err(failure) => failures.push(failure),
        }
    }
    if let Some(Failure { path, place, reason }) = failures.into_iter().min() {
        return Err(Error::BadFile {
            path: path.to_owned(),
            reason: place.map_or(reason.clone(), |place| format!("{place}: {reason}")),
        });
    }
    let [spans, logs, points] = total_rows(&segments);
    Ok((segments, Loaded { spans, logs, points, rejected: rejected.count, reason: rejected.reason, skipped }))
}

/// A file that is named like telemetry is always read, so that a damaged one is an error and not a gap.
fn list(folder: &Path, files: &mut Vec<PathBuf>, skipped: &mut Vec<PathBuf>) -> Result<(), Error> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = entries.map_err(Error::at(folder))?;
    paths.sort();
    let before = files.len();
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let named = [".otlp", "traces.", "logs.", "metrics."].iter().any(|word| name.contains(word))
            && [".json", ".jsonl", ".gz", ".zst", ".pb"].iter().any(|ending| name.ends_with(ending));
        let sniff = || Documents::open(&path)?.looks_like_otlp();
        if path.is_file() && !name.starts_with('.') && (named || sniff().map_err(Error::at(&path))?) {
            files.push(path);
        } else {
            skipped.push(path);
        }
    }
    if files.len() == before {
        return Err(Error::BadFile {
            path: folder.to_owned(),
            reason: "this folder holds no OTLP files".into(),
        });
    }
    Ok(())
}

/// Ordered so that the earliest is reported, whichever worker met it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Failure<'p> {
    path: &'p Path,
    place: Option<Place>,
    reason: String,
}

struct Queue<'p> {
    files: &'p [PathBuf],
    /// The reader of the first of the files.
    current: Option<Documents>,
}

impl<'p> Queue<'p> {
    fn next(&mut self, document: &mut Vec<u8>) -> Result<Option<(&'p Path, Place, Encoding)>, Failure<'p>> {
        while let Some((path, rest)) = self.files.split_first() {
            let failure = |place, error: io::Error| {
                let cut_off = error.kind() == io::ErrorKind::UnexpectedEof;
                Failure {
                    path,
                    place,
                    reason: if cut_off { "the file is cut off".into() } else { error.to_string() },
                }
            };
            let documents = match &mut self.current {
                Some(documents) => documents,
                none => none.insert(Documents::open(path).map_err(|error| failure(None, error))?),
            };
            let place = documents.place();
            match documents.next(document).map_err(|error| failure(Some(documents.place()), error))? {
                Some(encoding) => return Ok(Some((path, place, encoding))),
                None => *self = Self { files: rest, current: None },
            }
        }
        Ok(None)
    }
}

fn work<'p>(
    queue: &Mutex<Queue<'p>>,
    seen: &Mutex<HashSet<u64>>,
) -> Result<(Vec<Segment>, Rejected), Failure<'p>> {
    let (mut full, mut segment, mut rejected) = (Vec::new(), Segment::default(), Rejected::default());
    let mut document = Vec::new();
    loop {
        let next = {
            let mut queue = lock(queue);
            queue.next(&mut document).inspect_err(|_| queue.files = &[])?
        };
        let Some((path, place, encoding)) = next else { break };
        // An exporter that retries writes the same request again.
        let digest = stable_hash(document.trim_ascii());
        if !lock(seen).insert(digest) {
            continue;
        }
        rejected.add(otlp::decode(&document, encoding, None, &mut segment).map_err(|malformed| {
            lock(queue).files = &[];
            locate(path, place, &document, &malformed)
        })?);
        if segment.bytes() >= SEGMENT_BYTES {
            segment.seal();
            full.push(std::mem::take(&mut segment));
        }
    }
    segment.seal();
    full.push(segment);
    Ok((full, rejected))
}

fn locate<'p>(path: &'p Path, place: Place, document: &[u8], malformed: &Malformed) -> Failure<'p> {
    let Place::Line(first) = place else {
        return Failure { path, place: Some(place), reason: malformed.to_string() };
    };
    let before = &document[..malformed.at];
    let line = first + memchr::memchr_iter(b'\n', before).count();
    let column = before.len() - memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1) + 1;
    Failure { path, place: Some(Place::Line(line)), reason: format!("{} (column {column})", malformed.what) }
}
