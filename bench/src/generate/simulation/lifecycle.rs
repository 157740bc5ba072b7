//! Processes start, are replaced by deploys, crash, and are restarted.

use super::{Process, Simulation, resources::State};
use crate::generate::{
    injection::{Change, Effect},
    names,
    random::Random,
};

/// Kubernetes waits this long before a restart, twice as long the next time, and so on up to a limit.
const FIRST_BACKOFF: f64 = 10.0;
const MAX_BACKOFF: f64 = 300.0;

impl Simulation<'_> {
    pub(super) fn start_processes(&mut self) {
        for instance in 0..self.system.instances.len() {
            let age =
                if self.scenario.timeline.cold_start { 1.0 } else { self.random.magnitude(3600.0, 2e6) };
            let name = self.process_name(instance, 0);
            self.history.processes.push(Process {
                instance,
                name,
                release: 0,
                started: -age,
                restarts: 0,
                after_out_of_memory: false,
            });
            let mut state = State::default();
            (state.process, state.previous_process) = (instance, instance);
            state.slots = vec![0.0; self.system.component_of(instance).concurrency];
            self.states.push(state);
        }
    }

    pub(super) fn update_processes(&mut self, from: f64, to: f64) {
        for instance in 0..self.states.len() {
            for index in 0..self.injections[instance].len() {
                let injection = self.injections[instance][index];
                let Process { release, started, .. } = self.history.processes[self.states[instance].process];
                let (begins, ends) = (
                    (from..to).contains(&injection.start),
                    injection.end.filter(|end| (from..to).contains(end)),
                );
                match (&injection.change, ends) {
                    (Some(Change::Deploy), _) if begins => {
                        self.replace(instance, release + 1, injection.start)
                    }
                    (Some(Change::Restart), _) if begins => self.replace(instance, release, injection.start),
                    (Some(Change::Deploy), Some(end)) => {
                        self.replace(instance, release.saturating_sub(1), end)
                    }
                    _ => {}
                }
                if let Effect::Crash(lifetime) = injection.effect {
                    let dies = (started.max(injection.start) + lifetime).max(from);
                    if dies < to {
                        self.crash(instance, dies, false);
                    }
                }
            }
            if self.states[instance].usage.memory >= 1.0 && from >= self.states[instance].down_until {
                self.crash(instance, from, true);
            }
        }
    }

    fn replace(&mut self, instance: usize, release: usize, started: f64) {
        let name = self.process_name(instance, release);
        self.begin(Process { instance, name, release, started, restarts: 0, after_out_of_memory: false });
    }

    fn crash(&mut self, instance: usize, time: f64, after_out_of_memory: bool) {
        let state = &mut self.states[instance];
        let Process { name, release, restarts, .. } = &self.history.processes[state.process];
        let started = time + (FIRST_BACKOFF * 2.0_f64.powi(*restarts as i32)).min(MAX_BACKOFF);
        (state.down_from, state.down_until) = (time, started);
        self.begin(Process {
            instance,
            name: name.clone(),
            release: *release,
            started,
            restarts: restarts + 1,
            after_out_of_memory,
        });
    }

    fn begin(&mut self, process: Process) {
        let state = &mut self.states[process.instance];
        (state.previous_process, state.process) = (state.process, self.history.processes.len());
        self.history.processes.push(process);
    }

    fn process_name(&mut self, instance: usize, release: usize) -> String {
        let component = self.system.component_of(instance);
        if !self.scenario.setup.kubernetes || !component.role.is_instrumented() {
            return format!("{}-{}", component.name, instance - component.instances.start);
        }
        let template =
            self.scenario.timeline.epoch as u64 + (component.instances.start * 100 + release) as u64;
        let replica_set = names::suffix(9, &mut Random::new(template));
        format!("{}-{replica_set}-{}", component.name, names::suffix(5, self.random))
    }
}
