//! How often each detector gives a clear finding in a window of pure noise. `--nocapture` prints the rates.

use std::collections::BTreeSet;

use inquest_analysis::{
    Exception, Logged, Observed, SampleKind, Telemetry,
    conventions::Business,
    detect::{self, Finding, Sign, Site, WARNING},
    stats::climb,
};
use inquest_catalog::Catalog;
use inquest_core::Subject;
use rand::{SeedableRng, rngs::StdRng};

use crate::{
    END, START, at, gauge,
    noise::{self, Noise, Source},
    nothing_observed,
};

const NOISES: [Noise; 3] = [Noise::Plain, Noise::HeavyTailed, Noise::Correlated];
const SERVICES: [&str; 3] = ["gate", "seats", "printer"];
const METRICS: [&str; 4] = ["request_latency_seconds", "process.cpu.utilization", "queue_depth", "m17"];
const WARNINGS: [&str; 3] = ["slow reply", "card declined", "retrying"];

/// Each detector, and the share of windows in which it may be wrong under each noise. Tests on spans take a
/// slow spell of a minute or two for a change, so their bounds under correlated noise are only a guard against worse.
const BOUNDS: [(&str, [f64; 3]); 10] = [
    ("errors", [0.03; 3]),
    ("latency", [0.03, 0.03, 0.8]),
    ("skipped steps", [0.03; 3]),
    ("repeated calls", [0.03, 0.05, 0.2]),
    ("silence", [0.03; 3]),
    ("queues", [0.03, 0.03, 0.2]),
    ("logs", [0.03, 0.03, 0.1]),
    ("metric steps", [0.03, 0.08, 0.08]),
    ("climbs", [0.03; 3]),
    ("changes", [0.03; 3]),
];

#[test]
fn detectors_seldom_fire_on_noise() {
    measure(40);
}

#[test]
fn the_same_detectors_fire_on_a_fault() {
    let expected =
        ["errors", "latency", "logs", "metric steps", "queues", "repeated calls", "silence", "skipped steps"];
    let fired: BTreeSet<_> = (0..5).flat_map(|seed| alarms(Noise::Faulty, seed)).collect();
    assert_eq!(fired, expected.into());
}

#[test]
#[ignore = "takes minutes; it gives the rates in the docs"]
fn detectors_seldom_fire_on_much_noise() {
    measure(500);
}

fn measure(windows: u64) {
    let alarms = NOISES.map(|noise| (0..windows).flat_map(|seed| alarms(noise, seed)).collect::<Vec<_>>());
    let mut exceeded = Vec::new();
    println!("| Detector, of {windows} windows | Plain | Heavy-tailed | Correlated |\n|---|--:|--:|--:|");
    for (detector, bounds) in BOUNDS {
        let counts =
            alarms.each_ref().map(|alarms| alarms.iter().filter(|alarm| **alarm == detector).count());
        let rates = counts.map(|count| count as f64 / windows as f64);
        println!("| {detector} | {} |", rates.map(|rate| format!("{:.1}%", 100.0 * rate)).join(" | "));
        exceeded
            .extend((0..NOISES.len()).filter(|at| rates[*at] > bounds[*at]).map(|at| (detector, NOISES[at])));
    }
    assert!(exceeded.is_empty(), "{exceeded:?}");
}

/// The detectors that fire in one window, each once.
fn alarms(noise: Noise, seed: u64) -> BTreeSet<&'static str> {
    let seeds = &mut StdRng::seed_from_u64(seed);
    let sample = noise::sample(noise, seeds);
    let (mut series, mut lines) = (Vec::new(), Vec::new());
    for service in SERVICES {
        for name in METRICS {
            let mut source = Source::new(noise, seeds);
            series.push(gauge(name, service, |time| 0.2 * source.factor(time)));
        }
        for body in WARNINGS {
            let mut source = Source::new(noise, seeds);
            let times = (START..END).filter(|time| source.happens(0.05, *time as f64));
            let exception = Exception::default();
            lines.extend(times.map(|time| Logged {
                time: at(time),
                service,
                severity: WARNING,
                body,
                exception,
            }));
        }
    }
    let (subject, catalog) = (Subject::default(), Catalog::built_in());
    let observed = Observed {
        samples: vec![(SampleKind::Ordinary, &sample)],
        series: series.iter().collect(),
        lines,
        ..nothing_observed(&subject)
    };
    let telemetry = Telemetry::new(observed, &catalog, &Business::default());

    let findings = detect::findings(&telemetry, None);
    let mut alarms: BTreeSet<_> =
        findings.iter().filter(|finding| finding.is_clear()).map(detector).collect();
    let mut climbs = telemetry.tracks.iter().filter_map(|track| climb(&track.points, 0.0));
    alarms.extend(climbs.any(|climb| climb.strength >= 1.0).then_some("climbs"));
    alarms.extend(detect::changes(&telemetry).first().map(|_| "changes"));
    alarms
}

fn detector(finding: &Finding) -> &'static str {
    match finding.sign {
        Sign::Latency { site: Site::Queue { .. }, .. } | Sign::Unconsumed { .. } => "queues",
        Sign::Errors { .. } => "errors",
        Sign::Latency { .. } => "latency",
        Sign::Missing { .. } => "skipped steps",
        Sign::Repeated { .. } => "repeated calls",
        Sign::Silent | Sign::LostTraffic => "silence",
        Sign::Log { .. } => "logs",
        Sign::Metric(_) => "metric steps",
    }
}
