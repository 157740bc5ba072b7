//! A long, light run. The server is killed during the first third, and left alone for the rest, so that
//! memory has time to show a leak.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use axum::{Json, Router, routing::post};
use inquest_bench::process::Server;
use inquest_oncall::{check_journal, verify_ledger};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    time::{Instant, sleep, sleep_until},
};

use crate::{
    rig::Rig,
    traffic::{self, FRONT, SPANS_A_TRACE},
};

/// Sent first, so that sweeps read a full window from the start.
const HISTORY_SECONDS: u32 = 15 * 60;
const NEW_ALERT_EVERY: u32 = 20;
const ALERT_LASTS: u32 = 60;
/// It fires for half of this time.
const FLAP_EVERY: u32 = 4;
const RESTARTS: u32 = 10;
const FLAPPER: &str = "flapper";
/// Three firings with their ends and conclusions, the card, and room for a few more conclusions.
const MAX_FLAPPER_MESSAGES: usize = 15;
/// Of memory beside the store, from the middle third of the run to the last.
const MAX_GROWTH: f64 = 0.1;

/// The id of each message that the channel got, with its incident's cluster.
type Messages = Arc<Mutex<BTreeSet<(String, String)>>>;

/// What the server has acknowledged.
#[derive(Default)]
struct Sent {
    spans: u64,
    alerts: Vec<Value>,
    flaps: Vec<Value>,
}

pub async fn run(minutes: u32, rate: u32) -> Result<()> {
    ensure!(minutes >= 3 && rate > 0, "--minutes must be at least 3, and --rate at least 1");
    let (mut rig, messages) = (Rig::new()?, Messages::default());
    rig.environment.push(("INQUEST_WEBHOOK_URL", channel(messages.clone()).await?));
    let mut server = rig.start("").await?;
    let (began, started, mut sent) = (Timestamp::now(), Instant::now(), Sent::default());
    for ago in (1..=HISTORY_SECONDS).rev() {
        sent.telemetry(&rig, began - SignedDuration::from_secs(ago.into()), rate).await?;
    }

    let (seconds, mut memory, mut slowest_start) = (minutes * 60, Vec::new(), Duration::ZERO);
    println!("| Minute | Resident | Of that, the store | Journal |\n|--:|--:|--:|--:|");
    for second in 0..seconds {
        sleep_until(started + Duration::from_secs((second + 1).into())).await;
        let now = began + SignedDuration::from_secs(second.into());
        sent.telemetry(&rig, now, rate).await?;
        sent.alerts(&rig, second, now).await?;
        if second < seconds / 3 && (second + 1).is_multiple_of(seconds / 3 / RESTARTS) {
            drop(server);
            let took;
            (server, took) = restart(&rig, &sent).await?;
            slowest_start = slowest_start.max(took);
        }
        memory.push(measure(&rig, &server, second + 1).await?);
    }

    let mut median = |third: usize| {
        let part = &mut memory[third * seconds as usize / 3..(third + 1) * seconds as usize / 3];
        part.sort_by(f64::total_cmp);
        part[part.len() / 2]
    };
    let (middle, last) = (median(1), median(2));
    println!("memory beside the store, median: {middle:.1} MB in the middle third, {last:.1} MB in the last");
    println!("{RESTARTS} kills; the slowest start took {slowest_start:.0?} to its first accepted webhook");
    check(&rig, &sent, &messages).await?;
    ensure!(last <= middle * (1.0 + MAX_GROWTH), "memory grew");
    Ok(())
}

