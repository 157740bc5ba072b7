//! Sensitive keys inside text: `password=…`, `"cvv": 123`, `\"token\":\"…\"`, `Cookie: …`.

use std::ops::Range;

use crate::{EMAIL, Finding, Kind, PASSWORD, PHONE, keys};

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
        || [
            "true",
            "false",
            "null",
            "nil",
            "none",
            "undefined",
            "redacted",
            "filtered",
            "%s",
            "yes",
            "bearer",
            "basic",
        ]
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
    // An address is known by its shape, and `email:8080` is a service and its port.
    let kind = keys::kind(key).filter(|kind| *kind != EMAIL)?;

    let after = text[separator.end..].trim_start_matches(' ');
    let is_header = ["authorization", "cookie"].iter().any(|name| key.to_ascii_lowercase().ends_with(name));
    let is_bare_colon = &text[separator] == ":" && key_end.len() == before.len();
    if is_bare_colon && is_prose(kind, after, is_header) {
        return None;
    }
    let value = value(after, kind, is_header);
    if is_blank(&after[value.clone()]) {
        return None;
    }
    let start = text.len() - after.len();
    Some((start + value.start..start + value.end, kind))
}

/// Where the value at the start of `text` lies.
fn value(text: &str, kind: Kind, is_header: bool) -> Range<usize> {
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
        return start..end.map_or(text.len(), |end| start + end - escapes);
    }
    if inside.starts_with('{') {
        return 0..0;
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
    start..start + bare.len()
}

/// Whether `KEY: REST` is a sentence, as in `refreshing token: deadline exceeded`, or a host and its port.
fn is_prose(kind: Kind, rest: &str, is_header: bool) -> bool {
    let first = rest.split([' ', ':', '/', ',', '\n']).next().unwrap_or_default().trim_end_matches('.');
    // In a header, a capital begins the name of a scheme.
    let mut letters = first.bytes().enumerate();
    let is_word = first.len() < 16
        && letters.all(|(at, letter)| {
            letter.is_ascii_lowercase() || at == 0 && !is_header && letter.is_ascii_uppercase()
        });
    match kind {
        Kind::Secret(_) if kind != PASSWORD => !first.is_empty() && is_word || first.parse::<u16>().is_ok(),
        Kind::Secret(_) | Kind::Personal(_) => {
            ERROR_WORDS.iter().any(|word| word.eq_ignore_ascii_case(first))
        }
    }
}
