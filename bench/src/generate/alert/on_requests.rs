//! Rules on a service's errors and latency, and vague ones.

use super::{Measure, Rule, promql};
use crate::generate::{
    Scenario,
    fault::Mechanism,
    random::Random,
    simulation::History,
    symptom::{self, Worse},
    system::{Component, Role},
};

/// How often a fault that leaves the front door's measures alone still gets a vague alert there, as when a
/// user complains or a synthetic check fails.
const REPORTED_ANYWAY: f64 = 0.3;
/// Inner services whose measures are looked at.
const INNER_TRIES: usize = 3;

/// With their weights. `None` if a case that was meant to be healthy is not.
pub fn rules(scenario: &Scenario, history: &History, random: &mut Random) -> Option<Vec<(f64, Rule)>> {
    let Scenario { system, timeline, faults, .. } = scenario;
    let worse = |component: usize, until: f64| {
        let calls = history.calls.iter().filter(|call| call.callee.component == component);
        Worse::of(calls.filter_map(|call| call.by_callee()), timeline.onset, until)
    };
    let front = system.front_door();
    let Some(fault) = faults.first() else {
        let inner = random
            .choose((0..system.components.len()).filter(|each| has_rules(&system.components[*each])))?;
        let subject = random.weighted(&[(3.0, front), (1.0, inner)]);
        let measure = random.pick(&[Measure::Errors, Measure::Latency, Measure::Unstated]);
        let is_calm = [front, subject].iter().all(|each| !worse(*each, timeline.end).any());
        return is_calm.then(|| vec![(12.0, rule(measure, subject, scenario, history, random))]);
    };

    // Of two faults, each must be a cause of the alert.
    let depends = |subject: usize| {
        faults.iter().all(|fault| fault.components.iter().any(|faulty| system.depends_on(subject, *faulty)))
    };
    let mut rules = Vec::new();
    let mut add = |weight, subject, worse: Worse, random: &mut Random| {
        for (fires, measure) in [(worse.errors, Measure::Errors), (worse.latency, Measure::Latency)] {
            rules.extend(fires.then(|| (weight, rule(measure, subject, scenario, history, random))));
        }
    };
    let at_front = if depends(front) { worse(front, timeline.fired) } else { Worse::default() };
    add(5.0, front, at_front, random);
    let inner = (0..system.components.len()).filter(|each| {
        let component = &system.components[*each];
        let consumes = faults.len() == 1
            && fault.mechanism == Mechanism::ProducerDeploy
            && component.role == Role::Worker;
        *each != front && has_rules(component) && (consumes || depends(*each))
    });
    let inner: Vec<_> = inner.collect();
    let mut subjects = (0..INNER_TRIES).filter_map(|_| random.choose(&inner)).collect::<Vec<_>>().into_iter();
    if let Some((subject, worse)) =
        subjects.find_map(|each| Some((*each, worse(*each, timeline.fired))).filter(|(_, worse)| worse.any()))
    {
        add(1.5, subject, worse, random);
    }

    for (queue, component) in system.components.iter().enumerate() {
        let worker = component.consumer.filter(|worker| depends(*worker));
        if let Some(worker) =
            worker.filter(|_| symptom::is_backlogged(queue, timeline.fired, scenario, history))
        {
            rules.push((1.5, rule(Measure::Unstated, worker, scenario, history, random)));
        }
    }
    let is_reported = match fault.mechanism {
        Mechanism::CpuHog | Mechanism::EarlyReturn | Mechanism::SwallowedException | Mechanism::WrongBody => {
            true
        }
        Mechanism::DiskFilling | Mechanism::ProducerDeploy | Mechanism::ProducerSurge => false,
        _ => random.chance(REPORTED_ANYWAY),
    };
    if depends(front) && (at_front.any() || is_reported) {
        rules.push((4.0, rule(Measure::Unstated, front, scenario, history, random)));
    }
    Some(rules)
}

fn has_rules(component: &Component) -> bool {
    matches!(component.role, Role::Service | Role::Worker) && !component.unrelated
}

fn rule(
    measure: Measure,
    subject: usize,
    scenario: &Scenario,
    history: &History,
    random: &mut Random,
) -> Rule {
    let system = &scenario.system;
    let component = &system.components[subject];
    let (name, summary) = match measure {
        Measure::Errors => {
            (random.pick(&["HighErrorRate", "TooMany5xx", "AvailabilityBurn"]), "Too many requests fail")
        }
        Measure::Latency => {
            (random.pick(&["HighLatency", "SlowResponses", "LatencyP99High"]), "Requests are slow")
        }
        Measure::Unstated => {
            (random.pick(&["ServiceDegraded", "SLOBreach"]), "The service is not meeting its objective")
        }
    };
    // An alert that names nothing is about all that the backend holds.
    let is_everything =
        subject == system.front_door() && system.components.iter().all(|each| !each.unrelated);
    if is_everything && random.chance(0.17) {
        return Rule { name, labels: Vec::new(), summary: summary.into(), expression: None };
    }
    let (key, expression) = match promql::expression(measure, subject, scenario, history)
        .filter(|_| random.chance(0.8))
    {
        Some((key, expression)) => (key, Some(expression)),
        None => {
            (random.weighted(&[(6.0, "service"), (2.0, "service_name"), (1.0, "job"), (1.0, "app")]), None)
        }
    };
    Rule { name, labels: vec![(key, component.name.clone())], summary: summary.into(), expression }
}
