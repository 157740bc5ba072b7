//! Whether a series moved to a higher level than its own noise explains, and stayed there.

use super::{mean, median, quantile, trend};

/// More points than these add work and no knowledge: neighbours are not independent.
const MAX_POINTS: usize = 150;
const MIN_BEFORE: usize = 3;
/// Scales a median absolute deviation to a normal distribution's standard deviation.
const MAD_TO_SIGMA: f64 = 1.4826;
/// A step of less than this share of the level is of no interest, however steady the series.
const MIN_RELATIVE_STEP: f64 = 0.2;
/// With fewer points than these on a side of the split, that side is only partly believed.
const ENOUGH_POINTS: usize = 6;
/// This many low points in a row part one episode from the next.
const CALM_POINTS: f64 = 4.0;
/// No step is stronger than this.
const MAX_STRENGTH: f64 = 1000.0;
/// A climb has no noise to be measured against, so it never counts for more than this.
const MAX_CLIMB_STRENGTH: f64 = 2.0;
/// A series has left its level, or has reached the new one, within this share of the step.
const ARRIVED: f64 = 0.15;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Level {
    /// The index of the first point after the change.
    pub split: usize,
    /// The first point that had left the old level, and the first that had reached the new. They differ on a ramp.
    pub departure: usize,
    pub arrival: usize,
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
    let range =
        values.iter().copied().fold(f64::MIN, f64::max) - values.iter().copied().fold(f64::MAX, f64::min);
    if range <= floor / 2.0 {
        return None;
    }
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
    let lasting = if since.len() < ENOUGH_POINTS { after } else { after.min(before + 2.0 * (late - before)) };
    // Noise is the larger of the scatter, and of what equally long stretches of the history did.
    let length = since.len().min(history.len() / 3).max(1);
    let scatter = MAD_TO_SIGMA * median(history.iter().map(|value| (value - before).abs()));
    let stretches =
        history.windows(length).step_by(length.div_ceil(4)).map(|stretch| median(stretch.iter().copied()));
    let excursion = stretches.fold(before, f64::max) - before;
    let noise = (3.0 * scatter / (length as f64).powf(0.25))
        .max(excursion.min(quantile(history.iter().copied(), 0.97) - before));
    let evidence =
        if since.len() == 1 { 0.5 } else { 1.0 } * (history.len() as f64 / ENOUGH_POINTS as f64).min(1.0);
    // A series that was flat at zero has no noise, so its own step sets the least that it could have had.
    let floor = floor.max(MIN_RELATIVE_STEP * before.abs()).max((after - before).abs() / MAX_STRENGTH);
    let strength = evidence * (lasting - before) / (2.0 * (noise + floor)).max(f64::MIN_POSITIVE);

    let margin = ARRIVED * (after - before);
    let has_left = |value: &&f64| **value > before + margin.max(2.0 * scatter);
    let departure = match since.iter().position(|value| has_left(&value)) {
        Some(0) | None => (split - history.iter().rev().take_while(has_left).count()).max(1),
        Some(later) => split + later,
    };
    let arrival =
        (split + since.iter().position(|value| *value >= after - margin).unwrap_or(0)).max(departure);
    Level { split: split.max(departure), departure, arrival, end: values.len(), before, after, strength }
}

/// The stretch of high values that leads up to the alert, however long it has lasted. An earlier stretch that
/// ended is no part of it.
pub fn episode(points: &[(f64, f64)], floor: f64) -> Option<Level> {
    let end = (points.partition_point(|(time, _)| *time <= 0.0) + 1).min(points.len());
    let values: Vec<f64> = points[..end].iter().map(|(_, value)| *value).collect();
    let low = quantile(values.iter().copied(), 0.05);
    let start = |high: f64| {
        // Walking back from the alert, high values add to a score and low ones take from it, until a calm ends the walk.
        let (mut score, mut best) = (0.0, None);
        for index in (1..end).rev() {
            score += (2.0 * (values[index] - low) / (high - low) - 1.0).clamp(-1.0, 1.0);
            match best {
                Some((peak, _)) if score < peak - CALM_POINTS => break,
                Some((peak, _)) if score <= peak => {}
                _ => best = Some((score, index)),
            }
        }
        best.filter(|_| high > low).map(|(_, index)| index)
    };
    // The last few points give a first guess at the high level, and the stretch that it finds a better one.
    let guess = start(quantile(values[end.saturating_sub(ENOUGH_POINTS / 2 + 1)..].iter().copied(), 0.7))?;
    let split = start(median(values[guess..].iter().copied()))?;
    Some(level_at(&values, split, floor)).filter(|level| level.after > level.before)
}

/// A steady climb through the later half of a series, as a step from where it began to its last point.
pub fn climb(points: &[(f64, f64)], floor: f64) -> Option<Level> {
    let (half, end) = (points.len() / 2, points.len());
    trend(&points[half..])?;
    let departure = (1..=half).rev().find(|index| points[*index].1 <= points[index - 1].1).unwrap_or(0) + 1;
    let (before, after) = (points[departure - 1].1, points[end - 1].1);
    let floor = floor.max(MIN_RELATIVE_STEP * before.abs()).max((after - before) / MAX_CLIMB_STRENGTH / 2.0);
    let strength = (after - before) / (2.0 * floor);
    Some(Level { split: end - 1, departure, arrival: end - 1, end, before, after, strength })
}
