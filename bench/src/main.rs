use std::{
    fs,
    io::{Write, stdout},
    path::PathBuf,
};

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};
use demo_shop::Launcher;
use inquest_bench::{Batch, Bounds, Replay, Results, Schedule, process::inquest_binary};
use tokio::runtime::Runtime;

/// Scores Inquest on incidents whose cause is known. INQUEST_BIN names the binary to score, and
/// INQUEST_MODEL and the other settings pass through to it.
#[derive(Parser)]
struct Cli {
    /// Also write the results, with every case, as JSON
    #[arg(long, global = true, value_name = "FILE")]
    json: Option<PathBuf>,
    #[command(flatten)]
    bounds: Bounds,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Score recorded cases
    Cases(Replay),
    /// Generate cases from simulated systems, and score them
    Generated(Batch),
    /// Record cases from the demo shop, with no investigator
    Record(Schedule),
    /// Run the demo shop against `inquest serve`, approve its fixes, score it, and save the cases
    Live(Schedule),
    #[command(hide = true)]
    Shop(demo_shop::Command),
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    let launcher = Launcher::this_program(&["shop"])?;
    let scores = match cli.command {
        Command::Cases(replay) => replay.score(&inquest_binary()?)?,
        Command::Generated(batch) => batch.score(&inquest_binary()?)?,
        Command::Record(schedule) => return Runtime::new()?.block_on(schedule.record(&launcher)),
        Command::Live(schedule) => Runtime::new()?.block_on(schedule.score_live(&inquest_binary()?))?,
        Command::Shop(command) => return Runtime::new()?.block_on(command.run(launcher)),
    };
    let results = Results::of(scores);
    write!(stdout(), "{results}")?;
    if let Some(path) = cli.json {
        fs::write(&path, serde_json::to_vec_pretty(&results)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let broken = cli.bounds.broken(&results);
    ensure!(broken.is_empty(), "{}", broken.join("; "));
    Ok(())
}
