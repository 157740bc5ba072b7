//! The caps, and the limits that follow from them.

use std::num::NonZeroU32;

use serde::Deserialize;

use crate::{
    segment::SEGMENT_BYTES,
    time::{DAY, HOUR},
};

/// One request, before and after decompression. The Collector's own receivers take 4 MB by gRPC and 20 MB by HTTP.
pub const MAX_BODY_BYTES: usize = 32 << 20;
/// Most requests are smaller than this, so several of them are decoded at once.
pub const USUAL_BODY_BYTES: usize = MAX_BODY_BYTES / 4;
/// A segment is at most this part of each cap, so that making room never empties the store.
const SLICES: usize = 16;
/// The rollups take at most this part of each cap.
const ROLLUP_SLICES: usize = 8;
/// The program, its sweeps and one request of the largest size, as `speed flood` measures them.
const WORKING_BYTES: usize = 190 << 20;
/// What that leaves of a cap of 128 MB. A smaller store could not take the largest request.
const MIN_LEFT_BYTES: usize = 76 << 20;

/// Caps on received telemetry. Past any of the first three, what arrived first goes first.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub max_memory_mb: NonZeroU32,
    pub max_disk_mb: NonZeroU32,
    /// Since arrival, so that an old incident can be sent again.
    pub max_age_hours: NonZeroU32,
    /// How long counts and thinned metrics stay after the records have gone. Zero keeps none.
    pub rollup_days: u32,
    /// With less than this free, telemetry is kept in memory only, and the disk is left to the journal.
    pub min_free_disk_mb: u32,
}

impl Default for Config {
    fn default() -> Self {
        let cap = |value| NonZeroU32::new(value).expect("the defaults are not zero");
        // An investigation compares with the same time a day earlier.
        Self {
            max_memory_mb: cap(1024),
            max_disk_mb: cap(2048),
            max_age_hours: cap(48),
            rollup_days: 8,
            min_free_disk_mb: 512,
        }
    }
}

/// Bytes in memory, and on disk.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Size {
    pub memory: usize,
    pub disk: usize,
}

impl Size {
    pub fn exceeds(self, limit: Self) -> bool {
        self.memory > limit.memory || self.disk > limit.disk
    }

    pub fn divided_by(self, parts: usize) -> Self {
        Self { memory: self.memory / parts, disk: self.disk / parts }
    }
}

impl std::iter::Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), |a, b| Self { memory: a.memory + b.memory, disk: a.disk + b.disk })
    }
}

impl Config {
    /// The process may take 1.3 times `max_memory_mb`, plus 100 MB. Under 300 MB, that leaves less for what is stored.
    pub(crate) fn cap(self) -> Size {
        let memory = megabytes(self.max_memory_mb);
        let of_process = (memory / 10 * 13).saturating_add(100 << 20);
        let left = of_process.saturating_sub(WORKING_BYTES).max(MIN_LEFT_BYTES);
        Size { memory: memory.min(left), disk: megabytes(self.max_disk_mb) }
    }

    pub(crate) fn max_age(self) -> i64 {
        HOUR.saturating_mul(self.max_age_hours.get().into())
    }

    pub(crate) fn max_rollup_age(self) -> i64 {
        DAY.saturating_mul(self.rollup_days.into())
    }

    pub(crate) fn rollups(self) -> Size {
        self.cap().divided_by(ROLLUP_SLICES)
    }

    pub(crate) fn min_free_bytes(self) -> usize {
        megabytes(self.min_free_disk_mb)
    }

    /// Past this, the next request starts a new segment.
    pub(crate) fn segment(self) -> Size {
        let slice = self.cap().divided_by(SLICES);
        Size { memory: slice.memory.min(SEGMENT_BYTES), ..slice }
    }

    /// What one request may take once it is stored. The largest body fits, unless the cap is under 76 MB.
    pub(crate) fn request(self) -> Size {
        let half = self.cap().divided_by(2);
        Size { memory: (self.cap().memory / 8).max(MAX_BODY_BYTES * 5 / 4).min(half.memory), ..half }
    }

    /// The memory for bodies that are arriving or waiting. Further bytes wait on disk.
    pub(crate) fn upload_bytes(self) -> usize {
        (self.cap().memory / 16).max(USUAL_BODY_BYTES)
    }

    /// The memory for the decompressed bodies that are being decoded.
    pub(crate) fn decoding_bytes(self) -> usize {
        (self.cap().memory / 16).max(MAX_BODY_BYTES)
    }
}

fn megabytes(count: impl Into<u32>) -> usize {
    (count.into() as usize).saturating_mul(1 << 20)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_cap_leaves_room_to_work_and_still_takes_the_largest_body() {
        let config = |mb| Config { max_memory_mb: NonZeroU32::new(mb).unwrap(), ..Config::default() };
        let stored = [8, 76, 128, 256, 301, 1024].map(|mb| config(mb).cap().memory >> 20);
        assert_eq!(stored, [8, 76, 76, 242, 301, 1024]);
        assert!(config(128).request().memory > MAX_BODY_BYTES);
    }
}
