//! A segment's file: the requests that filled it, compressed.
//!
//! A file is [`MAGIC`], a version byte, and then frames. A frame has a head, of the arrival time (8 bytes,
//! little-endian), the encoding (1) and the length of the rest (4). Then come the request in zstd with its
//! checksum, and the head's checksum in a block that zstd skips. Version 0.1.0 neither wrote nor reads that block.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write},
    sync::Mutex,
};

use bytes::Buf;
use inquest_core::Signal;
use zstd::zstd_safe::{DCtx, ResetDirective};

use crate::{
    config::{MAX_BODY_BYTES, USUAL_BODY_BYTES},
    lock, memory,
    otlp::Encoding,
    spool::Buffer,
    value::stable_hash,
};

const MAGIC: &[u8] = b"inquest segment";
const VERSION: u8 = 1;
const HEADER_BYTES: usize = MAGIC.len() + 1;
const HEAD_BYTES: usize = 13;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];
/// Opens a skippable frame of four bytes (RFC 8878, 3.1.2).
const SKIPPABLE: [u8; 8] = [0x50, 0x2a, 0x4d, 0x18, 4, 0, 0, 0];
const TRAILER_BYTES: usize = SKIPPABLE.len() + 4;
const READ_BYTES: usize = 64 << 10;
const ENCODINGS: [Encoding; 4] = [
    Encoding::Json,
    Encoding::Protobuf(Signal::Spans),
    Encoding::Protobuf(Signal::Logs),
    Encoding::Protobuf(Signal::Metrics),
];

/// Files are read side by side, but only one large body is held at a time.
static LARGE_BODY: Mutex<()> = Mutex::new(());

pub struct Request<'a> {
    pub body: &'a [u8],
    pub encoding: Encoding,
    pub arrival: i64,
    pub digest: u64,
}

impl<'a> Request<'a> {
    pub fn new(body: &'a [u8], encoding: Encoding, arrival: i64) -> Self {
        Self { body, encoding, arrival, digest: stable_hash((body, encoding)) }
    }
}

/// A request that is ready to be written.
pub struct Frame {
    head: Vec<u8>,
    packed: Buffer,
}

impl Frame {
    pub fn new(request: &Request<'_>, mut packed: Buffer) -> io::Result<Self> {
        let mut encoder = zstd::Encoder::new(&mut packed, 1)?;
        encoder.include_checksum(true)?;
        encoder.set_pledged_src_size(Some(request.body.len() as u64))?;
        encoder.write_all(request.body)?;
        encoder.finish()?;
        let encoding =
            ENCODINGS.iter().position(|known| *known == request.encoding).expect("every encoding is listed");
        let length = (packed.len() + TRAILER_BYTES) as u32;
        let head = [&request.arrival.to_le_bytes()[..], &[encoding as u8], &length.to_le_bytes()].concat();
        Ok(Self { head, packed })
    }

    pub fn len(&self) -> usize {
        HEAD_BYTES + self.packed.len() + TRAILER_BYTES
    }

    /// Writes after the `length` bytes known to be good, over any half of a frame, and gives the new length.
    pub fn append(&self, mut file: File, length: usize) -> io::Result<usize> {
        file.seek(SeekFrom::Start(length as u64))?;
        let header = if length == 0 { [MAGIC, &[VERSION]].concat() } else { Vec::new() };
        let mut write = || {
            file.write_all(&[&header[..], &self.head].concat())?;
            match self.packed.in_memory() {
                Some(packed) => file.write_all(packed)?,
                None => drop(io::copy(&mut self.packed.reader()?, &mut file)?),
            }
            file.write_all(&trailer(&self.head))
        };
        write().inspect_err(|_| drop(file.set_len(length as u64)))?;
        Ok(length + header.len() + self.len())
    }
}

/// It covers the version too, which tells a damaged version byte from a newer format.
fn trailer(head: &[u8]) -> Vec<u8> {
    [&SKIPPABLE[..], &crc32fast::hash(&[&[VERSION], head].concat()).to_le_bytes()].concat()
}

#[derive(Debug, thiserror::Error)]
#[error("a newer Inquest wrote this (format {0}); upgrade, or delete the file")]
pub struct NewerFormat(pub u8);

