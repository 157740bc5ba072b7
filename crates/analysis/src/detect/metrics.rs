//! Which series left their own noise, which programs stopped reporting, and what the alert's own measure did.

use std::collections::BTreeMap;

use foldhash::HashMap;
use inquest_catalog::Role;
use inquest_core::Statistic;

use super::{
    FAILING_SHARE, Finding, Movement, Shift, TIME_FLOOR_MS,
    shifts::{LOSS_FLOOR, PLAIN_FACT, View, events, of_shift, stepped, worsening},
};
use crate::{
    Telemetry,
    graph::EntityId,
    onset::Onset,
    rule::{Direction, Measure},
    stats::{Level, coarsen, episode, mean, median, quantile},
    tracks::{Track, TrackId},
};

/// A series that has missed this many of its steps has stopped.
const MISSED_STEPS: f64 = 3.0;
/// A point this close to the alert speaks for the alert's moment, however short the series' steps.
const NEAR_SECONDS: f64 = 120.0;
/// Only a series with a point in this share of its steps is missed when it stops.
const REGULAR_SHARE: f64 = 0.9;
/// A resource this full is a finding even if it always was.
const NEARLY_FULL: f64 = 0.85;
/// A measure is abnormal once it has gone this far from its usual level towards its rule's threshold.
const NEARLY_FIRING: f64 = 0.6;
/// Rules commonly warn this long before a certificate runs out.
const EXPIRY_SECONDS: f64 = 30.0 * 86_400.0;

/// The findings in the tracks that `wanted` picks, reading no further than `until`.
pub fn metrics(telemetry: &Telemetry, until: Option<f64>, wanted: impl Fn(&Track) -> bool) -> Vec<Finding> {
    let mut kinds: BTreeMap<_, Vec<(TrackId, &Track)>> = BTreeMap::new();
    for (id, track) in telemetry.series() {
        kinds.entry(track.kind()).or_default().push((id, track));
    }
    let mut findings = Vec::new();
    for peers in kinds.values().filter(|peers| peers.iter().any(|(_, track)| wanted(track))) {
        let floor = floor(&peers.iter().map(|(_, track)| *track).collect::<Vec<_>>(), telemetry);
        let mut counts: HashMap<EntityId, usize> = HashMap::default();
        peers.iter().for_each(|(_, track)| *counts.entry(track.owner).or_default() += 1);
        for &(id, track) in peers.iter().filter(|(_, track)| wanted(track)) {
            let points = &track.points
                [..track.points.partition_point(|(time, _)| until.is_none_or(|until| *time <= until))];
            let is_stale =
                points.last().is_none_or(|(last, _)| *last < until.unwrap_or(0.0).min(0.0) - near(points));
            // One route or caller losing its traffic says nothing of whether the service is alive.
            let is_part = track.meaning.outgoing || track.caller.is_some() || counts[&track.owner] > 1;
            if is_stale || track.role() == Role::Load && is_part {
                continue;
            }
            if matches!(track.role(), Role::Restarts | Role::Started) {
                // One new start time is a deploy, or someone's restart: a change, and no trouble of itself.
                findings.extend(
                    events(id, track, points)
                        .filter(|found| track.role() == Role::Restarts || found.doublings > 1.0),
                );
            }
            let views = View::of(track, median(early(track, telemetry)), floor);
            findings.extend(
                views.into_iter().filter_map(|view| worsening(id, track, points, view, telemetry.earliest)),
            );
        }
    }
    findings
}

fn step(points: &[(f64, f64)]) -> f64 {
    median(points.windows(2).map(|pair| pair[1].0 - pair[0].0))
}

fn near(points: &[(f64, f64)]) -> f64 {
    (MISSED_STEPS * step(points)).max(NEAR_SECONDS)
}

/// The values from well before the trouble.
fn early(track: &Track, telemetry: &Telemetry) -> impl Iterator<Item = f64> {
    let count = 2 * track.points.partition_point(|(time, _)| *time < telemetry.troubled_by).div_ceil(3);
    track.points.iter().take(count.max(1)).map(|(_, value)| *value)
}

/// The least rise that matters, from what the same metric reads elsewhere: an idle process doubling its CPU is no news.
fn floor(peers: &[&Track], telemetry: &Telemetry) -> f64 {
    let normals = || peers.iter().map(|track| median(early(track, telemetry)).abs());
    let swing = |track: &&Track| quantile(early(track, telemetry), 0.95) - median(early(track, telemetry));
    let highest = peers.iter().flat_map(|track| &track.points).map(|(_, value)| *value).fold(0.0, f64::max);
    // Where many healthy readings are zero, the others are single ticks of a count.
    let healthy = || peers.iter().flat_map(|track| early(track, telemetry));
    let is_ticking = quantile(healthy(), 0.2) == 0.0;
    let tick = if is_ticking {
        quantile(healthy().filter(|value| *value > 0.0), 0.25).min(highest / 2.0)
    } else {
        0.0
    };
    let Track { series, meaning, .. } = peers[0];
    let unnoticed = match (series.unit.as_str(), series.statistic) {
        (_, Statistic::Rate) => 0.0,
        ("ms", _) => TIME_FLOOR_MS,
        ("s", _) => TIME_FLOOR_MS / 1e3,
        _ => 0.0,
    };
    let floors = match meaning.role {
        Role::Latency => [0.1 * median(normals()), 0.0, 0.0],
        Role::Errors | Role::Misses => [highest / 50.0, tick, 0.0],
        Role::Unknown => [0.5 * median(normals()), median(peers.iter().map(swing)), tick],
        _ => [0.5 * mean(normals()), median(peers.iter().map(swing)).max(highest / 200.0), tick],
    };
    floors.into_iter().fold(meaning.least.unwrap_or(unnoticed), f64::max)
}

