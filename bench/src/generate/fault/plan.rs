//! Turns a mechanism into injections: picks its target, and when and how it begins.

use super::{Fault, Mechanism};
use crate::generate::{
    Scenario,
    injection::{Change, Effect, Injection, Target},
    names,
    random::Random,
    system::{Component, Endpoint, Role, System},
};

/// A target gets at least this many calls between the onset and the end, or the fault could hardly show.
const MIN_CALLS: f64 = 8.0;

pub struct Planner<'a> {
    pub scenario: &'a Scenario,
    pub system: &'a System,
    pub random: &'a mut Random,
    pub component: usize,
    /// Copied for each instance of the component.
    pub injection: Injection,
}

/// `None` if the system has no fit target.
pub fn plan(
    mechanism: Mechanism,
    scenario: &Scenario,
    random: &mut Random,
) -> Option<(Fault, Vec<Injection>)> {
    use Mechanism::*;
    let Scenario { system, timeline, .. } = scenario;
    let fits = |index: usize, component: &Component| {
        let calls =
            |role| callees(system, component).any(|callee| system.components[callee.component].role == role);
        let has_code = matches!(component.role, Role::Service | Role::Worker);
        match mechanism {
            ConsumerWaits => component.role != Role::Queue && worker_calling(system, index).is_some(),
            ProducerDeploy | ProducerSurge => calls(Role::Queue),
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
    let (component, _) = random.choose(candidates.filter(|(index, each)| {
        !each.unrelated && each.visits() * requests >= MIN_CALLS && fits(*index, each)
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
        Mechanism::BadNode | Mechanism::StarvedNode | Mechanism::BadZone | Mechanism::DiskFilling => {
            planner.on_hosts(mechanism)?
        }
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
    let program = match injections[0] {
        Injection { target: Target::Host(host), effect: Effect::Cpu(_), .. } if scenario.setup.processes => {
            Some(names::batch_program(host))
        }
        _ => None,
    };
    Some((Fault { mechanism, entity, program, components: components.collect(), description }, injections))
}

pub fn callees<'a>(system: &'a System, component: &'a Component) -> impl Iterator<Item = Endpoint> + 'a {
    let steps = component.operations.iter().flat_map(|operation| &operation.steps);
    steps.map(|step| step.callee).filter(|callee| system.operation(*callee).visits > 0.0)
}

pub fn worker_calling(system: &System, component: usize) -> Option<&Component> {
    let mut workers = system.components.iter().filter(|each| each.role == Role::Worker);
    workers.find(|worker| callees(system, worker).any(|callee| callee.component == component))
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
        let injections = if mechanism == Mechanism::StarvedNode {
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

    pub fn until_alert(&self) -> f64 {
        self.scenario.timeline.fired - self.scenario.timeline.onset
    }
}
