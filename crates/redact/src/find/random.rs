//! Long random strings, which could be secrets of a kind that nothing else knows.

use std::ops::Range;

use super::{Finding, head, last_key};
use crate::{
    RANDOM, keys,
    words::{self, MIN_TOKEN},
};

/// Shorter hexadecimal strings are span ids, addresses and the ids of cloud resources.
const MIN_HEX: usize = 20;
/// The lengths of a MongoDB id, a trace id and a commit hash.
const ID_HEX: [usize; 3] = [24, TRACE_ID_HEX, 40];
/// Fewer letters than this could be a word by chance.
const MIN_WORD: usize = 4;
const TRACE_ID_HEX: usize = 32;
/// With both cases and digits, less than [`MIN_TOKEN`] is enough to be no name.
const MIN_MIXED: usize = 12;
const ULID_LENGTH: usize = 26;

/// Letters, digits, and what Base64 and the formats of tokens put between them.
static IN_TOKEN: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0u8);
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_');
        byte += 1;
    }
    table
};

pub fn find(text: &str, found: &mut Vec<Finding>) {
    let bytes = text.as_bytes();
    let is_outside = |byte: &u8| !IN_TOKEN[usize::from(*byte)];
    let mut at = 0;
    while let Some(window) = bytes.get(at..at + MIN_MIXED) {
        // Looking from the end skips most of the bytes in a sentence.
        if let Some(gap) = window.iter().rposition(is_outside) {
            at += gap + 1;
            continue;
        }
        let end = bytes[at..].iter().position(is_outside).map_or(bytes.len(), |length| at + length);
        // The rest of an escape is not the start of what follows it.
        let start = at
            + match bytes[at.saturating_sub(1)..] {
                [b'%', b'2' | b'3', ..] => 2,
                [b'\\', b'n' | b'r' | b't', ..] => 1,
                _ => 0,
            };
        if !words::is_uuid(&text[start..end]) {
            within(text, start..end, found);
        }
        at = end;
    }
}

/// A token in one case is one run of letters and digits. One in both cases may be several, with no word among them.
fn within(text: &str, joined: Range<usize>, found: &mut Vec<Finding>) {
    let is_base64 = text[joined.clone()].contains('+') || text[joined.end..].starts_with("==");
    if is_base64 && let Some(whole) = judge(text, joined.clone()) {
        return found.push(whole);
    }
    let mut mixed: Option<Range<usize>> = None;
    let mut start = joined.start;
    for run in text[joined].split(|next: char| !next.is_ascii_alphanumeric()) {
        let range = start..start + run.len();
        start = range.end + 1;
        let has_both_cases = run.bytes().skip(1).any(|byte| byte.is_ascii_uppercase())
            && run.bytes().any(|byte| byte.is_ascii_lowercase());
        let is_short = run.len() < MIN_WORD;
        let is_odd = || is_short || words::is_random(run);
        let joins = if mixed.is_some() {
            is_short || !words::is_hex(run) && is_odd()
        } else {
            has_both_cases && is_odd()
        };
        if joins {
            mixed = Some(mixed.map_or(range.start, |mixed| mixed.start)..range.end);
            continue;
        }
        found.extend(mixed.take().and_then(|mixed| judge(text, mixed)));
        found.extend(judge(text, range));
    }
    found.extend(mixed.and_then(|mixed| judge(text, mixed)));
}

fn judge(text: &str, range: Range<usize>) -> Option<Finding> {
    let token = &text[range.clone()];
    if token.len() < MIN_MIXED || token.len() < MIN_TOKEN && !words::has_both_cases_and_digits(token) {
        return None;
    }
    let digits = token.strip_prefix("0x").unwrap_or(token);
    let is_suspect = if words::is_hex(digits) {
        // Many API keys look just like a trace id, but a trace id in a field says what it is.
        let is_id = ID_HEX.contains(&digits.len())
            && !(digits.len() == TRACE_ID_HEX && is_field_value(&text[..range.start]));
        digits.len() >= MIN_HEX && !is_id && digits.contains(char::is_alphabetic)
    } else {
        words::is_random(token) && !is_ulid(token) && !is_host(token, &text[range.end..])
    };
    let padding = head(&text[range.end..], "==".len()).bytes().take_while(|byte| *byte == b'=').count();
    (is_suspect && !keys::names_an_id(last_key(&text[..range.start])))
        .then_some((range.start..range.end + padding, RANDOM))
}

/// Whether an assignment, a header's name or an option comes just before.
fn is_field_value(before: &str) -> bool {
    let key = last_key(before);
    let is_assigned = before.trim_end_matches(['"', '\'', '\\']).ends_with('=');
    let is_json = before.ends_with('"') && before.trim_end_matches(['"', '\\', ' ']).ends_with(':');
    let is_header = before.ends_with(": ") && key.contains('-');
    is_assigned || is_json || is_header || before.ends_with(' ') && key.starts_with('-')
}

/// It begins with the time, which will start with `01` until the year 2039.
fn is_ulid(token: &str) -> bool {
    token.len() == ULID_LENGTH && token.starts_with("01") && !token.contains(char::is_lowercase)
}

/// The first label of a name such as `q7x0k2m9w4z8r1v5.cdn.example`.
fn is_host(token: &str, after: &str) -> bool {
    const MAX_HOST_BYTES: usize = 253;
    let rest =
        head(after, MAX_HOST_BYTES).split(|next| !matches!(next, 'a'..='z' | '0'..='9' | '-' | '.')).next();
    !token.contains(char::is_uppercase)
        && rest.is_some_and(|rest| rest.trim_end_matches('.').matches('.').count() >= 2)
}
