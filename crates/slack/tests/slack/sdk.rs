//! Slack's own Python SDK judges our blocks and signs a click.

use std::process::Stdio;

use inquest_oncall::ProposalState;
use serde_json::{Value, json};
use tokio::{io::AsyncWriteExt, process::Command};

use crate::{
    APPROVER, SIGNING_SECRET,
    clicks::Stage,
    incident,
    messages::{oversized, posted},
    scene::{MARKUP, disputed, report},
    signed_app,
    stand_in::{Slack, TEAM},
};

async fn sdk(arguments: &[&str], input: &Value) -> Result<(), String> {
    let mut python = Command::new("python3");
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/slack/sdk.py")).args(arguments);
    let mut child = python.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.to_string().as_bytes()).await.unwrap();
    let output = child.wait_with_output().await.unwrap();
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

#[tokio::test]
#[ignore = "needs slack_sdk"]
async fn the_sdk_accepts_our_blocks() {
    let mut messages = Vec::new();
    for incident in
        [incident(MARKUP, report(MARKUP)).await, incident("Errors", disputed()).await, oversized().await]
    {
        messages.extend([posted(incident.clone(), 0).await, posted(incident, 1).await]);
    }
    assert_eq!(sdk(&["validate"], &json!(messages)).await, Ok(()));

    messages[0]["blocks"][0]["text"]["text"] = "x".repeat(151).into();
    assert!(sdk(&["validate"], &json!(messages)).await.unwrap_err().contains("cannot exceed 150"));
}

#[tokio::test]
#[ignore = "needs slack_sdk"]
async fn a_click_that_the_sdk_signed_approves() {
    let slack = Slack::start().await;
    let stage = Stage::set(&slack, signed_app(&slack)).await;
    let click = stage.click(0, APPROVER, TEAM);
    assert!(sdk(&["click", &stage.url, "another secret"], &click).await.unwrap_err().contains("401"));
    assert_eq!(sdk(&["click", &stage.url, SIGNING_SECRET], &click).await, Ok(()));
    assert_eq!(stage.decided(ProposalState::Done).await, "ana");
}
