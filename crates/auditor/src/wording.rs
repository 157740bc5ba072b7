//! A claim is checked as the kind that its words make it, whatever kind its author declared.

use std::ops::Range;

use crate::sentence::{Sentence, Token};

#[rustfmt::skip]
const REMEDIES: &[&str] = &[
    "applied", "blocked", "bounced", "cleared", "cordoned", "deleted", "disabled", "diverted", "drained",
    "enabled", "executed", "fixed", "flushed", "killed", "lowered", "mitigated", "moved", "paged",
    "patched", "performed", "promoted", "purged", "raised", "rebooted", "redeployed", "remediated",
    "removed", "replaced", "rerouted", "reset", "resized", "resolved", "restarted", "restored", "reverted",
    "revoked", "rolled", "rotated", "scaled", "shifted", "shut", "silenced", "switched", "taken", "turned",
    "undone", "upgraded",
];
const OBSERVING: &[&str] = &[
    "checked", "counted", "find", "found", "measured", "observe", "observed", "queried", "saw", "see", "seen",
];
const ASIDES: &[&str] = &["already", "also", "have", "just", "now", "successfully", "then", "ve", ""];
#[rustfmt::skip]
const CAUSAL: &[&str] = &[
    "because", "blame", "cause", "caused", "causes", "causing", "culprit", "due", "explains", "led",
    "responsible", "therefore", "triggered",
];
const NEGATIONS: &[&str] = &["neither", "never", "no", "none", "not", "nothing", "t", "without"];
const ERROR_FREE: &str = "error-free";
pub const FAILURES: &[&str] =
    &["error", ERROR_FREE, "errors", "fail", "failed", "failing", "failure", "failures"];

impl Sentence {
    /// `I restarted it`, `Restarted it` or `it has been restarted`.
    pub fn tells_of_action(&self) -> bool {
        let next = |at: usize| {
            let rest = self.tokens[at + 1..].iter().map(Token::text);
            rest.into_iter().find(|word| !ASIDES.contains(word)).unwrap_or_default()
        };
        REMEDIES.contains(&self.word(0))
            || (0..self.tokens.len()).any(|at| match self.tokens[at].text() {
                "i" | "we" => {
                    self.tokens.get(at + 1) != Some(&Token::Mark('/')) && !OBSERVING.contains(&next(at))
                }
                "been" | "has" | "inquest" | "was" | "were" => REMEDIES.contains(&next(at)),
                _ => false,
            })
    }

    /// With no number, it needs a name and something said about it. A denial may be about everything.
    pub fn is_empty_talk(&self) -> bool {
        let words = self.tokens.iter().filter(|token| matches!(token, Token::Word(_))).count();
        self.numbers().next().is_none()
            && (words < 2 || self.all_names().next().is_none() && !self.tells_of_absence())
    }

    pub fn tells_of_cause(&self) -> bool {
        self.has_word(CAUSAL)
    }

    /// A denial of failures, or any denial in a sentence that has no number to stand on.
    pub fn tells_of_absence(&self) -> bool {
        let denies_failures = |clause: Range<usize>| {
            let mut words = clause.map(|at| self.word(at));
            words.any(|word| NEGATIONS.contains(&word)) && words.any(|word| FAILURES.contains(&word))
        };
        self.has_word(&[ERROR_FREE])
            || self.clauses().into_iter().any(denies_failures)
            || self.numbers().next().is_none() && self.has_word(NEGATIONS)
    }
}
