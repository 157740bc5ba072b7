//! Kubernetes objects, with only the fields that a diagnosis reads. Whatever has no field here, such as most
//! annotations and a container's arguments, is dropped as it is parsed.

/// Declares parts of objects. Every field may be absent.
macro_rules! parts {
    ($($(#[$doc:meta])* pub struct $name:ident { $($fields:tt)* })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq, serde::Deserialize, serde::Serialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name { $($fields)* }
    )*};
}

mod container;
mod controller;
mod env;
mod event;
mod gitops;
mod kind;
mod meta;
mod network;
mod node;
mod pod;
mod policy;
mod quantity;
mod read;
mod selector;
mod storage;

use std::collections::BTreeSet;

use jiff::Timestamp;

pub use self::{
    container::*, controller::*, env::*, event::*, gitops::*, kind::*, meta::*, network::*, node::*, pod::*,
    policy::*, quantity::*, read::*, selector::*, storage::*,
};

pub const SYSTEM_NAMESPACE: &str = "kube-system";

/// The objects of one cluster, as far as they were read.
#[derive(Debug, Default)]
pub struct Cluster {
    pub(crate) pods: Vec<Pod>,
    pub(crate) controllers: Vec<Controller>,
    pub(crate) revisions: Vec<ControllerRevision>,
    pub(crate) autoscalers: Vec<Autoscaler>,
    pub(crate) services: Vec<Service>,
    pub(crate) endpoints: Vec<Endpoints>,
    pub(crate) ingresses: Vec<Ingress>,
    pub(crate) policies: Vec<NetworkPolicy>,
    pub(crate) config_maps: Vec<ConfigMap>,
    pub(crate) service_accounts: Vec<Object<Nothing, Nothing>>,
    pub(crate) quotas: Vec<Quota>,
    pub(crate) claims: Vec<Claim>,
    pub(crate) volumes: Vec<PersistentVolume>,
    pub(crate) storage_classes: Vec<StorageClass>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) events: Vec<Event>,
    pub(crate) leases: Vec<Lease>,
    pub(crate) releases: Vec<Release>,
    /// Each kind and namespace that was read, and those of which a part is missing.
    listed: BTreeSet<(Kind, String)>,
    incomplete: BTreeSet<(Kind, String)>,
    /// What could not be read, in words.
    pub gaps: Vec<String>,
    /// When it was read. A file does not say.
    pub read_at: Option<Timestamp>,
}

impl Cluster {
    /// Records that a list was read to its end, even if it was empty. An empty namespace stands for all.
    pub fn mark_listed(&mut self, kind: Kind, namespace: &str) {
        self.listed.insert((kind, namespace.to_owned()));
    }

    /// Records that a list has a part missing, so that nothing is concluded from what is not in it.
    pub fn mark_incomplete(&mut self, kind: Kind, namespace: &str) {
        self.incomplete.insert((kind, namespace.to_owned()));
    }

    /// Records that any list may have a part missing.
    pub fn mark_cut(&mut self, why: &str) {
        Kind::READ.into_iter().for_each(|kind| self.mark_incomplete(kind, ""));
        self.gaps.push(why.to_owned());
    }

    /// Whether an object that is not here does not exist.
    pub fn has_all(&self, kind: Kind, namespace: &str) -> bool {
        let is_in =
            |set: &BTreeSet<_>| [namespace, ""].iter().any(|its| set.contains(&(kind, (*its).to_owned())));
        is_in(&self.listed) && !is_in(&self.incomplete)
    }

    pub fn is_empty(&self) -> bool {
        self.pods.is_empty()
            && self.controllers.is_empty()
            && self.nodes.is_empty()
            && self.services.is_empty()
    }

    /// The latest time that any object mentions.
    pub(crate) fn latest(&self) -> Option<Timestamp> {
        let of_pods = self.pods.iter().flat_map(|pod| {
            let states = pod
                .statuses()
                .flat_map(|status| [status.started_at(), status.last_end().and_then(|end| end.finished_at)]);
            let conditions = pod.status.conditions.iter().map(|condition| condition.last_transition_time);
            states.chain(conditions).chain([pod.metadata.creation_timestamp])
        });
        let of_nodes = self.nodes.iter().flat_map(|node| &node.status.conditions);
        let of_nodes =
            of_nodes.flat_map(|condition| [condition.last_heartbeat_time, condition.last_transition_time]);
        let of_controllers = self.controllers.iter().flat_map(|controller| {
            let conditions =
                controller.status.conditions.iter().map(|condition| condition.last_transition_time);
            conditions.chain([controller.metadata.creation_timestamp])
        });
        of_pods
            .chain(of_nodes)
            .chain(of_controllers)
            .chain(self.events.iter().map(Event::last))
            .chain(self.leases.iter().map(|lease| lease.spec.renew_time))
            .flatten()
            .max()
    }
}
