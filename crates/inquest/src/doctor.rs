//! `inquest doctor`: tries every connection for real, with calls that cannot act.

use std::{
    process::ExitCode,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use console::style;
use inquest_core::{Unit, format::quantity};
use inquest_oncall::check_journal;
use inquest_server::{APPROVERS, Credentials, READ_TOKEN, Reach};
use inquest_slack::Outlets;
use inquest_store::{Store, Usage};
use jiff::Timestamp;
use reqwest::{Client, StatusCode};

use crate::{
    config::{Config, ConfigArgs},
    data::DataFolder,
    input::variable,
    live,
    terminal::{self, inert},
};

/// A harmless call that takes this share of its timeout leaves a real one no room.
const SLOW_SHARE: f64 = 0.5;
/// A server that has just started answers once it has read the store's files.
const STORE_TIMEOUT: Duration = Duration::from_mins(1);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    config: ConfigArgs,
}

struct Check {
    name: String,
    /// What was found, or what to fix.
    result: Result<String, String>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let config = args.config.load()?;
    let (telemetry, channels, exporter) =
        tokio::join!(sources_and_model(&config), channels(&config), exporter());
    let local = [
        Check::new("listener", listener(&config)),
        Check::new("data folder", data_folder(&config)),
        Check::new("journal", journal(&config)),
    ];
    let checks: Vec<_> = local.into_iter().chain(telemetry).chain(channels).chain([exporter]).collect();

