//! The only road to telemetry: MCP clients, a dialect for each backend, and the session that pins them.
//!
//! Invariant: whatever leaves this crate was asked for within the pinned window and scope, through an allowed
//! tool and before a deadline, and has been redacted and numbered. A failure is a value, never an empty result.

mod change_log;
mod client;
mod cluster_file;
mod config;
mod embedded;
mod fence;
mod grafana;
mod groups;
mod kubernetes;
mod own_span;
mod promql;
mod repair;
mod repositories;
mod scope;
mod session;
mod signoz;
mod source;
mod tools;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, OnceLock},
    time::{Duration, Instant},
};

use futures::future::join_all;
use inquest_cluster::Cluster;
use inquest_core::{Cell, Failure, Observation, Scope, Signal, Subject, Window};
use inquest_redact::Redactor;
use jiff::SignedDuration;
use serde::Deserialize;

pub use crate::{
    change_log::ChangeLog,
    client::Channels,
    cluster_file::{ClusterFileError, read_cluster},
    config::{Config, ConfigError},
    kubernetes::KubernetesConfig,
    repositories::Repositories,
    session::Session,
    tools::ExtraTool,
};
use crate::{config::SourceConfig, source::Source};

const MAX_REASON_CHARS: usize = 500;
const SIGNALS: [Signal; 3] = [Signal::Spans, Signal::Logs, Signal::Metrics];

#[derive(Debug, Clone, Default, PartialEq)]
pub struct AlertRule {
    /// How long before it fired the rule began to read.
    pub lookback: Option<SignedDuration>,
    /// In PromQL.
    pub expression: Option<String>,
}

/// Every backend, and which of them answers for each signal. Nothing connects until it is needed.
#[derive(Clone)]
pub struct Sources(Arc<Shared>);

struct Shared {
    all: Vec<Arc<Source>>,
    routes: BTreeMap<Signal, Arc<Source>>,
    redactor: Redactor,
    /// Those of every session. Redacted.
    gaps: Mutex<Vec<String>>,
    cluster: OnceLock<ClusterSource>,
    changes: OnceLock<(Arc<ChangeLog>, Repositories)>,
}

enum ClusterSource {
    Saved(Arc<Cluster>),
    Live(Box<kubernetes::Live>),
}

/// The outcome of one harmless read.
#[derive(Debug)]
pub struct Probe {
    pub name: String,
    pub took: Duration,
    pub timeout: Duration,
    /// What was found, or what to fix.
    pub result: Result<String, String>,
}

impl Sources {
    /// The embedded store alone.
    pub fn embedded(store: Channels, redactor: Redactor) -> Self {
        Self::new(&Config::default(), |_| None, store, redactor).expect("an empty configuration is valid")
    }

    /// The configured sources and the one in `INQUEST_MCP_URL`. The store answers for the signals they leave.
    pub fn new(
        config: &Config,
        env: impl Fn(&str) -> Option<String>,
        store: Channels,
        redactor: Redactor,
    ) -> Result<Self, ConfigError> {
        let env =
            |name: &str| env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let config = config.with_environment(&env)?;
        let mut all = Vec::new();
        for (name, source) in config.sources() {
            all.push(Arc::new(Source::new(name, source.endpoint(name, &env)?, source.clone())));
        }
        let store =
            Arc::new(Source::new("embedded", client::Endpoint::in_process(store), SourceConfig::default()));
        let mut routes = BTreeMap::new();
        for signal in SIGNALS {
            let claimant = config.claimant(signal)?;
            let source = all.iter().find(|source| Some(source.name.as_str()) == claimant).unwrap_or(&store);
            routes.insert(signal, source.clone());
        }
        if routes.values().any(|source| Arc::ptr_eq(source, &store)) {
            all.push(store);
        }
        Ok(Self(Arc::new(Shared {
            all,
            routes,
            redactor,
            gaps: Mutex::default(),
            cluster: OnceLock::new(),
            changes: OnceLock::new(),
        })))
    }

    /// Starts an investigation's reading. Inquest's own telemetry is left out unless it is the `service`.
    /// The scope is matched exactly until [`Session::resolve_scope`] is called.
    pub fn pin(&self, window: Window, scope: Scope, service: Option<&str>) -> Session {
        Session::new(self.clone(), window, scope, service)
    }

    /// Has every report say what the sources are known to lack, such as the end of a file.
    pub fn add_gap(&self, gap: &str) {
        client::lock(&self.0.gaps).push(self.redactor().text(gap));
    }

