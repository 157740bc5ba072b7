//! A whole running shop, and what can be done to it.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
};

use anyhow::Result;
use jiff::Timestamp;
use rand::{distr::Alphanumeric, prelude::*};
use tokio::{
    net::TcpListener,
    sync::watch,
    task::{JoinHandle, JoinSet, block_in_place},
};

use crate::{
    admin,
    alarm::{self, Alarm, Alert, Rule},
    books::Summary,
    chaos::{Controls, Injected},
    fleet::{Fleet, Launcher, Site},
    lock,
    protocol::{Stores, local_client},
    providers::{self, Troubles},
    relay::{Backend, Relay},
    scenario::Plan,
    service::prepare_postgres,
    shoppers::{Crowd, Shoppers},
};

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

        let mut servers = JoinSet::new();
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let outside = listener.local_addr()?;
        servers
            .spawn(axum::serve(listener, relay.router().merge(providers::router(&troubles))).into_future());

        let (sender, gateways) = watch::channel(Vec::new());
        let site = Site { launcher, outside, stores, credential: credential.clone(), gateways: sender };
        let fleet = block_in_place(|| Fleet::start(site, StdRng::from_rng(&mut random)))?;
        let controls = Arc::new(Controls {
            fleet: Mutex::new(fleet),
            relay: relay.clone(),
            troubles,
            crowd: watch::Sender::new(Some(Crowd::default())),
            books: Arc::default(),
            alert: watch::Sender::new(None),
        });
        let admin_address = admin.local_addr()?;
        servers.spawn(axum::serve(admin, admin::router(controls.clone())).into_future());

        let books = controls.books.clone();
        let mut watchers = JoinSet::new();
        watchers.spawn(Alarm { books: books.clone(), relay, latest: controls.alert.clone() }.watch());
        if let Some(webhook) = webhook {
            watchers.spawn(alarm::notify(webhook, client, controls.alert.subscribe()));
        }
        let shoppers =
            Shoppers { client: local_client()?, gateways, crowd: controls.crowd.subscribe(), books, random };
        let shoppers = tokio::spawn(shoppers.run());
        Ok(Self { controls, admin: admin_address, credential, shoppers, watchers, _servers: servers })
    }

    pub fn admin_url(&self) -> String {
        format!("http://{}", self.admin)
    }

    /// The secret that must reach no report.
    pub fn credential(&self) -> &str {
        &self.credential
    }

    /// Runs the warm-up and the prelude, and returns when the faults have begun.
    pub async fn play(&self, plan: &Plan) -> Result<Injected> {
        self.controls.play(plan).await
    }

    /// The latest alert, whether it still fires or not.
    pub fn alert(&self) -> Option<Alert> {
        self.controls.alert.borrow().clone()
    }

    /// Waits until an alert fires.
    pub async fn firing(&self) -> Alert {
        let mut alerts = self.controls.alert.subscribe();
        let firing =
            alerts.wait_for(|alert| alert.as_ref().is_some_and(|alert| alert.ends_at.is_none())).await;
        firing.ok().and_then(|alert| alert.clone()).expect("we hold the sender")
    }

    /// Pages somebody although no rule is broken, as a flapping rule does.
    pub fn raise_false_alarm(&self, rule: Rule) {
        self.controls.alert.send_replace(Some(Alert { rule, starts_at: Timestamp::now(), ends_at: None }));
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
