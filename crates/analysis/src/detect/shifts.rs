//! How one series moved: a step, a steady climb, counted events or a stop.

use std::ops::Range;

use inquest_catalog::Role;
use inquest_core::Statistic;

use super::{Finding, Part, Pointer, Sign};
use crate::{
    onset::Onset,
    stats::{Level, climb, coarsen, median, step_up},
    tracks::{Track, TrackId},
};

/// Weaker steps are not worth ranking.
const MIN_STRENGTH: f64 = 0.3;
/// A success share is compared with its normal failures plus this.
const FAILURE_FLOOR: f64 = 0.002;
/// Of anything else that falls, a tenth comes and goes by itself.
pub const LOSS_FLOOR: f64 = 0.1;
/// Traffic ebbs by itself, so only the loss of nearly all of it counts.
const MIN_LOST_LOAD: f64 = 0.95;
/// No level counts as having doubled more often than this.
const MAX_DOUBLINGS: f64 = 10.0;
/// The strength of what needs no test, such as a restart that was counted.
pub const PLAIN_FACT: f64 = 2.0;

#[derive(Debug, Clone)]
pub struct Shift {
    pub track: TrackId,
    pub movement: Movement,
    /// The readings, few enough to show.
    pub points: Vec<(f64, f64)>,
    /// Which of them show the old level and the new. `before` is empty where there was no old one.
    pub before: Range<usize>,
    pub after: Range<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Movement {
    Rose,
    Fell,
    /// Each point is one where something happened, and zero where not.
    Events,
    /// Its owner stopped reporting.
    Ended,
    /// It was bad from the start of the data.
    Standing,
}

/// How readings become harm, in which higher is worse.
#[derive(Debug, Clone, Copy)]
pub enum View {
    /// The reading itself. A step smaller than `floor` is of no interest.
    Level { floor: f64 },
    /// The share of the way from `good` to `bad` that the reading has gone.
    Loss { good: f64, bad: f64, floor: f64 },
}

impl Shift {
    /// The medians of the old level and of the new.
    pub fn levels(&self) -> [f64; 2] {
        [&self.before, &self.after]
            .map(|part| median(self.points[part.clone()].iter().map(|(_, value)| *value)))
    }
}

impl View {
    /// The ways in which a track can get worse. `floor` is the least rise that matters in its metric.
    pub fn of(track: &Track, usual: f64, floor: f64) -> Vec<Self> {
        let rise = Self::Level { floor };
        let loss = |bad: f64| (usual != bad).then_some(Self::Loss { good: usual, bad, floor: LOSS_FLOOR });
        let best = track.points.iter().map(|(_, value)| *value).fold(0.0, f64::max);
        let views = match (track.role(), track.limit) {
            // What matters is how much of the room that was left is gone.
            (Role::Used, Some(limit)) if usual < limit => [loss(limit), None],
            (Role::Used | Role::Backlog | Role::Latency | Role::Errors | Role::Misses, _) => {
                [Some(rise), None]
            }
            (Role::Free | Role::Load, _) => [loss(0.0), None],
            (Role::Success, _) => {
                [Some(Self::Loss { good: full_success(best), bad: 0.0, floor: FAILURE_FLOOR }), None]
            }
            // It may count replicas or consumers, of which a few come and go.
            (Role::Up, _) => [Some(Self::Loss { good: usual.max(1.0), bad: 0.0, floor: LOSS_FLOOR }), None],
            (Role::Unknown, _) => [Some(rise), loss(0.0).filter(|_| usual > floor)],
            (
                Role::Restarts
                | Role::Started
                | Role::Expires
                | Role::LastSuccess
                | Role::Capacity
                | Role::Sent
                | Role::Taken
                | Role::Ignored,
                _,
            ) => [None, None],
        };
        views.into_iter().flatten().collect()
    }

    pub fn harm(self, points: &[(f64, f64)]) -> Vec<(f64, f64)> {
        let harm = |value: f64| match self {
            Self::Level { .. } => value,
            Self::Loss { good, bad, .. } => (value - good) / (bad - good),
        };
        points.iter().map(|(time, value)| (*time, harm(*value))).collect()
    }

