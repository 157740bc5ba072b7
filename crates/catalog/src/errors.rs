//! What an error message says went wrong, and whose fault that is.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::{
    Catalog,
    text::{Patterns, words},
};

/// Later text is mostly a stack trace.
const READ_BYTES: usize = 1000;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ErrorClass {
    /// Such as `credentials`.
    pub class: String,
    /// Whether a call that fails so is the fault of whoever made it.
    #[serde(default)]
    pub callers_fault: bool,
    /// Whether it is the fault of the machine on which it happens.
    #[serde(default)]
    pub hosts_fault: bool,
    /// Whether the other end could not be reached at all.
    #[serde(default)]
    pub unreachable: bool,
    /// Matched against the message's words, joined by `_`.
    phrases: Patterns,
    /// For each detail, the words that come just before it in a message.
    #[serde(default)]
    details: BTreeMap<String, Vec<String>>,
}

impl ErrorClass {
    /// The details that a message gives, such as the table in `permission denied for table orders`.
    pub fn details<'m>(&self, message: &'m str) -> impl Iterator<Item = (&str, &'m str)> {
        self.details.iter().filter_map(move |(detail, openings)| {
            let rest = openings.iter().find_map(|opening| message.split_once(opening.as_str()))?.1;
            let word = rest.split_whitespace().next()?.trim_matches(|end: char| !end.is_alphanumeric());
            let value = word.split(['"', '\'']).next().filter(|value| !value.is_empty())?;
            Some((detail.as_str(), value))
        })
    }
}

impl Catalog {
    pub fn error_class(&self, message: &str) -> Option<&ErrorClass> {
        let text = format!("_{}_", words(&message[..message.floor_char_boundary(READ_BYTES)]).join("_"));
        self.errors.iter().find(|class| class.phrases.fit(&text))
    }
}
