//! What happened in a simulation. All telemetry is computed from this.

use crate::generate::{
    failure::Failure,
    system::{Endpoint, System},
};

pub struct History {
    pub requests: Vec<Request>,
    /// A call comes after its parent.
    pub calls: Vec<Call>,
    pub processes: Vec<Process>,
    /// By instance, host or component, and then by step.
    pub usage: Vec<Vec<Usage>>,
    pub hosts: Vec<Vec<HostUsage>>,
    pub backlogs: Vec<Vec<usize>>,
}

pub struct Request {
    pub tenant: usize,
    pub traced: bool,
    /// A fault that affects some share of requests affects those whose luck is below that share.
    pub luck: f64,
}

/// A call as its caller saw it, or a message that a worker took.
pub struct Call {
    pub request: usize,
    /// The call being served when this one was made, or the one that published the message.
    pub parent: Option<usize>,
    /// A process. Users and queues are none.
    pub caller: Option<usize>,
    pub callee: Endpoint,
    /// The process that it was sent to.
    pub process: usize,
    pub sent: f64,
    pub answered: f64,
    pub failure: Option<Failure>,
    /// `None` if it never arrived.
    pub served: Option<Served>,
}

/// A call as its callee saw it.
#[derive(Clone, Copy)]
pub struct Served {
    pub start: f64,
    pub end: f64,
    pub failure: Option<Failure>,
    pub note: Option<Note>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Note {
    CacheMiss,
    WrongBody,
    ReturnedEarly {
        logged: bool,
    },
    /// It found nothing to do in another's wrong answer.
    SkippedSteps,
}

/// An instance, from one start to the next.
pub struct Process {
    pub instance: usize,
    pub name: String,
    /// Releases since the data began.
    pub release: usize,
    pub started: f64,
    /// Of this pod.
    pub restarts: usize,
    pub after_out_of_memory: bool,
}

/// Shares are of the instance's usual limits.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub process: usize,
    pub up: bool,
    pub cpu: f64,
    pub cpu_limit: f64,
    /// Share of scheduling periods in which it was throttled.
    pub throttled: f64,
    pub memory: f64,
    pub disk_io: f64,
    pub pool: f64,
    pub client_pool: f64,
    /// Calls served and made in the step.
    pub served: f64,
    pub made: f64,
    /// How long a lock has been held.
    pub locked_for: f64,
}

#[derive(Clone, Copy, Default)]
pub struct HostUsage {
    /// Demand, which may exceed 1.
    pub cpu: f64,
    /// The part of it that is from outside the system.
    pub batch_cpu: f64,
    pub memory: f64,
    /// Share of the space that was free at the start and is now taken.
    pub disk_filled: f64,
}

/// One measurement of a call, from either side.
#[derive(Clone, Copy)]
pub struct Timing {
    pub end: f64,
    pub seconds: f64,
    pub failure: Option<Failure>,
}

impl Call {
    pub fn by_caller(&self) -> Timing {
        Timing { end: self.answered, seconds: self.answered - self.sent, failure: self.failure }
    }

    pub fn by_callee(&self) -> Option<Timing> {
        self.served.map(|Served { start, end, failure, .. }| Timing { end, seconds: end - start, failure })
    }
}

impl Timing {
    pub fn failed(&self) -> bool {
        self.failure.is_some_and(|failure| failure != Failure::Invalid)
    }
}

impl History {
    pub fn new(system: &System) -> Self {
        Self {
            requests: Vec::new(),
            calls: Vec::new(),
            processes: Vec::new(),
            usage: vec![Vec::new(); system.instances.len()],
            hosts: vec![Vec::new(); system.hosts.len()],
            backlogs: vec![Vec::new(); system.components.len()],
        }
    }
}
