//! What the pages and the exports say.

use std::sync::Arc;

use inquest_auditor::audit;
use inquest_core::Report;
use inquest_oncall::{
    BoxFuture, Channel, Check, Condition, Delivery, Message, ProposalState, SendError, Sent,
};
use inquest_pages::Who;
use serde_json::json;

use crate::{
    Site,
    scene::{MARKUP, UNSUPPORTED, disputed, report},
};

async fn page_of(report: serde_json::Value) -> String {
    let site = Site::start(Some(Who::Reader)).await;
    site.scene.incident("CheckoutErrors", report).await;
    site.text("/incidents/1", "").await
}

#[tokio::test]
async fn a_claim_shows_its_cells_and_an_unsupported_one_is_struck_out() {
    let page = page_of(report("timed out")).await;
    assert!(
        page.contains("<mark>76</mark>")
            && page.contains("<b>76%</b> = (E1 errors, row 0) ÷ (E1 count, row 0)")
    );
    assert_eq!(page.matches(UNSUPPORTED).count(), 1);
    assert!(page.contains(&format!("<b>Unsupported: </b><s>{UNSUPPORTED}</s>")));
}

#[tokio::test]
async fn a_page_gives_chances_reasons_other_trouble_next_steps_the_threshold_and_kinds() {
    let page = page_of(report("<n1>")).await;
    for expected in [
        "high confidence, 94% likely",
        "<li>only the new version fails</li>",
        "host &lt;n1&gt;: saturation",
        "<pre>deploy history &lt;n1&gt;</pre>",
        r#"<line class="threshold""#,
        "<b>threshold</b> 5%",
        ">database</text>",
    ] {
        assert!(page.contains(expected), "{expected}");
    }
}

#[tokio::test]
async fn a_disputed_report_gives_both_conclusions_and_names_no_cause() {
    let site = Site::start(Some(Who::Reader)).await;
    site.scene.incident("CheckoutErrors", disputed()).await;
    let list = site.text("/", "").await;
    assert!(list.contains("Disputed") && !list.contains("bad deploy"));
    for path in ["/incidents/1", "/incidents/1/postmortem.md"] {
        let page = site.text(path, "").await;
        assert!(page.contains("checkout: bad deploy") && page.contains("payment: slower work"), "{page}");
        assert!(
            !page.contains("Cause found") && !page.contains("node cause") && !page.contains("confidence")
        );
    }
}

#[tokio::test]
async fn a_blind_investigation_says_what_it_could_not_see() {
    let blind = Report { gaps: vec!["spans: the backend is down".into()], ..Report::default() };
    let page = page_of(serde_json::to_value(blind).unwrap()).await;
    assert!(page.contains("Cannot measure") && page.contains("spans: the backend is down"));
}

#[tokio::test]
async fn a_late_answer_says_so() {
    let site = Site::start(Some(Who::Reader)).await;
    let id = site.scene.alert("CheckoutErrors", "firing").await;
    assert_eq!(site.get("/incidents/1/report.json", "").await.status(), 404);
    site.scene.alert("CheckoutErrors", "resolved").await;
    site.scene.conclude(report("timed out"));
    site.scene.until(id, |incident| incident.report.is_some()).await;
    for path in ["/", "/incidents/1", "/incidents/1/postmortem.md"] {
        assert!(site.text(path, "").await.contains("after the alert had resolved"), "{path}");
    }
}

#[tokio::test]
async fn the_list_searches_filters_and_tells_of_a_broken_dependency() {
    let site = Site::start(Some(Who::Reader)).await;
    site.scene.incident("CheckoutErrors", report("timed out")).await;
    site.scene.oncall.observe("store", Condition::Unable("it refuses our token".into()));
    for (path, expected) in [
        ("/", "it refuses our token"),
        ("/incidents/1", "it refuses our token"),
        ("/?q=CHECKOUT+version&state=firing", "CheckoutErrors"),
        ("/?q=payroll", "No incident matches"),
        ("/?state=resolved", "No incident matches"),
    ] {
        assert!(site.text(path, "").await.contains(expected), "{path}");
    }
    for path in ["/incidents/2", "/incidents/x", "/incidents/1/evidence/E9"] {
        assert_eq!(site.get(path, "").await.status(), 404, "{path}");
    }
}

