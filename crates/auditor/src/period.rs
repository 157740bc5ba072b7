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
        if self.shifts().iter().any(|shift| shift.first == at || shift.second == at) {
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
}
