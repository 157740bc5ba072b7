//! A log's level as OTLP's severity number, from wherever the sender put it.

use serde::Deserialize;
use serde_json::Value;

pub const ERROR: u8 = 17;

/// The level names of the common logging libraries, as the log data model's appendix maps them.
pub const LEVELS: &[(u8, &[&str])] = &[
    (1, &["trace", "finest", "verbose"]),
    (5, &["debug", "fine", "finer", "config"]),
    (9, &["info", "information", "informational", "notice"]),
    (13, &["warn", "warning"]),
    (ERROR, &["error", "err", "severe"]),
    (21, &["fatal", "critical", "crit", "alert", "emerg", "emergency", "panic", "dpanic"]),
];
/// Forms seen only in the text of a line: those of .NET, zerolog, Serilog and PostgreSQL.
const SHORT_FORMS: &[(&str, &str)] = &[
    ("fail", "error"),
    ("dbug", "debug"),
    ("dbg", "debug"),
    ("inf", "info"),
    ("wrn", "warn"),
    ("ftl", "fatal"),
    ("log", "info"),
];
/// A line's time, thread and logger take no more words than this.
const HEADER_WORDS: usize = 8;

pub fn of_name(level: &str) -> Option<u8> {
    let level = level.trim().trim_end_matches(char::is_numeric);
    let found = LEVELS.iter().find(|(_, names)| names.iter().any(|name| name.eq_ignore_ascii_case(level)));
    found.map(|(number, _)| *number)
}

/// The level that a line gives itself, in JSON, klog, logfmt or a header. A word in its message is not one.
pub fn in_body(body: &str) -> Option<u8> {
    let line = body.trim_start();
    if line.starts_with('{') {
        return in_json(line);
    }
    in_klog(line).or_else(|| in_header(line))
}

fn in_json(line: &str) -> Option<u8> {
    #[derive(Deserialize)]
    struct Line {
        #[serde(alias = "Level", alias = "lvl", alias = "@l")]
        level: Option<Value>,
        severity: Option<Value>,
        #[serde(rename = "log.level", alias = "levelname", alias = "level_name", alias = "LogLevel")]
        name: Option<Value>,
    }
    let Line { level, severity, name } = serde_json::from_str(line).ok()?;
    let named = [&name, &level, &severity].into_iter().find_map(|value| of_word(value.as_ref()?.as_str()?));
    // Pino and Bunyan count from 10 for trace to 60 for fatal.
    let numbered = || {
        LEVELS.get(usize::try_from(level?.as_u64()? / 10).ok()?.checked_sub(1)?).map(|(number, _)| *number)
    };
    named.or_else(numbered)
}

/// `E0102 15:04:05…`
fn in_klog(line: &str) -> Option<u8> {
    let [letter, date @ .., b' '] = line.as_bytes().first_chunk::<6>()? else { return None };
    let name = ["INFO", "WARN", "ERROR", "FATAL"].into_iter().find(|name| name.as_bytes()[0] == *letter)?;
    of_name(name).filter(|_| date.iter().all(u8::is_ascii_digit))
}

fn in_header(line: &str) -> Option<u8> {
    for (position, word) in line.split_ascii_whitespace().take(HEADER_WORDS).enumerate() {
        if let Some(("level" | "lvl" | "severity", level)) = word.split_once('=') {
            return of_word(level.trim_matches('"'));
        }
        let inner = word.trim_start_matches(['[', '<', '|']);
        let (letters, rest) =
            inner.split_at(inner.find(|its: char| !its.is_ascii_alphabetic()).unwrap_or(inner.len()));
        let is_capitals = letters.bytes().all(|letter| letter.is_ascii_uppercase());
        let is_marked = is_capitals || rest.starts_with(']') || position == 0 && rest.starts_with(':');
        if is_marked
            && !rest.starts_with(['_', '-', '=', '.'])
            && let Some(number) = of_word(letters)
        {
            return Some(number);
        }
        // A plain word starts the message, unless it is as short as a month or a day.
        let is_date = letters.len() == "Jan".len() && letters.starts_with(char::is_uppercase);
        if letters == word && !is_capitals && !is_date || word.starts_with("msg=") {
            return None;
        }
    }
    None
}

fn of_word(word: &str) -> Option<u8> {
    of_name(
        SHORT_FORMS.iter().find(|(short, _)| short.eq_ignore_ascii_case(word)).map_or(word, |(_, name)| name),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_is_read_from_a_lines_header_and_never_from_its_message() {
        for (body, expected) in [
            (r#"{"msg": "error", "level": 30}"#, Some(9)),
            (r#"{"level": 50}"#, Some(17)),
            (r#"{"level": 400, "level_name": "ERROR"}"#, Some(17)),
            (r#"{"severity": "warning"}"#, Some(13)),
            (r#"{"user": {"level": "error"}}"#, None),
            (r#"ts=2026-01-02T03:04:05Z caller=db.go:9 level=error msg="no""#, Some(17)),
            ("E0102 03:04:05.000001 1 pool.go:7] no", Some(17)),
            ("2026-01-02 03:04:05 UTC [81] FATAL:  too many clients", Some(21)),
            ("2026-01-02 03:04:05 UTC [81] LOG:  ERROR", Some(9)),
            ("2026/01/02 03:04:05 [error] 7#7: connect() failed", Some(17)),
            ("Jan 2 03:04:05 [main] WARN slow", Some(13)),
            ("ERROR:root:no", Some(17)),
            ("fail: Shop.Cart[0]", Some(17)),
            ("03:04:05 INFO retried after ERROR", Some(9)),
            ("retried after ERROR", None),
            ("GET /error 200", None),
            ("ERROR_COUNT=0", None),
            ("é", None),
        ] {
            assert_eq!(in_body(body), expected, "{body}");
        }
    }
}
