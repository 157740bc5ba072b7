//! Recognises what a sender sends again. A collector that retries may put a record in another batch.

use foldhash::HashSet;

use crate::{
    segment::{Record, Segment},
    time::SECOND,
    value::stable_hash,
};

const REMEMBERED_REQUESTS: usize = 20_000;
/// As many as fit two tables of 4.7 MB.
const REMEMBERED_SPANS: usize = 450_000;
/// And two of 1.2 MB.
const REMEMBERED_LOGS: usize = 110_000;
const MILLISECOND: i64 = SECOND / 1000;

pub struct Repeats {
    pub requests: Recent,
    spans: Recent,
    logs: Recent,
}

impl Repeats {
    pub fn recent() -> Self {
        let [requests, spans, logs] =
            [REMEMBERED_REQUESTS, REMEMBERED_SPANS, REMEMBERED_LOGS].map(Recent::new);
        Self { requests, spans, logs }
    }

    pub fn unbounded() -> Self {
        let [requests, spans, logs] = [usize::MAX; 3].map(Recent::new);
        Self { requests, spans, logs }
    }

    /// Removes the spans and logs that were seen before, from the segment's last requests.
    /// `bounds` are its [rows](Segment::rows) before the first of them, and after each.
    pub fn remove(&mut self, segment: &mut Segment, bounds: &[[usize; 3]]) {
        let Some(&[first_span, first_log, _]) = bounds.first() else { return };
        let (mut spans, mut logs) = (first_span, first_log);
        for row in first_span..segment.spans.len() {
            let span = segment.spans[row];
            if self.spans.insert(span_digest(segment, &span)) {
                segment.spans[spans] = span;
                spans += 1;
            }
        }
        segment.spans.truncate(spans);

        for request in bounds.windows(2) {
            // Equal lines within one request were written that often, so they are remembered only after it.
            let mut digests = Vec::new();
            for row in request[0][1]..request[1][1] {
                let log = segment.logs[row];
                let digest = log_digest(segment, &log);
                if !digest.is_some_and(|digest| self.logs.contains(digest)) {
                    digests.extend(digest);
                    segment.logs[logs] = log;
                    logs += 1;
                }
            }
            for digest in digests {
                self.logs.insert(digest);
            }
        }
        segment.logs.truncate(logs);
    }
}

/// A client and a server may share one id, so that alone does not make a repeat.
fn span_digest(segment: &Segment, span: &Record) -> u64 {
    let ids = (u128::from_le_bytes(span.trace), span.span, span.parent);
    let resource = segment.resources[span.resource as usize].fingerprint;
    stable_hash((ids, resource, span.time, span.nanos, span.kind as u8))
}

/// A log has no id. Only a fine clock tells a repeat from the same line written twice.
fn log_digest(segment: &Segment, log: &Record) -> Option<u64> {
    let observed = match log.nanos {
        _ if log.time % MILLISECOND != 0 => 0,
        observed if observed % MILLISECOND != 0 || (log.span != 0 && log.time % SECOND != 0) => observed,
        _ => return None,
    };
    let ids = (u128::from_le_bytes(log.trace), log.span);
    let resource = segment.resources[log.resource as usize].fingerprint;
    let content = segment.dictionary.fingerprint(log.terms.of(&segment.terms).iter().copied());
    Some(stable_hash((ids, resource, log.time, observed, log.severity, content)))
}

/// Remembers at least the last `capacity` digests, in two generations.
pub struct Recent {
    capacity: usize,
    generations: [HashSet<u64>; 2],
}

impl Recent {
    fn new(capacity: usize) -> Self {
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
}
