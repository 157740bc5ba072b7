//! Conditions, measures and variants as the short phrases that models and playbooks use.

use inquest_core::{Cell, Condition, Measure, Test, field};
use serde::Serialize;

/// Where a value that looks like a number, such as version `2`, is text all the same.
const TEXT_FIELDS: &[&str] = &[
    field::RESOURCE,
    field::SERVICE,
    field::NAME,
    field::BODY,
    field::MESSAGE,
    field::TRACE_ID,
    field::SPAN_ID,
];

/// Such as `service = cart`, `duration_ms >= 500`, `body contains timeout` or `attribute.tenant exists`.
pub fn condition(phrase: &str) -> Result<Condition, String> {
    let malformed = || format!("`{phrase}` is not FIELD OP VALUE, with OP one of = != >= < contains exists");
    let phrase = phrase.trim();
    let (name, rest) =
        phrase.split_at(phrase.find([' ', '=', '!', '<', '>']).filter(|at| *at > 0).ok_or_else(malformed)?);
    let operators = ["==", "=", "!=", ">=", "<=", ">", "<", "contains ", "exists"];
    let split = operators
        .iter()
        .find_map(|operator| Some((*operator, rest.trim_start().strip_prefix(operator)?.trim())));
    let (operator, written) = split
        .filter(|(operator, value)| value.is_empty() == (*operator == "exists"))
        .ok_or_else(malformed)?;

    let quoted = ['"', '\'', '`'].iter().find_map(|quote| written.strip_prefix(*quote)?.strip_suffix(*quote));
    let text = quoted.unwrap_or(written);
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
    let bound = || number.ok_or_else(|| format!("`{phrase}` compares with `{text}`, which is not a number"));
    let value = match (text.parse::<bool>(), number) {
        _ if quoted.is_some() || TEXT_FIELDS.iter().any(|prefix| name.starts_with(prefix)) => {
            Cell::from(text)
        }
        (Ok(truth), _) => truth.into(),
        (_, Some(number)) => number.into(),
        _ => text.into(),
    };
    let test = match operator {
        "=" | "==" => Test::Is(value),
        "!=" => Test::IsNot(value),
        ">=" => Test::AtLeast(bound()?),
        ">" => Test::AtLeast(bound()?.next_up()),
        "<" => Test::Below(bound()?),
        "<=" => Test::Below(bound()?.next_up()),
        "exists" => Test::Exists,
        _ => Test::Contains(text.to_owned()),
    };
    Ok(Condition::new(name, test))
}

/// Such as `count` or `p95(duration_ms)`.
pub fn measure(phrase: &str) -> Result<Measure, String> {
    let (name, of) =
        phrase.split_once('(').map_or((phrase, ""), |(name, of)| (name, of.trim_end_matches([')', ' '])));
    let name = name.trim().to_lowercase();
    let value = if of.is_empty() || of == "*" { name.into() } else { serde_json::json!({ name: of.trim() }) };
    serde_json::from_value(value).map_err(|_| {
        format!("`{phrase}` is not count, errors, or one of p50 p95 p99 avg max sum distinct with a field, as in p95(duration_ms)")
    })
}

/// A variant as the report's JSON spells it.
pub fn name(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conditions_take_the_type_that_their_field_has() {
        for (phrase, name, test) in [
            ("service=cart", "service", Test::Is("cart".into())),
            ("error = true", "error", Test::Is(true.into())),
            ("attribute.status != 200", "attribute.status", Test::IsNot(200.0.into())),
            ("attribute.id = '200'", "attribute.id", Test::Is("200".into())),
            ("resource.service.version = 1.10", "resource.service.version", Test::Is("1.10".into())),
            ("body contains a = b", "body", Test::Contains("a = b".into())),
            (" duration_ms >= 5e2 ", "duration_ms", Test::AtLeast(500.0)),
            ("attribute.tenant exists", "attribute.tenant", Test::Exists),
        ] {
            assert_eq!(condition(phrase), Ok(Condition::new(name, test)));
        }
        for phrase in ["", "cart", "= 1", "service =", "service like x", "duration_ms < soon", "x < NaN"] {
            assert!(condition(phrase).is_err(), "{phrase}");
        }
    }

    #[test]
    fn measures_read_as_their_columns_are_named() {
        assert_eq!(measure("P95(duration_ms)"), Ok(Measure::P95("duration_ms".into())));
        assert_eq!(measure("count(*)"), Ok(Measure::Count));
        assert!(measure("p95").is_err() && measure("drop(table)").is_err());
    }
}
