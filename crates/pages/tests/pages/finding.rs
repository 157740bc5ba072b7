//! Finding an incident again, and what people made of its report.

use inquest_pages::Who;

use crate::{
    Site,
    scene::{disputed, report},
};

#[tokio::test]
async fn search_finds_what_the_list_prints_grouped_alerts_and_causes_named_in_feedback() {
    let site = Site::start(Some(Who::Reader)).await;
    let id = site.scene.incident("CheckoutErrors", report("timed out")).await.line.id;
    assert_eq!(site.scene.alert_on("web", "StorefrontDown", "firing").await, id);
    site.scene.oncall.feedback(id, false, "CoreDNS", "ana").await.unwrap();
    for words in ["bad+deploy", "high+confidence", "storefrontdown", "web", "coredns", "marked+wrong"] {
        assert!(site.text(&format!("/?q={words}"), "").await.contains("CheckoutErrors"), "{words}");
    }
}

#[tokio::test]
async fn a_report_marked_wrong_looks_wrong_and_a_blank_answer_keeps_the_named_cause() {
    let site = Site::start(Some(Who::Reader)).await;
    let id = site.scene.incident("CheckoutErrors", report("timed out")).await.line.id;
    for note in ["CoreDNS", ""] {
        site.scene.oncall.feedback(id, false, note, "ana").await.unwrap();
    }
    let list = site.text("/", "").await;
    for expected in ["Marked wrong", "It really was: <b>CoreDNS</b>", r#"<s class="soft"><b>checkout</b>"#] {
        assert!(list.contains(expected), "{expected}");
    }
    assert!(!list.contains("claims hold") && !list.contains("Audit passed"));
}

#[tokio::test]
async fn feedback_is_counted_by_the_confidence_of_the_report_that_was_judged() {
    let site = Site::start(Some(Who::Reader)).await;
    let id = site.scene.incident("CheckoutErrors", report("timed out")).await.line.id;
    site.scene.oncall.feedback(id, true, "", "ana").await.unwrap();
    site.scene.oncall.investigate_again(id, "ana").await.unwrap();
    site.scene.conclude(disputed());
    site.scene.until(id, |incident| incident.report.as_ref().is_some_and(|report| report.disputed)).await;
    let page = site.text("/accuracy", "").await.replace(r#"</td><td class="figure">"#, "|");
    assert!(page.contains("high confidence|1|0|100%") && page.contains("disputed|0|0|–"), "{page}");
}
