//! What Inquest knows of the world, as data: which labels name which entities, and what metrics, alerts and
//! error messages mean, and what to say and do about them.
//!
//! Invariant: no I/O. No other crate has a list of entity labels or of metric names.

mod alerts;
mod errors;
mod labels;
mod mechanisms;
mod metrics;
mod text;
mod wording;

use std::sync::{Arc, LazyLock};

use serde::Deserialize;

pub use self::{
    alerts::Concern,
    errors::ErrorClass,
    labels::{Labels, host_of, is_address},
    mechanisms::{Mechanism, Side, Situation, Step},
    metrics::{Limit, Meaning, Metric, Role},
    text::words,
    wording::{Blanks, Piece, Wording},
};

const BUILT_IN: &[&str] = &[
    include_str!("../data/labels.toml"),
    include_str!("../data/exporters.toml"),
    include_str!("../data/metrics/requests.toml"),
    include_str!("../data/metrics/hosts.toml"),
    include_str!("../data/metrics/kubernetes.toml"),
    include_str!("../data/metrics/databases.toml"),
    include_str!("../data/metrics/queues.toml"),
    include_str!("../data/metrics/runtimes.toml"),
    include_str!("../data/words.toml"),
    include_str!("../data/errors.toml"),
    include_str!("../data/mechanisms/changes.toml"),
    include_str!("../data/mechanisms/hosts.toml"),
    include_str!("../data/mechanisms/callers.toml"),
    include_str!("../data/mechanisms/work.toml"),
    include_str!("../data/mechanisms/callees.toml"),
    include_str!("../data/mechanisms/processes.toml"),
];

/// In each list the first entry that fits wins, and the user's entries come first.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Catalog {
    labels: labels::Keys,
    #[serde(rename = "exporter")]
    exporters: Vec<labels::Exporter>,
    #[serde(rename = "metric")]
    metrics: Vec<metrics::Entry>,
    #[serde(rename = "alert")]
    alerts: Vec<alerts::Entry>,
    #[serde(rename = "error")]
    errors: Vec<ErrorClass>,
    #[serde(rename = "mechanism")]
    mechanisms: Vec<Mechanism>,
}

#[derive(Debug, thiserror::Error)]
pub enum CatalogError {
    #[error(transparent)]
    Syntax(#[from] toml::de::Error),
    #[error("a [[metric]] needs `names` or `words`, or it would fit every metric")]
    FitsEverything,
}

impl Catalog {
    pub fn built_in() -> Arc<Self> {
        static CATALOG: LazyLock<Arc<Catalog>> =
            LazyLock::new(|| Arc::new(Catalog::extended("").expect("the built-in catalog is tested")));
        CATALOG.clone()
    }

    /// The built-in catalog behind the entries of a user's file.
    pub fn extended(toml: &str) -> Result<Self, CatalogError> {
        let mut catalog: Self = toml::from_str(toml)?;
        for file in BUILT_IN {
            let Self { labels, exporters, metrics, alerts, errors, mechanisms } = toml::from_str(file)?;
            catalog.labels.extend(labels);
            catalog.exporters.extend(exporters);
            catalog.metrics.extend(metrics);
            catalog.alerts.extend(alerts);
            catalog.errors.extend(errors);
            catalog.mechanisms.extend(mechanisms);
        }
        if catalog.metrics.iter().any(metrics::Entry::fits_everything) {
            return Err(CatalogError::FitsEverything);
        }
        Ok(catalog)
    }
}
