//! The parts of a report, drawn.

pub mod chart;
pub mod claims;
pub mod evidence;
mod layers;
pub mod map;
pub mod waterfall;
