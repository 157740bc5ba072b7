//! `inquest approve` and `inquest reject`: a named person's answer to a proposed fix, sent to the server.

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use inquest_oncall::{IncidentId, Proposal, ProposalState};
use reqwest::{Client, RequestBuilder};
use serde::{Deserialize, de::DeserializeOwned};

use crate::{input, terminal};

const TOKEN: &str = "INQUEST_TOKEN";
const USUAL_SERVER: &str = "http://127.0.0.1:7117";
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(clap::Args)]
#[command(after_help = "INQUEST_TOKEN must hold your own token, from the server's INQUEST_APPROVERS.")]
pub struct Args {
    /// The incident's number, as on its page and in its message
    incident: IncidentId,
    /// Where `inquest serve` answers [env: INQUEST_URL] [default: http://127.0.0.1:7117]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Do not ask before approving
    #[arg(long, short)]
    yes: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Decision {
    Approve,
    Reject,
}

#[derive(Deserialize)]
struct Incident {
    title: String,
    proposals: Vec<Proposal>,
    no_action: Option<String>,
}

pub async fn run(args: Args, decision: Decision) -> Result<ExitCode> {
    let token = input::variable(TOKEN)
        .with_context(|| format!("set {TOKEN} to your own token, from the server's INQUEST_APPROVERS"))?;
    let ((client, server), id) = (connect(args.server)?, args.incident);

    let incident: Incident =
        call(client.get(format!("{server}/api/incidents/{id}")).bearer_auth(&token)).await?;
    let Some(proposal) = incident.proposals.last() else {
        let why = incident.no_action.map(|why| format!(": {why}")).unwrap_or_default();
        bail!("incident {id} has no proposed fix{why}");
    };
    ensure!(proposal.state == ProposalState::Pending, "there is nothing to decide: {}", proposal.status());
    terminal::note(&format!("Incident {id}: {}", incident.title));
    terminal::note(&format!("The fix `{}` for {} runs:", proposal.action, proposal.place()));
    for line in proposal.command.lines() {
        terminal::note(&format!("  {line}"));
    }

    let verb = match decision {
        Decision::Approve if args.yes || confirmed()? => "approve",
        Decision::Approve => {
            terminal::note("Left undecided.");
            return Ok(ExitCode::FAILURE);
        }
        Decision::Reject => "reject",
    };
    // By the proposal's own id, so that only the command just shown can run.
    let request = client.post(format!("{server}/api/proposals/{}/{verb}", proposal.id)).bearer_auth(&token);
    let decided: Proposal = call(request).await?;
    terminal::print(&format!("{}\n{server}/incidents/{id}", terminal::inert(&decided.status())))?;
    Ok(ExitCode::SUCCESS)
}

/// A client for the server, and its address with no slash at the end.
pub fn connect(server: Option<String>) -> Result<(Client, String)> {
    let server = server.or_else(|| input::variable("INQUEST_URL")).unwrap_or_else(|| USUAL_SERVER.to_owned());
    let client = match server.split_once("://") {
        Some(("https", _)) => Client::builder(),
        // A proxy would see the token, and a machine with no certificates needs none for this.
        Some(("http", _)) => Client::builder().no_proxy().tls_certs_only([]),
        _ => bail!("the server's address must be a URL such as {USUAL_SERVER}"),
    };
    Ok((client.timeout(TIMEOUT).build()?, server.trim_end_matches('/').to_owned()))
}

fn confirmed() -> Result<bool> {
    ensure!(io::stdin().is_terminal(), "there is no terminal to confirm on; add --yes");
    terminal::note("Run it? [y/N]");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

pub async fn call<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    #[derive(Deserialize)]
    struct Refusal {
        error: String,
    }
    let response = request.send().await.context("cannot reach the server; name it with --server")?;
    let status = response.status();
    if status.is_success() {
        return response.json().await.context("the answer is not Inquest's; check --server");
    }
    match response.json::<Refusal>().await {
        Ok(refusal) => bail!("the server refused: {}", refusal.error),
        Err(_) => bail!("the server answered {status}; check --server"),
    }
}
