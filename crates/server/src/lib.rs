//! The one HTTP listener: the webhook, the API, health, and the services mounted beside them.
//!
//! Invariant: no request reaches a handler without passing the Host and Origin checks and its route's
//! credential, and an alert is answered 2xx only once it is redacted and committed.

pub mod alerts;
mod api;
mod credentials;
mod health;
mod problem;
mod routes;
mod signature;
mod site;
mod webhook;

use std::{sync::Arc, time::Duration};

use axum::{Router, serve::ListenerExt};
use inquest_catalog::Catalog;
use inquest_oncall::Oncall;
use inquest_pages::Keep;
use inquest_redact::Redactor;
use inquest_store::Store;
use tokio::{
    net::TcpListener,
    sync::{Semaphore, oneshot},
    task::JoinHandle,
};

pub use self::{
    credentials::{APPROVERS, BadCredentials, Credentials, READ_TOKEN, Reach, SEND_TOKEN},
    site::Site,
};

/// For requests under way at shutdown. A page that waits for changes never ends by itself.
const GRACE: Duration = Duration::from_secs(1);

pub struct Parts {
    pub site: Site,
    pub credentials: Credentials,
    pub redactor: Redactor,
    pub catalog: Arc<Catalog>,
    pub oncall: Oncall,
    pub store: Store,
    /// Slack's clicks, which carry a signature of their own.
    pub clicks: Router,
    pub keep: Keep,
}

/// What the handlers share.
struct App {
    credentials: Credentials,
    redactor: Redactor,
    catalog: Arc<Catalog>,
    oncall: Oncall,
    store: Store,
    keep: Keep,
    /// In bytes, for the large webhook bodies that are arriving.
    room: Semaphore,
}

/// Dropping it also stops the listener, without waiting.
pub struct Listening {
    stop: oneshot::Sender<()>,
    task: JoinHandle<std::io::Result<()>>,
}

/// Speaks HTTP/1, and HTTP/2 without TLS for OTLP's gRPC.
pub fn serve(listener: TcpListener, parts: Parts) -> Listening {
    let (stop, stopped) = oneshot::channel();
    // A streamed answer would otherwise wait for the peer's delayed acknowledgement.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let serving = axum::serve(listener, routes::router(parts)).with_graceful_shutdown(async {
        stopped.await.ok();
    });
    Listening { stop, task: tokio::spawn(serving.into_future()) }
}

impl Listening {
    pub async fn close(self) {
        drop(self.stop);
        tokio::time::timeout(GRACE, self.task).await.ok();
    }
}
