//! A whole running shop, and what can be done to it.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use rand::{distr::Alphanumeric, prelude::*};
use tempfile::TempDir;
use tokio::{
    net::TcpListener,
    sync::watch,
    task::{JoinHandle, JoinSet, block_in_place},
    time::{sleep, timeout},
};

use crate::{
    admin,
    alarm::{self, Alarm, Alert},
    books::Summary,
    broker::Broker,
    chaos::{Controls, Injected},
    disk::Disk,
    fleet::{Fleet, Launcher, Site},
    lock,
    platform::Platform,
    protocol::{Stores, local_client},
    providers::{self, Troubles},
    relay::{Backend, Relay},
    scenario::Plan,
    service::prepare_postgres,
    shoppers::{Crowd, Shoppers},
};

/// A control's false alarm goes off about as late as a real rule fires.
const FALSE_ALARM: Duration = Duration::from_secs(4);
const CALM: Duration = Duration::from_secs(6);
const ALERT_DEADLINE: Duration = Duration::from_secs(25);

pub struct Config {
    pub launcher: Launcher,
    /// Picks the instances, versions, flags and shoppers.
    pub seed: u64,
    /// For the admin API.
    pub admin: TcpListener,
    /// Each gets all telemetry, over OTLP/HTTP.
    pub otlp: Vec<Backend>,
    pub webhook: Option<Backend>,
    pub stores: Stores,
}

/// Its instances leave by themselves if it is dropped, or its process killed.
pub struct Shop {
    controls: Arc<Controls>,
    admin: SocketAddr,
    credential: String,
    shoppers: JoinHandle<()>,
    watchers: JoinSet<()>,
    _servers: JoinSet<std::io::Result<()>>,
    _disk: TempDir,
}

impl Shop {
    /// Returns once shoppers are arriving. Needs a multi-threaded runtime.
    pub async fn start(config: Config) -> Result<Self> {
        let Config { launcher, seed, admin, otlp, webhook, stores } = config;
        if let Some(url) = &stores.postgres {
            prepare_postgres(url).await?;
        }
        let mut random = StdRng::seed_from_u64(seed);
        let credential: String = (&mut random).sample_iter(Alphanumeric).take(32).map(char::from).collect();
        let secure = otlp.iter().chain(&webhook).any(|backend| backend.url.scheme() == "https");
        let client = if secure { reqwest::Client::builder().build()? } else { local_client()? };
        let relay = Relay::new(otlp, client.clone(), credential.clone());
        let troubles = Troubles::default();
        let folder = TempDir::new().context("cannot make a temporary folder for the shop's disk")?;
        let disk = Disk::install(folder.path().to_owned())?;
        let platform =
            Arc::new(Platform { broker: Broker::new(), disk: disk.clone(), cleans_up: true.into() });

        let mut servers = JoinSet::new();
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let outside = listener.local_addr()?;
        let routes = relay.router().merge(providers::router(&troubles)).merge(platform.broker.router());
        servers.spawn(axum::serve(listener, routes).into_future());

        let (sender, gateways) = watch::channel(Vec::new());
        let site = Site { launcher, outside, stores, disk, credential: credential.clone(), gateways: sender };
        let fleet = block_in_place(|| Fleet::start(site, StdRng::from_rng(&mut random)))?;
        let controls = Arc::new(Controls {
            fleet: Mutex::new(fleet),
            relay: relay.clone(),
            platform: platform.clone(),
            troubles,
            crowd: watch::Sender::new(Some(Crowd::default())),
            books: Arc::default(),
            alert: watch::Sender::new(None),
        });
        let admin_address = admin.local_addr()?;
        servers.spawn(axum::serve(admin, admin::router(controls.clone())).into_future());

        let books = controls.books.clone();
        let mut watchers = JoinSet::new();
        watchers.spawn(platform.clone().run(relay.clone()));
        watchers
            .spawn(Alarm { books: books.clone(), relay, platform, latest: controls.alert.clone() }.watch());
        if let Some(webhook) = webhook {
            watchers.spawn(alarm::notify(webhook, client, controls.alert.subscribe()));
        }
        let shoppers =
            Shoppers { client: local_client()?, gateways, crowd: controls.crowd.subscribe(), books, random };
        let shoppers = tokio::spawn(shoppers.run());
        Ok(Self {
            controls,
            admin: admin_address,
            credential,
            shoppers,
            watchers,
            _servers: servers,
            _disk: folder,
        })
    }

    pub fn admin_address(&self) -> SocketAddr {
        self.admin
    }

    /// The secret that must reach no report.
    pub fn credential(&self) -> &str {
        &self.credential
    }

    /// Runs the warm-up and the prelude, and returns when the faults have begun.
    pub async fn play(&self, plan: &Plan) -> Result<Injected> {
        self.controls.prepare(plan)?;
        sleep(plan.warm_up).await;
        // A busy machine slows the shop too, and a fault begun meanwhile would be two incidents in one.
        let waiting = Instant::now();
        while !self.is_calm() && waiting.elapsed() < ALERT_DEADLINE {
            sleep(Duration::from_millis(250)).await;
        }
        self.controls.play(plan).await
    }

    fn is_calm(&self) -> bool {
        let now = Timestamp::now();
        self.books(now - CALM, now).is_calm()
            && self.controls.alert.borrow().iter().all(|alert| alert.ends_at.is_some())
    }

    /// After [`Self::play`], waits for the plan's alert.
    pub async fn alerted(&self, plan: &Plan) -> Result<Alert> {
        if let Some(rule) = plan.false_alarm {
            sleep(FALSE_ALARM).await;
            self.controls.alert.send_replace(Some(Alert {
                rule,
                starts_at: Timestamp::now(),
                ends_at: None,
            }));
        }
        self.alert_where(|alert| alert.ends_at.is_none()).await.context("no rule fired")
    }

    /// Whether the alert resolves soon.
    pub async fn calms_down(&self) -> bool {
        self.alert_where(|alert| alert.ends_at.is_some()).await.is_some()
    }

    async fn alert_where(&self, wanted: fn(&Alert) -> bool) -> Option<Alert> {
        let mut alerts = self.controls.alert.subscribe();
        let waiting = alerts.wait_for(|alert| alert.as_ref().is_some_and(wanted));
        timeout(ALERT_DEADLINE, waiting).await.ok()?.ok()?.clone()
    }

    pub fn books(&self, start: Timestamp, end: Timestamp) -> Summary {
        lock(&self.controls.books).between(start, end)
    }

    /// Serves the last shoppers and flushes all telemetry. The books can still be read.
    pub async fn close(&mut self) -> Result<()> {
        self.watchers.shutdown().await;
        self.controls.crowd.send_replace(None);
        (&mut self.shoppers).await?;
        self.controls.with_fleet(Fleet::stop);
        Ok(())
    }
}

impl Drop for Shop {
    fn drop(&mut self) {
        self.shoppers.abort();
    }
}
