//! The store's folder: one append-only file a segment, one file a rollup, and drafts that do not outlast the process.

use std::{
    cmp::Reverse,
    fmt::Display,
    fs::{self, DirBuilder, File, OpenOptions},
    io,
    os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    Error,
    frames::Frame,
    time::{Extent, Extents},
};

/// The times of what the caps have removed, so that answers about them stay partial after a restart.
const DROPPED: &str = "dropped.json";
const DRAFT: &str = ".draft";

pub struct Folder {
    path: PathBuf,
    /// Locked, so that two processes never write the same files.
    handle: File,
    min_free_bytes: usize,
}

/// The numbers of some segments in a row, both included.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Numbers {
    pub first: u64,
    pub last: u64,
}

impl Numbers {
    pub fn one(number: u64) -> Self {
        Self { first: number, last: number }
    }

    pub fn count(self) -> u64 {
        self.last - self.first + 1
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Segment(u64),
    Rollup(Numbers),
}

impl Content {
    fn numbers(self) -> Numbers {
        match self {
            Self::Segment(number) => Numbers::one(number),
            Self::Rollup(numbers) => numbers,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Dropped {
    /// All that version 0.1.0 wrote.
    #[serde(flatten)]
    hull: Extent,
    extents: Option<Extents>,
}

pub fn create_private_folder(path: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::at(path))
}

pub fn private_file() -> OpenOptions {
    File::options().write(true).create(true).mode(0o600).clone()
}

impl Folder {
    pub fn open(path: &Path, min_free_bytes: usize) -> Result<Self, Error> {
        create_private_folder(path)?;
        let handle = File::open(path).map_err(Error::at(path))?;
        if let Err(fs::TryLockError::WouldBlock) = handle.try_lock() {
            return Err(Error::BadFile {
                path: path.to_owned(),
                reason: "another process is using it".into(),
            });
        }
        let folder = Self { path: path.to_owned(), handle, min_free_bytes };
        for name in folder.names().map_err(Error::at(path))?.iter().filter(|name| name.ends_with(DRAFT)) {
            fs::remove_file(path.join(name)).ok();
        }
        Ok(folder)
    }

    fn names(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    /// The files of segments and of rollups, in order, with a rollup before those that it stands for.
    fn files(&self) -> io::Result<Vec<Content>> {
        let parse = |name: &String| {
            let number = |text: &str| text.parse().ok().filter(|number| *number < u64::MAX / 4);
            let stem = name.split('.').next()?;
            let content = match stem.split_once('-') {
                Some((first, last)) => {
                    Content::Rollup(Numbers { first: number(first)?, last: number(last)? })
                }
                None => Content::Segment(number(stem)?),
            };
            let Numbers { first, last } = content.numbers();
            (first <= last && self.path_of(content) == self.path.join(name)).then_some(content)
        };
        let mut files: Vec<_> = self.names()?.iter().filter_map(parse).collect();
        files.sort_by_key(|file| {
            (file.numbers().first, Reverse(file.numbers().last), matches!(file, Content::Segment(_)))
        });
        Ok(files)
    }

    /// The rollups, and the segments, in order. Removes files that a rollup had replaced when the process stopped.
    pub fn contents(&self) -> Result<(Vec<Numbers>, Vec<u64>), Error> {
        let (mut rollups, mut segments, mut next) = (Vec::new(), Vec::new(), 0);
        for file in self.files().map_err(Error::at(&self.path))? {
            match file {
                _ if file.numbers().first < next => self.remove(file),
                Content::Rollup(numbers) => rollups.push(numbers),
                Content::Segment(number) => segments.push(number),
            }
            next = next.max(file.numbers().last + 1);
        }
        Ok((rollups, segments))
    }

    fn path_of(&self, content: Content) -> PathBuf {
        match content {
            Content::Segment(number) => self.segment(number),
            Content::Rollup(numbers) => self.rollup(numbers),
        }
    }

    pub fn rollup(&self, Numbers { first, last }: Numbers) -> PathBuf {
        self.path.join(format!("{first:010}-{last:010}.rollup"))
    }

    pub fn segment(&self, number: u64) -> PathBuf {
        self.path.join(format!("{number:010}.segment"))
    }

    pub fn draft(&self, name: impl Display) -> PathBuf {
        self.path.join(format!(".{name}{DRAFT}"))
    }

    pub fn check_room(&self, bytes: usize) -> io::Result<()> {
        let disk = rustix::fs::fstatvfs(&self.handle)?;
        if disk.f_bavail * disk.f_frsize < (self.min_free_bytes + bytes) as u64 {
            return Err(io::Error::other(format!(
                "less than {} MB of the disk is free",
                self.min_free_bytes >> 20
            )));
        }
        Ok(())
    }

    /// Gives the file's new length. There is no fsync: what was acknowledged survives the process, but not the
    /// machine losing power.
    pub fn append(&self, number: u64, length: usize, frame: &Frame) -> io::Result<usize> {
        self.check_room(frame.len())?;
        frame.append(private_file().open(self.segment(number))?, length)
    }

    pub fn dropped(&self) -> Extents {
        let text = fs::read(self.path.join(DROPPED)).unwrap_or_default();
        let Dropped { hull, extents } = serde_json::from_slice(&text).unwrap_or_default();
        let mut dropped = Extents::default();
        dropped.add(extents.map_or(vec![hull], |extents| extents.iter().collect()));
        dropped
    }

    pub fn save_dropped(&self, dropped: &Extents) -> io::Result<()> {
        let text = serde_json::to_vec(&Dropped { hull: dropped.hull(), extents: Some(dropped.clone()) })?;
        private_file().truncate(true).open(self.path.join(DROPPED))?.write_all_at(&text, 0)
    }

    /// The files that it stands for go only once it is whole, so a crash neither loses a record nor counts one twice.
    pub fn save_rollup(&self, numbers: Numbers, bytes: &[u8]) -> io::Result<()> {
        self.check_room(bytes.len())?;
        let draft = self.draft("rollup");
        let file = private_file().truncate(true).open(&draft)?;
        file.write_all_at(bytes, 0)?;
        // It may stand for hours of data that was safe on disk.
        file.sync_data()?;
        fs::rename(draft, self.rollup(numbers))?;
        self.remove_within(numbers, Some(numbers));
        Ok(())
    }

    /// Removes the files of these segments, but for the rollup `except`.
    pub fn remove_within(&self, numbers: Numbers, except: Option<Numbers>) {
        let files = self.files().inspect_err(|error| tracing::warn!("could not list old telemetry: {error}"));
        for file in files.unwrap_or_default() {
            let is_within = numbers.first <= file.numbers().first && file.numbers().last <= numbers.last;
            if is_within && Some(file) != except.map(Content::Rollup) {
                self.remove(file);
            }
        }
    }

    pub fn remove_segment(&self, number: u64) {
        self.remove(Content::Segment(number));
    }

    fn remove(&self, content: Content) {
        match fs::remove_file(self.path_of(content)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                tracing::warn!("could not remove old telemetry: {error}");
            }
            _ => {}
        }
    }
}
