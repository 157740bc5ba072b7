//! From observations to suspects: what changed around an alert, and which entity that points at.
//!
//! Invariant: pure. It knows OpenTelemetry's conventions, the catalog and statistics, never a service, a fault or a
//! data set.

mod chain;
pub mod conventions;
pub mod detect;
mod diagnosis;
mod exception;
mod flow;
pub mod graph;
pub mod history;
mod kind;
mod onset;
pub mod particulars;
pub mod rank;
mod requests;
pub mod rule;
pub mod sql;
pub mod stats;
mod suspect;
mod symptom;
mod telemetry;
mod template;
mod tracks;

pub use chain::chain;
pub use detect::TIME_FLOOR_MS;
pub use diagnosis::{Diagnosis, diagnose};
pub use exception::Exception;
pub use flow::{Flow, Rates};
pub use onset::Onset;
pub use requests::{NodeId, Reading, Requests, SampleKind, Work};
pub use stats::Share;
pub use suspect::Suspicion;
pub use symptom::ENOUGH_REQUESTS;
pub use telemetry::{Logged, Observed, Target, Telemetry, USUAL_LAG_SECONDS};
pub use template::{secret_kind, template};
pub use tracks::{Track, mentions};
