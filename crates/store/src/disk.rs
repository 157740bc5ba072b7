//! The store's folder: one append-only file a segment, and drafts that do not outlast the process.

use std::{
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

    /// In order.
    pub fn segments(&self) -> Result<Vec<u64>, Error> {
        let number = |name: &String| {
            let number = name.split('.').next()?.parse().ok()?;
            (self.segment(number) == self.path.join(name) && number < u64::MAX / 2).then_some(number)
        };
        let mut numbers: Vec<_> =
            self.names().map_err(Error::at(&self.path))?.iter().filter_map(number).collect();
        numbers.sort_unstable();
        Ok(numbers)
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

    pub fn remove_segment(&self, number: u64) -> io::Result<()> {
        match fs::remove_file(self.segment(number)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }
}
