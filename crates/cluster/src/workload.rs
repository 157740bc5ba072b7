//! Workloads: pods gathered under the controller that people know them by.

use std::collections::BTreeMap;

use crate::objects::{Address, Cluster, Container, Controller, Id, Kind, Labels, Pod, PodSpec, Value};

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
    /// The addresses in its containers' environment.
    pub addresses: Vec<EnvAddress<'a>>,
}

#[derive(Debug)]
pub struct EnvAddress<'a> {
    pub variable: &'a str,
    /// Where the port has a variable of its own.
    pub port_variable: Option<&'a str>,
    pub address: Address,
}

impl<'a> Workload<'a> {
    pub fn all(cluster: &'a Cluster) -> BTreeMap<Id<'a>, Self> {
        let owners: BTreeMap<Id, Id> =
            cluster.controllers.iter().filter_map(|its| Some((its.id(), its.metadata.owner()?))).collect();
        let mut all = BTreeMap::new();
        let empty =
            |id| Self { id, controller: None, children: Vec::new(), pods: Vec::new(), addresses: Vec::new() };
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
        for workload in all.values_mut() {
            workload.children.sort_by_key(|child| child.metadata.creation_timestamp);
            workload.pods.sort_by_key(|pod| std::cmp::Reverse(pod.metadata.creation_timestamp));
            let containers = workload.spec().into_iter().flat_map(PodSpec::all_containers);
            workload.addresses =
                containers.flat_map(|its| addresses(cluster, workload.id.namespace, its)).collect();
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

    /// A word for its kind of database, if it listens where one does.
    pub fn database(&self) -> Option<&'static str> {
        let ports = || self.spec().into_iter().flat_map(PodSpec::ports).map(|port| port.container_port);
        DATABASE_PORTS.iter().find(|(usual, _)| ports().any(|port| port == *usual)).map(|(_, word)| *word)
    }
}

pub fn is_database_port(port: u16) -> bool {
    DATABASE_PORTS.iter().any(|(usual, _)| *usual == port)
}

/// Where the ReplicaSets were not read: each is named `DEPLOYMENT-HASH`, and its pods carry the hash.
fn deployment_of<'a>(pod: &Pod, owner: Id<'a>) -> Option<Id<'a>> {
    let hash = pod.metadata.labels.get("pod-template-hash").filter(|_| owner.kind == Kind::ReplicaSet)?;
    Some(owner.sibling(Kind::Deployment, owner.name.strip_suffix(hash.as_str())?.strip_suffix('-')?))
}

fn addresses<'a>(cluster: &'a Cluster, namespace: &str, container: &'a Container) -> Vec<EnvAddress<'a>> {
    let data = |name: &str| {
        let is_it = |map: &&crate::objects::ConfigMap| {
            map.metadata.name == name && map.metadata.namespace == namespace
        };
        cluster.config_maps.iter().find(is_it).map(|map| &map.data)
    };
    let maps = container.env_from.iter().filter_map(|source| data(&source.config_map_ref.as_ref()?.name));
    let mut values: BTreeMap<&str, &Value> =
        maps.flatten().map(|(name, value)| (name.as_str(), value)).collect();
    for variable in &container.env {
        let key = variable.value_from.as_ref().and_then(|source| source.config_map_key_ref.as_ref());
        match variable.value.as_ref().or_else(|| data(&key?.name)?.get(&key?.key)) {
            Some(value) => values.insert(&variable.name, value),
            None => values.remove(variable.name.as_str()),
        };
    }
    let mut found = Vec::new();
    for (variable, value) in &values {
        let beside = variable
            .strip_suffix("HOST")
            .and_then(|stem| values.get_key_value(format!("{stem}PORT").as_str()));
        for address in &value.addresses {
            let beside = beside.filter(|_| address.port.is_none());
            let port = address.port.or(beside.and_then(|(_, value)| value.port));
            let address = Address { host: address.host.clone(), port };
            found.push(EnvAddress { variable, port_variable: beside.map(|(name, _)| *name), address });
        }
    }
    found
}
