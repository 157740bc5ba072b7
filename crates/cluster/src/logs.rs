//! What containers' logs say went wrong.

use std::{collections::BTreeMap, sync::LazyLock};

use inquest_catalog::Catalog;
use jiff::Timestamp;
use regex::Regex;

/// Only a line with one of these words, in any letter case, can be an error.
pub const ERROR_WORDS: &str = "error|exception|fatal|panic|emerg|fail|refused|denied|cannot|can't|could not|unable|timed out|in use|too many|not found|not set|no such host";
/// Of different messages from one workload. Classing a message takes a while.
const MAX_COMPLAINTS: usize = 40;
/// A fatal line that only says `giving up` refers to an error this close before it.
const LINES_BEFORE_FATAL: usize = 5;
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

/// What kind of error a line reports. Those that tell most come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    PortInUse,
    Credentials,
    Connections,
    ReadOnly,
    ReadOnlyFiles,
    Disk,
    Memory,
    Permission,
    Configuration,
    Dns,
    Unreachable,
    Other,
}

/// One error message, however often it was logged.
#[derive(Debug, Clone)]
pub struct Complaint {
    pub text: String,
    pub class: Class,
    pub count: usize,
    pub last: Option<Timestamp>,
}

macro_rules! pattern {
    ($name:ident, $pattern:expr) => {
        static $name: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&format!("(?i-u){}", $pattern)).expect("the pattern is fixed"));
    };
}
pattern!(ERROR, ERROR_WORDS);
pattern!(ROUTINE, r"\b(info|debug|trace|notice|note|warn|warning)\b");
pattern!(
    FATAL,
    r"\b(fatal|panic|emerg|critical|traceback|unhandled|uncaught)\b|application run failed|exception in thread \x22main"
);
pattern!(SEVERE, r"(^|[\s\[:=(.\x22])(error|err|severe)([\s\]:,\x22]|$)|[a-z](error|exception)\b");
pattern!(GIVING_UP, r"giving up|exiting|shutting down|aborting|failed to start|startup failed");
pattern!(
    CONFIGURATION,
    r"could not resolve placeholder|(variable|env|setting|property|config\w*)\b(?u:.){0,60}\b(not set|missing|required|not defined|not found)|missing (required )?(env|config|setting)|keyerror: '[A-Z_]+'"
);
pattern!(
    UNRESOLVED,
    r"host not found|dns resolution failed|could not be resolved|server misbehaving|bad address"
);
pattern!(
    UNREACHABLE,
    r"communications link failure|could not create connection|code = unavailable|service unavailable|bad gateway|no (instances|servers) available|not have available server|failed to connect"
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
                found.push(Complaint { class: class(&text, catalog), text, count: 1, last: line.time });
            }
            None => {}
        }
    }
    found
}

/// The first real error of a run that crashed. Warnings, and errors that the run survived, are passed over.
pub fn first_error(lines: &[&LogLine], catalog: &Catalog) -> Option<Complaint> {
    let read = |line: &LogLine| {
        let text = message(&line.text);
        Complaint { class: class(&text, catalog), text, count: 1, last: line.time }
    };
    let most_telling = |lines: &[&LogLine]| {
        let errors = lines.iter().rev().filter(|line| is_candidate(&line.text) && !is_routine(&line.text));
        let errors: Vec<_> = errors.take(MAX_COMPLAINTS).map(|line| read(line)).collect();
        errors.into_iter().rev().filter(|error| error.class != Class::Other).min_by_key(|error| error.class)
    };
    let is_severe =
        |line: &&&LogLine| SEVERE.is_match(&line.text) && is_candidate(&line.text) && !is_routine(&line.text);
    let Some(fatal) = lines.iter().position(|line| FATAL.is_match(&line.text) && !is_routine(&line.text))
    else {
        return most_telling(lines).or_else(|| lines.iter().find(is_severe).map(|line| read(line)));
    };
    let before = &lines[fatal.saturating_sub(LINES_BEFORE_FATAL)..fatal];
    most_telling(&lines[fatal..])
        .or_else(|| most_telling(before).filter(|_| GIVING_UP.is_match(&lines[fatal].text)))
        .or_else(|| {
            // Python's and Java's stack traces end with the error that began it.
            let is_cause = |line: &&&LogLine| {
                line.text.starts_with("Caused by")
                    || lines[fatal].text.starts_with("Traceback") && is_severe(line)
            };
            Some(read(lines[fatal..].iter().rfind(is_cause).unwrap_or(&lines[fatal])))
        })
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

/// The catalog's class, and a few that matter only to how a container starts.
pub fn class(text: &str, catalog: &Catalog) -> Class {
    let lower = text.to_lowercase();
    let has = |phrases: &[&str]| phrases.iter().any(|phrase| lower.contains(phrase));
    if has(&["already in use", "eaddrinuse", "address in use", "bindexception"]) {
        return Class::PortInUse;
    }
    if has(&["read-only file system"]) {
        return Class::ReadOnlyFiles;
    }
    match catalog.error_class(text).map(|known| (known.class.as_str(), known.unreachable)) {
        Some(("credentials", _)) => Class::Credentials,
        Some(("connections", _)) => Class::Connections,
        Some(("read-only", _)) => Class::ReadOnly,
        Some(("disk", _)) => Class::Disk,
        Some(("memory", _)) => Class::Memory,
        Some(("permission", _)) => Class::Permission,
        Some(("DNS", _)) => Class::Dns,
        _ if UNRESOLVED.is_match(text) => Class::Dns,
        Some(("timeout" | "reset", _) | (_, true)) => Class::Unreachable,
        _ if UNREACHABLE.is_match(text) => Class::Unreachable,
        _ if CONFIGURATION.is_match(text) => Class::Configuration,
        _ => Class::Other,
    }
}

impl Complaint {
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
