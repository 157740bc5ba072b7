//! What is kept of the segments that the caps remove, so that a baseline can still be measured:
//! counts of spans and logs by step and group, with their durations, and a metric point a step.

mod build;
mod counts;
mod file;
mod points;
mod tiers;

use std::{collections::BTreeSet, sync::Arc};

use inquest_core::Signal;

pub use self::{
    counts::{Bin, Cell, Counts, DurationRange},
    tiers::Rollups,
};
use crate::{
    segment::Segment,
    time::{Extent, Extents, HOUR, MINUTE, SECOND},
};

pub const SIGNALS: [Signal; 3] = [Signal::Spans, Signal::Logs, Signal::Metrics];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Step {
    #[default]
    Minute,
    FiveMinutes,
    Hour,
}

impl Step {
    pub fn nanos(self) -> i64 {
        match self {
            Self::Minute => MINUTE,
            Self::FiveMinutes => 5 * MINUTE,
            Self::Hour => HOUR,
        }
    }

    /// An alert's rule is evaluated every 30 seconds over its baseline.
    pub fn metric_nanos(self) -> i64 {
        if self == Self::Minute { 30 * SECOND } else { self.nanos() }
    }
}

#[derive(Default)]
pub struct Rollup {
    pub step: Step,
    /// Its spans and logs are groups: each has a resource, a kind, a status, a severity, a parent unless it is a root,
    /// and, if it is a span, a name. Its metric points are thinned.
    pub segment: Arc<Segment>,
    /// Of spans, and of logs.
    pub counts: [Counts; 2],
    /// The times of the rows that it stands for, by [`Signal`].
    pub times: [Extent; 3],
    /// The times of the rows that it had no room for, by [`Signal`].
    pub dropped: [Extents; 3],
    /// Some spans were counted without their name.
    pub lacks_names: bool,
    /// The names of the metrics that had more than a point a step. The others are kept whole.
    pub thinned: BTreeSet<String>,
}

impl Rollup {
    pub fn bytes(&self) -> usize {
        let names: usize = self.thinned.iter().map(|name| size_of::<String>() + name.len()).sum();
        size_of::<Self>() + self.segment.bytes() + self.count_bytes() + names
    }

    fn count_bytes(&self) -> usize {
        self.counts.iter().map(Counts::bytes).sum()
    }

    /// The cells of spans or logs that overlap `range`, each with the times that its records may have had.
    pub fn cells(&self, signal: Signal, range: Extent) -> impl Iterator<Item = (&Cell, Extent)> {
        let (times, step) = (self.times[signal as usize], self.step.nanos());
        let range = range.intersection(times);
        let cells = if range.is_empty() {
            &[]
        } else {
            self.counts[signal as usize].between(range.start / step, (range.end - 1) / step)
        };
        cells.iter().map(move |cell| (cell, cell.extent(step).intersection(times)))
    }

    /// The times of one signal's rows, or a little more.
    pub fn extents(&self, signal: Signal) -> Extents {
        let times = self.times[signal as usize];
        let mut extents = Extents::default();
        if signal == Signal::Metrics {
            let points = Extents::covering(self.segment.points.iter().map(|point| point.time));
            extents.add(points.iter().map(|its| its.widened(self.step.nanos(), 0).intersection(times)));
        } else {
            extents.add(self.cells(signal, times).map(|(_, extent)| extent));
        }
        extents
    }
}
