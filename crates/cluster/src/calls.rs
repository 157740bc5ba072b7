//! Who calls whom: which Service a host means, and which workloads are behind it.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::{
    logs::Complaint,
    objects::{Cluster, Id, Kind, SYSTEM_NAMESPACE, Service, has_labels},
    view::View,
    workload::Workload,
};

/// CoreDNS keeps this name too.
pub const CLUSTER_DNS: Id = Id { kind: Kind::Service, namespace: SYSTEM_NAMESPACE, name: "kube-dns" };
const KUBE_PROXY: Id = Id { kind: Kind::DaemonSet, namespace: SYSTEM_NAMESPACE, name: "kube-proxy" };

impl<'a> View<'a> {
    /// The Service that a pod in `namespace` would mean by this host, whether or not it exists.
    pub(crate) fn service_meant<'h>(&self, namespace: &'h str, host: &'h str) -> Option<Id<'h>> {
        let id = |name, namespace| Some(Id::new(Kind::Service, namespace, name));
        match host.split('.').collect::<Vec<_>>()[..] {
            ["localhost"] => None,
            [name] => id(name, namespace),
            [name, other, "svc", ..] | [_, name, other, "svc", ..] => id(name, other),
            [name, other] if self.namespaces.contains(other) => id(name, other),
            [_, name] if self.service(Id::new(Kind::Service, namespace, name)).is_some() => {
                id(name, namespace)
            }
            _ => None,
        }
    }

    pub(crate) fn service(&self, id: Id) -> Option<&'a Service> {
        let services: &BTreeMap<Id, &'a Service> = &self.services;
        services.get(&id).copied()
    }

    pub(crate) fn resolve(&self, namespace: &str, host: &str) -> Option<&'a Service> {
        self.service(self.service_meant(namespace, host)?)
    }

    /// The Services that an error names, by name or by address.
    pub(crate) fn services_named(&self, namespace: &str, complaint: &Complaint) -> Vec<&'a Service> {
        let by_address = |word: &str| {
            let is_address = word.parse::<std::net::Ipv4Addr>().is_ok();
            is_address.then(|| self.cluster.services.iter().find(|its| its.spec.cluster_ip == word)).flatten()
        };
        let by_name = |word: &str| {
            let may_be_local = !word.contains('.') || word.contains(".svc");
            may_be_local.then(|| self.resolve(namespace, word)).flatten()
        };
        complaint.hosts().filter_map(|word| by_address(word).or_else(|| by_name(word))).collect()
    }

    /// The Services that a workload's environment or its errors point at.
    pub(crate) fn services_used(&self, workload: &Workload<'a>) -> BTreeSet<Id<'a>> {
        let namespace = workload.id.namespace;
        let written = workload.addresses.iter().filter_map(|its| self.resolve(namespace, &its.address.host));
        let errors = self.complaints_of(workload.id).iter().filter(|complaint| complaint.is_about_reaching());
        let used = written.chain(errors.flat_map(|complaint| self.services_named(namespace, complaint)));
        used.map(Service::id).filter(|service| !self.backends(*service).contains(&workload.id)).collect()
    }

    pub(crate) fn dependencies(&self, workload: &Workload<'a>) -> BTreeSet<Id<'a>> {
        self.services_used(workload).into_iter().flat_map(|service| self.backends(service)).copied().collect()
    }

    /// The workloads without which no Service can be called.
    pub(crate) fn networking(&self) -> Vec<Id<'a>> {
        let proxy = self.workloads.contains_key(&KUBE_PROXY).then_some(KUBE_PROXY);
        self.backends(CLUSTER_DNS).iter().copied().chain(proxy).collect()
    }
}

/// For each Service, the workloads whose pods it selects or would select.
pub fn backends<'a>(
    cluster: &'a Cluster,
    workloads: &BTreeMap<Id<'a>, Workload<'a>>,
) -> HashMap<Id<'a>, Vec<Id<'a>>> {
    let mut by_label = HashMap::<_, Vec<_>>::default();
    for workload in workloads.values() {
        for labels in workload.live_pods().map(|pod| &pod.metadata.labels).chain(workload.pod_labels()) {
            for label in labels {
                by_label.entry((workload.id.namespace, label)).or_default().push((workload.id, labels));
            }
        }
    }
    let selected = |service: &'a Service| {
        let selector = &service.spec.selector;
        let having = selector
            .iter()
            .map(|label| by_label.get(&(service.id().namespace, label)).map_or(&[][..], Vec::as_slice));
        let candidates = having.min_by_key(|having| having.len()).unwrap_or_default();
        let mut ids: Vec<_> =
            candidates.iter().filter(|(_, labels)| has_labels(labels, selector)).map(|(id, _)| *id).collect();
        ids.dedup();
        (service.id(), ids)
    };
    cluster.services.iter().map(selected).collect()
}
