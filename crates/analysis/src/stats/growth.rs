//! Whether large measurements became more frequent.

use super::{Rise, median, quantile, rise};

/// The lowest threshold, as a multiple of the usual, and each next one as a multiple of the last.
const FIRST_RUNG: f64 = 1.25;
const RUNG: f64 = 1.5;
/// The fewest measurements that say what was usual at the start.
const MIN_OPENING: usize = 3;
/// Smaller growth is within what load alone does.
const MIN_DOUBLINGS: f64 = 0.5;

/// A rise in how often a measurement is large, which shows a slower tail as well as a slower median.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Growth {
    pub rise: Rise,
    pub threshold: f64,
    /// The median before the change.
    pub normal: f64,
    /// The median of the measurements above the threshold since the change.
    pub large: f64,
    /// How many times the large measurements doubled what was usual at most.
    pub doublings: f64,
}

/// Tries a ladder of thresholds, each at least `floor` above the usual, and keeps the one that divides best.
pub fn growth(seen: &[(f64, f64)], floor: f64) -> Option<Growth> {
    let values = |part: &'_ [(f64, f64)]| part.iter().map(|(_, value)| *value).collect::<Vec<_>>();
    let largest = seen.iter().map(|(_, value)| *value).fold(0.0, f64::max);
    // A change that has lasted long leaves only the very start as it was.
    let opening =
        |part: usize| median(values(&seen[..seen.len().div_ceil(part).max(MIN_OPENING).min(seen.len())]));
    let lowest = opening(4).min(opening(16)) * FIRST_RUNG + floor;
    let ladder = std::iter::successors(Some(lowest), |threshold| Some(threshold * RUNG));
    let mut best: Option<Growth> = None;
    // A ladder that starts at zero or below would never climb.
    for threshold in ladder.take_while(|threshold| 0.0 < *threshold && *threshold < largest) {
        let marked: Vec<_> = seen.iter().map(|(time, value)| (*time, *value > threshold)).collect();
        let Some(rise) = rise(&marked) else { continue };
        let (before, after) = seen.split_at(rise.split);
        let large = median(values(after).into_iter().filter(|value| *value > threshold));
        let normal = median(values(before));
        let doublings = ((large + floor) / (quantile(values(before), 0.75) + floor)).log2();
        let found = Growth { rise, threshold, normal, large, doublings };
        // A sharp division of small delays must not hide a fair division of large ones.
        let merit = |growth: &Growth| growth.rise.surprise * growth.doublings.sqrt();
        if doublings >= MIN_DOUBLINGS && best.is_none_or(|best| merit(&found) > merit(&best)) {
            best = Some(found);
        }
    }
    best
}
