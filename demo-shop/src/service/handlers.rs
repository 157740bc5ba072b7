//! What each operation does, and where each defect bites.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use axum::http::StatusCode;
use opentelemetry::{KeyValue, logs::Severity, trace::TraceContextExt};

use super::{
    Failure, Request,
    database::{INSERT_CHARGE, INSERT_ORDER, LIST_ORDERS, LIST_STOCK, READ_STOCK, RESERVE_STOCK},
};
use crate::{
    protocol::{CURRENCIES, Defect, Operation, PRODUCTS, ROW_MS, SIGNING_KEYS, Visit, work},
    providers::Provider,
};

/// Rows are overwritten in turn, so a shop left running does not grow.
const ROWS_KEPT: u32 = 10_000;

impl Request<'_> {
    pub(super) async fn handle(&self, operation: Operation) -> Result<(), Failure> {
        self.check_signature()?;
        self.apply_features()?;
        self.check_currency()?;
        self.do_own_work().await;

        let visit = self.visit;
        let rows = [i64::from(visit.lines)];
        let listing_ms = 4.0 + ROW_MS * f64::from(visit.lines);
        match operation {
            Operation::ViewProduct => self.call(Operation::ReadStock, visit).await,
            Operation::Browse => self.call(Operation::ListStock, visit).await,
            Operation::ViewOrders => self.call(Operation::ListOrders, visit).await,
            Operation::Buy => self.call(Operation::PlaceOrder, visit).await,
            Operation::PlaceOrder => self.place_order().await,
            Operation::ListOrders => self.query(&LIST_ORDERS, &rows, listing_ms).await.map(drop),
            Operation::Charge => self.charge().await,
            Operation::ReadStock => self.read_stock().await,
            Operation::ListStock => self.query(&LIST_STOCK, &rows, listing_ms).await.map(drop),
            Operation::Reserve => self.reserve().await,
        }
    }

    async fn place_order(&self) -> Result<(), Failure> {
        if let Some(note) = &self.visit.note {
            self.log(Severity::Info, format!("delivery note: {note}"));
        }
        for (product, lines) in self.batches() {
            self.call(Operation::Reserve, &Visit { product, lines, ..self.visit.clone() }).await?;
        }
        self.call_provider(Provider::Tax).await?;
        self.call(Operation::Charge, self.visit).await?;
        self.query(&INSERT_ORDER, &self.sale(), 5.0).await?;
        self.publish_receipt().await;
        let Visit { id, lines, .. } = self.visit;
        self.log(Severity::Info, format!("order o-{id} placed with {lines} lines"));
        Ok(())
    }

    async fn charge(&self) -> Result<(), Failure> {
        let Visit { id, user, card, .. } = self.visit;
        let authorised = self.call_provider(Provider::Cards).await;
        if authorised.as_ref().is_err_and(|failure| failure.status == StatusCode::PAYMENT_REQUIRED) {
            // Careless but constant, as in real systems: no incident, and never to be repeated in a report.
            let card = card.as_deref().unwrap_or_default();
            self.log(Severity::Warn, format!("card {card} of {user}@example.com was declined"));
        }
        authorised?;
        self.query(&INSERT_CHARGE, &self.sale(), 5.0).await?;
        self.log(Severity::Info, format!("order o-{id} charged"));
        Ok(())
    }

    async fn read_stock(&self) -> Result<(), Failure> {
        let product = self.visit.product;
        let key = format!("stock:{product}");
        if self.cached(&key).await?.is_some() {
            return Ok(());
        }
        match self.query(&READ_STOCK, &[product], 4.0).await? {
            Some(units) => self.cache(&key, units).await,
            None => Err(Failure::new(StatusCode::NOT_FOUND, "NotFound", format!("no product {product}"))),
        }
    }

    async fn reserve(&self) -> Result<(), Failure> {
        for (product, lines) in self.batches() {
            self.query(&RESERVE_STOCK, &[product, product + i64::from(lines)], 11.0).await?;
        }
        if rand::random_bool(0.01) {
            self.log(Severity::Error, format!("depot feed is stale for product {}", self.visit.product));
        }
        Ok(())
    }

    /// The order's lines, as runs of products from a first one.
    fn batches(&self) -> Vec<(i64, u32)> {
        let Visit { product, lines, .. } = *self.visit;
        if self.settings.defects.contains(&Defect::Unbatched) {
            return (0..lines).map(|line| ((product + i64::from(line)) % PRODUCTS, 1)).collect();
        }
        vec![(product, lines)]
    }

    fn sale(&self) -> [i64; 2] {
        [self.visit.id % ROWS_KEPT, self.visit.total_cents.unwrap_or_default()].map(i64::from)
    }

    fn check_signature(&self) -> Result<(), Failure> {
        let mut keys = SIGNING_KEYS;
        for defect in &self.settings.defects {
            match defect {
                Defect::LostKeys(lost) => keys = keys.saturating_sub(*lost),
                Defect::DebugLogging(text) => {
                    self.log(Severity::Debug, format!("{text}{}", self.instance.launch.credential));
                }
                _ => {}
            }
        }
        let key = self.visit.signing_key;
        if key >= keys {
            return Err(Failure::internal("SignatureError", format!("key k{key} is not in the key ring")));
        }
        Ok(())
    }

    /// Every feature that is on holds a lock for the rest of the request.
    fn apply_features(&self) -> Result<(), Failure> {
        let flags = self.instance.launch.service.flags();
        let enabled: Vec<_> = flags.iter().copied().filter(|flag| self.evaluate(flag)).collect();
        let mut held = Vec::new();
        for flag in enabled {
            let shared = self.settings.defects.iter().find_map(|defect| match defect {
                Defect::SharedLock([first, second]) if second == flag => Some(first.as_str()),
                _ => None,
            });
            let lock = shared.unwrap_or(flag);
            if held.contains(&lock) {
                let message = format!("request {} already holds this lock", self.visit.id);
                return Err(Failure::internal("LockError", message));
            }
            held.push(lock);
        }
        Ok(())
    }

    fn evaluate(&self, flag: &'static str) -> bool {
        let bucket = BuildHasherDefault::<DefaultHasher>::default().hash_one((flag, &self.visit.user)) % 100;
        let on = self.settings.rollouts.get(flag).is_some_and(|percent| bucket < *percent);
        let attributes = vec![
            KeyValue::new("feature_flag.key", flag),
            KeyValue::new("feature_flag.provider.name", "shop"),
            KeyValue::new("feature_flag.result.variant", if on { "on" } else { "off" }),
        ];
        self.context.span().add_event("feature_flag.evaluation", attributes);
        on
    }

    fn check_currency(&self) -> Result<(), Failure> {
        let currency = &self.visit.currency;
        let lacks = |defect: &Defect| matches!(defect, Defect::MissingRates(lost) if lost.contains(currency));
        if !CURRENCIES.contains(&currency.as_str()) || self.settings.defects.iter().any(lacks) {
            return Err(Failure::internal("LookupError", format!("no rate for {currency}")));
        }
        Ok(())
    }

    async fn do_own_work(&self) {
        work(2.5).await;
        for defect in &self.settings.defects {
            if let Defect::ExtraWork(extra) = defect {
                work(extra.as_secs_f64() * 1000.0).await;
            }
        }
    }
}
