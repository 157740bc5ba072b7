//! Turns an alert's scope into filters. Telemetry that lacks an attribute is kept: it cannot be known to
//! belong elsewhere.

mod resolve;
mod values;

use inquest_core::{Cell, Condition, OWN_SERVICE, Scope, Signal, Test, field};

pub use self::resolve::{Namespaces, resolve};

/// One part of a scope.
struct Dimension {
    name: &'static str,
    of: fn(&Scope) -> &Option<String>,
    /// Whether a cause may lie outside it.
    is_namespace: bool,
    resource_keys: &'static [&'static str],
    /// The labels that carry it on a metric's points. A bare `cluster` is as often a database's or a proxy's.
    point_keys: &'static [&'static str],
}

const DIMENSIONS: &[Dimension] = &[
    Dimension {
        name: "environment",
        of: |scope| &scope.environment,
        is_namespace: false,
        resource_keys: &["deployment.environment.name", "deployment.environment"],
        point_keys: &[
            "deployment.environment.name",
            "deployment_environment_name",
            "deployment.environment",
            "deployment_environment",
            "environment",
            "env",
        ],
    },
    Dimension {
        name: "cluster",
        of: |scope| &scope.cluster,
        is_namespace: false,
        resource_keys: &["k8s.cluster.name"],
        point_keys: &["k8s.cluster.name", "k8s_cluster_name"],
    },
    Dimension {
        name: "namespace",
        of: |scope| &scope.namespace,
        is_namespace: true,
        resource_keys: &["k8s.namespace.name"],
        point_keys: &["k8s.namespace.name", "k8s_namespace_name", "namespace"],
    },
    Dimension {
        name: "service namespace",
        of: |scope| &scope.service_namespace,
        is_namespace: true,
        resource_keys: &["service.namespace"],
        point_keys: &["service.namespace", "service_namespace"],
    },
];

impl Dimension {
    fn fields(&self, signal: Signal) -> impl Iterator<Item = String> + use<> {
        let on_points = if signal == Signal::Metrics { self.point_keys } else { &[] };
        let prefixed = |prefix, keys: &'static [&str]| keys.iter().map(move |key| format!("{prefix}{key}"));
        prefixed(field::RESOURCE, self.resource_keys).chain(prefixed(field::ATTRIBUTE, on_points))
    }
}

/// Which values of a dimension are read.
#[derive(Clone)]
enum Rule {
    Only(Vec<String>),
    Except(Vec<String>),
}

impl Rule {
    fn tests(&self) -> Vec<Test> {
        let cell = |value: &String| Cell::from(value.as_str());
        match self {
            Self::Only(values) if values.len() == 1 => vec![Test::IsOrAbsent(cell(&values[0]))],
            Self::Only(values) => vec![Test::In(values.iter().map(cell).chain([Cell::Null]).collect())],
            Self::Except(values) => values.iter().map(cell).map(Test::IsNot).collect(),
        }
    }
}

#[derive(Clone)]
pub struct ScopeFilter {
    rules: Vec<(&'static Dimension, Rule)>,
    reads_own_telemetry: bool,
}

impl ScopeFilter {
    /// The scope as it is written.
    pub fn exact(scope: &Scope, service: Option<&str>) -> Self {
        let rule = |dimension: &'static Dimension| {
            Some((dimension, Rule::Only(vec![(dimension.of)(scope).clone()?])))
        };
        Self {
            rules: DIMENSIONS.iter().filter_map(rule).collect(),
            reads_own_telemetry: service == Some(OWN_SERVICE),
        }
    }

    pub fn conditions(&self, signal: Signal) -> Vec<Condition> {
        let mut conditions = Vec::new();
        for (dimension, rule) in &self.rules {
            for field in dimension.fields(signal) {
                conditions.extend(rule.tests().into_iter().map(|test| Condition::new(&field, test)));
            }
        }
        if !self.reads_own_telemetry {
            conditions.push(Condition::new(field::SERVICE, Test::IsNot(OWN_SERVICE.into())));
        }
        conditions
    }
}
