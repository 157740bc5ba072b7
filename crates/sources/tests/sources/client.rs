//! Servers that are down, slow, forgetful or strict.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use axum::http::StatusCode;
use futures::future::join_all;
use inquest_core::{Failure, Observation, Period};
use serde_json::json;

use crate::{
    at_url, configured,
    conformance::is,
    count, count_spans, eventually, failure, pin,
    server::{STORE_TOOLS, Server, bare, text},
};

async fn empty_server() -> Server {
    Server::answering(json!({"status": "empty"})).await
}

#[tokio::test]
async fn a_server_that_is_down_is_a_failure_that_does_not_show_its_url() {
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let evidence =
        count_spans(&pin(&at_url(&format!("http://{}/mcp?k=hunter2", closed.local_addr().unwrap())))).await;
    assert_eq!(failure(&evidence), Some(Failure::Unavailable));
    assert!(!format!("{evidence:?}").contains("hunter2"), "{evidence:?}");
}

#[tokio::test]
async fn a_failure_is_not_remembered() {
    let server = empty_server().await;
    server.state.lock().unwrap().refuse = Some(("tools/list", StatusCode::SERVICE_UNAVAILABLE, usize::MAX));
    let session = pin(&at_url(&server.url));
    assert_eq!(failure(&*count_spans(&session).await), Some(Failure::Unavailable));
    server.state.lock().unwrap().refuse = None;
    assert_eq!(count_spans(&session).await.observation, Observation::Empty);
}

#[tokio::test]
async fn a_lost_call_or_an_expired_session_is_tried_once_more() {
    let server = empty_server().await;
    let sources = at_url(&server.url);
    server.state.lock().unwrap().refuse = Some(("tools/call", StatusCode::BAD_GATEWAY, 1));
    assert_eq!(count_spans(&pin(&sources)).await.observation, Observation::Empty);
    server.state.lock().unwrap().session += 1;
    assert_eq!(count_spans(&pin(&sources)).await.observation, Observation::Empty);
    assert_eq!(server.received("initialize").len(), 3);
}

#[tokio::test]
async fn credentials_go_to_their_own_source_and_a_refusal_is_named() {
    let (signoz, other) = (empty_server().await, empty_server().await);
    let config = format!("[other]\nurl = '{}'\nsignals = ['logs']\nbearer_env = 'TOKEN'", other.url);
    let sources =
        configured(&config, &[("INQUEST_MCP_URL", &signoz.url), ("SIGNOZ_API_KEY", "k\n"), ("TOKEN", "t")])
            .unwrap();
    signoz.state.lock().unwrap().refuse = Some(("initialize", StatusCode::UNAUTHORIZED, usize::MAX));
    assert_eq!(failure(&*count_spans(&pin(&sources)).await), Some(Failure::Denied));
    pin(&sources).ask(Period::Window, count("logs", json!([]))).await;

    let sent = |server: &Server| {
        let headers = server.state.lock().unwrap().received[0].0.clone();
        ["signoz-api-key", "authorization"]
            .map(|name| headers.get(name).map(|value| value.to_str().unwrap().to_owned()))
    };
    assert_eq!((sent(&signoz), sent(&other)), ([Some("k".into()), None], [None, Some("Bearer t".into())]));
}

#[tokio::test]
async fn a_slow_call_times_out_and_is_cancelled() {
    let server = Server::start(bare(&STORE_TOOLS), |_| std::future::pending()).await;
    let sources = configured(&format!("[slow]\nurl = '{}'\ntimeout_seconds = 1", server.url), &[]).unwrap();
    // On a busy machine the first second may pass before the call is even sent.
    eventually("the server is told to stop", async || {
        let timed_out = Observation::failed(Failure::TimedOut, "timed out after 1 s");
        assert_eq!(count_spans(&pin(&sources)).await.observation, timed_out);
        !server.received("notifications/cancelled").is_empty()
    })
    .await;
}

#[tokio::test]
async fn concurrent_queries_are_capped() {
    let (running, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let seen = most.clone();
    let server = Server::start(bare(&STORE_TOOLS), move |_| {
        let running = running.clone();
        seen.fetch_max(running.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
        async move {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
            running.fetch_sub(1, Ordering::SeqCst);
            text(json!({"status": "empty"}))
        }
    })
    .await;
    let session = pin(&configured(&format!("[a]\nurl = '{}'\nmax_concurrent = 2", server.url), &[]).unwrap());
    join_all(
        (0..12).map(|index| session.ask(Period::Window, count("spans", json!([is("name", "is", index)])))),
    )
    .await;
    assert!(server.received("tools/call").len() == 12 && most.load(Ordering::SeqCst) <= 2);
}

#[tokio::test]
async fn a_child_gets_only_the_variables_it_was_given() {
    let seen = tempfile::NamedTempFile::new().unwrap();
    let config = format!(
        "[a]\ncommand = ['/bin/sh', '-c', 'export -p > {}']\npass_env = ['GIVEN']",
        seen.path().display()
    );
    let evidence =
        count_spans(&pin(&configured(&config, &[("GIVEN", "1"), ("OPENAI_API_KEY", "1")]).unwrap())).await;
    assert_eq!(failure(&evidence), Some(Failure::Unavailable));
    let seen = std::fs::read_to_string(seen).unwrap();
    assert!(seen.contains("GIVEN") && !seen.contains("OPENAI") && !seen.contains("CARGO"), "{seen}");
}
