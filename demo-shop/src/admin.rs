//! The admin API: the fixes, the chaos and the shop's state.

use std::{sync::Arc, time::Duration};

use anyhow::anyhow;
use axum::{
    Json, Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{chaos::Controls, disk, fleet::Fleet, lock, protocol::Service, scenario::Scenario};

const RECENT: Duration = Duration::from_secs(10);

/// Posted as JSON, which a page of another site cannot do.
#[derive(Debug, Clone, Serialize, Deserialize, clap::Subcommand)]
#[serde(tag = "order", rename_all = "kebab-case")]
pub enum Order {
    /// Break a running shop
    Chaos {
        scenario: Scenario,
        /// Picks the victim and the size
        #[arg(long, default_value_t = 1)]
        seed: u64,
    },
    /// End every fault
    Heal,
    /// Go back to a service's previous version
    RollBack { service: Service },
    /// Turn a feature flag off for everybody
    FlagOff { flag: String },
    /// Replace every instance of a service
    Restart { service: Service },
    /// Remove old files from a host's disk, now and from now on
    CleanUp { host: String },
}

pub fn router(controls: Arc<Controls>) -> Router {
    Router::new().route("/status", get(status)).route("/orders", post(obey)).with_state(controls)
}

async fn status(State(controls): State<Arc<Controls>>) -> Json<Value> {
    let now = Timestamp::now();
    let mut status = controls.with_fleet(Fleet::status);
    status["last_10_seconds"] = json!(lock(&controls.books).between(now - RECENT, now));
    status["alert"] =
        json!(controls.alert.borrow().as_ref().map(|alert| alert.webhook()["alerts"][0].take()));
    Json(status)
}

async fn obey(
    State(controls): State<Arc<Controls>>,
    Json(order): Json<Order>,
) -> Result<String, (StatusCode, String)> {
    let done = match order {
        Order::Chaos { scenario, seed } => {
            let plan = scenario.plan(seed);
            let played = async {
                controls.prepare(&plan)?;
                controls.play(&plan).await
            };
            played.await.map(|_| format!("{scenario} has begun: {:?}", plan.faults))
        }
        Order::Heal => controls.heal().map(|()| "every fault has ended".to_owned()),
        Order::RollBack { service } => controls
            .with_fleet(|fleet| fleet.roll_back(service))
            .map(|version| format!("{service} is back on {version}")),
        Order::FlagOff { flag } => {
            controls.with_fleet(|fleet| fleet.roll_out(&flag, 0)).map(|()| format!("{flag} is off"))
        }
        Order::Restart { service } => {
            controls.with_fleet(|fleet| fleet.restart(service)).map(|()| format!("{service} has restarted"))
        }
        Order::CleanUp { host } if host == disk::HOST => {
            controls.resume_clean_up();
            Ok(format!("{host} is cleaned up"))
        }
        Order::CleanUp { host } => Err(anyhow!("{host} has no disk to clean up; {} has", disk::HOST)),
    };
    done.map_err(|error| (StatusCode::CONFLICT, format!("{error:#}")))
}
