//! A model that does its job.

use inquest_auditor::audit;
use inquest_core::{Author, Checked, Entity, EntityKind, Outcome, Verdict};
use serde_json::json;

use crate::{
    model::{Script, by_service, call, calls, conclude},
    world::{END, World, serve},
};

const TRUE_OF_TILL: &str = "Since the onset, about 50% of till's requests failed.";
const TRUE_OF_DOOR: &str = "Since the onset, about 50% of door's requests failed.";

#[tokio::test]
async fn five_queries_confirm_the_sweep_in_few_tokens() {
    let turns = vec![
        call("aggregate", json!({"service": "door", "group_by": "attribute.attribute"})),
        call("search", json!({"service": "till"})),
        call("traces", json!({"where": ["error = true"]})),
        call("series", json!({"group_by": ["service"]})),
        call(
            "aggregate",
            json!({"service": "till", "group_by": ["resource.service.version"], "timeRange": "7d"}),
        ),
        conclude(
            Some(("till", "deploy")),
            &[
                "Since the onset, 100% of requests to `1.4.2` of till failed.",
                "Since the onset, `1.4.1` of till had no errors.",
                "Version 1.4.2 of till caused the errors.",
            ],
        ),
    ];
    let run = Script::new(turns, "supported").await.run().await;
    assert_eq!(run.report.cause().unwrap().entity.name, "till");
    assert_eq!((run.claims().len(), run.report.groundedness), (3, 1.0), "{:#?}", run.report.claims);
    assert_eq!((run.report.checked, run.report.disputed), (Checked::FiguresByCodeAndReasoningByModel, false));
    assert_eq!(run.report.gaps, run.swept.gaps);
    assert!(
        run.results().iter().all(|result| result.starts_with('E') && !result.contains("FAILED")),
        "{:#?}",
        run.results()
    );

    // The script reports no usage, so these are our own estimates, at three bytes to a token.
    let usage = &run.report.usage;
    println!(
        "first request: {} tokens; all {}: {}",
        usage.steps[0].input_tokens,
        usage.steps.len(),
        usage.input_tokens
    );
    assert!(usage.steps[0].input_tokens <= 4000 && usage.input_tokens <= 33_000);
    insta::assert_snapshot!(format!(
        "{}\n{:#}",
        run.requests[0]["messages"][0]["content"].as_str().unwrap(),
        run.requests[0]["tools"]
    ));

    let offline = audit(run.report.clone().into_report());
    let verdicts: Vec<_> = offline.claims.iter().rev().take(3).map(|claim| claim.verdict).collect();
    assert_eq!(verdicts, [Verdict::Unverifiable, Verdict::Supported, Verdict::Supported]);
}

#[tokio::test]
async fn the_auditor_sees_only_the_claim_and_its_evidence() {
    let run = Script::new(vec![by_service(), conclude(None, &[TRUE_OF_TILL])], "supported").await.run().await;
    let messages = run.requests.last().unwrap()["messages"].as_array().unwrap();
    let question = messages[1]["content"].as_str().unwrap();
    assert_eq!(messages.len(), 2);
    assert!(
        question.contains(run.results()[0]) && question.contains(TRUE_OF_TILL) && !question.contains("Sweep")
    );
}

