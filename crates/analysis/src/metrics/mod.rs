//! Which series shifted beyond their own noise. Saturation is a cause; latency and errors are symptoms,
//! which point at a cause only by where they are sharpest.

mod level;
mod role;

use std::collections::{BTreeMap, BTreeSet};

use inquest_core::{MetricSeries, Statistic, field};
use jiff::Timestamp;

pub use level::Level;
pub use role::{Role, may_matter, owner, words};

use crate::{
    finding::{Finding, Sign},
    stats::{mean, median},
};

/// Weaker shifts are not worth ranking.
const MIN_STRENGTH: f64 = 0.3;
/// A success share is compared with its normal failures plus this.
const FAILURE_FLOOR: f64 = 0.002;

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
    /// What a wholly successful share reads as, 1 or 100, where `points` hold the failing share instead.
    pub whole: Option<f64>,
}

impl Track<'_> {
    /// A point's value as the metric itself gave it.
    pub fn reading(&self, value: f64) -> f64 {
        self.whole.map_or(value, |whole| (1.0 - value) * whole)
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
        Self { tracks, earliest }
    }

    /// The shifts in the series that `wanted` picks, reading no further than `until`.
    pub fn shifts(&self, until: f64, wanted: impl Fn(&Track) -> bool) -> Vec<Finding<'a>> {
        let mut kinds: BTreeMap<_, Vec<&Track<'a>>> = BTreeMap::new();
        for track in self.tracks.iter().filter(|track| !matches!(track.role, Role::Other | Role::Load)) {
            kinds.entry((&track.series.name, track.series.statistic, track.role)).or_default().push(track);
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
                let (last_normal, onset) = (points[level.split - 1].0, points[level.split].0);
                // A series that stopped long before the alert shows nothing of the incident.
                if points[points.len() - 1].0 < until.min(0.0) - (3.0 * (onset - last_normal)).max(120.0) {
                    continue;
                }
                let base = (level.before.abs() + floor).max(level.after / 256.0);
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
        self.share_flows(&mut findings);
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

    fn share_flows(&self, findings: &mut [Finding<'a>]) {
        let mut loads: BTreeMap<(String, u64), Option<f64>> = BTreeMap::new();
        let mut kinds: BTreeMap<_, Vec<(&mut Option<f64>, f64)>> = BTreeMap::new();
        for finding in findings {
            let Sign::Metric(Shift { track, level, flow }) = &mut finding.sign else { continue };
            let load = loads.entry((finding.service.clone(), finding.onset.to_bits()));
            let load = match track.role {
                Role::Latency | Role::Success => {
                    *load.or_insert_with(|| Some(self.load(track.owner, finding.onset)?.1))
                }
                Role::Errors if track.series.statistic == Statistic::Rate => Some(1.0),
                _ => None,
            };
            let Some(load) = load else { continue };
            // Quantiles are told apart by their labels, and only like compares with like.
            let series = track.series;
            let labels: Vec<_> = series
                .labels
                .iter()
                .filter(|(name, value)| name.starts_with(field::ATTRIBUTE) && is_statistic(name, value))
                .collect();
            kinds
                .entry((&series.name, series.statistic, labels))
                .or_default()
                .push((flow, (level.after - level.before) * load));
        }
        for flows in kinds.into_values() {
            let most = flows.iter().map(|(_, flow)| *flow).fold(f64::MIN_POSITIVE, f64::max);
            flows.into_iter().for_each(|(share, flow)| *share = Some(flow / most));
        }
    }
}

fn is_statistic(name: &str, _value: &str) -> bool {
    words(name).iter().any(|word| matches!(word.as_str(), "quantile" | "percentile" | "statistic" | "stat"))
}

/// The least step that matters, from what the same metric reads elsewhere: an idle process doubling its CPU is no news.
fn floor(role: Role, peers: &[&Track]) -> f64 {
    let normal = |track: &&Track| {
        median(track.points[..track.points.len().div_ceil(2)].iter().map(|(_, value)| value.abs()))
    };
    let highest =
        || peers.iter().flat_map(|track| &track.points).map(|(_, value)| *value).fold(0.0, f64::max);
    match role {
        Role::Success => FAILURE_FLOOR,
        Role::Resource => (0.5 * mean(peers.iter().map(normal))).max(highest() / 200.0),
        Role::Errors => highest() / 50.0,
        Role::Latency | Role::Load | Role::Other => 0.1 * median(peers.iter().map(normal)),
    }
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
