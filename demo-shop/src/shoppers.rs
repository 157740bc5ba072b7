//! The load generator. Shoppers arrive at random and do not wait for each other, so a slow shop gets no rest.

use std::{
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use jiff::Timestamp;
use rand::prelude::*;
use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep_until},
};

use crate::{
    books::{Books, Entry},
    lock,
    protocol::{CURRENCIES, Operation, PRODUCTS, SIGNING_KEYS, Visit},
    providers::DECLINED_CARD,
};

pub const TENANTS: [&str; 6] = ["alder", "birch", "cedar", "hazel", "maple", "rowan"];
const REQUESTS_A_SECOND: f64 = 36.0;
const USERS: usize = 900;
const PATIENCE: Duration = Duration::from_secs(5);
const GOOD_CARD: &str = "4242424242424242";

/// How the traffic differs from a usual day's.
#[derive(Debug, Clone, Default)]
pub struct Crowd {
    /// Extra shoppers, as a multiple of the usual number.
    pub surge: f64,
    pub flood: Option<Flood>,
    /// What some shoppers write in the delivery note.
    pub note: Option<String>,
}

/// One tenant asking for huge listings, over and over.
#[derive(Debug, Clone, PartialEq)]
pub struct Flood {
    pub tenant: usize,
    pub operation: Operation,
    pub rows: u32,
    pub per_second: f64,
}

pub struct Shoppers {
    pub client: reqwest::Client,
    pub gateways: watch::Receiver<Vec<SocketAddr>>,
    pub crowd: watch::Receiver<Option<Crowd>>,
    pub books: Arc<Mutex<Books>>,
    pub random: StdRng,
}

impl Shoppers {
    /// Until there is no crowd, and the last shopper has been served.
    pub async fn run(mut self) {
        let mut visits = JoinSet::new();
        let mut next = Instant::now();
        for id in 1.. {
            let Some(crowd) = self.crowd.borrow().clone() else { break };
            let flooding = crowd.flood.as_ref().map_or(0.0, |flood| flood.per_second);
            let rate = REQUESTS_A_SECOND * (1.0 + crowd.surge) + flooding;
            // After a stall, such as a laptop's sleep, the shoppers who were missed do not all come at once.
            next = next.max(Instant::now() - Duration::from_millis(100));
            next += Duration::from_secs_f64(-(1.0 - self.random.random::<f64>()).ln() / rate);
            sleep_until(next).await;

            let flood = crowd.flood.filter(|_| self.random.random_bool(flooding / rate));
            let (operation, visit) = self.invent(id, flood, crowd.note);
            let gateway = self.gateways.borrow().choose(&mut self.random).copied();
            if let Some(gateway) = gateway {
                visits.spawn(self.visit(gateway, operation, visit));
            }
            while visits.try_join_next().is_some() {}
        }
        visits.join_all().await;
    }

    fn invent(&mut self, id: u32, flood: Option<Flood>, note: Option<String>) -> (Operation, Visit) {
        let random = &mut self.random;
        let (operation, user, lines) =
            match (flood, random.random_range(0..USERS), random.random_range(0..100)) {
                (Some(flood), user, _) => {
                    (flood.operation, user - user % TENANTS.len() + flood.tenant, flood.rows)
                }
                (None, user, 0..50) => (Operation::Buy, user, random.random_range(6..=20)),
                (None, user, 50..78) => (Operation::ViewProduct, user, 1),
                (None, user, 78..90) => (Operation::Browse, user, 20),
                (None, user, _) => (Operation::ViewOrders, user, 20),
            };
        let buying = operation == Operation::Buy;
        let stale_link = operation == Operation::ViewProduct && random.random_bool(0.03);
        let card = if random.random_bool(0.025) { DECLINED_CARD } else { GOOD_CARD };
        let visit = Visit {
            id,
            user: format!("u{}", 1000 + user),
            tenant: TENANTS[user % TENANTS.len()].to_owned(),
            currency: CURRENCIES[user % CURRENCIES.len()].to_owned(),
            signing_key: random.random_range(0..SIGNING_KEYS),
            // Cubed, so that a few products are popular and the cache has hits.
            product: if stale_link {
                PRODUCTS
            } else {
                (random.random::<f64>().powi(3) * PRODUCTS as f64) as i64
            },
            lines,
            total_cents: buying.then(|| lines * random.random_range(150..1500)),
            card: buying.then(|| card.to_owned()),
            note: note.filter(|_| buying && random.random_bool(0.3)),
        };
        (operation, visit)
    }

    fn visit(
        &self,
        gateway: SocketAddr,
        operation: Operation,
        visit: Visit,
    ) -> impl Future<Output = ()> + use<> {
        let (_, method, path) = operation.endpoint();
        let request =
            visit.request(&self.client, method, format!("http://{gateway}{path}")).timeout(PATIENCE);
        let books = self.books.clone();
        async move {
            let started = Instant::now();
            let failed = !request.send().await.is_ok_and(|reply| !reply.status().is_server_error());
            lock(&books).enter(Entry { visit, ended: Timestamp::now(), took: started.elapsed(), failed });
        }
    }
}
