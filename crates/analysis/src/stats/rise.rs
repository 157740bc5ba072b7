//! The one test behind every finding in spans and logs: did something become more frequent, and stay so?
//!
//! The split is the binomial change point of greatest likelihood (Hinkley and Hinkley, 1970).

use super::Share;

/// Fewer observations than these say nothing about what is normal.
const MIN_BEFORE: usize = 3;
const MIN_HITS: usize = 2;
/// Below these decades of surprise, a scan over splits finds something in any noise.
const MIN_SURPRISE: f64 = 2.0;
/// The surprise given to a plain fact.
const CERTAIN: f64 = 12.0;
/// Any system has a few odd requests, so a share is compared with its normal plus this.
const SHARE_FLOOR: f64 = 0.01;
/// Odds, not shares, so that a share which was already large can still rise enough.
const MIN_ODDS_RATIO: f64 = 2.5;
/// A run of misses at the end is a recovery if it had less than this chance.
const BY_CHANCE: f64 = 1e-3;
/// This much history is always enough, however long the rise has lasted.
const AMPLE_HISTORY_SECONDS: f64 = 200.0;
/// Beyond this, runs are taken for the signal itself and not for bursts.
const MAX_AUTOCORRELATION: f64 = 0.6;
/// How many evenly spaced moments [`among_ticks`] adds.
const TICKS: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rise {
    /// The index of the first observation after the change.
    pub split: usize,
    /// The change lies between these two times.
    pub last_normal: f64,
    pub onset: f64,
    pub before: Share,
    pub after: Share,
    pub surprise: f64,
    /// The share that is normal: that of `before`, unless an earlier episode lies in it.
    pub usual: f64,
}

impl Rise {
    /// For what needs no comparison to matter: every hit in `seen`, with no time before them.
    pub fn throughout(seen: &[(f64, bool)]) -> Option<Self> {
        let (first, _) = *seen.iter().find(|(_, hit)| *hit)?;
        let after = Share::of(seen.iter().map(|(_, hit)| *hit));
        Some(Self {
            split: 0,
            last_normal: first,
            onset: first,
            before: Share::default(),
            after,
            surprise: CERTAIN,
            usual: 0.0,
        })
    }

    /// How many times the share doubled.
    pub fn doublings(&self) -> f64 {
        (self.after.rate() / (self.usual + SHARE_FLOOR)).log2().max(0.0)
    }
}

/// Finds a rise that began before the alert and lasts to the end of `seen`, which is in time order.
pub fn rise(seen: &[(f64, bool)]) -> Option<Rise> {
    let whole = single_rise(seen);
    // An earlier episode hides this one, or passes for its start. The calm between them is then the normal.
    let calm = longest_calm(seen);
    let second = single_rise(&seen[calm..]).filter(|_| calm > 0).map(|rise| {
        let split = calm + rise.split;
        let before = Share::of(seen[..split].iter().map(|(_, hit)| *hit));
        // The calm was picked from many, which costs as a Bonferroni correction would.
        Rise { split, before, surprise: rise.surprise - (seen.len() as f64).log10(), ..rise }
    });
    let second = second.filter(|rise| rise.surprise >= MIN_SURPRISE);
    [second, whole].into_iter().flatten().max_by(|a, b| a.surprise.total_cmp(&b.surprise))
}

/// Where the longest run of misses starts, of those that follow a hit and end before the alert.
fn longest_calm(seen: &[(f64, bool)]) -> usize {
    let hits: Vec<usize> = (0..seen.len()).filter(|index| seen[*index].1).collect();
    let calms = hits.windows(2).filter(|pair| seen[pair[1] - 1].0 < 0.0);
    calms.max_by_key(|pair| pair[1] - pair[0]).map_or(0, |pair| pair[0] + 1)
}

