//! What an alert's links tell about its rule: how far back it looked, and at what.

use std::sync::LazyLock;

use inquest_core::Alert;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use regex::Regex;
use url::{Url, form_urlencoded};

/// SigNoz judges data that ended two minutes earlier, floored to the minute.
const SIGNOZ_LAG: SignedDuration = SignedDuration::from_mins(3);

/// A bare range is no expression: a saved case holds one in place of a rule that is not PromQL.
pub fn prometheus_expression(generator_url: &str) -> Option<String> {
    parameter(generator_url, "g0.expr").filter(|expression| !expression.starts_with('['))
}

/// The longest range, such as `[5m]` or `[1h:30s]`, in the expression that Prometheus puts in its link.
pub fn prometheus_range(generator_url: &str) -> Option<SignedDuration> {
    let expression = parameter(generator_url, "g0.expr")?;
    let ranges = expression.split('[').skip(1).filter_map(|rest| {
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
    alert.lookback =
        length.filter(|length| *length > 0).map(|length| SignedDuration::from_secs(length) + SIGNOZ_LAG);

    for (key, value) in signoz_filter(link).map(|filter| fixed_by(&filter)).unwrap_or_default() {
        alert.labels.entry(key).or_insert(value);
    }
}

fn signoz_filter(link: &str) -> Option<String> {
    // The parameter is encoded twice.
    let encoded = parameter(link, "compositeQuery")?;
    let (json, _) = form_urlencoded::parse(encoded.as_bytes()).next()?;
    let query: serde_json::Value = serde_json::from_str(&json).ok()?;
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

fn parameter(link: &str, name: &str) -> Option<String> {
    let url = Url::parse(link).ok()?;
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}
