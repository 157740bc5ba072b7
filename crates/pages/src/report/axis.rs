//! A chart's vertical axis: round grid lines around levels of any size or sign.

use inquest_core::{Unit, format::Scale};

const STEPS: f64 = 4.0;
/// The axis leaves zero out where the levels move by less than this share of their size, or they would look flat.
const FLAT_FROM_ZERO: f64 = 0.2;
/// It spans at least this share of their size, which keeps its labels short and noise small.
const LEAST_SPAN: f64 = 0.01;

pub struct Axis {
    scale: Scale,
    /// Between grid lines, in the scale's multiples.
    step: f64,
    /// The lowest and highest grid line, in steps from zero.
    low: i64,
    high: i64,
}

impl Axis {
    /// There is at least one level.
    pub fn around(levels: &[f64], unit: Unit) -> Self {
        let scale = Scale::fitting(levels.iter().map(|level| level.abs()).fold(0.0, f64::max), unit);
        let scaled = || levels.iter().map(|level| level / scale.size);
        let (least, most) =
            (scaled().fold(f64::INFINITY, f64::min), scaled().fold(f64::NEG_INFINITY, f64::max));
        let (size, moved) = (least.abs().max(most.abs()), most - least);
        let (least, most) = if !size.is_normal() {
            (0.0, 1.0)
        } else if moved > 0.0 && moved < FLAT_FROM_ZERO * size {
            (least.min(most - LEAST_SPAN * size), most)
        } else {
            (least.min(0.0), most.max(0.0))
        };
        let step = round_step((most - least) / STEPS);
        Self { scale, step, low: (least / step).floor() as i64, high: (most / step).ceil() as i64 }
    }

    /// From 0 at the lowest grid line to 1 at the highest. A level beyond them is put at the edge.
    pub fn height(&self, level: f64) -> f64 {
        self.height_of(level / self.scale.size / self.step).clamp(0.0, 1.0)
    }

    /// The height and the label of each grid line.
    pub fn lines(&self) -> impl Iterator<Item = (f64, String)> {
        (self.low..=self.high).map(|line| {
            // Twelve decimals hide the error of binary fractions.
            let number = format!("{:.12}", line as f64 * self.step);
            let number = number.trim_end_matches('0').trim_end_matches('.');
            (self.height_of(line as f64), format!("{number}{}", self.scale.suffix))
        })
    }

    fn height_of(&self, steps: f64) -> f64 {
        (steps - self.low as f64) / (self.high - self.low) as f64
    }
}

/// The least of 1, 2, 2.5 or 5 times a power of ten that is at least `rough`.
fn round_step(rough: f64) -> f64 {
    let power = 10_f64.powf(rough.log10().floor());
    [1.0, 2.0, 2.5, 5.0]
        .into_iter()
        .map(|factor| factor * power)
        .find(|step| *step >= rough)
        .unwrap_or(power * 10.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_round_short_and_distinct() {
        for (levels, unit, expected) in [
            (&[0.004, 0.38][..], Unit::Share, "0% | 10% | 20% | 30% | 40%"),
            (&[0.97, 0.999], Unit::Share, "97% | 98% | 99% | 100%"),
            (&[900_000.0, -90_000.0], Unit::Seconds, "-5 days | 0 days | 5 days | 10 days | 15 days"),
            (&[-4.0, -1.0], Unit::Plain, "-4 | -3 | -2 | -1 | 0"),
            (&[3.9e12, 1e12], Unit::Bytes, "0 TB | 1 TB | 2 TB | 3 TB | 4 TB"),
            (&[0.0], Unit::Count, "0 | 0.25 | 0.5 | 0.75 | 1"),
        ] {
            let labels: Vec<_> = Axis::around(levels, unit).lines().map(|(_, label)| label).collect();
            assert_eq!(labels.join(" | "), expected);
        }
    }

    #[test]
    fn any_two_levels_fit_between_a_few_lines() {
        let sizes = [0.0, 1e-320, 1e-9, 0.3, 1.0, 1.8e9, 1.8e9 + 1.0, 1e300, f64::MAX];
        let levels: Vec<_> = sizes.into_iter().flat_map(|size| [size, -size]).collect();
        for pair in levels.iter().flat_map(|first| levels.iter().map(|second| [*first, *second])) {
            for unit in [Unit::Plain, Unit::Share, Unit::Seconds] {
                let axis = Axis::around(&pair, unit);
                assert!((2..=7).contains(&axis.lines().take(8).count()), "{pair:?} {unit:?}");
                assert!(pair.iter().all(|level| axis.height(*level).is_finite()), "{pair:?} {unit:?}");
            }
        }
    }
}
