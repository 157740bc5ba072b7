//! The kinds of object that are read. There is no `Secret` among them, so none is ever requested or kept.

use std::fmt;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    #[default]
    Pod,
    Deployment,
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    ControllerRevision,
    Job,
    CronJob,
    HorizontalPodAutoscaler,
    Service,
    EndpointSlice,
    /// Only in files: EndpointSlices have replaced it.
    Endpoints,
    Ingress,
    NetworkPolicy,
    ConfigMap,
    ServiceAccount,
    ResourceQuota,
    PersistentVolumeClaim,
    Event,
    Lease,
    Node,
    PersistentVolume,
    StorageClass,
    /// Argo CD's.
    Application,
    /// Flux's.
    Kustomization,
    HelmRelease,
    /// Only ever blamed, never read.
    Namespace,
}

impl Kind {
    pub const READ: [Self; 26] = [
        Self::Pod,
        Self::Deployment,
        Self::ReplicaSet,
        Self::StatefulSet,
        Self::DaemonSet,
        Self::ControllerRevision,
        Self::Job,
        Self::CronJob,
        Self::HorizontalPodAutoscaler,
        Self::Service,
        Self::EndpointSlice,
        Self::Endpoints,
        Self::Ingress,
        Self::NetworkPolicy,
        Self::ConfigMap,
        Self::ServiceAccount,
        Self::ResourceQuota,
        Self::PersistentVolumeClaim,
        Self::Event,
        Self::Lease,
        Self::Node,
        Self::PersistentVolume,
        Self::StorageClass,
        Self::Application,
        Self::Kustomization,
        Self::HelmRelease,
    ];

    /// From `Pod`, `pod` or `pods`.
    pub fn named(name: &str) -> Option<Self> {
        // Every object's owner is looked up, so the usual spelling is tried first.
        let exact = Self::READ.into_iter().find(|kind| kind.name() == name);
        let is_it =
            |kind: &Self| [kind.name(), kind.resource()].iter().any(|its| its.eq_ignore_ascii_case(name));
        exact.or_else(|| Self::READ.into_iter().find(is_it))
    }

    pub fn name(self) -> &'static str {
        self.api().0
    }

    pub fn api_version(self) -> &'static str {
        self.api().1
    }

    /// As in a URL and in RBAC.
    pub fn resource(self) -> &'static str {
        self.api().2
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::Node | Self::PersistentVolume | Self::StorageClass | Self::Namespace)
    }

    /// Whether a live cluster is asked for it in this namespace. An empty one stands for all.
    pub fn is_listed_in(self, namespace: &str) -> bool {
        match self {
            Self::Endpoints => false,
            Self::Lease => namespace.is_empty() || namespace == super::SYSTEM_NAMESPACE,
            _ => self.is_namespaced() && !self.is_gitops(),
        }
    }

    /// Most clusters have none of these.
    pub fn is_gitops(self) -> bool {
        matches!(self, Self::Application | Self::Kustomization | Self::HelmRelease)
    }

    /// Custom resources reuse names such as `Service`, so the group must agree too.
    pub(crate) fn is_in(self, api_version: &str) -> bool {
        let [given, own] =
            [api_version, self.api_version()].map(|its| its.split_once('/').map(|(group, _)| group));
        api_version.is_empty() || given == own || self == Self::Event && given == Some("events.k8s.io")
    }

    fn api(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Pod => ("Pod", "v1", "pods"),
            Self::Deployment => ("Deployment", "apps/v1", "deployments"),
            Self::ReplicaSet => ("ReplicaSet", "apps/v1", "replicasets"),
            Self::StatefulSet => ("StatefulSet", "apps/v1", "statefulsets"),
            Self::DaemonSet => ("DaemonSet", "apps/v1", "daemonsets"),
            Self::ControllerRevision => ("ControllerRevision", "apps/v1", "controllerrevisions"),
            Self::Job => ("Job", "batch/v1", "jobs"),
            Self::CronJob => ("CronJob", "batch/v1", "cronjobs"),
            Self::HorizontalPodAutoscaler => {
                ("HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers")
            }
            Self::Service => ("Service", "v1", "services"),
            Self::Ingress => ("Ingress", "networking.k8s.io/v1", "ingresses"),
            Self::EndpointSlice => ("EndpointSlice", "discovery.k8s.io/v1", "endpointslices"),
            Self::Endpoints => ("Endpoints", "v1", "endpoints"),
            Self::NetworkPolicy => ("NetworkPolicy", "networking.k8s.io/v1", "networkpolicies"),
            Self::Lease => ("Lease", "coordination.k8s.io/v1", "leases"),
            Self::ConfigMap => ("ConfigMap", "v1", "configmaps"),
            Self::ServiceAccount => ("ServiceAccount", "v1", "serviceaccounts"),
            Self::ResourceQuota => ("ResourceQuota", "v1", "resourcequotas"),
            Self::PersistentVolumeClaim => ("PersistentVolumeClaim", "v1", "persistentvolumeclaims"),
            Self::Event => ("Event", "v1", "events"),
            Self::Node => ("Node", "v1", "nodes"),
            Self::PersistentVolume => ("PersistentVolume", "v1", "persistentvolumes"),
            Self::StorageClass => ("StorageClass", "storage.k8s.io/v1", "storageclasses"),
            Self::Application => ("Application", "argoproj.io/v1alpha1", "applications"),
            Self::Kustomization => ("Kustomization", "kustomize.toolkit.fluxcd.io/v1", "kustomizations"),
            Self::HelmRelease => ("HelmRelease", "helm.toolkit.fluxcd.io/v2", "helmreleases"),
            Self::Namespace => ("Namespace", "v1", "namespaces"),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