#[tokio::test]
async fn calls_of_one_turn_each_get_their_result_and_a_repeat_asks_nothing() {
    let (spans, logs) = (r#"{"period":"after"}"#, r#"{"period":"after","signal":"logs"}"#);
    let turns =
        vec![calls(&[("aggregate", spans), ("aggregate", logs), ("aggregate", spans)]), conclude(None, &[])];
    let run = Script::new(turns, "supported").await.run().await;
    let results = run.results();
    assert!(results[0] == results[2] && results[1].contains("logs"), "{results:?}");
    assert_eq!(run.report.usage.steps[0].evidence.len(), 2);
    assert_eq!((run.report.outcome, &run.report.summary), (run.swept.outcome, &run.swept.summary));
}

#[tokio::test]
async fn another_cause_with_evidence_is_shown_beside_the_sweeps() {
    let turns = vec![by_service(), conclude(Some(("door", "errors")), &[TRUE_OF_DOOR])];
    let report = Script::new(turns, "supported").await.run().await.report;
    assert!(
        report.disputed && report.summary.contains("till") && report.summary.contains("door"),
        "{}",
        report.summary
    );
    assert_eq!((report.suspects[1].entity.name.as_str(), report.suspects[1].author), ("door", Author::Model));
    let fix = inquest_core::ProposedAction {
        name: "undo".into(),
        entity: Entity::service("till"),
        service: None,
        command: "undo".into(),
    };
    assert!(report.with_actions(vec![fix]).actions.is_empty());
}

#[tokio::test]
async fn it_can_name_a_cause_that_the_sweep_could_not() {
    let mut world = World::default();
    for second in 0..END {
        world.span(("door", "1"), second, 1, "GET /buy", true, &json!({}));
        world.span(("till", "1"), second, 2, "Pay", true, &json!({}));
    }
    let turns = vec![
        by_service(),
        conclude(Some(("till", "errors")), &["Since the onset, 100% of till's requests failed."]),
    ];
    let run = Script::new(turns, "supported").await.run_in(&world).await;
    assert_eq!(run.swept.outcome, Outcome::Inconclusive);
    assert_eq!(
        run.report.cause().map(|cause| (cause.entity.name.as_str(), cause.author)),
        Some(("till", Author::Model))
    );
}

#[tokio::test]
async fn it_can_name_a_cause_that_is_no_service() {
    let mut world = World::default();
    for second in 0..END {
        world.span(("door", "1"), second, 1, "GET /buy", true, &json!({"store": "sales"}));
    }
    let claims =
        json!([{"text": "Since the onset, 100% of requests with `sales` failed.", "evidence": ["LAST"]}]);
    let turns = vec![
        call("aggregate", json!({"group_by": ["attribute.store"]})),
        call(
            "conclude",
            json!({"entity": "sales", "entity_kind": "database", "kind": "errors", "claims": claims}),
        ),
    ];
    let report = Script::new(turns, "supported").await.run_in(&world).await.report;
    let cause = report.cause().map(|cause| (&cause.entity, &cause.service));
    assert_eq!(
        cause,
        Some((&Entity::new(EntityKind::Database, "sales"), &None)),
        "{:#?}",
        (&report.gaps, &report.claims)
    );
}

#[tokio::test]
async fn a_refused_claim_may_be_mended_once_and_still_counts() {
    let turns = vec![
        by_service(),
        conclude(None, &["Since the onset, 95% of till's requests failed."]),
        conclude(None, &[TRUE_OF_TILL]),
    ];
    let run = Script::new(turns, "supported").await.run().await;
    let verdicts: Vec<_> = run.claims().iter().map(|claim| claim.verdict).collect();
    assert_eq!(verdicts, [Verdict::Supported, Verdict::Unsupported]);
    assert!(run.requests[2].to_string().contains("95% is in none of the cited rows"));
    assert!(run.report.groundedness < 1.0);
}

#[tokio::test]
async fn the_auditor_can_refuse_and_its_failure_is_no_pass() {
    for (answer, expected) in [("unsupported", Verdict::Unsupported), ("perhaps", Verdict::Unverifiable)] {
        let blame = conclude(Some(("door", "errors")), &[TRUE_OF_DOOR]);
        let run = Script::new(vec![by_service(), blame.clone(), blame], answer).await.run().await;
        assert!(run.claims().len() == 2 && run.claims().iter().all(|claim| claim.verdict == expected));
        assert!(!run.report.disputed);
        run.assert_gap("only a hypothesis");
        assert_eq!(run.requests.iter().filter(|request| request["tools"].is_null()).count(), 2);
    }
}

#[tokio::test]
async fn the_probe_tells_a_model_that_calls_tools_from_one_that_does_not() {
    for (turn, works) in [(call("fields", json!({})), true), (json!({"content": "ok"}), false)] {
        let script = Script::new(vec![turn], "supported").await;
        let outcomes = World::default().investigator(script.config).probe().await;
        assert_eq!((outcomes.len(), outcomes[0].1.is_ok()), (1, works), "{outcomes:?}");
    }
}

#[tokio::test]
async fn a_count_in_a_sample_passes_only_as_one() {
    let claims = [
        "Since the onset, `Pay` in till had 30 errors.",
        "Since the onset, `Pay` in till had 30 errors in the sampled traces.",
    ];
    let turns = vec![
        call("traces", json!({"where": "error = true"})),
        conclude(None, &claims),
        conclude(None, &claims),
    ];
    let run = Script::new(turns, "supported").await.run().await;
    let verdicts: Vec<_> = run.claims().iter().map(|claim| claim.verdict).collect();
    assert_eq!(verdicts, [Verdict::Unsupported, Verdict::Supported]);
}

#[tokio::test]
async fn only_the_allowed_tools_of_another_server_are_offered_and_code_sets_their_times() {
    let mut world = World::bad_deploy();
    let url = format!("{}/mcp", serve(world.store().mcp(|_| {})).await);
    let other = json!({"other": {"url": url, "tools": {"fields": {"start": "start", "end": "end"}}}});
    world.sources = serde_json::from_value(other).unwrap();
    let arguments = json!({"signal": "logs", "period": "after", "start": "2001-01-01T00:00:00Z"});
    let turns = vec![call("other_fields", arguments), call("other_search", json!({})), conclude(None, &[])];
    let run = Script::new(turns, "supported").await.run_in(&world).await;

    let offered = run.requests[0]["tools"].as_array().unwrap();
    assert_eq!((offered.len(), &offered[7]["function"]["name"]), (8, &json!("other_fields")));
    let evidence = run.report.evidence(run.report.usage.steps[0].evidence[0]).unwrap();
    assert_eq!(json!(evidence.query)["arguments"]["start"], json!(run.report.onset));
    assert!(evidence.observation.data().is_some() && run.results()[1].contains("refused"));
}

#[tokio::test]
async fn it_reads_a_clusters_objects_but_no_secret() {
    let env = json!([{"name": "VAULT_URL", "value": "https://till:hunter2@vault:8200/v1"}]);
    let mut world = World::bad_deploy();
    world.cluster =
        Some(json!({"kind": "Pod", "metadata": {"name": "till-0"}, "spec": {"containers": [{"env": env}]}}));
    let turns = vec![
        call("objects", json!({"kind": "Pod", "name": "till", "contains": "env"})),
        call("objects", json!({"kind": "Secret"})),
        conclude(None, &[]),
    ];
    let run = Script::new(turns, "supported").await.run_in(&world).await;
    let results = run.results();
    assert!(results[0].contains("vault:8200") && results[1].contains("`kind` is one of"), "{results:#?}");
    assert!(!json!(run.requests).to_string().contains("hunter2"));
}
