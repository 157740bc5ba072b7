//! The changes that were reported to Inquest: one line of JSON each, in a file of the data folder.

use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Mutex,
};

use inquest_core::ReportedChange;
use serde::{Deserialize, Serialize};

use crate::client::lock;

const FILE: &str = "changes.jsonl";
const FORMAT: u32 = 1;
/// About 20,000 changes. Past it, the older half is dropped.
const MAX_BYTES: u64 = 4 << 20;

pub struct ChangeLog {
    folder: PathBuf,
    writing: Mutex<()>,
}

#[derive(Serialize, Deserialize)]
struct Line<T> {
    format: u32,
    change: T,
}

impl ChangeLog {
    pub fn in_folder(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), writing: Mutex::default() }
    }

    /// They are on disk when it returns. It blocks.
    pub fn append(&self, changes: &[ReportedChange]) -> io::Result<()> {
        let _turn = lock(&self.writing);
        let path = self.folder.join(FILE);
        if fs::metadata(&path).is_ok_and(|file| file.len() > MAX_BYTES) {
            let (all, draft) = (fs::read(&path)?, self.folder.join(".changes.new"));
            let newer = all[all.len() / 2..].splitn(2, |byte| *byte == b'\n').nth(1).unwrap_or_default();
            write(File::options().write(true).truncate(true), &draft, newer)?;
            fs::rename(draft, &path)?;
        }
        // Each line begins with its break, so that one which a crash cut short does not spoil the next.
        let mut lines = Vec::new();
        for change in changes {
            lines.push(b'\n');
            serde_json::to_writer(&mut lines, &Line { format: FORMAT, change })?;
        }
        write(File::options().append(true), &path, &lines)?;
        File::open(&self.folder)?.sync_all()
    }

    /// In time order, and each once however often it was sent. It blocks.
    pub fn read(&self) -> io::Result<Vec<ReportedChange>> {
        let bytes = match fs::read(self.folder.join(FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let mut changes: Vec<ReportedChange> = Vec::new();
        // A line that is not whole was never acknowledged.
        let lines = bytes
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice::<Line<serde_json::Value>>(line).ok());
        for Line { format, change } in lines {
            if format > FORMAT {
                return Err(io::Error::other(format!("{FILE} was written by a newer version")));
            }
            changes.push(serde_json::from_value(change)?);
        }
        changes.sort_by(|a, b| (a.at, &a.service).cmp(&(b.at, &b.service)));
        changes.dedup();
        Ok(changes)
    }
}

fn write(options: &mut fs::OpenOptions, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = options.create(true).mode(0o600).open(path)?;
    file.write_all(bytes)?;
    file.sync_all()
}

#[cfg(test)]
mod tests {
    use inquest_core::ChangeKind;
    use jiff::Timestamp;

    use super::*;

    fn change(second: i64) -> ReportedChange {
        let at = Timestamp::from_second(second).unwrap();
        ReportedChange {
            service: "cart".into(),
            kind: ChangeKind::Deploy,
            to: None,
            at,
            url: Some("x".repeat(1000)),
            environment: None,
        }
    }

    #[test]
    fn a_cut_line_and_a_repeat_are_passed_over_and_a_newer_format_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let (log, path) = (ChangeLog::in_folder(folder.path()), folder.path().join(FILE));
        fs::write(&path, r#"{"format": 1, "cha"#).unwrap();
        log.append(&[change(2), change(1), change(2)]).unwrap();
        assert_eq!(log.read().unwrap(), [change(1), change(2)]);
        fs::write(&path, r#"{"format": 2, "change": 0}"#).unwrap();
        assert!(log.read().unwrap_err().to_string().contains("newer version"));
    }

    #[test]
    fn a_full_file_loses_its_older_half() {
        let folder = tempfile::tempdir().unwrap();
        let log = ChangeLog::in_folder(folder.path());
        log.append(&Vec::from_iter((0..4000).map(change))).unwrap();
        log.append(&[change(4000)]).unwrap();
        let kept = log.read().unwrap();
        assert!((1900..2100).contains(&kept.len()) && kept.last() == Some(&change(4000)), "{}", kept.len());
    }
}
