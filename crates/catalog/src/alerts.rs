//! What an alert is about.

use std::collections::BTreeMap;

use inquest_core::{Alert, Entity};
use serde::Deserialize;

use crate::{
    Catalog, Labels,
    text::{Patterns, normal, words},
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
        let exporter =
            expression.into_iter().flat_map(metric_names).find_map(|name| self.exporter_by_metric(&name));
        self.reported(exporter.or_else(|| self.exporter_by_job(&labels)), &labels)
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

/// The words of a PromQL expression that may be metric names: those outside its matchers.
fn metric_names(expression: &str) -> impl Iterator<Item = String> {
    let outside = expression.split('}').map(|part| part.split('{').next().unwrap_or(part));
    outside
        .flat_map(|part| part.split(|next: char| !next.is_alphanumeric() && !"_:".contains(next)))
        .map(normal)
}
