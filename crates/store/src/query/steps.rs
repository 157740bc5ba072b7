//! From a series' samples to one value a step.

use inquest_core::Statistic;

use crate::{
    segment::{Bucket, Instrument, Point, Segment},
    time::{Extent, SECOND},
};

pub fn statistics(instrument: Instrument) -> &'static [Statistic] {
    match instrument {
        Instrument::Gauge => &[Statistic::Value],
        Instrument::Counter(_) => &[Statistic::Rate],
        Instrument::Histogram(_) | Instrument::Summary => &[Statistic::Rate, Statistic::Mean, Statistic::P95],
    }
}

#[derive(Clone, Copy)]
pub struct Reading<'a> {
    pub segment: &'a Segment,
    pub point: &'a Point,
}

impl<'a> Reading<'a> {
    /// In time order. A counter has one total at a time, and a repeated delta or gauge is a retry.
    pub fn sort(readings: &mut Vec<Self>, instrument: Instrument) {
        readings
            .sort_by(|a, b| a.point.time.cmp(&b.point.time).then(a.point.value.total_cmp(&b.point.value)));
        let cumulative = instrument.is_cumulative();
        readings
            .dedup_by(|b, a| a.point.time == b.point.time && (cumulative || a.point.value == b.point.value));
    }

    pub fn sum(self) -> Option<f64> {
        self.segment.distributions[self.point.distribution as usize].sum
    }

    pub fn buckets(self) -> &'a [Bucket] {
        self.segment.distributions[self.point.distribution as usize].buckets.of(&self.segment.buckets)
    }
}

/// What one series did in one step.
#[derive(Default)]
pub struct Step {
    /// Of its newest sample.
    time: i64,
    /// How long that sample came after the one before, or zero.
    interval: i64,
    /// The sum of a gauge's samples, or how much was counted.
    total: f64,
    /// What `total` is spread over: samples, or seconds.
    over: f64,
    sum: Option<f64>,
    p95: Option<f64>,
}

impl Step {
    fn value(&self, statistic: Statistic) -> Option<f64> {
        let value = match statistic {
            Statistic::Value | Statistic::Rate => self.total / self.over,
            Statistic::Mean => self.sum? / self.total,
            Statistic::P95 => self.p95.filter(|_| self.total > 0.0)?,
        };
        value.is_finite().then_some(value)
    }
}

pub struct Stepper {
    pub extent: Extent,
    pub step: i64,
    /// A counter that began after this was seen from its start, so its first sample is all increase.
    pub watched_since: i64,
}

impl Stepper {
    pub fn steps(&self, instrument: Instrument, mut readings: Vec<Reading<'_>>) -> Vec<Step> {
        Reading::sort(&mut readings, instrument);
        let mut next = readings.partition_point(|reading| reading.point.time < self.extent.start);
        let (mut steps, mut buckets) = (Vec::new(), Vec::new());
        for within in readings[next..].chunk_by(|a, b| a.point.time / self.step == b.point.time / self.step) {
            let mut step = Step::default();
            for &reading in within {
                let previous = next.checked_sub(1).map(|index| readings[index]);
                self.add(&mut step, &mut buckets, instrument, reading, previous);
                next += 1;
            }
            step.p95 = p95(&mut buckets);
            buckets.clear();
            steps.extend((step.over > 0.0).then_some(step));
        }
        steps
    }

