//! Holds bodies on their way in: in memory while there is room, and otherwise on disk.
//! An upload takes only the bytes that have arrived, so one that stalls keeps no other waiting.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Read, Write},
    os::unix::fs::FileExt,
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use crate::{
    config::MAX_BODY_BYTES,
    disk::{Folder, private_file},
};

const MAX_DISK_BYTES: usize = 128 * MAX_BODY_BYTES;
const READ_BYTES: usize = 128 << 10;

pub struct Spool {
    folder: Option<Arc<Folder>>,
    /// Where the disk cannot be used, there is room for one more body of the largest size.
    memory_bytes: usize,
    in_memory: AtomicUsize,
    on_disk: AtomicUsize,
    files: AtomicUsize,
}

impl Spool {
    pub fn new(folder: Option<Arc<Folder>>, memory_bytes: usize) -> Arc<Self> {
        Arc::new(Self { folder, memory_bytes, in_memory: 0.into(), on_disk: 0.into(), files: 0.into() })
    }

    pub fn buffer(self: &Arc<Self>) -> Buffer {
        Buffer { spool: self.clone(), file: None, on_disk: 0, tail: Vec::new() }
    }

    pub fn is_memory_full(&self) -> bool {
        self.in_memory.load(Relaxed) > self.memory_bytes
    }
}

/// The bytes of its file, and then those of its tail.
pub struct Buffer {
    spool: Arc<Spool>,
    /// Opened for each write, since descriptors may be scarce.
    file: Option<PathBuf>,
    on_disk: usize,
    tail: Vec<u8>,
}

impl Buffer {
    pub fn len(&self) -> usize {
        self.on_disk + self.tail.len()
    }

    /// Does not block. If memory is full after it, call [`Self::spill`].
    pub fn push(&mut self, bytes: &[u8]) {
        self.tail.extend_from_slice(bytes);
        self.spool.in_memory.fetch_add(bytes.len(), Relaxed);
    }

    /// Fails where neither the disk nor memory has room.
    pub fn spill(&mut self) -> io::Result<()> {
        self.write_tail().or_else(|error| {
            let fits = self.spool.in_memory.load(Relaxed) <= self.spool.memory_bytes + MAX_BODY_BYTES;
            if fits { Ok(()) } else { Err(error) }
        })
    }

    fn write_tail(&mut self) -> io::Result<()> {
        let (spool, length) = (&self.spool, self.tail.len());
        let folder = spool.folder.as_ref().filter(|_| spool.on_disk.load(Relaxed) + length <= MAX_DISK_BYTES);
        let folder = folder.ok_or_else(|| io::Error::other("too many uploads are waiting"))?;
        folder.check_room(length)?;
        let path = self.file.get_or_insert_with(|| folder.draft(spool.files.fetch_add(1, Relaxed)));
        private_file().open(path)?.write_all_at(&self.tail, self.on_disk as u64)?;
        spool.on_disk.fetch_add(length, Relaxed);
        spool.in_memory.fetch_sub(length, Relaxed);
        (self.on_disk, self.tail) = (self.on_disk + length, Vec::new());
        Ok(())
    }

    /// All of it, unless some is on disk.
    pub fn in_memory(&self) -> Option<&[u8]> {
        (self.on_disk == 0).then_some(&self.tail)
    }

    pub fn reader(&self) -> io::Result<Box<dyn BufRead + '_>> {
        let Some(path) = self.file.as_ref().filter(|_| self.on_disk > 0) else {
            return Ok(Box::new(&self.tail[..]));
        };
        let file = BufReader::with_capacity(READ_BYTES, File::open(path)?.take(self.on_disk as u64));
        Ok(Box::new(file.chain(&self.tail[..])))
    }
}

impl Write for Buffer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.push(bytes);
        if self.spool.is_memory_full() {
            self.spill()?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.spool.in_memory.fetch_sub(self.tail.len(), Relaxed);
        self.spool.on_disk.fetch_sub(self.on_disk, Relaxed);
        if let Some(path) = &self.file {
            // One that stays is removed at the next start.
            fs::remove_file(path).ok();
        }
    }
}
