//! What Argo CD and Flux have deployed. One type stands for Applications, Kustomizations and HelmReleases.

use jiff::Timestamp;

use super::{Nothing, Object, Reference};

pub type Release = Object<Nothing, ReleaseStatus>;

parts! {
    pub struct ReleaseStatus {
        /// Argo CD lists what it manages. Flux labels each object instead.
        pub resources: Vec<Reference>,
        pub history: Vec<PastRelease>,
    }

    pub struct PastRelease {
        /// An Application's.
        pub revision: String,
        pub deployed_at: Option<Timestamp>,
        /// A HelmRelease's.
        pub chart_version: String,
        pub last_deployed: Option<Timestamp>,
        /// A Kustomization's.
        pub metadata: Source,
        pub first_reconciled: Option<Timestamp>,
    }

    pub struct Source {
        pub revision: String,
    }
}
