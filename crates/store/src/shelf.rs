//! The segments in order of arrival, kept within the caps. It reads no clock.

use std::{
    collections::VecDeque,
    io,
    path::Path,
    sync::{Arc, Mutex},
};

use serde::Serialize;

use crate::{
    Config, Error,
    disk::Folder,
    lock, loss, on_each_core,
    otlp::{self, Encoding, Malformed, Rejected},
    query::Snapshot,
    repeats::Recent,
    segment::{Extent, SECOND, SEGMENT_BYTES, Segment, total_rows},
    value::stable_hash,
};

const HOUR: i64 = 3600 * SECOND;
/// A segment is at most this part of each cap, so that making room never empties the store.
const SLICES: u64 = 8;
/// At least this many requests are recognised when their sender tries again.
const REMEMBERED_REQUESTS: usize = 20_000;
/// And this many spans: as many as fit two tables of 4.7 MB.
const REMEMBERED_SPANS: usize = 450_000;

pub struct Request<'a> {
    pub body: &'a [u8],
    pub encoding: Encoding,
    pub arrival: i64,
    digest: u64,
}

impl<'a> Request<'a> {
    pub fn new(body: &'a [u8], encoding: Encoding, arrival: i64) -> Self {
        Self { body, encoding, arrival, digest: stable_hash((body, encoding)) }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Usage {
    pub spans: u64,
    pub logs: u64,
    pub points: u64,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
    /// Unusable records since the process started.
    pub rejected: u64,
    /// Why the last request was kept in memory only.
    pub disk_error: Option<String>,
}

pub struct Shelf {
    config: Config,
    folder: Option<Folder>,
    /// From files, which the caps do not apply to.
    loaded: Vec<Arc<Segment>>,
    /// Oldest first. Only the last may be open.
    slots: VecDeque<Slot>,
    next_number: u64,
    dropped: Extent,
    /// The times of what damaged or missing files held.
    lost: Vec<Extent>,
    requests: Recent,
    spans: Recent,
    rejected: u64,
    disk_error: Option<String>,
}

/// A segment, and the file of the requests that filled it.
#[derive(Default)]
pub struct Slot {
    pub number: u64,
    pub segment: Arc<Segment>,
    open: bool,
    pub arrivals: Extent,
    /// Its file could not be read to the end.
    pub is_damaged: bool,
    disk_bytes: u64,
}

impl Shelf {
    pub fn in_memory(config: Config) -> Self {
        Self {
            config,
            folder: None,
            loaded: Vec::new(),
            slots: VecDeque::new(),
            next_number: 0,
            dropped: Extent::default(),
            lost: Vec::new(),
            requests: Recent::new(REMEMBERED_REQUESTS),
            spans: Recent::new(REMEMBERED_SPANS),
            rejected: 0,
            disk_error: None,
        }
    }

    pub fn open(path: &Path, config: Config, now: i64) -> Result<Self, Error> {
        let folder = Folder::open(path, megabytes(config.min_free_disk_mb))?;
        let queue = Mutex::new(folder.numbers()?);
        let replayed = on_each_core(|| {
            std::iter::from_fn(|| lock(&queue).pop())
                .map(|number| Slot::replay(&folder, number))
                .collect::<Vec<_>>()
        });
        let mut replayed = replayed.into_iter().flatten().collect::<Result<Vec<_>, _>>()?;
        replayed.sort_by_key(|(slot, _)| slot.number);

        let mut shelf = Self { dropped: folder.dropped(), folder: Some(folder), ..Self::in_memory(config) };
        for (mut slot, digests) in replayed {
            for digest in digests {
                shelf.requests.insert(digest);
            }
            shelf.spans.drop_repeated_spans(Arc::make_mut(&mut slot.segment), 0);
            shelf.next_number = slot.number + 1;
            shelf.slots.push_back(slot);
        }
        shelf.lost = loss::extents(shelf.slots.make_contiguous(), shelf.dropped, now);
        shelf.enforce_caps(now);
        Ok(shelf)
    }

    pub fn is_persistent(&self) -> bool {
        self.folder.is_some()
    }

    pub fn keep(&mut self, segments: Vec<Segment>) {
        self.loaded.extend(segments.into_iter().map(Arc::new));
    }

    /// `frame` is the request as the disk stores it.
    pub fn receive(
        &mut self,
        request: &Request<'_>,
        frame: Option<io::Result<Vec<u8>>>,
    ) -> Result<Rejected, Malformed> {
        if self.requests.contains(request.digest) {
            return Ok(Rejected::default());
        }
        self.make_room(request.arrival);
        let slot = self.slots.back_mut().expect("room was just made");
        let first = slot.segment.spans.len();
        let outcome = slot.add(request);
        self.spans.drop_repeated_spans(Arc::make_mut(&mut slot.segment), first);
        if let (Ok(_), Some(folder), Some(frame)) = (&outcome, &self.folder, frame) {
            let written = frame.and_then(|frame| folder.append(slot.number, slot.disk_bytes, &frame));
            if let (Err(error), None) = (&written, &self.disk_error) {
                tracing::warn!("telemetry is being kept in memory only: {error}");
            }
            self.disk_error =
                written.map(|length| slot.disk_bytes = length).err().map(|error| error.to_string());
        }
        self.enforce_caps(request.arrival);

        let (rejected, digest) = outcome?;
        if let Some(digest) = digest {
            self.requests.insert(digest);
        }
        self.rejected += rejected.count;
        Ok(rejected)
    }

    pub fn snapshot(&mut self, now: i64) -> Snapshot {
        self.enforce_caps(now);
        let segments = self.loaded.iter().chain(self.slots.iter().map(|slot| &slot.segment));
        Snapshot { segments: segments.cloned().collect(), dropped: self.dropped, lost: self.lost.clone() }
    }

    pub fn usage(&mut self, now: i64) -> Usage {
        let segments = self.snapshot(now).segments;
        let [spans, logs, points] = total_rows(segments.iter().map(Arc::as_ref));
        Usage {
            spans,
            logs,
            points,
            memory_bytes: segments.iter().map(|segment| segment.bytes() as u64).sum(),
            disk_bytes: self.slots.iter().map(|slot| slot.disk_bytes).sum(),
            rejected: self.rejected,
            disk_error: self.disk_error.clone(),
        }
    }

    /// Leaves an open slot last.
    fn make_room(&mut self, now: i64) {
        let Config { max_memory_mb, max_disk_mb, .. } = self.config;
        if let Some(slot) = self.slots.back_mut().filter(|slot| slot.open) {
            slot.open = (slot.segment.bytes() as u64)
                < (megabytes(max_memory_mb) / SLICES).min(SEGMENT_BYTES as u64)
                && slot.disk_bytes < megabytes(max_disk_mb) / SLICES
                && now - slot.arrivals.start < HOUR / 2;
            if slot.open {
                return;
            }
            Arc::make_mut(&mut slot.segment).seal();
        }
        self.slots.push_back(Slot { number: self.next_number, open: true, ..Slot::default() });
        self.next_number += 1;
    }

    fn enforce_caps(&mut self, now: i64) {
        let Config { max_memory_mb, max_disk_mb, max_age_hours, .. } = self.config;
        let oldest = now.saturating_sub(HOUR.saturating_mul(max_age_hours.get().into()));
        let total = |slots: &VecDeque<Slot>, size: fn(&Slot) -> u64| slots.iter().map(size).sum::<u64>();
        // A file with nothing left to read has no age. It is the sign of a loss, and stays as long as the next.
        let first_arrivals =
            |slots: &VecDeque<Slot>| slots.iter().map(|slot| slot.arrivals).find(|its| !its.is_empty());
        while first_arrivals(&self.slots).is_some_and(|arrivals| arrivals.end < oldest)
            || total(&self.slots, |slot| slot.segment.bytes() as u64) > megabytes(max_memory_mb)
            || total(&self.slots, |slot| slot.disk_bytes) > megabytes(max_disk_mb)
        {
            let Some(slot) = self.slots.pop_front() else { return };
            // One sender's fast clock must not mark the future as lost.
            let times = slot.segment.times();
            let lost = Extent { end: times.end.min(slot.arrivals.end), ..times };
            if !lost.is_empty() {
                self.dropped = self.dropped.union(lost);
            }
            if let Some(Err(error)) =
                self.folder.as_ref().map(|folder| folder.remove(slot.number, self.dropped))
            {
                tracing::warn!("could not remove old telemetry: {error}");
            }
        }
    }
}

impl Slot {
    /// Also gives the digest by which a retry is known, if it can be.
    fn add(&mut self, request: &Request<'_>) -> Result<(Rejected, Option<u64>), Malformed> {
        self.arrivals = self.arrivals.covering(request.arrival);
        // This copies the segment only while a query is reading it.
        let segment = Arc::make_mut(&mut self.segment);
        let logs = segment.logs.len();
        let rejected = otlp::decode(request.body, request.encoding, Some(request.arrival), segment)?;
        // Logs without times can be equal without being the same.
        let repeatable = segment.logs[logs..].iter().any(|log| log.time == request.arrival);
        Ok((rejected, (!repeatable).then_some(request.digest)))
    }

    fn replay(folder: &Folder, number: u64) -> Result<(Self, Vec<u64>), Error> {
        let (mut slot, mut digests) = (Self { number, ..Self::default() }, Vec::new());
        (slot.disk_bytes, slot.is_damaged) = folder.read(number, |request| {
            digests.extend(slot.add(request).map_err(io::Error::other)?.1);
            Ok(())
        })?;
        Arc::make_mut(&mut slot.segment).seal();
        Ok((slot, digests))
    }
}

fn megabytes(count: impl Into<u32>) -> u64 {
    u64::from(count.into()) << 20
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk;

    const NOW: i64 = 1_800_000_000 * SECOND;

    fn receive(shelf: &mut Shelf, time: i64, arrival: i64) {
        let body =
            format!(r#"{{"resourceLogs":[{{"scopeLogs":[{{"logRecords":[{{"timeUnixNano":{time}}}]}}]}}]}}"#);
        let request = Request::new(body.as_bytes(), Encoding::Json, arrival);
        shelf.receive(&request, Some(disk::frame(&request))).unwrap();
    }

    #[test]
    fn age_counts_from_arrival_across_a_restart() {
        let folder = tempfile::tempdir().unwrap();
        let config = Config { min_free_disk_mb: 0, ..Config::default() };
        let last_year = NOW - 365 * 24 * HOUR;
        let mut shelf = Shelf::open(folder.path(), config, NOW).unwrap();
        receive(&mut shelf, last_year, NOW);
        receive(&mut shelf, NOW, NOW + 10 * HOUR);
        assert_eq!(shelf.usage(NOW + 47 * HOUR).logs, 2);
        drop(shelf);

        let mut shelf = Shelf::open(folder.path(), config, NOW + 49 * HOUR).unwrap();
        assert_eq!(shelf.usage(NOW + 49 * HOUR).logs, 1);
        assert_eq!(shelf.dropped, Extent { start: last_year, end: last_year + 1 });
        assert_eq!(shelf.usage(NOW + 59 * HOUR), Usage::default());
    }

    #[test]
    fn only_the_time_of_a_damaged_or_missing_file_is_lost() {
        let harms: [fn(&Path) -> io::Result<()>; 2] =
            [|file| std::fs::remove_file(file), |file| std::fs::write(file, "?")];
        for harm in harms {
            let folder = tempfile::tempdir().unwrap();
            let open = || {
                Shelf::open(
                    folder.path(),
                    Config { min_free_disk_mb: 0, ..Config::default() },
                    NOW + 9 * HOUR,
                )
                .unwrap()
            };
            let mut shelf = open();
            (0..5).for_each(|hour| receive(&mut shelf, NOW + hour * HOUR, NOW + hour * HOUR));
            drop(shelf);
            assert!(open().lost.is_empty());

            harm(&folder.path().join("0000000002.segment")).unwrap();
            for _restart in 0..2 {
                let lost = open().lost;
                let is_lost = |hour| lost.iter().any(|extent| extent.contains(NOW + hour * HOUR));
                assert_eq!([0, 2, 4].map(is_lost), [false, true, false]);
            }
        }
    }

    #[test]
    fn a_snapshot_does_not_see_later_requests() {
        let mut shelf = Shelf::in_memory(Config::default());
        receive(&mut shelf, 1, NOW);
        let snapshot = shelf.snapshot(NOW);
        receive(&mut shelf, 2, NOW);
        assert_eq!((snapshot.segments[0].logs.len(), shelf.usage(NOW).logs), (1, 2));
    }
}
