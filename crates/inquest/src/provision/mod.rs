//! `inquest provision`: puts the webhook channel, alert rules and dashboards of `deploy/signoz` into SigNoz.

mod api;
mod plan;

use std::process::ExitCode;

use anyhow::{Context, Result};
use reqwest::Url;

use self::{api::Api, plan::Action};
use crate::{input, terminal};

/// Not `SIGNOZ_API_KEY`: the key that investigates should only be able to read.
const KEY: &str = "SIGNOZ_ADMIN_API_KEY";

#[derive(clap::Args)]
#[command(
    after_help = "SIGNOZ_ADMIN_API_KEY is an admin's key. INQUEST_SEND_TOKEN, if set, becomes the webhook's bearer token."
)]
pub struct Args {
    /// SigNoz itself, not its MCP server
    #[arg(long, env = "SIGNOZ_URL", value_name = "URL")]
    signoz: Url,
    /// Where SigNoz can reach Inquest, such as http://inquest:7117/webhook
    #[arg(long, value_name = "URL")]
    webhook: Url,
    /// A notification channel in SigNoz that reaches people, for when Inquest itself is in trouble
    #[arg(long, value_name = "CHANNEL")]
    people: String,
    /// Add the demo shop's rules and dashboard
    #[arg(long)]
    shop: bool,
    /// Carry out the plan. Without this, nothing is changed
    #[arg(long)]
    yes: bool,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let key = input::variable(KEY).with_context(|| format!("set {KEY} to the key of a SigNoz admin"))?;
    let api = Api::new(&args.signoz, &key)?;
    let steps = plan::make(&api, &args, input::variable("INQUEST_SEND_TOKEN")).await?;
    for step in &steps {
        terminal::print(&step.to_string())?;
    }
    let changes: Vec<_> = steps.iter().filter(|step| step.action != Action::Keep).collect();
    if changes.is_empty() {
        terminal::note("Nothing to change.");
    } else if args.yes {
        for step in &changes {
            step.apply(&api).await.with_context(|| format!("stopped at `{step}`; running again is safe"))?;
        }
        terminal::note("Done.");
    } else {
        terminal::note("Nothing was changed. Add --yes to carry out this plan.");
    }
    Ok(ExitCode::SUCCESS)
}
