//! What each mechanism does, and how strongly.

use super::{
    Mechanism,
    plan::{Planner, callees, worker_calling},
};
use crate::generate::{
    failure::{EXCEPTIONS, Failure},
    injection::{Effect, Reaction},
    system::{Component, Endpoint, Role, Step},
};

/// The most requests that a batch adds, as a multiple of the usual.
const MAX_BATCH: f64 = 4.0;

impl Planner<'_> {
    pub(super) fn effect(&mut self, mechanism: Mechanism) -> Option<Effect> {
        use Mechanism::*;
        let component = &self.system.components[self.component];
        let (traits, until_alert) = (&component.traits, self.until_alert());
        Some(match mechanism {
            CpuHog => Effect::Cpu(self.random.magnitude(0.5, 3.0)),
            CpuLimit => Effect::CpuLimit((traits.idle_cpu + traits.busy_cpu) * self.random.between(0.3, 1.0)),
            DiskIoHog => Effect::DiskIo(self.random.between(0.4, 1.2)),
            MemoryLeak if self.random.chance(0.45) => {
                Effect::Memory((1.0 - traits.memory) * self.random.between(0.75, 0.95))
            }
            MemoryLeak => {
                Effect::MemoryLeak((1.0 - traits.memory) / (until_alert * self.random.magnitude(0.2, 1.2)))
            }
            CrashLoop => Effect::Crash(self.random.magnitude(1.0, 20.0)),
            Slowdown | DatabaseSlow | ProviderSlow => {
                self.narrow(0.4, 0.3);
                self.slowness()
            }
            Stalls => {
                let length = self.random.magnitude(0.2, 3.0);
                Effect::Stall { period: length / self.random.between(0.15, 0.8), length }
            }
            NetworkDelay => Effect::NetworkDelay(self.random.magnitude(0.02, 1.0)),
            PacketLoss => Effect::PacketLoss(self.random.magnitude(0.05, 0.5)),
            Errors => {
                self.narrow(0.6, 0.6);
                self.exception()
            }
            Killed | DatabaseDown | CacheDown | ConsumerStopped => {
                self.injection.ramp = 0.0;
                Effect::Down(self.random.weighted(&[(3.0, Failure::Refused), (1.0, Failure::Timeout)]))
            }
            WrongBody => {
                self.narrow(0.5, 0.3);
                Effect::WrongBody(self.random.pick(&[Reaction::Fail, Reaction::Fail, Reaction::SkipSteps]))
            }
            ProducerDeploy => Effect::WrongMessage,
            EarlyReturn | SwallowedException => {
                self.narrow(0.7, 0.1);
                Effect::EarlyReturn { logged: mechanism == SwallowedException && self.random.chance(0.6) }
            }
            BadDeploy | FeatureFlag => {
                let inner = self.random.weighted(&[(5.0, Errors), (4.0, Slowdown)]);
                self.effect(inner)?
            }
            BadInstance => {
                let inner = self.random.pick(&[Errors, Errors, Slowdown, Stalls, NetworkDelay]);
                self.effect(inner)?
            }
            DatabaseLock => {
                self.narrow(1.0, 0.0);
                Effect::Lock { patience: self.random.chance(0.5).then(|| self.random.magnitude(0.5, 5.0)) }
            }
            DatabaseConnections => Effect::PoolLeak(1.0 - traits.pool * self.random.between(0.05, 0.7)),
            CacheEmptied => Effect::Emptied { evicts: false },
            CacheEvicting => {
                self.injection.share = self.random.between(0.4, 0.9);
                Effect::Emptied { evicts: true }
            }
            DescriptorLeak => {
                self.injection.ramp = until_alert * self.random.between(0.0, 0.5);
                Effect::Fail(Failure::Descriptors)
            }
            WrongCredentials => Effect::WrongCredentials { callee: self.callee()?.component },
            ProviderFailing => {
                self.narrow(0.0, 0.4);
                match self.random.pick(&[
                    Failure::Unavailable,
                    Failure::RateLimited,
                    Failure::Certificate,
                    Failure::Timeout,
                ]) {
                    failure @ (Failure::Certificate | Failure::Timeout) => Effect::Down(failure),
                    failure => Effect::Fail(failure),
                }
            }
            ConsumerSlow => Effect::Delay(self.time_to_spare(component) * self.random.magnitude(1.0, 4.0)),
            ConsumerWaits => {
                let worker = worker_calling(self.system, self.component)?;
                Effect::Delay(self.time_to_spare(worker) * self.random.magnitude(1.0, 4.0))
            }
            ConsumerStuck => {
                self.injection.ramp = 0.0;
                Effect::Delay(self.scenario.timeline.end)
            }
            ProducerSurge => {
                let is_queue =
                    |step: &Step| self.system.components[step.callee.component].role == Role::Queue;
                let mut operations = component.operations.iter().enumerate();
                let (operation, step) = operations.find_map(|(index, each)| {
                    Some((index, each.steps.iter().find(|step| is_queue(step))?))
                })?;
                let worker =
                    &self.system.components[self.system.components[step.callee.component].consumer?];
                let capacity = (worker.concurrency * worker.instances.len()) as f64 / worker.usual_time();
                let rate = capacity * self.random.magnitude(1.2, 3.0) / step.chance;
                // A case must stay small.
                (rate < MAX_BATCH * self.scenario.timeline.rate).then_some(())?;
                Effect::Batch { rate, endpoint: Endpoint { component: self.component, operation } }
            }
            RepeatedCalls => {
                Effect::Repeat { callee: self.callee()?.component, times: self.random.count(5, 25) }
            }
            RetryStorm => {
                let callee = self.callee()?;
                let timeout = self.system.operation(callee).usual_time * self.random.between(0.5, 1.1);
                Effect::Impatience { callee: callee.component, timeout, retries: self.random.count(2, 5) }
            }
            PoolLeak => {
                self.injection.ramp = until_alert * self.random.between(0.1, 0.8);
                Effect::ClientPoolLeak
            }
            NoisyTenant => Effect::TenantWork(self.random.magnitude(5.0, 40.0)),
            BadNode | StarvedNode | BadZone | DiskFilling => return None,
        })
    }

    /// Filling memory or a disk's queue takes CPU too, and code that stops early gives an empty answer.
    pub(super) fn side_effect(&mut self) -> Option<Effect> {
        let effect = match self.injection.effect {
            Effect::Memory(_) | Effect::DiskIo(_) => Effect::Cpu(self.random.magnitude(0.1, 1.2)),
            Effect::EarlyReturn { .. } => Effect::WrongBody(Reaction::SkipSteps),
            _ => return None,
        };
        self.random.chance(0.5).then_some(effect)
    }

    /// With these probabilities, the fault touches only one operation, and only some requests.
    fn narrow(&mut self, one_operation: f64, some_requests: f64) {
        if self.random.chance(one_operation) {
            let operations = self.system.components[self.component].operations.iter().enumerate();
            let by_use: Vec<_> =
                operations.map(|(index, each)| (each.visits + f64::EPSILON, index)).collect();
            self.injection.operation = Some(self.random.weighted(&by_use));
        }
        if self.random.chance(some_requests) {
            self.injection.share = self.random.magnitude(0.08, 0.8);
        }
    }

    /// The longest that a worker can take over a message, and keep up.
    fn time_to_spare(&self, worker: &Component) -> f64 {
        (worker.concurrency * worker.instances.len()) as f64 / (self.scenario.timeline.rate * worker.visits())
    }

    fn slowness(&mut self) -> Effect {
        let usual = self.system.components[self.component].usual_time();
        match self.random.count(0, 2) {
            0 => Effect::Work(self.random.magnitude(2.5, 40.0)),
            1 => Effect::Delay(usual * self.random.magnitude(1.0, 30.0)),
            _ => Effect::Delay(self.random.magnitude(0.1, 3.0)),
        }
    }

    fn exception(&mut self) -> Effect {
        Effect::Fail(Failure::Exception(self.random.count(0, EXCEPTIONS.len() - 1)))
    }

    fn callee(&mut self) -> Option<Endpoint> {
        let callees = callees(self.system, &self.system.components[self.component]);
        self.random
            .choose(callees.filter(|callee| self.system.components[callee.component].role != Role::Queue))
    }
}
