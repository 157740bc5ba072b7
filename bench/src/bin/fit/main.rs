//! Fits the ranking's weights on generated and recorded cases, and scores each recorded set with a model that was
//! fitted without it. The same arguments give the same weights.

mod examples;
mod solve;
mod tally;

use std::{collections::BTreeSet, fs, path::PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use inquest_analysis::rank::Model;
use rayon::prelude::*;

use crate::{examples::Example, tally::Tally};

#[derive(Parser)]
struct Cli {
    /// Sets of recorded cases, or folders of sets
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// How many faults to generate, from seed 1 on. A quarter as many healthy systems come with them
    #[arg(long, default_value_t = 1000)]
    generated: u64,
    /// Keep the generated and altered cases here, and use those that are there already
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// Write the weights that were fitted on everything
    #[arg(long, value_name = "FILE")]
    write: Option<PathBuf>,
    /// Print each miss, with the features of the first suspect and of the true cause
    #[arg(long)]
    misses: bool,
}

fn main() -> Result<()> {
    let cli = Cli::parse();
    let examples = examples::collect(&cli.folders, cli.generated, cli.keep.as_deref())?;
    let sets: BTreeSet<&str> =
        examples.iter().filter(|example| example.is_recorded).map(|example| &*example.set).collect();
    let left_out: Vec<Option<&str>> = sets.into_iter().map(Some).chain([None]).collect();
    let fit = |set: &Option<&str>| {
        solve::fit(&examples.iter().filter(|example| Some(&*example.set) != *set).collect::<Vec<_>>())
    };
    let models: Vec<Model> = left_out.par_iter().map(fit).collect();
    let whole = models.last().context("there is no model")?;
    let model_for = |example: &Example| {
        &models[left_out.iter().position(|set| *set == Some(&example.set)).unwrap_or(models.len() - 1)]
    };

    let mut tally = Tally::default();
    for example in &examples {
        tally.add(example, model_for(example), cli.misses);
    }
    let mut fitted = Tally::default();
    examples
        .iter()
        .filter(|example| example.is_recorded)
        .for_each(|example| fitted.add(example, whole, false));
    println!("With the model that was fitted on everything, which is the one that ships.\n\n{fitted}");
    println!("Each recorded set is scored by a model that was fitted without it.\n\n{tally}");
    if let Some(path) = cli.write {
        fs::write(&path, whole.to_string()).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
