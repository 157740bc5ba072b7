//! Kubernetes objects, and why they are not as they were asked to be.
//!
//! Invariant: no I/O and no clock. No Secret, annotation or literal value is kept, but for the host and port of an
//! address. Names are compared with one another, and never read for their meaning.

mod calls;
mod changes;
mod checks;
mod describe;
mod fault;
mod focus;
mod logs;
mod needs;
mod objects;
mod rank;
mod rollouts;
mod statement;
mod survey;
mod view;
mod workload;
mod written;

pub use changes::Changed;
pub use fault::{Certainty, Fault};
pub use focus::Focus;
pub use logs::{ERROR_WORDS, LogLine};
pub use objects::{Cluster, Id, Kind, ReadError};
pub use rank::{Candidate, Diagnosis, Hints, Relation, diagnose};
pub use statement::{Fact, Shown, Statement};
pub use survey::{LogSource, Readiness, Rollout};
pub use view::View;
