//! The one HTTP listener: the webhook, the API, health, and the services mounted beside them.
//!
//! Invariant: no request reaches a handler without passing the Host and Origin checks and its route's
//! credential, and an alert is answered 2xx only once it is redacted and committed.

pub mod alerts;
mod api;
mod changes;
mod credentials;
mod health;
mod listener;
mod problem;
mod routes;
mod signature;
mod site;
mod webhook;

use std::{sync::Arc, time::Duration};

use axum::Router;
use inquest_catalog::Catalog;
use inquest_core::Alert;
use inquest_oncall::{LISTENER, Oncall};
use inquest_pages::Keep;
pub use inquest_pages::Saved;
use inquest_redact::Redactor;
use inquest_store::Store;
use tokio::{
    net::TcpListener,
    sync::{Semaphore, SetOnce},
    task::JoinHandle,
};
use tokio_util::sync::{CancellationToken, DropGuard};

pub use self::{
    changes::Changes,
    credentials::{APPROVERS, BadCredentials, Credentials, READ_TOKEN, Reach, SEND_TOKEN},
    listener::bind,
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
    /// Set once it has read its files. Only the requests that need it wait for that.
    pub store: Arc<SetOnce<Store>>,
    /// Slack's clicks, which carry a signature of their own.
    pub clicks: Router,
    pub keep: Keep,
    pub changes: Changes,
    pub has_model: bool,
    /// Whether some telemetry is read from elsewhere than the embedded store.
    pub has_backend: bool,
}

/// What the handlers share.
struct App {
    credentials: Credentials,
    redactor: Redactor,
    catalog: Arc<Catalog>,
    oncall: Oncall,
    keep: Keep,
    changes: Changes,
    /// In bytes, for the large webhook bodies that are arriving.
    room: Semaphore,
}

impl App {
    /// Every alert passes through this before it is stored.
    fn prepare(&self, alert: &mut Alert) {
        self.redactor.alert(alert);
        self.catalog.identify(alert);
    }
}

/// Dropping it also stops the listener, without waiting.
pub struct Listening {
    stop: DropGuard,
    task: JoinHandle<()>,
}

/// Speaks HTTP/1, and HTTP/2 without TLS for OTLP's gRPC.
pub fn serve(listener: TcpListener, parts: Parts) -> Listening {
    let (stop, oncall) = (CancellationToken::new(), parts.oncall.clone());
    let observe = move |condition| oncall.observe(LISTENER, condition);
    let task = tokio::spawn(listener::run(listener, routes::router(parts), stop.clone(), observe));
    Listening { stop: stop.drop_guard(), task }
}

impl Listening {
    pub async fn close(self) {
        drop(self.stop);
        tokio::time::timeout(GRACE, self.task).await.ok();
    }
}
