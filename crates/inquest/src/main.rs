//! The `inquest` command: the command line, configuration, own telemetry, and the wiring of the crates.
//!
//! Invariant: results go to standard output and everything else to standard error, and nothing is decided
//! here that a library could decide.

mod shutdown;
mod terminal;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

/// Bad usage or input, as clap also exits.
const BAD_INPUT: u8 = 2;

/// Investigates an alert from your telemetry, names the cause, and proves each statement.
#[derive(Parser)]
#[command(name = "inquest", version, after_help = "New here? `inquest demo` needs no set-up.")]
enum Command {
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    let command = Command::parse();
    let result = tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| {
        let result = runtime.block_on(run(command));
        // Each command has flushed what matters; freeing its memory would only make people wait.
        std::mem::forget(runtime);
        result
    });
    result.unwrap_or_else(|error| {
        terminal::error(&error);
        ExitCode::from(BAD_INPUT)
    })
}

async fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Completions { shell } => completions(shell),
    }
}

fn completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "inquest", &mut script);
    terminal::print(&String::from_utf8(script)?)?;
    Ok(ExitCode::SUCCESS)
}
