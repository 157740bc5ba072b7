//! The segments in order of arrival, kept within the caps. It reads no clock.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, Mutex},
};

use crate::{
    Config, Error, Usage,
    clock::{Clock, LONGEST_STEP, LONGEST_STOP},
    config::Size,
    disk::Folder,
    frames::{Frame, Request},
    lock,
    loss::Losses,
    otlp::{Malformed, Rejected},
    query::Snapshot,
    repeats::Repeats,
    segment::{Segment, total_rows},
    slot::{Origin, Slot},
    time::{Extents, HOUR},
    workers::{cores, on_each_core},
};

/// A segment takes requests for this long, so that they are all about one age.
const FILLING_TIME: i64 = HOUR / 2;

pub struct Segments {
    config: Config,
    folder: Option<Arc<Folder>>,
    /// From files, which the caps do not apply to.
    loaded: Vec<Arc<Segment>>,
    /// Oldest first.
    slots: VecDeque<Slot>,
    /// The number of the slot that takes requests, which is the last.
    open: Option<u64>,
    next_number: u64,
    dropped: Extents,
    clock: Clock,
    repeats: Repeats,
    rejected: u64,
    disk_error: Option<String>,
}

impl Segments {
    pub fn in_memory(config: Config) -> Self {
        Self {
            config,
            folder: None,
            loaded: Vec::new(),
            slots: VecDeque::new(),
            open: None,
            next_number: 0,
            dropped: Extents::default(),
            clock: Clock::default(),
            repeats: Repeats::recent(),
            rejected: 0,
            disk_error: None,
        }
    }

    /// The caps apply as it reads, so a folder that was filled under higher ones takes no more memory.
    pub fn open(folder: Arc<Folder>, config: Config, now: i64) -> Result<Self, Error> {
        let mut all =
            Self { dropped: folder.dropped(), folder: Some(folder.clone()), ..Self::in_memory(config) };
        let mut losses = Losses::after(&all.dropped);
        let numbers = folder.segments()?;
        for together in numbers.chunks(cores()) {
            let queue = Mutex::new(together.iter());
            // Version 0.1.0 kept any request that fitted the cap.
            let replay = |number: &u64| (*number, Slot::replay(&folder, *number, config.cap().memory));
            let next = || lock(&queue).next();
            let replayed = on_each_core(|| std::iter::from_fn(next).map(replay).collect::<Vec<_>>());
            let mut replayed: Vec<_> = replayed.into_iter().flatten().collect();
            replayed.sort_by_key(|(number, _)| *number);
            for (number, replayed) in replayed {
                let mut slot = replayed?.without_repeats(&mut all.repeats);
                losses.note(&mut slot.origin, slot.segment.times());
                if Some(&number) == numbers.last() {
                    losses.close(&mut slot.origin, now);
                }
                all.resume(&mut slot.origin);
                all.slots.push_back(slot);
            }
            all.enforce_size();
        }
        all.clock.advance(now, LONGEST_STOP);
        all.enforce_caps(now);
        Ok(all)
    }

    /// Carries the numbers and the clock on from something that was read back.
    fn resume(&mut self, origin: &mut Origin) {
        self.next_number = origin.last + 1;
        if !origin.arrivals.is_empty() {
            origin.arrived = self.clock.advance(origin.arrivals.end, LONGEST_STOP);
        }
    }

    pub fn keep(&mut self, segments: Vec<Segment>) {
        self.loaded.extend(segments.into_iter().map(Arc::new));
    }

