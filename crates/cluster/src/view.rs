//! The cluster, indexed for the questions that the checks ask.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use inquest_catalog::Catalog;
use jiff::{SignedDuration, Timestamp};

use crate::{
    calls,
    logs::{self, Complaint, LogLine},
    objects::{Cluster, Event, Id, Kind, Metadata, Node, Pod, Service},
    workload::{Workload, database_at},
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
    /// The latest time at which they are known to have been so. A file does not say when it was saved.
    pub(crate) last_seen: Timestamp,
    /// When the alert began, or `now` if that is earlier.
    pub(crate) alert: Timestamp,
    pub(crate) workloads: BTreeMap<Id<'a>, Workload<'a>>,
    pub(crate) services: BTreeMap<Id<'a>, &'a Service>,
    /// For each Service, the workloads whose pods it selects or would select.
    backends: HashMap<Id<'a>, Vec<Id<'a>>>,
    services_of: HashMap<Id<'a>, Vec<Id<'a>>>,
    /// Those that have a Service.
    pub(crate) namespaces: BTreeSet<&'a str>,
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
        let last_seen = cluster.read_at.or_else(|| cluster.latest()).unwrap_or(alert);
        let unseen = if cluster.read_at.is_some() { SignedDuration::ZERO } else { HEARTBEAT };
        let now = alert.clamp(last_seen, last_seen.checked_add(unseen).unwrap_or(last_seen));
        let mut workloads = Workload::all(cluster);
        let (backends, mut services_of) =
            (calls::backends(cluster, &workloads), HashMap::<_, Vec<_>>::default());
        for service in &cluster.services {
            for id in &backends[&service.id()] {
                services_of.entry(*id).or_default().push(service.id());
                // A container need not declare its ports.
                let Some(workload) = workloads.get_mut(id) else { continue };
                let by_port = || service.spec.ports.iter().find_map(|its| database_at(its.port));
                workload.database = workload.database.or_else(by_port);
            }
        }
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
            last_seen,
            alert: alert.min(now),
            services: cluster.services.iter().map(|service| (service.id(), service)).collect(),
            namespaces: cluster.services.iter().map(|service| service.id().namespace).collect(),
            backends,
            services_of,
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
        self.services_of.get(&workload).into_iter().flatten().copied()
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
}
