//! The `inquest` command: the command line, configuration, own telemetry, and the wiring of the crates.
//!
//! Invariant: results go to standard output and everything else to standard error, and nothing is decided
//! here that a library could decide.

mod audit;
mod backup;
mod change;
mod config;
mod data;
mod decide;
mod demo;
mod doctor;
mod init;
mod input;
mod investigate;
mod ledger;
mod live;
mod provision;
mod serve;
mod shutdown;
mod terminal;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use tokio::runtime::Builder;

use crate::decide::Decision;

/// Bad usage or input, as clap also exits.
const BAD_INPUT: u8 = 2;
/// As on the main thread, so that what works by hand works in the server. Unused stack costs no memory.
const STACK_BYTES: usize = 8 << 20;

/// Investigates an alert from your telemetry, names the cause, and proves each statement.
#[derive(Parser)]
#[command(name = "inquest", version, after_help = "New here? `inquest demo` needs no set-up.")]
enum Command {
    /// Break a small shop, and watch Inquest find the cause and fix it. Needs no set-up
    Demo(demo::Args),
    /// Take alerts and telemetry, investigate, and serve the pages and the API
    Serve(serve::Args),
    /// Investigate one alert, or a question of your own, and print the report
    Investigate(investigate::Args),
    /// Check each claim of a saved report again, offline. Exits 1 if one is unsupported
    Audit(audit::Args),
    /// Approve the fix proposed for an incident
    Approve(decide::Args),
    /// Reject the fix proposed for an incident
    Reject(decide::Args),
    /// Tell the server about a deploy, a flag or another change
    Change(change::Args),
    /// Try every connection for real, and say what to fix. Exits 1 if anything fails
    Doctor(doctor::Args),
    /// Check the record of every query, verdict, approval and action
    #[command(subcommand)]
    Ledger(ledger::Command),
    /// Copy the data folder, even while its server runs, to a folder that `serve --data` opens
    Backup(backup::Args),
    /// Add Inquest's webhook, alert rules and dashboards to SigNoz. Shows its plan first
    Provision(provision::Args),
    /// Write a commented configuration file
    Init(init::Args),
    /// Run, break or mend the demo shop by itself
    Shop(demo_shop::Command),
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let command = Command::parse();
    let runtime = Builder::new_multi_thread().enable_all().thread_stack_size(STACK_BYTES).build();
    let result = runtime.map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(run(command));
        // Each command has flushed what matters, so nothing is worth waiting for.
        runtime.shutdown_background();
        result
    });
    result.unwrap_or_else(|error| {
        terminal::error(&error);
        ExitCode::from(BAD_INPUT)
    })
}

async fn run(command: Command) -> Result<ExitCode> {
    terminal::start_logging(if matches!(command, Command::Serve(_)) {
        "inquest=info"
    } else {
        "inquest=warn"
    })?;
    match command {
        Command::Demo(args) => demo::run(args).await,
        Command::Serve(args) => serve::run(args).await,
        Command::Investigate(args) => investigate::run(args).await,
        Command::Audit(args) => audit::run(args),
        Command::Approve(args) => decide::run(args, Decision::Approve).await,
        Command::Reject(args) => decide::run(args, Decision::Reject).await,
        Command::Change(args) => change::run(args).await,
        Command::Doctor(args) => doctor::run(args).await,
        Command::Ledger(command) => ledger::run(command),
        Command::Backup(args) => backup::run(args),
        Command::Provision(args) => provision::run(args).await,
        Command::Init(args) => init::run(args),
        Command::Shop(command) => command.run(demo::launcher()?).await.map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "inquest", &mut script);
    terminal::print(&String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}