/// The entities whose every series stopped before the alert, while others' went on.
pub fn ended(telemetry: &Telemetry) -> impl Iterator<Item = Finding> {
    let last = |track: &Track| track.points[track.points.len() - 1].0;
    let mut latest: BTreeMap<EntityId, (TrackId, &Track)> = BTreeMap::new();
    for (id, track) in telemetry.series().filter(|(_, track)| track.caller.is_none()) {
        let known = latest.entry(track.owner).or_insert((id, track));
        if (last(track), track.points.len()) > (last(known.1), known.1.points.len()) {
            *known = (id, track);
        }
    }
    let newest = latest.values().map(|(_, track)| last(track)).fold(f64::MIN, f64::max);
    latest.into_values().filter_map(move |(id, track)| {
        let (step, end, count) = (step(&track.points), last(track), track.points.len());
        let is_regular = count > 3 && count as f64 >= REGULAR_SHARE * (end - track.points[0].0) / step;
        if !is_regular || end >= 0.0 || end < telemetry.earliest || newest - end < MISSED_STEPS * step {
            return None;
        }
        let points = coarsen(track.points.clone());
        let (before, after) = (0..points.len(), points.len()..points.len());
        let shift = Shift { track: id, movement: Movement::Ended, points, before, after };
        Some(Finding { onset: Some(Onset::between(end, end + step)), ..of_shift(track, shift) })
    })
}

/// A finding for a series that is in a bad way at the alert, whether or not it changed. `alert` is in Unix seconds.
pub fn standing(id: TrackId, track: &Track, alert: f64) -> Option<Finding> {
    let reading = track.points[track.points.partition_point(|(time, _)| *time <= 0.0).max(1) - 1].1;
    let is_bad = match track.role() {
        Role::Used | Role::Free => track.fullness(reading)? >= NEARLY_FULL,
        Role::Expires => reading - alert < EXPIRY_SECONDS,
        Role::Success | Role::Up => {
            let view = *View::of(track, 0.0, 0.0).first()?;
            // A share of success that never left zero is one that no one fills in.
            let is_reported = track.role() == Role::Up || track.points.iter().any(|(_, value)| *value > 0.0);
            is_reported && median(view.harm(&track.points).into_iter().map(|(_, lost)| lost)) >= FAILING_SHARE
        }
        _ => false,
    };
    is_bad.then(|| throughout(id, track))
}

fn throughout(id: TrackId, track: &Track) -> Finding {
    let points = coarsen(track.points.clone());
    let at_alert = points.partition_point(|(time, _)| *time <= 0.0).max(1);
    of_shift(
        track,
        Shift {
            track: id,
            movement: Movement::Standing,
            points,
            before: 0..0,
            after: at_alert - 1..at_alert,
        },
    )
}

/// What the rule's measure did. Nothing where it is normal around the alert.
pub fn alert_measure(id: TrackId, track: &Track, measure: &Measure, alert: i64) -> Option<Finding> {
    let near = near(&track.points) as i64;
    let mut firing = measure.points.iter().zip(&measure.firing).filter(|(_, fires)| **fires);
    let is_firing = firing.any(|((time, _), _)| (time - alert).abs() <= near);
    let falls = measure.worse == Direction::Lower;
    let usual = quantile(track.points.iter().map(|(_, value)| *value), if falls { 0.95 } else { 0.05 });
    let view = match measure.limit.filter(|limit| *limit != usual && (*limit < usual) == falls) {
        Some(limit) => View::Loss { good: usual, bad: limit, floor: LOSS_FLOOR },
        None if falls => View::Loss { good: usual, bad: usual - usual.abs().max(1.0), floor: LOSS_FLOOR },
        None => View::Level { floor: 0.0 },
    };
    // The newest points, which crossed the threshold, may not have arrived yet.
    let is_nearly_firing =
        |after: f64| measure.limit.is_some() && matches!(view, View::Loss { .. }) && after >= NEARLY_FIRING;
    let is_abnormal = |level: &Level| {
        is_firing || level.strength >= 1.0 && (measure.is_proxy || is_nearly_firing(level.after))
    };
    let points = coarsen(track.points.clone());
    match episode(&view.harm(&points), view.floor()) {
        // A change needs a level to have left.
        Some(level)
            if level.departure > 1 && is_abnormal(&level) && level.after - level.before > view.floor() =>
        {
            let finding = stepped(id, track, points, view, &level);
            Some(Finding { strength: finding.strength.max(PLAIN_FACT), ..finding })
        }
        _ => is_firing.then(|| throughout(id, track)),
    }
}
