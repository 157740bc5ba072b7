//! The times that damaged or missing files may have held, so that answers about them are partial.

use crate::{
    segment::{Extent, SECOND},
    shelf::Slot,
};

/// How long a sender may hold a record before it arrives.
const SENDING_DELAY: i64 = 60 * SECOND;

/// What is lost arrived after the last request that could be read, and before the next.
/// `slots` are those found on disk, in order, and `dropped` is what the caps removed before them.
pub fn extents(slots: &[Slot], dropped: Extent, now: i64) -> Vec<Extent> {
    let mut extents = Vec::new();
    let (mut last_read, mut expected) = (dropped.end.max(0), dropped.is_empty().then_some(0));
    // When the loss began, until a later request shows where it ended.
    let mut since = None;
    for slot in slots {
        if expected.replace(slot.number + 1).is_some_and(|number| number != slot.number) {
            since = since.or(Some(last_read));
        }
        let times = slot.segment.times();
        if !times.is_empty() {
            extents.extend(since.take().map(|start| Extent { start, end: slot.arrivals.start }));
            last_read = times.end.min(slot.arrivals.end);
        }
        if slot.is_damaged {
            // Signals are sent apart, so the rest of the file may be about the same times as its start.
            since = since.or(Some(last_read.min(times.start)));
        }
    }
    extents.extend(since.map(|start| Extent { start, end: now }));
    extents.into_iter().map(|extent| extent.widened(SENDING_DELAY, 0)).collect()
}
