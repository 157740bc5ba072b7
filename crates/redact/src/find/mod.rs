//! Finds what to hide in a text. Each module knows one way in which a secret gets there.

mod commands;
mod field;
mod keyed;
mod nearby;
mod random;
mod shapes;
mod sql;
mod urls;
mod value;

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use regex::bytes::{Regex, RegexSet, RegexSetBuilder};
pub use shapes::is_card;

use crate::{Kind, keys, pattern};

/// A stretch of text to hide.
pub type Finding = (Range<usize>, Kind);

/// What a text is known to be.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Unknown,
    /// The name or id of something, which may look as random as it likes.
    Name,
}

type Finder = fn(&str, &mut Vec<Finding>);

/// Each runs only on text that matches its hint, so that most text is read once. The shapes come after them.
/// Where two find something at the same place, the earlier names the kind.
const FINDERS: [(&str, Finder); 8] = [
    (urls::ADDRESS_HINT, urls::addresses),
    (urls::QUERY_HINT, urls::queries),
    (keys::STEMS, keyed::find),
    (commands::OPTION_HINT, commands::options),
    (commands::LOGIN_HINT, commands::logins),
    (nearby::CUE, nearby::find),
    (sql::STATEMENT, sql::literals),
    (sql::ECHO_HINT, sql::echoed_values),
];

static HINTS: LazyLock<RegexSet> = LazyLock::new(|| {
    let hints = FINDERS.iter().map(|(hint, _)| *hint).chain(shapes::SHAPES.iter().map(|shape| shape.hint));
    RegexSetBuilder::new(hints).unicode(false).build().expect("the patterns are fixed")
});

/// A log line's template keeps a placeholder without its tag.
static HIDDEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"{}(?:{})?\]", crate::LABEL, crate::TAG)));

/// In order, and with no overlap among them or with the placeholders that are already there.
pub fn findings(text: &str, content: Content) -> Vec<Finding> {
    let hidden: Vec<_> = match text.contains('[') {
        true => HIDDEN.find_iter(text.as_bytes()).map(|found| found.range()).collect(),
        false => Vec::new(),
    };
    // The finders see the text whole, since a placeholder may be in the middle of a URL or a statement.
    let mut starred = Cow::Borrowed(text);
    for range in &hidden {
        starred.to_mut().replace_range(range.clone(), &"*".repeat(range.len()));
    }
    let mut found = Vec::new();
    if HINTS.is_match(starred.as_bytes()) {
        for index in HINTS.matches(starred.as_bytes()) {
            match FINDERS.get(index) {
                Some((_, find)) => find(&starred, &mut found),
                None => shapes::SHAPES[index - FINDERS.len()].find(&starred, &mut found),
            }
        }
    }
    if content == Content::Unknown {
        random::find(&starred, &mut found);
    }
    merge(text, &mut found);
    if hidden.is_empty() { found } else { outside(text, found, &hidden) }
}

fn merge(text: &str, found: &mut Vec<Finding>) {
    found.retain(|(range, _)| !range.is_empty());
    found.sort_by_key(|(range, _)| range.start);
    found.dedup_by(|(next, next_kind), (kept, kind)| {
        if next.start >= kept.end {
            return false;
        }
        // In `user:password@host.example`, the host is not part of an email address.
        if !text[kept.end..].starts_with('@') {
            kept.end = kept.end.max(next.end);
        }
        if matches!(kind, Kind::Hidden(_)) && !matches!(next_kind, Kind::Hidden(_)) {
            *kind = *next_kind;
        }
        true
    });
}

/// The parts of the findings that no placeholder covers. Punctuation beside a placeholder gives nothing away.
fn outside(text: &str, found: Vec<Finding>, hidden: &[Range<usize>]) -> Vec<Finding> {
    let mut parts = Vec::new();
    for (range, kind) in found {
        let first = hidden.partition_point(|placeholder| placeholder.end <= range.start);
        let mut start = range.start;
        for placeholder in hidden[first..].iter().take_while(|placeholder| placeholder.start < range.end) {
            parts.push((start..placeholder.start.max(start), kind));
            start = placeholder.end.min(range.end);
        }
        parts.push((start..range.end, kind));
    }
    parts.retain(|(range, _)| text[range.clone()].contains(char::is_alphanumeric));
    parts
}

/// Where `part`, a slice of `text`, lies in it.
fn range_of(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// The first `bytes` or so, to keep the work for one candidate bounded.
fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// No key is longer.
const MAX_KEY_BYTES: usize = 64;

fn is_key_byte(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(byte)
}

/// The key or word with which the text ends, if need be without the `="` or the like after it.
fn last_key(text: &str) -> &str {
    let is_link = |byte: &u8| b" =:\"'\\/[(#<>".contains(byte);
    let end = text.len() - text.bytes().rev().take(r#"\": \""#.len()).take_while(is_link).count();
    let length = text[..end].bytes().rev().take(MAX_KEY_BYTES).take_while(is_key_byte).count();
    &text[end - length..end]
}
