//! CPU, memory and pools. Capacity is sized to the usual load, so a little traffic behaves as much would.

use std::mem;

use super::{History, HostUsage, Simulation, Usage, condition::Burden};
use crate::generate::{
    injection::{Effect, Target},
    system::{Component, Role},
};

/// Load is averaged over about this many calls, so that one slow call does not fill a pool.
const SMOOTHING_CALLS: f64 = 40.0;
/// Waiting grows as 1/(1 - utilisation) up to here; past it, the queue is bounded by shedding.
const MAX_UTILISATION: f64 = 0.95;
/// A new process is slow and busy for about this long.
const WARM_UP: f64 = 12.0;
/// Above this share of its memory limit, a process collects garbage ever more often.
const MEMORY_PRESSURE_FROM: f64 = 0.85;
/// Share of a host's CPU that its instances would use if all were at their limits.
const HOST_COMMITMENT: f64 = 0.8;
const USUAL_CLIENT_POOL: f64 = 0.15;

#[derive(Default)]
pub struct State {
    pub process: usize,
    pub previous_process: usize,
    pub down_from: f64,
    pub down_until: f64,
    /// For a worker, when each of its slots was last busy.
    pub slots: Vec<f64>,
    /// Own time is multiplied by this.
    pub stretch: f64,
    pub throttled: f64,
    pub memory_pressure: f64,
    pub pool_wait: f64,
    /// Share of calls that it turns away.
    pub shedding: f64,
    pub client_pool: f64,
    /// Of the current step. CPU and throttling are sums over its ticks.
    pub usage: Usage,
    /// In the last tick, in usual calls.
    work: f64,
    held: f64,
    /// Smoothed, as multiples of the usual, less one.
    extra_load: f64,
    extra_occupancy: f64,
    /// The logarithm of a slow wander in its speed.
    drift: f64,
    garbage: f64,
}

impl State {
    pub fn count(&mut self, work: f64, held: f64) {
        self.work += work;
        self.held += held;
        self.usage.served += 1.0;
    }

    /// The last tick's work, as a multiple of what is usual.
    fn take_load(&mut self, expected_calls: f64) -> f64 {
        let [load, held] =
            [&mut self.work, &mut self.held].map(|total| mem::take(total) / expected_calls.max(f64::EPSILON));
        let smoothing = (expected_calls / SMOOTHING_CALLS).min(1.0);
        self.extra_load += smoothing * (load - 1.0 - self.extra_load);
        self.extra_occupancy += smoothing * (held - 1.0 - self.extra_occupancy);
        load
    }

    /// Returns the share of its own pool that calls occupy, which by Little's law grows with their duration.
    fn update_pools(&mut self, component: &Component, burden: &Burden) -> f64 {
        let occupancy = component.traits.pool * (1.0 + self.extra_occupancy);
        let utilisation = occupancy / (1.0 - burden.pool);
        let holding = component.usual_time() * (1.0 + self.extra_occupancy);
        let waits = component.role != Role::Database;
        self.pool_wait =
            if waits { (0.2 * holding * queueing(utilisation)).min(component.traits.timeout) } else { 0.0 };
        self.shedding = (1.0 - 1.0 / utilisation.max(1.0)) * if burden.pool > 0.0 { 1.0 } else { 0.3 };
        let in_use = USUAL_CLIENT_POOL * (1.0 + self.extra_load).min(3.0);
        self.client_pool = in_use * (1.0 - burden.client_pool) + burden.client_pool;
        occupancy
    }

    pub fn process_at(&self, time: f64, history: &History) -> usize {
        if time >= history.processes[self.process].started { self.process } else { self.previous_process }
    }
}

