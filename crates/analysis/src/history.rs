//! When the trouble that is live at the alert began, from cheap series that reach back for hours.

use inquest_catalog::{Catalog, Concern, Role};
use inquest_core::{EntityKind, MetricSeries};
use jiff::Timestamp;

use crate::{
    detect::TIME_FLOOR_MS,
    onset::Onset,
    rule::{Direction, Measure},
    stats::{episode, median},
    tracks::{labels, relative},
};

/// Widening the window costs, and lets older noise in, so only a plain change does it.
const MIN_STRENGTH: f64 = 1.0;
/// Buckets are merged until they hold about this many requests, so that a share of failures is steady.
const ENOUGH_REQUESTS: f64 = 100.0;
const MAX_MERGED: usize = 5;
/// A smaller rise in the share of failures is noise.
const FAILURE_FLOOR: f64 = 0.005;

/// The requests of one stretch of time.
#[derive(Debug, Clone, Copy)]
pub struct Bucket {
    /// Its end, in seconds from the alert.
    pub time: f64,
    pub count: f64,
    pub errors: f64,
    pub p95_ms: f64,
}

pub fn onset_in_requests(buckets: &[Bucket], concern: Concern) -> Option<Onset> {
    let size =
        ((ENOUGH_REQUESTS / median(buckets.iter().map(|bucket| bucket.count))) as usize).clamp(1, MAX_MERGED);
    let total = |run: &[Bucket], of: fn(&Bucket) -> f64| run.iter().map(of).sum::<f64>();
    let failed = buckets.chunks(size).map(|run| {
        (run[run.len() - 1].time, total(run, |bucket| bucket.errors) / total(run, |bucket| bucket.count))
    });
    let slow = buckets.iter().map(|bucket| (bucket.time, bucket.p95_ms));
    let failing = began(&failed.collect::<Vec<_>>(), FAILURE_FLOOR).filter(|_| concern != Concern::Latency);
    strongest(
        failing
            .into_iter()
            .chain(began(&slow.collect::<Vec<_>>(), TIME_FLOOR_MS).filter(|_| concern != Concern::Errors)),
    )
}

pub fn onset_in_measure(measure: &Measure, alert: Timestamp) -> Option<Onset> {
    let points = relative(measure.points.iter(), alert);
    strongest(began(&signed(points, measure.worse == Direction::Lower), 0.0))
}

/// `series` are the subject's own.
pub fn onset_in_series(series: &[MetricSeries], alert: Timestamp, catalog: &Catalog) -> Option<Onset> {
    strongest(series.iter().filter_map(|series| {
        let meaning =
            catalog.metric(&series.name).meaning(&labels(series), series.statistic, EntityKind::Service);
        let falls = match meaning.role {
            Role::Latency | Role::Errors | Role::Backlog | Role::Unknown => false,
            Role::Success | Role::Up => true,
            _ => return None,
        };
        began(&signed(relative(series.points.iter(), alert), falls), 0.0)
    }))
}

/// Measured from its best reading, where it is one that falls.
fn signed(mut points: Vec<(f64, f64)>, falls: bool) -> Vec<(f64, f64)> {
    if falls {
        let best = points.iter().map(|(_, value)| *value).fold(f64::MIN, f64::max);
        points.iter_mut().for_each(|(_, value)| *value = best - *value);
    }
    points
}

/// The onset, and the strength of the change.
fn began(points: &[(f64, f64)], floor: f64) -> Option<(Onset, f64)> {
    let level = episode(points, floor).filter(|level| level.strength >= MIN_STRENGTH)?;
    Some((Onset::of_level(points, &level), level.strength))
}

fn strongest(onsets: impl IntoIterator<Item = (Onset, f64)>) -> Option<Onset> {
    onsets.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(onset, _)| onset)
}
