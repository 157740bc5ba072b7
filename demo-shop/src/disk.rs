//! The disk of the mailer's host: a small folder with a cap, which holds a copy of each mail.

use std::{
    fs,
    io::{self, ErrorKind},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

pub const HOST: &str = "node-4";
pub const DEVICE: &str = "/dev/sdb1";
pub const MOUNT: &str = "/var/spool";
/// With no clean-up, a usual day's orders fill it in about 20 s.
pub const SIZE_BYTES: u64 = 2_000_000;
const TEMPLATES_BYTES: usize = 700_000;
const COPY_BYTES: usize = 4_000;
/// A clean-up leaves the newest so many.
const COPIES_KEPT: usize = 20;
const COPY_ENDING: &str = "eml";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Disk(PathBuf);

impl Disk {
    /// `folder` is empty.
    pub fn install(folder: PathBuf) -> io::Result<Self> {
        fs::write(folder.join("templates"), vec![b' '; TEMPLATES_BYTES])?;
        Ok(Self(folder))
    }

    pub fn free_bytes(&self) -> u64 {
        // A file that a clean-up has just removed takes no space.
        let used: u64 = self.files().filter_map(|file| Some(file.metadata().ok()?.len())).sum();
        SIZE_BYTES.saturating_sub(used)
    }

    pub fn keep_copy(&self, order: u32) -> io::Result<()> {
        if self.free_bytes() < COPY_BYTES as u64 {
            return Err(io::Error::new(ErrorKind::StorageFull, "No space left on device"));
        }
        fs::write(self.0.join(format!("{order:010}.{COPY_ENDING}")), vec![b' '; COPY_BYTES])
    }

    pub fn clean_up(&self) {
        let mut copies: Vec<_> = self
            .files()
            .filter(|file| file.extension().is_some_and(|ending| ending == COPY_ENDING))
            .collect();
        copies.sort();
        for copy in copies.iter().rev().skip(COPIES_KEPT) {
            // The next clean-up tries again.
            let _ = fs::remove_file(copy);
        }
    }

    fn files(&self) -> impl Iterator<Item = PathBuf> {
        fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_fills_up_and_a_clean_up_frees_all_but_the_newest_copies() {
        let folder = tempfile::tempdir().unwrap();
        let disk = Disk::install(folder.path().to_owned()).unwrap();
        let empty = disk.free_bytes();
        let refused = (0..1000).find_map(|order| disk.keep_copy(order).err()).unwrap();
        assert_eq!((refused.kind(), disk.free_bytes()), (ErrorKind::StorageFull, 0));
        disk.clean_up();
        assert_eq!(empty - disk.free_bytes(), (COPIES_KEPT * COPY_BYTES) as u64);
    }
}
