//! The store at its caps: the memory that the process takes, and how far back it reaches.

use std::{
    cell::Cell,
    io::Write,
    net::TcpStream,
    path::Path,
    sync::atomic::{AtomicBool, Ordering},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use flate2::{Compression, write::GzEncoder};
use inquest_bench::process::Server;
use jiff::{SignedDuration, Timestamp};
use prost::encoding::encode_varint;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use reqwest::blocking::Client;
use serde_json::{Value, json};

use crate::{
    await_report, await_store, client,
    history::History,
    launch, send, start, verdict,
    workload::{Encoding, alert},
};

const HOUR: SignedDuration = SignedDuration::from_hours(1);
const AT_ONCE: u64 = 32;
const SWEEPS: usize = 8;
const STALLED: usize = 100;
/// A span of the workload takes a little over this.
const SPAN_BYTES: u64 = 100;

/// Each row has the peak since the process started, so it includes the rows above it.
pub fn flood(binary: &Path, max_memory_mb: u64) -> Result<()> {
    let (folder, client) = (tempfile::tempdir()?, client()?);
    let config = format!("[store]\nmax_memory_mb = {max_memory_mb}\nmax_disk_mb = {}\n", 8 * max_memory_mb);
    let server = start(binary, folder.path(), &config)?;
    let (target, highest) = (max_memory_mb * 13 / 10 + 100, Cell::new(0));
    let row = |server: &Server, step: &str, outcome: String| {
        let (spans, peak) = (&usage(&client, server)?["spans"], server.peak_bytes()? >> 20);
        println!("| {step} | {outcome} | {spans} | {peak} MB |");
        highest.set(peak.max(highest.get()));
        anyhow::Ok(())
    };
    println!("| Step | Outcome | Whole spans kept | Peak |\n|---|---|--:|--:|\n| Target | | | {target} MB |");

    let history = History::new((max_memory_mb << 20) / SPAN_BYTES / 2)?;
    let fill = |server: &Server| {
        let end = Timestamp::now();
        send(&client, server, Encoding::Protobuf, history.requests(end, 4)).map(|_| end)
    };
    let end = fill(&server)?;
    row(&server, "Twice the cap in spans", String::new())?;
    row(&server, "A sweep", verdict(&await_report(&client, &server, &alert(end)?)?.0))?;

    (1..SWEEPS).try_for_each(|_| post_alert(&client, &server))?;
    let (report, _) = await_report(&client, &server, &new_alert(end)?)?;
    row(&server, "Eight sweeps at once", verdict(&report))?;

    let mut gzip = GzEncoder::new(Vec::new(), Compression::default());
    gzip.write_all(&within(&[1, 2], [0x12, 0].repeat(16_000_000)))?;
    let empty_logs = gzip.finish()?;
    let outcome = at_once(&client, &server, "gzip", |_| empty_logs.clone());
    row(&server, "32 requests of 16 million empty logs", outcome)?;

    let stalled = (0..STALLED).map(|_| stall(&server)).collect::<Result<Vec<_>>>()?;
    let started = Instant::now();
    post_logs(&client, &server, "identity", within(&[1, 2], lines(0, 1024)))?;
    row(&server, "A request behind 100 stalled ones", format!("{} ms", started.elapsed().as_millis()))?;
    drop(stalled);

    let (is_over, shared) = (AtomicBool::new(false), lines(1, 30 * 1024));
    // One line makes each differ, or it would be taken for a retry.
    let large = |seed| within(&[1, 2], [&shared[..], &lines(seed, 1)].concat());
    let (outcome, sweeps) = thread::scope(|scope| {
        let sweeps = scope.spawn(|| sweep_until(&client, &server, &is_over));
        let outcome = at_once(&client, &server, "identity", large);
        is_over.store(true, Ordering::Relaxed);
        (outcome, sweeps.join().expect("sweeping does not panic"))
    });
    row(&server, "32 requests of 30 MB", format!("{outcome}, during {} alerts", sweeps?))?;

    let restart = |server: Server, step: &str| {
        drop(server);
        let server = launch(binary, folder.path(), &config)?;
        post_alert(&client, &server)?;
        let (accepted, server) = (server.age(), await_store(server)?);
        row(&server, step, format!("a webhook after {accepted:.0?}, the store after {:.1?}", server.age()))?;
        anyhow::Ok(server)
    };
    let server = restart(server, "A restart on those")?;
    let end = fill(&server)?;
    row(&server, "Twice the cap in spans", String::new())?;
    let server = restart(server, "A restart on spans")?;
    row(&server, "A sweep", verdict(&await_report(&client, &server, &new_alert(end)?)?.0))?;
    ensure!(highest.get() <= target, "the peak is over its target");
    Ok(())
}

/// Telemetry is sent as fast as it can be, with the times that it would have at this rate.
pub fn reach(binary: &Path, spans_a_second: u64, hours: u64) -> Result<()> {
    let (folder, client) = (tempfile::tempdir()?, client()?);
    let (history, server) = (History::new(spans_a_second * 15 * 60)?, start(binary, folder.path(), "")?);
    let (end, sent) = (Timestamp::now(), history.spans_a_quarter * 4 * hours);
    let spent = send(&client, &server, Encoding::Protobuf, history.requests(end, 4 * hours))?;
    println!("Sent {sent} spans, at {:.0} a second", sent as f64 / spent.as_secs_f64());
    let (report, took) = await_report(&client, &server, &alert(end)?)?;
    println!("Report: {} in {took:.2?}; peak {} MB", verdict(&report), server.peak_bytes()? >> 20);

    drop(server);
    let stopped = Instant::now();
    let server = start(binary, folder.path(), "")?;
    println!("Restart: {:.2?}; peak {} MB", stopped.elapsed(), server.peak_bytes()? >> 20);
    let usage = usage(&client, &server)?;
    let number = |key| usage[key].as_u64().unwrap_or(0);
    let [memory, rollups, disk] = ["memory_bytes", "rollup_bytes", "disk_bytes"].map(|key| number(key) >> 20);
    println!("Whole records: {} minutes", number("spans") / spans_a_second / 60);
    println!("Memory: {memory} MB, of which rollups {rollups} MB; disk: {disk} MB");

    let count = |start: Timestamp, length| ask(&client, &server, start, start + length);
    let all = HOUR * (hours as i32 + 2);
    let (status, counted) = count(end + HOUR - all, all)?;
    println!("Counted {counted} spans ({status})");
    for ago in [1, 6, 12, 24, 48, 96, 190].into_iter().filter(|ago| *ago < hours as i32) {
        // Into an hour, so that only a step this fine starts here.
        let hour = Timestamp::from_second((end - HOUR * ago).as_second() / 3600 * 3600)?;
        let mut finest = "none".to_owned();
        for minutes in [60, 5, 1] {
            let step = SignedDuration::from_mins(minutes);
            if count(hour + step, step)?.0 == "complete" {
                finest = format!("{minutes} min");
            }
        }
        println!("The finest exact step {ago} hours ago: {finest}");
    }
    Ok(())
}

fn usage(client: &Client, server: &Server) -> Result<Value> {
    Ok(client.get(server.url("/api/store")).send()?.error_for_status()?.json()?)
}

/// The status and the number of spans, without Inquest's own.
fn ask(client: &Client, server: &Server, start: Timestamp, end: Timestamp) -> Result<(String, Value)> {
    let filter = json!([{"field": "service", "op": "is_not", "value": "inquest"}]);
    let arguments = json!({"signal": "spans", "start": start, "end": end, "filter": filter, "measures": ["count"], "limit": 1});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "aggregate", "arguments": arguments}});
    let request = client.post(server.url("/mcp")).header("accept", "application/json, text/event-stream");
    let reply: Value = request.json(&call).send()?.error_for_status()?.json()?;
    let text =
        reply["result"]["content"][0]["text"].as_str().with_context(|| format!("no answer in {reply}"))?;
    let answer: Value = serde_json::from_str(text)?;
    Ok((
        answer["status"].as_str().unwrap_or_default().to_owned(),
        answer["result"]["table"]["rows"][0][0].clone(),
    ))
}

