//! Measures age from readings of a wall clock that may jump.

use crate::time::{DAY, MINUTE};

/// A running server reads the clock twice a minute, so a longer step is a jump.
pub const LONGEST_STEP: i64 = 10 * MINUTE;
/// A stop cannot be told from a jump. One longer than this is taken for a jump.
pub const LONGEST_STOP: i64 = 7 * DAY;

#[derive(Default)]
pub struct Clock {
    last_reading: Option<i64>,
    elapsed: i64,
}

impl Clock {
    pub fn elapsed(&self) -> i64 {
        self.elapsed
    }

    /// Gives the time that has passed since the first reading. A step back, or of over `longest`, adds nothing.
    pub fn advance(&mut self, reading: i64, longest: i64) -> i64 {
        let step = self.last_reading.replace(reading).map_or(0, |last| reading.saturating_sub(last));
        if (0..=longest).contains(&step) {
            self.elapsed += step;
        }
        self.elapsed
    }
}
