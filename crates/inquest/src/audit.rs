//! `inquest audit`: checks a saved report again, offline and by code alone.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use inquest_core::{Report, Verdict, migrate_report};

use crate::{input, terminal};

/// Far above any report, whose evidence is bounded.
const MAX_REPORT_BYTES: usize = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A report from `inquest investigate --json` or an incident's page; `-` is standard input
    #[arg(value_name = "REPORT.json")]
    report: PathBuf,
    /// Print the audited report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let text = input::text(&args.report, MAX_REPORT_BYTES)?;
    let report = parse(&text).with_context(|| format!("{} is not a report", args.report.display()))?;
    let audited = inquest_auditor::audit(report);
    terminal::print_report(&audited, args.json)?;
    let unsupported = audited.claims.iter().any(|claim| claim.verdict == Verdict::Unsupported);
    Ok(if unsupported { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn parse(text: &str) -> Result<Report> {
    Ok(serde_path_to_error::deserialize(migrate_report(serde_json::from_str(text)?)?)?)
}
