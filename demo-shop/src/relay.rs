//! The telemetry agent: passes each instance's OTLP on to the backends, and scans logs for the credential.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::Result;
use axum::{
    Router,
    body::Bytes,
    extract::{Path, State},
    http::{StatusCode, header::CONTENT_TYPE},
    routing::post,
};
use reqwest::Url;

use crate::{lock, protocol::Service};

const TIMEOUT: Duration = Duration::from_secs(4);

/// Somewhere that telemetry or alerts go.
#[derive(Debug, Clone)]
pub struct Backend {
    pub url: Url,
    /// Sent as a bearer token.
    pub token: Option<String>,
}

impl Backend {
    /// One that asks for no token.
    pub fn open(url: &str) -> Result<Self> {
        Ok(Self { url: url.parse()?, token: None })
    }

    pub(crate) fn post(&self, client: &reqwest::Client, path: &str) -> reqwest::RequestBuilder {
        let url = format!("{}{path}", self.url.as_str().trim_end_matches('/'));
        let request = client.post(url).timeout(TIMEOUT);
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }
}

pub struct Relay {
    backends: Vec<Backend>,
    client: reqwest::Client,
    credential: String,
    state: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    blocked: BTreeSet<Service>,
    passed: BTreeMap<Service, Instant>,
    finding: Option<Instant>,
    /// Backends whose last answer was a failure, so that each outage is reported once.
    failing: BTreeSet<Url>,
}

impl Relay {
    pub fn new(backends: Vec<Backend>, client: reqwest::Client, credential: String) -> Arc<Self> {
        Arc::new(Self { backends, client, credential, state: Mutex::default() })
    }

    pub fn router(self: &Arc<Self>) -> Router {
        Router::new().route("/relay/{service}/{signal}", post(pass_on)).with_state(self.clone())
    }

    pub fn block(&self, service: Service) {
        lock(&self.state).blocked.insert(service);
    }

    pub fn unblock_all(&self) {
        lock(&self.state).blocked.clear();
    }

    /// How long the quietest service that takes requests has sent nothing.
    pub fn longest_silence(&self) -> Duration {
        lock(&self.state).passed.values().map(Instant::elapsed).max().unwrap_or_default()
    }

    pub fn since_finding(&self) -> Option<Duration> {
        lock(&self.state).finding.map(|at| at.elapsed())
    }

    /// To every backend.
    pub async fn send(&self, signal: &str, body: Bytes) {
        for backend in &self.backends {
            let sent = self.forward(backend, signal, body.clone()).await;
            let failing = &mut lock(&self.state).failing;
            match sent {
                Ok(()) => drop(failing.remove(&backend.url)),
                Err(error) if failing.insert(backend.url.clone()) => {
                    eprintln!("shop: telemetry is lost: {error:#}")
                }
                Err(_) => {}
            }
        }
    }

    fn admit(&self, service: Service, signal: &str, body: &[u8]) -> bool {
        let found = signal == "logs" && String::from_utf8_lossy(body).contains(&self.credential);
        let mut seen = lock(&self.state);
        if seen.blocked.contains(&service) {
            return false;
        }
        if Service::SERVING.contains(&service) {
            seen.passed.insert(service, Instant::now());
        }
        if found {
            seen.finding = Some(Instant::now());
        }
        true
    }

    async fn forward(&self, backend: &Backend, signal: &str, body: Bytes) -> Result<()> {
        let request = backend.post(&self.client, &format!("/v1/{signal}"));
        request.header(CONTENT_TYPE, "application/x-protobuf").body(body).send().await?.error_for_status()?;
        Ok(())
    }
}

async fn pass_on(
    State(relay): State<Arc<Relay>>,
    Path((service, signal)): Path<(Service, String)>,
    body: Bytes,
) -> StatusCode {
    if !relay.admit(service, &signal, &body) {
        return StatusCode::FORBIDDEN;
    }
    relay.send(&signal, body).await;
    StatusCode::OK
}
