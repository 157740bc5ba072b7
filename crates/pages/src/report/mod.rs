//! The parts of a report, drawn.

mod axis;
pub mod chart;
pub mod claims;
pub mod evidence;
mod layers;
pub mod map;
pub mod suspects;
mod topology;
pub mod waterfall;
