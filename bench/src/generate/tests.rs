//! Faults spread by themselves. These look at the simulation, before any telemetry is written.

use super::{
    injection::{Effect, Target},
    simulation::Call,
    symptom::{self, Worse},
    *,
};

/// Systems with this fault and no decoys.
fn simulate(mechanism: Mechanism) -> impl Iterator<Item = (Scenario, History)> {
    (0..200).filter_map(move |seed| {
        let random = &mut Random::new(seed);
        let setup = Some(Setup::draw(random)).filter(|setup| !setup.has_metrics())?;
        let mut scenario = Scenario::draw(setup, &[], random)?;
        let (fault, injections) = fault::plan(mechanism, &scenario, random)?;
        (scenario.faults, scenario.injections) = (vec![fault], injections);
        let history = simulation::run(&scenario, random);
        Some((scenario, history))
    })
}

fn worse(component: usize, Scenario { timeline, .. }: &Scenario, history: &History) -> Worse {
    let calls = history.calls.iter().filter(|call| call.callee.component == component);
    Worse::of(calls.filter_map(Call::by_callee), timeline.onset, timeline.end)
}

#[test]
fn errors_reach_callers_and_nobody_else() {
    let mut callers_hurt = 0;
    for (scenario, history) in simulate(Mechanism::Errors) {
        let faulty = scenario.faults[0].components[0];
        for component in (0..scenario.system.components.len()).filter(|each| *each != faulty) {
            let fails = worse(component, &scenario, &history).errors;
            let depends = scenario.system.depends_on(component, faulty);
            let fails_anyway = |each: usize| {
                scenario.system.components[each].operations.iter().any(|each| each.failing > 0.0)
            };
            let is_flaky = (0..scenario.system.components.len())
                .any(|each| scenario.system.depends_on(component, each) && fails_anyway(each));
            assert!(!fails || depends || is_flaky, "{}", scenario.faults[0].description);
            callers_hurt += usize::from(fails && depends);
        }
    }
    assert!(callers_hurt >= 10, "{callers_hurt}");
}

#[test]
fn a_network_delay_is_outside_the_server_span() {
    let mut checked = 0;
    for (scenario, history) in simulate(Mechanism::NetworkDelay) {
        let injection = &scenario.injections[0];
        let Effect::NetworkDelay(delay) = injection.effect else { panic!("{injection:?}") };
        let calls =
            history.calls.iter().filter(|call| call.callee.component == scenario.faults[0].components[0]);
        for call in calls.filter(|call| {
            call.caller.is_some() && call.failure.is_none() && injection.strength(call.sent) == 1.0
        }) {
            assert!(call.answered - call.served.unwrap().end >= 0.9 * delay);
            checked += 1;
        }
    }
    assert!(checked > 100);
}

#[test]
fn a_stopped_consumer_leaves_a_backlog() {
    let backlogged = simulate(Mechanism::ConsumerStopped).map(|(scenario, history)| {
        let worker = scenario.faults[0].components[0];
        let queue = scenario.system.components.iter().position(|each| each.consumer == Some(worker)).unwrap();
        assert!(
            !history
                .calls
                .iter()
                .any(|call| call.callee.component == worker && call.sent > scenario.timeline.onset)
        );
        symptom::is_backlogged(queue, scenario.timeline.end, &scenario, &history)
    });
    assert!(backlogged.filter(|is| *is).count() >= 3);
}

#[test]
fn a_leak_ends_in_a_restart_of_that_service_alone() {
    let mut restarts = 0;
    for (scenario, history) in simulate(Mechanism::MemoryLeak) {
        for process in history.processes.iter().filter(|process| process.restarts > 0) {
            assert!(process.after_out_of_memory && process.started > scenario.timeline.onset);
            assert_eq!(scenario.system.component_of(process.instance).name, scenario.faults[0].entity);
            restarts += 1;
        }
    }
    assert!(restarts >= 5);
}

#[test]
fn users_in_a_closed_loop_send_less_when_they_wait() {
    let sent_after_onset = |think_time| -> usize {
        let count = |(mut scenario, _): (Scenario, History)| {
            scenario.timeline.think_time = think_time;
            let door = &scenario.system.components[scenario.system.front_door()];
            let delay = |each| {
                Injection::new(
                    Target::Instance(each),
                    Effect::Delay(20.0 * door.usual_time()),
                    scenario.timeline.onset,
                )
            };
            scenario.injections = door.instances.clone().map(delay).collect();
            let history = simulation::run(&scenario, &mut Random::new(1));
            history
                .calls
                .iter()
                .filter(|call| call.parent.is_none() && call.sent > scenario.timeline.onset)
                .count()
        };
        simulate(Mechanism::Slowdown).take(8).map(count).sum()
    };
    assert!(2 * sent_after_onset(Some(1.0)) < sent_after_onset(None));
}
