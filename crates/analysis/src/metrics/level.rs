//! Whether a series moved to a higher level than its own noise explains, and stayed there.

use crate::stats::{mean, median, quantile};

/// More points than these add work and no knowledge: neighbours are not independent.
const MAX_POINTS: usize = 150;
const MIN_BEFORE: usize = 3;
/// Scales a median absolute deviation to a normal distribution's standard deviation.
const MAD_TO_SIGMA: f64 = 1.4826;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Level {
    /// The index of the first point after the change.
    pub split: usize,
    /// One past the last point that was measured.
    pub end: usize,
    pub before: f64,
    pub after: f64,
    /// The step, over the most that noise and the floor could account for.
    pub strength: f64,
}

/// Averages neighbours until few points are left. Each keeps the time of its last member.
pub fn coarsen(points: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    let size = points.len().div_ceil(MAX_POINTS);
    if size <= 1 {
        return points;
    }
    points
        .rchunks(size)
        .rev()
        .map(|part| (part[part.len() - 1].0, mean(part.iter().map(|(_, value)| *value))))
        .collect()
}

/// The best step up between `earliest` and the alert. A step smaller than `floor` is of no interest.
pub fn step_up(points: &[(f64, f64)], earliest: f64, floor: f64) -> Option<Level> {
    let values: Vec<f64> = points.iter().map(|(_, value)| *value).collect();
    let allowed =
        |split: usize| split >= MIN_BEFORE && points[split - 1].0 < 0.0 && points[split].0 >= earliest;
    // Values find a short, tall step; ranks find one that an earlier spike would hide.
    let splits = [best_split(&values, allowed), best_split(&ranks(&values), allowed)];
    // The incident need only be live at the alert, but one that has passed by the end of the data counts for less.
    let at_alert = points.partition_point(|(time, _)| *time <= 0.0);
    let splits = splits
        .into_iter()
        .chain([best_split(&values[..at_alert], allowed), best_split(&ranks(&values[..at_alert]), allowed)]);
    let mut levels = Vec::new();
    for split in splits.flatten() {
        levels.push(level_at(&values, split, floor));
        if (split + 2..values.len()).contains(&at_alert) {
            let level = level_at(&values[..at_alert], split, floor);
            levels.push(Level {
                strength: level.strength * (at_alert - split) as f64 / (values.len() - split) as f64,
                ..level
            });
        }
    }
    levels.into_iter().filter(|level| level.strength > 0.0).max_by(|a, b| a.strength.total_cmp(&b.strength))
}

/// The split that best separates a lower mean from a higher one: the standardised CUSUM.
fn best_split(values: &[f64], allowed: impl Fn(usize) -> bool) -> Option<usize> {
    let (count, centre) = (values.len() as f64, mean(values.iter().copied()));
    let mut shortfall = 0.0;
    let mut best = None;
    for split in 1..values.len() {
        shortfall += centre - values[split - 1];
        let score = shortfall / (split as f64 * (count - split as f64)).sqrt();
        if allowed(split) && score > best.map_or(0.0, |(score, _)| score) {
            best = Some((score, split));
        }
    }
    best.map(|(_, split)| split)
}

fn ranks(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = |value: &f64| {
        sorted.partition_point(|other| other < value) + sorted.partition_point(|other| other <= value)
    };
    values.iter().map(|value| rank(value) as f64).collect()
}

fn level_at(values: &[f64], split: usize, floor: f64) -> Level {
    let (history, since) = values.split_at(split);
    let before = median(history.iter().copied());
    let after = median(since.iter().copied());
    let late = quantile(since[since.len() / 2..].iter().copied(), 0.75);
    let lasting = if since.len() < 6 { after } else { after.min(before + 2.0 * (late - before)) };
    // Noise is the larger of the scatter, and of what equally long stretches of the history did.
    let length = since.len().min(history.len() / 3).max(1);
    let scatter = MAD_TO_SIGMA * median(history.iter().map(|value| (value - before).abs()));
    let stretches =
        history.windows(length).step_by(length.div_ceil(4)).map(|stretch| median(stretch.iter().copied()));
    let excursion = stretches.fold(before, f64::max) - before;
    let noise = (3.0 * scatter / (length as f64).powf(0.25))
        .max(excursion.min(quantile(history.iter().copied(), 0.97) - before));
    let evidence = if since.len() == 1 { 0.5 } else { 1.0 } * (history.len() as f64 / 6.0).min(1.0);
    let strength = evidence * (lasting - before)
        / (2.0 * (noise + floor.max(0.2 * before.abs()))).max(f64::MIN_POSITIVE);
    Level { split, end: values.len(), before, after, strength }
}
