//! A system: its components, what they call, and where they run. Times are in seconds.

use std::ops::Range;

use super::random::Random;

pub struct System {
    pub components: Vec<Component>,
    pub instances: Vec<Instance>,
    pub hosts: Vec<Host>,
    /// What users ask for, with the share of requests. The first is at the front door.
    pub entries: Vec<(f64, Endpoint)>,
    /// One way, between two hosts.
    pub network_latency: f64,
    /// How restless the machines are: 1 is a quiet cluster.
    pub noise: f64,
    /// Consumers start a trace of their own, linked to the producer's span.
    pub span_links: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Endpoint {
    pub component: usize,
    pub operation: usize,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Service,
    /// A gateway, a sidecar or a function's wrapper, which only forwards.
    Proxy,
    Worker,
    Database,
    Cache,
    Queue,
    Provider,
}

pub struct Component {
    pub name: String,
    pub role: Role,
    pub operations: Vec<Operation>,
    pub instances: Range<usize>,
    /// Part of another system, which only shares the telemetry backend.
    pub unrelated: bool,
    /// For a queue, the worker that drains it.
    pub consumer: Option<usize>,
    /// For a worker, the messages that one instance handles at once.
    pub concurrency: usize,
    pub traits: Traits,
}

/// How one component differs from the next when both are healthy.
pub struct Traits {
    pub grpc: bool,
    /// The shape of its own time's distribution.
    pub spread: f64,
    pub timeout: f64,
    pub retries: usize,
    /// Shares of its limits.
    pub idle_cpu: f64,
    pub busy_cpu: f64,
    pub memory: f64,
    /// Its memory grows by this share of itself in the course of the data, as caches fill.
    pub memory_creep: f64,
    pub disk_io: f64,
    /// Share of its threads or connections in use. Zero if it has no such limit.
    pub pool: f64,
    pub cores: f64,
    pub memory_limit: f64,
    /// Share of its own time that stretches when CPU is short.
    pub cpu_bound: f64,
    /// A typical pause for garbage collection, or zero.
    pub gc_pause: f64,
    /// A request waits for a thread inside its server span, rather than before it.
    pub queues_in_span: bool,
    pub client_spans: bool,
    /// Its client spans give a service's name rather than its address.
    pub names_peers: bool,
    pub internal_spans: bool,
    /// Its framework makes the inner span a second server span.
    pub nests_server_spans: bool,
    /// Lines logged for each request.
    pub info_lines: usize,
    /// The severity number at which it logs failures.
    pub failure_severity: u8,
    /// Errors a second that it logs with nothing wrong.
    pub log_noise: f64,
}

#[derive(Default)]
pub struct Operation {
    pub name: String,
    /// What it works on: a table, a kind of record.
    pub noun: &'static str,
    pub own_time: f64,
    pub steps: Vec<Step>,
    pub parallel: bool,
    /// Shares that fail, and that are refused as invalid, with nothing wrong.
    pub failing: f64,
    pub invalid: f64,
    /// For a cache, the share of look-ups that miss.
    pub misses: f64,
    /// Expected calls for each user's request, and their expected duration.
    pub visits: f64,
    pub usual_time: f64,
}

#[derive(Clone, Copy)]
pub struct Step {
    pub callee: Endpoint,
    pub chance: f64,
    /// Made up to this many times, in a loop.
    pub repeats: usize,
    /// The caller carries on if it fails.
    pub optional: bool,
    /// The caller does not wait for it, so its span may outlive its parent.
    pub detached: bool,
    /// Made only if the cache in the step before had no answer.
    pub after_miss: bool,
}

pub struct Instance {
    pub component: usize,
    pub host: usize,
}

pub struct Host {
    pub name: String,
    pub zone: String,
    /// At the start, as a share of the disk.
    pub disk_used: f64,
}

impl Role {
    /// Whether it runs the team's code, and so has an SDK.
    pub fn is_instrumented(self) -> bool {
        matches!(self, Self::Service | Self::Proxy | Self::Worker)
    }
}

impl Component {
    pub fn visits(&self) -> f64 {
        self.operations.iter().map(|operation| operation.visits).sum()
    }

    pub fn usual_time(&self) -> f64 {
        let total: f64 = self.operations.iter().map(|each| each.visits * each.usual_time).sum();
        if total > 0.0 { total / self.visits() } else { self.operations[0].usual_time }
    }

    pub fn port(&self) -> u16 {
        match self.role {
            Role::Database => 5432,
            Role::Cache => 6379,
            Role::Queue => 9092,
            Role::Provider => 443,
            Role::Service | Role::Proxy | Role::Worker => 8080,
        }
    }
}

impl System {
    pub fn operation(&self, endpoint: Endpoint) -> &Operation {
        &self.components[endpoint.component].operations[endpoint.operation]
    }

