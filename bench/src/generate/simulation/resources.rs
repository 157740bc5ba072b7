//! CPU, memory and pools. Capacity is sized to the usual load, so a little traffic behaves as much would.

use super::{History, HostUsage, Simulation, Usage};
use crate::generate::{
    injection::{Effect, Target},
    system::Role,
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
            *usage =
                HostUsage { cpu: 0.02 + sum.cpu * share, memory: 0.1 + sum.memory * share, disk_filled: 0.0 };
        }
        for injection in &self.scenario.injections {
            match (injection.target, injection.effect) {
                (Target::Host(host), Effect::Cpu(cpu)) => {
                    self.hosts[host].cpu += cpu * injection.strength(now)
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
        let (component, tick) = (self.system.component_of(instance), timeline.tick());
        let traits = &component.traits;
        let up = self.outage(instance, now).is_none();
        let started = self.history.processes[self.states[instance].process_at(now, &self.history)].started;
        let (mut cpu, mut limit, mut memory, mut leaked, mut client_leaked, mut locked_for) =
            (0.0, 1.0, traits.memory, 0.0, 0.0, 0.0);
        for injection in self.injections[instance].iter().filter(|each| each.is_active(now)) {
            let strength = injection.strength(now);
            match injection.effect {
                Effect::Cpu(extra) => cpu += extra * strength,
                Effect::CpuLimit(factor) => limit = factor,
                Effect::Memory(extra) if injection.start >= started => memory += extra * strength,
                Effect::MemoryLeak(growth) => memory += growth * (now - injection.start.max(started)),
                Effect::PoolLeak(share) => leaked = share * strength,
                Effect::ClientPoolLeak => client_leaked = strength,
                Effect::Lock { .. } => locked_for = now - injection.start,
                _ => {}
            }
        }

        let state = &mut self.states[instance];
        let expected = timeline.rate * component.visits() * tick / component.instances.len() as f64;
        // A component that is seldom called is mostly idle, and one call does not make it busy.
        let weight = (expected * timeline.ticks_per_step as f64 / SMOOTHING_CALLS).sqrt().min(1.0);
        let load = if now > 0.0 && expected > 0.0 { state.work / expected } else { 1.0 };
        let smoothing = (expected / SMOOTHING_CALLS).min(1.0);
        state.extra_load += smoothing * (load - 1.0 - state.extra_load);
        state.extra_occupancy +=
            smoothing * (state.held / expected.max(f64::EPSILON) - 1.0 - state.extra_occupancy);
        (state.work, state.held) = (0.0, 0.0);

        let cold = if now - started < 5.0 * WARM_UP { ((started - now) / WARM_UP).exp() } else { 0.0 };
        cpu += traits.idle_cpu * self.random.factor(0.12 * self.system.noise.sqrt()) + 0.3 * cold;
        let demand = (cpu + traits.busy_cpu * (1.0 + state.extra_load)) / limit;
        let host = if component.role == Role::Provider {
            0.0
        } else {
            self.hosts[self.system.instances[instance].host].cpu
        };
        state.drift = 0.95 * state.drift + 0.02 * self.system.noise.sqrt() * self.random.between(-1.0, 1.0);
        state.stretch =
            (1.0 + state.drift + 1.5 * cold + traits.cpu_bound * queueing(demand) + 0.3 * queueing(host))
                .max(0.5);
        state.throttled = ((demand - 0.6) / 0.8).clamp(0.0, 0.95);

        let occupancy = traits.pool * (1.0 + state.extra_occupancy);
        let utilisation = occupancy / (1.0 - leaked);
        let holding = component.usual_time() * (1.0 + state.extra_occupancy);
        let waits = component.role != Role::Database;
        state.pool_wait =
            if waits { (0.2 * holding * queueing(utilisation)).min(traits.timeout) } else { 0.0 };
        state.shedding = (1.0 - 1.0 / utilisation.max(1.0)) * if leaked > 0.0 { 1.0 } else { 0.3 };
        state.client_pool =
            USUAL_CLIENT_POOL * (1.0 + state.extra_load).min(3.0) * (1.0 - client_leaked) + client_leaked;

        // Garbage piles up and is collected, which draws a saw's teeth.
        let heap = if traits.gc_pause > 0.0 { 0.12 } else { 0.01 };
        state.garbage = (state.garbage + self.random.between(0.0, 0.06)) % 1.0;
        memory += traits.memory * (heap * state.garbage + 0.05 * occupancy.min(1.0) - 0.3 * cold);
        state.memory_pressure = ((memory - MEMORY_PRESSURE_FROM) * 4.0).max(0.0);
        state.stretch += 4.0 * state.memory_pressure;

        let used = if up {
            (cpu + traits.busy_cpu * weight * load + 0.3 * state.memory_pressure)
                .min(limit * self.random.between(0.96, 1.0))
        } else {
            0.0
        };
        state.usage = Usage {
            process: state.process_at(now, &self.history),
            up,
            cpu: state.usage.cpu + used,
            cpu_limit: limit,
            throttled: state.usage.throttled + state.throttled,
            memory: if up { memory.min(1.0) } else { 0.0 },
            pool: (occupancy + leaked).min(1.0),
            client_pool: state.client_pool,
            locked_for,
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
