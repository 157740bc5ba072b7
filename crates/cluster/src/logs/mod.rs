//! What containers' logs say went wrong.

/// Declares a pattern that matches in any letter case.
macro_rules! pattern {
    ($name:ident, $pattern:expr) => {
        static $name: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new(&format!("(?i-u){}", $pattern)).expect("the pattern is fixed")
        });
    };
}

mod class;
mod crash;
mod listening;

use std::collections::BTreeMap;

use inquest_catalog::Catalog;
use jiff::Timestamp;
use regex::Regex;

pub use self::{
    class::{Class, class, is_about_database},
    crash::first_error,
    listening::{gets_other_protocol, listeners},
};

/// Only a line with one of these words, in any letter case, can be an error.
pub const ERROR_WORDS: &str = "error|exception|fatal|panic|emerg|fail|refused|denied|cannot|can't|could not|unable|timed out|in use|too many|not found|not set|no such host|insufficient";
/// Of different messages from one workload. Classing a message takes a while.
const MAX_COMPLAINTS: usize = 40;
const MAX_READ_BYTES: usize = 2000;

#[derive(Debug, Clone, Default)]
pub struct LogLine {
    pub time: Option<Timestamp>,
    /// Whichever of these the source knows.
    pub service: String,
    pub namespace: String,
    pub pod: String,
    pub container: String,
    pub text: String,
}

/// One error message, however often it was logged.
#[derive(Debug, Clone)]
pub struct Complaint {
    pub text: String,
    pub class: Class,
    pub count: usize,
    pub last: Option<Timestamp>,
}

pattern!(ERROR, ERROR_WORDS);
pattern!(ROUTINE, r"\b(info|debug|trace|notice|note|warn|warning)\b");
pattern!(
    FATAL,
    r"\b(fatal|panic|emerg|critical|traceback|unhandled|uncaught)\b|application run failed|exception in thread \x22main"
);
pattern!(
    UNRESOLVED_NAME,
    r"(?:lookup|unknownhostexception:|enotfound|eai_again|failed for|to resolve|resolve host:|host name|in upstream) ['\x22\\]*([a-z][\w.-]*[a-z0-9])|([a-z][\w.-]+) could not be resolved"
);

/// The different errors among a workload's lines, latest first.
pub fn complaints(lines: &[&LogLine], catalog: &Catalog) -> Vec<Complaint> {
    let mut found: Vec<Complaint> = Vec::new();
    let mut places: BTreeMap<String, usize> = BTreeMap::new();
    for line in lines.iter().rev().filter(|line| is_candidate(&line.text)) {
        let text = message(&line.text);
        let shape = text
            .split_whitespace()
            .map(|word| word.replace(|its: char| its.is_ascii_hexdigit(), ""))
            .collect();
        match places.get(&shape) {
            Some(place) => found[*place].count += 1,
            None if found.len() < MAX_COMPLAINTS => {
                places.insert(shape, found.len());
                found.push(Complaint::of(line, catalog));
            }
            None => {}
        }
    }
    found
}

fn is_candidate(text: &str) -> bool {
    let is_frame = text.trim_start().starts_with("at ") || text.trim_start().starts_with("File \"");
    !is_frame && ERROR.is_match(text)
}

/// Whether the line's level, which comes before its message, is below error.
fn is_routine(text: &str) -> bool {
    let start = |pattern: &Regex| pattern.find(text).map(|found| found.start());
    start(&ROUTINE)
        .is_some_and(|level| [start(&ERROR), start(&FATAL)].iter().flatten().all(|error| level < *error))
}

/// A line of JSON becomes its message and its error.
fn message(line: &str) -> String {
    let fields =
        line.starts_with('{').then(|| serde_json::from_str::<serde_json::Value>(line).ok()).flatten();
    let parts =
        ["message", "msg", "error", "err", "exception"].map(|key| fields.as_ref()?.get(key)?.as_str());
    let text = Vec::from_iter(parts.into_iter().flatten()).join(": ");
    let text = if text.is_empty() { line.trim() } else { &text };
    text[..text.floor_char_boundary(MAX_READ_BYTES)].to_owned()
}

impl Complaint {
    pub fn of(line: &LogLine, catalog: &Catalog) -> Self {
        let text = message(&line.text);
        Self { class: class(&text, catalog), text, count: 1, last: line.time }
    }

    pub fn is_about_reaching(&self) -> bool {
        matches!(self.class, Class::Dns | Class::Unreachable)
    }

    /// Every word that could be a host, and the first label of each.
    pub fn hosts(&self) -> impl Iterator<Item = &str> {
        let words = self.text.split(|its: char| !its.is_ascii_alphanumeric() && !"._-".contains(its));
        let words = words.map(|word| word.trim_matches('.')).filter(|word| !word.is_empty());
        words.flat_map(|word| [Some(word), word.split_once('.').map(|(first, _)| first)]).flatten()
    }

    /// The name that could not be resolved, in the words of the common resolvers.
    pub fn unresolved(&self) -> Option<&str> {
        let found = UNRESOLVED_NAME.captures(&self.text).filter(|_| self.class == Class::Dns)?;
        found.iter().skip(1).flatten().next().map(|name| name.as_str().trim_end_matches('.'))
    }

    /// The port that follows this host.
    pub fn port_of(&self, host: &str) -> Option<u16> {
        let (_, rest) = self.text.split_once(&format!("{host}:"))?;
        rest.split(|its: char| !its.is_ascii_digit()).next()?.parse().ok()
    }

    pub fn names(&self, host: &str) -> bool {
        self.hosts().any(|word| word == host)
    }
}
