//! Draws a system: a graph of services without cycles, their stores, queues and providers, and hosts.

mod parts;

use super::{
    names::{self, Names, capitalised},
    random::Random,
    setup::Setup,
    system::{Component, Endpoint, Host, Instance, Operation, Role, Step, System, Traits},
};

/// Deeper chains are rare, and multiply the calls of one request.
const MAX_DEPTH: usize = 5;
/// A timeout is at least this many times the caller's usual duration, as a careful team sets it.
const TIMEOUT_MARGIN: f64 = 15.0;

struct Builder<'a> {
    system: System,
    names: Names,
    random: &'a mut Random,
    /// Shares of services that speak gRPC, and that sit behind a proxy.
    grpc: f64,
    proxied: f64,
    max_replicas: usize,
    /// A typical service's own time.
    own_time: f64,
    /// Outside endpoints that are seldom called.
    rare_endpoints: usize,
    unrelated: bool,
}

/// The system has a component of each role in `needs`.
pub fn draw(setup: &Setup, needs: &[Role], random: &mut Random) -> System {
    let (fewest, most) = random.weighted(&[
        (25.0, (3.0, 7.0)),
        (58.0, (7.0, 20.0)),
        (15.0, (20.0, 60.0)),
        (2.0, (60.0, 201.0)),
    ]);
    let services = random.magnitude(fewest, most) as usize;
    let system = System {
        components: Vec::new(),
        instances: Vec::new(),
        hosts: hosts(services, random),
        entries: Vec::new(),
        network_latency: random.magnitude(0.0001, 0.002),
        noise: random.magnitude(0.5, 4.0),
        span_links: random.chance(0.5),
    };
    let mut builder = Builder {
        system,
        names: Names::new(random),
        grpc: random.pick(&[0.0, 0.0, 0.6, 1.0]),
        proxied: if setup.is_cloud() { random.between(0.3, 0.9) } else { random.sometimes(0.2, 0.1, 0.5) },
        max_replicas: if services > 40 { 1 } else { random.pick(&[1, 1, 2, 3, 4]) },
        own_time: random.magnitude(0.001, 0.03),
        rare_endpoints: if setup.is_cloud() { random.count(1, 8) } else { random.count(0, 1) },
        unrelated: false,
        random,
    };
    builder.application(services, needs, 1.0);
    if builder.random.chance(0.2) {
        builder.unrelated = true;
        let services = builder.random.count(2, 4);
        builder.application(services, &[], 0.4);
    }
    let mut system = builder.system;
    let total: f64 = system.entries.iter().map(|(share, _)| share).sum();
    system.entries.iter_mut().for_each(|(share, _)| *share /= total);
    system.estimate();
    for component in &mut system.components {
        let slowest = component.operations.iter().map(|each| each.usual_time).fold(0.0, f64::max);
        component.traits.timeout = component.traits.timeout.max((TIMEOUT_MARGIN * slowest).ceil());
    }
    system
}

fn hosts(services: usize, random: &mut Random) -> Vec<Host> {
    let pattern = random.pick(&["node-*", "ip-10-0-3-*", "vm*", "pool-a-*"]);
    let region = random.pick(&["eu-west-1", "us-east-2", "ap-south-1"]);
    let zones = random.count(1, 3);
    let count = random.count(1, 4 + services / 6);
    let host = |index: usize| Host {
        name: pattern.replace('*', &(11 + index).to_string()),
        zone: format!("{region}{}", ["a", "b", "c"][index % zones]),
        disk_used: random.between(0.15, 0.75),
    };
    (0..count).map(host).collect()
}

