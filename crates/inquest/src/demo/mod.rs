//! `inquest demo`: the whole loop on the demo shop, with no set-up.

mod story;

use std::{
    net::{Ipv4Addr, SocketAddr},
    process::ExitCode,
};

use anyhow::{Context, Result};
use demo_shop::{Backend, Launcher, Scenario, Shop, Stores, USUAL_ADMIN};
use tokio::net::TcpListener;

use self::story::Story;
use crate::{config::Config, input, serve::Server, shutdown, terminal};

const SETTINGS: &str = include_str!("../../../../deploy/demo/inquest.toml");
/// The one person whom those settings allow to approve.
const APPROVER: &str = "you";
/// A model that the user has set up takes part. Their Slack, backends and tokens do not.
const PASSED_ON: [&str; 3] = ["INQUEST_MODEL", "INQUEST_AUDITOR_", "OPENAI_"];
const ANY_PORT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

#[derive(clap::Args)]
pub struct Args {
    /// What goes wrong
    #[arg(long, value_name = "NAME", default_value_t = Scenario::BadDeploy)]
    fault: Scenario,
    /// Picks the victim, the size and the timing
    #[arg(long, default_value_t = 2)]
    seed: u64,
    /// Approve the fix and stop; exit 0 only if the shop is measured to have recovered
    #[arg(long)]
    once: bool,
}

/// How the shop's instances are started: as this program again.
pub fn launcher() -> Result<Launcher> {
    Launcher::this_program(&["shop"])
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let interrupted = shutdown::signal();
    let data = tempfile::tempdir().context("cannot make a temporary folder")?;
    let admin = if args.once { vec![ANY_PORT] } else { vec![USUAL_ADMIN.parse()?, ANY_PORT] };
    let admin = TcpListener::bind(admin.as_slice()).await.context("cannot listen on loopback")?;
    let mut config: Config =
        toml::from_str(&SETTINGS.replace(USUAL_ADMIN, &admin.local_addr()?.to_string()))?;
    config.data = Some(data.path().to_owned());
    if args.once || TcpListener::bind(config.listen).await.is_err() {
        config.listen = ANY_PORT;
    }
    let token = format!("{:032x}", rand::random::<u128>());
    let environment = |name: &str| match name {
        "INQUEST_APPROVERS" => Some(format!("{APPROVER}:{token}")),
        _ => input::variable(name).filter(|_| PASSED_ON.iter().any(|start| name.starts_with(start))),
    };
    let server = Server::start(config, &environment).await?;
    let url = format!("http://{}", server.address);
    let mut shop = Shop::start(demo_shop::Config {
        launcher: launcher()?,
        seed: args.seed,
        admin,
        otlp: vec![Backend::open(&url)?],
        webhook: Some(Backend::open(&format!("{url}/webhook"))?),
        stores: Stores::default(),
    })
    .await?;

    let story = Story::new(&args, &shop, &server.oncall, &url, &token);
    let told = async {
        let recovered = story.tell().await?;
        if !args.once {
            story.linger().await;
        }
        Ok(recovered)
    };
    let succeeded: Result<bool> = tokio::select! {
        biased;
        () = interrupted => Ok(!args.once),
        recovered = told => recovered,
    };
    terminal::note("Stopping the shop and Inquest.");
    shop.close().await?;
    server.stop().await;
    Ok(if succeeded? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
