//! Everything written to the terminal. Text from telemetry passes through [`inert`] on its way.

mod page;
mod report;

use std::io::{self, Write};

use anyhow::{Context, Result};
use console::style;
use inquest_auditor::Audited;
use tracing_subscriber::{filter::Targets, prelude::*};

pub use report::report;

pub fn print_report(audited: &Audited, json: bool) -> Result<()> {
    print(&if json { serde_json::to_string(audited)? } else { report(audited) })
}

/// Writes a result and a line end to standard output. A reader that has left, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{}", text.trim_end_matches('\n')) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.context("cannot write to standard output"),
    }
}

/// Writes progress to standard error.
pub fn note(text: &str) {
    // There is nowhere left to report a failure to write here.
    let _ = writeln!(io::stderr(), "{}", inert(text));
}

pub fn error(error: &anyhow::Error) {
    let lines: Vec<_> = format!("{error:#}").lines().map(inert).collect();
    let _ = writeln!(io::stderr(), "{} {}", style("error:").for_stderr().red().bold(), lines.join("\n"));
}

/// Spells out the characters that would move the cursor, restyle the terminal or reverse the text.
pub fn inert(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Sends the libraries' log lines to standard error. `INQUEST_LOG` takes directives such as `inquest=debug`.
pub fn start_logging(usual: &str) -> Result<()> {
    let directives = crate::input::variable("INQUEST_LOG").unwrap_or_else(|| usual.to_owned());
    let filter: Targets = directives.parse().context("INQUEST_LOG must be like `warn` or `inquest=debug`")?;
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    // Reporting a failed write would be another write there, and that one panics.
    let lines = lines.with_ansi(console::colors_enabled_stderr()).log_internal_errors(false);
    Ok(tracing_subscriber::registry().with(lines).with(filter).try_init()?)
}
