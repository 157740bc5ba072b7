//! A cluster saved with `kubectl get -o json`.

use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::Path,
};

use flate2::bufread::MultiGzDecoder;
use inquest_cluster::{Cluster, ReadError};

/// Once uncompressed. About 50,000 pods as kubectl prints them.
const MAX_BYTES: u64 = 1 << 30;
const BUFFER_BYTES: usize = 1 << 16;
const GZIP: [u8; 2] = [0x1f, 0x8b];

#[derive(Debug, thiserror::Error)]
pub enum ClusterFileError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is larger than the limit of 1 GiB; save only the alert's namespace and the nodes")]
    TooLarge,
    #[error("it is not UTF-8 text; save it as UTF-8")]
    NotText,
    #[error(transparent)]
    Content(#[from] ReadError),
    #[error("it holds no pods, workloads, Services or nodes")]
    Empty,
}

/// Plain or gzip.
pub fn read_cluster(path: &Path) -> Result<Cluster, ClusterFileError> {
    let mut file = BufReader::with_capacity(BUFFER_BYTES, File::open(path)?);
    let bytes = if file.fill_buf()?.starts_with(&GZIP) {
        unindented(BufReader::with_capacity(BUFFER_BYTES, MultiGzDecoder::new(file)))?
    } else {
        unindented(file)?
    };
    let text = str::from_utf8(&bytes).map_err(|_| ClusterFileError::NotText)?;
    let mut cluster = Cluster::default();
    if cluster.add_json(text.trim_start_matches('\u{feff}'))?.is_some() {
        cluster.mark_cut("the file is one page of a longer list");
    }
    if cluster.is_empty() { Err(ClusterFileError::Empty) } else { Ok(cluster) }
}

/// Two thirds of kubectl's output is indentation. No JSON string holds a line break, so this changes no value.
fn unindented(input: impl BufRead) -> Result<Vec<u8>, ClusterFileError> {
    let (mut input, mut kept, mut line) = (input.take(MAX_BYTES + 1), Vec::new(), Vec::new());
    while input.read_until(b'\n', &mut line)? > 0 {
        kept.extend_from_slice(line.trim_ascii_start());
        line.clear();
    }
    if input.limit() == 0 { Err(ClusterFileError::TooLarge) } else { Ok(kept) }
}
