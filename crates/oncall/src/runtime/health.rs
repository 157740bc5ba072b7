//! What Inquest knows of its own state. It is kept in memory, so it can be told when the disk is gone.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::Unavailable;
use crate::{
    Config, Destination, IncidentId, SendError,
    journal::{Backlog, SetAside},
    state::{Attempt, FAILED_AFTER},
};

pub(super) const JOURNAL: &str = "journal";
pub(super) const HEARTBEAT: &str = "heartbeat";
pub(super) const SCHEDULER: &str = "scheduler";
/// The dependency that the server reports to [`crate::Oncall::observe`]. Without it Inquest is not ready.
pub const LISTENER: &str = "listener";
const INCIDENTS: &str = "incident storage";
const CHANNEL: &str = "channel ";
/// An incident that is set aside stays so for weeks, which is too long for health to be bad.
const DAMAGE_IS_NEWS_FOR: SignedDuration = SignedDuration::from_hours(24);
const MAX_NAMED: usize = 10;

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
    /// Whether alerts can be received and stored.
    pub ready: bool,
    pub dependencies: BTreeMap<String, Condition>,
    pub waiting_investigations: u32,
    pub waiting_deliveries: u32,
    pub oldest_delivery_seconds: u64,
    /// Messages that are failed, refused or mismatched, among the incidents that are kept.
    pub failed_deliveries: u32,
    /// The incidents that cannot be read or written.
    pub set_aside: Vec<IncidentId>,
}

impl Health {
    /// Whether an alert would be stored, and people told of it.
    pub(super) fn can_act(&self) -> bool {
        let mut needed =
            self.dependencies.iter().filter(|(name, _)| name.starts_with(CHANNEL) || *name == SCHEDULER);
        self.ready && !needed.any(|(_, condition)| matches!(condition, Condition::Unable(_)))
    }
}

pub(super) struct Vitals(Mutex<Inner>);

#[derive(Default)]
struct Inner {
    dependencies: BTreeMap<String, Condition>,
    backlog: Backlog,
    set_aside: Vec<SetAside>,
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

    /// `waited` is how long the message has been trying to leave.
    pub fn attempted(&self, to: &Destination, attempt: &Attempt, waited: SignedDuration) {
        let condition = match attempt {
            Attempt::Sent(_) | Attempt::Found(_) => Condition::Working,
            // Being throttled is normal, until the delivery counts as failed.
            Attempt::Failed(SendError::Unavailable { retry_after: Some(_), .. })
                if waited < FAILED_AFTER.1 =>
            {
                return;
            }
            Attempt::Failed(error) => Condition::Unable(error.to_string()),
        };
        self.set(&format!("{CHANNEL}{to}"), condition);
    }

    pub fn set_backlog(&self, backlog: Backlog, set_aside: Vec<SetAside>, now: Timestamp) {
        let recent: Vec<_> =
            set_aside.iter().filter(|aside| now.duration_since(aside.at) < DAMAGE_IS_NEWS_FOR).collect();
        self.set(
            INCIDENTS,
            if recent.is_empty() { Condition::Working } else { Condition::Unable(name_all(&recent)) },
        );
        let mut inner = self.inner();
        (inner.backlog, inner.set_aside) = (backlog, set_aside);
    }

    pub fn set_aside(&self) -> Vec<SetAside> {
        self.inner().set_aside.clone()
    }

    pub fn writable(&self) -> Result<(), Unavailable> {
        match self.inner().dependencies.get(JOURNAL) {
            Some(Condition::Unable(reason)) => Err(Unavailable(reason.clone())),
            _ => Ok(()),
        }
    }

    pub fn health(&self, now: Timestamp) -> Health {
        let Inner { dependencies, backlog, set_aside } = &*self.inner();
        let oldest = backlog.oldest_delivery.map_or(0, |since| now.duration_since(since).as_secs());
        Health {
            ready: dependencies.get(JOURNAL) == Some(&Condition::Working)
                && !matches!(dependencies.get(LISTENER), Some(Condition::Unable(_))),
            dependencies: dependencies.clone(),
            waiting_investigations: backlog.looks,
            waiting_deliveries: backlog.deliveries,
            oldest_delivery_seconds: oldest.try_into().unwrap_or(0),
            failed_deliveries: backlog.failed_deliveries,
            set_aside: set_aside.iter().map(|aside| aside.damage.incident).collect(),
        }
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A sentence without its full stop.
pub(super) fn name_all(set_aside: &[&SetAside]) -> String {
    let mut named: Vec<_> = set_aside.iter().take(MAX_NAMED).map(|aside| aside.damage.to_string()).collect();
    named.extend((set_aside.len() > MAX_NAMED).then(|| format!("and {} more", set_aside.len() - MAX_NAMED)));
    format!("Inquest has set aside what it cannot read or write: {}", named.join("; "))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_channel_that_throttles_until_delivery_fails_is_unable_and_stops_the_heartbeat() {
        let vitals = Vitals::new(&Config::default(), &["slack".into()]);
        vitals.set(JOURNAL, Condition::Working);
        let retry_after = Some(Duration::from_secs(30));
        let throttled = Attempt::Failed(SendError::Unavailable { reason: "ratelimited".into(), retry_after });
        let after = |seconds| {
            vitals.attempted(&"slack".to_owned().into(), &throttled, SignedDuration::from_secs(seconds));
            let health = vitals.health(Timestamp::UNIX_EPOCH);
            (health.dependencies["channel slack"].clone(), health.can_act())
        };
        assert_eq!(after(30), (Condition::Unknown, true));
        assert_eq!(after(60), (Condition::Unable("ratelimited".into()), false));
    }
}
