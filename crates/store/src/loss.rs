//! The times that damaged or missing files may have held, so that answers about them are partial.

use crate::{
    disk::Numbers,
    slot::Origin,
    time::{Extent, Extents, MINUTE},
};

/// How long a sender may hold a record before it arrives.
const SENDING_DELAY: i64 = MINUTE;

/// Follows the files as they are read back, in order. What is lost arrived after the last request that could
/// be read, and before the next.
pub struct Losses {
    last_read: i64,
    next_number: Option<u64>,
    /// When the loss began, until a later request shows where it ended.
    since: Option<i64>,
}

impl Losses {
    /// `dropped` is what the caps removed before the first file.
    pub fn after(dropped: &Extents) -> Self {
        let first = dropped.iter().next();
        Self {
            last_read: first.map_or(0, |its| its.end),
            next_number: first.is_none().then_some(0),
            since: None,
        }
    }

    /// Adds to `origin` what was lost before it. `times` are those of its rows.
    pub fn note(&mut self, origin: &mut Origin, times: Extent) {
        let Numbers { first, last } = origin.numbers;
        if self.next_number.replace(last + 1).is_some_and(|number| number != first) {
            self.since = self.since.or(Some(self.last_read));
        }
        if !times.is_empty() {
            self.close(origin, origin.arrivals.start);
            self.last_read = times.end.min(origin.arrivals.end);
        }
        if origin.damaged > 0 {
            self.since = self.since.or(Some(self.last_read));
        }
    }

    /// The same, and what was lost within it. A rollup has that on record.
    pub fn note_segment(&mut self, origin: &mut Origin, times: Extent) {
        self.note(origin, times);
        if origin.damaged > 0 && !times.is_empty() {
            // Signals are sent apart, so a lost request may be about any of the file's times.
            origin.lost.add([Extent { end: self.last_read, ..times }.widened(SENDING_DELAY, 0)]);
        }
    }

    /// Ends a loss that is still open, and adds it to `origin`.
    pub fn close(&mut self, origin: &mut Origin, end: i64) {
        origin.lost.add(self.since.take().map(|start| Extent { start, end }.widened(SENDING_DELAY, 0)));
    }
}
