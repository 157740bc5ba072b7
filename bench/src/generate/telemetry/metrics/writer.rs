//! Gauges, cumulative counters and histograms as OTLP/JSON.

use crate::generate::{
    Scenario,
    simulation::Timing,
    telemetry::otlp::{Attributes, METRICS, append},
};

/// The semantic conventions' bounds for durations, in seconds.
const BOUNDS: [f64; 14] = [0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0];
const CUMULATIVE: &str = r#""aggregationTemporality":2,"#;

pub struct Writer<'a> {
    scenario: &'a Scenario,
    out: String,
    resource: Attributes,
    /// When the current resource's counters were zero.
    started: f64,
    metrics: Vec<String>,
}

/// A metric's name and unit.
pub type Metric<'a> = (&'a str, &'a str);

impl<'a> Writer<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self {
            scenario,
            out: String::new(),
            resource: Attributes::default(),
            started: 0.0,
            metrics: Vec::new(),
        }
    }

    /// The series that follow are of this resource.
    pub fn resource(&mut self, resource: Attributes, started: f64) {
        METRICS.write(&mut self.out, &self.resource, &self.metrics);
        self.metrics.clear();
        (self.resource, self.started) = (resource, started);
    }

    pub fn finish(&mut self) -> String {
        self.resource(Attributes::default(), 0.0);
        std::mem::take(&mut self.out)
    }

    pub fn gauge(&mut self, metric: Metric, labels: &Attributes, values: impl Iterator<Item = (usize, f64)>) {
        let points = values.map(|(step, value)| (step, number(value)));
        self.series(metric, r#""gauge":{"#, &labels.to_string(), points);
    }

    /// From what was added in each step.
    pub fn counter(
        &mut self,
        metric: Metric,
        labels: &Attributes,
        added: impl Iterator<Item = (usize, f64)>,
    ) {
        let mut added = added.peekable();
        // It has been counting since before the data begins.
        let earlier_steps = (-self.started / self.scenario.timeline.step).max(0.0).floor();
        let mut total = added.peek().map_or(0.0, |(_, first)| first * earlier_steps);
        let points = added.map(|(step, value)| {
            total += value;
            (step, number(total))
        });
        self.series(
            metric,
            &format!(r#""sum":{{{CUMULATIVE}"isMonotonic":true,"#),
            &self.cumulative(labels),
            points,
        );
    }

    /// Counts calls. As in a client library, the series begins with the first of them.
    pub fn count(&mut self, metric: Metric, labels: &Attributes, steps: &[usize], timings: &[Timing]) {
        let by_step = self.by_step(timings);
        let mut counted = 0;
        let added = steps.iter().map(|step| {
            let added = by_step[counted..=*step].iter().map(Vec::len).sum::<usize>();
            counted = step + 1;
            (*step, added as f64)
        });
        self.counter(metric, labels, added.skip_while(|(_, added)| *added == 0.0));
    }

    /// In seconds, or in milliseconds if the name or the unit says so.
    pub fn histogram(&mut self, metric: Metric, labels: &Attributes, steps: &[usize], timings: &[Timing]) {
        let scale = if metric.1 == "ms" || metric.0.ends_with("milliseconds") { 1000.0 } else { 1.0 };
        let bounds = BOUNDS.map(|bound| bound * scale);
        let (by_step, bounds_text) = (self.by_step(timings), format!("{bounds:?}"));
        let (mut counts, mut sum, mut counted) = ([0_u64; BOUNDS.len() + 1], 0.0, 0);
        let points = steps.iter().filter_map(|step| {
            for timing in by_step[counted..=*step].iter().flatten() {
                counts[BOUNDS.partition_point(|bound| *bound < timing.seconds)] += 1;
                sum += timing.seconds * scale;
            }
            counted = step + 1;
            let count: u64 = counts.iter().sum();
            let point = || format!(r#""count":"{count}","sum":{sum:.6},"bucketCounts":{counts:?},"explicitBounds":{bounds_text}"#);
            (count > 0).then(|| (*step, point()))
        });
        self.series(metric, &format!(r#""histogram":{{{CUMULATIVE}"#), &self.cumulative(labels), points);
    }

    /// The calls that ended in each step.
    pub fn by_step(&self, timings: &[Timing]) -> Vec<Vec<Timing>> {
        let timeline = &self.scenario.timeline;
        let mut steps = vec![Vec::new(); timeline.steps()];
        for timing in timings {
            if let Some(step) = steps.get_mut(timeline.step_at(timing.end)) {
                step.push(*timing);
            }
        }
        steps
    }

    fn cumulative(&self, labels: &Attributes) -> String {
        format!(r#"{labels},"startTimeUnixNano":"{}""#, self.scenario.timeline.nanos(self.started))
    }

    /// `common` is the fields that every point has.
    fn series(
        &mut self,
        (name, unit): Metric,
        kind: &str,
        common: &str,
        points: impl Iterator<Item = (usize, String)>,
    ) {
        let Scenario { setup, timeline, .. } = self.scenario;
        let (name, unit) = (setup.metric_name(name), if setup.units { unit } else { "" });
        let mut metric = format!(r#"{{"name":"{name}","unit":"{unit}",{kind}"dataPoints":["#);
        for (step, value) in points {
            append!(
                metric,
                r#"{{{common},"timeUnixNano":"{}",{value}}},"#,
                timeline.nanos(timeline.time_of(step))
            );
        }
        if metric.pop() == Some(',') {
            self.metrics.push(metric + "]}}");
        }
    }
}

fn number(value: f64) -> String {
    format!(r#""asDouble":{}"#, (value * 1e6).round() / 1e6)
}

/// As Prometheus estimates it: linear within the bucket, and never past the last bound. Needs a call.
pub fn bucket_quantile(sorted: &[Timing], quantile: f64) -> f64 {
    let rank = sorted.len() as f64 * quantile;
    let bucket = BOUNDS.partition_point(|bound| *bound < sorted[rank as usize].seconds);
    let low = bucket.checked_sub(1).map_or(0.0, |below| BOUNDS[below]);
    let Some(high) = BOUNDS.get(bucket) else { return low };
    let [under, through] =
        [low, *high].map(|bound| sorted.partition_point(|call| call.seconds <= bound) as f64);
    low + (high - low) * (rank - under) / (through - under)
}
