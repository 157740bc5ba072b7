//! The command line, for the shop's own binary and for programs that carry the shop inside them.

use std::{
    io::{Write, stdout},
    net::SocketAddr,
};

use anyhow::{Context, Result, ensure};
use reqwest::{RequestBuilder, Url};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};

use crate::{
    admin::Order,
    fleet::Launcher,
    protocol::{Stores, local_client},
    relay::Backend,
    service,
    shop::{Config, Shop},
};

pub const USUAL_ADMIN: &str = "127.0.0.1:7118";

#[derive(Debug, clap::Args)]
pub struct Command {
    /// The address of the shop's admin API, which asks for no credential
    #[arg(long, global = true, env = "SHOP_ADMIN", default_value = USUAL_ADMIN, value_name = "ADDR")]
    admin: SocketAddr,
    #[command(subcommand)]
    action: Action,
}

#[derive(Debug, clap::Subcommand)]
enum Action {
    /// Run the shop and its shoppers until interrupted
    Run(Box<Run>),
    /// Show a running shop's instances, flags, books and alert
    Status,
    #[command(flatten)]
    Order(Order),
    #[command(hide = true)]
    Instance,
}

#[derive(Debug, clap::Args)]
struct Run {
    /// Where to send OTLP/HTTP, such as http://127.0.0.1:7117; may be repeated
    #[arg(long, env = "SHOP_OTLP_URLS", value_delimiter = ',', value_name = "URL")]
    otlp: Vec<Url>,
    /// Where to send alerts, such as http://127.0.0.1:7117/webhook
    #[arg(long, env = "SHOP_WEBHOOK_URL", value_name = "URL")]
    webhook: Option<Url>,
    /// A bearer token for the webhook, and for OTLP to the same server
    #[arg(long, env = "SHOP_SEND_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Picks the instances, versions, flags and shoppers
    #[arg(long, default_value_t = 1)]
    seed: u64,
    #[command(flatten)]
    stores: Stores,
}

impl Command {
    /// Needs a multi-threaded runtime.
    pub async fn run(self, launcher: Launcher) -> Result<()> {
        let url = |path| format!("http://{}{path}", self.admin);
        match self.action {
            Action::Run(run) => run.until_interrupted(launcher, self.admin).await,
            Action::Status => ask(local_client()?.get(url("/status"))).await,
            Action::Order(order) => ask(local_client()?.post(url("/orders")).json(&order)).await,
            Action::Instance => service::run().await,
        }
    }
}

impl Run {
    async fn until_interrupted(self, launcher: Launcher, admin: SocketAddr) -> Result<()> {
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        let trusted = self.webhook.as_ref().map(Url::origin);
        let backend = |url: Url| {
            let token = self.token.clone().filter(|_| trusted == Some(url.origin()));
            Backend { url, token }
        };
        let mut shop = Shop::start(Config {
            launcher,
            seed: self.seed,
            admin: TcpListener::bind(admin).await.with_context(|| format!("cannot listen on {admin}"))?,
            otlp: self.otlp.into_iter().map(backend).collect(),
            webhook: self.webhook.map(backend),
            stores: self.stores,
        })
        .await?;
        eprintln!("the shop is open, with its admin API at {}", shop.admin_address());
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
        shop.close().await
    }
}

async fn ask(request: RequestBuilder) -> Result<()> {
    let reply = request.send().await.context("no shop answers: start one with `run`, or set --admin")?;
    let (status, text) = (reply.status(), reply.text().await?);
    ensure!(status.is_success(), "{text}");
    Ok(writeln!(stdout(), "{text}")?)
}
