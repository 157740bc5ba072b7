//! Values that give themselves away by their shape, under any key or none.

use std::{ops::Range, sync::OnceLock};

use regex::bytes::Regex;

use super::Finding;
use crate::{
    ACCOUNT, CARD, CARD_CODE, EMAIL, KEY, Kind, NATIONAL_ID, PASSWORD, PHONE, TOKEN, pattern, words,
};

pub struct Shape {
    kind: Kind,
    /// A fragment of every match. Most text has none, and then `pattern` is never even compiled.
    pub hint: &'static str,
    /// Its first group is the value.
    pattern: &'static str,
    confirm: fn(&str, Range<usize>) -> bool,
    compiled: OnceLock<Regex>,
}

const fn shape(kind: Kind, hint: &'static str, pattern: &'static str) -> Shape {
    checked(kind, hint, pattern, |_, _| true)
}

const fn checked(
    kind: Kind,
    hint: &'static str,
    pattern: &'static str,
    confirm: fn(&str, Range<usize>) -> bool,
) -> Shape {
    Shape { kind, hint, pattern, confirm, compiled: OnceLock::new() }
}

/// Where two start at the same place, the earlier names the kind.
pub static SHAPES: [Shape; 14] = [
    shape(
        Kind::Secret("private_key"),
        "PRIVATE KEY",
        r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$))",
    ),
    // Addresses with no scheme: Go's MySQL driver, `user:password@host:port`, and Oracle's.
    checked(
        PASSWORD,
        "@",
        r#"(?:^|[\s"'=(])[\w.-]+:([^\s/"][^\s"]*)@(?:(?:tcp|unix)\(|[\w.-]+:\d)"#,
        is_filled,
    ),
    checked(
        PASSWORD,
        "@",
        r"(?:oracle:\w+:|(?:sqlplus|expdp|impdp|rman) (?:-\w+ |target )*)\w+/(\S+)@",
        is_filled,
    ),
    shape(
        Kind::Secret("password_hash"),
        r"\$(?:2[aby]|[156y]|argon2i?d?)\$",
        r"(\$(?:2[aby]|[156y]|argon2i?d?)\$[\w./$=,+]{20,})",
    ),
    shape(TOKEN, r"\d:AA", r"(\d{6,}:AA[\w-]{30,})"),
    shape(TOKEN, "eyJ", r"(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w.-]*[\w-]|eyJ[\w-]{8,}\.eyJ[\w-]{8,})"),
    checked(
        TOKEN,
        "(?i:bearer|basic)[ %+]",
        r"(?i)(?:bearer|basic)(?: +|%20|\+)([\w~+/.-]{7,}[\w~+/-]=*)",
        |text, range| {
            let value = &text[range];
            let has_words_only = value.split(['-', '_', '.', '/']).all(words::is_word);
            !words::is_failure_code(value) && (value.len() >= 20 || !has_words_only)
        },
    ),
    shape(
        KEY,
        r"A[KS]IA|AIza|ya29\.|gh[pousr]_|github_pat_|gl(?:pat-|sa_|c_)|xox|xapp-|[sr]k_|sk-|whsec_|SG\.|npm_|hf_|hooks\.slack",
        concat!(
            r"(?:\b|\\[nrt]|%[0-9A-F]{2}|_)(",
            r"A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w-]{20,}|github_pat_\w{20,}|gl(?:pat-|sa_|c_)[\w-]{20,}",
            r"|(?:gh[pousr]|npm|hf|whsec)_[A-Za-z0-9]{20,}|(?:xox[a-z]|xapp)-[\w-]{10,}|[sr]k_(?:live|test)_\w{10,}",
            r"|sk-(?:(?:proj|ant|svcacct)-[\w-]{20,}|[A-Za-z0-9]{20,})|SG\.[\w-]{16,}\.[\w-]{16,}",
            r"|hooks\.slack\.com/services/[\w/]+)"
        ),
    ),
    checked(
        EMAIL,
        r"@|%40|\\u0040",
        r"(?:\\u00[0-9a-fA-F]{2}|\\[nrt]|%[23][0-9A-F])?((?:[\w.+\x80-\xff-]|%2B)+(?:@|%40|\\u0040)(?:[A-Za-z0-9\x80-\xff-]+\.)+[A-Za-z]{2,})",
        is_email,
    ),
    checked(
        CARD,
        r"\d{13}|\d{4}[ .+-]\d{4,6}[ .+-]\d{4}",
        r"(?:%2\d|\\u00\d\d)?(\d{13,}|[2-6]\d{3}[ .+-](?:\d{6}[ .+-]\d{4,5}|\d{4}[ .+-]\d{4}[ .+-]\d{2,4}))",
        is_card_in_text,
    ),
    shape(CARD_CODE, "(?i:cv[vc])", r"(?i)\bcv[vc]2? (?:is )?(\d{3,4})\b"),
    checked(
        ACCOUNT,
        r"[A-Z]{2}\d\d ?[A-Z0-9]{4} ?\d{4}",
        r"\b([A-Z]{2}\d\d(?: ?[A-Z0-9]{4}){3,7}(?: ?\d{1,3})?)\b",
        is_iban,
    ),
    shape(NATIONAL_ID, r"\d{3}-\d\d-\d{4}", r"(?:^|[^\w-])(\d{3}-\d\d-\d{4})(?:$|[^\w-])"),
    shape(PHONE, r"\+\d|\(\d{3}\) ", r#"(?:^|[\s"'=:(])(\+[1-9](?:[ -]?\d){9,14}|\(\d{3}\) \d{3}-\d{4})\b"#),
];

