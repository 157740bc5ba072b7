//! An action's `kubernetes` table: a fix that Inquest makes through the API, with no kubectl.

use std::path::PathBuf;

use inquest_core::{Scope, revision_in};
use inquest_kubernetes::{Fix, Operation, Workload};
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BuiltIn {
    fix: Verb,
    #[serde(default)]
    kind: Workload,
    namespace: String,
    replicas: Option<u32>,
    pub kubeconfig: PathBuf,
    pub context: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Verb {
    RollBack,
    Restart,
    Scale,
}

impl BuiltIn {
    /// A roll-back is of the revision that the report blames. Only its number is taken from the report.
    pub(crate) fn takes(&self, target: &str) -> bool {
        self.fix == Verb::RollBack && revision_in(target).is_some()
    }

    /// A workload of the same name in another namespace is another workload.
    pub(crate) fn covers(&self, scope: &Scope) -> bool {
        scope.namespace.as_ref().is_none_or(|namespace| *namespace == self.namespace)
    }

    pub(crate) fn fix(&self, name: &str, target: Option<&str>) -> Option<Fix> {
        let operation = match self.fix {
            Verb::RollBack => Operation::RollBack { from: revision_in(target?)? },
            Verb::Restart => Operation::Restart,
            Verb::Scale => Operation::Scale { replicas: self.replicas? },
        };
        let Self { kind, namespace, kubeconfig, context, .. } = self.clone();
        Some(Fix { operation, kind, namespace, name: name.to_owned(), kubeconfig, context })
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        Err(match (self.fix, self.kind, self.replicas) {
            _ if !inquest_kubernetes::is_namespace(&self.namespace) => {
                "`namespace` must be the name of one namespace"
            }
            (Verb::RollBack, Workload::StatefulSet | Workload::DaemonSet, _) => {
                "only a deployment can be rolled back"
            }
            (Verb::Scale, Workload::DaemonSet, _) => "a daemonset cannot be scaled",
            (Verb::Scale, _, None) => "`scale` needs `replicas`",
            (Verb::RollBack | Verb::Restart, _, Some(_)) => "only `scale` takes `replicas`",
            _ => return Ok(()),
        }
        .to_owned())
    }
}
