//! `/healthz` and `/readyz`. Probes carry no credential, so only a reader is told why something is unable.

use std::sync::Arc;

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use inquest_oncall::{Condition, Health};

use crate::{App, credentials::presented};

/// Always 200: a restart cures nothing but a dead process.
pub async fn live(State(app): State<Arc<App>>, headers: HeaderMap) -> Json<Health> {
    let mut health = app.oncall.health();
    if !app.credentials.may_read(presented(&headers).as_deref()) {
        for condition in health.dependencies.values_mut() {
            if let Condition::Unable(why) = condition {
                *why = "ask with the read token to see why".to_owned();
            }
        }
    }
    Json(health)
}

pub async fn ready(app: State<Arc<App>>, headers: HeaderMap) -> (StatusCode, Json<Health>) {
    let health = live(app, headers).await;
    (if health.ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE }, health)
}
