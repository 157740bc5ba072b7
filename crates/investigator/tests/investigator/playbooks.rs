use std::fs;

use inquest_core::Outcome;
use inquest_investigator::Config;
use serde_json::json;

use crate::{
    model::Script,
    world::{END, ONSET, World, alert, time},
};

#[tokio::test]
async fn a_users_playbook_adds_audited_claims_with_no_model() {
    let folder = tempfile::tempdir().unwrap();
    let playbook = "---\nmatch: {alertname: ['High*']}\nchecks:\n  \
        - {title: Refused payments, where: ['service = {service}', 'error = true'], group_by: [name]}\n  \
        - {title: Steady payments, where: ['service = {service}']}\n  \
        - {title: Misspelt, group_by: [nmae]}\n---\n";
    fs::write(folder.path().join("payments.md"), playbook).unwrap();
    let investigator = World::bad_deploy()
        .investigator(Config { playbooks: Some(folder.path().into()), ..Config::default() });
    let run = async move {
        investigator.run(alert("HighErrorRate", "door"), time(END), |_| panic!("no model follows")).await
    };
    let report = tokio::spawn(run).await.unwrap();

    let added: Vec<_> =
        report.claims.iter().map(|claim| &claim.text).filter(|text| text.contains("payments")).collect();
    assert_eq!(
        added,
        ["Refused payments in till with `name` = `Pay` rose from a median of 0/s to 0.5/s at 03:06:00 UTC."]
    );
    assert_eq!(report.groundedness, 1.0, "{:#?}", report.claims);
    let gaps: Vec<_> = report.gaps.iter().filter(|gap| gap.starts_with("playbook")).collect();
    assert!(gaps.len() == 1 && gaps[0].contains("nmae"), "{gaps:?}");
}

#[tokio::test]
async fn a_check_can_follow_a_metric() {
    let folder = tempfile::tempdir().unwrap();
    let playbook = "---\nchecks: [{title: Open drawers, signal: metrics, measure: avg(drawers.open)}]\n---\n";
    fs::write(folder.path().join("drawers.md"), playbook).unwrap();
    let mut world = World::bad_deploy();
    for second in (0..END).step_by(10) {
        world.gauge("till", "drawers.open", second, if second < ONSET { 2.0 } else { 9.0 });
    }
    let investigator =
        world.investigator(Config { playbooks: Some(folder.path().into()), ..Config::default() });
    let report = investigator.run(alert("HighErrorRate", "door"), time(END), |_| {}).await;
    let told = "Open drawers in till rose from a median of 2 to 9 at";
    assert!(report.claims.iter().any(|claim| claim.text.starts_with(told)), "{:#?}", report.claims);
    assert_eq!(report.groundedness, 1.0, "{:#?}", report.claims);
}

#[tokio::test]
async fn inquest_finds_its_own_cost_spike_without_calling_a_model() {
    for (later_tokens, outcome) in [(24_000, Outcome::CauseFound), (3000, Outcome::NoAnomaly)] {
        let mut world = World::default();
        for second in 0..END {
            let tokens = second % 7 * 50 + if second < ONSET { 3000 } else { later_tokens };
            let chat = json!({
                "gen_ai.operation.name": "chat", "gen_ai.request.model": "m-1", "inquest.purpose": "investigate",
                "gen_ai.usage.input_tokens": tokens, "gen_ai.usage.output_tokens": 80,
            });
            world.span(("inquest", "0.1.0"), second, 1, "chat m-1", false, &chat);
        }
        let script = Script::new(Vec::new(), "supported").await;
        let report = world
            .investigator(script.config.clone())
            .run(alert("TokenSpend", "inquest"), time(END), |_| {})
            .await;
        assert_eq!((report.outcome, report.groundedness), (outcome, 1.0), "{:#?}", report.claims);
        assert_eq!(
            report.summary.contains("Input tokens") && report.summary.contains("`m-1`"),
            outcome == Outcome::CauseFound
        );
        assert!(script.requests().is_empty());
    }
}

#[tokio::test]
async fn a_rise_that_has_ended_is_not_reported() {
    for (until, expected) in [(END, 1), (200, 0)] {
        let mut world = World::default();
        for second in 0..END {
            let fails = (120..until).contains(&second);
            let status = json!({"http.response.status_code": if fails { 503 } else { 200 }});
            world.span(("door", "1"), second, 1, "GET /buy", fails, &status);
        }
        let report = world
            .investigator(Config::default())
            .run(alert("HighErrorRate", "door"), time(END), |_| {})
            .await;
        let found = report
            .claims
            .iter()
            .filter(|claim| claim.text.starts_with("Failed spans") && claim.text.contains("`503`"));
        assert_eq!((found.count(), report.groundedness), (expected, 1.0), "{:#?}", report.claims);
    }
}
