//! Restarts and caps.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use inquest_core::Observation;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::json;

use crate::support::*;

const FIRST_FILE: &str = "0000000000.segment";

#[tokio::test]
async fn what_was_acknowledged_is_there_after_a_restart_and_private() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("telemetry");
    let [spans, logs, metrics] = everything();
    let store = open(&folder, json!({})).unwrap();
    post(&store, "/v1/traces", &[("content-type", "application/x-protobuf")], protobuf(&spans)).await;
    post_json(&store, "/v1/logs", &logs).await;
    post_json(&store, "/v1/logs", "{\"resourceLogs\": [").await;
    post_json(&store, "/v1/metrics", metrics).await;
    assert!(open(&folder, json!({})).err().unwrap().ends_with("another process is using it"));
    drop(store);

    let store = open(&folder, json!({})).unwrap();
    post_json(&store, "/v1/logs", logs).await;
    assert_eq!(all_answers(&store), all_answers(&store_of(&everything())));
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&folder), mode(&folder.join(FIRST_FILE))), (0o700, 0o600));
}

#[tokio::test]
async fn a_crash_in_mid_write_costs_only_that_request() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), json!({})).unwrap();
    post_json(&store, "/v1/logs", logs("api", [log(1, "first")])).await;
    let first = store.usage().disk_bytes as usize;
    post_json(&store, "/v1/logs", logs("api", [log(2, "second")])).await;
    drop(store);

    let file = folder.path().join(FIRST_FILE);
    let whole = fs::read(&file).unwrap();
    for length in 0..whole.len() {
        fs::write(&file, &whole[..length]).unwrap();
        assert_eq!(
            open(folder.path(), json!({})).unwrap().usage().logs,
            u64::from(length >= first),
            "{length}"
        );
    }

    fs::write(&file, b"inquest segment\x02").unwrap();
    let refusal = open(folder.path(), json!({})).err().unwrap();
    assert!(refusal.starts_with("0000000000.segment: a newer Inquest wrote this"), "{refusal}");
}

#[tokio::test]
async fn either_cap_drops_the_oldest_and_answers_about_it_become_partial() {
    // In the past, since nothing after its arrival counts as lost.
    let (then, rng) = (-EPOCH / 2, &mut StdRng::seed_from_u64(0));
    for cap in ["max_memory_mb", "max_disk_mb"] {
        let folder = tempfile::tempdir().unwrap();
        let store = open(folder.path(), json!({cap: 1})).unwrap();
        for second in 0..30 {
            let noise: String = (0..3000).map(|_| format!("{:032x}", rng.random::<u128>())).collect();
            post_json(&store, "/v1/logs", logs("api", [log(then + second, &noise)])).await;
        }
        let usage = store.usage();
        let files =
            fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len());
        let used = if cap == "max_disk_mb" { files.sum() } else { usage.memory_bytes };
        assert!((1 << 19..=1 << 20).contains(&used), "{cap}: {usage:?}");
        drop(store);

        let store = open(folder.path(), json!({cap: 1})).unwrap();
        let query = json!({"ask": "aggregate", "signal": "logs", "measures": ["count"], "limit": 1});
        let count = |start, end| {
            store.ask(range(then + start, then + end), &serde_json::from_value(query.clone()).unwrap())
        };
        assert!(
            matches!(count(0, 2), Observation::Partial { reason, .. } if reason.contains("caps have removed"))
        );
        assert!(count(25, 30).is_whole());
        assert_eq!(rows(&count(25, 30)), json!([[5.0]]));
    }
}

#[tokio::test]
async fn a_nearly_full_disk_is_left_alone_and_telemetry_still_arrives() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), json!({"min_free_disk_mb": u32::MAX})).unwrap();
    assert!(post_json(&store, "/v1/logs", logs("api", [log(1, "a")])).await.0.is_success());
    assert_eq!(store.usage().logs, 1);
    assert!(store.usage().disk_error.unwrap().ends_with("of the disk is free"));
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn answers_about_a_damaged_file_are_partial() {
    let (folder, then) = (tempfile::tempdir().unwrap(), -EPOCH / 2);
    let store = open(folder.path(), json!({})).unwrap();
    for second in 0..3 {
        post_json(&store, "/v1/logs", logs("api", [log(then + second, "a")])).await;
    }
    drop(store);
    let mut bytes = fs::read(folder.path().join(FIRST_FILE)).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 0xff;
    fs::write(folder.path().join(FIRST_FILE), bytes).unwrap();

    let query = json!({"ask": "aggregate", "signal": "logs", "measures": ["count"], "limit": 1});
    let count = open(folder.path(), json!({}))
        .unwrap()
        .ask(range(then, then + 9), &serde_json::from_value(query).unwrap());
    assert!(matches!(&count, Observation::Partial { reason, .. } if reason.contains("damaged")), "{count:?}");
    assert_eq!(rows(&count), json!([[2.0]]));
}

#[tokio::test]
async fn any_one_bad_byte_loses_at_most_its_own_request_and_is_counted() {
    let folder = tempfile::tempdir().unwrap();
    let store = open(folder.path(), json!({})).unwrap();
    let mut ends = Vec::new();
    for second in 0..3 {
        post_json(&store, "/v1/logs", logs("api", [log(second, &second.to_string())])).await;
        ends.push(store.usage().disk_bytes as usize);
    }
    drop(store);

    let file = folder.path().join(FIRST_FILE);
    let whole = fs::read(&file).unwrap();
    for (at, flip) in (0..whole.len()).flat_map(|at| [(at, 0x01), (at, 0xff)]) {
        let mut bytes = whole.clone();
        bytes[at] ^= flip;
        fs::write(&file, bytes).unwrap();
        let store = open(folder.path(), json!({})).unwrap();
        let (own, damaged) = (ends.partition_point(|end| *end <= at), store.usage().damaged);
        let kept = (0..3).filter(|second| damaged == 0 || *second != own).map(|second| [second.to_string()]);
        assert_eq!(search(&store, "logs", &["body"]), json!(kept.collect::<Vec<_>>()), "byte {at}");
        assert!(damaged <= 1, "byte {at}");
    }
}

#[test]
fn a_bad_byte_in_a_file_of_the_first_release_loses_one_request() {
    let folder = tempfile::tempdir().unwrap();
    let whole = include_bytes!("release-0.1.0.segment");
    // The first request's length, its zstd magic number, and its content.
    for at in [25, 28, 29, 100] {
        let mut bytes = *whole;
        bytes[at] ^= 0xff;
        fs::write(folder.path().join(FIRST_FILE), bytes).unwrap();
        let usage = open(folder.path(), json!({"max_age_hours": u32::MAX})).unwrap().usage();
        assert_eq!((usage.spans, usage.logs, usage.points, usage.damaged), (0, 2, 15, 1), "byte {at}");
    }
}

/// Version 0.1.0 wrote the file, when it was sent [`everything`].
#[test]
fn a_folder_of_the_first_release_opens_whole() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(FIRST_FILE), include_bytes!("release-0.1.0.segment")).unwrap();
    let store = open(folder.path(), json!({"max_age_hours": u32::MAX})).unwrap();
    assert_eq!(all_answers(&store), all_answers(&store_of(&everything())));
}
