//! The rollups in order of arrival, kept within their part of the caps by making the older ones coarser.

use std::{fs, sync::Arc};

use inquest_core::Signal;

use super::{Rollup, SIGNALS, Step, file};
use crate::{
    Error,
    config::Size,
    disk::{Folder, Numbers},
    slot::{Origin, Slot},
    time::{Extent, Extents, HOUR},
};

/// Rollups are joined up to this part of the budget.
const SLICES: usize = 8;
/// And to this much time, since it expires, or is lost to a damaged byte, as a whole.
const MAX_ARRIVALS: i64 = 6 * HOUR;

pub struct Rollups {
    budget: Size,
    folder: Option<Arc<Folder>>,
    /// Oldest, and so coarsest, first.
    slots: Vec<RollupSlot>,
}

pub struct RollupSlot {
    pub origin: Origin,
    pub rollup: Arc<Rollup>,
}

impl RollupSlot {
    /// A damaged file gives an empty rollup, which stands for the loss.
    fn read(folder: &Folder, numbers: Numbers, step: Step) -> Result<Self, Error> {
        let path = folder.rollup(numbers);
        let bytes = fs::read(&path).unwrap_or_default();
        let mut origin = Origin { numbers, disk_bytes: bytes.len(), ..Origin::default() };
        let rollup = file::decode(&bytes, &mut origin);
        let rollup =
            rollup.map_err(|newer| Error::BadFile { path: path.clone(), reason: newer.to_string() })?;
        let rollup = rollup.unwrap_or_else(|| {
            tracing::warn!("{}: this rollup could not be read", path.display());
            origin.damaged = 1;
            Rollup { step, ..Rollup::default() }
        });
        Ok(Self { origin, rollup: Arc::new(rollup) })
    }

    fn size(&self) -> Size {
        Size { memory: self.rollup.bytes(), disk: self.origin.disk_bytes }
    }

    /// The times of all that it holds or stands for.
    fn extents(&self) -> impl Iterator<Item = Extent> {
        let own = SIGNALS.map(|signal| self.rollup.extents(signal));
        let all = own.iter().chain(&self.rollup.dropped).chain([&self.origin.lost]);
        all.flat_map(Extents::iter).collect::<Vec<_>>().into_iter()
    }
}

impl Rollups {
    pub fn new(budget: Size, folder: Option<Arc<Folder>>) -> Self {
        Self { budget, folder, slots: Vec::new() }
    }

    /// Reads back the next file, and gives its origin and the times of its rows.
    pub fn read(&mut self, folder: &Folder, numbers: Numbers) -> Result<(&mut Origin, Extent), Error> {
        let step = self.slots.last().map_or(Step::Hour, |slot| slot.rollup.step);
        let slot = self.slots.push_mut(RollupSlot::read(folder, numbers, step)?);
        Ok((&mut slot.origin, slot.rollup.times.into_iter().fold(Extent::default(), Extent::union)))
    }

    pub fn slots(&self) -> &[RollupSlot] {
        &self.slots
    }

    pub fn newest_mut(&mut self) -> Option<&mut Origin> {
        self.slots.last_mut().map(|slot| &mut slot.origin)
    }

    pub fn size(&self) -> Size {
        self.slots.iter().map(RollupSlot::size).sum()
    }

    /// Replaces the segment's file with the rollup's.
    pub fn add(&mut self, Slot { origin, segment }: Slot) {
        let rollup = Arc::new(Rollup::of(&segment, self.budget.memory));
        drop(segment);
        self.slots.push(RollupSlot { origin: Origin { disk_bytes: 0, ..origin }, rollup });
        self.merge_and_save(self.slots.len() - 1);
    }

    /// Removes what arrived before `oldest` or does not fit, and adds its times to `dropped`. Says whether it did.
    pub fn enforce_caps(&mut self, oldest: i64, dropped: &mut Extents) -> bool {
        let mut has_removed = false;
        while let Some(first) = self.slots.first() {
            if first.origin.arrived >= oldest {
                if !self.size().exceeds(self.budget) {
                    break;
                }
                if self.shrink() {
                    continue;
                }
            }
            let slot = self.slots.remove(0);
            dropped.add(slot.extents());
            self.folder.iter().for_each(|folder| folder.remove_within(slot.origin.numbers, None));
            has_removed = true;
        }
        has_removed
    }

    /// Makes one rollup smaller, unless the oldest should go instead. Hours may take three quarters of the budget,
    /// since reach matters most. Of the rest, minutes get twice what five-minute steps do.
    fn shrink(&mut self) -> bool {
        let of_step = |step| self.slots.iter().enumerate().filter(move |(_, slot)| slot.rollup.step == step);
        let size = |step| of_step(step).map(|(_, slot)| slot.size()).sum::<Size>();
        let (found, step, signals) =
            if size(Step::Hour).exceeds([self.budget.divided_by(4); 3].into_iter().sum()) {
                // Many series must not push the counts of spans out.
                let is_mostly_metrics = |rollup: &Rollup| {
                    !rollup.segment.points.is_empty() && 2 * rollup.count_bytes() < rollup.bytes()
                };
                let found = of_step(Step::Hour).find(|(_, slot)| is_mostly_metrics(&slot.rollup));
                (found, Step::Hour, &[Signal::Spans, Signal::Logs][..])
            } else if 2 * size(Step::FiveMinutes).memory > size(Step::Minute).memory {
                (of_step(Step::FiveMinutes).next(), Step::Hour, &SIGNALS[..])
            } else {
                (of_step(Step::Minute).next(), Step::FiveMinutes, &SIGNALS[..])
            };
        let Some((index, slot)) = found else { return false };
        self.slots[index].rollup = Arc::new(Rollup::merged(&[&slot.rollup], step, signals));
        self.merge_and_save(index);
        true
    }

    /// Joins a rollup with those before it that stand for about as many segments, so that each count is copied only a few times.
    fn merge_and_save(&mut self, last: usize) {
        let (mut first, mut origin) = (last, self.slots[last].origin.clone());
        let (step, mut bytes) = (self.slots[last].rollup.step, self.slots[last].rollup.bytes());
        while let Some(earlier) = first.checked_sub(1).map(|index| &self.slots[index])
            && earlier.rollup.step == step
            && earlier.origin.numbers.count() < 2 * origin.numbers.count()
            && earlier.rollup.bytes() + bytes <= self.budget.memory / SLICES
            && earlier.origin.arrivals.union(origin.arrivals).length() <= MAX_ARRIVALS
        {
            (first, bytes, origin) =
                (first - 1, bytes + earlier.rollup.bytes(), earlier.origin.followed_by(&origin));
        }
        if first < last {
            let parts: Vec<_> = self.slots[first..=last].iter().map(|slot| &*slot.rollup).collect();
            let rollup = Arc::new(Rollup::merged(&parts, step, &SIGNALS));
            self.slots.splice(first..=last, [RollupSlot { origin, rollup }]);
        }

        let Some(folder) = &self.folder else { return };
        let RollupSlot { origin, rollup } = &mut self.slots[first];
        match file::encode(origin, rollup)
            .and_then(|bytes| folder.save_rollup(origin.numbers, &bytes).map(|()| bytes.len()))
        {
            Ok(length) => origin.disk_bytes = length,
            Err(error) => {
                tracing::debug!("a rollup is being kept in memory only: {error}");
                // Earlier rollups' files stay until a later one replaces them.
                folder.remove_segment(origin.numbers.last);
            }
        }
    }
}
