//! Generated cases are repeatable, varied, and well-formed OTLP.

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::Path,
};

use inquest_bench::{
    Batch, Results, Runner, Share,
    case::{self, ALERT, SIGNALS, find_signal},
    generate,
};
use opentelemetry_proto::tonic::{logs::v1::LogsData, metrics::v1::MetricsData, trace::v1::TracesData};
use serde::de::DeserializeOwned;
use serde_json::Value;

fn files(seed: u64) -> Vec<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    generate::case(seed, false).write(folder.path()).unwrap();
    let signals = SIGNALS.iter().filter_map(|signal| find_signal(folder.path(), signal));
    signals.chain([folder.path().join(ALERT)]).map(|path| fs::read(path).unwrap()).collect()
}

fn read<T: DeserializeOwned>(folder: &Path, signal: &str) -> Vec<T> {
    let text = find_signal(folder, signal).map(|path| fs::read_to_string(path).unwrap()).unwrap_or_default();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn one_seed_gives_one_case() {
    assert!(files(3) == files(3));
    assert!(files(3) != files(4));
}

#[test]
fn cases_are_well_formed_and_the_fault_comes_before_the_alert() {
    let (mut spans_seen, mut lines_seen) = (0, [0, 0]);
    for seed in 0..8 {
        let (folder, generated) = (tempfile::tempdir().unwrap(), generate::case(seed, false));
        generated.write(folder.path()).unwrap();
        let alert: Value = serde_json::from_slice(&fs::read(folder.path().join(ALERT)).unwrap()).unwrap();
        let fired: jiff::Timestamp = alert["alerts"][0]["startsAt"].as_str().unwrap().parse().unwrap();
        assert!(fired.duration_since(generated.truth.injected_at.unwrap()).as_secs_f64() > 4.9);

        lines_seen[0] += read::<LogsData>(folder.path(), "logs").len();
        lines_seen[1] += read::<MetricsData>(folder.path(), "metrics").len();
        let resources =
            read::<TracesData>(folder.path(), "traces").into_iter().flat_map(|line| line.resource_spans);
        let spans: Vec<_> = resources.flat_map(|each| each.scope_spans).flat_map(|each| each.spans).collect();
        let ids: HashSet<_> = spans.iter().map(|span| (&span.trace_id, &span.span_id)).collect();
        assert_eq!(ids.len(), spans.len());
        assert!(spans.iter().all(|span| span.start_time_unix_nano <= span.end_time_unix_nano), "seed {seed}");
        // Only requests that were still running when the data ends lack their parents.
        let is_orphan = |trace, parent: &Vec<u8>| !parent.is_empty() && !ids.contains(&(trace, parent));
        let orphans = spans.iter().filter(|span| is_orphan(&span.trace_id, &span.parent_span_id)).count();
        assert!(orphans * 20 <= spans.len(), "seed {seed}: {orphans} of {}", spans.len());
        spans_seen += spans.len();
    }
    assert!(spans_seen > 10_000 && lines_seen.iter().all(|lines| *lines > 0));
}

#[test]
fn faults_and_signals_vary_and_healthy_cases_have_no_cause() {
    let truths: Vec<_> = (100..140).map(|seed| generate::case(seed, false).truth).collect();
    assert!(truths.iter().all(|truth| truth.root_cause_services.len() == 1 + usize::from(truth.independent)));
    assert!(BTreeSet::from_iter(truths.iter().map(|truth| &truth.fault)).len() >= 12);
    assert!(BTreeSet::from_iter(truths.iter().map(|truth| &truth.signals)).len() >= 8);
    assert!((0..4).all(|seed| generate::case(seed, true).truth.is_control()));
}

#[test]
fn a_saved_batch_is_a_set() {
    let folder = tempfile::tempdir().unwrap();
    let save = Some(folder.path().to_owned());
    let batch = Batch { first_seed: 7, faults: 2, healthy: 1, save, runner: Runner::default() };
    let results = Results::of(batch.score(&crate::agent()).unwrap());
    assert_eq!(results.all.share("top-1"), Some(Share { hits: 0, of: 2 }));
    let cases = case::find(folder.path()).unwrap();
    assert_eq!(Vec::from_iter(cases.iter().map(|case| case.is_healthy)), [false, false, true]);
    assert!(cases.iter().all(|case| case.folder.join(ALERT).exists()));
}
