//! Thins metric points to about one a step, so that a query at that step gives what it gave before.

use std::collections::BTreeSet;

use crate::{
    dictionary::Part,
    query::Reading,
    segment::{Bucket, Distribution, Instrument, Point, Run, Segment, Series},
};

/// A point of one of the source segments, and its series in the new one.
pub struct Sample {
    pub series: u32,
    pub source: u32,
    pub row: u32,
}

/// Gives the names of the metrics that lost points.
pub fn thin(
    mut samples: Vec<Sample>,
    sources: &[&Segment],
    step: i64,
    into: &mut Segment,
) -> BTreeSet<String> {
    samples.sort_unstable_by_key(|sample| (sample.series, sample.source, sample.row));
    let (mut readings, mut thinned) = (Vec::new(), BTreeSet::new());
    for samples in samples.chunk_by(|a, b| a.series == b.series) {
        readings.clear();
        readings.extend(samples.iter().map(|sample| {
            let segment = sources[sample.source as usize];
            Reading { segment, point: &segment.points[sample.row as usize] }
        }));
        let (series, before) = (samples[0].series, into.points.len());
        let Series { instrument, terms, .. } = into.series[series as usize];
        Writer { segment: into, series, instrument }.thin(&mut readings, step);
        if into.points.len() - before < readings.len() {
            thinned.insert(into.dictionary.part(terms.of(&into.terms), Part::Name).text().into_owned());
        }
    }
    thinned
}

struct Writer<'a> {
    segment: &'a mut Segment,
    series: u32,
    instrument: Instrument,
}

impl Writer<'_> {
    fn thin(&mut self, readings: &mut Vec<Reading<'_>>, step: i64) {
        if self.instrument.is_cumulative() {
            // Processes that share a series are told apart by their start.
            readings.sort_by_key(|reading| (reading.point.start, reading.point.time));
            for process in readings.chunk_by(|a, b| a.point.start == b.point.start) {
                self.totals(process, step);
            }
            return;
        }
        Reading::sort(readings, self.instrument);
        for within in readings.chunk_by(|a, b| a.point.time / step == b.point.time / step) {
            if self.instrument == Instrument::Gauge { self.mean(within) } else { self.sum(within) }
        }
    }

    /// Keeps the first total, the last of each step, and those on both sides of a restart.
    fn totals(&mut self, readings: &[Reading<'_>], step: i64) {
        for (index, reading) in readings.iter().enumerate() {
            let (point, previous) = (reading.point, index.checked_sub(1).map(|index| readings[index].point));
            let is_first = previous.is_none_or(|previous| point.value < previous.value);
            let is_last = readings.get(index + 1).is_none_or(|next| {
                next.point.value < point.value || next.point.time / step != point.time / step
            });
            if is_first || is_last {
                self.push(*point, &[*reading]);
            }
        }
    }

    fn mean(&mut self, readings: &[Reading<'_>]) {
        let (mut mean, mut samples) = (0.0, 0_u32);
        for Reading { point, .. } in readings {
            samples = samples.saturating_add(point.samples());
            mean += (point.value - mean) * (f64::from(point.samples()) / f64::from(samples));
        }
        self.push(Point { value: mean, distribution: samples, ..*readings[readings.len() - 1].point }, &[]);
    }

    /// Adds up deltas, and the times over which they were counted.
    fn sum(&mut self, readings: &[Reading<'_>]) {
        let last = *readings[readings.len() - 1].point;
        let points = || readings.iter().map(|reading| reading.point);
        let start =
            points().try_fold(last.time, |start, point| start.checked_sub(point.time - point.valid_start()?));
        let value = points().map(|point| point.value).sum();
        self.push(Point { value, start: start.unwrap_or(0).max(0), ..last }, readings);
    }

    /// The point's distribution is the sum of those of `readings`.
    fn push(&mut self, mut point: Point, readings: &[Reading<'_>]) {
        let Segment { points, distributions, buckets, .. } = &mut *self.segment;
        if self.instrument.has_distribution() {
            let mut added: Vec<Bucket> =
                readings.iter().flat_map(|reading| reading.buckets()).copied().collect();
            added.sort_by(|a, b| a.upper.total_cmp(&b.upper));
            added.dedup_by(|next, kept| {
                let is_same = next.upper == kept.upper;
                kept.count += if is_same { next.count } else { 0.0 };
                is_same
            });
            let first = buckets.len();
            buckets.extend(added);
            let sum = readings.iter().filter_map(|reading| reading.sum()).reduce(|a, b| a + b);
            point.distribution = distributions.len() as u32;
            distributions.push(Distribution { sum, buckets: Run::since(first, buckets) });
        }
        points.push(Point { series: self.series, ..point });
    }
}