    pub fn component_of(&self, instance: usize) -> &Component {
        &self.components[self.instances[instance].component]
    }

    /// A bug sits at one place in the code, so the same steps are always lost.
    pub fn steps_before_bug(&self, endpoint: Endpoint) -> usize {
        (endpoint.component + endpoint.operation) % self.operation(endpoint).steps.len().max(1)
    }

    pub fn front_door(&self) -> usize {
        self.entries[0].1.component
    }

    pub fn calls_per_request(&self) -> f64 {
        self.components.iter().map(Component::visits).sum()
    }

    /// Whether `from` is `to`, or depends on it directly or not.
    pub fn depends_on(&self, from: usize, to: usize) -> bool {
        let component = &self.components[from];
        let steps = component.operations.iter().flat_map(|operation| &operation.steps);
        let mut next: Vec<_> = steps.map(|step| step.callee.component).collect();
        next.sort_unstable();
        next.dedup();
        from == to || next.into_iter().any(|callee| self.depends_on(callee, to))
    }

    pub fn leads_to(&self, from: Endpoint, component: usize) -> bool {
        from.component == component
            || self.operation(from).steps.iter().any(|step| self.leads_to(step.callee, component))
    }

    /// Fills in each operation's expected visits and duration.
    pub fn estimate(&mut self) {
        for (share, entry) in self.entries.clone() {
            self.visit(entry, share);
        }
    }

    /// Gives each worker enough concurrency to keep up at this many requests a second.
    pub fn size_workers(&mut self, rate: f64, random: &mut Random) {
        for worker in self.components.iter_mut().filter(|each| each.role == Role::Worker) {
            let busy = rate * worker.visits() * worker.usual_time() / worker.instances.len() as f64;
            worker.concurrency = (busy / random.between(0.15, 0.5)).ceil().max(1.0) as usize;
        }
    }

    fn visit(&mut self, endpoint: Endpoint, visits: f64) -> f64 {
        let (mut waiting, mut misses) = (0.0, 0.0);
        for step in self.operation(endpoint).steps.clone() {
            let calls =
                step.chance * (1 + step.repeats) as f64 / 2.0 * if step.after_miss { misses } else { 1.0 };
            let each = self.visit(step.callee, visits * calls) + 2.0 * self.network_latency;
            let time = if step.detached { 0.0 } else { calls * each };
            waiting = if self.operation(endpoint).parallel { time.max(waiting) } else { time + waiting };
            misses = self.operation(step.callee).misses;
        }
        if let Some(component) = self.components[endpoint.component].consumer {
            self.visit(Endpoint { component, operation: 0 }, visits);
        }
        let operation = &mut self.components[endpoint.component].operations[endpoint.operation];
        operation.visits += visits;
        operation.usual_time = operation.own_time + waiting;
        operation.usual_time
    }
}

impl Traits {
    pub fn draw(role: Role, grpc: bool, random: &mut Random) -> Self {
        let has_code = matches!(role, Role::Service | Role::Worker);
        Self {
            grpc,
            spread: random.between(0.07, 0.33),
            timeout: random.pick(&[1.0, 2.0, 3.0, 5.0, 10.0, 15.0, 30.0, 60.0]),
            retries: random.weighted(&[(7.0, 0), (2.0, 1), (1.0, 2)]),
            idle_cpu: random.magnitude(0.002, 0.08),
            busy_cpu: random.magnitude(0.01, 0.35),
            memory: random.between(0.08, 0.7),
            memory_creep: random.sometimes(0.5, 0.001, 0.08),
            disk_io: random.sometimes(if role == Role::Database { 1.0 } else { 0.4 }, 1e-5, 0.01),
            pool: match role {
                Role::Service => random.sometimes(0.5, 0.01, 0.2),
                Role::Database => random.magnitude(0.01, 0.15),
                _ => 0.0,
            },
            cores: random.pick(&[0.2, 0.5, 0.5, 1.0, 1.0, 2.0]),
            memory_limit: random.pick(&[128.0, 256.0, 512.0, 1024.0, 2048.0]) * 1024.0 * 1024.0,
            cpu_bound: random.magnitude(0.03, 1.0),
            gc_pause: if has_code { random.sometimes(0.5, 0.005, 0.15) } else { 0.0 },
            queues_in_span: random.chance(0.5),
            client_spans: random.chance(0.93),
            names_peers: random.chance(0.7),
            nests_server_spans: role == Role::Service && random.chance(0.15),
            internal_spans: has_code && random.chance(0.35),
            info_lines: if has_code { random.count(0, 2) } else { 0 },
            failure_severity: random.weighted(&[(7.0, 17), (2.0, 13), (1.0, 0)]),
            log_noise: random.sometimes(0.25, 0.003, 0.3),
        }
    }
}
