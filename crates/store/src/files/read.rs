//! Reads files into segments. Workers take turns at reading, and decode side by side.

use std::{
    fmt, io,
    path::{Path, PathBuf},
    sync::Mutex,
};

use super::documents::{Documents, Place};
use crate::{
    lock,
    otlp::{self, Encoding, Malformed, Rejected},
    repeats::Repeats,
    segment::{SEGMENT_BYTES, Segment},
    value::stable_hash,
    workers::on_each_core,
};

#[derive(Default)]
pub struct Read<'p> {
    pub segments: Vec<Segment>,
    pub rejected: Rejected,
    /// Files that end in the middle of a request, after whole ones, as a file that is still being written does.
    pub cuts: Vec<Failure<'p>>,
}

/// Ordered so that the earliest is reported, whichever worker met it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Failure<'p> {
    pub path: &'p Path,
    place: Option<Place>,
    reason: String,
}

impl fmt::Display for Failure<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.place.iter().try_for_each(|place| write!(out, "{place}: "))?;
        out.write_str(&self.reason)
    }
}

pub fn all(files: &[PathBuf]) -> Result<Read<'_>, Failure<'_>> {
    let queue = Mutex::new(Queue { files, current: None });
    let seen = Mutex::new(Repeats::unbounded());
    let (mut all, mut failures) = (Read::default(), Vec::new());
    for outcome in on_each_core(|| work(&queue, &seen).inspect_err(|_| lock(&queue).files = &[])) {
        match outcome {
            Ok(Read { segments, rejected, cuts }) => {
                all.segments.extend(segments);
                all.rejected.add(rejected);
                all.cuts.extend(cuts);
            }
            Err(failure) => failures.push(failure),
        }
    }
    failures.into_iter().min().map_or(Ok(all), Err)
}

struct Queue<'p> {
    files: &'p [PathBuf],
    /// The reader of the first of the files.
    current: Option<Documents>,
}

/// Where a request came from.
struct Origin<'p> {
    path: &'p Path,
    place: Place,
    encoding: Encoding,
    /// It is its file's last request, and not the only one.
    may_be_cut: bool,
}

impl<'p> Queue<'p> {
    fn next(
        &mut self,
        document: &mut Vec<u8>,
        cuts: &mut Vec<Failure<'p>>,
    ) -> Result<Option<Origin<'p>>, Failure<'p>> {
        while let Some((path, rest)) = self.files.split_first() {
            let is_cut = |error: &io::Error| error.kind() == io::ErrorKind::UnexpectedEof;
            let failure = |place, error: io::Error| {
                let reason = if is_cut(&error) { "the file is cut off".into() } else { error.to_string() };
                Failure { path, place, reason }
            };
            let is_first = self.current.is_none();
            let documents = match &mut self.current {
                Some(documents) => documents,
                none => none.insert(Documents::open(path).map_err(|error| failure(None, error))?),
            };
            let place = documents.place();
            match documents.next(document) {
                Ok(Some(encoding)) => {
                    return Ok(Some(Origin {
                        path,
                        place,
                        encoding,
                        may_be_cut: !is_first && documents.is_at_end(),
                    }));
                }
                Ok(None) => {}
                Err(error) if is_cut(&error) && !is_first => {
                    cuts.push(failure(Some(documents.place()), error))
                }
                Err(error) => return Err(failure(Some(documents.place()), error)),
            }
            *self = Self { files: rest, current: None };
        }
        Ok(None)
    }
}

fn work<'p>(queue: &Mutex<Queue<'p>>, seen: &Mutex<Repeats>) -> Result<Read<'p>, Failure<'p>> {
    let (mut read, mut segment, mut document) = (Read::default(), Segment::default(), Vec::new());
    loop {
        let Some(origin) = lock(queue).next(&mut document, &mut read.cuts)? else { break };
        // An exporter that retries writes the same request again.
        let digest = stable_hash(document.trim_ascii());
        if !lock(seen).requests.insert(digest) {
            continue;
        }
        let before = segment.rows();
        match otlp::decode(&document, origin.encoding, None, usize::MAX, &mut segment) {
            Ok(rejected) => {
                read.rejected.add(rejected);
                let after = segment.rows();
                lock(seen).remove(&mut segment, &[before, after]);
            }
            Err(malformed) if origin.may_be_cut && malformed.is_cut_json() => {
                read.cuts.push(origin.locate(&document, &malformed));
            }
            Err(malformed) => return Err(origin.locate(&document, &malformed)),
        }
        if segment.bytes() >= SEGMENT_BYTES {
            segment.seal();
            read.segments.push(std::mem::take(&mut segment));
        }
    }
    segment.seal();
    read.segments.push(segment);
    Ok(read)
}

impl<'p> Origin<'p> {
    fn locate(&self, document: &[u8], malformed: &Malformed) -> Failure<'p> {
        let Self { path, place, .. } = *self;
        let Place::Line(first) = place else {
            return Failure { path, place: Some(place), reason: malformed.to_string() };
        };
        let before = &document[..malformed.at];
        let line = first + memchr::memchr_iter(b'\n', before).count();
        let column = before.len() - memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1) + 1;
        Failure {
            path,
            place: Some(Place::Line(line)),
            reason: format!("{} (column {column})", malformed.what),
        }
    }
}
