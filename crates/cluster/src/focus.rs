//! Which objects an alert is about.

use std::collections::BTreeSet;

use inquest_core::{Entity, EntityKind, Subject};

use crate::{
    objects::{Id, Kind},
    view::View,
};

/// kube-state-metrics' labels for objects that are not entities.
const OBJECT_LABELS: [(&str, Kind); 3] = [
    ("horizontalpodautoscaler", Kind::HorizontalPodAutoscaler),
    ("persistentvolumeclaim", Kind::PersistentVolumeClaim),
    ("ingress", Kind::Ingress),
];
/// An alert about a quota is about its whole namespace.
const QUOTA_LABEL: &str = "resourcequota";
const NAME_LABELS: [&str; 3] = ["app.kubernetes.io/name", "app", "k8s-app"];

#[derive(Debug, Clone, PartialEq)]
pub enum Focus<'a> {
    /// Everything in a namespace or, with none, in the cluster.
    All(Option<String>),
    /// Empty where the alert is about something that is not in the cluster.
    Objects(BTreeSet<Id<'a>>),
}

impl<'a> Focus<'a> {
    pub fn of(view: &View<'a>, subject: &Subject) -> Self {
        let namespace = subject.scope.namespace.as_deref();
        let is_there = |id: &Id| namespace.is_none_or(|namespace| id.namespace == namespace);
        let mut objects = BTreeSet::new();
        for (label, kind) in OBJECT_LABELS {
            if let Some(name) = subject.labels.get(label) {
                objects.extend(with_users(view, kind, name).into_iter().filter(is_there));
            }
        }
        let mut entities: Vec<_> =
            subject.entities.iter().filter(|entity| entity.kind != EntityKind::Namespace).collect();
        if entities.is_empty() && objects.is_empty() || subject.labels.contains_key(QUOTA_LABEL) {
            return Self::All(namespace.map(str::to_owned));
        }
        // A pod names one workload, where many containers may be called `app`.
        entities.sort_by_key(|entity| entity.kind != EntityKind::Instance);
        let is_about_host = subject.entities.first().is_some_and(|first| first.kind == EntityKind::Host);
        entities.retain(|entity| is_about_host || entity.kind != EntityKind::Host);
        objects.extend(
            entities
                .iter()
                .map(|entity| objects_of(view, entity, namespace))
                .find(|found| !found.is_empty())
                .unwrap_or_default(),
        );
        Self::Objects(objects)
    }

    pub fn contains(&self, id: Id) -> bool {
        match self {
            Self::All(namespace) => namespace.as_ref().is_none_or(|namespace| id.namespace == namespace),
            Self::Objects(objects) => objects.iter().any(|object| *object == id),
        }
    }
}

/// The objects that go by an entity's name.
pub fn objects_of<'a>(view: &View<'a>, entity: &Entity, namespace: Option<&str>) -> BTreeSet<Id<'a>> {
    let name = entity.name.as_str();
    if entity.kind == EntityKind::Host {
        return view.node(name).map(|node| node.id()).into_iter().collect();
    }
    let workloads = || {
        view.workloads.values().filter(|its| namespace.is_none_or(|namespace| its.id.namespace == namespace))
    };
    let having = |test: &dyn Fn(&crate::workload::Workload) -> bool| {
        BTreeSet::from_iter(workloads().filter(|its| test(its)).map(|its| its.id))
    };
    let behind_service = || {
        let is_it = |id: &&Id| id.name == name && namespace.is_none_or(|namespace| id.namespace == namespace);
        let services = view
            .services
            .keys()
            .filter(is_it)
            .copied()
            .chain(view.resolve(namespace.unwrap_or_default(), name).map(|its| its.id()));
        BTreeSet::from_iter(
            services.flat_map(|service| view.backends(service).iter().copied().chain([service])),
        )
    };
    // A pod or a run that is gone still begins with its workload's name.
    let by_prefix = || {
        let is_prefix = |id: &Id| name.strip_prefix(id.name).is_some_and(|rest| rest.starts_with('-'));
        let longest = workloads().map(|its| its.id).filter(is_prefix).max_by_key(|id| id.name.len());
        BTreeSet::from_iter(longest.filter(|_| matches!(entity.kind, EntityKind::Instance | EntityKind::Job)))
    };
    let ways: [&dyn Fn() -> BTreeSet<Id<'a>>; 5] = [
        &|| having(&|its| its.id.name == name),
        &|| {
            having(&|its| {
                its.pods.iter().any(|pod| pod.metadata.name == name)
                    || its.children.iter().any(|child| child.metadata.name == name)
            })
        },
        &behind_service,
        &|| {
            having(&|its| {
                its.pod_labels().is_some_and(|labels| {
                    NAME_LABELS.iter().any(|key| labels.get(*key).is_some_and(|value| value == name))
                })
            })
        },
        &by_prefix,
    ];
    ways.iter().map(|way| way()).find(|found| !found.is_empty()).unwrap_or_default()
}

/// The objects of this kind and name, and the workloads that they serve.
fn with_users<'a>(view: &View<'a>, kind: Kind, name: &str) -> Vec<Id<'a>> {
    let cluster = view.cluster;
    match kind {
        Kind::HorizontalPodAutoscaler => {
            let named = cluster.autoscalers.iter().filter(|its| its.metadata.name == name);
            named.flat_map(|its| [Some(its.id()), crate::checks::autoscaled(its)]).flatten().collect()
        }
        Kind::Ingress => {
            let named = cluster.ingresses.iter().filter(|its| its.metadata.name == name);
            let behind = |ingress: &'a crate::objects::Ingress| {
                let services =
                    ingress.backends().map(|backend| ingress.id().sibling(Kind::Service, &backend.name));
                Vec::from_iter(
                    services.flat_map(|service| view.backends(service)).copied().chain([ingress.id()]),
                )
            };
            named.flat_map(behind).collect()
        }
        _ => {
            let mounts = |pod: &&crate::objects::Pod| {
                pod.spec
                    .volumes
                    .iter()
                    .flat_map(|its| &its.persistent_volume_claim)
                    .any(|claim| claim.claim_name == name)
            };
            cluster.pods.iter().filter(mounts).filter_map(|pod| view.owner(pod.id())).collect()
        }
    }
}
