//! Measures the real binary's intake: its rate, what survives kill -9, reading with many incidents, and a soak.

mod flood;
mod kills;
mod load;
mod reads;
mod rig;
mod soak;
mod traffic;
#[path = "../speed/workload.rs"]
#[expect(dead_code, reason = "only its spans and its alert are needed here")]
mod workload;

use anyhow::Result;
use clap::{Parser, Subcommand};

#[derive(Parser)]
#[command(about = "Measures the intake of the inquest binary")]
struct Args {
    #[command(subcommand)]
    run: Run,
}

#[derive(Subcommand)]
enum Run {
    /// Distinct alerts at a steady rate, one a request, while their incidents are investigated
    Load {
        #[arg(long, default_value_t = 2000)]
        rate: u32,
        #[arg(long, default_value_t = 30)]
        seconds: u32,
        /// How many alerts share an incident
        #[arg(long, default_value_t = 1)]
        group: u32,
    },
    /// Kills the server under load and around approvals; fails on a lost alert or a repeated action
    Kills {
        #[arg(long, default_value_t = 50)]
        kills: u32,
        #[arg(long, default_value_t = 1000)]
        rate: u32,
    },
    /// Times the API and the pages
    Reads {
        #[arg(long, default_value_t = 100_000)]
        incidents: u32,
    },
    /// Telemetry, alerts, flapping and restarts for a long while; fails on a loss or on memory that grows
    Soak {
        #[arg(long, default_value_t = 30)]
        minutes: u32,
        /// Traces a second, of two spans each
        #[arg(long, default_value_t = 20)]
        rate: u32,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    match Args::parse().run {
        Run::Load { rate, seconds, group } => load::run(rate, seconds, group).await,
        Run::Kills { kills, rate } => kills::run(kills, rate).await,
        Run::Reads { incidents } => reads::run(incidents).await,
        Run::Soak { minutes, rate } => soak::run(minutes, rate).await,
    }
}
