//! Measures Inquest from outside.
//!
//! Invariant: the product runs as its real binary and is never shown the truth. Scores read structured
//! fields, never prose, and a run that fails is a miss.

pub mod calibration;
pub mod case;
pub mod generate;
mod mechanism;
mod postmortem;
pub mod process;

mod answer;
mod bound;
mod expectation;
mod generated;
mod leaks;
mod live;
mod replay;
mod results;
mod run;
mod score;
mod share;
mod stalls;
mod tape;
mod truth;
mod variant;
mod waves;

pub use bound::Bounds;
pub use generated::Batch;
pub use replay::{Replay, Runner};
pub use results::Results;
pub use share::Share;
pub use truth::Truth;
pub use variant::{Altered, Variant, alter};
pub use waves::Schedule;
