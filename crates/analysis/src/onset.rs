//! When something began, and the one definition of "at the same time".

use crate::stats::Level;

/// Batching, timeouts and clocks put this much between a cause and its first effect.
const SLACK_SECONDS: f64 = 15.0;

/// Seconds from the alert.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Onset {
    /// The change began after the last normal observation, and no later than the first abnormal one.
    pub last_normal: f64,
    pub first: f64,
    /// When it had built up. On a ramp that is later than `first`.
    pub built_up: f64,
}

impl Onset {
    pub fn between(last_normal: f64, first: f64) -> Self {
        Self { last_normal, first, built_up: first }
    }

    pub fn of_level(points: &[(f64, f64)], level: &Level) -> Self {
        let [last_normal, first, built_up] =
            [level.departure - 1, level.departure, level.arrival].map(|index| points[index].0);
        Self { last_normal, first, built_up }
    }

    /// How exactly it is dated, in seconds.
    pub fn resolution(self) -> f64 {
        self.first - self.last_normal
    }

    /// How far after `other` it began, as a multiple of what the dating of the two leaves open. Negative if it
    /// began before. How long the alert's rule waited plays no part.
    pub fn lag(self, other: Self) -> f64 {
        let seconds =
            (self.last_normal - other.built_up).max(0.0) - (other.last_normal - self.built_up).max(0.0);
        seconds / (SLACK_SECONDS + self.resolution() + other.resolution())
    }

    pub fn coincides(self, other: Self) -> bool {
        self.lag(other).abs() <= 1.0
    }
}
