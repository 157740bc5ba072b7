//! Values that give themselves away by their shape, under any key or none.

use std::{
    ops::Range,
    sync::{LazyLock, OnceLock},
};

use regex::bytes::{Regex, RegexBuilder};

use crate::{ACCOUNT, CARD, CARD_CODE, EMAIL, Finding, KEY, Kind, NATIONAL_ID, PASSWORD, PHONE, TOKEN};

struct Shape {
    kind: Kind,
    /// A fragment of every match. Most text has none, and then `pattern` is never even compiled.
    hint: &'static str,
    /// Its first group is the value. It begins and ends beside ASCII, so always between characters.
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
static SHAPES: [Shape; 14] = [
    shape(
        Kind::Secret("private_key"),
        "PRIVATE KEY",
        r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$))",
    ),
    shape(PASSWORD, "@", r#":(?:\\?/){2}[^\s:/@"']*:([^\s/"']+)@"#),
    // Go's MySQL driver writes its address without a scheme.
    shape(PASSWORD, "@", r"\w:([^\s:]+)@(?:tcp|unix)\("),
    checked(
        PASSWORD,
        r"(?i:--(?:pass|token|secret|api)|identified by|password ')",
        r#"(?i)(?:--(?:password|token|secret|api-key)(?: |",\s?")|identified by '|password ')([^\s'"-][^\s'"]*)"#,
        is_filled,
    ),
    // An environment variable in a Kubernetes manifest, as JSON or YAML.
    checked(
        KEY,
        r#"value\\?"?:"#,
        r#"(?i)name\\?"?: ?\\?"?\w*(?:password|secret|token|api_key|access_key)\\?"?,?\s*\\?"?value\\?"?: ?\\?["']?([^\n"'\\]+)"#,
        is_filled,
    ),
    shape(TOKEN, "eyJ", r"(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w.-]*[\w-]|eyJ[\w-]{8,}\.eyJ[\w-]{8,})"),
    checked(
        TOKEN,
        "(?i:bearer|basic)[ %+]",
        r"(?i)(?:bearer|basic)(?: +|%20|\+)([\w~+/.-]{7,}[\w~+/-]=*)",
        |text, range| {
            range.len() >= 20
                || text[range].chars().skip(1).any(|next| next.is_ascii_digit() || next.is_ascii_uppercase())
        },
    ),
    shape(
        KEY,
        r"A[KS]IA|AIza|ya29\.|gh[pousr]_|github_pat_|gl(?:pat-|sa_|c_)|xox|xapp-|[sr]k_|sk-|whsec_|SG\.|npm_|hf_|hooks\.slack",
        concat!(
            r"(?:\b|\\[nrt]|%[0-9A-F]{2}|_)(",
            r"A[KS]IA[A-Z0-9]{16}|AIza[\w-]{30,}|ya29\.[\w-]{20,}|github_pat_\w{20,}|gl(?:pat-|sa_|c_)[\w-]{20,}",
            r"|(?:gh[pousr]|npm|hf|whsec)_[A-Za-z0-9]{24,}|(?:xox[a-z]|xapp)-[\w-]{10,}|[sr]k_(?:live|test)_\w{10,}",
            r"|sk-(?:(?:proj|ant|svcacct)-[\w-]{20,}|[A-Za-z0-9]{20,})|SG\.[\w-]{16,}\.[\w-]{16,}",
            r"|hooks\.slack\.com/services/[\w/]+)"
        ),
    ),
    shape(
        EMAIL,
        r"@|%40|\\u0040",
        r"(?:\\u00[0-9a-fA-F]{2}|\\[nrt]|%[23][0-9A-F])?((?:[\w.+\x80-\xff-]|%2B)+(?:@|%40|\\u0040)(?:[A-Za-z0-9\x80-\xff-]+\.)+[A-Za-z]{2,})",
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

static HINTS: LazyLock<regex::bytes::RegexSet> = LazyLock::new(|| {
    regex::bytes::RegexSetBuilder::new(SHAPES.iter().map(|shape| shape.hint))
        .unicode(false)
        .build()
        .expect("the patterns are fixed")
});

pub fn find(text: &str) -> Vec<Finding> {
    let mut found = Vec::new();
    if !HINTS.is_match(text.as_bytes()) {
        return found;
    }
    for index in HINTS.matches(text.as_bytes()) {
        let shape = &SHAPES[index];
        let pattern = shape.compiled.get_or_init(|| {
            RegexBuilder::new(shape.pattern).unicode(false).build().expect("the pattern is fixed")
        });
        let values = pattern.captures_iter(text.as_bytes()).filter_map(|groups| Some(groups.get(1)?.range()));
        found.extend(
            values.filter(|range| (shape.confirm)(text, range.clone())).map(|range| (range, shape.kind)),
        );
    }
    found
}

fn is_filled(text: &str, range: Range<usize>) -> bool {
    !crate::assignments::is_blank(&text[range])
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
