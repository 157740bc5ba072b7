//! What every object has.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Kind;

pub type Labels = BTreeMap<String, String>;

/// Names one object. The namespace is empty where the kind has none.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id<'a> {
    pub kind: Kind,
    pub namespace: &'a str,
    pub name: &'a str,
}

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Object<Spec: Default, Status: Default> {
    #[serde(skip)]
    pub kind: Kind,
    pub metadata: Metadata,
    pub spec: Spec,
    pub status: Status,
}

parts! {
    pub struct Nothing {}

    pub struct Metadata {
        pub name: String,
        pub namespace: String,
        #[serde(skip_serializing)]
        pub uid: String,
        pub generation: Option<u64>,
        pub creation_timestamp: Option<Timestamp>,
        pub deletion_timestamp: Option<Timestamp>,
        pub finalizers: Vec<String>,
        pub labels: Labels,
        pub annotations: Annotations,
        pub owner_references: Vec<Reference>,
    }

    /// The only ones that are kept. Others may hold anything: `kubectl apply` copies the whole object into one.
    pub struct Annotations {
        #[serde(rename = "deployment.kubernetes.io/revision")]
        pub revision: Option<String>,
        /// Set where a roll-back has reused a ReplicaSet.
        #[serde(rename = "deployment.kubernetes.io/revision-history")]
        pub revision_history: Option<String>,
        #[serde(rename = "kubectl.kubernetes.io/restartedAt")]
        pub restarted_at: Option<String>,
    }

    pub struct Reference {
        pub kind: String,
        pub namespace: String,
        pub name: String,
        #[serde(skip_serializing)]
        pub uid: String,
    }

    pub struct Condition {
        pub r#type: String,
        pub status: String,
        pub reason: String,
        pub message: String,
        pub last_transition_time: Option<Timestamp>,
        pub last_update_time: Option<Timestamp>,
        pub last_heartbeat_time: Option<Timestamp>,
    }
}

impl<'a> Id<'a> {
    pub fn new(kind: Kind, namespace: &'a str, name: &'a str) -> Self {
        Self { kind, namespace: if kind.is_namespaced() { namespace } else { "" }, name }
    }

    /// Another object in the same namespace.
    pub fn sibling(self, kind: Kind, name: &'a str) -> Self {
        Self::new(kind, self.namespace, name)
    }

    pub fn of_namespace(self) -> Self {
        Self::new(Kind::Namespace, "", self.namespace)
    }
}

impl<Spec: Default, Status: Default> Object<Spec, Status> {
    pub fn id(&self) -> Id<'_> {
        self.metadata.id(self.kind)
    }
}

impl Metadata {
    pub fn id(&self, kind: Kind) -> Id<'_> {
        Id::new(kind, &self.namespace, &self.name)
    }

    /// Nothing where the owner is of a kind that is not read, such as an operator's.
    pub fn owner(&self) -> Option<Id<'_>> {
        let known = |owner: &Reference| Kind::named(&owner.kind).filter(|kind| *kind != Kind::Node);
        self.owner_references
            .iter()
            .find_map(|owner| Some(Id::new(known(owner)?, &self.namespace, &owner.name)))
    }
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}

pub fn condition<'a>(conditions: &'a [Condition], name: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.r#type == name)
}

pub fn find<'a, Spec: Default, Status: Default>(
    objects: &'a [Object<Spec, Status>],
    id: Id,
) -> Option<&'a Object<Spec, Status>> {
    objects.iter().find(|object| object.id() == id)
}
