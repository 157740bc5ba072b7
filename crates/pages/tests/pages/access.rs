//! Who may read, and who may change what.

use inquest_oncall::ProposalState;
use inquest_pages::Who;

use crate::{APPROVER, OTHER_APPROVER, READER, Site, scene::report};

#[tokio::test]
async fn nothing_is_shown_without_the_right_to_read() {
    let site = Site::start(None).await;
    site.scene.incident("CheckoutErrors", report("timed out")).await;
    let (cookie, form_token) = site.sign_in(READER).await;
    let paths = [
        "/",
        "/incidents/1",
        "/incidents/1/evidence/E1",
        "/incidents/1/postmortem.md",
        "/incidents/1/report.json",
    ];
    for path in paths {
        assert!(site.text(path, &cookie).await.contains("checkout"), "{path}");
        let by_header =
            site.client.get(format!("{}{path}", site.url)).bearer_auth(READER).send().await.unwrap();
        assert_eq!(by_header.status(), 200);
        assert!(
            by_header.headers()["content-security-policy"]
                .to_str()
                .unwrap()
                .starts_with("default-src 'none'")
        );
    }

    assert_eq!(site.post("/logout", &cookie, &[("form_token", &form_token)]).await.status(), 303);
    for (path, cookie) in
        paths.into_iter().flat_map(|path| [(path, ""), (path, "inquest_session="), (path, &cookie)])
    {
        let refused = site.get(path, cookie).await;
        assert_eq!(refused.status(), 401, "{path}");
        assert!(!refused.text().await.unwrap().contains("checkout"));
    }
}

#[tokio::test]
async fn signing_in_needs_a_real_token_keeps_it_out_of_the_cookie_and_leads_only_to_our_pages() {
    let site = Site::start(Some(Who::Reader)).await;
    assert_eq!(site.post("/login", "", &[("token", "mistyped")]).await.status(), 401);
    for (next, expected) in [
        ("/incidents/7", "/incidents/7"),
        ("/incidents/7/feedback", "/incidents/7"),
        ("/incidents/7/proposals/7-ab12/approve", "/incidents/7"),
        ("/?q=bad+deploy&state=firing", "/?q=bad+deploy&state=firing"),
        ("/setup", "/setup"),
        ("/\\elsewhere.test", "/"),
        ("//elsewhere.test", "/"),
        ("/incidents/\r\nx", "/"),
    ] {
        let response = site.post("/login", "", &[("token", &format!(" {APPROVER}\n")), ("next", next)]).await;
        assert_eq!(response.headers()["location"], expected);
        let cookie = response.headers()["set-cookie"].to_str().unwrap();
        assert!(cookie.contains("HttpOnly; SameSite=Lax") && !cookie.contains(APPROVER), "{cookie}");
    }
}

#[tokio::test]
async fn only_an_approvers_own_form_approves_and_only_once() {
    let site = Site::start(None).await;
    let id = site.scene.incident("CheckoutErrors", report("timed out")).await.line.id;
    let proposal = site.scene.until(id, |incident| !incident.proposals.is_empty()).await.proposals.remove(0);
    let path = format!("/incidents/1/proposals/{}/approve", proposal.id);
    let ((reader, readers_token), (approver, token)) =
        (site.sign_in(READER).await, site.sign_in(APPROVER).await);

    assert_eq!(site.get(&format!("{path}?form_token={token}"), &approver).await.status(), 405);
    for (cookie, token, status) in [
        ("", &*token, 401),
        (&reader, &readers_token, 403),
        (&approver, &readers_token, 403),
        (&approver, "", 403),
    ] {
        assert_eq!(site.post(&path, cookie, &[("form_token", token)]).await.status(), status);
    }
    assert_eq!(site.scene.until(id, |_| true).await.proposals[0].state, ProposalState::Pending);

    assert_eq!(site.post(&path, &approver, &[("form_token", &token)]).await.status(), 303);
    assert_eq!(site.post(&path, &approver, &[("form_token", &token)]).await.status(), 409);
    let incident = site.scene.until(id, |incident| incident.proposals[0].state == ProposalState::Done).await;
    assert_eq!(incident.proposals[0].decision.as_ref().unwrap().by, "ana");
}

#[tokio::test]
async fn feedback_is_counted_and_saved_and_a_failure_to_save_is_told() {
    let site = Site::start(None).await;
    site.scene.incident("CheckoutErrors", report("timed out")).await;
    let (cookie, token) = site.sign_in(READER).await;
    let judge = async |token: &str, note: &str| {
        site.post(
            "/incidents/1/feedback",
            &cookie,
            &[("form_token", token), ("right", "false"), ("note", note)],
        )
        .await
    };
    assert_eq!(judge("", "DNS").await.status(), 403);
    assert!(site.kept.lock().unwrap().is_empty());

    assert_eq!(judge(&token, "DNS").await.status(), 303);
    assert_eq!(site.kept.lock().unwrap()[0].feedback.as_ref().unwrap().note, "DNS");
    assert!(site.text("/", &cookie).await.contains("1 wrong"));
    assert!(
        judge(&token, "fill the disk")
            .await
            .text()
            .await
            .unwrap()
            .contains("not saved for replay: the disk is full")
    );
    let warned = judge(&token, "lose the telemetry").await;
    assert!(warned.status() == 200 && warned.text().await.unwrap().contains("the case is empty"));
}

#[tokio::test]
async fn a_readers_own_form_has_an_incident_investigated_again() {
    let site = Site::start(None).await;
    let id = site.scene.incident("CheckoutErrors", report("timed out")).await.line.id;
    let (cookie, token) = site.sign_in(READER).await;
    assert!(site.text("/incidents/1", &cookie).await.contains("Investigate again"));
    for (cookie, token, status) in [("", &*token, 401), (&cookie, "", 403), (&cookie, &token, 303)] {
        assert_eq!(
            site.post("/incidents/1/investigate", cookie, &[("form_token", token)]).await.status(),
            status
        );
    }
    assert!(!site.text("/incidents/1", &cookie).await.contains("Investigate again"));
    site.scene.conclude(report("refused"));
    site.scene.until(id, |incident| incident.can_investigate_again).await;
}

#[tokio::test]
async fn only_those_who_may_decide_are_offered_the_buttons() {
    let site = Site::start(None).await;
    let id = site.scene.incident("CheckoutErrors", report("timed out")).await.line.id;
    site.scene.until(id, |incident| !incident.proposals.is_empty()).await;
    for (token, expected) in [
        (APPROVER, ">Approve</button>"),
        (OTHER_APPROVER, "not among this action's approvers"),
        (READER, "Only an approver can decide"),
    ] {
        let page = site.text("/incidents/1", &site.sign_in(token).await.0).await;
        assert!(page.contains(expected), "{expected}");
        assert_eq!(page.contains("/approve"), token == APPROVER);
    }
}

#[tokio::test]
async fn the_first_pages_need_the_right_to_read_too() {
    let site = Site::start(None).await;
    for path in ["/setup", "/accuracy", "/investigate"] {
        assert_eq!(site.get(path, "").await.status(), 401, "{path}");
    }
    assert_eq!(site.post("/investigate", "", &[("question", "why?")]).await.status(), 401);
}
