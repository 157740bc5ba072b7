//! Splits a telemetry file into its export requests, without holding more than one in memory.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read},
    path::Path,
};

use inquest_core::Signal;

use crate::otlp::{Encoding, JSON_KEYS};

/// One request. A larger export must be split into lines.
const MAX_DOCUMENT_BYTES: u64 = 512 << 20;
const BUFFER_BYTES: usize = 128 << 10;
const GZIP: [u8; 2] = [0x1f, 0x8b];
const ZSTD: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

type Input = Box<dyn Read + Send>;

pub struct Documents {
    input: BufReader<Input>,
    /// With `compression` or `format: proto`, the Collector writes each request after its length.
    framed: bool,
    /// Protobuf does not say which signal it holds, so the file's name must.
    named_signal: Option<Signal>,
    /// The line or the frame that comes next, from 1.
    position: usize,
}

impl Documents {
    pub fn open(path: &Path) -> io::Result<Self> {
        let (head, input) = peek(Box::new(File::open(path)?))?;
        let (head, input) = match head {
            _ if head.starts_with(&GZIP) => peek(Box::new(flate2::read::MultiGzDecoder::new(input)))?,
            _ if head.starts_with(&ZSTD) => peek(Box::new(zstd::Decoder::new(input)?))?,
            _ => (head, input),
        };
        let framed = matches!(head[..], [0..=8, _, _, _, b'\n' | b'{' | 0x28, ..]);
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let words = [
            ("trace", Signal::Spans),
            ("span", Signal::Spans),
            ("metric", Signal::Metrics),
            ("log", Signal::Logs),
        ];
        let named_signal = words.into_iter().find(|(word, _)| name.contains(word)).map(|(_, signal)| signal);
        Ok(Self { input: BufReader::with_capacity(BUFFER_BYTES, input), framed, named_signal, position: 1 })
    }

    /// Whether the file begins as telemetry does.
    pub fn looks_like_otlp(self) -> io::Result<bool> {
        let mut head = Vec::new();
        self.input.take(256).read_to_end(&mut head)?;
        let head = String::from_utf8_lossy(&head);
        let first_key =
            head.trim_start_matches(['\u{feff}', '[', '{', ' ', '\t', '\r', '\n']).strip_prefix('"');
        let first_key = first_key.and_then(|rest| rest.split('"').next());
        Ok(self.framed || JSON_KEYS.iter().any(|(key, _)| first_key == Some(key)))
    }

    /// Where the reader stands, in the unit that a person would look it up by.
    pub fn place(&self) -> Place {
        if self.framed { Place::Frame(self.position) } else { Place::Line(self.position) }
    }

    pub fn is_at_end(&mut self) -> bool {
        !self.input.fill_buf().is_ok_and(|ahead| !ahead.is_empty())
    }

    /// Replaces `document` with the next request.
    pub fn next(&mut self, document: &mut Vec<u8>) -> io::Result<Option<Encoding>> {
        document.clear();
        if self.input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        if self.framed {
            self.frame(document).map(Some)
        } else {
            self.lines(document).map(|()| Some(Encoding::Json))
        }
    }

    /// Reads up to a line that ends in `}` before one that starts with `{`, which no JSON value has within it.
    fn lines(&mut self, document: &mut Vec<u8>) -> io::Result<()> {
        let mut closed = false;
        loop {
            let start = document.len();
            let room = MAX_DOCUMENT_BYTES + 1 - start as u64;
            self.input.by_ref().take(room).read_until(b'\n', document)?;
            check_size(document)?;
            closed = document[start..].trim_ascii_end().last().map_or(closed, |last| *last == b'}');
            self.position += usize::from(document.ends_with(b"\n"));
            let ahead = match self.input.fill_buf() {
                // The next call meets the cut again, and this request is whole.
                Err(error) if closed && error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
                ahead => ahead?,
            };
            if ahead.is_empty() || (closed && ahead.trim_ascii_start().starts_with(b"{")) {
                return Ok(());
            }
        }
    }

    fn frame(&mut self, document: &mut Vec<u8>) -> io::Result<Encoding> {
        let mut length = [0; 4];
        self.input.read_exact(&mut length)?;
        let length = u64::from(u32::from_be_bytes(length)).min(MAX_DOCUMENT_BYTES + 1);
        if (self.input.by_ref().take(length).read_to_end(document)? as u64) < length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        if document.starts_with(&ZSTD) {
            let packed = std::mem::take(document);
            zstd::Decoder::with_buffer(&packed[..])?.take(MAX_DOCUMENT_BYTES + 1).read_to_end(document)?;
        }
        check_size(document)?;
        let encoding = if document.starts_with(b"{") {
            Some(Encoding::Json)
        } else {
            self.named_signal.map(Encoding::Protobuf)
        };
        let encoding = encoding
            .ok_or_else(|| io::Error::other("a protobuf file needs traces, logs or metrics in its name"))?;
        self.position += 1;
        Ok(encoding)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Place {
    #[error("line {0}")]
    Line(usize),
    #[error("batch {0}")]
    Frame(usize),
}

/// The first bytes, and the whole input still to be read. A pipe cannot be rewound.
fn peek(mut input: Input) -> io::Result<(Vec<u8>, Input)> {
    let mut head = Vec::new();
    input.by_ref().take(8).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(input))))
}

fn check_size(document: &[u8]) -> io::Result<()> {
    if document.len() as u64 > MAX_DOCUMENT_BYTES {
        return Err(io::Error::other(format!("one request is over {} MB", MAX_DOCUMENT_BYTES >> 20)));
    }
    Ok(())
}
