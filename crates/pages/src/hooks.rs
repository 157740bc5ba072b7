//! What the server decides for the pages.

use std::sync::Arc;

use inquest_core::Alert;
use inquest_oncall::{BoxFuture, Incident};

pub struct Hooks {
    pub identify: Identify,
    pub keep: Keep,
    pub prepare: Prepare,
    pub setup: ReadSetup,
}

/// Redacts an alert that was made from a person's words, and finds its entities and scope.
pub type Prepare = Arc<dyn Fn(&mut Alert) + Send + Sync>;

pub type ReadSetup = Arc<dyn Fn() -> Setup + Send + Sync>;

/// How the server is set up, beyond what health says.
#[derive(Debug, Clone, Default)]
pub struct Setup {
    pub public_url: Option<String>,
    pub needs_send_token: bool,
    pub has_model: bool,
    /// Whether some telemetry is read from elsewhere than the embedded store.
    pub has_backend: bool,
    /// What the embedded store holds.
    pub spans: u64,
    pub logs: u64,
    pub points: u64,
    /// How far back it reaches, as a clause.
    pub store_reach: String,
}

/// Who holds this token, or no token at all. `None` may not read.
pub type Identify = Arc<dyn Fn(Option<&str>) -> Option<Who> + Send + Sync>;

/// Saves an incident that has feedback, for replay, or says why it was not saved.
pub type Keep = Arc<dyn Fn(Incident) -> BoxFuture<'static, Result<Saved, String>> + Send + Sync>;

pub struct Saved {
    pub folder: String,
    /// Why a replay of it will show nothing.
    pub warning: Option<String>,
}

/// What the ledger calls a person who is not an approver.
pub const UNNAMED_READER: &str = "a reader";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Who {
    Reader,
    Approver(String),
}

impl Who {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Approver(name) => name,
            Self::Reader => UNNAMED_READER,
        }
    }
}
