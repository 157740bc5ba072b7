//! The statistics behind every finding. Times are seconds from the alert, and nothing here knows what is measured.

mod growth;
mod level;
mod order;
mod rise;
mod share;
mod trend;

pub use growth::{Growth, growth};
pub use level::{Level, climb, coarsen, episode, step_up};
pub use order::{correlation, mean, median, mode, quantile};
pub use rise::{Rise, among_ticks, rise};
pub use share::Share;
pub use trend::{Trend, trend};
