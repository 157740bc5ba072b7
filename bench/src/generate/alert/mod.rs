//! Picks an alert among those that would have fired, and writes it as Alertmanager's webhook.

mod on_metrics;
mod on_requests;
mod promql;

use std::collections::BTreeMap;

use reqwest::Url;
use serde_json::json;

use super::{Scenario, random::Random, simulation::History};

#[derive(Clone, Copy)]
enum Measure {
    Errors,
    Latency,
    Unstated,
}

struct Rule {
    name: &'static str,
    labels: Vec<(&'static str, String)>,
    summary: String,
    /// PromQL.
    expression: Option<String>,
}

/// `None` if nobody would have been paged. In a healthy case any rule may fire, falsely.
pub fn fire(scenario: &Scenario, history: &History, random: &mut Random) -> Option<String> {
    let mut rules = on_requests::rules(scenario, history, random)?;
    let on_metrics = on_metrics::rules(scenario, history);
    rules.extend(
        random.choose(on_metrics).map(|rule| (if scenario.faults.is_empty() { 3.0 } else { 5.0 }, rule)),
    );
    let choices: Vec<_> = rules.iter().map(|(weight, rule)| (*weight, rule)).collect();
    (!choices.is_empty()).then(|| webhook(random.weighted(&choices), scenario, random))
}

fn webhook(rule: &Rule, scenario: &Scenario, random: &mut Random) -> String {
    let Scenario { setup, timeline, .. } = scenario;
    let mut labels: BTreeMap<_, _> = rule.labels.iter().map(|(key, value)| (*key, value.as_str())).collect();
    labels.extend([("alertname", rule.name), ("severity", random.pick(&["critical", "warning", "page"]))]);
    labels.extend(setup.environment.filter(|_| random.chance(0.5)).map(|environment| ("env", environment)));
    let link = rule.expression.as_deref().and_then(|expression| {
        Url::parse_with_params("http://prometheus:9090/graph", [("g0.expr", expression), ("g0.tab", "1")])
            .ok()
    });
    let annotations = json!({ "summary": rule.summary });
    let webhook = json!({
        "version": "4",
        "receiver": "on-call",
        "status": "firing",
        "groupKey": format!("{{}}:{{alertname=\"{}\"}}", rule.name),
        "groupLabels": { "alertname": rule.name },
        "commonLabels": labels,
        "commonAnnotations": annotations,
        "externalURL": "http://alertmanager:9093",
        "truncatedAlerts": 0,
        "alerts": [{
            "status": "firing",
            "labels": labels,
            "annotations": annotations,
            "startsAt": timeline.timestamp(timeline.fired),
            "endsAt": "0001-01-01T00:00:00Z",
            "generatorURL": link.map(String::from).unwrap_or_default(),
            "fingerprint": format!("{:016x}", random.bits()),
        }],
    });
    format!("{webhook:#}")
}