/// Gives the URL of a webhook channel that notes each message.
async fn channel(messages: Messages) -> Result<String> {
    let note = async move |Json(body): Json<Value>| {
        let text = |pointer| body.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        messages
            .lock()
            .expect("nothing panics with it")
            .insert((text("/id"), text("/incident/scope/cluster")));
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", listener.local_addr()?);
    tokio::spawn(async { axum::serve(listener, Router::new().route("/", post(note))).await });
    Ok(url)
}

/// Also gives the time from the start of the process to the answer to a repeated webhook.
async fn restart(rig: &Rig, sent: &Sent) -> Result<(Server, Duration)> {
    let server = rig.start("").await?;
    rig.webhook(&sent.alerts[sent.alerts.len() - 1..]).send().await?.error_for_status()?;
    let took = server.age();
    Ok((server, took))
}

/// The megabytes that are resident beside the store. Prints a row once a minute.
async fn measure(rig: &Rig, server: &Server, second: u32) -> Result<f64> {
    let usage: Value = serde_json::from_slice(&rig.get("/api/store").await?)?;
    let store = usage["memory_bytes"].as_f64().context("the store gave no size")? / 1e6;
    let resident = server.resident_bytes()? as f64 / 1e6;
    if second.is_multiple_of(60) {
        let journal = rig.folder.path().join("data/journal.db").metadata()?.len() as f64 / 1e6;
        println!("| {} | {resident:.1} MB | {store:.1} MB | {journal:.1} MB |", second / 60);
    }
    Ok(resident - store)
}

impl Sent {
    async fn telemetry(&mut self, rig: &Rig, second: Timestamp, rate: u32) -> Result<()> {
        rig.post("/v1/traces").json(&traffic::traces(second, rate)).send().await?.error_for_status()?;
        self.spans += u64::from(rate) * SPANS_A_TRACE;
        Ok(())
    }

    async fn alerts(&mut self, rig: &Rig, second: u32, now: Timestamp) -> Result<()> {
        let firing = |name: &str| {
            let mut alert = rig.alert(name, name, "warning");
            (alert["labels"]["service"], alert["startsAt"]) = (FRONT.into(), json!(now));
            alert
        };
        let resolved = |alert: &Value| {
            let mut alert = alert.clone();
            (alert["status"], alert["endsAt"]) = ("resolved".into(), json!(now));
            alert
        };
        let mut batch = Vec::new();
        if second.is_multiple_of(NEW_ALERT_EVERY) {
            let ending = second.checked_sub(ALERT_LASTS).map(|began| (began / NEW_ALERT_EVERY) as usize);
            batch.extend(ending.map(|index| resolved(&self.alerts[index])));
            self.alerts.push(firing(&format!("alert-{second}")));
            batch.extend(self.alerts.last().cloned());
        }
        if second.is_multiple_of(FLAP_EVERY) {
            self.flaps.push(firing(FLAPPER));
            batch.extend(self.flaps.last().cloned());
        } else if second % FLAP_EVERY == FLAP_EVERY / 2 {
            batch.extend(self.flaps.last().map(resolved));
        }
        if !batch.is_empty() {
            rig.webhook(&batch).send().await?.error_for_status()?;
        }
        Ok(())
    }
}

/// Fails unless all that was acknowledged is stored, investigated and told.
async fn check(rig: &Rig, sent: &Sent, messages: &Messages) -> Result<()> {
    let newest =
        sent.alerts.last().and_then(|alert| alert["fingerprint"].as_str()).context("no alert was sent")?;
    rig.wait_for(newest, "/report").await?;
    // For its message to leave.
    sleep(Duration::from_secs(3)).await;

    let (stored, reports) = rig.stored().await?;
    let messages = messages.lock().expect("nothing panics with it").clone();
    let told_of = |name: &str| messages.iter().filter(|(_, cluster)| cluster == name).count();
    let names = || sent.alerts.iter().filter_map(|alert| alert["fingerprint"].as_str());
    let lost = names().filter(|name| !stored.contains(*name)).count();
    let untold = names().filter(|name| told_of(name) == 0).count();
    let data = rig.folder.path().join("data");
    let checkup = check_journal(&data)?;
    println!(
        "{} alerts: {lost} lost, {untold} untold; {reports} of {} incidents have a report",
        sent.alerts.len(),
        checkup.incidents
    );

    let (firings, flapper_messages) = (rig.wait_for(FLAPPER, "/alert_count").await?, told_of(FLAPPER));
    println!("{} flaps: {firings} in one incident, with {flapper_messages} messages", sent.flaps.len());
    let spans = stored_spans(rig).await?;
    println!("{} spans: {spans} stored", sent.spans);
    println!("{}", verify_ledger(&data, None)?);
    ensure!(lost + untold == 0 && firings == sent.flaps.len() && spans == sent.spans, "something was lost");
    ensure!(
        reports == checkup.incidents && checkup.damaged.is_empty(),
        "an incident has no report, or is damaged"
    );
    ensure!(
        (1..=MAX_FLAPPER_MESSAGES).contains(&flapper_messages),
        "flapping made too many messages, or none"
    );
    Ok(())
}

async fn stored_spans(rig: &Rig) -> Result<u64> {
    let arguments = json!({
        "signal": "spans", "filter": [{"field": "name", "op": "is", "value": "GET /"}], "measures": ["count"], "limit": 1,
        "start": Timestamp::UNIX_EPOCH, "end": Timestamp::now() + SignedDuration::from_mins(1),
    });
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "aggregate", "arguments": arguments}});
    let request = rig.post("/mcp").header("accept", "application/json, text/event-stream").json(&call);
    let reply: Value = request.send().await?.json().await?;
    let answer: Value = reply["result"]["content"][0]["text"].as_str().unwrap_or_default().parse()?;
    let count = answer["result"]["table"]["rows"][0][0].as_f64();
    Ok(count.with_context(|| format!("the store gave no count: {answer}"))? as u64)
}
