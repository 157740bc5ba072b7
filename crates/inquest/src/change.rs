//! `inquest change`: tells the server that something was changed.

use std::process::ExitCode;

use anyhow::Result;
use inquest_server::SEND_TOKEN;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{decide, input, investigate, terminal};

const EXAMPLES: &str = "\
Examples:
  inquest change checkout --to 4f2a9c1
  inquest change checkout --kind flag --to 'new-pricing=on' --at '5m ago'

INQUEST_SEND_TOKEN must hold the server's sending token, if it has one.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// As telemetry names it
    service: String,
    #[arg(long, default_value = "deploy", value_parser = ["deploy", "flag", "configuration", "scale", "restart", "other"])]
    kind: String,
    /// The new version, commit or value
    #[arg(long, value_name = "VALUE")]
    to: Option<String>,
    /// Such as 2026-01-02T10:04:05Z or '5m ago' [default: now]
    #[arg(long, value_name = "TIME", value_parser = investigate::time)]
    at: Option<Timestamp>,
    /// A page about it, such as the pipeline's
    #[arg(long)]
    url: Option<String>,
    /// Count it only for alerts from this deployment environment
    #[arg(long, value_name = "NAME")]
    environment: Option<String>,
    /// Where `inquest serve` answers [env: INQUEST_URL] [default: http://127.0.0.1:7117]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
}

pub async fn run(Args { service, kind, to, at, url, environment, server }: Args) -> Result<ExitCode> {
    let (client, server) = decide::connect(server)?;
    let change =
        json!({"service": service, "kind": kind, "to": to, "at": at, "url": url, "environment": environment});
    let mut request = client.post(format!("{server}/api/changes")).json(&change);
    if let Some(token) = input::variable(SEND_TOKEN) {
        request = request.bearer_auth(token);
    }
    let answer: Value = decide::call(request).await?;
    let at = answer["recorded"][0]["at"].as_str().unwrap_or_default();
    terminal::print(&terminal::inert(&format!("Recorded: {kind} of {service} at {at}")))?;
    Ok(ExitCode::SUCCESS)
}
