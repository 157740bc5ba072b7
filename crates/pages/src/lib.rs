//! The web pages: the list of incidents, each incident with its proof, and the exports.
//!
//! Invariant: every page is whole HTML from this binary, with nothing loaded from elsewhere. Outside text is only
//! ever escaped text. Nothing is shown without the right to read, and nothing changes but by a POST from our own form.

mod access;
mod accuracy;
mod by_hand;
mod checklist;
mod frame;
mod hooks;
mod incident;
mod list;
mod parts;
mod postmortem;
mod problem;
mod report;
mod routes;
mod sign_in;
mod site;
mod timeline;
mod viewer;

pub use hooks::*;
pub use routes::router;
