//! Turns a mechanism into injections: picks its target and draws its strength.

use super::{Fault, Mechanism};
use crate::generate::{
    Scenario,
    failure::{EXCEPTIONS, Failure},
    injection::{Change, Effect, Injection, Reaction, Target},
    names,
    random::Random,
    system::{Component, Endpoint, Role, System},
};

/// A target gets at least this many calls between the onset and the end, or the fault could hardly show.
const MIN_CALLS: f64 = 8.0;

struct Planner<'a> {
    scenario: &'a Scenario,
    system: &'a System,
    random: &'a mut Random,
    component: usize,
    /// Copied for each instance of the component.
    injection: Injection,
}

/// `None` if the system has no fit target.
pub fn plan(
    mechanism: Mechanism,
    scenario: &Scenario,
    random: &mut Random,
) -> Option<(Fault, Vec<Injection>)> {
    use Mechanism::*;
    let Scenario { system, timeline, .. } = scenario;
    let fits = |component: &Component| {
        let calls =
            |role| callees(system, component).any(|callee| system.components[callee.component].role == role);
        let has_code = matches!(component.role, Role::Service | Role::Worker);
        match mechanism {
            ProducerDeploy => calls(Role::Queue),
            PoolLeak => calls(Role::Database),
            BadInstance => has_code && component.instances.len() > 1,
            RepeatedCalls | RetryStorm | WrongCredentials => {
                has_code && callees(system, component).next().is_some()
            }
            NoisyTenant | WrongBody => component.role == Role::Service,
            _ => mechanism.needs().map_or(has_code, |role| component.role == role),
        }
    };
    let requests = timeline.rate * (timeline.end - timeline.onset);
    let candidates = system.components.iter().enumerate();
    let (component, _) =
        random
            .choose(candidates.filter(|(_, each)| {
                !each.unrelated && each.visits() * requests >= MIN_CALLS && fits(each)
            }))?;
    // A second fault begins a little after the first.
    let lag = scenario.faults.len() as f64 * random.between(0.0, 0.4) * (timeline.fired - timeline.onset);
    plan_at(mechanism, component, timeline.onset + lag, scenario, random)
}

pub fn plan_at(
    mechanism: Mechanism,
    component: usize,
    start: f64,
    scenario: &Scenario,
    random: &mut Random,
) -> Option<(Fault, Vec<Injection>)> {
    let system = &scenario.system;
    let injection = Injection::new(Target::Traffic, Effect::Harmless, start);
    let mut planner = Planner { scenario, system, random, component, injection };
    let (entity, injections) = match mechanism {
        Mechanism::BadNode | Mechanism::BadZone | Mechanism::DiskFilling => planner.on_hosts(mechanism)?,
        _ => (system.components[component].name.clone(), planner.on_component(mechanism)?),
    };
    let is_hit = |instance: usize| {
        let targets = [Target::Instance(instance), Target::Host(system.instances[instance].host)];
        injections.iter().any(|each| targets.contains(&each.target))
    };
    let components =
        (0..system.components.len()).filter(|each| system.components[*each].instances.clone().any(is_hit));
    let Injection { effect, share, ramp, operation, change, .. } = &injections[0];
    let description = format!(
        "{mechanism:?} in {entity}: {effect:?}, share {share:.2}, ramp {ramp:.0} s, operation {operation:?}, change {change:?}"
    );
    Some((Fault { mechanism, entity, components: components.collect(), description }, injections))
}

fn callees<'a>(system: &'a System, component: &'a Component) -> impl Iterator<Item = Endpoint> + 'a {
    let steps = component.operations.iter().flat_map(|operation| &operation.steps);
    steps.map(|step| step.callee).filter(|callee| system.operation(*callee).visits > 0.0)
}

