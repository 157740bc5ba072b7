//! The embedded store, which reads its files in the background so that alerts need not wait for it.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Error, anyhow};
use futures::{StreamExt, channel::mpsc::channel, future::join};
use inquest_sources::Channels;
use inquest_store::{Config, Store};
use tokio::{runtime::Handle, sync::SetOnce, task::JoinHandle};

/// The store's own channels do the buffering.
const QUEUED_MESSAGES: usize = 0;

pub struct Opening(JoinHandle<Result<(), inquest_store::Error>>);

impl Opening {
    /// Sets `store` once it is open.
    pub fn start(folder: PathBuf, config: Config, store: Arc<SetOnce<Store>>, threads: &Handle) -> Self {
        Self(
            threads
                .spawn_blocking(move || Store::open(&folder, config).map(|opened| drop(store.set(opened)))),
        )
    }

    /// Ends only if the store cannot be opened.
    pub async fn failure(&mut self) -> Error {
        match (&mut self.0).await {
            Ok(Ok(())) => std::future::pending().await,
            Ok(Err(error)) => error.into(),
            Err(error) => anyhow!("cannot open the telemetry store: {error}"),
        }
    }
}

/// As [`Store::connect`], with the first answer coming once the store is open. Both ends run on `threads`.
pub fn connect(store: Arc<SetOnce<Store>>, threads: &Handle) -> Channels {
    let ((ask, asked), (answer, answered)) = (channel(QUEUED_MESSAGES), channel(QUEUED_MESSAGES));
    threads.spawn(async move {
        let (to_store, from_store) = store.wait().await.connect();
        // Either fails only when the other end has gone.
        _ = join(asked.map(Ok).forward(to_store), from_store.map(Ok).forward(answer)).await;
    });
    (ask, answered)
}
