//! The segments in order of arrival, kept within the caps. It reads no clock.

mod restart;

use std::{collections::VecDeque, io, sync::Arc};

use crate::{
    Config, Usage,
    clock::{Clock, LONGEST_STEP},
    config::Size,
    disk::Folder,
    frames::{Frame, Request},
    otlp::{Malformed, Rejected},
    query::Snapshot,
    repeats::Repeats,
    rollup::{Rollups, SIGNALS},
    segment::{Segment, total_rows},
    slot::{Origin, Slot},
    time::{Extents, HOUR},
    value::timestamp,
};

/// A segment takes requests for this long, so that they are all about one age.
const FILLING_TIME: i64 = HOUR / 2;

pub struct Segments {
    config: Config,
    folder: Option<Arc<Folder>>,
    /// From files, which the caps do not apply to.
    loaded: Vec<Arc<Segment>>,
    /// Of the segments before the slots.
    rollups: Rollups,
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
            rollups: Rollups::new(config.rollups(), None),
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
            let written =
                frame.and_then(|frame| folder.append(origin.numbers.last, origin.disk_bytes, &frame));
            if let (Err(error), None) = (&written, &self.disk_error) {
                tracing::warn!("telemetry is being kept in memory only: {error}");
            }
            self.disk_error =
                written.map(|length| origin.disk_bytes = length).err().map(|error| error.to_string());
        }
        // Now, since later a query may hold it, and sealing would then copy all of it.
        if slot.size().exceeds(self.config.segment()) {
            slot.segment_mut(0).seal();
            self.open = None;
        }
        self.enforce_caps(now);
        Ok(rejected)
    }

    pub fn snapshot(&mut self, now: i64) -> Snapshot {
        self.enforce_caps(now);
        let segments = self.loaded.iter().chain(self.slots.iter().map(|slot| &slot.segment));
        let mut lost = Extents::default();
        lost.add(self.origins().flat_map(|origin| origin.lost.iter()));
        let rollups = self.rollups.slots().iter().map(|slot| slot.rollup.clone()).collect();
        Snapshot { segments: segments.cloned().collect(), rollups, dropped: self.dropped.clone(), lost }
    }

    pub fn usage(&mut self, now: i64) -> Usage {
        let segments = self.snapshot(now).segments;
        let [spans, logs, points] = total_rows(segments.iter().map(Arc::as_ref));
        let size = self.size();
        let since = |origin: &Origin| (!origin.arrivals.is_empty()).then(|| timestamp(origin.arrivals.start));
        Usage {
            spans,
            logs,
            points,
            memory_bytes: (size.memory + self.loaded.iter().map(|segment| segment.bytes()).sum::<usize>())
                as u64,
            disk_bytes: size.disk as u64,
            rollup_bytes: self.rollups.size().memory as u64,
            records_since: self.slots.iter().find_map(|slot| since(&slot.origin)),
            rollups_since: self.rollups.slots().iter().find_map(|slot| since(&slot.origin)),
            rejected: self.rejected,
            damaged: self.origins().map(|origin| origin.damaged).fold(0, u64::saturating_add),
            disk_error: self.disk_error.clone(),
        }
    }

    fn origins(&self) -> impl Iterator<Item = &Origin> {
        let rolled_up = self.rollups.slots().iter().map(|slot| &slot.origin);
        rolled_up.chain(self.slots.iter().map(|slot| &slot.origin))
    }

    fn size(&self) -> Size {
        self.slots.iter().map(Slot::size).chain([self.rollups.size()]).sum()
    }

    /// Leaves a slot that takes requests last.
    fn open_slot(&mut self, now: i64) {
        if let Some(slot) = self.slots.back_mut().filter(|slot| Some(slot.origin.numbers.last) == self.open) {
            if slot.origin.arrivals.covering(now).length() < FILLING_TIME {
                return;
            }
            slot.segment_mut(0).seal();
        }
        self.slots.push_back(Slot::new(self.next_number));
        self.open = Some(self.next_number);
        self.next_number += 1;
    }

    fn enforce_caps(&mut self, now: i64) {
        let elapsed = self.clock.advance(now, LONGEST_STEP);
        let oldest = elapsed.saturating_sub(self.config.max_age());
        while self.slots.front().is_some_and(|slot| slot.origin.arrived < oldest && !self.is_unused(slot)) {
            self.remove_oldest();
        }
        self.enforce_size(elapsed.saturating_sub(self.config.max_rollup_age()));
    }

    /// Whether it is open, and has been sent only requests that were refused.
    fn is_unused(&self, slot: &Slot) -> bool {
        Some(slot.origin.numbers.last) == self.open && slot.origin.arrivals.is_empty()
    }

    /// Also removes the rollups of what arrived before `oldest`.
    fn enforce_size(&mut self, oldest: i64) {
        loop {
            if self.rollups.enforce_caps(oldest, &mut self.dropped) {
                self.save_dropped();
            }
            if !self.size().exceeds(self.config.cap()) {
                return;
            }
            self.remove_oldest();
        }
    }

    fn remove_oldest(&mut self) {
        let Some(slot) = self.slots.pop_front() else { return };
        if self.config.rollup_days > 0 {
            return self.rollups.add(slot);
        }
        let times = Extents::covering(SIGNALS.into_iter().flat_map(|signal| slot.segment.each_time(signal)));
        self.dropped.add(times.iter().chain(slot.origin.lost.iter()));
        // Deletes first, which a full disk allows.
        self.folder.iter().for_each(|folder| folder.remove_segment(slot.origin.numbers.last));
        self.save_dropped();
    }

    fn save_dropped(&self) {
        if let Some(Err(error)) = self.folder.as_ref().map(|folder| folder.save_dropped(&self.dropped)) {
            tracing::warn!("could not record what the caps removed: {error}");
        }
    }
}

#[cfg(test)]
mod tests;
