//! Many runs, a wave at a time. Files are written between waves, so that writing disturbs no run.

use std::{collections::VecDeque, num::NonZeroUsize, path::PathBuf, time::Duration};

use anyhow::Result;
use clap::ValueEnum;
use demo_shop::{Launcher, Scenario};
use tokio::{net::TcpListener, task::JoinSet, time::sleep};

use crate::{
    case::Case,
    run::{Recording, Trial},
};

/// Keeps the shops of a wave from all starting their processes at once.
const STAGGER: Duration = Duration::from_millis(150);
const ATTEMPTS: u32 = 3;

#[derive(Debug, clap::Args)]
pub struct Schedule {
    /// The set to save the cases in; cases already there stay
    pub set: PathBuf,
    /// Only these scenarios [default: all]
    #[arg(long = "fault", value_delimiter = ',', value_name = "NAME")]
    pub scenarios: Vec<Scenario>,
    #[arg(long, default_value_t = 1)]
    pub first_seed: u32,
    /// Runs of each scenario
    #[arg(long, default_value_t = 1)]
    pub seeds: u32,
    /// Shops at once
    #[arg(long, default_value = "10")]
    pub jobs: NonZeroUsize,
}

impl Schedule {
    /// Records cases with no investigator.
    pub async fn record(&self, launcher: &Launcher) -> Result<()> {
        let record = |trial: Trial| {
            let launcher = launcher.clone();
            async move {
                let mut run = trial.start(launcher, TcpListener::bind("127.0.0.1:0").await?, None).await?;
                let recording = run.record().await?;
                run.shop.close().await?;
                Ok((recording, ()))
            }
        };
        self.play(record).await.map(drop)
    }

    /// A run is tried again when it fails or the machine stalls, never for what an investigator made of it.
    pub(crate) async fn play<T, F>(&self, attempt: impl Fn(Trial) -> F) -> Result<Vec<(Case, Result<T>)>>
    where
        T: Send + 'static,
        F: Future<Output = Result<(Recording, T)>> + Send + 'static,
    {
        let mut waiting: VecDeque<_> = self.trials().map(|trial| (trial, 1)).collect();
        let mut played = Vec::new();
        while !waiting.is_empty() {
            let mut wave = JoinSet::new();
            for (trial, attempts) in waiting.drain(..self.jobs.get().min(waiting.len())) {
                let run = attempt(trial);
                wave.spawn(async move { (trial, attempts, run.await) });
                sleep(STAGGER).await;
            }
            for (trial, attempts, outcome) in wave.join_all().await {
                let trouble = match &outcome {
                    Ok((recording, _)) => recording.stalled.then(|| "the machine stalled".to_owned()),
                    Err(error) => Some(format!("{error:#}")),
                };
                if let Some(trouble) = trouble {
                    eprintln!("{} with seed {}, attempt {attempts}: {trouble}", trial.scenario, trial.seed);
                    if attempts < ATTEMPTS {
                        waiting.push_back((trial, attempts + 1));
                        continue;
                    }
                }
                let case = trial.save(&self.set, outcome.as_ref().ok().map(|(recording, _)| recording))?;
                played.push((case, outcome.map(|(_, extra)| extra)));
            }
            eprintln!("{} saved in {}, {} to go", played.len(), self.set.display(), waiting.len());
        }
        Ok(played)
    }

    fn trials(&self) -> impl Iterator<Item = Trial> {
        let scenarios = if self.scenarios.is_empty() { Scenario::value_variants() } else { &self.scenarios };
        let seeds = (u64::from(self.first_seed)..).take(self.seeds as usize);
        seeds.flat_map(move |seed| scenarios.iter().map(move |&scenario| Trial { scenario, seed }))
    }
}
