//! What a metric series measures, and whom it is about.

use std::collections::BTreeMap;

use inquest_core::{Entity, EntityKind, Statistic};
use serde::Deserialize;
use wildmatch::WildMatch;

use crate::{
    Catalog, Labels,
    labels::Exporter,
    text::{Patterns, normal, words},
};

/// Prometheus writes these of every target, so only the job says whose they are.
const SCRAPE_METRICS: [&str; 2] = ["up", "scrape_duration_seconds"];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// How much of a resource is in use. Higher is worse.
    Used,
    /// How much of a resource is left. Lower is worse.
    Free,
    /// Work that waits. It grows when its owner is the cause, but also when something behind it is slow.
    Backlog,
    Latency,
    Errors,
    /// The share that succeeds. Lower is worse.
    Success,
    /// One while it runs, and zero while it does not.
    Up,
    /// Requests handled.
    Load,
    /// Messages put in a queue, and messages taken from it. A gauge with either role is a running total.
    Sent,
    Taken,
    /// Lookups that a cache could not answer.
    Misses,
    /// Restarts or kills, counted.
    Restarts,
    /// When the process started, in Unix seconds.
    Started,
    /// When something runs out, in Unix seconds.
    Expires,
    /// When a job last succeeded, in Unix seconds.
    LastSuccess,
    /// The `limit` of another metric.
    Capacity,
    /// Nothing recognises it. It is still evidence, in either direction.
    #[default]
    Unknown,
    /// Settings, bookkeeping and volumes that follow the traffic.
    Ignored,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Meaning {
    pub role: Role,
    /// What is used, left or waiting, in a report's words: `memory`, `connections`.
    pub of: Option<String>,
    pub limit: Option<Limit>,
    /// The smallest change that matters, in the series' own unit.
    pub least: Option<f64>,
    /// It measures the calls that its owner makes, not those that it serves.
    pub outgoing: bool,
}

/// The most that can be used.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(untagged)]
pub enum Limit {
    Fixed(f64),
    /// The name of the metric that holds it.
    Metric(String),
}

/// A meaning, and the series that have it. Every condition that is given must hold.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    #[serde(default)]
    names: Patterns,
    /// Of each list, one must be a word of the name.
    #[serde(default)]
    words: Vec<Patterns>,
    #[serde(default)]
    statistics: Vec<Statistic>,
    /// The kinds that its owner may be.
    #[serde(default)]
    owners: Vec<EntityKind>,
    /// One of these labels must have one of its values. Keys are patterns too.
    #[serde(default)]
    labels: BTreeMap<String, Patterns>,
    /// Without a role, the entry only marks a series as `outgoing`.
    role: Option<Role>,
    of: Option<String>,
    limit: Option<Limit>,
    least: Option<f64>,
    #[serde(default)]
    outgoing: bool,
}

/// What is known of one metric's name, worked out once for all its series.
pub struct Metric<'c> {
    catalog: &'c Catalog,
    exporter: Option<&'c Exporter>,
    pub(crate) is_of_scrape: bool,
    entries: Vec<&'c Entry>,
}

impl Catalog {
    pub fn metric(&self, name: &str) -> Metric<'_> {
        // A recording rule is named `level:metric:operations`, or `metric:operations`.
        let source = normal(name.rsplit(':').nth(1).unwrap_or(name));
        let (words, name) = (words(name), normal(name));
        let fits = |entry: &&Entry| {
            (entry.names.is_empty() || entry.names.fit(&name))
                && entry.words.iter().all(|wanted| wanted.fit_any(&words))
        };
        Metric {
            catalog: self,
            exporter: self.exporters.iter().find(|exporter| exporter.metrics.fit(&source)),
            is_of_scrape: SCRAPE_METRICS.contains(&name.as_str()),
            entries: self.metrics.iter().filter(fits).collect(),
        }
    }
}

impl Metric<'_> {
    /// The first is the series' owner. The rest hold it, or it runs on them.
    pub fn entities(&self, labels: &Labels) -> Vec<Entity> {
        match self.exporter {
            Some(exporter) => self.catalog.reported(exporter, labels),
            None if self.is_of_scrape => self.catalog.scraped(labels),
            None => self.catalog.entities(labels),
        }
    }

    /// What its exporter reports on, such as `postgresql`.
    pub fn product(&self) -> Option<&str> {
        self.exporter?.product.as_deref()
    }

    /// Whether an exporter reports it, so that only each series' own labels say whose it is.
    pub fn is_exported(&self) -> bool {
        self.exporter.is_some()
    }

    pub fn meaning(&self, labels: &Labels, statistic: Statistic, owner: EntityKind) -> Meaning {
        let fitting = || self.entries.iter().filter(|entry| entry.fits(labels, statistic, owner));
        let outgoing = fitting().any(|entry| entry.outgoing);
        let meaning = fitting().find_map(|entry| {
            let Entry { role, of, limit, least, .. } = entry;
            Some(Meaning { role: (*role)?, of: of.clone(), limit: limit.clone(), least: *least, outgoing })
        });
        meaning.unwrap_or(Meaning { outgoing, ..Meaning::default() })
    }

    /// The roles that its series may have, depending on their labels.
    pub fn roles(&self) -> Vec<Role> {
        let mut roles = Vec::new();
        for entry in &self.entries {
            roles.extend(entry.role);
            let is_last = entry.labels.is_empty() && entry.statistics.is_empty() && entry.owners.is_empty();
            if entry.role.is_some() && is_last {
                return roles;
            }
        }
        roles.push(Role::Unknown);
        roles
    }
}

impl Entry {
    pub fn fits_everything(&self) -> bool {
        self.names.is_empty() && self.words.is_empty()
    }

    fn fits(&self, labels: &Labels, statistic: Statistic, owner: EntityKind) -> bool {
        let has_label = |(wanted, values): (&String, &Patterns)| {
            let wanted = WildMatch::new(&normal(wanted));
            labels.iter().any(|(key, value)| wanted.matches(key) && values.fit(&normal(value)))
        };
        (self.statistics.is_empty() || self.statistics.contains(&statistic))
            && (self.owners.is_empty() || self.owners.contains(&owner))
            && (self.labels.is_empty() || self.labels.iter().any(has_label))
    }
}
