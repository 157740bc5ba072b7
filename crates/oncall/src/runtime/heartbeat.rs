//! How Inquest says that it is alive. Neither road touches the disk, or waits for the other.

use std::{sync::Arc, time::Duration};

use inquest_core::OWN_SERVICE;
use jiff::Timestamp;
use opentelemetry::KeyValue;
use tokio::time::sleep;

use super::{Condition, Health, Shared, execute::describe, health::HEARTBEAT};

const PING_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) async fn run(shared: Arc<Shared>) {
    let both = async { tokio::join!(beat_metrics(&shared), beat_url(&shared)) };
    shared.stopping.run_until_cancelled(both).await;
}

async fn beat_metrics(shared: &Shared) {
    loop {
        record(&shared.vitals.health(Timestamp::now()));
        sleep(shared.config.heartbeat_every.unsigned_abs()).await;
    }
}

fn record(health: &Health) {
    let meter = opentelemetry::global::meter(OWN_SERVICE);
    meter.u64_counter("inquest.heartbeat").build().add(1, &[]);
    for (name, unit, value) in [
        ("inquest.ready", "1", health.ready.into()),
        ("inquest.investigations.waiting", "{incident}", health.waiting_investigations.into()),
        ("inquest.deliveries.waiting", "{message}", health.waiting_deliveries.into()),
        ("inquest.deliveries.failed", "{message}", health.failed_deliveries.into()),
        ("inquest.deliveries.oldest_age", "s", health.oldest_delivery_seconds),
    ] {
        meter.u64_gauge(name).with_unit(unit).build().record(value, &[]);
    }
    let states = meter.u64_gauge("inquest.dependency.state").build();
    for (name, condition) in &health.dependencies {
        for (state, holds) in [
            ("working", *condition == Condition::Working),
            ("unable", matches!(condition, Condition::Unable(_))),
            ("unknown", *condition == Condition::Unknown),
        ] {
            states.record(
                holds.into(),
                &[KeyValue::new("dependency", name.clone()), KeyValue::new("state", state)],
            );
        }
    }
}

/// Silence is the signal: the URL is not fetched while an alert would be refused or go unheard.
async fn beat_url(shared: &Shared) {
    let Some(url) = &shared.config.heartbeat_url else { return };
    let client = match reqwest::Client::builder().timeout(PING_TIMEOUT).build() {
        Ok(client) => client,
        Err(error) => return shared.vitals.set(HEARTBEAT, Condition::Unable(describe(error))),
    };
    loop {
        if shared.vitals.health(Timestamp::now()).can_act() {
            let answer = client.get(url).send().await.and_then(reqwest::Response::error_for_status);
            let condition =
                answer.map_or_else(|error| Condition::Unable(describe(error)), |_| Condition::Working);
            shared.vitals.set(HEARTBEAT, condition);
        }
        sleep(shared.config.heartbeat_every.unsigned_abs()).await;
    }
}
