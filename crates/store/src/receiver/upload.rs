//! One request's way from the socket to the store. It waits for a turn only once all of it has arrived.

use std::{
    borrow::Cow,
    io::{self, Read},
    sync::Arc,
    time::Duration,
};

use axum::body::Body;
use futures::StreamExt;
use tokio::{
    task::spawn_blocking,
    time::{Instant, timeout_at},
};

use super::Refusal;
use crate::{
    Store,
    config::{MAX_BODY_BYTES, USUAL_BODY_BYTES},
    memory,
    otlp::{Encoding, Rejected},
    spool::Buffer,
};

/// For the upload and a turn together. Exporters give up after ten seconds.
const DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    Deflate,
    Zstd,
}

pub struct Upload {
    store: Store,
    prefix: Vec<u8>,
    body: Buffer,
    deadline: Instant,
}

impl Upload {
    /// Keeps the first `prefix_bytes` apart from the body.
    pub async fn read(store: Store, body: Body, prefix_bytes: usize) -> Result<Self, Refusal> {
        let deadline = Instant::now() + DEADLINE;
        let (mut chunks, mut prefix, mut body) =
            (body.into_data_stream(), Vec::new(), store.0.spool.buffer());
        let late = |_| Refusal::Busy(format!("the upload took over {} s", DEADLINE.as_secs()));
        while let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(late)? {
            let mut chunk =
                chunk.map_err(|error| Refusal::Broken(format!("the upload broke off: {error}")))?;
            prefix.extend(chunk.split_to(chunk.len().min(prefix_bytes - prefix.len())));
            if body.len() + chunk.len() > MAX_BODY_BYTES {
                return Err(Refusal::TooLarge);
            }
            body.push(&chunk);
            drop(chunk);
            if store.0.spool.is_memory_full() {
                let spilled = spawn_blocking(move || body.spill().map(|()| body)).await?;
                body = spilled.map_err(|error| Refusal::Busy(error.to_string()))?;
            }
        }
        Ok(Self { store, prefix, body, deadline })
    }

    pub fn prefix(&self) -> &[u8] {
        &self.prefix
    }

    pub fn len(&self) -> usize {
        self.body.len()
    }

    pub async fn store(
        self,
        compression: Option<Compression>,
        encoding: Encoding,
    ) -> Result<Rejected, Refusal> {
        let upload = Arc::new(self);
        if compression.is_none() {
            return upload.store_within(upload.len(), compression, encoding).await;
        }
        // Its size is known only once it is decompressed.
        match upload.store_within(USUAL_BODY_BYTES, compression, encoding).await {
            Err(Refusal::TooLarge) => upload.store_within(MAX_BODY_BYTES, compression, encoding).await,
            outcome => outcome,
        }
    }

    async fn store_within(
        self: &Arc<Self>,
        bytes: usize,
        compression: Option<Compression>,
        encoding: Encoding,
    ) -> Result<Rejected, Refusal> {
        let turn =
            timeout_at(self.deadline, self.store.0.decoding_room.clone().acquire_many_owned(bytes as u32));
        let turn = turn.await.map_err(|_| Refusal::Busy("too many requests are waiting".into()))?;
        let upload = self.clone();
        spawn_blocking(move || {
            // Held here, since the work goes on if the sender hangs up.
            let _turn = turn;
            let store = &upload.store;
            store.0.decoders.run(|| store.receive(&upload.plain(compression, bytes)?, encoding))
        })
        .await?
    }

    fn plain(&self, compression: Option<Compression>, max_bytes: usize) -> Result<Cow<'_, [u8]>, Refusal> {
        if let (None, Some(body)) = (compression, self.body.in_memory()) {
            return Ok(body.into());
        }
        let busy = |error: io::Error| Refusal::Busy(error.to_string());
        let body = self.body.reader().map_err(busy)?;
        let (name, reader): (_, Box<dyn Read>) = match compression {
            None => ("", body),
            Some(Compression::Gzip) => ("gzip", Box::new(flate2::bufread::MultiGzDecoder::new(body))),
            Some(Compression::Deflate) => ("deflate", Box::new(flate2::bufread::ZlibDecoder::new(body))),
            Some(Compression::Zstd) => ("zstd", Box::new(zstd::Decoder::with_buffer(body).map_err(busy)?)),
        };
        let mut plain = Vec::new();
        if max_bytes > USUAL_BODY_BYTES {
            memory::map(&mut plain);
        }
        match reader.take(max_bytes as u64 + 1).read_to_end(&mut plain) {
            Ok(length) if length > max_bytes => Err(Refusal::TooLarge),
            Ok(_) => Ok(plain.into()),
            // Our own disk failed, and the sender is not at fault.
            Err(error) if error.raw_os_error().is_some() => Err(busy(error)),
            Err(error) => Err(Refusal::Broken(format!("the body is not whole {name}: {error}"))),
        }
    }
}
