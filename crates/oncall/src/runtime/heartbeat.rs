//! How Inquest says that it is alive, or that it cannot work. None of these roads touches the disk,
//! and none waits for another.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use inquest_core::OWN_SERVICE;
use jiff::Timestamp;
use opentelemetry::KeyValue;
use tokio::time::{Instant, sleep};

use super::{Condition, Health, Shared, execute::describe, health::HEARTBEAT};
use crate::{Body, Destination, Message, SendError, state::Attempt};

const PING_TIMEOUT: Duration = Duration::from_secs(10);
const WATCH_EVERY: Duration = Duration::from_millis(500);
const NOTICE_RETRY: Duration = Duration::from_secs(10);
/// The journal must work for this long before people are told so, lest a flapping disk flood them.
const HEALED_AFTER: Duration = Duration::from_secs(5);

pub(super) async fn run(shared: Arc<Shared>) {
    let channels: Vec<_> = shared.parts.channels.iter().map(|(name, _)| name.clone()).collect();
    let everybody = shared.config.everywhere(&channels).into_iter().chain(shared.config.fallback.clone());
    let notices = join_all(everybody.map(|to| tell_of_journal(&shared, to)));
    let all = async { tokio::join!(beat_metrics(&shared), beat_url(&shared), notices) };
    shared.stopping.run_until_cancelled(all).await;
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

async fn tell_of_journal(shared: &Shared, to: Destination) {
    loop {
        let reason = loop {
            match shared.vitals.writable() {
                Ok(()) => sleep(WATCH_EVERY).await,
                Err(reason) => break reason,
            }
        };
        let text =
            format!("Inquest is refusing alerts, so new incidents will not be investigated: {reason}.");
        notify(shared, &to, text).await;

        let mut failed_at = Instant::now();
        while failed_at.elapsed() < HEALED_AFTER {
            sleep(WATCH_EVERY).await;
            if shared.vitals.writable().is_err() {
                failed_at = Instant::now();
            }
        }
        notify(shared, &to, "Inquest can store alerts again.".into()).await;
    }
}

/// Goes round the outbox, which needs the disk, and keeps trying for as long as that may help.
async fn notify(shared: &Shared, to: &Destination, text: String) {
    let since = Timestamp::now();
    let id = format!("notice-{:x}", since.as_microsecond());
    let message = Message { id, address: to.address.clone(), since, body: Body::Notice(text) };
    let mut uncertain = false;
    loop {
        match shared.deliver(to, &message, uncertain).await {
            Attempt::Failed(error) if error.may_pass() => {
                uncertain |= matches!(error, SendError::Uncertain(_))
            }
            _ => return,
        }
        sleep(NOTICE_RETRY).await;
    }
}
