//! Scores generated cases, one at a time, so that thousands need no disk.

use std::{
    path::{Path, PathBuf},
    sync::Mutex,
};

use anyhow::Result;
use rayon::prelude::*;

use crate::{
    case::{self, Case},
    generate,
    replay::Runner,
    score::Score,
};

const SET: &str = "generated";

#[derive(Debug, clap::Args)]
pub struct Batch {
    /// Faults and healthy cases both count up from this seed
    #[arg(long, default_value_t = 0)]
    pub first_seed: u64,
    #[arg(long, default_value_t = 200)]
    pub faults: u64,
    #[arg(long, default_value_t = 50)]
    pub healthy: u64,
    /// Keep the cases here, as a set. Each takes several megabytes
    #[arg(long, value_name = "FOLDER")]
    pub save: Option<PathBuf>,
    #[command(flatten)]
    pub runner: Runner,
}

impl Batch {
    pub fn score(&self, binary: &Path) -> Result<Vec<Score>> {
        let seeds =
            |count, healthy| (0..count).map(move |index| (self.first_seed.wrapping_add(index), healthy));
        let seeds: Vec<_> = seeds(self.faults, false).chain(seeds(self.healthy, true)).collect();
        let truth_file = Mutex::new(());
        let score = |(seed, healthy)| {
            let scratch = tempfile::tempdir()?;
            let set = self.save.clone().unwrap_or_else(|| scratch.path().join(SET));
            let id = format!("{}-{seed}", if healthy { "healthy" } else { "fault" });
            let generated = generate::case(seed, healthy);
            generated.write(&set.join(&id))?;
            if self.save.is_some() {
                let _writing = truth_file.lock();
                case::enter(&set, &id, generated.truth.clone())?;
            }
            let mut score = self.runner.score(binary, Case::new(&set, &id, generated.truth));
            // The child's count starts from ours, which generating has raised.
            score.said.iter_mut().for_each(|said| said.peak_bytes = None);
            Ok(score)
        };
        self.runner.pool()?.install(|| seeds.into_par_iter().map(score).collect())
    }
}