    /// Whether a sweep may wait on anything but the embedded store.
    pub fn has_remote(&self) -> bool {
        self.live_cluster().is_some()
            || self.0.all.iter().any(|source| source.name != "embedded" && source.config.serves_telemetry())
    }

    /// Has every investigation read this cluster. Only the first one given, saved or live, counts.
    pub fn use_cluster(&self, saved: Cluster) {
        self.0.cluster.get_or_init(|| ClusterSource::Saved(Arc::new(saved)));
    }

    pub fn use_kubernetes(&self, config: KubernetesConfig) -> Result<(), ConfigError> {
        let live = kubernetes::Live::new(config)?;
        self.0.cluster.get_or_init(|| ClusterSource::Live(Box::new(live)));
        Ok(())
    }

    pub fn use_changes(&self, log: Arc<ChangeLog>, repositories: Repositories) {
        self.0.changes.get_or_init(|| (log, repositories));
    }

    fn live_cluster(&self) -> Option<&kubernetes::Live> {
        if let ClusterSource::Live(live) = self.0.cluster.get()? { Some(live) } else { None }
    }

    pub fn redactor(&self) -> &Redactor {
        &self.0.redactor
    }

    /// The longest that any one query may take.
    pub fn timeout(&self) -> Duration {
        self.0.all.iter().map(|source| source.config.timeout()).max().unwrap_or_default()
    }

    /// The alert's rule, as far as a backend knows it.
    pub async fn rule(&self, subject: &Subject) -> AlertRule {
        let known = join_all(self.0.all.iter().map(|source| source.rule(subject))).await;
        known.into_iter().flatten().next().unwrap_or_default()
    }

    /// Makes one real read on each source.
    pub async fn probe(&self) -> Vec<Probe> {
        let probes = self.0.all.iter().map(async |source| {
            let started = Instant::now();
            let routed = self.0.routes.iter().filter(|(_, its)| Arc::ptr_eq(its, source));
            let signals: Vec<Signal> = routed.map(|(signal, _)| *signal).collect();
            let result =
                source.probe(&signals).await.map_err(|fault| brief(&self.redactor().text(&fault.reason)));
            Probe {
                name: source.name.clone(),
                took: started.elapsed(),
                timeout: source.config.timeout(),
                result,
            }
        });
        let of_cluster = self.live_cluster().map(async |live| {
            let started = Instant::now();
            let result = live.probe().await.map_err(|why| brief(&self.redactor().text(&why)));
            Probe { name: "kubernetes".to_owned(), took: started.elapsed(), timeout: live.timeout(), result }
        });
        let (probes, of_cluster) = futures::join!(join_all(probes), join_all(of_cluster));
        probes.into_iter().chain(of_cluster).collect()
    }
}

/// Why there is no answer. It becomes a failed observation at the edge of the crate.
#[derive(Debug, Clone)]
struct Fault {
    failure: Failure,
    reason: String,
}

impl Fault {
    fn new(failure: Failure, reason: impl Into<String>) -> Self {
        Self { failure, reason: reason.into() }
    }

    fn bad_query(reason: impl Into<String>) -> Self {
        Self::new(Failure::BadQuery, reason)
    }

    fn unsupported(reason: impl Into<String>) -> Self {
        Self::new(Failure::Unsupported, reason)
    }

    fn unavailable(reason: impl Into<String>) -> Self {
        Self::new(Failure::Unavailable, reason)
    }
}

impl From<serde_json::Error> for Fault {
    fn from(error: serde_json::Error) -> Self {
        Self::unavailable(format!("the reply could not be read: {error}"))
    }
}

impl From<Fault> for Observation {
    fn from(fault: Fault) -> Self {
        Self::failed(fault.failure, fault.reason)
    }
}

/// Only for redacted text: half a secret would no longer be recognised as one.
fn brief(reason: &str) -> String {
    match reason.char_indices().nth(MAX_REASON_CHARS) {
        Some((end, _)) => format!("{}…", &reason[..end]),
        None => reason.to_owned(),
    }
}

/// Runs work that is heavy on a large reply away from the runtime's workers.
async fn off_runtime<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Fault> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|_| Fault::unavailable("reading the reply was interrupted"))
}

/// An array or a map becomes its JSON text.
fn cell(value: &serde_json::Value) -> Cell {
    Cell::deserialize(value).unwrap_or_else(|_| value.to_string().into())
}
