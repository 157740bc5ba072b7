//! What the pages and the exports say.

use inquest_auditor::audit;
use inquest_core::Report;
use inquest_oncall::Condition;
use inquest_pages::Who;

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
