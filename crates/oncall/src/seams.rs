//! What the on-call loop is given: something that investigates, and channels that reach people.

use std::{fmt, pin::Pin, sync::Arc, time::Duration};

use inquest_auditor::Audited;
use inquest_core::{Recovery, Report, Subject};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Incident;

pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// Replaces the secrets in text that did not come through a source, such as an action's output.
pub type Redact = Arc<dyn Fn(&str) -> String + Send + Sync>;

pub struct Parts {
    pub investigator: Arc<dyn Investigate>,
    /// By the name that routes use, such as `slack`.
    pub channels: Vec<(String, Arc<dyn Channel>)>,
    pub redact: Redact,
}

pub trait Investigate: Send + Sync {
    /// `publish` takes an early report, where a better one is still to come.
    fn investigate(
        &self,
        subject: Subject,
        now: Timestamp,
        publish: Box<dyn FnMut(Audited) + Send>,
    ) -> BoxFuture<'_, Audited>;

    /// Measures the report's symptom between `since`, when the fix should have taken hold, and `now`.
    fn recovery<'a>(
        &'a self,
        report: &'a Report,
        since: Timestamp,
        now: Timestamp,
    ) -> BoxFuture<'a, Recovery>;

    /// The report with its impact and chart carried on to `until`. Nothing where neither could be measured.
    fn recount<'a>(&'a self, report: &'a Report, until: Timestamp) -> BoxFuture<'a, Option<Audited>>;
}

/// Makes one attempt a call. Retries, their timing and the fallback are the outbox's.
pub trait Channel: Send + Sync {
    fn send<'a>(&'a self, message: &'a Message) -> BoxFuture<'a, Result<Sent, SendError>>;

    /// Looks for our own message by `message.id`, after an attempt that may have landed.
    /// A channel that cannot look answers `None`, and the message is repeated.
    fn find<'a>(&'a self, message: &'a Message) -> BoxFuture<'a, Result<Option<Sent>, SendError>>;
}

#[derive(Debug, Clone, PartialEq)]
pub struct Message {
    /// The same on every attempt and, for a card, on every update. Letters, digits and `-`.
    pub id: String,
    /// Where in the channel, such as `#payments`. Absent means the channel's own default.
    pub address: Option<String>,
    /// No attempt was made before this, so `find` need look no further back.
    pub since: Timestamp,
    pub body: Body,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Body {
    /// The incident's one message. Where it `replaces` one that is gone, post anew.
    Card { incident: Box<Incident>, replaces: Option<Posted> },
    /// News that must notify, in the card's thread where there is one.
    Note { incident: Box<Incident>, note: Note, thread: Option<Posted> },
    /// About Inquest itself, such as a full disk.
    Notice(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub kind: NoteKind,
    /// Whole sentences of plain text, not yet escaped.
    pub text: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoteKind {
    Conclusion,
    Proposal,
    Reminder,
    Action,
    Recovery,
    Resolved,
    Reopened,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Sent {
    /// Absent where the channel can neither update nor thread: it then gets the card once, and notes.
    pub posted: Option<Posted>,
    pub check: Check,
}

/// Where a message is, in the channel's own terms: for Slack, the channel id and `ts`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Posted {
    pub place: String,
    pub id: String,
}

/// What reading a message back showed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Check {
    /// The right place and the whole content.
    Confirmed,
    Mismatch(String),
    Unverified(String),
}

/// Sorted by what happens next. The text is shown to people, so it must hold no URL or token.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SendError {
    /// Stopped before sending (no target, empty body). Not tried again.
    #[error("{0}")]
    Refused(String),
    /// Turned down until a person mends the configuration. Goes to the fallback at once; tried again rarely.
    #[error("{0}")]
    Rejected(String),
    /// Certainly not applied: throttled, or no connection.
    #[error("{reason}")]
    Unavailable { reason: String, retry_after: Option<Duration> },
    /// May have been applied, so `find` comes before the next attempt.
    #[error("{0}")]
    Uncertain(String),
}

impl SendError {
    /// Whether waiting may be all it takes.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self, Self::Unavailable { .. } | Self::Uncertain(_))
    }
}

/// A channel's name and, after a colon, a place in it: `slack`, `slack:#payments`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Destination {
    pub channel: String,
    pub address: Option<String>,
}

impl From<String> for Destination {
    fn from(text: String) -> Self {
        match text.split_once(':') {
            Some((channel, address)) => Self { channel: channel.into(), address: Some(address.into()) },
            None => Self { channel: text, address: None },
        }
    }
}

impl From<Destination> for String {
    fn from(destination: Destination) -> Self {
        destination.to_string()
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.address {
            Some(address) => write!(out, "{}:{address}", self.channel),
            None => self.channel.fmt(out),
        }
    }
}
