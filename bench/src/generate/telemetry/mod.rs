//! Writes a simulation's history as OTLP/JSON lines, as the Collector's file exporter would.

mod logs;
pub mod metrics;
mod otlp;
mod traces;

use self::otlp::Attributes;
use super::{
    Scenario,
    random::Random,
    simulation::{Call, History},
    system::Role,
};

struct Observer<'a> {
    scenario: &'a Scenario,
    history: &'a History,
    /// By call: the call that its trace begins with.
    roots: Vec<usize>,
    salt: u64,
}

/// The spans that one call may leave.
#[derive(Clone, Copy)]
enum Side {
    Client,
    Server,
    Internal,
}

/// Traces, logs and metrics. A signal that the system lacks is empty.
pub fn write(scenario: &Scenario, history: &History, random: &mut Random) -> [String; 3] {
    let Scenario { setup, system, .. } = scenario;
    let mut roots = Vec::with_capacity(history.calls.len());
    for (index, call) in history.calls.iter().enumerate() {
        let is_linked = system.span_links && system.components[call.callee.component].role == Role::Worker;
        roots.push(call.parent.filter(|_| !is_linked).map_or(index, |parent| roots[parent]));
    }
    let observer = Observer { scenario, history, roots, salt: random.bits() };
    [
        setup.spans.map(|spans| traces::write(&observer, spans)).unwrap_or_default(),
        if setup.logs { logs::write(&observer, random) } else { String::new() },
        metrics::write(&observer, random),
    ]
}

impl Observer<'_> {
    fn trace_id(&self, call: usize) -> u128 {
        let root = self.roots[call];
        u128::from(!self.span_id(root, Side::Client)) << 64
            | u128::from(self.span_id(root, Side::Internal).rotate_left(17))
    }

    /// SplitMix64's mixing, which gives different numbers different ids.
    fn span_id(&self, call: usize, side: Side) -> u64 {
        let mut id = self.salt.wrapping_add(call as u64 * 4 + side as u64);
        id = (id ^ (id >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        id = (id ^ (id >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        id ^ (id >> 31)
    }

    /// What a process's SDK says about it.
    fn resource(&self, process: usize) -> Attributes {
        let Scenario { setup, system, .. } = self.scenario;
        let process = &self.history.processes[process];
        let placed = &system.instances[process.instance];
        let (component, host) = (&system.components[placed.component], &system.hosts[placed.host]);
        let mut resource = Attributes::of(&[("service.name", &component.name)]);
        if setup.is_cloud() {
            return resource;
        }
        if setup.kubernetes {
            resource
                .text("k8s.pod.name", &process.name)
                .text("k8s.namespace.name", self.namespace(placed.component));
        } else {
            resource.text("service.instance.id", &process.name);
        }
        if setup.versions {
            resource.text("service.version", &self.version(placed.component, process.release));
        }
        if setup.placement {
            resource.text(if setup.kubernetes { "k8s.node.name" } else { "host.name" }, &host.name);
            resource.text("cloud.availability_zone", &host.zone);
        }
        if let Some(environment) = setup.environment {
            resource.text(
                if setup.old_conventions { "deployment.environment" } else { "deployment.environment.name" },
                environment,
            );
        }
        resource
    }

    /// What the caller knows its callee by.
    fn peer_name(&self, call: &Call) -> String {
        let (system, processes) = (&self.scenario.system, &self.history.processes);
        let callee = &system.components[call.callee.component];
        let by_address = call
            .caller
            .is_some_and(|caller| !system.component_of(processes[caller].instance).traits.names_peers);
        if by_address && callee.role.is_instrumented() {
            ip(processes[call.process].instance)
        } else {
            callee.name.clone()
        }
    }

    fn namespace(&self, component: usize) -> &'static str {
        if self.scenario.system.components[component].unrelated {
            "internal-tools"
        } else {
            self.scenario.setup.namespace
        }
    }

    fn version(&self, component: usize, release: usize) -> String {
        format!(
            "{}.{}.{}",
            1 + component % 3,
            (self.salt % 17) as usize + component % 11,
            component % 4 + release
        )
    }
}

/// An instance's address.
fn ip(instance: usize) -> String {
    format!("10.42.{}.{}", instance / 200, 10 + instance % 200)
}
