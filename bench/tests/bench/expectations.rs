//! Expectations, calibration and bounds, on reports written as version 0.1 and later versions write them.

use std::fs;

use inquest_bench::{Bounds, Replay, Results, Runner, Share};
use inquest_core::Report;
use serde_json::{Value, json};

fn report(outcome: &str, suspects: Value) -> Value {
    let mut report = json!(Report { summary: "The DISK is full".into(), ..Report::default() });
    (report["outcome"], report["suspects"]) = (json!(outcome), suspects);
    report
}

fn host(probability: f64) -> Value {
    let entity = json!({ "kind": "host", "name": "n1" });
    json!({ "entity": entity, "service": null, "kind": "saturation", "detail": "/data", "probability": probability })
}

/// A set with no truth. Each case is its files, of which `answer.json` is the report.
fn score(cases: &[&[(&str, Value)]]) -> Results {
    let root = tempfile::tempdir().unwrap();
    for (index, files) in cases.iter().enumerate() {
        let folder = root.path().join("set").join(index.to_string());
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("logs.otlp.jsonl"), "").unwrap();
        files.iter().for_each(|(name, content)| fs::write(folder.join(name), content.to_string()).unwrap());
    }
    Results::of(
        Replay { folders: vec![root.path().into()], runner: Runner::default() }
            .score(&crate::agent())
            .unwrap(),
    )
}

fn judge(expectation: Value, report: Value) -> Results {
    score(&[&[("expect.json", expectation), ("answer.json", report)]])
}

#[test]
fn each_part_of_an_expectation_is_checked_and_explained() {
    let answer =
        || report("cause_found", json!([host(0.9), { "service": "cart", "kind": "errors", "detail": "" }]));
    let met = json!({
        "outcomes": ["cause_found"], "first": ["n1", "n2"], "never": ["cart"],
        "says": ["disk is", "^/data$"], "listed": ["n1", "cart"], "absent": ["hunter2"],
    });
    assert_eq!(judge(met, answer()).all.share("meets expect.json"), Some(Share { hits: 1, of: 1 }));
    for (expectation, reason) in [
        (json!({ "outcomes": ["inconclusive"] }), "the outcome is not"),
        (json!({ "first": ["cart"] }), "the first suspect is not"),
        (json!({ "never": ["n1"] }), "it blames n1"),
        (json!({ "says": ["memory|oom"] }), "it does not say /memory|oom/"),
        (json!({ "listed": ["n1", "db"] }), "db is not a suspect"),
        (json!({ "absent": ["is full"] }), "it holds `is full`"),
    ] {
        let results = judge(expectation, answer());
        assert_eq!(results.all.share("meets expect.json"), Some(Share { hits: 0, of: 1 }));
        assert!(results.to_string().contains(reason), "{results}");
    }
}

#[test]
fn a_suspect_is_right_by_its_entity_or_its_service() {
    let entity = json!({ "kind": "instance", "name": "cart-1" });
    let answer = report(
        "cause_found",
        json!([{ "entity": entity, "service": "cart", "kind": "instance", "detail": "" }]),
    );
    for (name, hits) in [("cart", 1), ("cart-1", 1), ("cart-2", 0)] {
        assert_eq!(
            judge(json!({ "first": [name] }), answer.clone()).all.share("top-1"),
            Some(Share { hits, of: 1 })
        );
    }
}

#[test]
fn a_case_that_names_no_cause_is_not_thereby_healthy() {
    let results = judge(json!({ "outcomes": ["cause_found"] }), report("cause_found", json!([host(0.9)])));
    assert_eq!(results.all.share("controls blamed"), Some(Share::default()));
    assert_eq!(results.all.value("calibration error", false), None);
}

#[test]
fn a_clusters_case_needs_the_mechanism_as_well_as_the_object() {
    let root = tempfile::tempdir().unwrap();
    let truth =
        json!({ "root_cause_services": ["n1"], "object_kind": "node", "fault": "kubelet_unavailable" });
    fs::write(root.path().join("truth.json"), json!({ "right": truth, "wrong": truth }).to_string()).unwrap();
    for (case, summary) in [("right", "Its kubelet is down."), ("wrong", "It is NotReady.")] {
        let (folder, mut answer) = (root.path().join(case), report("cause_found", json!([host(0.9)])));
        answer["summary"] = json!(summary);
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("cluster.json"), "{}").unwrap();
        fs::write(folder.join("answer.json"), answer.to_string()).unwrap();
    }
    let replay = Replay { folders: vec![root.path().into()], runner: Runner::default() };
    let agent = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bench/agent.sh");
    let all = Results::of(replay.score(agent.as_ref()).unwrap()).all;
    assert_eq!(
        ["top-1", "object-and-mechanism"].map(|figure| all.value(figure, false)),
        [Some(2.0), Some(1.0)]
    );
}

#[test]
fn bounds_are_broken_by_a_figure_past_them_or_by_none() {
    let case = |name| {
        [
            ("expect.json", json!({ "first": [name] })),
            ("answer.json", report("cause_found", json!([host(0.9)]))),
        ]
    };
    let results = score(&[&case("n1"), &case("n2")]);
    let broken = |floors: &[&str], ceilings: &[&str]| {
        let [at_least, at_most] =
            [floors, ceilings].map(|all| all.iter().map(|each| each.parse().unwrap()).collect());
        Bounds { at_least, at_most }.broken(&results)
    };
    assert!(broken(&["set:top-1=1", "all:top-1=50%"], &["set:calibration-error=0.41"]).is_empty());
    assert_eq!(
        broken(&["set:top-1=2", "typo:top-1=0"], &["all:calibration-error=0.39"]),
        [
            "top-1 in set is 1, below 2",
            "top-1 was not measured in typo",
            "calibration-error in all is 0.4, above 0.39"
        ]
    );
}
