//! Which series shifted beyond their own noise. Saturation is a cause; latency and errors are symptoms,
//! which point at a cause only by where they are sharpest.

mod level;
mod role;

use std::collections::{BTreeMap, BTreeSet};

use inquest_core::{MetricSeries, Statistic};
use jiff::Timestamp;

pub use level::Level;
pub use role::{Role, is_telling, mentions, owner, words};

use crate::{
    finding::{Finding, Sign},
    stats::{correlation, mean, median, quantile},
};

/// Weaker shifts are not worth ranking.
const MIN_STRENGTH: f64 = 0.3;
/// A success share is compared with its normal failures plus this.
const FAILURE_FLOOR: f64 = 0.002;
/// Traffic ebbs by itself, so only the loss of nearly all of it counts.
const LOAD_FLOOR: f64 = 0.1;
const MIN_LOST_LOAD: f64 = 0.95;
/// Failures that are fewer than this share of the busiest service's traffic count for less, even if no others are seen.
const NOTICEABLE_TRAFFIC: f64 = 0.01;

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
    fn kind(&self) -> (&'a str, Statistic, Role) {
        (&self.series.name, self.series.statistic, self.role)
    }

    /// The values from well before the alert.
    fn early(&self) -> impl Iterator<Item = f64> {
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

#[derive(Debug, Clone)]
pub struct Shift<'a> {
    pub track: Track<'a>,
    pub level: Level,
    /// The harm it adds (its step times its service's traffic), as a share of the most that any like it adds.
    pub flow: Option<f64>,
}

pub struct Metrics<'a> {
    pub tracks: Vec<Track<'a>>,
    earliest: f64,
}

impl<'a> Metrics<'a> {
    /// `earlier` holds history from before the window, which starts at `earliest`.
    pub fn new(
        window: &[&'a MetricSeries],
        earlier: &[&MetricSeries],
        alert: Timestamp,
        earliest: f64,
    ) -> Self {
        let services: BTreeSet<&str> = window.iter().copied().filter_map(owner).collect();
        let identity =
            |series: &'_ MetricSeries| (series.name.clone(), series.statistic, series.labels.clone());
        let history: BTreeMap<_, _> =
            earlier.iter().map(|series| (identity(series), &series.points)).collect();
        let mut tracks = Vec::new();
        for &series in window {
            let edge = role::edge(series, &services);
            let Some(owner) = edge.map(|(_, callee)| callee).or(owner(series)) else { continue };
            let older = (!history.is_empty())
                .then(|| history.get(&identity(series)))
                .flatten()
                .into_iter()
                .flat_map(|points| points.iter());
            let mut points: Vec<_> = older
                .chain(&series.points)
                .map(|(time, value)| ((time - alert.as_second()) as f64, *value))
                .collect();
            let role = role::role(series);
            let whole = (role == Role::Success)
                .then(|| if points.iter().any(|(_, value)| *value > 1.0) { 100.0 } else { 1.0 });
            if let Some(whole) = whole {
                points.iter_mut().for_each(|(_, value)| *value = 1.0 - *value / whole);
            }
            let (caller, outgoing) =
                (edge.map(|(caller, _)| caller), edge.is_none() && role::is_outgoing(series));
            tracks.push(Track { series, owner, role, caller, outgoing, points, whole });
        }
        fill_quiet_errors(&mut tracks);
        tracks.extend(lost_loads(&tracks));
        Self { tracks, earliest }
    }

    /// The shifts in the series that `wanted` picks, reading no further than `until`.
    pub fn shifts(&self, until: f64, wanted: impl Fn(&Track) -> bool) -> Vec<Finding<'a>> {
        let mut kinds: BTreeMap<_, Vec<&Track<'a>>> = BTreeMap::new();
        for track in self.tracks.iter().filter(|track| !matches!(track.role, Role::Other | Role::Load)) {
            kinds.entry(track.kind()).or_default().push(track);
        }
        let mut findings = Vec::new();
        for ((_, _, role), peers) in kinds {
            let floor = floor(role, &peers);
            for track in peers.into_iter().filter(|track| wanted(track)) {
                let track = track.coarsened(until);
                let points = &track.points;
                let Some(level) = level::step_up(points, self.earliest, floor)
                    .filter(|level| level.strength >= MIN_STRENGTH)
                else {
                    continue;
                };
                if role == Role::LostLoad && level.after < MIN_LOST_LOAD {
                    continue;
                }
                let (last_normal, onset) = (points[level.split - 1].0, points[level.split].0);
                // A series that stopped long before the alert shows nothing of the incident.
                if points[points.len() - 1].0 < until.min(0.0) - (3.0 * (onset - last_normal)).max(120.0) {
                    continue;
                }
                let base = (level.before.abs() + floor).max(level.after / 1024.0);
                let doublings = (1.0 + (level.after - level.before) / base).log2();
                let (owner, shift) = (track.owner, Shift { track, level, flow: None });
                findings.push(Finding::new(
                    owner,
                    Sign::Metric(shift),
                    (last_normal, onset),
                    level.strength,
                    doublings,
                ));
            }
        }
        findings
    }

