//! Selectors of labels, written as kubectl writes them.

use std::fmt;

use super::{Labels, Node};

parts! {
    pub struct Selector {
        pub match_labels: Labels,
        pub match_expressions: Vec<Requirement>,
        /// Only for nodes, and only `metadata.name`.
        pub match_fields: Vec<Requirement>,
    }

    pub struct Requirement {
        pub key: String,
        pub operator: String,
        pub values: Vec<String>,
    }

    /// Any one term is enough.
    pub struct NodeSelector {
        pub node_selector_terms: Vec<Selector>,
    }
}

pub fn has_labels(labels: &Labels, wanted: &Labels) -> bool {
    wanted.iter().all(|(key, value)| labels.get(key) == Some(value))
}

/// Such as `app=cart,tier=web`.
pub fn pairs<'a>(labels: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    Vec::from_iter(labels.into_iter().map(|(key, value)| format!("{key}={value}"))).join(",")
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        has_labels(labels, &self.match_labels)
            && self.match_expressions.iter().all(|its| its.allows(labels.get(&its.key)))
    }
}

impl NodeSelector {
    pub fn matches(&self, node: &Node) -> bool {
        let has_name =
            |term: &Selector| term.match_fields.iter().all(|field| field.allows(Some(&node.metadata.name)));
        self.node_selector_terms.iter().any(|term| term.matches(node.labels()) && has_name(term))
    }
}

impl Requirement {
    fn allows(&self, value: Option<&String>) -> bool {
        let is_listed = value.is_some_and(|value| self.values.contains(value));
        let numbers = || Some((value?.parse::<i64>().ok()?, self.values.first()?.parse::<i64>().ok()?));
        match self.operator.as_str() {
            "In" => is_listed,
            "NotIn" => !is_listed,
            "Exists" => value.is_some(),
            "DoesNotExist" => value.is_none(),
            "Gt" => numbers().is_some_and(|(value, bound)| value > bound),
            "Lt" => numbers().is_some_and(|(value, bound)| value < bound),
            _ => false,
        }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let written = |Requirement { key, operator, values }: &Requirement| match &values[..] {
            [] => format!("{key} {operator}"),
            values => format!("{key} {operator} ({})", values.join(",")),
        };
        let labels = (!self.match_labels.is_empty()).then(|| pairs(&self.match_labels));
        let requirements = self.match_expressions.iter().chain(&self.match_fields).map(written);
        out.write_str(&Vec::from_iter(labels.into_iter().chain(requirements)).join(", "))
    }
}

impl fmt::Display for NodeSelector {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&Vec::from_iter(self.node_selector_terms.iter().map(Selector::to_string)).join(" or "))
    }
}
