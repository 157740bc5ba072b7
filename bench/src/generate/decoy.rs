//! What else goes on in a system, broken or not, and must not be blamed.

use super::{
    Scenario,
    fault::{self, Mechanism},
    injection::{Change, Effect, Injection, Target},
    names,
    random::Random,
    system::Role,
};

pub fn plan(scenario: &Scenario, random: &mut Random) -> Vec<Injection> {
    let mut injections = bumps(scenario, random);
    let Scenario { timeline, .. } = scenario;
    let near_onset = |random: &mut Random| {
        let earliest = timeline.onset - 0.3 * (timeline.onset - timeline.traced_from);
        random.between(earliest, timeline.fired)
    };
    for (probability, change) in [
        (0.2, Change::Deploy),
        (0.05, Change::Restart),
        (0.1, Change::Flag(format!("{}-v2", names::noun(random)))),
    ] {
        if let Some(component) = bystander(scenario, false, random).filter(|_| random.chance(probability)) {
            let start = near_onset(random);
            injections.extend(scenario.system.components[component].instances.clone().map(|instance| {
                Injection {
                    change: Some(change.clone()),
                    ..Injection::new(Target::Instance(instance), Effect::Harmless, start)
                }
            }));
        }
    }
    if random.chance(0.15) {
        injections.push(Injection::new(
            Target::Traffic,
            Effect::Surge(random.between(0.4, 1.3)),
            near_onset(random),
        ));
    }
    if random.chance(0.15) {
        let host = Target::Host(random.count(0, scenario.system.hosts.len() - 1));
        injections.push(Injection::new(host, Effect::Cpu(random.magnitude(0.05, 0.3)), near_onset(random)));
    }
    if random.chance(0.12) {
        let healthy = timeline.onset - timeline.traced_from;
        let start = timeline.traced_from + healthy * random.between(0.2, 0.55);
        let end = start + healthy * random.between(0.08, 0.25);
        let earlier = incident(scenario, false, start, random).into_iter().flatten();
        injections.extend(earlier.map(|injection| Injection { end: Some(end), ramp: 0.0, ..injection }));
    }
    if random.chance(0.5) {
        let start = if random.chance(0.3) { 0.0 } else { near_onset(random) };
        injections.extend(incident(scenario, true, start, random).into_iter().flatten());
    }
    injections
}

/// Short rises in CPU, memory, latency and traffic, which come at any time: compaction, a cron job, a crawler.
fn bumps(scenario: &Scenario, random: &mut Random) -> Vec<Injection> {
    let Scenario { system, timeline, .. } = scenario;
    let expected = system.noise * (2.0 + 0.35 * system.instances.len() as f64);
    let bump = |_| {
        let instance = random.count(0, system.instances.len() - 1);
        let (at, traits) = (Target::Instance(instance), &system.component_of(instance).traits);
        let options = [
            (5.0, (at, Effect::Cpu(random.magnitude(0.02, 0.4)))),
            (3.0, (at, Effect::Memory((1.0 - traits.memory) * random.magnitude(0.02, 0.4)))),
            (1.0, (at, Effect::DiskIo(random.magnitude(0.005, 0.15)))),
            (2.0, (at, Effect::Work(random.magnitude(1.2, 2.5)))),
            (0.7, (Target::Host(system.instances[instance].host), Effect::Cpu(random.magnitude(0.05, 0.4)))),
            (0.5, (Target::Traffic, Effect::Surge(random.magnitude(0.2, 1.0)))),
        ];
        let (target, effect) = random.weighted(&options);
        let start = random.between(0.0, timeline.end);
        let stays = matches!(effect, Effect::Memory(_)) && random.chance(0.5);
        let end = (!stays).then(|| start + timeline.end * random.magnitude(0.005, 0.08));
        Injection { end, ..Injection::new(target, effect, start) }
    };
    (0..expected as usize).map(bump).collect()
}

fn incident(scenario: &Scenario, unrelated: bool, start: f64, random: &mut Random) -> Option<Vec<Injection>> {
    let component = bystander(scenario, unrelated, random)?;
    let mechanism =
        random.pick(&[Mechanism::Errors, Mechanism::Slowdown, Mechanism::BadDeploy, Mechanism::CpuHog]);
    Some(fault::plan_at(mechanism, component, start, scenario, random)?.1)
}

fn bystander(scenario: &Scenario, unrelated: bool, random: &mut Random) -> Option<usize> {
    let is_bystander = |index: &usize| {
        let component = &scenario.system.components[*index];
        let is_faulty = scenario.faults.iter().any(|fault| fault.entity == component.name);
        component.role == Role::Service && component.unrelated == unrelated && !is_faulty
    };
    random.choose((0..scenario.system.components.len()).filter(is_bystander))
}
