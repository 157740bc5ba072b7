//! What looks like a chosen password, soon after any talk of logging in: `smtp.login("ann", "…")`.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::{Finding, head, range_of};
use crate::{VALUE, pattern, words};

pub const CUE: &str = r"(?i:passw|pwd|log[io]n|authenticat|credential|/user:|(?:connect|construct)\w*\()";

/// Room for a host and a user's name before the password.
const REACH_BYTES: usize = 80;
/// What password rules commonly ask for, with letters of both cases and a digit.
const MIN_LENGTH: usize = 8;

pub fn find(text: &str, found: &mut Vec<Finding>) {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| pattern(CUE));
    let separates = |next: char| next.is_whitespace() || "\"'`,/\\|()[]{}<>:=：".contains(next);
    for cue in PATTERN.find_iter(text.as_bytes()) {
        // The first is the rest of the cue's own word.
        let candidates = head(&text[cue.end()..], 2 * REACH_BYTES).split(separates).skip(1);
        let near = candidates.map(|word| range_of(text, word.trim_end_matches(['.', ';'])));
        let near = near.take_while(|range| range.start <= cue.end() + REACH_BYTES);
        found.extend(near.filter(|range| is_chosen(&text[range.clone()])).map(|range| (range, VALUE)));
    }
}

/// Names of users and hosts are in one case. Those of classes have dots, or say what failed.
fn is_chosen(word: &str) -> bool {
    word.len() >= MIN_LENGTH
        && words::has_both_cases_and_digits(word)
        && !word.contains('.')
        && words::could_be_secret(word)
        && !words::split(word).any(words::is_failure)
}
