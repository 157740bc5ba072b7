//! The parts of a report, drawn.

mod axis;
pub mod chart;
pub mod claims;
pub mod evidence;
mod layers;
pub mod map;
pub mod suspects;
pub mod waterfall;
