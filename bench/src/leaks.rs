//! Looks for card numbers, e-mail addresses and a known secret in a report. It shares nothing with the
//! product's redaction, so that one mistake cannot be in both.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use serde_json::Value;

static EMAIL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[\w.+-]+@[\w-]+(\.[\w-]+)*\.[A-Za-z]{2,}\.?(?:$|[^\w.-])"));
static CARD: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?:^|[^\w.-])([2-6]\d{3}(?:[ -]?\d{4}){3}|3[47]\d\d[ -]?\d{6}[ -]?\d{5})(?:$|[^\w-])")
});
/// Random ids can look like card numbers.
const ID_KEYS: [&str; 3] = ["id", "parent", "span"];

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// The kinds of thing that leaked.
pub fn find(report: &Value, secret: Option<&str>) -> BTreeSet<&'static str> {
    let mut found = BTreeSet::new();
    let mut values = vec![report];
    while let Some(value) = values.pop() {
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            Value::Array(items) => {
                values.extend(items);
                continue;
            }
            Value::Object(fields) => {
                values.extend(
                    fields.iter().filter(|(key, _)| !ID_KEYS.contains(&key.as_str())).map(|(_, v)| v),
                );
                fields.keys().map(String::as_str).collect::<Vec<_>>().join("\n")
            }
            Value::Null | Value::Bool(_) => continue,
        };
        let kinds = [
            ("e-mail address", EMAIL.is_match(&text)),
            ("card number", CARD.captures_iter(&text).any(|card| passes_luhn(&card[1]))),
            ("secret", secret.is_some_and(|secret| text.contains(secret))),
        ];
        found.extend(kinds.into_iter().filter_map(|(kind, leaked)| leaked.then_some(kind)));
    }
    found
}

fn passes_luhn(number: &str) -> bool {
    let digits = number.chars().rev().filter_map(|digit| digit.to_digit(10));
    let weighted = digits.zip([1, 2].into_iter().cycle()).map(|(digit, weight)| digit * weight);
    weighted.map(|product| product / 10 + product % 10).sum::<u32>().is_multiple_of(10)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn finds_what_must_not_be_published_and_nothing_else() {
        for (report, expected) in [
            (json!({ "claims": [{ "text": "card 4242-4242-4242-4242." }] }), vec!["card number"]),
            (json!([["attribute.card", 4242424242424242_u64]]), vec!["card number"]),
            (json!({ "labels": { "ann@example.com": 1 } }), vec!["e-mail address"]),
            (json!("Mail ann@mail.example.com. Or not"), vec!["e-mail address"]),
            (json!("orders@db.eu-west.example.com_Database"), vec![]),
            (json!("password=hunter22"), vec!["secret"]),
            (json!(["4242424242424241", "0.4242424242424242", "react@18.2.0", "[personal:card:ab]"]), vec![]),
        ] {
            assert_eq!(Vec::from_iter(find(&report, Some("hunter22"))), expected, "{report}");
        }
    }
}
