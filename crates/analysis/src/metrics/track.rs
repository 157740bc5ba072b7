//! Metric series put in the one form that the tests read.

use std::collections::{BTreeMap, BTreeSet};

use inquest_core::{MetricSeries, Statistic};
use jiff::Timestamp;

use super::{Role, Shift, level, role};
use crate::stats::{correlation, median};

/// A series as the analysis reads it: higher is worse, and times are seconds from the alert.
#[derive(Debug, Clone)]
pub struct Track<'a> {
    pub series: &'a MetricSeries,
    pub owner: &'a str,
    pub role: Role,
    /// The caller, where it measures calls to `owner`.
    pub caller: Option<&'a str>,
    /// It measures the calls that `owner` makes.
    pub outgoing: bool,
    pub points: Vec<(f64, f64)>,
    /// Set where `points` hold the share that is lacking: what the series reads when nothing is.
    pub whole: Option<f64>,
}

impl<'a> Track<'a> {
    /// Tracks of one kind measure the same thing in the same unit.
    pub(super) fn kind(&self) -> (&'a str, Statistic, Role) {
        (&self.series.name, self.series.statistic, self.role)
    }

    /// The values from well before the alert.
    pub(super) fn early(&self) -> impl Iterator<Item = f64> {
        let count = 2 * self.points.partition_point(|(time, _)| *time < 0.0).div_ceil(3);
        self.points.iter().take(count).map(|(_, value)| *value)
    }

    /// A point's value as the metric itself gave it.
    pub fn reading(&self, value: f64) -> f64 {
        self.whole.map_or(value, |whole| (1.0 - value) * whole)
    }

    /// From 0 to 1: how closely it rises and falls with another, around the other's change. Pearson's correlation.
    pub fn likeness(&self, other: &Shift) -> f64 {
        let (split, points) = (other.level.split, &other.track.points);
        let around = &points[split.saturating_sub((points.len() - split).max(4))..];
        // Medians of runs, so that the noise of fine points does not hide a common shape.
        let runs = around.chunks(around.len().div_ceil(12));
        let pairs: Vec<_> = runs
            .map(|run| {
                (
                    median(run.iter().map(|(_, value)| *value)),
                    median(run.iter().map(|(time, _)| self.nearest(*time))),
                )
            })
            .collect();
        correlation(&pairs).max(0.0)
    }

    fn nearest(&self, time: f64) -> f64 {
        let next = self.points.partition_point(|(at, _)| *at < time);
        let near = self.points[next.saturating_sub(1)..].iter().take(2);
        near.min_by(|a, b| (a.0 - time).abs().total_cmp(&(b.0 - time).abs())).map_or(0.0, |(_, value)| *value)
    }

    /// With few enough points to test and to show, and none after `until`.
    pub fn coarsened(&self, until: f64) -> Self {
        let points = self.points.iter().copied().take_while(|(time, _)| *time <= until).collect();
        Self { points: level::coarsen(points), ..*self }
    }
}

/// Each series of the window that has an owner, with its `earlier` points in front.
pub fn tracks<'a>(
    window: &[&'a MetricSeries],
    earlier: &[&MetricSeries],
    alert: Timestamp,
) -> Vec<Track<'a>> {
    let services: BTreeSet<&str> = window.iter().copied().filter_map(role::owner).collect();
    let history: BTreeMap<_, _> = earlier
        .iter()
        .map(|series| ((&series.name, series.statistic, &series.labels), &series.points[..]))
        .collect();
    let mut tracks = Vec::new();
    for &series in window {
        let edge = role::edge(series, &services);
        let Some(owner) = edge.map(|(_, callee)| callee).or(role::owner(series)) else { continue };
        let older =
            history.get(&(&series.name, series.statistic, &series.labels)).copied().unwrap_or_default();
        let mut points: Vec<_> = older
            .iter()
            .chain(&series.points)
            .map(|(time, value)| ((time - alert.as_second()) as f64, *value))
            .collect();
        let role = role::role(series);
        let whole = (role == Role::Success).then(|| full_success(&points));
        if let Some(whole) = whole {
            points.iter_mut().for_each(|(_, value)| *value = 1.0 - *value / whole);
        }
        let outgoing = edge.is_none() && role::is_outgoing(series);
        tracks.push(Track {
            series,
            owner,
            role,
            caller: edge.map(|(caller, _)| caller),
            outgoing,
            points,
            whole,
        });
    }
    fill_quiet_errors(&mut tracks);
    tracks.extend(lost_loads(&tracks));
    tracks
}

/// What a measure of success reads when all is well. One that is no share or percentage is held to its own best.
fn full_success(points: &[(f64, f64)]) -> f64 {
    match points.iter().map(|(_, value)| *value).fold(0.0, f64::max) {
        ..=1.0 => 1.0,
        10.0..=100.0 => 100.0,
        best => best,
    }
}

/// For each service whose load is one series, the share of it that is gone: a dead service handles nothing.
fn lost_loads<'a>(tracks: &[Track<'a>]) -> Vec<Track<'a>> {
    let mut loads: BTreeMap<_, Vec<&Track>> = BTreeMap::new();
    for track in
        tracks.iter().filter(|track| track.role == Role::Load && !track.outgoing && track.caller.is_none())
    {
        loads.entry((track.owner, &track.series.name)).or_default().push(track);
    }
    let lost = loads.into_values().filter(|alike| alike.len() == 1).filter_map(|alike| {
        let usual = median(alike[0].early());
        let points = alike[0].points.iter().map(|(time, load)| (*time, 1.0 - load / usual)).collect();
        (usual > 0.0).then_some(Track { role: Role::LostLoad, whole: Some(usual), points, ..*alike[0] })
    });
    lost.collect()
}

/// A series of errors often begins with its first error. Before that it was zero, if its service was reporting.
fn fill_quiet_errors(tracks: &mut [Track]) {
    let mut clocks: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    for track in tracks.iter().filter(|track| matches!(track.role, Role::Load | Role::Latency)) {
        let clock = clocks.entry(track.owner).or_default();
        if track.points.len() > clock.len() {
            *clock = track.points.iter().map(|(time, _)| *time).collect();
        }
    }
    for track in tracks.iter_mut().filter(|track| track.role == Role::Errors) {
        let first = track.points.first().map_or(f64::MIN, |(time, _)| *time);
        let quiet = clocks.get(track.owner).into_iter().flatten().take_while(|time| **time < first);
        track.points.splice(..0, quiet.map(|time| (*time, 0.0)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn success_is_read_in_any_scale() {
        for (best, whole) in [(0.98, 1.0), (0.0, 1.0), (99.5, 100.0), (3.0, 3.0), (1e5, 1e5)] {
            assert_eq!(full_success(&[(0.0, best), (1.0, best / 2.0)]), whole);
        }
    }
}
