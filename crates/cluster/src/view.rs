//! The cluster, indexed for the questions that the checks ask.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use inquest_catalog::Catalog;
use jiff::{SignedDuration, Timestamp};

use crate::{
    logs::{self, Complaint, LogLine},
    objects::{Cluster, Event, Id, Kind, Metadata, Node, Pod, Service, has_labels},
    workload::Workload,
};

/// A kubelet reports at least this often, so a file was saved no later than this after the last time in it.
const HEARTBEAT: SignedDuration = SignedDuration::from_mins(5);
/// What ended longer than this before the alert is not its cause.
const RECENT: SignedDuration = SignedDuration::from_mins(15);

pub struct View<'a> {
    pub(crate) cluster: &'a Cluster,
    pub(crate) catalog: &'a Catalog,
    /// When the objects were as they are here.
    pub now: Timestamp,
    /// When the alert began, or `now` if that is earlier.
    pub(crate) alert: Timestamp,
    pub(crate) workloads: BTreeMap<Id<'a>, Workload<'a>>,
    pub(crate) services: BTreeMap<Id<'a>, &'a Service>,
    /// For each Service, the workloads whose pods it selects or would select.
    backends: HashMap<Id<'a>, Vec<Id<'a>>>,
    owners: HashMap<Id<'a>, Id<'a>>,
    nodes: HashMap<&'a str, &'a Node>,
    pods_on: HashMap<&'a str, Vec<&'a Pod>>,
    /// Oldest first.
    events: HashMap<Id<'a>, Vec<&'a Event>>,
    lines: BTreeMap<Id<'a>, Vec<&'a LogLine>>,
    pub(crate) complaints: BTreeMap<Id<'a>, Vec<Complaint>>,
}

impl<'a> View<'a> {
    pub fn new(cluster: &'a Cluster, catalog: &'a Catalog, alert: Timestamp) -> Self {
        let saved_at = || {
            cluster
                .latest()
                .map(|latest| alert.clamp(latest, latest.checked_add(HEARTBEAT).unwrap_or(latest)))
        };
        let now = cluster.read_at.or_else(saved_at).unwrap_or(alert);
        let workloads = Workload::all(cluster);
        let mut events = HashMap::<_, Vec<_>>::default();
        for (id, event) in cluster.events.iter().filter_map(|event| Some((event.about()?, event))) {
            events.entry(id).or_default().push(event);
        }
        events.values_mut().for_each(|events| events.sort_by_key(|event| event.last()));
        let mut pods_on = HashMap::<_, Vec<_>>::default();
        for pod in cluster.pods.iter().filter(|pod| !pod.has_ended()) {
            pods_on.entry(pod.spec.node_name.as_str()).or_default().push(pod);
        }
        Self {
            cluster,
            catalog,
            now,
            alert: alert.min(now),
            services: cluster.services.iter().map(|service| (service.id(), service)).collect(),
            backends: backends(cluster, &workloads),
            owners: workloads
                .values()
                .flat_map(|its| its.pods.iter().map(|pod| (pod.id(), its.id)))
                .collect(),
            nodes: cluster.nodes.iter().map(|node| (node.metadata.name.as_str(), node)).collect(),
            workloads,
            pods_on,
            events,
            lines: BTreeMap::new(),
            complaints: BTreeMap::new(),
        }
    }

    /// Lines that belong to no workload are dropped.
    pub fn with_logs(mut self, lines: &'a [LogLine]) -> Self {
        let mut known: HashMap<(&str, &str, &str), Option<Id>> = HashMap::default();
        for line in lines {
            let writer =
                known.entry((&line.namespace, &line.pod, &line.service)).or_insert_with(|| self.writer(line));
            if let Some(id) = *writer {
                self.lines.entry(id).or_default().push(line);
            }
        }
        self.lines.values_mut().for_each(|lines| lines.sort_by_key(|line| line.time));
        for (id, lines) in &self.lines {
            let recent: Vec<_> = lines.iter().copied().filter(|line| self.is_recent(line.time)).collect();
            self.complaints.insert(*id, logs::complaints(&recent, self.catalog));
        }
        self
    }

    fn writer(&self, line: &'a LogLine) -> Option<Id<'a>> {
        let is_there = |id: &&Id| line.namespace.is_empty() || id.namespace == line.namespace;
        let by_name = || {
            let mut named = self.workloads.keys().filter(is_there).filter(|id| id.name == line.service);
            named.next().copied().filter(|_| named.next().is_none())
        };
        self.owner(Id::new(Kind::Pod, &line.namespace, &line.pod)).or_else(by_name)
    }

    pub(crate) fn owner(&self, pod: Id<'a>) -> Option<Id<'a>> {
        self.owners.get(&pod).copied()
    }

    pub(crate) fn node(&self, name: &str) -> Option<&'a Node> {
        self.nodes.get(name).copied()
    }

    pub(crate) fn pods_on(&self, node: &Node) -> &[&'a Pod] {
        self.pods_on.get(node.metadata.name.as_str()).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn backends(&self, service: Id<'a>) -> &[Id<'a>] {
        self.backends.get(&service).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn services_of(&self, workload: Id<'a>) -> impl Iterator<Item = Id<'a>> {
        self.services.keys().copied().filter(move |service| self.backends(*service).contains(&workload))
    }

    pub(crate) fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &Workload<'a>> {
        self.workloads.values().filter(move |workload| workload.id.namespace == namespace)
    }

    pub(crate) fn lines(&self, workload: Id<'a>) -> &[&'a LogLine] {
        self.lines.get(&workload).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn complaints_of(&self, workload: Id<'a>) -> &[Complaint] {
        self.complaints.get(&workload).map_or(&[], Vec::as_slice)
    }

    /// Latest first, without those of an earlier object of the same name.
    pub(crate) fn events(&self, kind: Kind, of: &'a Metadata) -> impl Iterator<Item = &'a Event> {
        let is_its = move |event: &&Event| {
            let uid = &event.involved_object.uid;
            // A kubelet gives its node's name as the uid.
            uid.is_empty() || of.uid.is_empty() || *uid == of.uid || kind == Kind::Node
        };
        self.events.get(&of.id(kind)).into_iter().flatten().rev().copied().filter(is_its)
    }

    /// What has no time is taken to be recent.
    pub(crate) fn is_recent(&self, time: Option<Timestamp>) -> bool {
        time.is_none_or(|time| self.alert.duration_since(time) <= RECENT)
    }

    pub(crate) fn seconds_since(&self, time: Option<Timestamp>) -> i64 {
        time.map_or(0, |time| self.now.duration_since(time).as_secs())
    }

    /// The Service that a pod in `namespace` would mean by this host, whether or not it exists.
    pub(crate) fn service_meant<'h>(&self, namespace: &'h str, host: &'h str) -> Option<Id<'h>> {
        let id = |name, namespace| Some(Id::new(Kind::Service, namespace, name));
        let is_namespace = |name: &str| self.services.keys().any(|service| service.namespace == name);
        match host.split('.').collect::<Vec<_>>()[..] {
            ["localhost"] => None,
            [name] => id(name, namespace),
            [name, other, "svc", ..] | [_, name, other, "svc", ..] => id(name, other),
            [name, other] if is_namespace(other) => id(name, other),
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
}

fn backends<'a>(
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
