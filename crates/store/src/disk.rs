//! The store's folder: one append-only file of compressed requests a segment.
//!
//! A file is [`MAGIC`], a version byte, and then frames: the arrival time (8 bytes, little-endian),
//! the encoding (1), the length (4), and the request in zstd with its checksum.

use std::{
    fs::{self, DirBuilder, File, OpenOptions},
    io::{self, BufRead, BufReader, Read},
    os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use bytes::Buf;
use inquest_core::Signal;

use crate::{Error, otlp::Encoding, segment::Extent, shelf::Request};

const MAGIC: &[u8] = b"inquest segment";
const VERSION: u8 = 1;
const EXTENSION: &str = "segment";
/// The times of what the caps have removed, so that answers about them stay partial after a restart.
const DROPPED: &str = "dropped.json";
const ENCODINGS: [Encoding; 4] = [
    Encoding::Json,
    Encoding::Protobuf(Signal::Spans),
    Encoding::Protobuf(Signal::Logs),
    Encoding::Protobuf(Signal::Metrics),
];

pub struct Folder {
    path: PathBuf,
    /// Locked, so that two processes never write the same files.
    handle: File,
    min_free_bytes: u64,
}

pub fn frame(request: &Request<'_>) -> io::Result<Vec<u8>> {
    let mut compressor = zstd::bulk::Compressor::new(1)?;
    compressor.include_checksum(true)?;
    let packed = compressor.compress(request.body)?;
    let encoding =
        ENCODINGS.iter().position(|known| *known == request.encoding).expect("every encoding is listed");
    Ok([&request.arrival.to_le_bytes()[..], &[encoding as u8], &(packed.len() as u32).to_le_bytes(), &packed]
        .concat())
}

pub fn create_private_folder(path: &Path) -> Result<(), Error> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(Error::at(path))
}

pub fn private_file() -> OpenOptions {
    File::options().write(true).create(true).mode(0o600).clone()
}

impl Folder {
    pub fn open(path: &Path, min_free_bytes: u64) -> Result<Self, Error> {
        create_private_folder(path)?;
        let handle = File::open(path).map_err(Error::at(path))?;
        if let Err(fs::TryLockError::WouldBlock) = handle.try_lock() {
            return Err(Error::BadFile {
                path: path.to_owned(),
                reason: "another process is using it".into(),
            });
        }
        Ok(Self { path: path.to_owned(), handle, min_free_bytes })
    }

    pub fn numbers(&self) -> Result<Vec<u64>, Error> {
        let mut numbers = Vec::new();
        for entry in fs::read_dir(&self.path).map_err(Error::at(&self.path))? {
            let path = entry.map_err(Error::at(&self.path))?.path();
            let number = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            numbers.extend(number.filter(|number| self.file(*number) == path));
        }
        Ok(numbers)
    }

    /// Writes after the `length` bytes known to be good, over any half of a frame, and gives the new length.
    /// There is no fsync: what was acknowledged survives the process, but not the machine losing power.
    pub fn append(&self, number: u64, length: u64, frame: &[u8]) -> io::Result<u64> {
        let disk = rustix::fs::fstatvfs(&self.handle)?;
        if disk.f_bavail * disk.f_frsize < self.min_free_bytes + frame.len() as u64 {
            return Err(io::Error::other(format!(
                "less than {} MB of the disk is free",
                self.min_free_bytes >> 20
            )));
        }
        let file = private_file().open(self.file(number))?;
        let header = [MAGIC, &[VERSION]].concat();
        if length == 0 {
            file.write_all_at(&header, 0)?;
        }
        let start = length.max(header.len() as u64);
        file.write_all_at(frame, start)?;
        Ok(start + frame.len() as u64)
    }

    /// Passes on each request up to the first damaged one, as a crash leaves it, and gives the file's length
    /// and whether it was damaged.
    pub fn read(
        &self,
        number: u64,
        each: impl FnMut(&Request<'_>) -> io::Result<()>,
    ) -> Result<(u64, bool), Error> {
        let path = self.file(number);
        let file = File::open(&path).map_err(Error::at(&path))?;
        let length = file.metadata().map_err(Error::at(&path))?.len();
        let (mut input, mut header) = (BufReader::new(file), Vec::new());
        input.by_ref().take(MAGIC.len() as u64 + 1).read_to_end(&mut header).map_err(Error::at(&path))?;
        let outcome = match header.strip_prefix(MAGIC) {
            Some([VERSION]) => read_frames(input, each),
            Some(&[version]) if version > VERSION => {
                let reason =
                    format!("a newer Inquest wrote this (format {version}); upgrade, or delete the file");
                return Err(Error::BadFile { path, reason });
            }
            _ => Err(io::Error::other("no header")),
        };
        if let Err(error) = &outcome {
            tracing::warn!("{}: skipped the rest of a damaged file: {error}", path.display());
        }
        Ok((length, outcome.is_err()))
    }

    pub fn dropped(&self) -> Extent {
        let text = fs::read(self.path.join(DROPPED)).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_default()
    }

    /// Deletes first, which a full disk allows.
    pub fn remove(&self, number: u64, dropped: Extent) -> io::Result<()> {
        match fs::remove_file(self.file(number)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            _ => {}
        }
        let file = private_file().truncate(true).open(self.path.join(DROPPED))?;
        file.write_all_at(&serde_json::to_vec(&dropped)?, 0)
    }

    fn file(&self, number: u64) -> PathBuf {
        self.path.join(format!("{number:010}.{EXTENSION}"))
    }
}

fn read_frames(
    mut input: impl BufRead,
    mut each: impl FnMut(&Request<'_>) -> io::Result<()>,
) -> io::Result<()> {
    let (mut context, mut body) = (zstd::zstd_safe::DCtx::create(), Vec::new());
    while !input.fill_buf()?.is_empty() {
        let mut head = [0; 13];
        input.read_exact(&mut head)?;
        let mut head = &head[..];
        let (arrival, encoding, length) = (head.get_i64_le(), head.get_u8(), head.get_u32_le());
        let encoding = *ENCODINGS.get(usize::from(encoding)).ok_or(io::ErrorKind::InvalidData)?;
        body.clear();
        zstd::Decoder::with_context(input.by_ref().take(length.into()), &mut context)
            .read_to_end(&mut body)?;
        each(&Request::new(&body, encoding, arrival))?;
    }
    Ok(())
}
