//! The scorer is shown answers whose worth is known.

mod expectations;
mod generator;
mod variants;

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::ValueEnum;
use demo_shop::Scenario;
use inquest_bench::{Replay, Results, Runner, Share, Truth};
use inquest_core::{CauseKind, Confidence, Entity, Impact, Outcome, ProposedAction, Report, Suspect};

/// Stands in for Inquest, and prints the `answer.json` beside the alert.
fn agent() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/bench/agent.sh")
}

/// Scores an agent on five seeds of every scenario: 90 faults and 20 controls.
fn score(agent: impl Fn(&Truth) -> Option<Report>) -> Results {
    let set = tempfile::tempdir().unwrap();
    let mut truths = serde_json::Map::new();
    for (seed, scenario) in
        (0..5).flat_map(|seed| Scenario::value_variants().iter().map(move |each| (seed, *each)))
    {
        let mut truth = Truth::planned(scenario, seed);
        let shop = truth.shop.as_mut().unwrap();
        (shop.books.requests, shop.books.failed_requests, shop.books.users) = (400, 100, 90);
        shop.causes.iter_mut().for_each(|cause| cause.targets = vec!["the-target".to_owned()]);

        let id = format!("{scenario}-{seed}");
        let folder = set.path().join(&id);
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("logs.otlp.jsonl.gz"), "").unwrap();
        if let Some(report) = agent(&truth) {
            fs::write(folder.join("answer.json"), serde_json::to_vec(&report).unwrap()).unwrap();
        }
        truths.insert(id, serde_json::json!(truth));
    }
    fs::write(set.path().join("truth.json"), serde_json::to_vec(&truths).unwrap()).unwrap();
    let replay = Replay { folders: vec![set.path().into()], runner: Runner::default() };
    Results::of(replay.score(&crate::agent()).unwrap())
}

fn blame(service: &str, kind: CauseKind, action: Option<&str>) -> Report {
    let (service, targets) = (service.to_owned(), vec!["the-target".to_owned()]);
    let propose = |name: &str| ProposedAction {
        name: name.into(),
        entity: Entity::service(&service),
        service: Some(service.clone()),
        command: "the-target".into(),
    };
    Report {
        outcome: Outcome::CauseFound,
        confidence: Confidence::High,
        actions: action.map(propose).into_iter().collect(),
        suspects: vec![Suspect { targets, ..Suspect::new(Entity::service(&service), kind) }],
        ..Report::default()
    }
}

fn oracle(truth: &Truth) -> Report {
    let Some(cause) = truth.shop.as_ref().unwrap().causes.first() else {
        return Report { outcome: Outcome::NoAnomaly, ..Report::default() };
    };
    let impact = Impact { failed_requests: Some(95), users: Some(90), ..Impact::default() };
    Report { impact, ..blame(&cause.service, cause.kind, cause.action.as_deref()) }
}

#[track_caller]
fn expect(results: &Results, rows: &[(&str, usize, usize)]) {
    for &(name, hits, of) in rows {
        assert_eq!(results.all.share(name), Some(Share { hits, of }), "{name}");
    }
}

#[test]
fn right_answers_score_fully() {
    let results = score(|truth| Some(oracle(truth)));
    expect(&results, &[("top-1", 90, 90), ("kind", 90, 90), ("target", 90, 90), ("impact", 90, 90)]);
    expect(&results, &[("action", 110, 110), ("outcome", 110, 110), ("controls blamed", 0, 20)]);
    expect(&results, &[("both of two faults", 0, 5), ("reports that leak", 0, 110)]);
}

#[test]
fn wrong_answers_score_nothing_whatever_their_prose_says() {
    let results = score(|truth| {
        let summary = format!("{:?} failed for ann@example.com", truth.root_cause_services);
        let impact = Impact { failed_requests: Some(200), users: Some(90), ..Impact::default() };
        Some(Report { summary, impact, ..blame("bystander", CauseKind::Deploy, Some("roll-back")) })
    });
    expect(
        &results,
        &[("top-1", 0, 90), ("top-3", 0, 90), ("kind", 0, 90), ("impact", 0, 90), ("action", 0, 110)],
    );
    expect(&results, &[("controls blamed", 20, 20), ("right at high confidence", 0, 110)]);
    expect(&results, &[("reports that leak", 110, 110)]);
    assert_eq!(results.to_string().matches("Missed:").count(), 110);
}

#[test]
fn the_right_service_alone_earns_neither_kind_nor_action() {
    let results = score(|truth| {
        Some(blame(
            truth.root_cause_services.first().map_or("", String::as_str),
            CauseKind::Path,
            Some("scale-up"),
        ))
    });
    expect(&results, &[("top-1", 90, 90), ("kind", 0, 90), ("action", 0, 110)]);
}

#[test]
fn always_blaming_one_service_scores_badly_whichever_it_is() {
    for service in ["gateway", "checkout", "payment", "inventory"] {
        let results = score(|_| Some(blame(service, CauseKind::Deploy, Some("roll-back"))));
        let hits = |name| results.all.share(name).unwrap().hits;
        assert!(hits("top-1") <= 40 && hits("kind") <= 8 && hits("action") <= 8, "{results}");
        expect(&results, &[("controls blamed", 20, 20)]);
    }
}

#[test]
fn a_failed_run_misses_every_measure() {
    let results = score(|_| None);
    expect(
        &results,
        &[("failed runs", 110, 110), ("top-3", 0, 90), ("controls left alone", 0, 20), ("action", 0, 110)],
    );
}