fn single_rise(seen: &[(f64, bool)]) -> Option<Rise> {
    let all = Share::of(seen.iter().map(|(_, hit)| *hit));
    if all.hits < MIN_HITS || all.hits == all.total {
        return None;
    }
    let mut before = Share::default();
    let mut best: Option<(f64, Share)> = None;
    for pair in seen.windows(2).take_while(|pair| pair[0].0 < 0.0) {
        before.add(pair[0].1);
        let after = all.without(before);
        if before.total < MIN_BEFORE || after.hits < MIN_HITS {
            continue;
        }
        // The likelihood only peaks on a hit that follows a miss, or where the search starts or ends.
        let [(_, was_hit), (time, is_hit)] = [pair[0], pair[1]];
        let starts_run = is_hit && (!was_hit || before.total == MIN_BEFORE);
        let is_last = time >= 0.0;
        if !starts_run && !is_last {
            continue;
        }
        let surprise = after.surprise_over(before);
        if best.is_none_or(|(most, _)| surprise > most) {
            best = Some((surprise, before));
        }
    }
    let (surprise, before) = best.filter(|(surprise, _)| *surprise >= MIN_SURPRISE)?;
    let (split, after) = (before.total, all.without(before));
    let surprise = surprise * persistence(&seen[split..], before, after) * footing(seen, split)
        / burstiness(seen, split, before, after);
    let rise = Rise {
        split,
        last_normal: seen[split - 1].0,
        onset: seen[split].0,
        before,
        after,
        surprise,
        usual: before.rate(),
    };
    let is_large =
        after.rate() * (1.0 - before.rate()) >= MIN_ODDS_RATIO * before.rate() * (1.0 - after.rate());
    (surprise >= MIN_SURPRISE && is_large).then_some(rise)
}

/// From 0 to 1: whether the rise still holds in the later half, so that one that has ended is never blamed.
fn persistence(since: &[(f64, bool)], before: Share, after: Share) -> f64 {
    let late = Share::of(since[since.len() / 2..].iter().map(|(_, hit)| *hit));
    let kept = (2.0 * (late.rate() - before.rate()) / (after.rate() - before.rate())).clamp(0.0, 1.0);
    let quiet = since.iter().rev().take_while(|(_, hit)| !hit).count();
    let longest_pause =
        since[..since.len() - quiet].split(|(_, hit)| *hit).map(<[_]>::len).max().unwrap_or(0);
    let quiet_by_chance = (1.0 - after.rate()).powi(quiet as i32) > BY_CHANCE || quiet <= 2 * longest_pause;
    let ended_before_alert = since[since.len() - quiet - 1].0 < 0.0 && quiet > since.len() / 5;
    if !quiet_by_chance && ended_before_alert { 0.0 } else { kept }
}

/// From 0 to 1: with very little history before the split, it may be the history that was odd.
fn footing(seen: &[(f64, bool)], split: usize) -> f64 {
    let (first, last) = (seen[0].0, seen[seen.len() - 1].0.min(0.0));
    let enough = ((last - first) / 3.0).clamp(f64::EPSILON, AMPLE_HISTORY_SECONDS);
    ((seen[split].0 - first) / enough).min(1.0)
}

/// Hits that come in runs are fewer independent facts: the variance inflation of a first-order autoregression.
fn burstiness(seen: &[(f64, bool)], split: usize, before: Share, after: Share) -> f64 {
    let residual =
        |index: usize| f64::from(seen[index].1) - if index < split { before.rate() } else { after.rate() };
    let variance: f64 = (0..seen.len()).map(|index| residual(index).powi(2)).sum();
    let covariance: f64 = (1..seen.len()).map(|index| residual(index) * residual(index - 1)).sum();
    let correlation = (covariance / (variance + 1.0)).clamp(0.0, MAX_AUTOCORRELATION);
    (1.0 + correlation) / (1.0 - correlation)
}

/// Events as hits among evenly spaced misses from `start` to `end`, which turns their rate into a share.
pub fn among_ticks(times: impl IntoIterator<Item = f64>, (start, end): (f64, f64)) -> Vec<(f64, bool)> {
    let ticks = (0..TICKS).map(|tick| (start + (end - start) * (tick as f64 + 0.5) / TICKS as f64, false));
    let mut seen: Vec<_> = ticks.chain(times.into_iter().map(|time| (time, true))).collect();
    seen.sort_by(|a, b| a.0.total_cmp(&b.0));
    seen
}
