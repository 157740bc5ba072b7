//! The web pages: the list of incidents, each incident with its proof, and the exports.
//!
//! Invariant: every page is whole HTML from this binary, with nothing loaded from elsewhere. Outside text is only
//! ever escaped text. Nothing is shown without the right to read, and nothing changes but by a POST from our own form.

mod access;
mod frame;
mod incident;
mod list;
mod postmortem;
mod report;
mod routes;
mod timeline;

use std::sync::Arc;

use inquest_oncall::{BoxFuture, Incident};

pub use routes::router;

/// What the server decides for the pages.
pub struct Hooks {
    pub identify: Identify,
    pub keep: Keep,
    pub store_reach: StoreReach,
}

/// How far back the embedded store reaches, as a clause.
pub type StoreReach = Arc<dyn Fn() -> String + Send + Sync>;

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
    fn name(&self) -> &str {
        match self {
            Self::Approver(name) => name,
            Self::Reader => UNNAMED_READER,
        }
    }
}
