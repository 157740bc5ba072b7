//! The rule behind one of SigNoz's alerts, which its webhook names but does not hold.

use std::sync::LazyLock;

use inquest_core::Subject;
use jiff::SignedDuration;
use regex::Regex;
use serde_json::{Value, json};

use super::{RULE, RULE_LABEL, reply::Envelope};
use crate::{AlertRule, client::Caller, promql::underscored};

/// A rule judges data that ends two minutes before it runs, and runs once a minute.
const LAG: SignedDuration = SignedDuration::from_mins(3);
/// The builder's step, in seconds, where a rule sets none.
const DEFAULT_STEP: u64 = 60;
/// SigNoz's spellings of each comparison, and then PromQL's.
const OPERATORS: &[(&[&str], &str)] = &[
    (&["1", "above", ">"], ">"),
    (&["2", "below", "<"], "<"),
    (&["3", "equal", "eq", "="], "=="),
    (&["4", "not_equal", "not_eq", "!="], "!="),
    (&["5", "above_or_equal", "above_or_eq", ">="], ">="),
    (&["6", "below_or_equal", "below_or_eq", "<="], "<="),
];
/// These compare a sum over the rule's window, where the others compare the series' own values.
const IN_TOTAL: &[&str] = &["4", "in_total", "sum"];

pub async fn read(caller: Caller<'_>, subject: &Subject) -> Option<AlertRule> {
    let is_id = |id: &&String| id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    let id = subject.labels.get(RULE_LABEL).filter(is_id)?;
    let rule = caller.json::<Envelope<Value>>(RULE, json!({"id": id})).await.ok()?.open().ok()?;
    let window = rule["evaluation"]["spec"]["evalWindow"].as_str().or(rule["evalWindow"].as_str());
    let is_threshold = rule["ruleType"] != "anomaly_rule" && !subject.labels.contains_key("nodata");
    Some(AlertRule {
        lookback: window.and_then(|window| window.parse::<SignedDuration>().ok()?.checked_add(LAG)),
        expression: expression(&rule["condition"], subject.labels.get("threshold.name"))
            .filter(|_| is_threshold),
    })
}

/// A rule on one metric query, as PromQL. Nothing where any part of it would be lost.
fn expression(condition: &Value, threshold_name: Option<&String>) -> Option<String> {
    let composite = &condition["compositeQuery"];
    let queries = composite["queries"].as_array()?;
    let query = queries
        .iter()
        .find(|query| queries.len() == 1 || query["spec"]["name"] == condition["selectedQueryName"])?;
    let watched = match query["type"].as_str()? {
        "promql" => query["spec"]["query"].as_str()?.to_owned(),
        "builder_query" => built(&query["spec"])?,
        _ => return None,
    };

    // Older rules have their one threshold in the condition itself.
    let threshold = match condition["thresholds"]["spec"].as_array() {
        Some(all) => all
            .iter()
            .find(|its| all.len() == 1 || its["name"].as_str() == threshold_name.map(String::as_str))?,
        None => condition,
    };
    let is_converted = is_set(&threshold["targetUnit"])
        && is_set(&composite["unit"])
        && threshold["targetUnit"] != composite["unit"];
    if is_converted || IN_TOTAL.contains(&threshold["matchType"].as_str()?) {
        return None;
    }
    let spelled = threshold["op"].as_str()?;
    let (_, operator) = OPERATORS.iter().find(|(spellings, _)| spellings.contains(&spelled))?;
    Some(format!("({watched}) {operator} {}", threshold["target"].as_f64()?))
}

fn built(spec: &Value) -> Option<String> {
    let [aggregation] = &spec["aggregations"].as_array()?[..] else { return None };
    if is_set(&spec["functions"]) || is_set(&spec["having"]["expression"]) {
        return None;
    }
    let matchers = matchers(spec["filter"]["expression"].as_str().unwrap_or_default())?;
    let selector = format!("{}{{{matchers}}}", underscored(aggregation["metricName"].as_str()?));
    let range = format!(
        "{selector}[{}s]",
        spec["stepInterval"].as_u64().filter(|step| *step > 0).unwrap_or(DEFAULT_STEP)
    );
    let keys =
        spec["groupBy"].as_array().into_iter().flatten().map(|key| key["name"].as_str().map(underscored));
    let mut labels = keys.collect::<Option<Vec<_>>>()?;

    let space = aggregation["spaceAggregation"].as_str()?;
    if let Some(percent) = space.strip_prefix('p').and_then(|digits| digits.parse::<u8>().ok()) {
        labels.push("le".to_owned());
        let quantile = f64::from(percent) / 100.0;
        return Some(format!(
            "histogram_quantile({quantile}, sum by ({}) (rate({range})))",
            labels.join(", ")
        ));
    }
    let series = match aggregation["timeAggregation"].as_str()? {
        "latest" => selector,
        time @ ("rate" | "increase") => format!("{time}({range})"),
        time @ ("avg" | "min" | "max") => format!("{time}_over_time({range})"),
        _ => return None,
    };
    ["sum", "avg", "min", "max", "count"]
        .contains(&space)
        .then(|| format!("{space} by ({}) ({series})", labels.join(", ")))
}

/// Reads a filter such as `a = 'x' AND b != 'y'`, and no other kind.
fn matchers(filter: &str) -> Option<String> {
    static TERM: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^(?:resource\.|attribute\.)?([\w.]+)\s*(!?=)\s*'([^'\\]*)'\s*(?:(?i:and)\s+|$)")
            .expect("a valid pattern")
    });
    let (mut rest, mut matchers) = (filter.trim(), Vec::new());
    while !rest.is_empty() {
        let term = TERM.captures(rest)?;
        matchers.push(format!("{}{}{}", underscored(&term[1]), &term[2], json!(&term[3])));
        rest = &rest[term[0].len()..];
    }
    Some(matchers.join(", "))
}

fn is_set(value: &Value) -> bool {
    value.as_str().is_some_and(|text| !text.is_empty())
        || value.as_array().is_some_and(|items| !items.is_empty())
}
