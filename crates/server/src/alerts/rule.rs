//! What an alert's links tell about its rule: how far back it looked, and at what.

use std::sync::LazyLock;

use inquest_core::Alert;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use regex::Regex;
use serde_json::Value;
use url::form_urlencoded;

/// SigNoz judges data that ended two minutes earlier, floored to the minute.
const SIGNOZ_LAG: SignedDuration = SignedDuration::from_mins(3);
/// Several times the size of a multi-window burn-rate rule. A longer query is left out: half of one means nothing.
const MAX_EXPRESSION_BYTES: usize = 16 << 10;

/// The rule's query. Prometheus, Thanos, Mimir and vmalert link to a graph of it; vmalert and Loki can also
/// link to Grafana's Explore page.
pub fn query(generator_url: &str) -> Option<String> {
    let explored = || {
        let state = parameter(generator_url, "left").or_else(|| parameter(generator_url, "panes"))?;
        first_expr(&serde_json::from_str(&state).ok()?).map(str::to_owned)
    };
    parameter(generator_url, "g0.expr").or_else(explored).filter(|query| !query.trim().is_empty())
}

/// Each version of Grafana nests the queries in its own way.
fn first_expr(state: &Value) -> Option<&str> {
    match state {
        Value::Object(fields) => {
            fields.get("expr").and_then(Value::as_str).or_else(|| fields.values().find_map(first_expr))
        }
        Value::Array(items) => items.iter().find_map(first_expr),
        _ => None,
    }
}

/// Whether the query is PromQL of a size to keep. Some LogQL parses as PromQL, and would match other data.
pub fn is_expression(query: &str) -> bool {
    static STRING: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`"#).expect("a valid pattern")
    });
    // A pipe, or a selector that names no metric.
    static OVER_LOGS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\||\(\s*\{\s*\w").expect("a valid pattern"));
    // A saved case holds a bare range in place of a rule that is not PromQL.
    query.len() <= MAX_EXPRESSION_BYTES
        && !query.starts_with('[')
        && (query.contains("__name__") || !OVER_LOGS.is_match(&STRING.replace_all(query, "''")))
}

/// The longest range in a query, such as `[5m]` or `[1h:30s]`.
pub fn longest_range(query: &str) -> Option<SignedDuration> {
    let ranges = query.split('[').skip(1).filter_map(|rest| {
        let range: Span = rest.split([']', ':']).next()?.trim().parse().ok()?;
        range.to_duration(SpanRelativeTo::days_are_24_hours()).ok()
    });
    ranges.filter(SignedDuration::is_positive).max()
}

/// Takes the rule's window from SigNoz's explorer link, and the service and scope that its filter fixes:
/// a rule that is not grouped by them has no such labels.
pub fn apply_signoz_link(alert: &mut Alert) {
    let links = [("related_traces", 1_000_000_000), ("related_logs", 1_000)];
    let found = links.into_iter().find_map(|(key, ticks)| Some((alert.annotations.get(key)?, ticks)));
    let Some((link, ticks_a_second)) = found else { return };

    // The range slides with each repeat, so only its length says something about the first firing.
    let second = |name| Some(parameter(link, name)?.parse::<i64>().ok()? / ticks_a_second);
    let length = second("endTime").zip(second("startTime")).map(|(end, start)| end - start);
    if let Some(length) = length.filter(|length| *length > 0) {
        alert.lookback = Some(SignedDuration::from_secs(length) + SIGNOZ_LAG);
    }

    for (key, value) in signoz_filter(link).map(|filter| fixed_by(&filter)).unwrap_or_default() {
        alert.labels.entry(key).or_insert(value);
    }
}

fn signoz_filter(link: &str) -> Option<String> {
    // The parameter is encoded twice.
    let encoded = parameter(link, "compositeQuery")?;
    let (json, _) = form_urlencoded::parse(encoded.as_bytes()).next()?;
    let query: Value = serde_json::from_str(&json).ok()?;
    Some(query.pointer("/builder/queryData/0/filter/expression")?.as_str()?.to_owned())
}

/// The values that every record matching the filter must have.
fn fixed_by(filter: &str) -> Vec<(String, String)> {
    static EQUALITY: LazyLock<Regex> = LazyLock::new(|| {
        let keys = r"service\.name|deployment\.environment(?:\.name)?|k8s\.(?:cluster|namespace)\.name";
        Regex::new(&format!(r"(?:^|[ (])(?:resource\.)?({keys}) *= *'([^'\\]+)'")).expect("a valid pattern")
    });
    let mut words = filter.split([' ', '\n', '(', ')']);
    if words.any(|word| word.eq_ignore_ascii_case("or") || word.eq_ignore_ascii_case("not")) {
        return Vec::new();
    }
    EQUALITY.captures_iter(filter).map(|found| (found[1].to_owned(), found[2].to_owned())).collect()
}

/// A ruler with no external URL sends a relative link, and vmui keeps its parameters after a `#`.
fn parameter(link: &str, name: &str) -> Option<String> {
    let mut pairs =
        link.split_once('?')?.1.split("#/?").flat_map(|part| form_urlencoded::parse(part.as_bytes()));
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
