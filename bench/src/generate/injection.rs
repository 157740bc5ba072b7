//! One change to how a part of the system behaves. Faults, decoys and noise are all made of these.

use super::{failure::Failure, system::Endpoint};

#[derive(Debug, Clone)]
pub struct Injection {
    pub target: Target,
    pub effect: Effect,
    /// Only calls of this operation are affected.
    pub operation: Option<usize>,
    /// Share of requests that are affected.
    pub share: f64,
    pub start: f64,
    /// Seconds that it takes to reach full strength.
    pub ramp: f64,
    pub end: Option<f64>,
    pub change: Option<Change>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Target {
    Instance(usize),
    Host(usize),
    Traffic,
}

/// What was done to bring the effect about. It is undone at the injection's end.
#[derive(Debug, Clone, PartialEq)]
pub enum Change {
    Deploy,
    Restart,
    Flag(String),
}

/// Times are in seconds; CPU and memory are in shares of the limit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    Harmless,
    Cpu(f64),
    /// The CPU limit is multiplied by this.
    CpuLimit(f64),
    Memory(f64),
    /// Share of the disk's bandwidth.
    DiskIo(f64),
    /// Growth a second, since the process started.
    MemoryLeak(f64),
    /// The process dies this long after each start.
    Crash(f64),
    Delay(f64),
    /// Own time and CPU for each request are multiplied by this.
    Work(f64),
    Stall {
        period: f64,
        length: f64,
    },
    /// On every packet that it sends.
    NetworkDelay(f64),
    PacketLoss(f64),
    Fail(Failure),
    /// How callers find out.
    Down(Failure),
    WrongBody(Reaction),
    /// It publishes messages that their consumer cannot read.
    WrongMessage,
    /// It skips its remaining steps and answers as if all were well.
    EarlyReturn {
        logged: bool,
    },
    /// A statement waits for a lock, and gives up after this long if that is set.
    Lock {
        patience: Option<f64>,
    },
    /// A cache misses.
    Emptied {
        evicts: bool,
    },
    WrongCredentials {
        callee: usize,
    },
    /// It calls once for each item, where one call did.
    Repeat {
        callee: usize,
        times: usize,
    },
    Impatience {
        callee: usize,
        timeout: f64,
        retries: usize,
    },
    /// Share of its threads or connections that are taken and not given back.
    PoolLeak(f64),
    /// Share of its connections to databases that are taken and not given back.
    ClientPoolLeak,
    /// Share of the disk's free space that is taken.
    DiskFill(f64),
    /// Extra traffic, as a multiple of the usual.
    Surge(f64),
    /// Extra traffic from one tenant, at one entry.
    TenantSurge {
        extra: f64,
        entry: usize,
    },
    /// So many more requests a second go straight to one endpoint, as from a backfill.
    Batch {
        rate: f64,
        endpoint: Endpoint,
    },
    /// As `Work`, for that tenant's requests only.
    TenantWork(f64),
}

/// What the receiver of a wrong body does.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reaction {
    Fail,
    SkipSteps,
}

impl Injection {
    pub fn new(target: Target, effect: Effect, start: f64) -> Self {
        Self { target, effect, operation: None, share: 1.0, start, ramp: 0.0, end: None, change: None }
    }

    pub fn is_active(&self, time: f64) -> bool {
        time >= self.start && self.end.is_none_or(|end| time < end)
    }

    /// From 0 to 1.
    pub fn strength(&self, time: f64) -> f64 {
        match self.is_active(time) {
            false => 0.0,
            true if time >= self.start + self.ramp => 1.0,
            true => (time - self.start) / self.ramp,
        }
    }
}
