//! Whether a series climbs steadily, which a test for a step does not see.

use super::median;

/// Fewer points than these can be in order by chance.
const MIN_POINTS: usize = 8;
/// Kendall's tau that a climb needs. A random walk seldom keeps to one direction so well.
const MIN_STEADINESS: f64 = 0.9;
/// The pairs of points are compared, so a long series is thinned to this many.
const MAX_POINTS: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Trend {
    /// A second. The median of the slopes between all pairs of points (Theil and Sen).
    pub slope: f64,
}

pub fn trend(points: &[(f64, f64)]) -> Option<Trend> {
    if points.len() < MIN_POINTS {
        return None;
    }
    let points: Vec<_> = points.iter().step_by(points.len().div_ceil(MAX_POINTS)).collect();
    let pairs = points
        .iter()
        .enumerate()
        .flat_map(|(index, from)| points[index + 1..].iter().map(move |to| (from, to)));
    let slopes: Vec<f64> = pairs.map(|(from, to)| (to.1 - from.1) / (to.0 - from.0)).collect();
    let count = |wanted: fn(&&f64) -> bool| slopes.iter().filter(wanted).count() as f64;
    let steadiness = (count(|slope| **slope > 0.0) - count(|slope| **slope <= 0.0)) / slopes.len() as f64;
    (steadiness >= MIN_STEADINESS).then(|| Trend { slope: median(slopes) })
}
