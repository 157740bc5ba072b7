//! The stretch of time an investigation may read, and the names of its parts.

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const REACH: SignedDuration = SignedDuration::from_mins(15);
/// A rule that looks back further than this is about a trend, not an incident.
const MAX_LOOKBACK: SignedDuration = SignedDuration::from_hours(6);
/// Long enough to learn the noise of a series that has one point in five minutes.
const BASELINE: SignedDuration = SignedDuration::from_hours(6);
const DAY: SignedDuration = SignedDuration::from_hours(24);

/// From `start`, up to but not including `end`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TimeRange {
    pub start: Timestamp,
    pub end: Timestamp,
}

impl TimeRange {
    pub fn contains(&self, time: Timestamp) -> bool {
        self.start <= time && time < self.end
    }

    pub fn seconds(&self) -> f64 {
        self.end.duration_since(self.start).as_secs_f64()
    }
}

/// The only way to ask for a time: nothing outside this crate's arithmetic can widen a query.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Period {
    /// The whole window around the alert.
    Window,
    /// The window up to the onset.
    Before,
    /// The window from the onset on.
    After,
    /// The hours just before the window.
    Baseline,
    /// The window, one day earlier.
    DayEarlier,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Window {
    range: TimeRange,
    onset: Timestamp,
    /// When the trouble went away, if it did within the window.
    ended: Option<Timestamp>,
}

impl Window {
    /// Anchors on when the alert began, not on when it reached us, and never reaches past `now`.
    pub fn around(alert_at: Timestamp, lookback: Option<SignedDuration>, now: Timestamp) -> Self {
        let anchor = alert_at.min(now);
        // A rule's own reach, and as much again to compare it with.
        let back = lookback.map_or(REACH, |rule| (rule.min(MAX_LOOKBACK) * 2).max(REACH));
        let range = TimeRange { start: shift(anchor, -back), end: shift(anchor, REACH).min(now) };
        Self { range, onset: anchor, ended: None }
    }

    /// Starts early enough to show what was normal before `onset`, but no earlier than the baseline did.
    pub fn reaching_back_to(self, onset: Timestamp) -> Self {
        let start = shift(onset, -REACH).clamp(self.range(Period::Baseline).start, self.range.start);
        Self { range: TimeRange { start, ..self.range }, ..self }
    }

    /// Any range, split at `onset`: for a check of its own, such as recovery after a fix.
    pub fn of(range: TimeRange, onset: Timestamp) -> Self {
        Self { range, onset: onset.max(range.start).min(range.end), ended: None }
    }

    /// Moves the line between `Before` and `After`, which starts at the alert. It cannot leave the window.
    pub fn split_at(self, onset: Timestamp) -> Self {
        Self::of(self.range, onset)
    }

    /// Ends `After` early, so that the calm that followed does not dilute its figures.
    pub fn ended_at(self, end: Timestamp) -> Self {
        Self { ended: Some(end).filter(|end| self.onset < *end && *end < self.range.end), ..self }
    }

    pub fn range(&self, period: Period) -> TimeRange {
        let TimeRange { start, end } = self.range;
        let (start, end) = match period {
            Period::Window => (start, end),
            Period::Before => (start, self.onset),
            Period::After => (self.onset, self.ended.unwrap_or(end)),
            Period::Baseline => (shift(start, -BASELINE), start),
            Period::DayEarlier => (shift(start, -DAY), shift(end, -DAY)),
        };
        TimeRange { start, end }
    }
}

fn shift(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(time)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(clock: &str) -> Timestamp {
        format!("2026-01-02T{clock}:00Z").parse().unwrap()
    }

    #[test]
    fn a_late_alert_is_read_where_it_began() {
        let window = Window::around(at("10:00"), None, at("13:00"));
        assert_eq!(window.range(Period::Window), TimeRange { start: at("09:45"), end: at("10:15") });
    }

    #[test]
    fn an_alert_ahead_of_our_clock_ends_now() {
        let window = Window::around(at("10:30"), None, at("10:00"));
        assert_eq!(window.range(Period::Window), TimeRange { start: at("09:45"), end: at("10:00") });
    }

    #[test]
    fn a_rule_that_looks_further_back_widens_the_window() {
        let window = Window::around(at("10:00"), Some(SignedDuration::from_mins(30)), at("10:01"));
        assert_eq!(window.range(Period::Window).start, at("09:00"));
    }

    #[test]
    fn an_early_onset_widens_the_window_by_six_hours_at_most() {
        let window = Window::around(at("10:00"), None, at("10:05"));
        let starts =
            ["09:00", "01:00"].map(|onset| window.reaching_back_to(at(onset)).range(Period::Window).start);
        assert_eq!(starts, [at("08:45"), at("03:45")]);
    }

    #[test]
    fn an_onset_cannot_move_a_period_out_of_the_window() {
        let window = Window::around(at("10:00"), None, at("10:05")).split_at(at("01:00"));
        assert_eq!(window.range(Period::After), window.range(Period::Window));
    }
}
