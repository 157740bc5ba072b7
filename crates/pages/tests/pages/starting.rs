//! A new server's first pages: the checklist, and investigating by hand.

use inquest_oncall::{Condition, Filter, IncidentId};
use inquest_pages::Who;

use crate::{READER, Site, scene::report};

/// The state of each item, in order.
async fn states(site: &Site) -> Vec<String> {
    let page = site.text("/setup", "").await;
    let chips = page.split(r#"</h2><span class="chip "#).skip(1);
    chips.map(|chip| chip.split(['>', '<']).nth(1).unwrap().to_owned()).collect()
}

#[tokio::test]
async fn the_checklist_follows_what_happens_and_has_this_servers_address_to_paste() {
    let site = Site::start(Some(Who::Reader)).await;
    let first = site.text("/", "").await;
    for pasted in [format!("OTEL_EXPORTER_OTLP_ENDPOINT={}", site.url), format!("url: {}/webhook", site.url)]
    {
        assert!(first.contains(&pasted), "{pasted}");
    }
    assert_eq!(states(&site).await, ["Waiting", "Waiting", "Optional", "Optional"]);

    site.scene.alert("CheckoutErrors", "firing").await;
    site.scene.oncall.observe("source signoz", Condition::Unable("it refuses our token".into()));
    site.scene.oncall.observe("channel slack", Condition::Unknown);
    assert_eq!(states(&site).await, ["Not working", "Working", "Set up, not tried yet", "Optional"]);
}

#[tokio::test]
async fn a_question_gets_a_report_but_never_fires_and_gets_no_fix() {
    let site = Site::start(None).await;
    let (cookie, token) = site.sign_in(READER).await;
    let form = [
        ("form_token", &*token),
        ("question", "Why slow?"),
        ("service", "checkout"),
        ("at", "2026-01-02T03:10"),
    ];
    assert_eq!(site.post("/investigate", &cookie, &form).await.headers()["location"], "/incidents/1");
    site.scene.conclude(report("timed out"));
    let incident = site.scene.until(IncidentId(1), |incident| incident.report.is_some()).await;
    assert_eq!(incident.line.started_at.to_string(), "2026-01-02T03:10:00Z");
    assert!(incident.proposals.is_empty() && incident.line.service.as_deref() == Some("checkout"));
    let page = site.text("/incidents/1", &cookie).await;
    assert!(page.contains("By hand") && !page.contains("Resolved") && !page.contains("had resolved"));
    assert_ne!(site.scene.alert("CheckoutErrors", "firing").await, incident.line.id);
}

#[tokio::test]
async fn a_question_that_is_refused_comes_back_as_it_was_typed() {
    let site = Site::start(None).await;
    let (cookie, token) = site.sign_in(READER).await;
    for (token, at, complaint) in [
        (&*token, "noon", "such as 2026"),
        (&token, "9000-01-01T00:00", "in the future"),
        ("old", "", "out of date"),
    ] {
        let form = [("form_token", token), ("question", "Why <slow>?"), ("at", at)];
        let page = site.post("/investigate", &cookie, &form).await.text().await.unwrap();
        assert!(page.contains(complaint) && page.contains(r#"value="Why &lt;slow&gt;?""#), "{complaint}");
    }
    assert!(site.scene.oncall.list(Filter::default()).await.unwrap().lines.is_empty());
}
