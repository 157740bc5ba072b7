//! Volumes, claims and storage classes.

use super::{Metadata, Named, NodeAffinity, Object, Quantities, Quantity, Reference, Resources, Selector};

pub type Claim = Object<ClaimSpec, Phase>;
pub type PersistentVolume = Object<VolumeSpec, Phase>;

parts! {
    /// As a pod names it.
    pub struct Volume {
        pub name: String,
        pub persistent_volume_claim: Option<ClaimName>,
        pub config_map: Option<Named>,
        pub secret: Option<SecretName>,
    }

    pub struct ClaimName {
        pub claim_name: String,
    }

    pub struct SecretName {
        pub secret_name: String,
    }

    pub struct ClaimSpec {
        pub access_modes: Vec<String>,
        pub resources: Resources,
        pub selector: Option<Selector>,
        pub storage_class_name: Option<String>,
        pub volume_mode: Option<String>,
        pub volume_name: String,
    }

    pub struct VolumeSpec {
        pub access_modes: Vec<String>,
        pub capacity: Quantities,
        pub claim_ref: Option<Reference>,
        pub node_affinity: NodeAffinity,
        pub storage_class_name: String,
        pub volume_mode: Option<String>,
    }

    pub struct Phase {
        pub phase: String,
    }

    pub struct StorageClass {
        pub metadata: Metadata,
        pub provisioner: String,
        pub volume_binding_mode: String,
    }
}

impl Claim {
    pub fn size(&self) -> Option<&Quantity> {
        self.spec.resources.requests.get("storage")
    }
}

impl PersistentVolume {
    pub fn size(&self) -> Option<&Quantity> {
        self.spec.capacity.get("storage")
    }
}