#[tokio::test]
async fn the_json_export_audits_to_the_same_verdicts() {
    let site = Site::start(Some(Who::Reader)).await;
    let incident = site.scene.incident("CheckoutErrors", report(MARKUP)).await;
    let exported: Report = site.get("/incidents/1/report.json", "").await.json().await.unwrap();
    assert_eq!(audit(exported).claims, incident.report.unwrap().claims);
}

#[tokio::test]
async fn the_postmortem_keeps_facts_apart_from_what_was_only_claimed() {
    let site = Site::start(Some(Who::Reader)).await;
    let id = site.scene.incident("CheckoutErrors", report(MARKUP)).await.line.id;
    let incident = site.scene.until(id, |incident| !incident.proposals.is_empty()).await;
    let text = site.text("/incidents/1/postmortem.md", "").await;
    let of_this_run = ["Ledger head", "Inquest made this report"];
    let lines: Vec<_> =
        text.lines().filter(|line| !of_this_run.iter().any(|words| line.contains(words))).collect();
    insta::assert_snapshot!(lines.join("\n").replace(&incident.proposals[0].status(), "STATUS"));
}

#[tokio::test]
async fn impact_is_totalled_when_the_alert_ends_and_always_says_as_of_when() {
    let site = Site::start(Some(Who::Reader)).await;
    let id = site.scene.incident("CheckoutErrors", report("timed out")).await.line.id;
    assert!(site.text("/incidents/1", "").await.contains("Impact as of 2026-01-02 03:12:00 UTC"));
    site.scene.alert("CheckoutErrors", "resolved").await;
    site.scene.until(id, |it| it.report.as_ref().unwrap().impact.failed_requests == Some(2083)).await;
    let postmortem = site.text("/incidents/1/postmortem.md", "").await;
    assert!(
        postmortem
            .contains("2,083 failed of 5,400 observed requests, 31 users, as of 2026-01-02 03:15:00 UTC")
    );
    assert!(postmortem.contains("Withdrawn, since the alert resolved"), "{postmortem}");
}

#[tokio::test]
async fn money_is_given_by_currency_and_a_lower_bound_says_so() {
    let mut report = report("timed out");
    report["impact"]["money_by_currency"] = json!({ "EUR": 310.0, "JPY": 90_000.0 });
    report["impact"]["is_lower_bound"] = true.into();
    let page = page_of(report).await;
    assert!(page.contains("In value: ≥ 310 EUR + 90,000 JPY") && page.contains("<dd>≥ 31</dd>"));
}

#[tokio::test]
async fn a_leaked_secret_must_be_rotated_even_after_a_recovery() {
    let site = Site::start(Some(Who::Reader)).await;
    let mut leak = report("timed out");
    leak["suspects"][0]["kind"] = "secret".into();
    let incident = site.scene.incident("SecretInLogs", leak).await;
    site.scene.oncall.approve(&incident.proposals[0].id, "ana").await.unwrap();
    site.scene.until(incident.line.id, |it| it.proposals[0].state == ProposalState::Done).await;
    let page = site.text("/incidents/1", "").await;
    assert!(page.contains("card proposal warn") && page.contains("Still to do"));
    assert!(site.text("/", "").await.contains("Rotate the secret"));
    assert!(site.text("/incidents/1/postmortem.md", "").await.contains("rotate it"));
}