impl Simulation<'_> {
    pub(super) fn update_resources(&mut self, now: f64) {
        let mut hosts = vec![(HostUsage::default(), 0.0_f64); self.hosts.len()];
        for (instance, placed) in self.system.instances.iter().enumerate() {
            let cpu = self.update_instance(instance, now);
            if self.system.component_of(instance).role != Role::Provider {
                let (host, count) = &mut hosts[placed.host];
                host.cpu += cpu;
                host.memory += self.states[instance].usage.memory;
                *count += 1.0;
            }
        }
        for (usage, (sum, count)) in self.hosts.iter_mut().zip(hosts) {
            let share = HOST_COMMITMENT / count.max(3.0);
            *usage = HostUsage {
                cpu: 0.02 + sum.cpu * share,
                memory: 0.1 + sum.memory * share,
                ..HostUsage::default()
            };
        }
        for injection in &self.scenario.injections {
            match (injection.target, injection.effect) {
                (Target::Host(host), Effect::Cpu(cpu)) => {
                    self.hosts[host].cpu += cpu * injection.strength(now);
                    self.hosts[host].batch_cpu += cpu * injection.strength(now);
                }
                (Target::Host(host), Effect::DiskFill(fill)) => {
                    self.hosts[host].disk_filled += fill * injection.strength(now)
                }
                _ => {}
            }
        }
    }

    /// Returns the CPU that it uses.
    fn update_instance(&mut self, instance: usize, now: f64) -> f64 {
        let timeline = &self.scenario.timeline;
        let (component, noise) = (self.system.component_of(instance), self.system.noise.sqrt());
        let (traits, up) = (&component.traits, self.outage(instance, now).is_none());
        let process = self.states[instance].process_at(now, &self.history);
        let started = self.history.processes[process].started;
        let burden = Burden::of(&self.injections[instance], started, now);
        let host_cpu = if component.role == Role::Provider {
            0.0
        } else {
            self.hosts[self.system.instances[instance].host].cpu
        };
        let (state, random) = (&mut self.states[instance], &mut *self.random);

        let expected =
            timeline.rate * component.visits() * timeline.tick() / component.instances.len() as f64;
        let load = if now > 0.0 { state.take_load(expected) } else { 1.0 };
        // A component that is seldom called is mostly idle, and one call does not make it busy.
        let busy = load * (expected * timeline.ticks_per_step as f64 / SMOOTHING_CALLS).sqrt().min(1.0);
        let cold = ((started - now) / WARM_UP).exp();
        let cpu = burden.cpu + traits.idle_cpu * random.factor(0.12 * noise) + 0.3 * cold;
        let demand = (cpu + traits.busy_cpu * (1.0 + state.extra_load)) / burden.cpu_limit;
        state.throttled = ((demand - 0.6) / 0.8).clamp(0.0, 0.95);
        let occupancy = state.update_pools(component, &burden);

        // Garbage piles up and is collected, which draws a saw's teeth.
        state.garbage = (state.garbage + random.between(0.0, 0.06)) % 1.0;
        let heap = if traits.gc_pause > 0.0 { 0.12 * state.garbage } else { 0.0 };
        let creep = traits.memory_creep * (now - started.max(0.0)) / timeline.end;
        let memory =
            burden.memory + traits.memory * (1.0 + heap + creep + 0.05 * occupancy.min(1.0) - 0.3 * cold);
        state.memory_pressure = ((memory - MEMORY_PRESSURE_FROM) * 4.0).max(0.0);

        state.drift = 0.95 * state.drift + 0.02 * noise * random.between(-1.0, 1.0);
        let contention =
            traits.cpu_bound * (queueing(demand) + 0.5 * queueing(burden.disk_io)) + 0.3 * queueing(host_cpu);
        state.stretch = (1.0 + state.drift + 1.5 * cold + contention + 4.0 * state.memory_pressure).max(0.5);

        let wanted = cpu + traits.busy_cpu * busy + 0.3 * state.memory_pressure;
        let used = if up { wanted.min(burden.cpu_limit * random.between(0.96, 1.0)) } else { 0.0 };
        state.usage = Usage {
            process,
            up,
            cpu: state.usage.cpu + used,
            cpu_limit: burden.cpu_limit,
            throttled: state.usage.throttled + state.throttled,
            memory: if up { memory.min(1.0) } else { 0.0 },
            disk_io: (burden.disk_io + traits.disk_io * random.factor(0.5)).min(1.0),
            pool: (occupancy + burden.pool).min(1.0),
            client_pool: state.client_pool,
            locked_for: burden.locked_for,
            ..state.usage
        };
        used
    }

    pub(super) fn sample(&mut self) {
        let ticks = self.scenario.timeline.ticks_per_step as f64;
        for (state, series) in self.states.iter_mut().zip(&mut self.history.usage) {
            let usage = state.usage;
            series.push(Usage { cpu: usage.cpu / ticks, throttled: usage.throttled / ticks, ..usage });
            state.usage = Usage { cpu: 0.0, throttled: 0.0, served: 0.0, made: 0.0, ..usage };
        }
        self.hosts.iter().zip(&mut self.history.hosts).for_each(|(usage, series)| series.push(*usage));
        self.queues
            .iter()
            .zip(&mut self.history.backlogs)
            .for_each(|(queue, series)| series.push(queue.len()));
    }
}

/// Waiting, in service times, with a few servers (after Sakasegawa's approximation). Overload adds in proportion.
fn queueing(utilisation: f64) -> f64 {
    let bounded = utilisation.min(MAX_UTILISATION);
    bounded.powi(3) / (1.0 - bounded) / 2.0 * utilisation.clamp(1.0, 5.0)
}
