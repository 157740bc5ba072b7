//! Request metrics that arrive already summed up: quantiles, counts and failures for each step.

use std::{collections::BTreeMap, mem};

use super::writer::{Writer, bucket_quantile};
use crate::generate::{
    Scenario,
    random::Random,
    simulation::{Call, Timing},
    system::Role,
    telemetry::{Observer, otlp::Attributes},
};

/// How one system names and scales these gauges.
struct Style {
    latency: &'static str,
    /// The label that tells quantiles apart. Without one, each has a name of its own.
    quantile_label: Option<&'static str>,
    /// Each with its name. `None` is the mean.
    quantiles: &'static [(&'static str, Option<f64>)],
    milliseconds: bool,
    /// Quantiles are estimated from a histogram's buckets, and so jump between a few values.
    from_buckets: bool,
    traffic: &'static str,
    per_second: bool,
    failures: (&'static str, Failures),
    /// A step with no calls has zeros rather than no points.
    zero_filled: bool,
    /// The labels for the two ends of a call.
    ends: (&'static str, &'static str),
}

#[derive(Clone, Copy)]
enum Failures {
    PercentServed,
    ShareFailed,
    Count,
}

/// Every kind of component, under its own name.
pub fn cloud(observer: &Observer, writer: &mut Writer, random: &mut Random) {
    let system = &observer.scenario.system;
    let style = Style { from_buckets: false, per_second: false, zero_filled: false, ..Style::draw(random) };
    let measure = |call: &Call| {
        let is_instrumented = system.components[call.callee.component].role.is_instrumented();
        Some((call.callee.component, if is_instrumented { call.by_callee()? } else { call.by_caller() }))
    };
    for (component, timings) in observer.group(measure) {
        writer.resource(Attributes::of(&[("service.name", &system.components[component].name)]), 0.0);
        style.write(observer, writer, "", &Attributes::default(), &timings);
    }
    edges(observer, writer, &style);
}

/// Each process, and in some systems its outgoing calls too.
pub fn recorded(observer: &Observer, writer: &mut Writer, random: &mut Random) {
    let Scenario { system, setup, .. } = observer.scenario;
    let style = Style::draw(random);
    let served = |call: &Call| {
        let timing = if setup.sidecars { call.by_caller() } else { call.by_callee()? };
        (system.components[call.callee.component].role.is_instrumented()).then_some((call.process, timing))
    };
    let mut write = |style: &Style, prefix, by_process: BTreeMap<usize, Vec<Timing>>| {
        for (process, timings) in by_process {
            writer.resource(observer.resource(process), 0.0);
            let mut calls = writer.by_step(&timings);
            let steps = observer.life(process).map(|(step, _)| (step, mem::take(&mut calls[step])));
            style.write_steps(observer, writer, prefix, &Attributes::default(), steps.collect());
        }
    };
    write(&style, "", observer.group(served));
    if random.chance(0.4) {
        write(&style, "client_", observer.group(|call| Some((call.caller?, call.by_caller()))));
    }
    edges(observer, writer, &style);
}

fn edges(observer: &Observer, writer: &mut Writer, style: &Style) {
    let Observer { scenario: Scenario { system, setup, .. }, history, .. } = observer;
    let edge = |call: &Call| {
        let caller =
            system.instances[history.processes[call.caller.filter(|_| setup.edges)?].instance].component;
        let is_service = matches!(system.components[call.callee.component].role, Role::Service | Role::Proxy);
        (is_service || setup.is_cloud()).then(|| ((caller, call.callee.component), call.by_caller()))
    };
    let style = Style { quantiles: &style.quantiles[..1], ..*style };
    for ((caller, callee), timings) in observer.group(edge) {
        let [caller, callee] = [caller, callee].map(|each| system.components[each].name.as_str());
        writer.resource(Attributes::of(&[("service.name", caller)]), 0.0);
        style.write(
            observer,
            writer,
            "call_",
            &Attributes::of(&[(style.ends.0, caller), (style.ends.1, callee)]),
            &timings,
        );
    }
}

