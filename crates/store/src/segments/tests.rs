//! What needs a clock that the test sets.

use std::path::Path;

use super::*;
use crate::{
    otlp::Encoding,
    spool::Spool,
    time::{DAY, Extent, MINUTE, SECOND},
};

const NOW: i64 = 1_800_000_000 * SECOND;

fn open(path: &Path, now: i64) -> Segments {
    Segments::open(Arc::new(Folder::open(path, 0).unwrap()), Config::default(), now).unwrap()
}

fn receive(segments: &mut Segments, time: i64, arrival: i64) {
    let body =
        format!(r#"{{"resourceLogs":[{{"scopeLogs":[{{"logRecords":[{{"timeUnixNano":{time}}}]}}]}}]}}"#);
    let request = Request::new(body.as_bytes(), Encoding::Json, arrival);
    let frame = Frame::new(&request, Spool::new(None, usize::MAX).buffer());
    segments.receive(&request, Some(frame), arrival).unwrap();
}

/// Reads the clock as a running server does.
fn wait(segments: &mut Segments, from: i64, hours: i64) -> Usage {
    (0..=hours * 60).map(|minute| segments.usage(from + minute * MINUTE)).last().unwrap()
}

#[test]
fn age_counts_from_arrival_across_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let last_year = NOW - 365 * DAY;
    let mut segments = open(folder.path(), NOW);
    receive(&mut segments, last_year, NOW);
    wait(&mut segments, NOW, 10);
    receive(&mut segments, NOW, NOW + 10 * HOUR);
    assert_eq!(wait(&mut segments, NOW + 10 * HOUR, 37).logs, 2);
    drop(segments);

    let mut segments = open(folder.path(), NOW + 49 * HOUR);
    assert_eq!(segments.usage(NOW + 49 * HOUR).logs, 1);
    assert_eq!(wait(&mut segments, NOW + 49 * HOUR, 10).logs, 0);
    assert_eq!(wait(&mut segments, NOW + 59 * HOUR, 6 * 24), Usage::default());
    assert_eq!(segments.dropped.hull(), Extent { start: last_year, end: NOW + 1 });
    assert_eq!(segments.dropped.overlapping(Extent { start: NOW - 9 * DAY, end: NOW - DAY }), None);
}

#[test]
fn a_clock_that_jumps_deletes_nothing_and_age_counts_on() {
    for (jump, restarts) in [(40 * DAY, false), (40 * DAY, true), (-40 * DAY, false), (-40 * DAY, true)] {
        let folder = tempfile::tempdir().unwrap();
        let mut segments = open(folder.path(), NOW);
        for (logs, now) in (1..).zip([NOW, NOW + jump, NOW + MINUTE]) {
            if restarts {
                drop(segments);
                segments = open(folder.path(), now);
            }
            receive(&mut segments, now - 1, now);
            assert_eq!(segments.usage(now).logs, logs, "{jump} {restarts}");
        }
        drop(segments);
        let mut segments = open(folder.path(), NOW + HOUR);
        assert_eq!(wait(&mut segments, NOW + HOUR, 46).logs, 3);
        assert_eq!(wait(&mut segments, NOW + 47 * HOUR, 2).logs, 0);
    }
}

#[test]
fn only_the_time_of_a_damaged_or_missing_file_is_lost() {
    let harms: [fn(&Path) -> io::Result<()>; 2] =
        [|file| std::fs::remove_file(file), |file| std::fs::write(file, "?")];
    for harm in harms {
        let folder = tempfile::tempdir().unwrap();
        let lost = || open(folder.path(), NOW + 9 * HOUR).snapshot(NOW + 9 * HOUR).lost;
        let mut segments = open(folder.path(), NOW);
        (0..5).for_each(|hour| receive(&mut segments, NOW + hour * HOUR, NOW + hour * HOUR));
        drop(segments);
        assert_eq!(lost(), Extents::default());

        harm(&folder.path().join("0000000002.segment")).unwrap();
        for _restart in 0..2 {
            let lost = lost();
            let is_lost = |hour| lost.iter().any(|extent| extent.contains(NOW + hour * HOUR));
            assert_eq!([0, 2, 4].map(is_lost), [false, true, false]);
        }
    }
}

#[test]
fn a_snapshot_does_not_see_later_requests() {
    let mut segments = Segments::in_memory(Config::default());
    receive(&mut segments, 1, NOW);
    let snapshot = segments.snapshot(NOW);
    receive(&mut segments, 2, NOW);
    assert_eq!((snapshot.segments[0].logs.len(), segments.usage(NOW).logs), (1, 2));
}

#[test]
fn a_full_segment_is_not_copied_for_a_query_that_holds_it() {
    let mut segments =
        Segments::in_memory(Config { max_memory_mb: 1.try_into().unwrap(), ..Config::default() });
    let logs = vec![r#"{"timeUnixNano":1}"#; 2000].join(",");
    let body = format!(r#"{{"resourceLogs":[{{"scopeLogs":[{{"logRecords":[{logs}]}}]}}]}}"#);
    segments.receive(&Request::new(body.as_bytes(), Encoding::Json, NOW), None, NOW).unwrap();
    let held = segments.snapshot(NOW);
    receive(&mut segments, 2, NOW);
    assert!(Arc::ptr_eq(&held.segments[0], &segments.snapshot(NOW).segments[0]));
}
