//! Between our fields and Prometheus's labels, which have no dots and several customary spellings.

use inquest_core::{Condition, IDENTITY_KEYS, field};

use super::{Grafana, LABELS};
use crate::{
    Fault,
    promql::{self, Selection, underscored},
};

/// What scrape configurations call a resource attribute.
const ALIASES: &[(&str, &str)] = &[
    ("deployment.environment", "environment"),
    ("deployment.environment", "env"),
    ("k8s.cluster.name", "cluster"),
    ("k8s.namespace.name", "namespace"),
    ("k8s.deployment.name", "deployment"),
    ("k8s.statefulset.name", "statefulset"),
    ("k8s.daemonset.name", "daemonset"),
    ("k8s.cronjob.name", "cronjob"),
    ("k8s.container.name", "container"),
    ("k8s.pod.name", "pod"),
    ("k8s.node.name", "node"),
    ("service.instance.id", "instance"),
];

/// The labels that some series had in the range.
pub struct Labels {
    known: Vec<String>,
    service: Vec<String>,
}

impl Grafana<'_> {
    pub(super) async fn labels(self) -> Result<Labels, Fault> {
        let known = self.list(LABELS).await?;
        let mut service: Vec<String> =
            self.config.service_labels.iter().filter(|label| known.contains(label)).cloned().collect();
        service.extend(service.is_empty().then(|| "job".to_owned()));
        Ok(Labels { known, service })
    }
}

impl Labels {
    pub fn selection(&self, filter: &[Condition], group_by: Option<&[String]>) -> Result<Selection, Fault> {
        let mut selection = Selection { service_labels: self.service.clone(), ..Selection::default() };
        for Condition { field: name, test } in filter {
            let labels = match test {
                _ if name == field::SERVICE => {
                    promql::matcher(name, test)?;
                    selection.service_tests.push(test.clone());
                    Vec::new()
                }
                // These hold where a label is absent, so they can hold for every spelling.
                _ if test.allows_absent() => self.spellings(name),
                _ => vec![self.label(name)?],
            };
            for label in labels {
                selection.matchers.push(promql::matcher(&label, test)?);
            }
        }
        selection.group_by =
            group_by.map(|names| names.iter().map(|name| self.label(name)).collect()).transpose()?;
        Ok(selection)
    }

    pub fn label(&self, name: &str) -> Result<String, Fault> {
        if name == field::SERVICE {
            return Ok(promql::SERVICE.to_owned());
        }
        let unknown = || Fault::bad_query(format!("no series has a label for `{name}`"));
        self.spellings(name).into_iter().next().ok_or_else(unknown)
    }

    fn spellings(&self, name: &str) -> Vec<String> {
        let Some((context, key)) = name.split_once('.') else { return Vec::new() };
        let aliases = ALIASES
            .iter()
            .filter(|(its, _)| context == "resource" && *its == key)
            .map(|(_, alias)| (*alias).to_owned());
        [underscored(key)].into_iter().chain(aliases).filter(|label| self.known.contains(label)).collect()
    }

    /// The field that a label of the answer stands for.
    pub fn field(&self, label: &str, group_by: &[String]) -> Option<String> {
        if let Some(name) = group_by.iter().find(|name| self.label(name).is_ok_and(|its| its == label)) {
            return Some(name.clone());
        }
        let alias = ALIASES.iter().find(|(_, alias)| *alias == label).map(|(key, _)| *key);
        match IDENTITY_KEYS.iter().find(|key| underscored(key) == label || Some(**key) == alias) {
            Some(key) => Some(format!("{}{key}", field::RESOURCE)),
            None if label == promql::SERVICE => Some(field::SERVICE.to_owned()),
            None if label == "__name__"
                || alias.is_some()
                || self.service.iter().any(|service| service == label) =>
            {
                None
            }
            None => Some(format!("{}{label}", field::ATTRIBUTE)),
        }
    }
}
