//! `inquest investigate`: one investigation, of an alert in a file or of a question typed by hand.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, bail};
use inquest_auditor::Audited;
use inquest_catalog::Catalog;
use inquest_core::{AlertStatus, Entity, Outcome, Scope, Subject};
use inquest_investigator::telemetry::Telemetry;
use inquest_server::alerts;
use inquest_sources::Sources;
use inquest_store::Store;
use jiff::{SignedDuration, Timestamp};
use tokio::task::block_in_place;

use crate::{
    config::ConfigArgs,
    data::passing_redactor,
    input::{self, variable},
    live, serve, terminal,
};

const EXAMPLES: &str = "\
Examples:
  inquest investigate --alert alert.json --otlp telemetry/
  inquest investigate --alert alert.json --cluster cluster.json
  inquest investigate --service checkout --at '20m ago' 'why is checkout slow?'

Exits 0 with a report, 1 if nothing could be measured, and 2 on bad usage or input.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A webhook's body from Alertmanager, SigNoz, Grafana or PagerDuty; `-` is standard input
    #[arg(long, value_name = "FILE", conflicts_with = "ByHand")]
    alert: Option<PathBuf>,
    /// Read only this telemetry: OTLP/JSON lines, plain or compressed, or a folder of them. May be repeated
    #[arg(long, value_name = "PATH")]
    otlp: Vec<PathBuf>,
    /// Read this cluster's state: what `kubectl get -o json` printed, plain or gzip. By hand, a value that is no
    /// file is the name of the only cluster whose telemetry is read
    #[arg(long, value_name = "FILE")]
    cluster: Option<PathBuf>,
    /// Print the report as JSON, with all its evidence
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    by_hand: ByHand,
}

#[derive(clap::Args)]
#[command(next_help_heading = "By hand, in place of --alert")]
struct ByHand {
    /// What you want to know
    question: Option<String>,
    /// The service that seems unwell
    #[arg(long, value_name = "NAME")]
    service: Option<String>,
    /// When it was noticed, such as 2026-01-02T10:04:05Z or '20m ago' [default: now]
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Timestamp>,
    /// Read only this deployment environment
    #[arg(long, value_name = "NAME")]
    environment: Option<String>,
    /// Read only this Kubernetes namespace
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
}

pub async fn run(args: Args) -> Result<ExitCode> {
    let mut config = args.config.load()?;
    let mut subject = match &args.alert {
        Some(path) => alert_in(path, &config.catalog)?,
        None => args.by_hand.into(),
    };
    let mut saved = None;
    match &args.cluster {
        Some(name) if args.alert.is_none() && !is_file(name) => {
            subject.scope.cluster = Some(name.display().to_string())
        }
        Some(path) => {
            let read = block_in_place(|| inquest_sources::read_cluster(path));
            config.kubernetes = None;
            saved = Some(read.with_context(|| format!("cannot read {}", path.display()))?);
        }
        None => {}
    }
    let (investigator, server) = if args.otlp.is_empty() {
        let data = config.data_folder()?;
        let server = data.running_server();
        let budget = Some(&*data.0).filter(|folder| server.is_none() && folder.exists());
        let sources = live::sources(&config, &data, &live::store(&data)?)?;
        saved.into_iter().for_each(|saved| sources.use_cluster(saved));
        (config.investigator(sources, budget, &variable)?, server)
    } else {
        let store = Store::in_memory();
        let sources = Sources::embedded(store.connect(), passing_redactor());
        saved.into_iter().for_each(|saved| sources.use_cluster(saved));
        let investigator = config.investigator(sources.clone(), None, &variable)?;
        let loaded = block_in_place(|| store.load(&args.otlp))?;
        terminal::note(&loaded.to_string());
        loaded.cut.iter().for_each(|cut| sources.add_gap(cut));
        // Freeing it would only hold up the exit.
        std::mem::forget(store);
        (investigator, None)
    };

    let telemetry = Telemetry::start(server.map(|address| serve::own_store(address, &variable)))?;
    let early =
        |swept: Audited| terminal::note(&format!("The sweep says: {} Asking the model.", swept.summary));
    let report = investigator.run(subject, Timestamp::now(), early).await;
    let fixes = config.oncall.proposals(&report);
    let report = report.with_actions(fixes);
    terminal::print_report(&report, args.json)?;
    telemetry.flush().await;

    if report.outcome != Outcome::CannotMeasure {
        return Ok(ExitCode::SUCCESS);
    }
    terminal::note(if args.otlp.is_empty() {
        "Give files with --otlp, a backend in INQUEST_MCP_URL, or a server's folder with --data; \
         `inquest doctor` tries each connection."
    } else {
        "Check that the files cover the alert's time, and its environment, cluster and namespace."
    });
    Ok(ExitCode::FAILURE)
}

/// A mistyped file must not pass for a cluster's name, which would select nothing.
fn is_file(path: &Path) -> bool {
    path.exists() && !path.is_dir()
        || path.extension().is_some_and(|ending| ending == "json" || ending == "gz")
}

/// Of a group, the alert that has been firing the longest.
fn alert_in(path: &Path, catalog: &Catalog) -> Result<Subject> {
    let body = input::text(path, alerts::MAX_BODY_BYTES)?;
    let notification = alerts::parse(body.as_bytes()).with_context(|| path.display().to_string())?;
    for reason in &notification.unreadable {
        terminal::note(&format!("{}: {}", path.display(), passing_redactor().text(reason)));
    }
    let first =
        notification.alerts.iter().min_by_key(|alert| (alert.status != AlertStatus::Firing, alert.starts_at));
    let Some(alert) = first else {
        let why = notification.ignored.first().map_or("`alerts` is empty", String::as_str);
        bail!("{} holds nothing to investigate: {why}", path.display());
    };
    if notification.alerts.len() > 1 {
        terminal::note(&format!(
            "Of {} alerts, investigating the one that began first.",
            notification.alerts.len()
        ));
    }
    let mut alert = alert.clone();
    catalog.identify(&mut alert);
    Ok(Subject::from(&alert))
}

impl From<ByHand> for Subject {
    fn from(ByHand { question, service, at, environment, namespace }: ByHand) -> Self {
        Self {
            title: question.unwrap_or_else(|| "What is wrong?".to_owned()),
            entities: service.iter().map(Entity::service).collect(),
            service,
            at: at.unwrap_or_else(Timestamp::now),
            scope: Scope { environment, namespace, ..Scope::default() },
            ..Self::default()
        }
    }
}

/// A time with no zone is refused: guessing one would silently read the wrong hour.
pub fn time(text: &str) -> Result<Timestamp, &'static str> {
    let ago = || {
        let ago =
            text.parse::<jiff::Span>().ok()?.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?;
        Timestamp::now().checked_sub(SignedDuration::abs(ago)).ok().filter(|_| text.ends_with(" ago"))
    };
    text.parse()
        .ok()
        .or_else(ago)
        .ok_or("expected a time with its zone, such as 2026-01-02T10:04:05Z, or '20m ago'")
}
