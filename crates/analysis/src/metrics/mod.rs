//! Which series shifted beyond their own noise. Saturation is a cause; latency and errors are symptoms,
//! which point at a cause only by where they are sharpest.

mod level;
mod role;
mod track;

use std::collections::BTreeMap;

use inquest_core::{MetricSeries, Statistic};
use jiff::Timestamp;

pub use level::Level;
pub use role::{Role, is_telling, mentions, owner, words};
pub use track::Track;

use crate::{
    finding::{Finding, Sign},
    rise::TIME_FLOOR_MS,
    stats::{mean, median, quantile},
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
        Self { tracks: track::tracks(window, earlier, alert), earliest }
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
    let highest = peers.iter().flat_map(|track| &track.points).map(|(_, value)| *value).fold(0.0, f64::max);
    // Where many healthy readings are zero, the others are single ticks of a count.
    let healthy = || peers.iter().flat_map(|track| track.early());
    let is_ticking = quantile(healthy(), 0.2) == 0.0;
    let tick = if is_ticking {
        quantile(healthy().filter(|value| *value > 0.0), 0.25).min(highest / 2.0)
    } else {
        0.0
    };
    match role {
        Role::Success => FAILURE_FLOOR,
        Role::LostLoad => LOAD_FLOOR,
        Role::Resource | Role::Backlog => {
            // A wait that nobody would notice is no shortage, however many times it has grown.
            let unnoticed = match peers[0].series.unit.as_str() {
                "ms" if role == Role::Backlog => TIME_FLOOR_MS,
                "s" if role == Role::Backlog => TIME_FLOOR_MS / 1e3,
                _ => 0.0,
            };
            [0.5 * mean(normals()), median(swings), highest / 200.0, tick]
                .into_iter()
                .fold(unnoticed, f64::max)
        }
        Role::Errors => (highest / 50.0).max(tick),
        Role::Latency | Role::Load | Role::Other => 0.1 * median(normals()),
        Role::Unknown => (0.5 * median(normals())).max(median(swings)).max(tick),
    }
}