    let width = checks.iter().map(|check| check.name.len()).max().unwrap_or(0);
    for Check { name, result } in &checks {
        let (mark, text) = match result {
            Ok(found) => (style("ok  ").green(), found),
            Err(fix) => (style("FAIL").red().bold(), fix),
        };
        terminal::print(&format!("{mark}  {:width$}  {}", inert(name), inert(text)))?;
    }
    Ok(if checks.iter().all(|check| check.result.is_ok()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn listener(config: &Config) -> Result<String> {
    let site = config.site(&variable)?;
    Credentials::new(site.reach(), variable)?;
    Ok(match site.reach() {
        Reach::ThisMachine => format!("{}, for this machine only", site.listen),
        Reach::Network => format!("{}, for other machines too, with credentials", site.listen),
    })
}

fn data_folder(config: &Config) -> Result<String> {
    let data = config.data_folder()?;
    let path = std::path::absolute(&data.0)?;
    let existing = path.ancestors().find(|folder| folder.exists()).context("it has no parent folder")?;
    let unusable = || format!("cannot write in {}; choose another folder with --data", existing.display());
    let disk = rustix::fs::fstatvfs(tempfile::tempfile_in(existing).with_context(unusable)?)?;
    let free_bytes = disk.f_bavail * disk.f_frsize;
    let free = quantity(free_bytes as f64, Unit::Bytes);
    ensure!(
        free_bytes >> 20 >= config.store.min_free_disk_mb.into(),
        "only {free} is free in {}; make room",
        existing.display()
    );
    let server = data.running_server().map(|address| format!(", in use by the server at {address}"));
    Ok(format!("{}, {free} free{}", path.display(), server.unwrap_or_default()))
}

fn journal(config: &Config) -> Result<String> {
    let checkup = check_journal(&config.data_folder()?.0)?;
    let damaged: Vec<_> = checkup.damaged.iter().map(ToString::to_string).collect();
    if let Some(fault) = checkup.broken_file {
        bail!("its file is damaged; restore a backup: {}", [&[fault], &damaged[..]].concat().join("; "));
    }
    ensure!(
        damaged.is_empty(),
        "{}. The server sets such an incident aside until retention removes it",
        damaged.join("; ")
    );
    Ok(format!("{} incidents, all readable", checkup.incidents))
}

async fn sources_and_model(config: &Config) -> Vec<Check> {
    let opened = config.data_folder().and_then(|data| {
        let store = live::store(&data)?;
        Ok((live::sources(config, &data, &store)?, store, data))
    });
    let (sources, store, data) = match opened {
        Ok(opened) => opened,
        Err(error) => return vec![Check::new("sources", Err(error))],
    };
    let mut checks = vec![Check::new("store", store_reach(&data, &store).await)];
    for probe in sources.probe().await {
        checks.push(Check::timed(format!("source {}", probe.name), probe.result, probe.took, probe.timeout));
    }
    match config.investigator(sources, None, &variable) {
        Ok(investigator) => {
            let started = Instant::now();
            let probes = investigator.probe().await;
            if probes.is_empty() {
                checks.push(Check::new(
                    "model",
                    Ok("none is named, so reports come from the sweep alone".into()),
                ));
            }
            let timeout = config.model.timeout.unsigned_abs();
            checks.extend(
                probes
                    .into_iter()
                    .map(|(name, result)| Check::timed(name.into(), result, started.elapsed(), timeout)),
            );
        }
        Err(error) => checks.push(Check::new("model and playbooks", Err(error))),
    }
    checks
}

async fn store_reach(data: &DataFolder, store: &Store) -> Result<String> {
    let Some(address) = data.running_server() else { return Ok(store.usage().reach(Timestamp::now())) };
    let client = Client::builder().no_proxy().tls_certs_only([]).timeout(STORE_TIMEOUT).build()?;
    let mut request = client.get(format!("http://{address}/api/store"));
    if let Some(token) = variable(READ_TOKEN) {
        request = request.bearer_auth(token);
    }
    let reply = request.send().await.context("the server did not answer")?;
    // With every signal in another backend, `doctor` needs no token.
    if reply.status() == StatusCode::UNAUTHORIZED {
        return Ok(format!("set {READ_TOKEN} to see how far back it reaches"));
    }
    Ok(reply.error_for_status()?.json::<Usage>().await?.reach(Timestamp::now()))
}

async fn channels(config: &Config) -> Vec<Check> {
    let outlets = match Outlets::new(config.slack.clone(), None, variable) {
        Ok(outlets) => outlets,
        Err(error) => return vec![Check::new("channels", Err(error.into()))],
    };
    let oncall = &config.oncall;
    let names: Vec<_> = outlets.channels().into_iter().map(|(name, _)| name).collect();
    let mut checks = vec![Check::new("on call", routes_and_actions(config, &names))];
    if names.is_empty() {
        checks.push(Check::new(
            "channels",
            Ok("none is set up, so reports show only on the pages and in the API".into()),
        ));
    }
    let routed: Vec<_> =
        oncall.routes.iter().flat_map(|route| &route.to).chain(&oncall.fallback).cloned().collect();
    for probe in outlets.probe(&routed).await {
        checks.push(Check::new(&format!("channel {}", probe.name), probe.result.map_err(Into::into)));
    }
    checks
}

fn routes_and_actions(Config { oncall, slack, .. }: &Config, channels: &[String]) -> Result<String> {
    oncall.check(channels)?;
    ensure!(
        oncall.actions.is_empty() || variable(APPROVERS).is_some() || !slack.approvers.is_empty(),
        "actions are declared, but nobody can approve one; set {APPROVERS}, or `approvers` under [slack]"
    );
    Ok(format!("routes: {}, actions: {}; no action is tried", oncall.routes.len(), oncall.actions.len()))
}

async fn exporter() -> Check {
    let result = inquest_investigator::telemetry::probe().await;
    Check {
        name: "own telemetry".into(),
        result: result.unwrap_or_else(|| Ok("goes to the embedded store".into())),
    }
}

impl Check {
    fn new(name: &str, result: Result<String>) -> Self {
        Self { name: name.to_owned(), result: result.map_err(|error| format!("{error:#}")) }
    }

    fn timed(name: String, result: Result<String, String>, took: Duration, timeout: Duration) -> Self {
        let [time, limit] = [took, timeout].map(|duration| quantity(duration.as_secs_f64(), Unit::Seconds));
        let result = result.and_then(|found| {
            if took > timeout.mul_f64(SLOW_SHARE) {
                return Err(format!("{found}, but took {time} of its {limit}; raise its timeout"));
            }
            Ok(format!("{found} ({time} of {limit})"))
        });
        Self { name, result }
    }
}
