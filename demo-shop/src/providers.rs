//! Third parties that the shop calls. They send no telemetry.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{Form, Router, http::StatusCode, routing::post};

use crate::{
    lock,
    protocol::{Service, Visit, work},
};

/// A test number, which the card processor always declines.
pub const DECLINED_CARD: &str = "4000000000000002";
/// Even on a good day.
const FAILING_SHARE: f64 = 0.003;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provider {
    Cards,
    Tax,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Trouble {
    /// This share of calls is refused.
    Failing(f64),
    Slow(Duration),
}

pub type Troubles = Arc<Mutex<BTreeMap<Provider, Trouble>>>;

impl Provider {
    pub const ALL: [Self; 2] = [Self::Cards, Self::Tax];

    /// Its public name, and the path called.
    pub fn endpoint(self) -> (&'static str, &'static str) {
        match self {
            Self::Cards => ("api.cards.example", "/v2/authorizations"),
            Self::Tax => ("api.taxes.example", "/v2/quotes"),
        }
    }

    pub fn caller(self) -> Service {
        match self {
            Self::Cards => Service::Payment,
            Self::Tax => Service::Checkout,
        }
    }

    async fn answer(self, visit: Visit, trouble: Option<Trouble>) -> StatusCode {
        let usual_ms = if self == Self::Cards { 24.0 } else { 10.0 };
        let (median_ms, failing) = match trouble {
            None => (usual_ms, FAILING_SHARE),
            Some(Trouble::Failing(share)) => (usual_ms, share),
            Some(Trouble::Slow(extra)) => (usual_ms + extra.as_secs_f64() * 1000.0, FAILING_SHARE),
        };
        work(median_ms).await;
        if rand::random_bool(failing) {
            StatusCode::SERVICE_UNAVAILABLE
        } else if self == Self::Cards && visit.card.as_deref() == Some(DECLINED_CARD) {
            StatusCode::PAYMENT_REQUIRED
        } else {
            StatusCode::OK
        }
    }
}

pub fn router(troubles: &Troubles) -> Router {
    Provider::ALL.into_iter().fold(Router::new(), |router, provider| {
        let troubles = troubles.clone();
        let answer = move |Form(visit)| provider.answer(visit, lock(&troubles).get(&provider).copied());
        router.route(provider.endpoint().1, post(answer))
    })
}
