use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use crate::{
    program::{Home, Ran, answer},
    scene::Scene,
};

const SEND: &str = "a-token-for-sending";
const READ: &str = "a-token-for-reading";
const APPROVE: &str = "the-token-of-one-approver";

const TOKENS: [(&str, &str); 3] = [
    ("INQUEST_SEND_TOKEN", SEND),
    ("INQUEST_READ_TOKEN", READ),
    ("INQUEST_APPROVERS", "ana:the-token-of-one-approver"),
];

#[test]
fn each_route_takes_only_its_own_credential() {
    let home = Home::new();
    let server = home.serve(&TOKENS);
    let (alert, nothing) = (Scene::new().alert(), json!({}));
    let readers = &[READ, APPROVE][..];
    for (request, allowed) in [
        (server.post("/webhook", &alert), &[SEND][..]),
        (server.post("/v1/traces", &nothing), &[SEND]),
        (server.post("/v1/logs", &nothing), &[SEND]),
        (server.post("/v1/metrics", &nothing), &[SEND]),
        (server.post("/mcp", &nothing), readers),
        (server.get("/api/incidents"), readers),
        (server.get("/api/incidents/1"), readers),
        (server.post("/api/incidents/1/feedback", &nothing), readers),
        (server.get("/api/feedback"), readers),
        (server.get("/api/store"), readers),
        (server.get("/"), readers),
        (server.get("/incidents/1"), readers),
        (server.post("/api/proposals/1/approve", &nothing), &[APPROVE]),
        (server.post("/api/proposals/1/reject", &nothing), &[APPROVE]),
    ] {
        let again = || request.try_clone().unwrap();
        assert_eq!(answer(again()).0, 401, "{request:?}");
        for token in [SEND, READ, APPROVE, "another", ""] {
            assert_eq!(
                answer(again().bearer_auth(token)).0 != 401,
                allowed.contains(&token),
                "{token} {request:?}"
            );
        }
    }
    assert_eq!(answer(server.post("/webhook", &alert).basic_auth("anyone", Some(SEND))).0, 200);
    assert_eq!(answer(server.post("/webhook", &alert).basic_auth(SEND, Some(READ))).0, 401);
}

#[test]
fn approving_needs_a_name_even_on_loopback() {
    let home = Home::new();
    let server = home.serve(&[]);
    assert_eq!(answer(server.post("/api/proposals/1/approve", &Value::Null)).0, 401);
    assert_eq!(answer(server.get("/api/proposals/1/approve")).0, 405);
}

#[test]
fn health_needs_no_credential_but_tells_only_readers_why() {
    let home = Home::new();
    home.write("inquest.toml", "[sources.gone]\ncommand = ['./no-such-program']");
    let server = home.serve(&[TOKENS[1], ("INQUEST_CONFIG", "inquest.toml")]);
    let source = |token| {
        let (status, health) = answer(server.get("/healthz").bearer_auth(token));
        assert_eq!(status, 200);
        health["dependencies"]["source gone"]["detail"].as_str().map(str::to_owned)
    };
    assert!(crate::program::eventually("the probe", || source(READ)).contains("no-such-program"));
    assert_eq!(source("").unwrap(), "ask with the read token to see why");
}

#[test]
fn a_signature_stands_in_for_the_token() {
    let home = Home::new();
    let server = home.serve(&[("INQUEST_GRAFANA_SECRET", "g"), ("INQUEST_PAGERDUTY_SECRET", "p")]);
    let alert = Scene::new().alert();
    let sign = |key: &str| {
        let mac = Hmac::<Sha256>::new_from_slice(key.as_bytes()).unwrap().chain_update(alert.to_string());
        hex::encode(mac.finalize().into_bytes())
    };
    for (header, value, status) in [
        ("x-unsigned", String::new(), 401),
        ("x-grafana-alerting-signature", sign("p"), 401),
        ("x-pagerduty-signature", format!("v1={}", sign("g")), 401),
        ("x-grafana-alerting-signature", sign("g"), 200),
        ("x-pagerduty-signature", format!("v1={}", sign("p")), 200),
    ] {
        assert_eq!(answer(server.post("/webhook", &alert).header(header, value)).0, status, "{header}");
    }
}

#[test]
fn foreign_hosts_and_origins_are_refused_everywhere() {
    let home = Home::new();
    let server = home.serve(&[]);
    for (header, value, status) in [
        ("host", "localhost:7117", 200),
        ("host", "[::1]:7117", 200),
        ("origin", &server.url, 200),
        ("host", "other.example", 403),
        ("host", "127.0.0.1.other.example", 403),
        ("origin", "http://other.example", 403),
        ("origin", "http://127.0.0.1:1", 403),
        ("origin", "null", 403),
    ] {
        let posts = [server.post("/webhook", &Scene::new().alert()), server.post("/v1/logs", &json!({}))];
        for request in
            ["/", "/api/incidents", "/healthz"].map(|path| server.get(path)).into_iter().chain(posts)
        {
            assert_eq!(answer(request.header(header, value)).0, status, "{header}: {value}");
        }
    }
}

#[test]
fn behind_a_proxy_its_name_is_ours() {
    let home = Home::new();
    let server = home.serve(&[TOKENS[0], TOKENS[1], ("INQUEST_PUBLIC_URL", "https://inquest.example")]);
    for (header, value, status) in [
        ("host", "inquest.example", 200),
        ("origin", "https://inquest.example", 200),
        ("host", "other.example", 403),
    ] {
        assert_eq!(answer(server.get("/healthz").header(header, value)).0, status, "{header}: {value}");
    }
}

#[test]
fn it_will_not_face_the_network_without_sound_credentials() {
    let home = Home::new();
    let (send, read) = (TOKENS[0], TOKENS[1]);
    for (variables, message) in [
        (&[][..], "needs credentials"),
        (&[send], "needs credentials"),
        (&[send, ("INQUEST_READ_TOKEN", " ")], "needs credentials"),
        (&[send, ("INQUEST_READ_TOKEN", "short")], "shorter than 16"),
        (&[send, ("INQUEST_READ_TOKEN", SEND)], "have the same token"),
        (&[send, read, ("INQUEST_APPROVERS", APPROVE)], "entry 1 of INQUEST_APPROVERS"),
    ] {
        let ran = Ran::of(home.inquest("serve --listen 0.0.0.0:0").envs(variables.iter().copied()));
        assert!(!ran.expect(2, message).stderr.contains("token-"), "a token was printed");
    }
    let mut proxied = home.inquest("serve --listen 127.0.0.1:0");
    Ran::of(proxied.env("INQUEST_PUBLIC_URL", "https://inquest.example")).expect(2, "needs credentials");
}
