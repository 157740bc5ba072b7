//! A segment, with what is known of the requests that filled it.

use std::{fs::File, sync::Arc};

use crate::{
    Error,
    config::Size,
    disk::{Folder, Numbers},
    frames::{self, Request},
    otlp::{self, Malformed, Rejected},
    repeats::Repeats,
    segment::Segment,
    time::{Extent, Extents},
};

/// Where some stored data came from.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Origin {
    pub numbers: Numbers,
    /// By the wall clock.
    pub arrivals: Extent,
    /// The store's own [clock](crate::clock) at the last arrival. Age counts from it.
    pub arrived: i64,
    /// How many stored requests or rollups could not be read back.
    pub damaged: u64,
    /// The times that those, and any missing files before it, may have held.
    pub lost: Extents,
    pub disk_bytes: usize,
}

impl Origin {
    pub fn followed_by(&self, next: &Self) -> Self {
        let mut lost = self.lost.clone();
        lost.add(next.lost.iter());
        Self {
            numbers: Numbers { last: next.numbers.last, ..self.numbers },
            arrivals: self.arrivals.union(next.arrivals),
            arrived: self.arrived.max(next.arrived),
            damaged: self.damaged.saturating_add(next.damaged),
            lost,
            disk_bytes: self.disk_bytes + next.disk_bytes,
        }
    }
}

#[derive(Default)]
pub struct Slot {
    pub origin: Origin,
    pub segment: Arc<Segment>,
}

/// A slot as its file gave it, with the repeats still in it.
pub struct Replayed {
    slot: Slot,
    digests: Vec<u64>,
    /// The segment's rows before the first request, and after each.
    bounds: Vec<[usize; 3]>,
}

impl Slot {
    pub fn new(number: u64) -> Self {
        Self { origin: Origin { numbers: Numbers::one(number), ..Origin::default() }, ..Self::default() }
    }

    pub fn size(&self) -> Size {
        Size { memory: self.segment.bytes(), disk: self.origin.disk_bytes }
    }

    /// This copies the segment only while a query is reading it.
    pub fn segment_mut(&mut self, more_bytes: usize) -> &mut Segment {
        let segment = Arc::make_mut(&mut self.segment);
        segment.expect(more_bytes);
        segment
    }

    /// Also gives the digest by which a retry is known, if it can be.
    pub fn add(&mut self, request: &Request<'_>, room: usize) -> Result<(Rejected, Option<u64>), Malformed> {
        let segment = self.segment_mut(request.body.len());
        let logs = segment.logs.len();
        let rejected = otlp::decode(request.body, request.encoding, Some(request.arrival), room, segment)?;
        // Logs without times can be equal without being the same.
        let repeatable = segment.logs[logs..].iter().any(|log| log.time == request.arrival);
        self.origin.arrivals = self.origin.arrivals.covering(request.arrival);
        Ok((rejected, (!repeatable).then_some(request.digest)))
    }

    /// `room` is the memory that one request may take.
    pub fn replay(folder: &Folder, number: u64, room: usize) -> Result<Replayed, Error> {
        let path = folder.segment(number);
        let file = File::open(&path).map_err(Error::at(&path))?;
        let length = file.metadata().map_err(Error::at(&path))?.len();
        let (mut slot, mut digests, mut bounds) = (Self::new(number), Vec::new(), vec![[0; 3]]);
        let damaged = frames::read(file, length, |request| {
            let Ok((_, digest)) = slot.add(request, room) else { return false };
            digests.extend(digest);
            bounds.push(slot.segment.rows());
            true
        });
        let damaged =
            damaged.map_err(|newer| Error::BadFile { path: path.clone(), reason: newer.to_string() })?;
        if damaged > 0 {
            tracing::warn!(
                "{}: {damaged} of its requests could not be read; the others were",
                path.display()
            );
        }
        slot.origin = Origin { damaged, disk_bytes: length as usize, ..slot.origin };
        Ok(Replayed { slot, digests, bounds })
    }
}

impl Replayed {
    /// Slots must come here in the order they were filled.
    pub fn without_repeats(mut self, repeats: &mut Repeats) -> Slot {
        for digest in self.digests {
            repeats.requests.insert(digest);
        }
        let segment = Arc::make_mut(&mut self.slot.segment);
        repeats.remove(segment, &self.bounds);
        segment.seal();
        self.slot
    }
}