/// Sends a new alert each second, and gives their number.
fn sweep_until(client: &Client, server: &Server, is_over: &AtomicBool) -> Result<usize> {
    let mut sent = 0;
    while !is_over.load(Ordering::Relaxed) {
        post_alert(client, server)?;
        thread::sleep(Duration::from_secs(1));
        sent += 1;
    }
    Ok(sent)
}

fn post_alert(client: &Client, server: &Server) -> Result<()> {
    let mut body = new_alert(Timestamp::now())?;
    // So that a later alert, whose report is awaited, does not queue behind it.
    body["alerts"][0]["labels"]["severity"] = "info".into();
    client.post(server.url("/webhook")).json(&body).send()?.error_for_status()?;
    Ok(())
}

/// In a scope of its own, so that it joins no incident.
fn new_alert(end: Timestamp) -> Result<Value> {
    let now = Timestamp::now();
    let mut body = alert(end)?;
    body["alerts"][0]["labels"]["cluster"] = now.to_string().into();
    body["alerts"][0]["fingerprint"] = now.to_string().into();
    Ok(body)
}

/// Gives the statuses, with the number of each.
fn at_once(client: &Client, server: &Server, compression: &str, body: impl Fn(u64) -> Vec<u8>) -> String {
    let bodies: Vec<_> = (1..=AT_ONCE).map(body).collect();
    let mut statuses: Vec<_> = thread::scope(|scope| {
        let post = |body| {
            scope.spawn(|| {
                post_logs(client, server, compression, body).unwrap_or_else(|error| error.to_string())
            })
        };
        let senders: Vec<_> = bodies.into_iter().map(post).collect();
        senders.into_iter().map(|sender| sender.join().expect("sending does not panic")).collect()
    });
    statuses.sort();
    let counted = statuses.chunk_by(|a, b| a == b).map(|same| format!("{} got {}", same.len(), same[0]));
    counted.collect::<Vec<_>>().join(", ")
}

