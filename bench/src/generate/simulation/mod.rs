//! Runs a scenario. Requests walk the call graph one by one; between them, at each tick, the work that they
//! did is turned into the contention that the next ones meet.

mod condition;
mod history;
mod lifecycle;
mod request;
mod resources;
mod steps;

use std::collections::VecDeque;

pub use self::history::{Call, History, HostUsage, Note, Process, Served, Timing, Usage};
use self::{history::Request, resources::State};
use super::{
    Scenario,
    injection::{Effect, Injection, Target},
    random::Random,
    system::{Endpoint, System},
};

const TENANTS: usize = 12;
/// The one whose traffic surges, if any does.
const NOISY_TENANT: usize = 7;
/// Each response moves the users' sense of the response time this far.
const RESPONSE_SMOOTHING: f64 = 0.1;
/// Stops a storm of retries or repeated calls from taking all the memory.
const MAX_CALLS: usize = 400_000;

struct Simulation<'a> {
    scenario: &'a Scenario,
    system: &'a System,
    random: &'a mut Random,
    history: History,
    /// By instance.
    injections: Vec<Vec<&'a Injection>>,
    states: Vec<State>,
    hosts: Vec<HostUsage>,
    /// By component.
    queues: Vec<VecDeque<Message>>,
    /// Lately, as a multiple of the usual.
    response_time: f64,
}

struct Message {
    publish: usize,
    at: f64,
    unreadable: bool,
}

pub fn run(scenario: &Scenario, random: &mut Random) -> History {
    let Scenario { system, timeline, .. } = scenario;
    let aimed_at = |instance| {
        scenario.injections.iter().filter(|each| each.target == Target::Instance(instance)).collect()
    };
    let mut simulation = Simulation {
        scenario,
        system,
        history: History::new(system),
        injections: (0..system.instances.len()).map(aimed_at).collect(),
        states: Vec::new(),
        hosts: system.hosts.iter().map(|_| HostUsage::default()).collect(),
        queues: system.components.iter().map(|_| VecDeque::new()).collect(),
        response_time: 1.0,
        random,
    };
    simulation.start_processes();
    let tick = timeline.tick();
    for index in 0..(timeline.end / tick).ceil() as usize {
        let (from, to) = (index as f64 * tick, (index + 1) as f64 * tick);
        simulation.update_processes(from, to);
        simulation.update_resources(from);
        simulation.send_requests(from, to.min(timeline.end));
        simulation.drain_queues(to);
        if (index + 1).is_multiple_of(timeline.ticks_per_step) && to <= timeline.end {
            simulation.sample();
        }
    }
    simulation.history
}

impl Simulation<'_> {
    fn send_requests(&mut self, from: f64, to: f64) {
        let Scenario { timeline, injections, .. } = self.scenario;
        // In a closed loop, users who wait longer send less.
        let pace = timeline
            .think_time
            .map_or(1.0, |think| ((think + 1.0) / (think + self.response_time)).clamp(0.1, 1.3));
        let usual = timeline.rate_at(from) * pace;
        let (mut rate, mut tenants) = (usual, None);
        for injection in
            injections.iter().filter(|each| each.target == Target::Traffic && each.is_active(from))
        {
            match injection.effect {
                Effect::Surge(extra) => rate += usual * extra,
                Effect::TenantSurge { extra, entry } => {
                    tenants = Some((usual * extra, self.system.entries[entry].1))
                }
                _ => {}
            }
        }
        // Every instance has the injection, and the first stands for all.
        let batch = injections.iter().find_map(|each| match each.effect {
            Effect::Batch { rate, endpoint } if each.is_active(from) => Some((rate, endpoint)),
            _ => None,
        });
        let tenants = tenants.map(|(extra, entry)| (extra, entry, NOISY_TENANT));
        let tenants =
            tenants.or(batch.map(|(rate, endpoint)| (rate, endpoint, self.random.count(0, TENANTS - 1))));
        let extra = tenants.map_or(0.0, |(extra, ..)| extra);
        let mut time = from + self.random.exponential(1.0 / (rate + extra));
        while time < to && self.history.calls.len() < MAX_CALLS {
            let (entry, tenant) = match tenants {
                Some((_, entry, tenant)) if self.random.chance(extra / (rate + extra)) => (entry, tenant),
                _ => (self.random.weighted(&self.system.entries), self.random.count(0, TENANTS - 1)),
            };
            self.send_request(entry, tenant, time);
            time += self.random.exponential(1.0 / (rate + extra));
        }
    }

    fn send_request(&mut self, entry: Endpoint, tenant: usize, time: f64) {
        let timeline = &self.scenario.timeline;
        let traced = time >= timeline.traced_from && self.random.chance(timeline.sampling);
        self.history.requests.push(Request { tenant, traced, luck: self.random.unit() });
        let answered = self.call_from_user(self.history.requests.len() - 1, entry, time);
        if !self.system.components[entry.component].unrelated {
            let relative = (answered - time)
                / (self.system.operation(entry).usual_time + 2.0 * self.system.network_latency);
            self.response_time += RESPONSE_SMOOTHING * (relative - self.response_time);
        }
    }

    fn drain_queues(&mut self, until: f64) {
        for (queue, component) in self.system.components.iter().enumerate() {
            let Some(worker) = component.consumer else { continue };
            while let Some(message) = self.queues[queue].front() {
                let Some((instance, slot, free)) = self.first_free_slot(worker, message.at) else { break };
                if free >= until {
                    break;
                }
                let Some(message) = self.queues[queue].pop_front() else { break };
                self.states[instance].slots[slot] = self.consume(instance, &message, free);
            }
        }
    }

    /// The instance, its slot, and when that could take a message published at `published`.
    fn first_free_slot(&mut self, worker: usize, published: f64) -> Option<(usize, usize, f64)> {
        let mut first: Option<(usize, usize, f64)> = None;
        for instance in self.system.components[worker].instances.clone() {
            for (slot, idle_since) in self.states[instance].slots.iter().enumerate() {
                let free = idle_since.max(published).max(self.states[instance].down_until);
                let polled = free + self.random.exponential(self.system.network_latency * 3.0);
                if self.outage(instance, polled).is_none()
                    && first.is_none_or(|(.., soonest)| polled < soonest)
                {
                    first = Some((instance, slot, polled));
                }
            }
        }
        first
    }
}
