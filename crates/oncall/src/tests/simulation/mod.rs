//! The production engine, its SQL and its delivery step, in a world that one seed drives.
//!
//! A run has two phases. Under faults, the promises are checked after every step. Then the world heals,
//! and everything must finish. `INQUEST_SEEDS=2000` runs more seeds, and `INQUEST_SEED=17` traces one.

mod chat;
mod checks;
mod damage;
mod events;
mod world;

use std::{collections::BTreeMap, env};

use self::{
    events::{Chooser, Event, Fate},
    world::{Bug, World},
};
use crate::journal::Journal;

const FAULTY_STEPS: usize = 80;
const MAX_HEALING_STEPS: usize = 2000;

/// Where a promise broke, the journal is given back as it stood.
fn run(seed: u64, bug: Option<Bug>, journal: Journal) -> (World, Result<(), String>) {
    let mut chooser = Chooser::new(seed);
    let mut world = World::new(journal, bug);
    let mut phases = || {
        for _ in 0..FAULTY_STEPS {
            world.step(chooser.faulty(&world))?;
        }
        // The engine first sees where its clock stands.
        world.step(Event::Wait { seconds: 1, fate: Fate::Commits })?;
        let healed_at = world.true_time;
        for _ in 0..MAX_HEALING_STEPS {
            match chooser.healing(&world) {
                Some(event) => world.step(event)?,
                None => return checks::finished(&world, healed_at),
            }
        }
        Err("the work never finished".to_owned())
    };
    let outcome = phases();
    (world, outcome)
}

fn setting(name: &str) -> Option<u64> {
    env::var(name).ok().map(|value| value.parse().expect("a number"))
}

#[test]
fn the_promises_hold_under_every_seed() {
    if let Some(seed) = setting("INQUEST_SEED") {
        let (world, outcome) = run(seed, None, Journal::in_memory());
        world.history.iter().for_each(|event| println!("{event:?}"));
        return outcome.unwrap();
    }
    let mut journal = Journal::in_memory();
    let mut reached = BTreeMap::<_, u64>::new();
    let mut failures = 0;
    for seed in 0..setting("INQUEST_SEEDS").unwrap_or(150) {
        let (world, outcome) = run(seed, None, journal);
        // A long run shows all that it finds, and not only the first.
        if let Err(broken) = outcome {
            println!("INQUEST_SEED={seed}: {broken}");
            failures += 1;
        }
        for (situation, happened) in checks::situations(&world) {
            *reached.entry(situation).or_default() += u64::from(happened);
        }
        journal = world.into_empty_journal();
    }
    println!("seeds that reached each situation: {reached:#?}");
    assert_eq!(failures, 0);
    assert!(reached.values().all(|seeds| *seeds > 0), "the seeds prove nothing about a situation");
}

/// An alert's two incidents are both damaged, and retention then removes the first.
#[test]
fn the_promises_hold_under_a_rare_seed() {
    run(9923, None, Journal::in_memory()).1.unwrap();
}

#[test]
fn a_seed_replays_identically() {
    // The ledger's head stands for every entry, with its time.
    let story = |seed| {
        let (world, _) = run(seed, None, Journal::in_memory());
        (world.history.clone(), world.records.clone(), world.journal().verify(None).unwrap().unwrap())
    };
    for seed in 0..10 {
        assert_eq!(story(seed), story(seed));
        assert_ne!(story(seed), story(seed + 1));
    }
}

#[test]
fn planted_bugs_are_caught() {
    for (bug, complaint) in [
        (Bug::RecordBeforeSend, "marked delivered"),
        (Bug::AcknowledgeBeforeCommit, "accepted alert is lost"),
        (Bug::RunAgainAfterCrash, "ran twice"),
        (Bug::ResendWithoutLooking, "posted twice"),
    ] {
        let caught = (0..500).find_map(|seed| run(seed, Some(bug), Journal::in_memory()).1.err());
        assert!(caught.as_ref().is_some_and(|caught| caught.contains(complaint)), "{bug:?}: {caught:?}");
    }
}
