//! Between the fields of a stored series and the labels that Prometheus would give it.

use std::collections::BTreeSet;

use inquest_core::field;
use promql_parser::parser::Expr;

use super::{Labels, names::underscored, syntax};

/// Prometheus puts this before a series' own label where the scrape has a label of the same name.
const EXPORTED: &str = "exported_";
const INSTANCE: &str = "resource.service.instance.id";

/// Where OpenTelemetry keeps what Prometheus has in a label.
const RESOURCE_FIELDS: &[(&str, &str)] = &[
    ("job", field::SERVICE),
    ("service", field::SERVICE),
    ("service_name", field::SERVICE),
    ("instance", INSTANCE),
    ("namespace", "resource.k8s.namespace.name"),
    ("pod", "resource.k8s.pod.name"),
    ("container", "resource.k8s.container.name"),
    ("node", "resource.k8s.node.name"),
    ("deployment", "resource.k8s.deployment.name"),
    ("statefulset", "resource.k8s.statefulset.name"),
    ("daemonset", "resource.k8s.daemonset.name"),
    ("host_name", "resource.host.name"),
    ("container_name", "resource.container.name"),
];

/// An alert's labels as its rule spells them: SigNoz sends `host.name` for a rule's `host_name`.
pub fn respelled(expr: &Expr, alert: &Labels) -> Labels {
    let in_rule = mentioned(expr, &Labels::new());
    let spelling = |label: &String| if in_rule.contains(label) { label.clone() } else { underscored(label) };
    alert.iter().map(|(label, value)| (spelling(label), value.clone())).collect()
}

/// Every label that a rule or its alert mentions.
pub fn mentioned(expr: &Expr, alert: &Labels) -> BTreeSet<String> {
    let mut names: BTreeSet<String> = alert.keys().cloned().collect();
    for node in syntax::nodes(expr) {
        let modifier = match node {
            Expr::Aggregate(aggregate) => aggregate.modifier.as_ref(),
            Expr::Binary(binary) => binary.modifier.as_ref().and_then(|modifier| modifier.matching.as_ref()),
            _ => None,
        };
        names.extend(modifier.into_iter().flat_map(|modifier| modifier.labels().labels.iter().cloned()));
        let matchers = syntax::selector(node).into_iter().flat_map(syntax::label_matchers);
        names.extend(matchers.map(|matcher| matcher.name.clone()));
    }
    names
}

/// The series' attributes, `job` and `instance`, and whichever other `mentioned` labels its fields can give.
pub fn translate(fields: &Labels, mentioned: &BTreeSet<String>) -> Labels {
    let mut labels = Labels::new();
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_empty()) {
        let key = name.split_once('.').map_or(name.as_str(), |(_, key)| key);
        let spelling = if mentioned.contains(key) { key.to_owned() } else { underscored(key) };
        // Without an instance id, it takes the rest of the resource to tell instances apart.
        let is_kept = name.starts_with(field::ATTRIBUTE)
            || name.starts_with(field::RESOURCE)
                && (mentioned.contains(&spelling) || !fields.contains_key(INSTANCE));
        if is_kept {
            labels.entry(spelling).or_insert_with(|| value.clone());
        }
    }
    for (label, name) in RESOURCE_FIELDS {
        let is_wanted = ["job", "instance"].contains(label)
            || mentioned.contains(*label)
            || mentioned.contains(&format!("{EXPORTED}{label}"));
        if let Some(value) = fields.get(*name).filter(|_| is_wanted) {
            labels.entry((*label).to_owned()).or_insert_with(|| value.clone());
        }
    }
    for exported in mentioned {
        if !labels.contains_key(exported)
            && let Some(value) = exported.strip_prefix(EXPORTED).and_then(|own| labels.remove(own))
        {
            labels.insert(exported.clone(), value);
        }
    }
    labels
}

/// The series' own label that `label` stands for. Nothing where the scrape gave it and pushed that aside.
pub fn own_name<'a>(label: &'a str, mentioned: &BTreeSet<String>) -> Option<&'a str> {
    let is_the_scrapes = mentioned.contains(&format!("{EXPORTED}{label}"));
    (!is_the_scrapes).then(|| label.strip_prefix(EXPORTED).unwrap_or(label))
}

pub fn resource_field(label: &str) -> Option<&'static str> {
    let spelled =
        |name: &str| name.strip_prefix(field::RESOURCE).is_some_and(|key| underscored(key) == label);
    RESOURCE_FIELDS.iter().find(|(its, name)| *its == label || spelled(name)).map(|(_, name)| *name)
}

/// Whether the label names the scrape, which two collectors of the same series often name differently.
pub fn names_the_scrape(label: &str) -> bool {
    ["job", "service"].contains(&label)
}

/// Whether the value in a rule or an alert means the stored one.
pub fn is_same(label: &str, value: &str, stored: &str) -> bool {
    let host = |address: &str| address.rsplit_once(':').map(|(host, _)| host.to_owned());
    value == stored
        || match label.strip_prefix(EXPORTED).unwrap_or(label) {
            // OTLP's `job` is `namespace/service`.
            "job" => value.rsplit_once('/').is_some_and(|(_, service)| service == stored),
            "instance" => host(value).as_deref() == Some(stored) || host(stored).as_deref() == Some(value),
            _ => false,
        }
}

/// The labels on which a series and an alert agree, and those on which they differ.
pub fn compare<'a>(series: &Labels, alert: &'a Labels) -> (Vec<&'a str>, Vec<&'a str>) {
    let shared = alert.keys().map(String::as_str).filter(|label| series.contains_key(*label));
    shared.partition(|label| is_same(label, &alert[*label], &series[*label]))
}
