//! Sensitive keys inside text: `password=…`, `"cvv": 123`, `\"token\":\"…\"`, `Cookie: …`.

use std::ops::Range;

use crate::{EMAIL, Finding, Kind, PASSWORD, PHONE, TOKEN, keys};

const MAX_KEY_BYTES: usize = 64;

/// Error chains read `checking password: connection refused`; these begin the next link, not a password.
const ERROR_WORDS: &[&str] = &[
    "bad",
    "cannot",
    "connection",
    "context",
    "could",
    "error",
    "expired",
    "failed",
    "incorrect",
    "invalid",
    "mismatch",
    "missing",
    "must",
    "no",
    "not",
    "required",
    "timeout",
    "too",
    "unable",
    "wrong",
];

pub fn find(text: &str) -> Vec<Finding> {
    let mut found: Vec<Finding> = Vec::new();
    for at in memchr::memchr3_iter(b'=', b':', b'%', text.as_bytes()) {
        if found.last().is_some_and(|(range, _)| at < range.end) {
            continue;
        }
        let rest = &text[at..];
        let separators = ["=>", "==", "=", ":", "%3D", "%3d", "%3A"];
        if let Some(separator) = separators.iter().find(|separator| rest.starts_with(**separator)) {
            found.extend(assignment(text, at..at + separator.len()));
        }
    }
    found
}

/// Whether a value says that there is none, or was hidden before it reached us.
pub fn is_blank(value: &str) -> bool {
    let word = value.trim_matches(['[', ']', '<', '>']).to_ascii_lowercase();
    let is_parameter = word.strip_prefix('$').is_some_and(|number| number.parse::<u8>().is_ok());
    is_parameter
        || word.chars().all(|character| matches!(character, '*' | '?' | 'x' | '-' | ' '))
        || ["true", "false", "null", "nil", "none", "undefined", "redacted", "filtered", "%s", "yes"]
            .contains(&word.as_str())
}

fn assignment(text: &str, separator: Range<usize>) -> Option<Finding> {
    let before = &text[..separator.start];
    let key_end = before.strip_suffix("%22").unwrap_or(before).trim_end_matches([' ', '"', '\'', '\\', ']']);
    let is_key = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    let key_length = key_end.bytes().rev().take(MAX_KEY_BYTES).take_while(is_key).count();
    let key = &key_end[key_end.len() - key_length..];
    // Times of day are most of the colons in a log.
    if key.len() < 3 || !key.bytes().any(|byte| byte.is_ascii_alphabetic()) {
        return None;
    }
    let kind = keys::kind(key)?;

    let after = text[separator.end..].trim_start_matches(' ');
    let is_header = ["authorization", "cookie"].iter().any(|name| key.to_ascii_lowercase().ends_with(name));
    let (value, is_quoted) = value(after, kind, is_header);
    let found = &after[value.clone()];
    let is_colon = &text[separator] == ":" && key_end.len() == before.len();
    if is_blank(found) || !can_be(kind, found) || is_colon && !is_quoted && is_prose(kind, found) {
        return None;
    }
    let start = text.len() - after.len();
    Some((start + value.start..start + value.end, kind))
}

/// Where the value at the start of `text` lies, and whether it is in quotes.
fn value(text: &str, kind: Kind, is_header: bool) -> (Range<usize>, bool) {
    let inside = text.strip_prefix('[').unwrap_or(text);
    let unescaped = inside.trim_start_matches('\\');
    if let Some(quote) = ["\"", "'", "%22"].iter().find(|quote| unescaped.starts_with(**quote)) {
        let escapes = inside.len() - unescaped.len();
        let start = text.len() - unescaped.len() + quote.len();
        let quoted = &text[start..];
        // Each level of escaping doubles the backslashes, so a quote within the value has more than its end.
        let end = quoted.match_indices(quote).map(|(at, _)| at).find(|at| {
            let backslashes = at - quoted[..*at].trim_end_matches('\\').len();
            backslashes % (2 * escapes + 2) == escapes
        });
        return (start..end.map_or(text.len(), |end| start + end - escapes), true);
    }
    if inside.starts_with('{') {
        return (0..0, false);
    }
    let has_spaces = is_header || kind == PHONE || kind == Kind::Personal("address");
    let ends = |character: char| match character {
        ' ' => !has_spaces,
        ';' => !is_header,
        ',' | ')' | ']' | '}' => kind != PASSWORD,
        '"' | '\'' | '\\' | '&' | '\n' | '\r' | '\t' => true,
        letter => kind == PHONE && letter.is_alphabetic(),
    };
    let bare = inside.split(ends).next().unwrap_or_default().trim_end_matches([' ', ',', ')', ']', '}']);
    let start = text.len() - inside.len();
    (start..start + bare.len(), false)
}

/// `email:8080` is a service and its port, and a bare `Bearer` is all that is left of a hidden header.
fn can_be(kind: Kind, value: &str) -> bool {
    match kind {
        EMAIL => value.contains('@'),
        TOKEN => !["bearer", "basic"].contains(&value.to_ascii_lowercase().as_str()),
        _ => true,
    }
}

/// Whether `KEY: VALUE` is a sentence, as in `refreshing token: deadline exceeded`, or a host and its port.
fn is_prose(kind: Kind, value: &str) -> bool {
    let first = value.split(' ').next().unwrap_or_default().trim_end_matches([':', '.']);
    let is_word = first.chars().skip(1).all(|letter| letter.is_ascii_lowercase()) && first.len() < 16;
    match kind {
        Kind::Secret(_) if kind != PASSWORD => is_word || first.parse::<u16>().is_ok(),
        Kind::Secret(_) | Kind::Personal(_) => ERROR_WORDS.contains(&first.to_ascii_lowercase().as_str()),
    }
}