    pub fn receive(
        &mut self,
        request: &Request<'_>,
        frame: Option<io::Result<Frame>>,
        now: i64,
    ) -> Result<Rejected, Malformed> {
        if self.repeats.requests.contains(request.digest) {
            return Ok(Rejected::default());
        }
        self.open_slot(request.arrival);
        let slot = self.slots.back_mut().expect("a slot was just opened");
        let before = slot.segment.rows();
        let (rejected, digest) = slot.add(request, self.config.request().memory)?;
        let after = slot.segment.rows();
        self.repeats.remove(slot.segment_mut(0), &[before, after]);
        if let Some(digest) = digest {
            self.repeats.requests.insert(digest);
        }
        self.rejected += rejected.count;

        let origin = &mut slot.origin;
        origin.arrived = self.clock.advance(now, LONGEST_STEP);
        if let (Some(folder), Some(frame)) = (&self.folder, frame) {
            let written = frame.and_then(|frame| folder.append(origin.last, origin.disk_bytes, &frame));
            if let (Err(error), None) = (&written, &self.disk_error) {
                tracing::warn!("telemetry is being kept in memory only: {error}");
            }
            self.disk_error =
                written.map(|length| origin.disk_bytes = length).err().map(|error| error.to_string());
        }
        self.enforce_caps(now);
        Ok(rejected)
    }

    pub fn snapshot(&mut self, now: i64) -> Snapshot {
        self.enforce_caps(now);
        let segments = self.loaded.iter().chain(self.slots.iter().map(|slot| &slot.segment));
        let mut lost = Extents::default();
        lost.add(self.origins().flat_map(|origin| origin.lost.iter()));
        Snapshot { segments: segments.cloned().collect(), dropped: self.dropped.clone(), lost }
    }

    pub fn usage(&mut self, now: i64) -> Usage {
        let segments = self.snapshot(now).segments;
        let [spans, logs, points] = total_rows(segments.iter().map(Arc::as_ref));
        let size = self.size();
        Usage {
            spans,
            logs,
            points,
            memory_bytes: (size.memory + self.loaded.iter().map(|segment| segment.bytes()).sum::<usize>())
                as u64,
            disk_bytes: size.disk as u64,
            rejected: self.rejected,
            damaged: self.origins().map(|origin| origin.damaged).sum(),
            disk_error: self.disk_error.clone(),
        }
    }

    fn origins(&self) -> impl Iterator<Item = &Origin> {
        self.slots.iter().map(|slot| &slot.origin)
    }

    fn size(&self) -> Size {
        self.slots.iter().map(Slot::size).sum()
    }

    /// Leaves a slot that takes requests last.
    fn open_slot(&mut self, now: i64) {
        if let Some(slot) = self.slots.back_mut().filter(|slot| Some(slot.origin.last) == self.open) {
            let is_recent = slot.origin.arrivals.covering(now).length() < FILLING_TIME;
            if is_recent && !slot.size().exceeds(self.config.segment()) {
                return;
            }
            slot.segment_mut(0).seal();
        }
        self.slots.push_back(Slot::new(self.next_number));
        self.open = Some(self.next_number);
        self.next_number += 1;
    }

    fn enforce_caps(&mut self, now: i64) {
        let oldest = self.clock.advance(now, LONGEST_STEP).saturating_sub(self.config.max_age());
        // A file with nothing left to read has no age. It is the sign of a loss, and stays as long as the next.
        let first_arrival = |slots: &VecDeque<Slot>| {
            slots.iter().find(|slot| !slot.origin.arrivals.is_empty()).map(|slot| slot.origin.arrived)
        };
        while first_arrival(&self.slots).is_some_and(|arrived| arrived < oldest) {
            self.remove_oldest();
        }
        self.enforce_size();
    }

    fn enforce_size(&mut self) {
        while self.size().exceeds(self.config.cap()) {
            self.remove_oldest();
        }
    }

    fn remove_oldest(&mut self) {
        let Some(Slot { origin, segment }) = self.slots.pop_front() else { return };
        self.dropped.add(Extents::covering(segment.each_time()).iter().chain(origin.lost.iter()));
        // Deletes first, which a full disk allows.
        let remove = |folder: &Arc<Folder>| {
            folder.remove_segment(origin.last).and_then(|()| folder.save_dropped(&self.dropped))
        };
        if let Some(Err(error)) = self.folder.as_ref().map(remove) {
            tracing::warn!("could not remove old telemetry: {error}");
        }
    }
}

#[cfg(test)]
mod tests;
