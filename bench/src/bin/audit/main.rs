//! Measures the code auditor on true claims and on planted errors, over seeded, made-up evidence.

mod claims;
mod incident;
mod wording;

use std::{collections::BTreeMap, process::ExitCode};

use clap::Parser;
use inquest_auditor::{audit, locate};
use inquest_bench::Share;
use inquest_core::{Claim, Report, Verdict};
use rand::{SeedableRng, rngs::StdRng};

use crate::claims::Plant;

const MIN_CAUGHT: f64 = 0.99;
const MAX_REJECTED: f64 = 0.02;

/// Exits with 1 if the auditor misses a target.
#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Each gives one claim of each kind, and three true ones.
    #[arg(long, default_value_t = 200)]
    incidents: usize,
    /// Prints each claim that was misjudged.
    #[arg(long)]
    misses: bool,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let mut random = StdRng::seed_from_u64(args.seed);
    // Whether each claim was refused: with the figures that it came with, and with those found from its words.
    let mut refused = BTreeMap::<Plant, Vec<[bool; 2]>>::new();
    for _ in 0..args.incidents {
        let incident = incident::draw(&mut random);
        for plant in [Plant::Nothing; 3].into_iter().chain(Plant::ERRORS) {
            let (given, report) = claims::write(&incident, plant, &mut random);
            let located = Claim { figures: locate(&given, &report), ..given.clone() };
            let outcomes = [given, located].map(|claim| {
                let checked = audit(Report { claims: vec![claim], ..report.clone() }).claims[0].clone();
                // An error is caught only when refused outright, and a truth passes only when supported.
                let expected =
                    if plant == Plant::Nothing { Verdict::Supported } else { Verdict::Unsupported };
                if args.misses && checked.verdict != expected {
                    eprintln!("{plant:?}: {} ({})", checked.text, checked.reason);
                }
                (checked.verdict == expected) == (plant != Plant::Nothing)
            });
            refused.entry(plant).or_default().push(outcomes);
        }
    }

    let truths = refused.remove(&Plant::Nothing).unwrap_or_default();
    println!("| Claims | Refused, figures given | Refused, figures found from the words |\n|---|---|---|");
    for (plant, outcomes) in &refused {
        print_row(&format!("{plant:?}"), outcomes);
    }
    let caught = print_row("All planted errors", &refused.into_values().flatten().collect::<Vec<_>>());
    let rejected = print_row("True claims", &truths);
    let is_met = caught.iter().all(|share| *share >= MIN_CAUGHT)
        && rejected.iter().all(|share| *share <= MAX_REJECTED);
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn print_row(title: &str, outcomes: &[[bool; 2]]) -> [f64; 2] {
    let of = outcomes.len();
    let [given, located] = [0, 1].map(|way| outcomes.iter().filter(|outcome| outcome[way]).count());
    println!("| {title} | {} | {} |", Share { hits: given, of }, Share { hits: located, of });
    [given, located].map(|hits| hits as f64 / of as f64)
}
