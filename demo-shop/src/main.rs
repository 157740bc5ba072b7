use clap::Parser;
use demo_shop::{Command, Launcher};

/// A small shop that can be broken on purpose.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(flatten)]
    command: Command,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    Cli::parse().command.run(Launcher::this_program(&[])?).await
}
