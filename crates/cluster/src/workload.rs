//! Workloads: pods gathered under the controller that people know them by.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    objects::{Cluster, Controller, Id, Kind, Labels, Pod, PodSpec},
    written::WrittenAddress,
};

/// The ports that databases and caches listen on unless told otherwise, with a word that their clients' errors use.
const DATABASE_PORTS: [(u16, &str); 8] = [
    (3306, "sql"),
    (5432, "sql"),
    (1433, "sql"),
    (26257, "sql"),
    (6379, "redis"),
    (27017, "mongo"),
    (9042, "cassandra"),
    (9200, "search"),
];

#[derive(Debug)]
pub struct Workload<'a> {
    pub id: Id<'a>,
    /// Absent for a bare pod, and where only the pods were read.
    pub controller: Option<&'a Controller>,
    /// Its ReplicaSets or Jobs, oldest first.
    pub children: Vec<&'a Controller>,
    /// Newest first.
    pub pods: Vec<&'a Pod>,
    /// The addresses in its containers' environment, and in the ConfigMaps that it mounts.
    pub addresses: Vec<WrittenAddress<'a>>,
    /// A word for its kind of database, if it listens where one does.
    pub database: Option<&'static str>,
}

impl<'a> Workload<'a> {
    pub fn all(cluster: &'a Cluster) -> BTreeMap<Id<'a>, Self> {
        let owners: BTreeMap<Id, Id> =
            cluster.controllers.iter().filter_map(|its| Some((its.id(), its.metadata.owner()?))).collect();
        let mut all = BTreeMap::new();
        let empty = |id| Self {
            id,
            controller: None,
            children: Vec::new(),
            pods: Vec::new(),
            addresses: Vec::new(),
            database: None,
        };
        for controller in &cluster.controllers {
            let id = owners.get(&controller.id()).copied().unwrap_or(controller.id());
            let workload = all.entry(id).or_insert_with(|| empty(id));
            if id == controller.id() {
                workload.controller = Some(controller);
            } else {
                workload.children.push(controller);
            }
        }
        for pod in &cluster.pods {
            let owner = pod.metadata.owner().unwrap_or(pod.id());
            let known = owners.get(&owner).copied().or(all.contains_key(&owner).then_some(owner));
            let id = known.or_else(|| deployment_of(pod, owner)).unwrap_or(owner);
            all.entry(id).or_insert_with(|| empty(id)).pods.push(pod);
        }
        let maps = cluster.config_maps.iter().map(|map| (map.metadata.id(Kind::ConfigMap), map)).collect();
        for workload in all.values_mut() {
            workload.children.sort_by_key(|child| child.metadata.creation_timestamp);
            workload.pods.sort_by_key(|pod| std::cmp::Reverse(pod.metadata.creation_timestamp));
            if let Some(spec) = workload.spec() {
                workload.addresses = WrittenAddress::all(workload.id, spec, &maps);
                workload.database = spec.ports().find_map(|port| database_at(port.container_port));
            }
        }
        all
    }

    /// As its owner wrote it, without what admission injects into the pods.
    pub fn spec(&self) -> Option<&'a PodSpec> {
        let written =
            self.controller.map(|its| &its.spec.template.spec).filter(|spec| !spec.containers.is_empty());
        written.or(self.pods.first().map(|pod| &pod.spec))
    }

    pub fn pod_labels(&self) -> Option<&'a Labels> {
        let written =
            self.controller.map(|its| &its.spec.template.metadata.labels).filter(|its| !its.is_empty());
        written.or(self.pods.first().map(|pod| &pod.metadata.labels))
    }

    /// Those that have not ended and are not being deleted.
    pub fn live_pods(&self) -> impl Iterator<Item = &'a Pod> {
        self.pods.iter().copied().filter(|pod| !pod.has_ended() && pod.metadata.deletion_timestamp.is_none())
    }

    /// The names of those that its environment reads.
    pub fn secrets(&self) -> BTreeSet<&'a str> {
        let mut names = BTreeSet::new();
        for container in self.spec().into_iter().flat_map(PodSpec::all_containers) {
            let whole = container.env_from.iter().filter_map(|source| source.secret_ref.as_ref());
            let keys =
                container.env.iter().filter_map(|its| its.value_from.as_ref()?.secret_key_ref.as_ref());
            names.extend(whole.map(|its| its.name.as_str()).chain(keys.map(|its| its.name.as_str())));
        }
        names
    }

    pub fn is_job(&self) -> bool {
        matches!(self.id.kind, Kind::Job | Kind::CronJob)
    }

    pub fn wanted_and_ready(&self) -> (u32, u32) {
        let counted = || {
            (self.live_pods().count() as u32, self.live_pods().filter(|pod| pod.is_ready()).count() as u32)
        };
        self.controller.and_then(Controller::wanted_and_ready).unwrap_or_else(counted)
    }

    pub fn is_down(&self) -> bool {
        !self.is_job() && self.wanted_and_ready().1 == 0
    }
}

/// A word for the kind of database that usually listens there.
pub fn database_at(port: u16) -> Option<&'static str> {
    DATABASE_PORTS.iter().find(|(usual, _)| *usual == port).map(|(_, word)| *word)
}

/// Where the ReplicaSets were not read: each is named `DEPLOYMENT-HASH`, and its pods carry the hash.
fn deployment_of<'a>(pod: &Pod, owner: Id<'a>) -> Option<Id<'a>> {
    let hash = pod.metadata.labels.get("pod-template-hash").filter(|_| owner.kind == Kind::ReplicaSet)?;
    Some(owner.sibling(Kind::Deployment, owner.name.strip_suffix(hash.as_str())?.strip_suffix('-')?))
}
