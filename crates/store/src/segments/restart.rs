//! Reads a folder back.

use std::sync::{Arc, Mutex};

use super::Segments;
use crate::{
    Config, Error,
    clock::{Clock, LONGEST_STOP},
    disk::Folder,
    lock,
    loss::Losses,
    rollup::Rollups,
    slot::{Origin, Replayed, Slot},
    workers::{cores, on_each_core},
};

impl Segments {
    /// The caps apply as it reads, so a folder that was filled under higher ones takes no more memory.
    pub fn open(folder: Arc<Folder>, config: Config, now: i64) -> Result<Self, Error> {
        let (rollups, segments) = folder.contents()?;
        let mut all = Self {
            dropped: folder.dropped(),
            rollups: Rollups::new(config.rollups(), Some(folder.clone())),
            folder: Some(folder.clone()),
            next_number: rollups
                .iter()
                .map(|its| its.last)
                .chain(segments.last().copied())
                .max()
                .map_or(0, |last| last + 1),
            ..Self::in_memory(config)
        };
        let mut losses = Losses::after(&all.dropped);
        for numbers in rollups {
            let (origin, times) = all.rollups.read(&folder, numbers)?;
            losses.note(origin, times);
            date(origin, &mut all.clock);
            all.enforce_size(i64::MIN);
        }
        for together in segments.chunks(cores()) {
            for replayed in replay(&folder, together, config) {
                let mut slot = replayed?.without_repeats(&mut all.repeats);
                losses.note_segment(&mut slot.origin, slot.segment.times());
                date(&mut slot.origin, &mut all.clock);
                all.slots.push_back(slot);
            }
            all.enforce_size(i64::MIN);
        }
        if let Some(newest) = all.slots.back_mut().map(|slot| &mut slot.origin).or(all.rollups.newest_mut()) {
            losses.close(newest, now);
        }
        all.clock.advance(now, LONGEST_STOP);
        all.enforce_caps(now);
        Ok(all)
    }
}

/// Side by side, and gives them in order.
fn replay(folder: &Folder, numbers: &[u64], config: Config) -> impl Iterator<Item = Result<Replayed, Error>> {
    let queue = Mutex::new(numbers.iter());
    let next = || lock(&queue).next();
    // Version 0.1.0 kept any request that fitted the cap.
    let replay = |number: &u64| (*number, Slot::replay(folder, *number, config.cap().memory));
    let replayed = on_each_core(|| std::iter::from_fn(next).map(replay).collect::<Vec<_>>());
    let mut replayed: Vec<_> = replayed.into_iter().flatten().collect();
    replayed.sort_by_key(|(number, _)| *number);
    replayed.into_iter().map(|(_, replayed)| replayed)
}

/// Runs the clock on to the file's last arrival. One with nothing left to read is as old as the one before.
fn date(origin: &mut Origin, clock: &mut Clock) {
    if !origin.arrivals.is_empty() {
        clock.advance(origin.arrivals.end, LONGEST_STOP);
    }
    origin.arrived = clock.elapsed();
}
