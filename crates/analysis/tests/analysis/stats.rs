//! What holds of the statistics on any input.

use inquest_analysis::stats::*;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use rand::{RngExt, SeedableRng, rngs::StdRng};

const STEP: f64 = 10.0;
/// Sums of the squares of larger values overflow.
const LARGEST: f64 = 1e150;

/// Evenly spaced, with the last one just after the alert.
fn timed<T>(values: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>) -> Vec<(f64, T)> {
    let values = values.into_iter();
    let first = (2.0 - values.len() as f64) * STEP;
    values.enumerate().map(|(index, value)| (first + index as f64 * STEP, value)).collect()
}

/// `level` gives each point's level from its index. The points waver around it by a twentieth.
fn wavering(seed: u64, count: usize, level: impl Fn(usize) -> f64) -> Vec<(f64, f64)> {
    let mut random = StdRng::seed_from_u64(seed);
    timed((0..count).map(|index| level(index) * random.random_range(0.95..1.05)))
}

fn mapped(points: &[(f64, f64)], change: impl Fn(f64) -> f64) -> Vec<(f64, f64)> {
    points.iter().map(|(time, value)| (*time, change(*value))).collect()
}

/// A power of two, by which floats scale exactly.
fn scale() -> impl Strategy<Value = f64> {
    (-40..40).prop_map(|power| 2f64.powi(power))
}

/// Whole numbers, which shift exactly, at one level and then at another.
fn two_levels() -> impl Strategy<Value = Vec<(f64, f64)>> {
    (vec(0..50, 0..40), vec(0..400, 0..20))
        .prop_map(|(low, high)| timed([low, high].concat().into_iter().map(f64::from)))
}

/// Any finite floats, with runs of equal ones and of the extremes.
fn wild() -> impl Strategy<Value = Vec<(f64, f64)>> {
    use proptest::num::f64::{NEGATIVE, NORMAL, POSITIVE, SUBNORMAL, ZERO};
    let extreme =
        prop::sample::select(vec![0.0, 1.0, -1.0, f64::MAX, f64::MIN, LARGEST, -LARGEST, f64::MIN_POSITIVE]);
    let value = prop_oneof![POSITIVE | NEGATIVE | NORMAL | SUBNORMAL | ZERO, extreme, -9.0..9.0];
    let runs = vec((value, 1..8usize), 0..8);
    runs.prop_map(|runs| {
        timed(runs.into_iter().flat_map(|(value, count)| vec![value; count]).collect::<Vec<_>>())
    })
}

fn share() -> impl Strategy<Value = Share> {
    (0..500usize, 0..500usize).prop_map(|(hits, misses)| Share { hits, total: hits + misses })
}

