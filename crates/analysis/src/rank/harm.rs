//! How a finding measures up to the symptom, and to the other findings of its kind.

use std::collections::BTreeMap;

use foldhash::HashMap;
use inquest_catalog::Role;
use inquest_core::Statistic;

use crate::{
    Telemetry,
    detect::{Finding, Movement, Shift, Sign},
    graph::EntityId,
    stats::{correlation, median},
    tracks::Track,
};

/// The points of a series are compared with the symptom's in about this many runs.
const RUNS: usize = 12;
/// The fewest points before the onset that are compared.
const MIN_LEAD_IN: usize = 4;

/// The harm that each request suffered, by its trace: the time that it lost, or one for a failure.
pub struct Harmed(HashMap<usize, f64>, bool);

impl Harmed {
    pub fn of(symptom: &Finding) -> Option<Self> {
        let harmed: HashMap<_, _> =
            symptom.showing().map(|vote| (vote.trace, excess(symptom, vote.value))).collect();
        (!harmed.is_empty()).then_some(Self(harmed, matches!(symptom.sign, Sign::Latency { .. })))
    }

    /// From 0 to 1: how much of the harm is in requests that show the finding and, for time, is the finding's own.
    pub fn share(&self, finding: &Finding) -> f64 {
        let Self(harmed, is_time) = self;
        let own = finding.showing().filter_map(|vote| {
            let harm = *harmed.get(&vote.trace)?;
            let is_comparable = *is_time && matches!(finding.sign, Sign::Latency { .. });
            Some(if is_comparable { excess(finding, vote.value).min(harm) } else { harm })
        });
        let mut all: Vec<f64> = harmed.values().copied().collect();
        // Sums of doubles depend on their order.
        all.sort_by(f64::total_cmp);
        (own.sum::<f64>() / all.iter().sum::<f64>()).min(1.0)
    }
}

fn excess(finding: &Finding, value: f64) -> f64 {
    if let Sign::Latency { growth, .. } = &finding.sign { value - growth.normal } else { 1.0 }
}

/// What findings must have in common to be compared: the metric and its direction, or being time in spans.
pub type Kind<'a> = Option<(&'a str, Statistic, bool)>;

/// The largest of one kind of finding.
#[derive(Debug, Clone, Default)]
pub struct Peak {
    pub doublings: f64,
    /// Each entity's steps times its traffic, added up.
    pub flows: BTreeMap<EntityId, f64>,
}

impl Peak {
    /// The harm that an entity adds, as a share of the most that any adds.
    pub fn share_of_flow(&self, entity: EntityId) -> Option<f64> {
        Some(self.flows.get(&entity)? / self.flows.values().copied().fold(f64::MIN_POSITIVE, f64::max))
    }
}

/// Nothing for a finding that has no like to be compared with.
pub fn kind<'a>(telemetry: &Telemetry<'a>, finding: &Finding) -> Option<Kind<'a>> {
    match &finding.sign {
        Sign::Latency { .. } => Some(None),
        Sign::Metric(Shift { track, movement: movement @ (Movement::Rose | Movement::Fell), .. }) => {
            let series = telemetry.tracks[*track].series;
            Some(Some((&series.name, series.statistic, *movement == Movement::Rose)))
        }
        _ => None,
    }
}

/// By how much the level changed, in its own unit.
pub fn step(finding: &Finding) -> f64 {
    match &finding.sign {
        Sign::Latency { growth, .. } => growth.large - growth.normal,
        Sign::Metric(shift) => (shift.levels()[1] - shift.levels()[0]).abs(),
        _ => 0.0,
    }
}

/// How many requests each entity handles.
pub struct Work<'t> {
    tracks: HashMap<EntityId, Vec<&'t Track<'t>>>,
    /// As a share of the busiest entity's.
    shares: HashMap<EntityId, f64>,
}

impl<'t> Work<'t> {
    pub fn of(telemetry: &'t Telemetry) -> Self {
        let mut tracks: HashMap<_, Vec<_>> = HashMap::default();
        for (_, track) in
            telemetry.series().filter(|(_, track)| track.role() == Role::Load && !track.meaning.outgoing)
        {
            tracks.entry(track.owner).or_default().push(track);
        }
        let mut work = Self { tracks, shares: HashMap::default() };
        let usual = work
            .tracks
            .keys()
            .filter_map(|entity| Some((*entity, work.around(*entity, telemetry.troubled_by)?[0])));
        let usual: Vec<(EntityId, f64)> = usual.collect();
        let busiest = usual.iter().map(|(_, usual)| *usual).fold(f64::MIN_POSITIVE, f64::max);
        work.shares = usual.into_iter().map(|(entity, usual)| (entity, usual / busiest)).collect();
        work
    }

    pub fn share(&self, entity: EntityId) -> Option<f64> {
        self.shares.get(&entity).copied()
    }

    /// The requests that an entity handled before a time and since, in its busiest metric's own unit.
    pub fn around(&self, entity: EntityId, time: f64) -> Option<[f64; 2]> {
        let mut totals: BTreeMap<&str, [f64; 2]> = BTreeMap::new();
        for track in self.tracks.get(&entity)? {
            let (before, after) = track.points.split_at(track.points.partition_point(|(at, _)| *at < time));
            let total = totals.entry(&track.series.name).or_default();
            for (total, part) in total.iter_mut().zip([before, after]) {
                *total += median(part.iter().map(|(_, value)| *value));
            }
        }
        totals.into_values().max_by(|a, b| a[1].total_cmp(&b[1]))
    }
}

/// From -1 to 1: how closely a series rises and falls with the symptom, around its onset. Pearson's correlation.
pub fn likeness(shift: &Shift, symptom: &Finding) -> Option<f64> {
    let sign = |shift: &Shift| if shift.movement == Movement::Fell { -1.0 } else { 1.0 };
    let onset = symptom.onset.filter(|_| matches!(shift.movement, Movement::Rose | Movement::Fell))?.first;
    let outline: Vec<(f64, f64)> = match symptom.shift() {
        Some(felt) => {
            felt.points[..felt.after.end].iter().map(|(time, value)| (*time, sign(felt) * value)).collect()
        }
        None => shift.points.iter().map(|(time, _)| (*time, f64::from(*time >= onset))).collect(),
    };
    let split = outline.partition_point(|(time, _)| *time < onset);
    let around = &outline[split.saturating_sub((outline.len() - split).max(MIN_LEAD_IN))..];
    let nearest = |time: f64| {
        let next = shift.points.partition_point(|(at, _)| *at < time);
        let near = shift.points[next.saturating_sub(1)..].iter().take(2);
        near.min_by(|a, b| (a.0 - time).abs().total_cmp(&(b.0 - time).abs()))
            .map_or(0.0, |(_, value)| sign(shift) * value)
    };
    // Medians of runs, so that the noise of fine points does not hide a common shape.
    let runs = around.chunks(around.len().div_ceil(RUNS).max(1));
    let pairs: Vec<_> = runs
        .map(|run| {
            (median(run.iter().map(|(_, value)| *value)), median(run.iter().map(|(time, _)| nearest(*time))))
        })
        .collect();
    Some(correlation(&pairs))
}
