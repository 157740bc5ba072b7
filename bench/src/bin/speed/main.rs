//! Times the real binary on large inputs: ingest, memory, and from the webhook to the audited report.

mod caps;
mod history;
mod workload;

use std::{
    fs::{self, File},
    io::Write,
    path::Path,
    process::Command,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand, ValueEnum};
use inquest_bench::process::{Server, free_address, inquest_binary, measure};
use jiff::Timestamp;
use reqwest::blocking::Client;
use serde_json::Value;

use crate::workload::{CULPRIT, Encoding, Request, Workload, alert, service_name};

const BASE: Workload = Workload {
    spans: 1_000_000,
    services: 20,
    series: 2000,
    large_trace: 0,
    unique_values: false,
    has_fault: true,
};
/// Requests are made this many at a time, and only their sending is timed.
const REQUESTS_A_ROUND: usize = 40;
const SENDERS: usize = 2;
const DEADLINE: Duration = Duration::from_secs(120);
/// So that the caps drop nothing.
const CONFIG: &str = "[store]\nmax_memory_mb = 8192\nmax_disk_mb = 8192\n";

#[derive(Parser)]
#[command(about = "Times the inquest binary on large inputs")]
struct Args {
    /// What to run [default: all]
    runs: Vec<Run>,
    #[command(subcommand)]
    other: Option<Other>,
}

#[derive(Subcommand)]
enum Other {
    /// Measures the peak memory of a full store under floods, a sweep and a restart
    Flood {
        #[arg(default_value_t = 128)]
        max_memory_mb: u64,
    },
    /// Measures how far back the default caps reach
    Reach { spans_a_second: u64, hours: u64 },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Run {
    /// A million spans from a JSON file, whole process
    File,
    /// A million spans of eight attributes, 20 services and 2,000 series, sent as protobuf
    Million,
    /// The same, sent as JSON
    Json,
    /// Ten million spans and 20,000 series
    TenTimes,
    /// 500 services
    Services,
    /// 100,000 metric series
    Series,
    /// One more trace, of 50,000 spans
    LargeTrace,
    /// An attribute with a million values
    UniqueValues,
}

fn main() -> Result<()> {
    let Args { runs, other } = Args::parse();
    let binary = inquest_binary()?;
    match other {
        None => time(&binary, &runs),
        Some(Other::Flood { max_memory_mb }) => caps::flood(&binary, max_memory_mb),
        Some(Other::Reach { spans_a_second, hours }) => caps::reach(&binary, spans_a_second, hours),
    }
}

fn time(binary: &Path, asked: &[Run]) -> Result<()> {
    let mut million = None;
    println!("| Run | Spans a second | Bytes a span | Report | Restart | Idle | Peak | First suspect |");
    println!("|---|--:|--:|--:|--:|--:|--:|---|");
    for &run in Run::value_variants().iter().filter(|run| asked.is_empty() || asked.contains(run)) {
        let served = |workload| serve(binary, workload, Encoding::Protobuf);
        let figures = match run {
            Run::File => investigate(binary, BASE),
            Run::Million => served(BASE),
            Run::Json => serve(binary, BASE, Encoding::Json),
            Run::TenTimes => served(Workload { spans: 10 * BASE.spans, series: 10 * BASE.series, ..BASE }),
            Run::Services => served(Workload { services: 500, ..BASE }),
            Run::Series => served(Workload { series: 100_000, ..BASE }),
            Run::LargeTrace => served(Workload { large_trace: 50_000, ..BASE }),
            Run::UniqueValues => served(Workload { unique_values: true, ..BASE }),
        }?;
        println!("| {} | {figures} |", run.to_possible_value().context("a run has no name")?.get_name());
        match (run, million) {
            (Run::Million, _) => million = Some((figures.report, figures.peak_bytes)),
            (Run::TenTimes, Some((report, peak_bytes))) => {
                let (time, memory) =
                    (figures.report.div_duration_f64(report), figures.peak_bytes as f64 / peak_bytes as f64);
                println!("| ten-times over million | | | {time:.1} times | | | {memory:.1} times | |");
            }
            _ => {}
        }
    }
    Ok(())
}

#[derive(Default)]
struct Figures {
    spans_a_second: f64,
    /// How much the resident set grew while the spans came in.
    bytes_a_span: Option<u64>,
    report: Duration,
    /// From starting on the same data folder to being ready.
    restart: Option<Duration>,
    idle_bytes: Option<u64>,
    peak_bytes: u64,
    verdict: String,
}

impl std::fmt::Display for Figures {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let megabytes = |bytes: u64| format!("{:.0} MB", bytes as f64 / 1e6);
        let seconds = |time: Duration| format!("{:.2} s", time.as_secs_f64());
        let cells = [
            format!("{:.0}", (self.spans_a_second / 1e3).round() * 1e3),
            self.bytes_a_span.map(|bytes| bytes.to_string()).unwrap_or_default(),
            seconds(self.report),
            self.restart.map(seconds).unwrap_or_default(),
            self.idle_bytes.map(megabytes).unwrap_or_default(),
            megabytes(self.peak_bytes),
            self.verdict.clone(),
        ];
        out.write_str(&cells.join(" | "))
    }
}

