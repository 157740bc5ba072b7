//! When things happen, in seconds from the start of the data, and how much traffic there is.

use std::f64::consts::TAU;

use jiff::Timestamp;

use super::{random::Random, setup::Setup, system::System};

const DAY: f64 = 86_400.0;
/// Keeps a case's metrics to a few megabytes.
const MAX_INSTANCE_STEPS: f64 = 3000.0;
const MIN_STEPS_BEFORE: f64 = 8.0;
/// Resources are updated about this often in one case.
const TICKS: f64 = 300.0;
/// Bounds the time that one case takes.
const MAX_CALLS: f64 = 80_000.0;

pub struct Timeline {
    /// Unix seconds at the start of the data.
    pub epoch: i64,
    /// When the fault begins, or would in a healthy case.
    pub onset: f64,
    pub fired: f64,
    pub end: f64,
    /// Between two points of a metric.
    pub step: f64,
    pub ticks_per_step: usize,
    /// Traces and logs are often kept for less long than metrics.
    pub traced_from: f64,
    /// Share of traces that are kept.
    pub sampling: f64,
    /// Users' requests a second.
    pub rate: f64,
    /// In a closed loop, how long users pause between requests, in usual response times.
    pub think_time: Option<f64>,
    /// The data begins as the system starts.
    pub cold_start: bool,
    /// The traffic's daily cycle and a faster swell: amplitude, period and phase.
    waves: [(f64, f64, f64); 2],
}

impl Timeline {
    pub fn draw(setup: &Setup, system: &System, random: &mut Random) -> Self {
        let traced = setup.spans.is_some();
        let mut step = match (setup.is_cloud(), traced) {
            (true, _) => random.pick(&[60.0, 300.0, 300.0]),
            (false, true) => random.pick(&[5.0, 10.0, 15.0, 15.0, 30.0, 60.0, 60.0]),
            (false, false) => random.pick(&[1.0, 1.0, 5.0, 15.0, 15.0, 30.0, 60.0, 60.0]),
        };
        let (soonest, latest) = random.weighted(&[
            (1.0, (5.0, 20.0)),
            (6.0, (20.0, 180.0)),
            (2.0, (180.0, 900.0)),
            (1.0, (900.0, 3600.0)),
        ]);
        let mut delay = random.magnitude(soonest, latest);
        if !traced {
            delay = delay.max(step * random.between(1.0, 3.0));
        }
        let after = delay + random.sometimes(0.55, 20.0_f64.max(step), 300.0_f64.max(3.0 * step));
        let traced_before = (after * random.magnitude(0.8, 8.0)).max(60.0);
        let mut before = traced_before;
        if setup.has_metrics() {
            let steps =
                if traced { random.magnitude(MIN_STEPS_BEFORE, 30.0) } else { random.magnitude(12.0, 290.0) };
            before = before.max(step * steps).min(DAY);
        }
        let max_steps = (MAX_INSTANCE_STEPS / system.instances.len() as f64).clamp(20.0, 400.0);
        if (before + after) / step > max_steps {
            before =
                (max_steps * step - after).max(traced_before.min(2.0 * after)).max(MIN_STEPS_BEFORE * step);
            step = step.max(((before + after) / max_steps).floor());
        }
        // So that the fault falls anywhere between two points.
        before += step * random.unit();
        let end = before + after;
        let traced_from = if traced { (before - traced_before).max(0.0) } else { 0.0 };

        let traced_calls =
            if traced { random.magnitude(2000.0, 8000.0) } else { random.magnitude(20_000.0, MAX_CALLS) };
        let traced_rate = traced_calls / (end - traced_from);
        let sampling = if traced { random.pick(&[1.0, 1.0, 1.0, 0.5, 0.25, 0.1]) } else { 1.0 };
        let call_rate = (traced_rate / sampling).min(MAX_CALLS / end);
        Self {
            epoch: random.between(1.70e9, 1.76e9) as i64,
            onset: before,
            fired: before + delay,
            end,
            step,
            ticks_per_step: (TICKS * step / end).ceil() as usize,
            traced_from,
            sampling: (traced_rate / call_rate).min(1.0),
            rate: call_rate / system.calls_per_request(),
            think_time: random.chance(0.45).then(|| random.magnitude(0.5, 30.0)),
            cold_start: random.chance(0.12),
            waves: [
                (random.between(0.0, 0.5), DAY, random.unit()),
                (random.sometimes(0.6, 0.03, 0.3), end * random.magnitude(0.08, 1.0), random.unit()),
            ],
        }
    }

    pub fn tick(&self) -> f64 {
        self.step / self.ticks_per_step as f64
    }

    /// Points of a metric. Point `n` is taken at `time_of(n)`, and covers the step before it.
    pub fn steps(&self) -> usize {
        (self.end / self.step) as usize
    }

    pub fn time_of(&self, step: usize) -> f64 {
        (step + 1) as f64 * self.step
    }

    pub fn step_at(&self, time: f64) -> usize {
        (time / self.step) as usize
    }

    pub fn rate_at(&self, time: f64) -> f64 {
        let wave = |(amplitude, period, phase): &(f64, f64, f64)| {
            1.0 + amplitude * (TAU * (time / period + phase)).sin()
        };
        self.rate * self.waves.iter().map(wave).product::<f64>()
    }

    pub fn nanos(&self, time: f64) -> i64 {
        self.epoch * 1_000_000_000 + (time * 1e9) as i64
    }

    pub fn timestamp(&self, time: f64) -> Timestamp {
        Timestamp::from_millisecond(self.nanos(time) / 1_000_000).expect("the epoch is in this century")
    }
}