impl Style {
    fn draw(random: &mut Random) -> Self {
        Self {
            latency: random.pick(&[
                "response_time",
                "request_latency",
                "Duration",
                "TargetResponseTime",
                "rt",
            ]),
            quantile_label: random.pick(&[None, None, Some("quantile"), Some("stat")]),
            quantiles: random.pick(&[
                &[("p50", Some(0.5)), ("p90", Some(0.9))][..],
                &[("p90", Some(0.9)), ("p95", Some(0.95)), ("p99", Some(0.99))],
                &[("avg", None), ("p50", Some(0.5)), ("p90", Some(0.9)), ("p99", Some(0.99))],
                &[("avg", None)],
            ]),
            milliseconds: random.chance(0.5),
            from_buckets: random.chance(0.6),
            traffic: random.pick(&["request_count", "Invocations", "throughput", "qps", "load"]),
            per_second: random.chance(0.6),
            failures: random.pick(&[
                ("Availability", Failures::PercentServed),
                ("success_percent", Failures::PercentServed),
                ("error_ratio", Failures::ShareFailed),
                ("FaultRate", Failures::ShareFailed),
                ("5xx_count", Failures::Count),
            ]),
            zero_filled: random.chance(0.4),
            ends: random.pick(&[("source", "destination"), ("client", "server"), ("caller", "callee")]),
        }
    }

    fn write(
        &self,
        observer: &Observer,
        writer: &mut Writer,
        prefix: &str,
        labels: &Attributes,
        timings: &[Timing],
    ) {
        let steps = writer.by_step(timings).into_iter().enumerate().collect();
        self.write_steps(observer, writer, prefix, labels, steps);
    }

    fn write_steps(
        &self,
        observer: &Observer,
        writer: &mut Writer,
        prefix: &str,
        labels: &Attributes,
        mut steps: Vec<(usize, Vec<Timing>)>,
    ) {
        let Scenario { setup, timeline, .. } = observer.scenario;
        let window = observer.window();
        for last in (0..steps.len()).rev() {
            let (earlier, later) = steps.split_at_mut(last);
            later[0].1.extend(earlier.iter().rev().take(window - 1).flat_map(|(_, calls)| calls));
        }
        // The first windows are not full.
        steps.retain(|(step, _)| step + 1 >= window);
        let seconds = window as f64 * if self.per_second { timeline.step } else { 1.0 };
        let traffic = steps.iter().map(|(step, calls)| (*step, calls.len() as f64 / seconds));
        writer.gauge((&format!("{prefix}{}", self.traffic), ""), labels, traffic);

        steps.retain(|(_, calls)| self.zero_filled || !calls.is_empty());
        steps
            .iter_mut()
            .for_each(|(_, calls)| calls.sort_unstable_by(|a, b| a.seconds.total_cmp(&b.seconds)));
        let (unit, scale) = if self.milliseconds { ("ms", 1000.0) } else { ("s", 1.0) };
        for (statistic, quantile) in self.quantiles {
            let values = steps.iter().map(|(step, calls)| (*step, scale * self.statistic(calls, *quantile)));
            match self.quantile_label {
                Some(key) => writer.gauge(
                    (&format!("{prefix}{}", self.latency), unit),
                    &labels.with(key, statistic),
                    values,
                ),
                None => {
                    writer.gauge((&format!("{prefix}{}_{statistic}", self.latency), unit), labels, values)
                }
            }
        }
        let (name, form) = self.failures;
        let failures = steps.iter().filter(|_| setup.counts_failures).map(|(step, calls)| {
            let (failed, all) =
                (calls.iter().filter(|call| call.failed()).count() as f64, calls.len() as f64);
            let value = match form {
                Failures::PercentServed => 100.0 * (all - failed) / all.max(1.0),
                Failures::ShareFailed => failed / all.max(1.0),
                Failures::Count => failed,
            };
            (*step, value)
        });
        writer.gauge((&format!("{prefix}{name}"), ""), labels, failures);
    }

    fn statistic(&self, sorted: &[Timing], quantile: Option<f64>) -> f64 {
        let count = sorted.len() as f64;
        let Some(quantile) = quantile.filter(|_| !sorted.is_empty()) else {
            return sorted.iter().map(|call| call.seconds).sum::<f64>() / count.max(1.0);
        };
        if self.from_buckets {
            bucket_quantile(sorted, quantile)
        } else {
            sorted[(count * quantile) as usize].seconds
        }
    }
}