/// The rate here includes starting, and the investigation.
fn investigate(binary: &Path, workload: Workload) -> Result<Figures> {
    let (folder, end) = (tempfile::tempdir()?, Timestamp::now());
    let (alert_path, spans_path) = (folder.path().join("alert.json"), folder.path().join("traces.jsonl"));
    fs::write(&alert_path, alert(end)?.to_string())?;
    let mut file = File::create(&spans_path)?;
    for request in workload.traces(end, Encoding::Json) {
        file.write_all(&request?.body)?;
        file.write_all(b"\n")?;
    }
    // Otherwise the kernel is still writing it while the clock runs.
    file.sync_all()?;
    let mut command = Command::new(binary);
    let run = measure(
        command.args(["investigate", "--json", "--alert"]).arg(alert_path).arg("--otlp").arg(spans_path),
    )?;
    ensure!(run.output.status.success(), "{}", String::from_utf8_lossy(&run.output.stderr));
    Ok(Figures {
        spans_a_second: workload.spans as f64 / run.elapsed.as_secs_f64(),
        report: run.elapsed,
        peak_bytes: run.peak_bytes,
        verdict: verdict(&serde_json::from_slice(&run.output.stdout)?),
        ..Figures::default()
    })
}

fn serve(binary: &Path, workload: Workload, encoding: Encoding) -> Result<Figures> {
    let folder = tempfile::tempdir()?;
    let client = client()?;
    let start = || start(binary, folder.path(), CONFIG);
    let (server, end) = (start()?, Timestamp::now());
    let idle_bytes = server.resident_bytes()?;

    let spans = workload.spans + workload.large_trace;
    let ingest = send(&client, &server, encoding, workload.traces(end, encoding))?;
    let grown = server.resident_bytes()?.saturating_sub(idle_bytes);
    send(&client, &server, encoding, workload.logs_and_metrics(end, encoding))?;
    let (report, took) = await_report(&client, &server, &alert(end)?)?;
    let peak_bytes = server.peak_bytes()?;

    drop(server);
    let stopped = Instant::now();
    let _restarted = start()?;
    Ok(Figures {
        spans_a_second: spans as f64 / ingest.as_secs_f64(),
        bytes_a_span: Some(grown / spans),
        report: took,
        restart: Some(stopped.elapsed()),
        idle_bytes: Some(idle_bytes),
        peak_bytes,
        verdict: verdict(&report),
    })
}

fn client() -> Result<Client> {
    Ok(Client::builder().no_proxy().tls_certs_only([]).timeout(DEADLINE).build()?)
}

/// Returns once the store has been read back.
fn start(binary: &Path, folder: &Path, config: &str) -> Result<Server> {
    await_store(launch(binary, folder, config)?)
}

/// Returns once it listens.
fn launch(binary: &Path, folder: &Path, config: &str) -> Result<Server> {
    let path = folder.join("inquest.toml");
    fs::write(&path, config)?;
    Server::start(binary, free_address()?, &folder.join("data"), |command| {
        command.arg("--config").arg(&path);
    })
}

fn await_store(server: Server) -> Result<Server> {
    client()?.get(server.url("/api/store")).send()?.error_for_status()?;
    Ok(server)
}

/// Gives the time spent sending.
fn send(
    client: &Client,
    server: &Server,
    encoding: Encoding,
    mut requests: impl Iterator<Item = Result<Request>>,
) -> Result<Duration> {
    let content_type = if encoding == Encoding::Json { "application/json" } else { "application/x-protobuf" };
    let post = |request: Request| {
        let builder =
            client.post(server.url(&format!("/v1/{}", request.signal))).header("content-type", content_type);
        builder.body(request.body).send()?.error_for_status().map(drop)
    };
    let mut spent = Duration::ZERO;
    loop {
        let mut share = || requests.by_ref().take(REQUESTS_A_ROUND / SENDERS).collect::<Result<Vec<_>>>();
        let shares = (0..SENDERS).map(|_| share()).collect::<Result<Vec<_>>>()?;
        if shares[0].is_empty() {
            return Ok(spent);
        }
        let started = Instant::now();
        thread::scope(|scope| {
            let senders: Vec<_> = shares
                .into_iter()
                .map(|share| scope.spawn(|| share.into_iter().try_for_each(post)))
                .collect();
            senders.into_iter().try_for_each(|sender| sender.join().expect("sending does not panic"))
        })?;
        spent += started.elapsed();
    }
}

fn await_report(client: &Client, server: &Server, alert: &Value) -> Result<(Value, Duration)> {
    let started = Instant::now();
    client.post(server.url("/webhook")).json(alert).send()?.error_for_status()?;
    loop {
        let mut reply: Value = client.get(server.url("/api/incidents")).send()?.error_for_status()?.json()?;
        if let Some(report) = reply.pointer_mut("/incidents/0/report").filter(|report| !report.is_null()) {
            return Ok((report.take(), started.elapsed()));
        }
        ensure!(started.elapsed() < DEADLINE, "no report within {DEADLINE:?}");
        thread::sleep(Duration::from_millis(10));
    }
}

/// A quick report counts only if it is right.
fn verdict(report: &Value) -> String {
    let right = report["suspects"][0]["service"] == service_name(CULPRIT);
    format!("{} ({})", if right { "right" } else { "WRONG" }, report["outcome"].as_str().unwrap_or_default())
}