impl Planner<'_> {
    fn on_component(&mut self, mechanism: Mechanism) -> Option<Vec<Injection>> {
        use Mechanism::*;
        let component = &self.system.components[self.component];
        if self.random.chance(0.15) {
            self.injection.ramp = self.until_alert() * self.random.between(0.4, 1.5);
        }
        self.injection.change = match mechanism {
            BadDeploy | ProducerDeploy => Some(Change::Deploy),
            FeatureFlag => Some(Change::Flag(format!("{}-v2", names::noun(self.random)))),
            WrongCredentials => Some(Change::Restart),
            CpuLimit => self.random.chance(0.5).then_some(Change::Restart),
            WrongBody => self.random.chance(0.65).then_some(Change::Deploy),
            RepeatedCalls | RetryStorm | CrashLoop | MemoryLeak | PoolLeak | EarlyReturn
            | SwallowedException => self.random.chance(0.25).then_some(Change::Deploy),
            _ => None,
        };
        self.injection.effect = self.effect(mechanism)?;
        let mut instances = component.instances.clone();
        let is_canary = mechanism == BadDeploy && self.random.chance(0.25);
        if mechanism == BadInstance || is_canary {
            let one = self.random.choose(instances)?;
            instances = one..one + 1;
        }
        let rolls_out = matches!(self.injection.change, Some(Change::Deploy | Change::Restart));
        let pause = if rolls_out { self.until_alert() * self.random.between(0.0, 0.15) } else { 0.0 };
        let on = |(order, instance)| Injection {
            target: Target::Instance(instance),
            start: self.injection.start + order as f64 * pause,
            ..self.injection.clone()
        };
        let mut injections: Vec<_> = instances.enumerate().map(on).collect();
        if let Some(effect) = self.side_effect() {
            let twins: Vec<_> =
                injections.iter().map(|each| Injection { effect, change: None, ..each.clone() }).collect();
            injections.extend(twins);
        }
        if mechanism == NoisyTenant {
            let reaching = self.system.entries.iter().enumerate();
            let (entry, _) = self
                .random
                .choose(reaching.filter(|(_, (_, entry))| self.system.leads_to(*entry, self.component)))?;
            let effect = Effect::TenantSurge { extra: self.random.magnitude(0.3, 2.0), entry };
            injections.push(Injection::new(Target::Traffic, effect, self.injection.start));
        }
        Some(injections)
    }

    /// Filling memory or a disk's queue takes CPU too, and code that stops early gives an empty answer.
    fn side_effect(&mut self) -> Option<Effect> {
        let effect = match self.injection.effect {
            Effect::Memory(_) | Effect::DiskIo(_) => Effect::Cpu(self.random.magnitude(0.1, 1.2)),
            Effect::EarlyReturn { .. } => Effect::WrongBody(Reaction::SkipSteps),
            _ => return None,
        };
        self.random.chance(0.5).then_some(effect)
    }

    fn effect(&mut self, mechanism: Mechanism) -> Option<Effect> {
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
            CacheEmptied => Effect::Emptied,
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
            ConsumerSlow => {
                let slots = (component.concurrency * component.instances.len()) as f64;
                let between_messages = slots / (self.scenario.timeline.rate * component.visits());
                Effect::Delay(between_messages * self.random.magnitude(1.0, 4.0))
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
            BadNode | BadZone | DiskFilling => return None,
        })
    }

    fn on_hosts(&mut self, mechanism: Mechanism) -> Option<(String, Vec<Injection>)> {
        let System { hosts, instances, components, .. } = self.system;
        let host = instances[self.random.choose(components[self.component].instances.clone())?].host;
        let start = self.injection.start;
        if mechanism == Mechanism::DiskFilling {
            let effect = Effect::DiskFill(self.random.pick(&[0.93, 0.98, 1.0, 1.0]));
            let ramp = self.until_alert() * self.random.between(0.4, 1.0);
            return Some((
                hosts[host].name.clone(),
                vec![Injection { ramp, ..Injection::new(Target::Host(host), effect, start) }],
            ));
        }
        let by_zone = mechanism == Mechanism::BadZone;
        let place = |host: usize| if by_zone { &hosts[host].zone } else { &hosts[host].name };
        let inside: Vec<_> = (0..instances.len())
            .filter(|each| {
                place(instances[*each].host) == place(host)
                    && self.system.component_of(*each).role.is_instrumented()
            })
            .collect();
        // Otherwise the place cannot be told from one service, one host or the whole system.
        let differ = |key: fn(&System, usize) -> usize| {
            inside.iter().any(|each| key(self.system, *each) != key(self.system, inside[0]))
        };
        let is_distinct = differ(|system, each| system.instances[each].component)
            && (!by_zone || differ(|system, each| system.instances[each].host));
        let is_everything = (0..hosts.len()).all(|other| place(other) == place(host));
        let starved = !by_zone && self.scenario.setup.exporters && self.random.chance(0.6);
        let injections = if starved {
            vec![Injection::new(Target::Host(host), Effect::Cpu(self.random.magnitude(0.9, 3.0)), start)]
        } else if is_distinct && !is_everything {
            let inner =
                self.random.pick(&[Mechanism::NetworkDelay, Mechanism::PacketLoss, Mechanism::Stalls]);
            let effect = self.effect(inner)?;
            inside.iter().map(|each| Injection::new(Target::Instance(*each), effect, start)).collect()
        } else {
            return None;
        };
        Some((place(host).clone(), injections))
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

    fn until_alert(&self) -> f64 {
        self.scenario.timeline.fired - self.scenario.timeline.onset
    }
}
