//! How a model does on examples, by the rules that the sweep decides with.

use std::{collections::BTreeMap, fmt};

use inquest_analysis::rank::{Basis, Model, Ranked, Sight, decide};
use inquest_bench::calibration;
use inquest_core::{Confidence, Outcome};

use crate::examples::Example;

/// By form, and then by set.
#[derive(Default)]
pub struct Tally(BTreeMap<(bool, String, String), Counts>);

#[derive(Default)]
struct Counts {
    /// Each is how many were right, and out of how many.
    first: [usize; 2],
    named: [usize; 2],
    high: [usize; 2],
    /// Of the healthy systems.
    blamed: [usize; 2],
    suspected: [usize; 2],
    /// The first suspect's probability, and whether it was right.
    forecasts: Vec<(f64, bool)>,
}

impl Tally {
    pub fn add(&mut self, example: &Example, model: &Model, prints_misses: bool) {
        let ranking = example.contest.rank(model);
        let first = ranking.suspects().first();
        let lead = |ranked: &Ranked| &example.contest.candidates[ranked.candidate].leads[ranked.lead];
        let (outcome, confidence) = decide(
            first.map(|first| Basis::Ranked { probability: first.probability, link: lead(first).link }),
            Sight::Normal,
        );
        let (is_right, is_healthy) =
            (first.is_some_and(|first| example.is_cause(first.candidate)), example.truth.is_control());
        let rows = [
            (example.form.as_str(), example.set.as_str()),
            if example.is_recorded { (&example.form, "all") } else { ("all", &example.set) },
        ];
        for (form, set) in rows {
            let counts = self.0.entry((!example.is_recorded, form.to_owned(), set.to_owned())).or_default();
            let count = |[hits, total]: &mut [usize; 2], applies: bool, hit: bool| {
                *hits += usize::from(applies && hit);
                *total += usize::from(applies);
            };
            count(&mut counts.first, !is_healthy, is_right);
            count(&mut counts.named, outcome == Outcome::CauseFound, is_right);
            count(&mut counts.high, confidence == Confidence::High, is_right);
            count(&mut counts.blamed, is_healthy, outcome == Outcome::CauseFound);
            count(&mut counts.suspected, is_healthy, first.is_some());
            counts.forecasts.extend(first.map(|first| (first.probability, is_right)));
        }
        if prints_misses && !is_right && (!is_healthy || first.is_some()) {
            let Example { set, id, form, truth, contest, .. } = example;
            println!(
                "miss {set} {id} [{form}] {} {:?} none {:.2} {:?}",
                truth.fault, truth.root_cause_services, ranking.none, contest.none
            );
            let cause = ranking.ranked.iter().find(|ranked| example.is_cause(ranked.candidate));
            for ranked in ranking.ranked.first().into_iter().chain(cause) {
                let features = lead(ranked)
                    .features
                    .iter()
                    .map(|(feature, value)| format!("{}={value:.1}", feature.name()));
                let name = &contest.candidates[ranked.candidate].entity;
                println!("    {:.2} {name}: {}", ranked.probability, features.collect::<Vec<_>>().join(" "));
            }
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "| Form | Set | First right | Right when named | Right at high | Healthy blamed | Healthy suspected | Calibration error |"
        )?;
        writeln!(out, "|---|---|--:|--:|--:|--:|--:|--:|")?;
        for ((_, form, set), counts) in &self.0 {
            let shares = [counts.first, counts.named, counts.high, counts.blamed, counts.suspected]
                .map(|[hits, total]| format!("{hits}/{total}"));
            writeln!(
                out,
                "| {form} | {set} | {} | {:.3} |",
                shares.join(" | "),
                calibration::error(counts.forecasts.iter().copied()).unwrap_or(0.0)
            )?;
        }
        Ok(())
    }
}
