//! `inquest serve`: wires the crates together behind one listener, and takes them down in order.

mod allocator;
mod keep;
mod responder;
mod store;
mod watch;

use std::{
    fs::File,
    net::{Ipv4Addr, SocketAddr},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use inquest_investigator::telemetry::{Target, Telemetry};
use inquest_oncall::Oncall;
use inquest_server::{Credentials, Listening, SEND_TOKEN};
use inquest_slack::Outlets;
use inquest_sources::Sources;
use tokio::{sync::SetOnce, task::JoinSet};

use self::{
    keep::Keeper,
    responder::{Responder, Threads},
    store::Opening,
};
use crate::{
    config::{Config, ConfigArgs},
    input::{self, Environment},
    shutdown, terminal,
};

#[derive(clap::Args)]
pub struct Args {
    /// The address for alerts, OTLP, the API and the pages [default: 127.0.0.1:7117]
    #[arg(long, value_name = "ADDR", value_parser = listen_address)]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    config: ConfigArgs,
}

pub struct Server {
    /// Where this machine reaches it.
    pub address: SocketAddr,
    pub oncall: Oncall,
    listening: Listening,
    opening: Opening,
    telemetry: Telemetry,
    /// Aborted when dropped.
    _background: JoinSet<()>,
    _threads: Threads,
    _announcement: Option<File>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    // A pipe could not be read a second time.
    let can_restart = args.config.file().is_some_and(|file| file.is_file());
    let mut config = args.config.load()?;
    if can_restart {
        allocator::restart_for(config.store);
    }
    let stop = shutdown::signal();
    shutdown::survive_file_size_limit();
    config.listen = args.listen.unwrap_or(config.listen);
    let data = config.data_folder()?;
    let mut server = Server::start(config, &input::variable).await?;
    terminal::note(&format!("Inquest is listening on http://{}", server.address));
    terminal::note(&format!("Send alerts to /webhook and OTLP to /v1. Data is kept in {}", data.0.display()));

    tokio::select! {
        () = stop => {}
        error = server.opening.failure() => {
            server.oncall.shutdown().await;
            return Err(error);
        }
    }
    terminal::note("Stopping. A fix that is running may finish first; a second signal stops at once.");
    tokio::select! {
        () = server.stop() => Ok(ExitCode::SUCCESS),
        () = shutdown::signal() => Ok(ExitCode::FAILURE),
    }
}

impl Server {
    pub async fn start(mut config: Config, env: Environment<'_>) -> Result<Self> {
        let site = config.site(env)?;
        let credentials = Credentials::new(site.reach(), env)?;
        let outlets = Outlets::new(config.slack.clone(), site.public_url.clone(), env)?;
        config.oncall.heartbeat_url = env("INQUEST_HEARTBEAT_URL").or(config.oncall.heartbeat_url);

        let data = config.data_folder()?;
        if let Some(address) = data.running_server() {
            bail!(
                "the Inquest at {address} is using {}; stop it, or choose another folder with --data",
                data.0.display()
            );
        }
        let listener = inquest_server::bind(site.listen).with_context(|| {
            format!("cannot listen on {}; choose another address with --listen", site.listen)
        })?;
        let address = reachable(listener.local_addr()?);
        data.create()?;
        // On a disk that cannot be written we still start: to answer 503, and to tell people.
        let announcement = data.keep_redaction_key().and_then(|()| data.announce(address));
        let announcement =
            announcement.inspect_err(|error| tracing::warn!("cannot write to the data folder: {error}"));

        let redactor = data.redactor();
        let (_threads, threads) = Threads::start()?;
        let store = Arc::new(SetOnce::new());
        let embedded = store::connect(store.clone(), &threads);
        let sources = Sources::new(&config.sources, env, embedded, redactor.clone())?;
        let change_log = config.extend(&sources, &data)?;
        let investigator = config.investigator(sources.clone(), Some(&data.0), env)?;
        let telemetry = Telemetry::start(Some(own_store(address, env)))?;
        let parts = inquest_oncall::Parts {
            investigator: Arc::new(Responder {
                investigator: investigator.clone(),
                store: store.clone(),
                threads: threads.clone(),
            }),
            channels: outlets.channels(),
            redact: Arc::new({
                let redactor = redactor.clone();
                move |text| redactor.text(text)
            }),
        };
        let oncall = Oncall::start(&data.0, config.oncall, parts)?;
        let opening = Opening::start(data.telemetry(), config.store, store.clone(), &threads);

        let (clicks, take_clicks) = outlets.clicks(oncall.clone());
        let mut background = JoinSet::new();
        background.spawn(take_clicks);
        let (has_model, has_backend) = (investigator.has_model(), sources.has_remote());
        let watching = watch::dependencies(oncall.clone(), sources, store.clone(), investigator);
        background.spawn_on(watching, &threads);
        let keeper = Arc::new(Keeper::new(store.clone(), data.cases(), config.store.min_free_disk_mb));
        let parts = inquest_server::Parts {
            site,
            credentials,
            redactor,
            catalog: config.catalog,
            oncall: oncall.clone(),
            store,
            clicks,
            has_model,
            has_backend,
            changes: inquest_server::Changes {
                record: Arc::new(move |changes| change_log.append(changes)),
                services: Box::new(move |page| config.repositories.services(page)),
            },
            keep: Arc::new(move |incident| Box::pin(keeper.clone().keep(incident))),
        };
        let listening = inquest_server::serve(listener, parts);
        Ok(Self {
            address,
            oncall,
            listening,
            opening,
            telemetry,
            _background: background,
            _threads,
            _announcement: announcement.ok(),
        })
    }

    /// The listener closes last, since our own telemetry leaves through it.
    pub async fn stop(self) {
        self.oncall.shutdown().await;
        self.telemetry.flush().await;
        self.listening.close().await;
    }
}

pub fn own_store(address: SocketAddr, env: Environment) -> Target {
    Target { url: format!("http://{address}"), token: env(SEND_TOKEN) }
}

fn listen_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replace("localhost:", "127.0.0.1:")
        .parse()
        .map_err(|_| "expected an address and a port, such as 127.0.0.1:7117")
}

fn reachable(bound: SocketAddr) -> SocketAddr {
    if bound.ip().is_unspecified() { (Ipv4Addr::LOCALHOST, bound.port()).into() } else { bound }
}
