//! What the parts of the shop say to each other.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    net::SocketAddr,
    time::Duration,
};

use axum::http::Method;
use serde::{Deserialize, Serialize};

use crate::disk::Disk;

pub const ENVIRONMENT: &str = "demo";
pub const CURRENCIES: [&str; 5] = ["USD", "EUR", "GBP", "JPY", "CHF"];
pub const SIGNING_KEYS: usize = 4;
pub const PRODUCTS: i64 = 200;
/// Connections in each instance's pool.
pub const POOL_SIZE: usize = 4;
/// What a listing costs the database for each row asked for.
pub const ROW_MS: f64 = 0.1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Service {
    Gateway,
    Checkout,
    Payment,
    Inventory,
    /// A worker, which takes no requests.
    Mailer,
}

impl Service {
    /// Those that take requests, callees before their callers.
    pub const SERVING: [Self; 4] = [Self::Inventory, Self::Payment, Self::Checkout, Self::Gateway];

    pub fn name(self) -> &'static str {
        match self {
            Self::Gateway => "gateway",
            Self::Checkout => "checkout",
            Self::Payment => "payment",
            Self::Inventory => "inventory",
            Self::Mailer => "mailer",
        }
    }

    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Gateway => &["compact-header", "edge-hints", "new-banner"],
            Self::Checkout => &["express-lane", "gift-wrap", "loyalty-points"],
            Self::Payment => &["network-tokens", "smart-routing", "wallet-sync"],
            Self::Inventory => &["batch-holds", "nearest-depot", "preorders"],
            Self::Mailer => &[],
        }
    }
}

impl fmt::Display for Service {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    ViewProduct,
    Browse,
    ViewOrders,
    Buy,
    PlaceOrder,
    ListOrders,
    Charge,
    ReadStock,
    ListStock,
    Reserve,
}

impl Operation {
    pub const ALL: [Self; 10] = [
        Self::ViewProduct,
        Self::Browse,
        Self::ViewOrders,
        Self::Buy,
        Self::PlaceOrder,
        Self::ListOrders,
        Self::Charge,
        Self::ReadStock,
        Self::ListStock,
        Self::Reserve,
    ];

    pub fn endpoint(self) -> (Service, Method, &'static str) {
        match self {
            Self::ViewProduct => (Service::Gateway, Method::GET, "/api/product"),
            Self::Browse => (Service::Gateway, Method::GET, "/api/products"),
            Self::ViewOrders => (Service::Gateway, Method::GET, "/api/orders"),
            Self::Buy => (Service::Gateway, Method::POST, "/api/checkout"),
            Self::PlaceOrder => (Service::Checkout, Method::POST, "/orders"),
            Self::ListOrders => (Service::Checkout, Method::GET, "/orders"),
            Self::Charge => (Service::Payment, Method::POST, "/charges"),
            Self::ReadStock => (Service::Inventory, Method::GET, "/stock/item"),
            Self::ListStock => (Service::Inventory, Method::GET, "/stock"),
            Self::Reserve => (Service::Inventory, Method::POST, "/reservations"),
        }
    }

    pub fn service(self) -> Service {
        self.endpoint().0
    }
}

/// One request of a shopper, as every service sees it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Visit {
    pub id: u32,
    pub user: String,
    pub tenant: String,
    pub currency: String,
    pub signing_key: usize,
    pub product: i64,
    /// Lines of an order, or rows of a listing.
    pub lines: u32,
    /// Present on a purchase.
    pub total_cents: Option<u32>,
    pub card: Option<String>,
    pub note: Option<String>,
}

impl Visit {
    pub fn request(&self, client: &reqwest::Client, method: Method, url: String) -> reqwest::RequestBuilder {
        if method == Method::GET {
            client.get(url).query(self)
        } else {
            client.request(method, url).form(self)
        }
    }
}

/// What waits on the queue.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Message {
    pub order: u32,
    /// The producer's trace context.
    pub headers: HashMap<String, String>,
}

/// Where the services keep their data. Each is embedded unless it is given a URL.
#[derive(Debug, Clone, Default, Serialize, Deserialize, clap::Args)]
pub struct Stores {
    /// Such as postgres://shop:PASSWORD@localhost/shop
    #[arg(long, env = "SHOP_POSTGRES_URL", hide_env_values = true, value_name = "URL")]
    pub postgres: Option<String>,
    /// Such as redis://localhost
    #[arg(long, env = "SHOP_REDIS_URL", hide_env_values = true, value_name = "URL")]
    pub redis: Option<String>,
}

/// The first line on an instance's standard input. It answers with its address, and leaves when the input
/// closes, so no instance outlives its supervisor.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Launch {
    pub service: Service,
    pub instance: String,
    pub version: String,
    pub host: String,
    /// Serves the telemetry relay, the broker and the third parties.
    pub outside: SocketAddr,
    pub stores: Stores,
    pub disk: Disk,
    pub credential: String,
    pub settings: Settings,
}

/// Each later line.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Settings {
    pub peers: BTreeMap<Service, Vec<SocketAddr>>,
    /// The percentage of users for whom each flag is on.
    pub rollouts: BTreeMap<String, u64>,
    pub defects: Vec<Defect>,
}

/// Something wrong with an instance's code, settings or state.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Defect {
    /// Its table of rates lacks these currencies.
    MissingRates(Vec<String>),
    /// Each request takes about this much longer.
    ExtraWork(Duration),
    /// This share of queries never hands its connection back.
    LeakedConnections(f64),
    /// These two features take the same lock.
    SharedLock([String; 2]),
    /// It logs at debug level, where its credential follows this text.
    DebugLogging(String),
    /// Its key ring has lost this many keys.
    LostKeys(usize),
    /// It reserves one line at a time.
    Unbatched,
    /// It gives up on a call sooner than the callee usually answers, and tries again at once.
    Impatient { call: Operation, timeout: Duration, attempts: u32 },
}

/// For plain HTTP within the shop. Loading no root certificates keeps an instance's start cheap.
pub fn local_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build()
}

/// Stands for work: a wait with a long right tail, which costs no processor time.
pub async fn work(median_ms: f64) {
    let spread: f64 = (0..3).map(|_| rand::random_range(-0.25..0.25)).sum();
    let hiccup_ms = if rand::random_bool(0.002) { rand::random_range(30.0..150.0) } else { 0.0 };
    tokio::time::sleep(Duration::from_secs_f64((median_ms * spread.exp() + hiccup_ms) / 1000.0)).await;
}