/// Passes on each request that is whole, and gives the number of those that are not, or that `each` refused.
pub fn read(file: File, length: u64, mut each: impl FnMut(&Request<'_>) -> bool) -> Result<u64, NewerFormat> {
    let input = BufReader::with_capacity(READ_BYTES, file);
    let mut reader = Reader { input, context: DCtx::create(), body: Vec::new() };
    let mut header = [0; HEADER_BYTES];
    if reader.input.read_exact(&mut header).is_err() {
        return Ok(1);
    }
    if let Some(&[version]) = header.strip_prefix(MAGIC)
        && version > VERSION
        && !reader.frame(|_| true).is_ok_and(|frame| frame.has_trailer)
    {
        return Err(NewerFormat(version));
    }

    let (mut next, mut damaged) = (reader.seek(HEADER_BYTES as u64).ok(), 0);
    while let Some(start) = next.filter(|start| *start < length) {
        next = match reader.frame(&mut each) {
            Ok(frame) => {
                damaged += u64::from(!frame.is_taken);
                Some(start + frame.length)
            }
            Err(_) => {
                damaged += 1;
                reader.find_frame_after(start).ok().flatten()
            }
        };
    }
    Ok(damaged)
}

struct Reader {
    input: BufReader<File>,
    context: DCtx<'static>,
    body: Vec<u8>,
}

struct ReadFrame {
    length: u64,
    has_trailer: bool,
    is_taken: bool,
}

impl Reader {
    fn seek(&mut self, position: u64) -> io::Result<u64> {
        self.input.seek(SeekFrom::Start(position))
    }

    fn frame(&mut self, each: impl FnOnce(&Request<'_>) -> bool) -> io::Result<ReadFrame> {
        let damaged = || io::Error::from(io::ErrorKind::InvalidData);
        let mut head = [0; HEAD_BYTES];
        self.input.read_exact(&mut head)?;
        let mut fields = &head[..];
        let (arrival, encoding, length) = (fields.get_i64_le(), fields.get_u8(), fields.get_u32_le());
        let encoding = *ENCODINGS.get(usize::from(encoding)).ok_or_else(damaged)?;

        let mut rest = self.input.by_ref().take(length.into());
        self.context.reset(ResetDirective::SessionOnly).map_err(|_| damaged())?;
        let mut plain = zstd::Decoder::with_context(&mut rest, &mut self.context).single_frame();
        self.body.clear();
        let is_large =
            plain.by_ref().take(USUAL_BODY_BYTES as u64).read_to_end(&mut self.body)? == USUAL_BODY_BYTES;
        let _turn = is_large.then(|| lock(&LARGE_BODY));
        let mut large = Vec::new();
        if is_large {
            memory::map(&mut large);
            Read::chain(&self.body[..], plain).take(MAX_BODY_BYTES as u64 + 1).read_to_end(&mut large)?;
        }

        let has_trailer = rest.limit() > 0;
        if has_trailer {
            let mut found = [0; TRAILER_BYTES];
            rest.read_exact(&mut found)?;
            if found[..] != trailer(&head) {
                return Err(damaged());
            }
        }
        if length == 0 || arrival < 0 || large.len() > MAX_BODY_BYTES {
            return Err(damaged());
        }
        let is_taken = each(&Request::new(if is_large { &large } else { &self.body }, encoding, arrival));
        Ok(ReadFrame { length: HEAD_BYTES as u64 + u64::from(length), has_trailer, is_taken })
    }

    /// Moves to the head before the next zstd magic number. The length of a damaged frame cannot be trusted.
    fn find_frame_after(&mut self, start: u64) -> io::Result<Option<u64>> {
        let mut position = start + HEAD_BYTES as u64 + 1;
        loop {
            self.seek(position)?;
            let ahead = self.input.fill_buf()?;
            if let Some(found) = memchr::memmem::find(ahead, &ZSTD_MAGIC) {
                return self.seek(position + found as u64 - HEAD_BYTES as u64).map(Some);
            }
            if ahead.len() < ZSTD_MAGIC.len() {
                return Ok(None);
            }
            position += (ahead.len() - ZSTD_MAGIC.len() + 1) as u64;
        }
    }
}