#[tokio::test]
async fn a_sample_leads_to_the_tables_that_came_of_it_and_to_its_backend() {
    let mut report = report("timed out");
    let table = report["evidence"][0].clone();
    let (mut sample, mut derived) = (table.clone(), table.clone());
    sample["id"] = "E2".into();
    sample["query"] = json!({ "ask": "traces", "max_traces": 500, "max_spans": 9000 });
    sample["result"] = json!({ "omitted": { "rows": 412 } });
    sample["link"] = "https://signoz.test/traces?a=1&b=2".into();
    derived["id"] = "E3".into();
    derived["query"] = json!({ "derived": "where errors start", "from": ["E2"] });
    derived["link"] = "javascript:alert(1)".into();
    report["evidence"] = json!([table, sample, derived]);
    let site = Site::start(Some(Who::Reader)).await;
    site.scene.incident("CheckoutErrors", report).await;

    let page = site.text("/incidents/1/evidence/E3", "").await;
    assert!(page.contains(r#"worked out from <a class="id" href="/incidents/1/evidence/E2">"#));
    assert!(!page.contains("javascript:"));
    let page = site.text("/incidents/1/evidence/E2", "").await;
    for expected in [
        "Inquest read 412 traces",
        "where errors start",
        "<table>",
        "/incidents/1#example",
        r#"href="https://signoz.test/traces?a=1&amp;b=2""#,
    ] {
        assert!(page.contains(expected), "{expected}");
    }
}

#[tokio::test]
async fn a_large_map_keeps_the_alerting_service_and_the_way_to_it() {
    let call = |caller: &str, callee: &str, errors| {
        json!({
            "caller": caller, "caller_kind": "service", "callee": callee, "callee_kind": "service",
            "count": 200, "errors": errors,
        })
    };
    let mut report = report("timed out");
    let neighbours = (0..30).map(|index| call(&format!("near-{index}"), "checkout", 50));
    report["calls"] = neighbours.chain([call("edge", "web", 0), call("web", "checkout", 0)]).collect();
    report["subject"]["service"] = "edge".into();
    let page = page_of(report).await;
    assert!(
        page.contains("<title>edge</title><text class=\"kind alert\"") && page.contains("17 boxes further")
    );
    assert_eq!(page.matches(r#"class="band""#).count(), 2);
}

#[tokio::test]
async fn the_map_draws_what_only_the_chain_knows_of() {
    let hop = |kind, name, trouble| json!({ "entity": { "kind": kind, "name": name }, "trouble": trouble });
    let mut report = report("timed out");
    report["chain"] = json!([hop("service", "checkout", "bad deploy"), hop("host", "node-4", "saturated")]);
    let page = page_of(report).await;
    for expected in [">host</text>", "edge lit untraced", "<b>host node-4</b> saturated"] {
        assert!(page.contains(expected), "{expected}");
    }
}

/// Takes every message, or refuses every one.
struct StandIn(Result<Sent, SendError>);

impl Channel for StandIn {
    fn send<'a>(&'a self, _: &'a Message) -> BoxFuture<'a, Result<Sent, SendError>> {
        Box::pin(async { self.0.clone() })
    }

    fn find<'a>(&'a self, _: &'a Message) -> BoxFuture<'a, Result<Option<Sent>, SendError>> {
        Box::pin(async { Ok(None) })
    }
}

#[tokio::test]
async fn each_message_has_a_receipt_and_a_channel_that_refuses_has_a_banner() {
    let channel = |name: &str, answer| (name.to_owned(), Arc::new(StandIn(answer)) as Arc<dyn Channel>);
    let channels = vec![
        channel("slack", Ok(Sent { posted: None, check: Check::Confirmed })),
        channel("webhook", Err(SendError::Rejected("invalid_auth".into()))),
    ];
    let site = Site::with_channels(Some(Who::Reader), channels).await;
    let id = site.scene.incident("CheckoutErrors", report("timed out")).await.line.id;
    site.scene.until(id, |it| it.receipts.iter().all(|receipt| receipt.state != Delivery::Waiting)).await;
    let page = site.text("/incidents/1", "").await;
    for expected in [
        "confirmed</span> Report to slack",
        "failed</span> Report to webhook",
        "not working: </b>invalid_auth",
    ] {
        assert!(page.contains(expected), "{expected}");
    }
}

#[tokio::test]
async fn a_symptom_that_was_read_once_is_a_sentence_and_not_an_empty_chart() {
    let mut report = report("timed out");
    report["symptom"]["points"].as_array_mut().unwrap().truncate(1);
    let page = page_of(report).await;
    assert!(page.contains("failed requests at checkout: 0.4% → 38%") && !page.contains(r#"class="chart""#));
}
