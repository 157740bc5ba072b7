//! Scores recorded cases through `inquest investigate`.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use tempfile::TempDir;

use crate::{
    answer::Answer,
    case::{self, ALERT, Case, SIGNALS, find_signal},
    live::SHOP_SETTINGS,
    process::{Measured, measure},
    score::Score,
    variant::{self, Altered, Variant},
};

const CLUSTER_STATE: [&str; 2] = ["cluster.json", "cluster.json.gz"];

#[derive(Debug, clap::Args)]
pub struct Replay {
    /// Sets of cases, or folders of sets
    #[arg(required = true, value_name = "DIR")]
    pub folders: Vec<PathBuf>,
    #[command(flatten)]
    pub runner: Runner,
}

/// How each case is run.
#[derive(Debug, Default, clap::Args)]
pub struct Runner {
    /// Alter every case first; several apply together
    #[arg(long = "variant", value_delimiter = ',', value_name = "NAME")]
    pub variants: Vec<Variant>,
    /// Passed to inquest, in place of the demo shop's actions
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Cases at once; more than one spoils the timings
    #[arg(long, default_value_t = 1)]
    pub jobs: usize,
}

impl Replay {
    pub fn score(&self, binary: &Path) -> Result<Vec<Score>> {
        let mut cases = Vec::new();
        for folder in &self.folders {
            cases.extend(case::find(folder)?);
        }
        Ok(self
            .runner
            .pool()?
            .install(|| cases.into_par_iter().map(|case| self.runner.score(binary, case)).collect()))
    }
}

fn cluster_state(folder: &Path) -> Option<PathBuf> {
    CLUSTER_STATE.iter().map(|file| folder.join(file)).find(|file| file.exists())
}

impl Runner {
    pub(crate) fn pool(&self) -> Result<rayon::ThreadPool> {
        Ok(rayon::ThreadPoolBuilder::new().num_threads(self.jobs.max(1)).build()?)
    }

    pub(crate) fn score(&self, binary: &Path, mut case: Case) -> Score {
        if cluster_state(&case.folder).is_some() && !self.variants.is_empty() {
            return Score::left_out(&case, "variants do not alter the state of a cluster");
        }
        let answer = match self.prepare(&mut case) {
            Ok((Altered::LeftOut(reason), _)) => return Score::left_out(&case, reason),
            Ok((Altered::Written, scratch)) => self.investigate(binary, &case, scratch.path()),
            Err(error) => Err(error),
        };
        let mut score = Score::of(&case, answer);
        if !self.variants.iter().all(|variant| variant.keeps_every_request()) {
            score.marks.impact = None;
        }
        // Only the shop's own settings declare its actions, and for services by name.
        if self.config.is_some() || self.variants.contains(&Variant::Renamed) {
            score.marks.action = None;
        }
        score
    }

    /// Also returns a scratch folder, which holds the altered copy if there is one.
    fn prepare(&self, case: &mut Case) -> Result<(Altered, TempDir)> {
        let scratch = tempfile::tempdir()?;
        if self.variants.is_empty() {
            return Ok((Altered::Written, scratch));
        }
        Ok((variant::alter(&self.variants, case, scratch.path())?, scratch))
    }

    fn investigate(&self, binary: &Path, case: &Case, scratch: &Path) -> Result<Answer> {
        let folder = if self.variants.is_empty() { &case.folder } else { scratch };
        let mut command = Command::new(binary);
        command.args(["investigate", "--alert"]).arg(folder.join(ALERT)).arg("--json");
        let files = Vec::from_iter(SIGNALS.iter().filter_map(|signal| find_signal(folder, signal)));
        let cluster = cluster_state(folder);
        ensure!(!files.is_empty() || cluster.is_some(), "the case has no telemetry");
        if let Some(cluster) = cluster {
            command.arg("--cluster").arg(cluster);
        }
        for file in files {
            command.arg("--otlp").arg(file);
        }
        if let Some(config) = &self.config {
            command.arg("--config").arg(config);
        } else if case.truth.shop.is_some() {
            let config = scratch.join("inquest.toml");
            fs::write(&config, SHOP_SETTINGS)?;
            command.arg("--config").arg(config);
        }
        let Measured { output, elapsed, peak_bytes, .. } = measure(&mut command)?;
        let report = serde_json::from_slice(&output.stdout)
            .ok()
            .filter(|_| matches!(output.status.code(), Some(0 | 1)));
        let failure = || format!("{}: {}", output.status, String::from_utf8_lossy(&output.stderr).trim());
        Ok(Answer {
            report: report.with_context(failure)?,
            seconds: elapsed.as_secs_f64(),
            // Altering a case makes this process large, and the child's count starts from ours.
            peak_bytes: self.variants.is_empty().then_some(peak_bytes),
        })
    }
}
