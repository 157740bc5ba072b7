//! What can happen next, and the choice of it. All randomness is here, and no handling.

use inquest_core::RecoveryState;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::IndexedRandom};

use super::world::{RULES, World};
use crate::{RunEnd, tests::fixtures::Answer};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Event {
    /// The rule begins to fire, or repeats itself.
    Fire {
        rule: usize,
    },
    Resolve {
        rule: usize,
    },
    /// It resolves and fires again.
    Flap {
        rule: usize,
    },
    Webhook {
        index: usize,
        duplicate: bool,
        fate: Fate,
    },
    Click {
        index: usize,
        approve: bool,
        by: &'static str,
        fate: Fate,
    },
    /// One job takes one step.
    Work {
        index: usize,
        luck: Luck,
        fate: Fate,
    },
    Wait {
        seconds: i64,
        fate: Fate,
    },
    /// A person asks for another look.
    Request {
        index: usize,
        fate: Fate,
    },
    SourceReturns {
        fate: Fate,
    },
    Crash,
    /// One byte of one of an incident's rows goes bad.
    Damage {
        index: usize,
        row: Row,
        byte: u32,
    },
    /// Inquest's clock jumps. The senders' does not.
    ClockJumps {
        days: i64,
    },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Row {
    Record,
    Report,
    Alert,
}

/// What becomes of the transaction that an event makes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fate {
    Commits,
    DiskFails,
    /// Nobody hears the reply, and its jobs never start.
    CrashAfterCommit,
}

/// How a step turns out, for whichever kind of job takes it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Luck {
    pub answer: Answer,
    pub early: bool,
    pub end: RunEnd,
    pub recovery: RecoveryState,
    pub network: Network,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Network {
    #[default]
    Works,
    Down,
    Throttled,
    TokenRevoked,
    RequestLost,
    ReplyLost,
}

pub struct Chooser {
    random: Xoshiro256PlusPlus,
    /// Each seed has its own rates, so that some runs are calm enough to get far and others are storms.
    crashes: f64,
    disk_faults: f64,
    network_faults: f64,
    damage: f64,
    clock_jumps: f64,
}

impl Chooser {
    pub fn new(seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let [crashes, disk_faults, network_faults, damage, clock_jumps] =
            [0.1, 0.15, 0.8, 0.03, 0.03].map(|most| random.random_range(0.0..most));
        Self { random, crashes, disk_faults, network_faults, damage, clock_jumps }
    }

    pub fn faulty(&mut self, world: &World) -> Event {
        if self.random.random_bool(self.clock_jumps) {
            return Event::ClockJumps { days: self.pick(&[-40, 40]) };
        }
        if self.random.random_bool(self.damage) && !world.records.is_empty() {
            let index = self.random.random_range(0..world.records.len());
            let row = self.pick(&[Row::Record, Row::Report, Row::Alert]);
            return Event::Damage { index, row, byte: self.random.random() };
        }
        let fate = match self.random.random::<f64>() {
            draw if draw < self.crashes => return Event::Crash,
            draw if draw < self.crashes * 1.5 => Fate::CrashAfterCommit,
            draw if draw < self.crashes * 1.5 + self.disk_faults => Fate::DiskFails,
            _ => Fate::Commits,
        };
        loop {
            let rule = self.random.random_range(0..RULES.len());
            return match self.random.random_range(0..43) {
                0..2 => Event::Fire { rule },
                2 => Event::Resolve { rule },
                3..10 if !world.wire.is_empty() => {
                    let index = self.random.random_range(0..world.wire.len());
                    Event::Webhook { index, duplicate: self.random.random_bool(0.25), fate }
                }
                10..14 if !world.buttons.is_empty() => {
                    let index = self.random.random_range(0..world.buttons.len());
                    let by = self.pick(&["ana", "ana", "bo", "mallory"]);
                    Event::Click { index, approve: self.random.random_bool(0.85), by, fate }
                }
                14..36 if !world.tasks.is_empty() => self.work(world, self.network_faults, fate),
                36..40 => {
                    let long = self.random.random_bool(0.1);
                    let waits: &[i64] = if long { &[1800, 90_000, 180_000] } else { &[1, 5, 30, 100, 600] };
                    Event::Wait { seconds: self.pick(waits), fate }
                }
                40 if !world.records.is_empty() => {
                    Event::Request { index: self.random.random_range(0..world.records.len()), fate }
                }
                41 => Event::SourceReturns { fate },
                42 => Event::Flap { rule: 0 },
                _ => continue,
            };
        }
    }

    /// No faults and no new alerts. `None` once nothing is left to happen.
    pub fn healing(&mut self, world: &World) -> Option<Event> {
        let fate = Fate::Commits;
        if !world.wire.is_empty() {
            return Some(Event::Webhook { index: 0, duplicate: false, fate });
        }
        if !world.tasks.is_empty() {
            return Some(self.work(world, 0.0, fate));
        }
        world.next_deadline().map(|seconds| Event::Wait { seconds, fate })
    }

    fn work(&mut self, world: &World, network_faults: f64, fate: Fate) -> Event {
        use {Answer::*, Network::*};
        let fault = self.pick(&[Down, Throttled, TokenRevoked, RequestLost, ReplyLost, ReplyLost]);
        let payment = Blames("payment");
        let luck = Luck {
            answer: self.pick(&[
                payment,
                payment,
                Counts("payment"),
                Blames("checkout"),
                Disputed("payment"),
                Lies("checkout"),
                Inconclusive,
                Blind,
            ]),
            early: self.random.random_bool(0.25),
            end: self.pick(&[RunEnd::Succeeded, RunEnd::Succeeded, RunEnd::Failed, RunEnd::Unknown]),
            recovery: self.pick(&[
                RecoveryState::Recovered,
                RecoveryState::NotRecovered,
                RecoveryState::Unknown,
            ]),
            network: if self.random.random_bool(network_faults) { fault } else { Works },
        };
        Event::Work { index: self.random.random_range(0..world.tasks.len()), luck, fate }
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        *options.choose(&mut self.random).unwrap()
    }
}
