//! A server's folder and address, with telemetry in which one service fails, and a client for it.

use std::{
    collections::BTreeSet,
    fs,
    net::SocketAddr,
    path::PathBuf,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use inquest_bench::process::{Server, free_address, inquest_binary};
use jiff::Timestamp;
use reqwest::{Client, RequestBuilder};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::workload::{self, Encoding, Workload};

const TELEMETRY: Workload = Workload {
    spans: 20_000,
    services: 10,
    series: 0,
    large_trace: 0,
    unique_values: false,
    has_fault: true,
};
const TOKEN: &str = "a-token-for-this-benchmark";
const DEADLINE: Duration = Duration::from_secs(120);

pub struct Rig {
    pub folder: TempDir,
    binary: PathBuf,
    address: SocketAddr,
    client: Client,
    /// Further variables for the server.
    pub environment: Vec<(&'static str, String)>,
    end: Timestamp,
    alert: Value,
}

impl Rig {
    pub fn new() -> Result<Self> {
        let end = Timestamp::now();
        Ok(Self {
            folder: tempfile::tempdir()?,
            binary: inquest_binary()?,
            address: free_address()?,
            client: Client::builder().no_proxy().timeout(DEADLINE).build()?,
            environment: Vec::new(),
            end,
            alert: workload::alert(end)?["alerts"][0].take(),
        })
    }

    pub async fn start(&self, config: &str) -> Result<Server> {
        // Lets the client notice that its connections to a killed server are gone.
        tokio::time::sleep(Duration::from_millis(100)).await;
        let file = self.folder.path().join("inquest.toml");
        fs::write(&file, config)?;
        Server::start(&self.binary, self.address, &self.folder.path().join("data"), |command| {
            command.env_clear().env("INQUEST_APPROVERS", format!("ana:{TOKEN}")).arg("--config").arg(file);
            command.envs(self.environment.iter().cloned());
        })
    }

    pub async fn send_telemetry(&self) -> Result<()> {
        for request in TELEMETRY.traces(self.end, Encoding::Protobuf) {
            let post = self.post("/v1/traces").header("content-type", "application/x-protobuf");
            post.body(request?.body).send().await?.error_for_status()?;
        }
        Ok(())
    }

    /// Each cluster is a scope of its own, and so an incident. The telemetry names none, so all of them see it.
    pub fn alert(&self, fingerprint: &str, cluster: &str, severity: &str) -> Value {
        let mut alert = self.alert.clone();
        alert["fingerprint"] = fingerprint.into();
        alert["annotations"] = json!({"summary": "More than 5% of requests have failed for a minute"});
        for (label, value) in [("pod", fingerprint), ("cluster", cluster), ("severity", severity)] {
            alert["labels"][label] = value.into();
        }
        alert
    }

    pub fn webhook(&self, alerts: &[Value]) -> RequestBuilder {
        self.post("/webhook").json(&json!({"version": "4", "status": "firing", "alerts": alerts}))
    }

    pub fn approve(&self, proposal: &str) -> RequestBuilder {
        self.post(&format!("/api/proposals/{proposal}/approve")).bearer_auth(TOKEN)
    }

    pub fn post(&self, path: &str) -> RequestBuilder {
        self.client.post(format!("http://{}{path}", self.address))
    }

    pub async fn get(&self, path: &str) -> Result<Vec<u8>> {
        let reply = self.client.get(format!("http://{}{path}", self.address)).send().await?;
        Ok(reply.error_for_status()?.bytes().await?.into())
    }

    /// Waits until the newest incident that the search finds has something at the JSON pointer.
    pub async fn wait_for(&self, search: &str, pointer: &str) -> Result<Value> {
        let started = Instant::now();
        loop {
            let page = self.get(&format!("/api/incidents?limit=1&search={search}")).await?;
            let incident = serde_json::from_slice::<Value>(&page)?["incidents"][0].take();
            if let Some(found) = incident.pointer(pointer).filter(|found| !found.is_null()) {
                return Ok(found.clone());
            }
            ensure!(started.elapsed() < DEADLINE, "no {pointer} for {search}: {}", incident["finding"]);
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Reads every incident through the API. Returns the alerts' fingerprints, and how many have a report.
    pub async fn stored(&self) -> Result<(BTreeSet<String>, usize)> {
        let (mut fingerprints, mut reports, mut before) = (BTreeSet::new(), 0, String::new());
        loop {
            let page: Value =
                serde_json::from_slice(&self.get(&format!("/api/incidents?limit=200{before}")).await?)?;
            for incident in page["incidents"].as_array().context("no incidents in the reply")? {
                reports += usize::from(!incident["report"].is_null());
                let alerts = incident["alerts"].as_array().into_iter().flatten();
                fingerprints
                    .extend(alerts.filter_map(|alert| Some(alert["fingerprint"].as_str()?.to_owned())));
            }
            match page["next"].as_str() {
                Some(next) => before = format!("&before={next}"),
                None => return Ok((fingerprints, reports)),
            }
        }
    }
}

/// In milliseconds.
pub fn percentile(times: &mut [Duration], share: f64) -> f64 {
    times.sort();
    times
        .get((times.len() as f64 * share).ceil() as usize - 1)
        .map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
}