impl Builder<'_> {
    fn application(&mut self, size: usize, needs: &[Role], traffic: f64) {
        let pattern = self.random.pick(&["*-web", "*-portal", "*-gateway", "*ui", "*-bff"]);
        let name = self.names.unique(pattern, self.random);
        let operations = self.random.count(2, 4) + size / 5;
        let front = self.add(name, Role::Service, operations);
        let door = self.behind_proxy(front);
        for operation in 0..operations {
            let share = traffic * self.random.magnitude(0.15, 1.0) / operations as f64;
            self.system.entries.push((share, Endpoint { component: door, operation }));
        }
        let mut services = self.services(front, size);
        let wanted = |role, share: f64, random: &mut Random| {
            let drawn = if random.chance(share) { random.count(1, 1 + size / 8) } else { 0 };
            drawn.max(needs.contains(&role).into())
        };
        for _ in 0..wanted(Role::Worker, 0.35, self.random) {
            let producer = self.random.pick(&services);
            services.push(self.worker(producer));
        }
        let databases = wanted(Role::Database, 0.8, self.random);
        let caches = wanted(Role::Cache, 0.4, self.random);
        for index in 0..databases.max(caches) {
            self.database(&services[1..], index < caches);
        }
        for _ in 0..wanted(Role::Provider, 0.45, self.random) {
            let pattern = self.random.pick(&["api.*hub.example", "*.vendor.example", "gw.*ly.example"]);
            let name = self.names.unique(pattern, self.random);
            let provider = self.add(name, Role::Provider, 1);
            for _ in 0..self.random.count(1, 2) {
                let caller = self.random.pick(&services[1..]);
                self.connect(caller, Endpoint { component: provider, operation: 0 });
            }
        }
        for _ in 0..std::mem::take(&mut self.rare_endpoints) {
            let caller = self.random.pick(&services);
            self.rare_endpoint(caller);
        }
    }

    /// A service calls only those made after it, so there is no cycle.
    fn services(&mut self, front: usize, size: usize) -> Vec<usize> {
        let mut callers = vec![(front, 0)];
        let mut services = vec![front];
        let flat = self.random.between(0.1, 0.6);
        for _ in 1..size {
            let (parent, depth) =
                if self.random.chance(flat) { callers[0] } else { self.random.pick(&callers) };
            let (name, operations) = (self.names.service(self.random), self.random.count(1, 3));
            let service = self.add(name, Role::Service, operations);
            let component = self.behind_proxy(service);
            for operation in 0..operations {
                self.connect(parent, Endpoint { component, operation });
            }
            let shared_by = self.random.weighted(&[(6.0, 0), (3.0, 1), (1.0, 3)]);
            for _ in 0..shared_by {
                let (caller, operation) =
                    (self.random.pick(&callers).0, self.random.count(0, operations - 1));
                self.connect(caller, Endpoint { component, operation });
            }
            if depth + 1 < MAX_DEPTH && shared_by < 3 {
                callers.push((service, depth + 1));
            }
            services.push(service);
        }
        services
    }

    fn connect(&mut self, caller: usize, callee: Endpoint) {
        let step = Step {
            chance: if self.random.chance(0.8) { 1.0 } else { self.random.magnitude(0.08, 0.9) },
            repeats: if self.random.chance(0.9) { 1 } else { self.random.count(2, 5) },
            optional: self.random.chance(0.12),
            detached: self.random.chance(0.03),
            ..step(callee)
        };
        self.any_operation(caller).steps.push(step);
    }

    fn any_operation(&mut self, component: usize) -> &mut Operation {
        self.random.choose(&mut self.system.components[component].operations).expect("it has an operation")
    }

    fn add(&mut self, name: String, role: Role, operations: usize) -> usize {
        let component = self.system.components.len();
        let grpc = role == Role::Service && self.random.chance(self.grpc);
        let operations = (0..operations).map(|_| self.operation(role, grpc)).collect();
        let first = self.system.instances.len();
        let replicas = if role.is_instrumented() { self.random.count(1, self.max_replicas) } else { 1 };
        let hosts = self.system.hosts.len();
        let first_host = self.random.count(0, hosts - 1);
        self.system
            .instances
            .extend((0..replicas).map(|each| Instance { component, host: (first_host + each) % hosts }));
        self.system.components.push(Component {
            name,
            role,
            operations,
            instances: first..first + replicas,
            unrelated: self.unrelated,
            consumer: None,
            concurrency: 1,
            traits: Traits::draw(role, grpc, self.random),
        });
        component
    }

    fn operation(&mut self, role: Role, grpc: bool) -> Operation {
        let random = &mut *self.random;
        let (noun, verb) = (names::noun(random), names::verb(random));
        let (name, own_time) = match role {
            Role::Database => (
                random.pick(&["SELECT", "SELECT", "INSERT", "UPDATE"]).into(),
                random.magnitude(0.0005, 0.015),
            ),
            Role::Cache => ("GET".into(), random.magnitude(0.0001, 0.001)),
            Role::Queue => ("publish".into(), random.magnitude(0.0005, 0.005)),
            Role::Worker => ("process".into(), random.magnitude(0.01, 0.6)),
            Role::Provider => (format!("POST /v1/{noun}s"), random.magnitude(0.02, 0.3)),
            Role::Service | Role::Proxy => {
                let name = if grpc {
                    format!("{0}Service/{1}{0}", capitalised(noun), capitalised(verb))
                } else {
                    format!("{} /{noun}s/{verb}", random.pick(&["GET", "GET", "POST"]))
                };
                (name, self.own_time * random.magnitude(0.2, 5.0))
            }
        };
        let answers_users = matches!(role, Role::Service | Role::Provider);
        Operation {
            name,
            noun,
            own_time,
            parallel: random.chance(0.2),
            failing: if answers_users { random.sometimes(0.15, 0.001, 0.04) } else { 0.0 },
            invalid: if answers_users { random.sometimes(0.15, 0.005, 0.06) } else { 0.0 },
            misses: if role == Role::Cache { random.magnitude(0.02, 0.25) } else { 0.0 },
            ..Operation::default()
        }
    }
}

fn step(callee: Endpoint) -> Step {
    Step { callee, chance: 1.0, repeats: 1, optional: false, detached: false, after_miss: false }
}
