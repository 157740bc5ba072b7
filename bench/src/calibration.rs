//! Whether stated probabilities match how often the answers are right.

const BINS: usize = 10;

/// The expected calibration error (Naeini, Cooper and Hauskrecht, AAAI 2015): the gap between the stated
/// probability and the share that were right, in bins of equal width, weighted by the answers in each.
pub fn error(answers: impl Iterator<Item = (f64, bool)>) -> Option<f64> {
    let (mut gaps, mut count) = ([0.0_f64; BINS], 0.0);
    for (probability, right) in answers {
        gaps[((probability * BINS as f64) as usize).min(BINS - 1)] += probability - f64::from(right);
        count += 1.0;
    }
    (count > 0.0).then(|| gaps.iter().map(|gap| gap.abs()).sum::<f64>() / count)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ten(probability: f64, right: usize) -> impl Iterator<Item = (f64, bool)> {
        (0..10).map(move |index| (probability, index < right))
    }

    #[test]
    fn errors_in_different_bins_do_not_cancel() {
        assert!(error(ten(0.9, 9).chain(ten(0.2, 2))).unwrap() < 1e-9);
        assert!((error(ten(1.0, 7).chain(ten(0.2, 5))).unwrap() - 0.3).abs() < 1e-9);
        assert_eq!(error([].into_iter()), None);
    }
}
