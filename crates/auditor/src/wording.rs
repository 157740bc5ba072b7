//! A claim is checked as the kind that its words make it, whatever kind its author declared.

use crate::sentence::{Sentence, Token};

const REMEDIES: &[&str] = &[
    "applied",
    "blocked",
    "cleared",
    "deleted",
    "disabled",
    "drained",
    "fixed",
    "flushed",
    "killed",
    "mitigated",
    "paged",
    "patched",
    "rebooted",
    "redeployed",
    "remediated",
    "resolved",
    "restarted",
    "reverted",
    "rolled",
    "rotated",
    "scaled",
    "turned",
];
const OBSERVING: &[&str] = &[
    "checked", "counted", "find", "found", "measured", "observe", "observed", "queried", "saw", "see", "seen",
];
const ASIDES: &[&str] = &["already", "also", "have", "just", "now", "successfully", "then", "ve", ""];
const CAUSAL: &[&str] = &[
    "because",
    "blame",
    "cause",
    "caused",
    "causes",
    "causing",
    "culprit",
    "due",
    "explains",
    "led",
    "responsible",
    "therefore",
    "triggered",
];
const NEGATIONS: &[&str] = &["neither", "never", "no", "none", "not", "nothing", "t", "without"];
pub const FAILURES: &[&str] = &["error", "errors", "failed", "failures"];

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

    pub fn tells_of_cause(&self) -> bool {
        self.has_word(CAUSAL)
    }

    /// `no errors`, or any denial in a sentence that has no number to stand on.
    pub fn tells_of_absence(&self) -> bool {
        self.denies_failures() || self.numbers().next().is_none() && self.has_word(NEGATIONS)
    }

    pub fn denies_failures(&self) -> bool {
        (0..self.tokens.len())
            .any(|at| matches!(self.word(at), "no" | "without") && FAILURES.contains(&self.word(at + 1)))
    }
}
