//! What the injections on an instance mean for one call, and for its resources.

use super::{NOISY_TENANT, Simulation};
use crate::generate::{
    failure::Failure,
    injection::{Effect, Injection, Reaction},
};

/// The least that TCP waits before it sends a lost packet again. It doubles each time.
const RETRANSMIT_TIMEOUT: f64 = 0.2;
const MAX_RETRANSMITS: i32 = 6;
/// Packets that one side sends in a call.
const PACKETS: usize = 2;
/// How long a statement waits for a lock if nothing stops it.
const LOCK_WAIT: f64 = 40.0;

#[derive(Default)]
pub struct Condition {
    pub delay: f64,
    /// On top of the usual, as a multiple of it.
    pub extra_work: f64,
    pub failure: Option<Failure>,
    pub wrong_body: Option<Reaction>,
    /// Whether it logs why.
    pub early_return: Option<bool>,
    pub wrong_message: bool,
    pub emptied: bool,
    /// An effect on its calls to one callee.
    pub as_caller: Option<Effect>,
}

/// What is taken from an instance's resources, as shares of their limits.
#[derive(Default)]
pub struct Burden {
    pub cpu: f64,
    pub cpu_limit: f64,
    pub memory: f64,
    pub disk_io: f64,
    pub pool: f64,
    pub client_pool: f64,
    pub locked_for: f64,
}

impl Burden {
    /// Memory is given back when the process restarts, which it last did at `started`.
    pub fn of(injections: &[&Injection], started: f64, now: f64) -> Self {
        let mut burden = Self { cpu_limit: 1.0, ..Self::default() };
        for injection in injections.iter().filter(|each| each.is_active(now)) {
            let strength = injection.strength(now);
            match injection.effect {
                Effect::Cpu(extra) => burden.cpu += extra * strength,
                Effect::CpuLimit(factor) => burden.cpu_limit = factor,
                Effect::Memory(extra) if injection.start >= started => burden.memory += extra * strength,
                Effect::MemoryLeak(growth) => burden.memory += growth * (now - injection.start.max(started)),
                Effect::DiskIo(share) => burden.disk_io += share * strength,
                Effect::PoolLeak(share) => burden.pool = share * strength,
                Effect::ClientPoolLeak => burden.client_pool = strength,
                Effect::Lock { .. } => burden.locked_for = now - injection.start,
                _ => {}
            }
        }
        burden
    }
}

impl Simulation<'_> {
    pub(super) fn condition(
        &mut self,
        instance: usize,
        operation: usize,
        request: usize,
        time: f64,
    ) -> Condition {
        let mut condition = Condition::default();
        let request = &self.history.requests[request];
        for injection in &self.injections[instance] {
            let strength = injection.strength(time);
            if strength == 0.0
                || request.luck >= injection.share
                || injection.operation.is_some_and(|only| only != operation)
            {
                continue;
            }
            // What cannot be done by degrees ramps up by reaching more requests.
            let applies = request.luck < injection.share * strength;
            match injection.effect {
                Effect::Delay(delay) => condition.delay += delay * strength * self.random.factor(0.08),
                Effect::Work(factor) => condition.extra_work += (factor - 1.0) * strength,
                Effect::TenantWork(factor) if request.tenant == NOISY_TENANT => {
                    condition.extra_work += factor - 1.0
                }
                _ if !applies => {}
                Effect::Fail(failure) => condition.failure = Some(failure),
                Effect::WrongBody(reaction) => condition.wrong_body = Some(reaction),
                Effect::EarlyReturn { logged } => condition.early_return = Some(logged),
                Effect::WrongMessage => condition.wrong_message = true,
                Effect::Emptied { .. } => condition.emptied = true,
                Effect::Lock { patience } => {
                    condition.delay += patience.unwrap_or_else(|| LOCK_WAIT * self.random.unit());
                    condition.failure = patience.map(|_| Failure::LockTimeout);
                }
                effect @ (Effect::WrongCredentials { .. }
                | Effect::Repeat { .. }
                | Effect::Impatience { .. }) => {
                    condition.as_caller = Some(effect);
                }
                _ => {}
            }
        }
        condition
    }

    /// How a call to the instance fails, if nothing listens there.
    pub(super) fn outage(&self, instance: usize, time: f64) -> Option<Failure> {
        let state = &self.states[instance];
        if (state.down_from..state.down_until).contains(&time) {
            return Some(Failure::Refused);
        }
        self.injections[instance].iter().find_map(|injection| match injection.effect {
            Effect::Down(failure) if injection.is_active(time) => Some(failure),
            _ => None,
        })
    }

    /// When the instance next runs, if it is frozen at `time`.
    pub(super) fn resumed(&self, instance: usize, time: f64) -> f64 {
        let frozen_for = self.injections[instance].iter().map(|injection| match injection.effect {
            Effect::Stall { period, length } => {
                length * injection.strength(time) - (time - injection.start).abs() % period
            }
            _ => 0.0,
        });
        time + frozen_for.fold(0.0, f64::max)
    }

    /// How long what the instance sends takes to arrive.
    pub(super) fn transit(&mut self, sender: Option<usize>, time: f64) -> f64 {
        let mut transit = self.system.network_latency * self.random.factor(0.2);
        for injection in sender.iter().flat_map(|sender| &self.injections[*sender]) {
            match injection.effect {
                Effect::NetworkDelay(delay) => {
                    transit += delay * injection.strength(time) * self.random.between(0.9, 1.1)
                }
                Effect::PacketLoss(loss) => {
                    for _ in 0..PACKETS {
                        let lost = (0..MAX_RETRANSMITS)
                            .take_while(|_| self.random.chance(loss * injection.strength(time)));
                        transit +=
                            lost.map(|attempt| RETRANSMIT_TIMEOUT * 2.0_f64.powi(attempt)).sum::<f64>();
                    }
                }
                _ => {}
            }
        }
        transit
    }
}
