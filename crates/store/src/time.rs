//! Times as Unix nanoseconds, and stretches of them.

use std::collections::BTreeMap;

use inquest_core::TimeRange;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub const SECOND: i64 = 1_000_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;

/// Unix nanoseconds from `start`, up to but not including `end`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Extent {
    pub start: i64,
    pub end: i64,
}

impl Default for Extent {
    fn default() -> Self {
        Self { start: i64::MAX, end: i64::MIN }
    }
}

impl From<TimeRange> for Extent {
    fn from(range: TimeRange) -> Self {
        Self { start: nanos(range.start), end: nanos(range.end) }
    }
}

pub fn nanos(time: Timestamp) -> i64 {
    time.as_nanosecond().clamp(0, i64::MAX.into()) as i64
}

impl Extent {
    pub fn is_empty(self) -> bool {
        self.start >= self.end
    }

    pub fn contains(self, time: i64) -> bool {
        self.start <= time && time < self.end
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.start.max(other.start) < self.end.min(other.end)
    }

    pub fn union(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    pub fn intersection(self, other: Self) -> Self {
        Self { start: self.start.max(other.start), end: self.end.min(other.end) }
    }

    /// In nanoseconds, and zero if it is empty.
    pub fn length(self) -> i64 {
        self.end.saturating_sub(self.start).max(0)
    }

    pub fn covering(self, time: i64) -> Self {
        self.union(Self { start: time, end: time.saturating_add(1) })
    }

    pub fn widened(self, before: i64, after: i64) -> Self {
        Self { start: self.start.saturating_sub(before), end: self.end.saturating_add(after) }
    }
}

/// A few extents, in order, that cover some times. One record from a wrong clock does not stretch the others.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Extents(Vec<Extent>);

impl Extents {
    /// Extents nearer than this are joined.
    const GAP: i64 = 10 * MINUTE;
    const MAX: usize = 64;

    pub fn covering(times: impl IntoIterator<Item = i64>) -> Self {
        let mut near = BTreeMap::<i64, Extent>::new();
        for time in times {
            let extent = near.entry(time / Self::GAP).or_default();
            *extent = extent.covering(time);
        }
        let mut all = Self::default();
        all.add(near.into_values());
        all
    }

    pub fn add(&mut self, more: impl IntoIterator<Item = Extent>) {
        self.0.extend(more.into_iter().filter(|extent| !extent.is_empty()));
        self.0.sort_unstable_by_key(|extent| extent.start);
        let mut gap = Self::GAP;
        loop {
            self.0.dedup_by(|next, last| {
                let is_near = next.start.saturating_sub(last.end) <= gap;
                last.end = if is_near { last.end.max(next.end) } else { last.end };
                is_near
            });
            if self.0.len() <= Self::MAX {
                return;
            }
            gap = gap.saturating_mul(2);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Extent> {
        self.0.iter().copied()
    }

    /// The last of them that overlaps `extent`.
    pub fn overlapping(&self, extent: Extent) -> Option<Extent> {
        self.iter().filter(|its| its.overlaps(extent)).last()
    }

    /// From the start of the first to the end of the last.
    pub fn hull(&self) -> Extent {
        self.iter().fold(Extent::default(), Extent::union)
    }
}
