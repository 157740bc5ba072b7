//! How many records each group had in each step, by duration.

use serde::{Deserialize, Serialize};

use crate::{segment::Run, time::Extent};

/// The top bits of the nanoseconds as a float. There are eight to each doubling.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct DurationRange(u16);

impl DurationRange {
    const DROPPED_BITS: u32 = 20;

    pub fn of_millis(millis: f64) -> Self {
        Self::of_nanos((millis * 1e6) as i64)
    }

    pub fn of_nanos(nanos: i64) -> Self {
        Self(((nanos.max(0) as f32).to_bits() >> Self::DROPPED_BITS) as u16)
    }

    /// In milliseconds, `share` of the way from its lower bound to its upper.
    pub fn millis(self, share: f64) -> f64 {
        let bound = |bin: u16| f64::from(f32::from_bits(u32::from(bin) << Self::DROPPED_BITS));
        let (lower, upper) = (bound(self.0), bound(self.0 + 1));
        if self.0 == 0 { 0.0 } else { (lower + (upper - lower) * share) / 1e6 }
    }
}

/// A duration in 11 bits, and a count in the other 21. A larger count takes several.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Bin(u32);

impl Bin {
    const COUNT_BITS: u32 = 21;
    const MAX_COUNT: u64 = (1 << Self::COUNT_BITS) - 1;

    pub fn duration(self) -> DurationRange {
        DurationRange((self.0 >> Self::COUNT_BITS) as u16)
    }

    pub fn count(self) -> u32 {
        self.0 & Self::MAX_COUNT as u32
    }
}

#[derive(Clone, Copy)]
pub struct Cell {
    /// Its start, in steps since 1970.
    pub step: u32,
    /// A row of the rollup's spans or logs.
    pub group: u32,
    pub bins: Run,
}

impl Cell {
    pub fn extent(&self, step_nanos: i64) -> Extent {
        let start = i64::from(self.step).saturating_mul(step_nanos);
        Extent { start, end: start.saturating_add(step_nanos) }
    }
}

/// Some records, before they are added up.
#[derive(Clone, Copy)]
pub struct Entry {
    pub step: u32,
    pub group: u32,
    pub duration: DurationRange,
    pub count: u32,
}

#[derive(Default)]
pub struct Counts {
    /// In time order.
    pub cells: Vec<Cell>,
    pub bins: Vec<Bin>,
}

impl Counts {
    pub fn of(mut entries: Vec<Entry>) -> Self {
        let cell = |entry: &Entry| u64::from(entry.step) << 32 | u64::from(entry.group);
        entries.sort_unstable_by_key(|entry| u128::from(cell(entry)) << 16 | u128::from(entry.duration.0));
        let Self { mut cells, mut bins } = Self::default();
        for entries in entries.chunk_by(|a, b| cell(a) == cell(b)) {
            let first = bins.len();
            for same in entries.chunk_by(|a, b| a.duration == b.duration) {
                let mut left: u64 = same.iter().map(|entry| u64::from(entry.count)).sum();
                while left > 0 {
                    let count = left.min(Bin::MAX_COUNT);
                    bins.push(Bin(u32::from(same[0].duration.0) << Bin::COUNT_BITS | count as u32));
                    left -= count;
                }
            }
            cells.push(Cell {
                step: entries[0].step,
                group: entries[0].group,
                bins: Run::since(first, &bins),
            });
        }
        cells.shrink_to_fit();
        bins.shrink_to_fit();
        Self { cells, bins }
    }

    /// The cells of these steps, both included.
    pub fn between(&self, first: i64, last: i64) -> &[Cell] {
        let before = |step: i64| self.cells.partition_point(|cell| i64::from(cell.step) < step);
        &self.cells[before(first)..before(last + 1)]
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.cells[..]) + size_of_val(&self.bins[..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_too_large_for_one_bin_is_kept_whole() {
        let entry = Entry { step: 1, group: 0, duration: DurationRange::of_nanos(i64::MAX), count: u32::MAX };
        let bins = Counts::of(vec![entry; 2]).bins;
        assert_eq!(bins.iter().map(|bin| u64::from(bin.count())).sum::<u64>(), 2 * u64::from(u32::MAX));
        assert!(bins.iter().all(|bin| bin.duration() == entry.duration));
    }
}
