//! Recognises what a sender sends again.

use foldhash::HashSet;

use crate::{segment::Segment, value::stable_hash};

/// Remembers at least the last `capacity` digests, in two generations.
pub struct Recent {
    capacity: usize,
    generations: [HashSet<u64>; 2],
}

impl Recent {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, generations: Default::default() }
    }

    pub fn contains(&self, digest: u64) -> bool {
        self.generations.iter().any(|digests| digests.contains(&digest))
    }

    /// Whether it is new.
    pub fn insert(&mut self, digest: u64) -> bool {
        if self.generations[0].len() == self.capacity {
            self.generations.swap(0, 1);
            self.generations[0].clear();
        }
        !self.generations[1].contains(&digest) && self.generations[0].insert(digest)
    }

    /// Of the segment's spans from `first` on, keeps those not seen before. A collector that retries may put
    /// a span in another batch. A client and a server may share one id, so that alone does not make a repeat.
    pub fn drop_repeated_spans(&mut self, segment: &mut Segment, first: usize) {
        let mut added = segment.spans.split_off(first);
        added.retain(|span| {
            let ids = (u128::from_le_bytes(span.trace), span.span, span.parent);
            let resource = segment.resources[span.resource as usize].fingerprint;
            self.insert(stable_hash((ids, resource, span.time, span.nanos, span.kind as u8)))
        });
        segment.spans.append(&mut added);
    }
}
