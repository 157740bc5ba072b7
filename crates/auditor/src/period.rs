//! Which period a sentence puts each number in, going by a few fixed words.

use std::ops::Range;

use inquest_core::Period;

use crate::sentence::{CONTRASTS, Sentence, Token};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    Earlier,
    Later,
    DayEarlier,
    Throughout,
}

impl When {
    pub fn allows(self, period: Period) -> bool {
        match self {
            Self::Earlier => is_earlier(period),
            Self::Later => period == Period::After,
            Self::DayEarlier => period == Period::DayEarlier,
            Self::Throughout => period == Period::Window,
        }
    }

    /// What was absent from the whole window was absent from either part of it.
    pub fn covered_by(self, period: Period) -> bool {
        self.allows(period) || period == Period::Window && self != Self::DayEarlier
    }
}

pub fn is_earlier(period: Period) -> bool {
    matches!(period, Period::Before | Period::Baseline | Period::DayEarlier)
}

pub fn describe(period: Period) -> &'static str {
    match period {
        Period::Window => "the whole window",
        Period::Before => "before the onset",
        Period::After => "since the onset",
        Period::Baseline => "the hours before the window",
        Period::DayEarlier => "a day earlier",
    }
}

/// Two numbers written as `from X to Y`, by their places in the sentence.
#[derive(Debug, Clone, Copy)]
pub struct Shift {
    pub from: usize,
    pub to: usize,
    pub rises: Option<bool>,
}

const RISES: &[&str] = &["climbed", "grew", "increased", "jumped", "risen", "rose", "spiked", "surged", "up"];
const FALLS: &[&str] = &["declined", "decreased", "down", "dropped", "fallen", "fell", "shrank"];
const FILLERS: &[&str] = &[
    "a",
    "about",
    "almost",
    "an",
    "approximately",
    "around",
    "average",
    "just",
    "mean",
    "median",
    "more",
    "nearly",
    "of",
    "only",
    "over",
    "p50",
    "p95",
    "p99",
    "roughly",
    "than",
    "under",
    "",
];

impl Sentence {
    /// The period named by the word at `at`.
    pub fn cue(&self, at: usize) -> Option<When> {
        match (self.word_before(at, 1), self.word(at)) {
            (_, "yesterday") | ("day", "before" | "earlier" | "ago") => Some(When::DayEarlier),
            ("whole" | "entire" | "full", "window") => Some(When::Throughout),
            ("up" | "down", "from")
            | (_, "baseline" | "before" | "beforehand" | "earlier" | "previously" | "prior" | "until") => {
                Some(When::Earlier)
            }
            ("used", "to")
            | (_, "formerly" | "normally" | "originally" | "pre-incident" | "pre-onset" | "usually") => {
                Some(When::Earlier)
            }
            (_, "after" | "afterwards" | "currently" | "following" | "now" | "post-onset" | "since") => {
                Some(When::Later)
            }
            _ => None,
        }
    }

    /// The period that the number at `at` is said to be from.
    pub fn when(&self, at: usize) -> Option<When> {
        if self.shifts().iter().any(|shift| shift.from == at || shift.to == at) {
            return None;
        }
        let clauses = self.clauses();
        let own = clauses.iter().position(|clause| clause.contains(&at))?;
        let cues = clauses[own].clone().filter_map(|place| Some((place, self.cue(place)?)));
        if let Some((_, when)) = cues.min_by_key(|(place, _)| (place.abs_diff(at), *place < at)) {
            return Some(when);
        }
        let last_number =
            |clause: &Range<usize>| self.numbers().map(|(at, _)| at).filter(|at| clause.contains(at)).last();
        if self.tokens[clauses[own].start] == Token::Mark('(')
            && let Some(explained) = clauses[..own].last().and_then(last_number)
        {
            return self.when(explained);
        }
        // An opening such as `Since noon,` governs what follows, up to a contrast.
        for clause in clauses[..=own].iter().rev() {
            let opening = clause.clone().take(4).find_map(|place| self.cue(place));
            if opening.is_some() && last_number(clause).is_none() {
                return opening;
            }
            if CONTRASTS.contains(&self.word(clause.start)) || self.tokens[clause.start] == Token::Mark(';') {
                break;
            }
        }
        None
    }

    pub fn shifts(&self) -> Vec<Shift> {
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
            let since = shifts.last().map_or(0, |last: &Shift| last.from.max(last.to));
            let mut words = (since..*second).rev().map(|at| self.word(at));
            let verb = words.find(|word| RISES.contains(word) || FALLS.contains(word));
            shifts.push(Shift { from, to, rises: verb.map(|verb| RISES.contains(&verb)) });
            rest = after;
        }
        shifts
    }
}
