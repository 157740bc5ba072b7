//! The words every other crate shares: alert, window, query, observation, evidence, claim, report.
//!
//! Invariant: no I/O, no clock, no random source, and no knowledge of any backend's wire format.

mod alert;
mod change;
mod claim;
mod entity;
mod evidence;
mod finite;
pub mod format;
mod impact;
pub mod links;
mod metrics;
mod migration;
mod query;
mod report;
mod sample;
mod service;
pub mod severity;
pub mod status;
mod suspect;
mod symptom;
mod table;
mod template;
mod window;
pub mod wording;

pub use alert::*;
pub use change::*;
pub use claim::*;
pub use entity::*;
pub use evidence::*;
pub use impact::*;
pub use metrics::*;
pub use migration::*;
pub use query::*;
pub use report::*;
pub use sample::*;
pub use service::*;
pub use suspect::*;
pub use symptom::*;
pub use table::*;
pub use template::*;
pub use window::*;

/// The `service.name` of Inquest's own telemetry, which other investigations leave out.
pub const OWN_SERVICE: &str = "inquest";
