//! The data folder, which is private to its owner. The journal and the store each lock their own part.

use std::{
    fs::{self, DirBuilder, File},
    io::{self, Write},
    net::SocketAddr,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use inquest_redact::Redactor;
use tempfile::NamedTempFile;

pub const ADDRESS: &str = "address";
const REDACTION_KEY: &str = "redaction.key";

pub struct DataFolder(pub PathBuf);

impl DataFolder {
    pub fn create(&self) -> Result<()> {
        create_private(&self.0).with_context(|| {
            format!("cannot make the data folder {}; choose another with --data", self.0.display())
        })
    }

    pub fn telemetry(&self) -> PathBuf {
        self.0.join("telemetry")
    }

    pub fn cases(&self) -> PathBuf {
        self.0.join("cases")
    }

    /// A secret keeps its placeholder for as long as the key is kept. Without a kept key, it lasts for this run.
    pub fn redactor(&self) -> Redactor {
        fs::read(self.0.join(REDACTION_KEY)).map_or_else(|_| passing_redactor(), Redactor::new)
    }

    pub fn keep_redaction_key(&self) -> io::Result<()> {
        let path = self.0.join(REDACTION_KEY);
        if !path.try_exists()? {
            write_private(&path, &rand::random::<[u8; 32]>())?;
        }
        Ok(())
    }

    /// Tells commands typed by hand where the server is, for as long as the file is open and so locked.
    pub fn announce(&self, address: SocketAddr) -> io::Result<File> {
        let file = write_private(&self.0.join(ADDRESS), address.to_string().as_bytes())?;
        file.lock()?;
        Ok(file)
    }

    pub fn running_server(&self) -> Option<SocketAddr> {
        let file = File::open(self.0.join(ADDRESS)).ok()?;
        file.try_lock_shared().err()?;
        io::read_to_string(file).ok()?.parse().ok()
    }
}

pub fn passing_redactor() -> Redactor {
    Redactor::new(rand::random::<[u8; 32]>())
}

pub fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// A crash leaves the whole file or none.
pub fn write_private(path: &Path, bytes: &[u8]) -> io::Result<File> {
    let mut draft = NamedTempFile::new_in(path.parent().expect("a file in the data folder has a parent"))?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(path)?)
}
