//! Statistics over observations: what changed around an alert, and which service that points at.
//!
//! Invariant: pure. It knows OpenTelemetry's conventions and statistics, never a service, a fault or a data set.

mod changes;
mod cohorts;
pub mod conventions;
mod diagnosis;
mod errors;
mod explain;
mod finding;
mod latency;
mod logs;
mod metrics;
mod naming;
mod paths;
mod requests;
mod rise;
pub mod rule;
pub mod stats;
mod suspects;
mod symptom;
mod tally;
mod template;
mod weigh;

pub use changes::{Novelty, Surge};
pub use cohorts::{Cohort, Trait};
pub use diagnosis::{Diagnosis, Telemetry, diagnose};
pub use errors::{FAILING_SHARE, starts_error};
pub use finding::{Finding, Sign, Site};
pub use logs::{Line, WARNING};
pub use metrics::{Metrics, Role, Shift, Track, is_telling, mentions, owner, words};
pub use requests::{Draw, NodeId, Requests, Work};
pub use rise::{Growth, Rise, Share, TIME_FLOOR_MS, growth};
pub use suspects::Suspicion;
pub use symptom::Concern;
pub use template::{secret_kind, template};
