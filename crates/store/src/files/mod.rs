//! Loads the files that the OpenTelemetry Collector's file exporter writes.

mod documents;
mod export;
mod read;

use std::{
    fmt, fs,
    path::{Path, PathBuf},
};

pub use self::export::export;
use self::{documents::Documents, read::Read};
use crate::{
    Error,
    segment::{Segment, total_rows},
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
    /// A sentence for each file that ends in the middle of a request.
    pub cut: Vec<String>,
}

impl fmt::Display for Loaded {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} spans, {} logs and {} metric points", self.spans, self.logs, self.points)?;
        if let Some(reason) = self.reason {
            write!(out, "; {} rejected (the first because {reason})", self.rejected)?;
        }
        self.cut.iter().try_for_each(|cut| write!(out, "; {cut}"))
    }
}

pub fn load(paths: &[PathBuf]) -> Result<(Vec<Segment>, Loaded), Error> {
    let (mut files, mut skipped) = (Vec::new(), Vec::new());
    for path in paths {
        if path.is_dir() { list(path, &mut files, &mut skipped)? } else { files.push(path.clone()) }
    }

    let Read { segments, rejected, mut cuts } = read::all(&files)
        .map_err(|failure| Error::BadFile { path: failure.path.to_owned(), reason: failure.to_string() })?;
    cuts.sort();
    let name = |path: &Path| path.file_name().unwrap_or_default().display().to_string();
    let cut = cuts
        .iter()
        .map(|cut| format!("{}: {cut}, so its last request was not read", name(cut.path)))
        .collect();
    let [spans, logs, points] = total_rows(&segments);
    Ok((
        segments,
        Loaded { spans, logs, points, rejected: rejected.count, reason: rejected.reason, skipped, cut },
    ))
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
