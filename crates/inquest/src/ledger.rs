//! `inquest ledger verify`.

use std::process::ExitCode;

use anyhow::Result;
use inquest_oncall::{LedgerError, verify_ledger};

use crate::{config::ConfigArgs, terminal};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find an edited, removed or reordered entry. Exits 1 if there is one
    Verify {
        /// The `ledger_head` of a report that was sent out, to show that nothing up to it was cut off
        #[arg(long, value_name = "HASH")]
        head: Option<String>,
        #[command(flatten)]
        config: ConfigArgs,
    },
}

pub fn run(Command::Verify { head, config }: Command) -> Result<ExitCode> {
    let (verdict, code) = match verify_ledger(&config.load()?.data_folder()?.0, head.as_deref()) {
        Ok(verified) => (verified.to_string(), ExitCode::SUCCESS),
        Err(error @ LedgerError::Unreadable { .. }) => return Err(error.into()),
        Err(broken) => (broken.to_string(), ExitCode::FAILURE),
    };
    terminal::print(&verdict)?;
    Ok(code)
}
