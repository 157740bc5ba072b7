//! Measures the code auditor on true claims and on planted errors, over seeded, made-up evidence.

mod claims;
mod incident;
mod templates;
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

/// The ways in which a claim reaches the auditor.
const FORMS: [&str; 3] = ["A template", "Prose, figures given", "Prose, figures found from the words"];

/// Whether a claim was refused in each form. Nothing where it cannot take that form.
type Refusals = [Option<bool>; FORMS.len()];

fn main() -> ExitCode {
    let args = Args::parse();
    let [mut random, mut for_templates] = [args.seed, !args.seed].map(StdRng::seed_from_u64);
    let mut refused = BTreeMap::<Plant, Vec<Refusals>>::new();
    for _ in 0..args.incidents {
        let incident = incident::draw(&mut random);
        for plant in [Plant::Nothing; 3].into_iter().chain(Plant::ERRORS) {
            let (given, report) = claims::write(&incident, plant, &mut random);
            let located = Claim { figures: locate(&given, &report), ..given.clone() };
            let template = templates::write(&incident, plant, &mut for_templates);
            let forms = [template, Some((given, report.clone())), Some((located, report))];
            let refusals =
                forms.map(|form| form.map(|(claim, report)| is_refused(claim, report, plant, &args)));
            refused.entry(plant).or_default().push(refusals);
        }
    }

    let truths = refused.remove(&Plant::Nothing).unwrap_or_default();
    println!("| Claims refused | {} |\n|---|---|---|---|", FORMS.join(" | "));
    for (plant, refusals) in &refused {
        print_row(&format!("{plant:?}"), refusals);
    }
    let caught = print_row("All planted errors", &refused.into_values().flatten().collect::<Vec<_>>());
    let rejected = print_row("True claims", &truths);
    let is_met = caught.iter().all(|share| *share >= MIN_CAUGHT)
        && rejected.iter().all(|share| *share <= MAX_REJECTED);
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// An error is caught only when refused outright, and a truth passes only when supported.
fn is_refused(claim: Claim, report: Report, plant: Plant, args: &Args) -> bool {
    let checked = &audit(Report { claims: vec![claim], ..report }).into_report().claims[0];
    let expected = if plant == Plant::Nothing { Verdict::Supported } else { Verdict::Unsupported };
    if args.misses && checked.verdict != expected {
        eprintln!("{plant:?}: {} ({})", checked.text, checked.reason);
    }
    (checked.verdict == expected) == (plant != Plant::Nothing)
}

/// Returns the share refused in each form.
fn print_row(title: &str, refusals: &[Refusals]) -> [f64; FORMS.len()] {
    let shares: [Share; FORMS.len()] = std::array::from_fn(|form| {
        let judged = || refusals.iter().filter_map(|refusals| refusals[form]);
        Share { hits: judged().filter(|is_refused| *is_refused).count(), of: judged().count() }
    });
    let cells = shares.each_ref().map(|share| if share.of == 0 { String::new() } else { share.to_string() });
    println!("| {title} | {} |", cells.join(" | "));
    shares.map(|share| share.hits as f64 / share.of as f64)
}