    pub fn floor(self) -> f64 {
        let (Self::Level { floor } | Self::Loss { floor, .. }) = self;
        floor
    }

    fn movement(self) -> Movement {
        if matches!(self, Self::Loss { good, bad, .. } if bad < good) {
            Movement::Fell
        } else {
            Movement::Rose
        }
    }

    fn doublings(self, before: f64, after: f64) -> f64 {
        (1.0 + (after - before) / (before.abs() + self.floor()).max(f64::MIN_POSITIVE))
            .log2()
            .min(MAX_DOUBLINGS)
    }
}

/// What a measure of success reads when all is well. One that is no share or percentage is held to its own best.
fn full_success(best: f64) -> f64 {
    match best {
        ..=1.0 => 1.0,
        10.0..=100.0 => 100.0,
        best => best,
    }
}

/// A step since `earliest` or, failing a clear one, a steady drain of a resource.
pub fn worsening(
    id: TrackId,
    track: &Track,
    points: &[(f64, f64)],
    view: View,
    earliest: f64,
) -> Option<Finding> {
    let points = coarsen(points.to_vec());
    let harm = view.harm(&points);
    let step = step_up(&harm, earliest, view.floor());
    let may_drain = matches!(track.role(), Role::Used | Role::Free | Role::Backlog);
    let drain =
        (may_drain && step.is_none_or(|step| step.strength < 1.0)).then(|| climb(&harm, view.floor()));
    let level = step.into_iter().chain(drain.flatten()).max_by(|a, b| a.strength.total_cmp(&b.strength))?;
    let matters =
        level.strength >= MIN_STRENGTH && (track.role() != Role::Load || level.after >= MIN_LOST_LOAD);
    matters.then(|| stepped(id, track, points, view, &level))
}

pub fn stepped(id: TrackId, track: &Track, points: Vec<(f64, f64)>, view: View, level: &Level) -> Finding {
    let onset = Onset::of_level(&points, level);
    let (before, after) = (0..level.departure, level.split..level.end);
    let shift = Shift { track: id, movement: view.movement(), points, before, after };
    let (strength, doublings) = (level.strength, view.doublings(level.before, level.after));
    Finding { onset: Some(onset), strength, doublings, ..of_shift(track, shift) }
}

/// The restarts that a series shows: where a count grew, or a start time moved.
pub fn events(id: TrackId, track: &Track, points: &[(f64, f64)]) -> Option<Finding> {
    let happened = |pair: &[(f64, f64)]| match track.series.statistic {
        Statistic::Rate => pair[1].1 > 0.0,
        Statistic::Value | Statistic::Mean | Statistic::P95 => pair[1].1 > pair[0].1,
    };
    let marked = points.windows(2).map(|pair| (pair[1].0, f64::from(happened(pair))));
    let points: Vec<_> = [(points.first()?.0, 0.0)].into_iter().chain(marked).collect();
    let first =
        points.iter().position(|(_, happened)| *happened > 0.0).filter(|first| points[first - 1].0 < 0.0)?;
    let count: f64 = points.iter().map(|(_, happened)| happened).sum();
    let onset = Some(Onset::between(points[first - 1].0, points[first].0));
    let shift =
        Shift { track: id, movement: Movement::Events, before: 0..first, after: first..points.len(), points };
    Some(Finding { onset, doublings: (1.0 + count).log2(), ..of_shift(track, shift) })
}

/// A finding with no onset, which needs no test.
pub fn of_shift(track: &Track, shift: Shift) -> Finding {
    let caller = track.caller.map(|caller| Pointer::new(caller, Part::Caller));
    let pointers = [Pointer::new(track.owner, Part::Site)].into_iter().chain(caller).collect();
    Finding {
        sign: Sign::Metric(shift),
        pointers,
        onset: None,
        strength: PLAIN_FACT,
        doublings: 1.0,
        sampled: None,
    }
}
