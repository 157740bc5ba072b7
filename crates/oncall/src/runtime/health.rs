//! What Inquest knows of its own state. It is kept in memory, so it can be told when the disk is gone.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use serde::Serialize;

use super::Unavailable;
use crate::{Config, Destination, SendError, journal::Backlog, state::Attempt};

pub(super) const JOURNAL: &str = "journal";
pub(super) const HEARTBEAT: &str = "heartbeat";
const CHANNEL: &str = "channel ";

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(tag = "state", content = "detail", rename_all = "snake_case")]
pub enum Condition {
    Working,
    Unable(String),
    /// Not tried yet.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Health {
    /// Whether alerts can be stored.
    pub ready: bool,
    pub dependencies: BTreeMap<String, Condition>,
    pub waiting_investigations: u32,
    pub waiting_deliveries: u32,
    pub oldest_delivery_seconds: u64,
    /// Messages that are failed, refused or mismatched, among the incidents that are kept.
    pub failed_deliveries: u32,
}

impl Health {
    /// Whether an alert would be stored, and people told of it.
    pub(super) fn can_act(&self) -> bool {
        let mut channels = self.dependencies.iter().filter(|(name, _)| name.starts_with(CHANNEL));
        self.ready && !channels.any(|(_, condition)| matches!(condition, Condition::Unable(_)))
    }
}

pub(super) struct Vitals(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    dependencies: BTreeMap<String, Condition>,
    backlog: Backlog,
}

impl Vitals {
    pub fn new(config: &Config, channels: &[String]) -> Self {
        let channels = channels.iter().map(|name| format!("{CHANNEL}{name}"));
        let names = channels.chain(config.heartbeat_url.as_ref().map(|_| HEARTBEAT.to_owned()));
        let dependencies = names.map(|name| (name, Condition::Unknown)).collect();
        Self(Mutex::new(Inner { dependencies, ..Inner::default() }))
    }

    pub fn set(&self, name: &str, condition: Condition) {
        let before = self.inner().dependencies.insert(name.to_owned(), condition.clone());
        match (before, condition) {
            (Some(Condition::Unable(_)), Condition::Working) => tracing::info!("{name} works again"),
            (Some(Condition::Unable(_)), _) | (_, Condition::Working | Condition::Unknown) => {}
            (_, Condition::Unable(reason)) => tracing::error!("{name}: {reason}"),
        }
    }

    pub fn attempted(&self, to: &Destination, attempt: &Attempt) {
        let condition = match attempt {
            Attempt::Sent(_) | Attempt::Found(_) => Condition::Working,
            Attempt::Failed(SendError::Unavailable { retry_after: Some(_), .. }) => return,
            Attempt::Failed(error) => Condition::Unable(error.to_string()),
        };
        self.set(&format!("{CHANNEL}{to}"), condition);
    }

    pub fn set_backlog(&self, backlog: Backlog) {
        self.inner().backlog = backlog;
    }

    pub fn writable(&self) -> Result<(), Unavailable> {
        match self.inner().dependencies.get(JOURNAL) {
            Some(Condition::Unable(reason)) => Err(Unavailable(reason.clone())),
            _ => Ok(()),
        }
    }

    pub fn health(&self, now: Timestamp) -> Health {
        let Inner { dependencies, backlog } = &*self.inner();
        let oldest = backlog.oldest_delivery.map_or(0, |since| now.duration_since(since).as_secs());
        Health {
            ready: dependencies.get(JOURNAL) == Some(&Condition::Working),
            dependencies: dependencies.clone(),
            waiting_investigations: backlog.looks,
            waiting_deliveries: backlog.deliveries,
            oldest_delivery_seconds: oldest.try_into().unwrap_or(0),
            failed_deliveries: backlog.failed_deliveries,
        }
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