fn levels(points: &[(f64, f64)], floor: f64) -> [Option<Level>; 3] {
    [step_up(points, f64::MIN, floor), episode(points, floor), climb(points, floor)]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn only_the_larger_share_surprises_and_more_data_surprises_more(first in share(), second in share()) {
        let surprise = first.surprise_over(second);
        prop_assert!(surprise.is_finite() && surprise > -1e-9);
        prop_assert!(surprise == 0.0 || second.surprise_over(first) == 0.0);
        let doubled = |share: Share| Share { hits: 2 * share.hits, total: 2 * share.total };
        prop_assert!((doubled(first).surprise_over(doubled(second)) - 2.0 * surprise).abs() < 1e-6);
    }

    #[test]
    fn a_quantile_is_a_value_with_its_share_below_it(points in wild(), share in 0.0..=1.0) {
        let values = || points.iter().map(|(_, value)| *value);
        let (found, rank) = (quantile(values(), share), (share * (points.len() as f64 - 1.0)) as usize);
        prop_assert_eq!(found, quantile(values().rev(), share));
        prop_assert!(values().filter(|value| *value < found).count() <= rank);
        prop_assert!(points.is_empty() || values().filter(|value| *value <= found).count() > rank);
    }

    #[test]
    fn averages_follow_scale_and_shift(points in two_levels(), scale in scale(), shift in -999..999) {
        prop_assume!(!points.is_empty());
        let moved = |value: f64| (value + f64::from(shift)) * scale;
        let values = || points.iter().map(|(_, value)| *value);
        prop_assert_eq!(median(values().map(moved)), moved(median(values())));
        prop_assert!((mean(values().map(moved)) - moved(mean(values()))).abs() <= 1e-9 * scale);
        prop_assert!((correlation(&mapped(&points, moved)) - correlation(&points)).abs() < 1e-9);
        prop_assert!(correlation(&points).abs() <= 1.0 + 1e-9);
    }

    #[test]
    fn the_mode_is_the_least_of_the_commonest(values in vec(0..5u8, 0..20)) {
        let count = |wanted: u8| values.iter().filter(|value| **value == wanted).count();
        let expected = values.iter().copied().min_by_key(|value| (std::cmp::Reverse(count(*value)), *value));
        prop_assert_eq!(mode(values.iter().copied()), expected);
    }

    #[test]
    fn coarsening_bounds_the_points_and_keeps_the_last_time(seed: u64, count in 1..1000usize) {
        let points = wavering(seed, count, |_| 1.0);
        let coarse = coarsen(points.clone());
        prop_assert!(coarse.len() <= 150 && coarse.is_sorted_by(|a, b| a.0 < b.0));
        prop_assert_eq!(coarse[coarse.len() - 1].0, points[count - 1].0);
        prop_assert!(coarse.iter().all(|(_, value)| (0.95..1.05).contains(value)));
    }

    #[test]
    fn a_rise_divides_what_was_seen_before_the_alert(runs in vec((any::<bool>(), 1..30usize), 0..8)) {
        let seen = timed(runs.into_iter().flat_map(|(hit, count)| vec![hit; count]).collect::<Vec<_>>());
        let Some(found) = rise(&seen) else { return Ok(()) };
        let share = |part: &[(f64, bool)]| Share::of(part.iter().map(|(_, hit)| *hit));
        prop_assert_eq!((found.before, found.after), (share(&seen[..found.split]), share(&seen[found.split..])));
        prop_assert!(found.last_normal < 0.0 && found.last_normal < found.onset);
        prop_assert!(found.after.rate() > found.usual && found.surprise.is_finite() && found.doublings().is_finite());
    }

    #[test]
    fn a_planted_rise_is_found_where_it_is(seed: u64, before in 100..300usize, after in 40..100usize) {
        let mut random = StdRng::seed_from_u64(seed);
        let seen = timed((0..before + after).map(|index| random.random_bool(if index < before { 0.01 } else { 0.8 })));
        let found = rise(&seen).map(|found| found.split);
        prop_assert!(found.is_some_and(|split| split.abs_diff(before) <= 8), "{found:?}");
    }

    #[test]
    fn a_rise_that_ended_is_not_found(before in 20..200usize, during in 10..60usize, since in 40..200usize) {
        let seen = timed((0..before + during + since).map(|index| (before..before + during).contains(&index)));
        prop_assert_eq!(rise(&seen), None);
    }

    #[test]
    fn a_planted_growth_is_found_where_it_is(seed: u64, before in 30..200usize, after in 15..60usize, factor in 3.0..1000.0f64) {
        let found = growth(&wavering(seed, before + after, |index| if index < before { 20.0 } else { 20.0 * factor }), 1.0);
        prop_assert_eq!(found.map(|found| found.rise.split), Some(before));
        prop_assert!((found.unwrap().doublings - factor.log2()).abs() < 0.3);
    }

    #[test]
    fn a_planted_step_is_found_where_it_is(seed: u64, before in 10..100usize, after in 6..50usize, factor in 2.0..1000.0f64) {
        let points = wavering(seed, before + after, |index| if index < before { 1.0 } else { factor });
        for found in [step_up(&points, f64::MIN, 0.0), episode(&points, 0.0)] {
            prop_assert!(found.is_some_and(|found| found.departure == before && found.arrival <= before + 5 && found.strength >= 1.0), "{found:?}");
        }
        let fallen = step_up(&mapped(&points, |value| factor * 1.1 - value), f64::MIN, 0.0);
        prop_assert!(fallen.is_none_or(|found| found.strength < 1.0), "{fallen:?}");
    }

    #[test]
    fn an_episode_leaves_out_an_earlier_one(seed: u64, earlier in 1..30usize, calm in 8..40usize, after in 5..60usize) {
        let began = 20 + earlier + calm;
        let is_high = |index| (20..20 + earlier).contains(&index) || index >= began;
        let found = episode(&wavering(seed, began + after, |index| if is_high(index) { 9.0 } else { 1.0 }), 0.0);
        prop_assert_eq!(found.map(|found| found.split), Some(began));
    }

    #[test]
    fn a_planted_climb_is_found_where_it_leaves_its_level(flat in 1..20usize, rising in 20..100usize, slope in 1.0..1000.0f64) {
        let points = timed((0..flat + rising).map(|index| 10.0 + slope * STEP * (index + 1).saturating_sub(flat) as f64));
        prop_assert_eq!(climb(&points, 0.0).map(|found| found.departure), Some(flat));
        prop_assert!(trend(&points[flat..]).is_some_and(|found| (found.slope / slope - 1.0).abs() < 1e-9));
        prop_assert_eq!(climb(&mapped(&points, |value| -value), 0.0), None);
    }

    #[test]
    fn the_unit_changes_no_finding(points in two_levels(), floor in 1.0..20.0, scale in scale()) {
        let scaled = mapped(&points, |value| value * scale);
        let expected = |level: Level| Level { before: level.before * scale, after: level.after * scale, ..level };
        prop_assert_eq!(levels(&scaled, floor * scale), levels(&points, floor).map(|level| level.map(expected)));
        let unitless = |found: Growth| (found.rise, found.doublings);
        prop_assert_eq!(growth(&scaled, floor * scale).map(unitless), growth(&points, floor).map(unitless));
    }

    /// A step's strength does depend on the level: a fifth of it is of no interest.
    #[test]
    fn a_shift_moves_no_episode_and_no_trend(points in two_levels(), shift in -999..999) {
        let place = |points: &[(f64, f64)]| episode(points, 1.0).map(|level| (level.split, level.after - level.before));
        prop_assert_eq!(place(&mapped(&points, |value| value + f64::from(shift))), place(&points));
        let mut sorted: Vec<_> = points.iter().map(|(_, value)| *value).collect();
        sorted.sort_by(f64::total_cmp);
        let rising = timed(sorted);
        prop_assert_eq!(trend(&mapped(&rising, |value| value + f64::from(shift))), trend(&rising));
    }

    #[test]
    fn no_finite_input_panics_and_only_overflow_gives_a_nan(points in wild(), floor in prop_oneof![Just(0.0), 0.0..10.0]) {
        let mut numbers = vec![mean(points.iter().map(|(_, value)| *value)), correlation(&points)];
        numbers.extend(trend(&points).map(|found| found.slope));
        numbers.extend(growth(&points, floor).into_iter().flat_map(|found| [found.doublings, found.rise.surprise]));
        for level in levels(&points, floor).into_iter().flatten() {
            prop_assert!(level.departure >= 1 && level.departure <= level.split, "{level:?}");
            prop_assert!(level.split <= level.arrival && level.arrival < level.end && level.end <= points.len(), "{level:?}");
            numbers.extend([level.before, level.after, level.strength]);
        }
        let overflows = points.iter().any(|(_, value)| value.abs() > LARGEST);
        prop_assert!(overflows || numbers.iter().all(|number| !number.is_nan()), "{numbers:?}");
    }
}