    fn add(
        &self,
        step: &mut Step,
        buckets: &mut Vec<Bucket>,
        instrument: Instrument,
        reading: Reading<'_>,
        previous: Option<Reading<'_>>,
    ) {
        let point = reading.point;
        step.time = point.time;
        if instrument == Instrument::Gauge {
            step.interval = previous.map_or(0, |before| point.time - before.point.time);
            let samples = f64::from(point.samples());
            (step.total, step.over) = (step.total + point.value * samples, step.over + samples);
            return;
        }

        let start = point.valid_start();
        let restarted = |before: &Point| point.value < before.value || start > Some(before.time);
        // What to subtract, and when the rest began to accrue.
        let (base, since) = match previous {
            _ if !instrument.is_cumulative() => (None, start.or(previous.map(|before| before.point.time))),
            Some(before) if restarted(before.point) => (None, start.max(Some(before.point.time))),
            Some(before) => (Some(before), Some(before.point.time)),
            None => (None, start.filter(|start| *start >= self.watched_since)),
        };
        let Some(since) = since else { return };
        step.interval = point.time - since;
        step.over += step.interval as f64 / SECOND as f64;
        step.total += point.value - base.map_or(0.0, |base| base.point.value);
        if matches!(instrument, Instrument::Counter(_)) {
            return;
        }

        if let Some(sum) = reading.sum() {
            *step.sum.get_or_insert(0.0) += sum - base.and_then(Reading::sum).unwrap_or(0.0);
        }
        // A summary's percentile is already a recent one. An exponential histogram's buckets only
        // ever merge, so each earlier bucket lies within the first later one that reaches as high.
        let base = base.filter(|_| instrument != Instrument::Summary);
        let mut earlier = base.map_or(&[][..], Reading::buckets).iter().peekable();
        for mut bucket in reading.buckets().iter().copied() {
            while let Some(within) = earlier.next_if(|earlier| earlier.upper <= bucket.upper) {
                bucket.count -= within.count;
            }
            buckets.extend((bucket.count > 0.0).then_some(bucket));
        }
    }
}

/// Linear within its bucket, and the last bound if it lies past that, as in Prometheus's `histogram_quantile`.
fn p95(buckets: &mut [Bucket]) -> Option<f64> {
    buckets.sort_by(|a, b| a.upper.total_cmp(&b.upper));
    let count = |buckets: &[Bucket]| buckets.iter().map(|bucket| bucket.count).sum::<f64>();
    let mut rank = 0.95 * count(buckets);
    for same in buckets.chunk_by(|a, b| a.upper == b.upper) {
        let (Bucket { lower, upper, .. }, count) = (same[0], count(same));
        if rank <= count {
            return Some(if upper.is_finite() { lower + (upper - lower) * rank / count } else { lower });
        }
        rank -= count;
    }
    None
}

/// Adds up rates and averages the rest. Instances report at different moments, so each holds its value
/// until its next sample is due: otherwise a short step would show them in turn instead of together.
pub fn merge(members: &[Vec<Step>], statistic: Statistic, step: i64) -> Vec<(i64, f64)> {
    let mut times: Vec<_> = members.iter().flatten().map(|its| its.time).collect();
    times.sort_unstable();
    let mut merged: Vec<_> = times
        .chunk_by(|a, b| a / step == b / step)
        .map(|within| (within[within.len() - 1], 0.0, 0_u32))
        .collect();

    for member in members {
        for (index, its) in member.iter().enumerate() {
            let Some(value) = its.value(statistic) else { continue };
            let after = member.get(index + 1);
            let interval = after.filter(|_| its.interval == 0).unwrap_or(its).interval;
            let from = if index == 0 { its.time - (interval - 1).max(0) } else { its.time };
            // Timers drift, so a sample that is a little late still follows on.
            let due = its.time.saturating_add(interval);
            let until = after.map(|after| after.time).filter(|time| time - due < interval / 2).unwrap_or(due);
            let first = merged.partition_point(|(time, ..)| *time < from);
            for (time, total, count) in &mut merged[first..] {
                if *time >= until && *time / step != its.time / step {
                    break;
                }
                (*total, *count) = (*total + value, *count + 1);
            }
        }
    }
    let value =
        |total: f64, count: u32| if statistic == Statistic::Rate { total } else { total / f64::from(count) };
    let measured = merged.into_iter().filter(|(.., count)| *count > 0);
    measured
        .map(|(time, total, count)| (time / SECOND, value(total, count)))
        .filter(|(_, value)| value.is_finite())
        .collect()
}
