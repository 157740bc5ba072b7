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
}

/// Who holds this token, or no token at all. `None` may not read.
pub type Identify = Arc<dyn Fn(Option<&str>) -> Option<Who> + Send + Sync>;

/// Saves an incident that has feedback, for replay. Gives where it was saved, or why it was not.
pub type Keep = Arc<dyn Fn(Incident) -> BoxFuture<'static, Result<String, String>> + Send + Sync>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Who {
    Reader,
    Approver(String),
}
