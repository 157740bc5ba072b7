//! Two numbers that a sentence ties together: `from 12 ms to 1 s`, and `45 of 120`.

use crate::{
    fact::Fact,
    number::Dimension,
    period::is_earlier,
    sentence::{Sentence, Token},
};

/// By their places in the sentence.
#[derive(Debug, Clone, Copy)]
pub struct Pair {
    pub first: usize,
    pub second: usize,
    relation: Relation,
}

#[derive(Debug, Clone, Copy)]
enum Relation {
    Shift { rises: Option<bool> },
    PartOf,
}

const RISES: &[&str] = &["climbed", "grew", "increased", "jumped", "risen", "rose", "spiked", "surged", "up"];
const FALLS: &[&str] = &["declined", "decreased", "down", "dropped", "fallen", "fell", "shrank"];
#[rustfmt::skip]
const FILLERS: &[&str] = &[
    "a", "about", "almost", "an", "approximately", "around", "average", "just", "mean", "median", "more",
    "nearly", "of", "only", "over", "p50", "p95", "p99", "roughly", "than", "under", "",
];

impl Sentence {
    pub fn pairs(&self) -> Vec<Pair> {
        let counts: Vec<_> =
            self.numbers().filter(|(_, number)| number.dimension == Dimension::Bare).collect();
        let parts = counts.windows(2).filter_map(|pair| {
            let (first, second) = (pair[0].0, pair[1].0);
            let between: Vec<_> = self.tokens[first + 1..second].iter().map(Token::text).collect();
            let is_part = matches!(between[..], ["of"] | ["of", "the" | "about"] | ["out", "of"])
                || self.tokens[first + 1..second] == [Token::Mark('/')];
            is_part.then_some(Pair { first, second, relation: Relation::PartOf })
        });
        self.shifts().into_iter().chain(parts).collect()
    }

    pub fn shifts(&self) -> Vec<Pair> {
        let lead = |at: usize| {
            let mut words = self.tokens[..at].iter().rev().map(Token::text);
            words.find(|word| !FILLERS.contains(word)).filter(|word| matches!(*word, "from" | "to"))
        };
        let led: Vec<_> = self.numbers().filter_map(|(at, _)| Some((at, lead(at)?))).collect();
        let (mut shifts, mut rest) = (Vec::new(), led.as_slice());
        while let [(first, first_lead), (second, second_lead), after @ ..] = rest {
            if first_lead == second_lead || self.has_word(&["range", "ranged", "ranges", "ranging"]) {
                rest = &rest[1..];
                continue;
            }
            let (from, to) = if *first_lead == "from" { (*first, *second) } else { (*second, *first) };
            let since = shifts.last().map_or(0, |last: &Pair| last.first.max(last.second));
            let mut words = (since..*second).rev().map(|at| self.word(at));
            let verb = words.find(|word| RISES.contains(word) || FALLS.contains(word));
            shifts.push(Pair {
                first: from,
                second: to,
                relation: Relation::Shift { rises: verb.map(|verb| RISES.contains(&verb)) },
            });
            rest = after;
        }
        shifts
    }
}

impl Pair {
    pub fn check(self, first: &Fact, second: &Fact) -> Result<(), &'static str> {
        let grew = second.value.value - first.value.value;
        match self.relation {
            Relation::PartOf if grew < 0.0 || first.cells == second.cells => Err("are no part and its whole"),
            Relation::Shift { .. } if !is_in_order(first, second) => Err("are not from earlier to later"),
            Relation::Shift { rises: Some(true) } if grew <= 0.0 => Err("are no rise"),
            Relation::Shift { rises: Some(false) } if grew >= 0.0 => Err("are no fall"),
            Relation::PartOf | Relation::Shift { .. } => Ok(()),
        }
    }
}

fn is_in_order(Fact { setting: first, .. }: &Fact, Fact { setting: second, .. }: &Fact) -> bool {
    match (first.time, second.time) {
        (Some(first), Some(second)) => first < second,
        _ if first.periods.is_empty() || second.periods.is_empty() => true,
        _ => first.periods.iter().copied().any(is_earlier) && !second.is_earlier(),
    }
}