impl Shape {
    pub fn find(&self, text: &str, found: &mut Vec<Finding>) {
        let pattern = self.compiled.get_or_init(|| pattern(self.pattern));
        let values = pattern.captures_iter(text.as_bytes()).filter_map(|groups| Some(groups.get(1)?.range()));
        found.extend(
            values.filter(|range| (self.confirm)(text, range.clone())).map(|range| (range, self.kind)),
        );
    }
}

/// Not the user and host of a URL or of Git, nor a unit of systemd.
fn is_email(text: &str, range: Range<usize>) -> bool {
    let (before, address) = (&text[..range.start], &text[range]);
    !before.ends_with("://") && !address.starts_with("git@") && !address.ends_with(".service")
}

fn is_filled(text: &str, range: Range<usize>) -> bool {
    !words::is_blank(&text[range])
}

/// Not the fraction of a decimal, nor a few digits in the middle of a hexadecimal id.
fn is_card_in_text(text: &str, range: Range<usize>) -> bool {
    const ID_MARGIN: usize = 5;
    let (before, after) = (&text.as_bytes()[..range.start], &text.as_bytes()[range.end..]);
    let is_fraction = matches!(before, [.., digit, b'.'] if digit.is_ascii_digit());
    let hex_around = before.iter().rev().take(ID_MARGIN).take_while(|byte| byte.is_ascii_hexdigit()).count()
        + after.iter().take(ID_MARGIN).take_while(|byte| byte.is_ascii_hexdigit()).count();
    let is_escaped = before.len() >= 6 && before[before.len() - 6..].starts_with(b"\\u");
    !is_fraction && (hex_around < ID_MARGIN || is_escaped) && is_card(&text[range])
}

/// An issuer's first digit, a card's length, and Luhn's check (ISO/IEC 7812). Unix times begin with 1.
pub fn is_card(text: &str) -> bool {
    let digits: Vec<u32> = text.chars().filter_map(|character| character.to_digit(10)).collect();
    let doubled =
        |(place, digit): (usize, &u32)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { *digit };
    matches!((digits.first(), digits.len()), (Some(4), 13) | (Some(3), 14 | 15) | (Some(2..=6), 16 | 19))
        && digits.iter().rev().enumerate().map(doubled).sum::<u32>() % 10 == 0
}

/// The check of ISO 13616: with its first four characters moved to the end, it leaves 1 when divided by 97.
fn is_iban(text: &str, range: Range<usize>) -> bool {
    let (head, tail) = text[range].split_at(4);
    let values = tail.chars().chain(head.chars()).filter_map(|character| character.to_digit(36));
    values.fold(0, |rest, value| (rest * if value < 10 { 10 } else { 100 } + value) % 97) == 1
}
