//! Changes that are reported to the server, by hand or by a forge.

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::{
    program::{Home, Ran, answer},
    scene::Scene,
};

const CONFIG: (&str, &str) = ("INQUEST_CONFIG", "inquest.toml");

#[test]
fn a_reported_deploy_outlives_the_server_and_links_to_its_commits() {
    let (home, scene) = (Home::new(), Scene::new());
    home.write("inquest.toml", "[repositories]\nbasket = 'https://git.test/acme/shop'");
    let server = home.serve(&[CONFIG, ("INQUEST_GITLAB_SECRET", "theirs")]);
    let before = |seconds| scene.alert_at - SignedDuration::from_secs(seconds);
    let earlier = format!("change basket --to v1.0 --at {} --server {}", before(90_000), server.url);
    home.run(&earlier).expect(0, "Recorded: deploy of basket");
    server.accept(
        "/api/changes",
        &json!({"service": "basket", "to": "v9", "at": before(30), "environment": "staging"}),
    );
    let deployment = json!({"object_kind": "deployment", "status": "success", "short_sha": "4f2a9c1d", "environment": "production",
        "status_changed_at": before(60).strftime("%Y-%m-%d %H:%M:%S +0000").to_string(), "project": {"web_url": "https://git.test/acme/shop"}});
    let from_gitlab =
        |token| answer(server.post("/api/changes/gitlab", &deployment).header("x-gitlab-token", token)).0;
    assert_eq!(["guess", "theirs", "theirs"].map(from_gitlab), [401, 200, 200]);
    drop(server);

    let server = home.serve(&[CONFIG]);
    server.accept("/v1/traces", &scene.traces());
    home.write("alert.json", scene.alert());
    let report = home
        .run("investigate --alert alert.json --data data --config inquest.toml --json")
        .expect(0, "")
        .json();
    let link = "https://git.test/acme/shop/compare/v1.0...4f2a9c1d";
    let changes = report["changes"].as_array().unwrap().iter();
    assert_eq!(
        Vec::from_iter(changes.filter_map(|change| change["url"].as_str())),
        [link],
        "{}",
        report["changes"]
    );
    assert!(report["next_steps"].to_string().contains(link) && !report.to_string().contains("v9"));
}

#[test]
fn githubs_deployments_are_taken_and_its_other_events_passed_over() {
    let home = Home::new();
    let server = home.serve(&[("INQUEST_GITHUB_SECRET", "test")]);
    let send = |body: &'static str, signature: &str| {
        answer(
            server
                .post("/api/changes/github", &Value::Null)
                .body(body)
                .header("x-hub-signature-256", format!("sha256={signature}")),
        )
    };
    let deployed = r#"{"deployment_status":{"state":"success","created_at":"2026-01-02T03:04:05Z","log_url":""},"deployment":{"sha":"4f2a9c1"},"repository":{"name":"cart","html_url":"https://git.test/acme/cart"}}"#;
    let (status, taken) = send(deployed, "d55839e2b85ff41c7916217b8e6a5a7c7b0db73ba2e0399dca84dbc55d375245");
    assert_eq!(
        json!([status, taken["recorded"][0]["service"], taken["recorded"][0]["to"]]),
        json!([200, "cart", "4f2a9c1"])
    );
    let of_ping = "5f5863b9805ad4e66e954a260f9cab3f2e95718798dec0bb48a655195893d10e";
    assert_eq!(send("{}", of_ping), (200, json!({"recorded": []})));
    assert_eq!(send(deployed, of_ping).0, 401);
}

#[test]
fn a_change_needs_the_sending_token_and_sound_fields() {
    let home = Home::new();
    let server = home.serve(&[("INQUEST_SEND_TOKEN", "ours")]);
    let mut by_hand = home.inquest(&format!("change cart --kind flag --server {}", server.url));
    Ran::of(&mut by_hand).expect(2, "INQUEST_SEND_TOKEN");
    Ran::of(by_hand.env("INQUEST_SEND_TOKEN", "ours")).expect(0, "flag of cart");
    for (change, error) in [
        (json!({}), "missing field `service`"),
        (json!({"service": " "}), "`service` must be one line"),
        (json!({"service": "cart", "kind": "magic"}), "kind: unknown variant"),
        (json!({"service": "cart", "url": "javascript:alert(1)"}), "`url` must be"),
        (json!({"service": "cart", "at": "2999-01-01T00:00:00Z"}), "in the future"),
    ] {
        let (status, refusal) = answer(server.post("/api/changes", &change).bearer_auth("ours"));
        assert!(status == 400 && refusal["error"].as_str().unwrap().contains(error), "{refusal}");
    }
}