    /// The requests a service handled, in its metric's own unit, before and since a time.
    pub fn load(&self, service: &str, onset: f64) -> Option<(f64, f64)> {
        let mut totals: BTreeMap<&str, (f64, f64)> = BTreeMap::new();
        for track in self
            .tracks
            .iter()
            .filter(|track| track.role == Role::Load && track.owner == service && !track.outgoing)
        {
            let level = |since: bool| {
                median(
                    track
                        .points
                        .iter()
                        .filter(|(time, _)| (*time >= onset) == since)
                        .map(|(_, value)| *value),
                )
            };
            let total = totals.entry(&track.series.name).or_default();
            *total = (total.0 + level(false), total.1 + level(true));
        }
        totals.into_values().max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The lowest of a service's usual latencies, in its metric's own unit.
    pub fn usual_latency(&self, service: &str) -> Option<f64> {
        let served = self
            .tracks
            .iter()
            .filter(|track| track.role == Role::Latency && track.owner == service && !track.outgoing);
        served.map(|track| median(track.early())).min_by(f64::total_cmp)
    }

    /// The alerting service feels every cause, so its own harm is no yardstick.
    pub fn share_flows(&self, findings: &mut [Finding<'a>], alerting: Option<&str>) {
        let served = self.tracks.iter().filter(|track| track.role == Role::Load);
        let busiest = served.map(|track| median(track.early())).fold(0.0, f64::max);
        // A service's steps in one metric add up, so that one noisy quantile counts for less than all of them.
        let mut added: BTreeMap<_, BTreeMap<&str, f64>> = BTreeMap::new();
        let mut loads = BTreeMap::new();
        for finding in findings.iter().filter(|finding| Some(finding.service.as_str()) != alerting) {
            let Sign::Metric(Shift { track, level, .. }) = &finding.sign else { continue };
            let load = match track.role {
                Role::Latency | Role::Success => *loads
                    .entry(track.owner)
                    .or_insert_with(|| Some(self.load(track.owner, finding.onset)?.1)),
                Role::Errors if track.series.statistic == Statistic::Rate => Some(1.0),
                _ => None,
            };
            if let Some(load) = load {
                *added.entry(track.kind()).or_default().entry(track.owner).or_default() +=
                    (level.after - level.before) * load;
            }
        }
        for finding in findings {
            let Sign::Metric(Shift { track, flow, .. }) = &mut finding.sign else { continue };
            let Some(alike) = added.get(&track.kind()) else { continue };
            let least = if track.role == Role::Success { NOTICEABLE_TRAFFIC * busiest } else { 0.0 };
            let most = alike.values().copied().fold(least.max(f64::MIN_POSITIVE), f64::max);
            *flow = alike.get(track.owner).map(|own| own / most);
        }
    }
}

/// The least step that matters, from what the same metric reads elsewhere: an idle process doubling its CPU is no news.
fn floor(role: Role, peers: &[&Track]) -> f64 {
    let normals = || peers.iter().map(|track| median(track.early()).abs());
    let swings = peers.iter().map(|track| quantile(track.early(), 0.95) - median(track.early()));
    let values = || peers.iter().flat_map(|track| &track.points).map(|(_, value)| *value);
    let highest = values().fold(0.0, f64::max);
    // Where most readings are zero, the smallest ones are single ticks of a count.
    let tick = if quantile(values(), 0.2) == 0.0 {
        quantile(values().filter(|value| *value > 0.0), 0.05).min(highest / 2.0)
    } else {
        0.0
    };
    match role {
        Role::Success => FAILURE_FLOOR,
        Role::LostLoad => LOAD_FLOOR,
        Role::Resource | Role::Backlog => {
            (0.5 * mean(normals())).max(median(swings)).max(highest / 200.0).max(tick)
        }
        Role::Errors => (highest / 50.0).max(tick),
        Role::Latency | Role::Load | Role::Other => 0.1 * median(normals()),
        Role::Unknown => (0.5 * median(normals())).max(median(swings)).max(tick),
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