fn post_logs(client: &Client, server: &Server, compression: &str, body: Vec<u8>) -> Result<String> {
    let request = client.post(server.url("/v1/logs")).header("content-type", "application/x-protobuf");
    Ok(request.header("content-encoding", compression).body(body).send()?.status().as_str().to_owned())
}

/// Sends one megabyte of thirty.
fn stall(server: &Server) -> Result<TcpStream> {
    let address = server.url("").replace("http://", "");
    let mut socket = TcpStream::connect(&address)?;
    let headers =
        format!("Host: {address}\r\nContent-Type: application/x-protobuf\r\nContent-Length: {}", 30 << 20);
    write!(socket, "POST /v1/logs HTTP/1.1\r\n{headers}\r\n\r\n")?;
    socket.write_all(&vec![0; 1 << 20])?;
    Ok(socket)
}

/// Lines of a kilobyte that neither repeat nor compress well.
fn lines(seed: u64, count: usize) -> Vec<u8> {
    let rng = &mut StdRng::seed_from_u64(seed);
    let line = |_| within(&[2, 5, 1], rng.random::<[u8; 1024]>().map(|byte| b' ' + byte % 95).into());
    (0..count).map(line).collect::<Vec<_>>().concat()
}

/// `inner` within protobuf fields of these numbers, the outermost first.
fn within(fields: &[u8], inner: Vec<u8>) -> Vec<u8> {
    fields.iter().rev().fold(inner, |inner, field| {
        let mut outer = vec![field << 3 | 2];
        encode_varint(inner.len() as u64, &mut outer);
        [outer, inner].concat()
    })
}
