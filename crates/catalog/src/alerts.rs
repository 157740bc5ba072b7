//! What an alert is about.

use std::{collections::BTreeMap, sync::LazyLock};

use inquest_core::{Alert, Entity};
use regex::Regex;
use serde::Deserialize;

use crate::{
    Catalog, Labels,
    text::{Patterns, words},
};

/// What an alert's own words say is wrong.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Concern {
    Errors,
    /// Requests that the service refuses: HTTP's 4xx.
    ClientErrors,
    ErrorLogs,
    Latency,
    /// There are fewer requests than there should be.
    Traffic,
    Backlog,
    Resource,
    Restarts,
    Expiry,
    Overdue,
    Secret,
    MissingData,
    #[default]
    Unknown,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    /// Of each list, one must be a word of the text.
    words: Vec<Patterns>,
    concern: Concern,
}

impl Catalog {
    /// Fills in the alert's entities and scope.
    pub fn identify(&self, alert: &mut Alert) {
        alert.entities = self.alerted(&alert.labels, alert.expression.as_deref());
        alert.scope = self.scope(&Labels::of_alert(&alert.labels));
    }

    /// The entities that an alert's labels name, most specific first.
    pub fn alerted(&self, labels: &BTreeMap<String, String>, expression: Option<&str>) -> Vec<Entity> {
        let labels = Labels::of_alert(labels);
        match expression.and_then(first_metric).map(|name| self.metric(name)) {
            Some(metric) if metric.is_exported() || metric.is_of_scrape => metric.entities(&labels),
            _ => self.reported_by_job(&labels),
        }
    }

    /// From the first of `texts` that says anything.
    pub fn concern<'t>(&self, texts: impl IntoIterator<Item = &'t str>) -> Concern {
        let concern = |text| {
            let words = words(text);
            self.alerts.iter().find(|entry| entry.words.iter().all(|wanted| wanted.fit_any(&words)))
        };
        texts.into_iter().find_map(concern).map_or(Concern::Unknown, |entry| entry.concern)
    }
}

/// The first metric in a PromQL expression. Later ones only qualify it.
fn first_metric(expression: &str) -> Option<&str> {
    // Matchers, strings, groupings and functions come first, so that the names in them are passed over.
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let grouping = r"(?:\w+\s+)?(?i:by|without|on|ignoring|group_left|group_right)\s*\([^)]*\)";
        Regex::new(&format!(
            r#"(?-u:\b){grouping}|\{{[^}}]*\}}|"[^"]*"|\w+\s*\(|\d[\w.]*|([a-zA-Z_:][\w:]*)"#
        ))
        .expect("the pattern is tested")
    });
    TOKEN.captures_iter(expression).find_map(|token| token.get(1)).map(|name| name.as_str())
}
