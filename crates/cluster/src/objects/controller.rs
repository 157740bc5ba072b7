//! What makes and scales pods. One type stands for Deployments, ReplicaSets, StatefulSets, DaemonSets, Jobs and CronJobs.

use jiff::Timestamp;

use super::{Condition, Kind, Metadata, Object, PodSpec, Quantities, Reference};

pub type Controller = Object<ControllerSpec, ControllerStatus>;
pub type Autoscaler = Object<AutoscalerSpec, AutoscalerStatus>;
pub type Lease = Object<LeaseSpec, super::Nothing>;
pub type Quota = Object<super::Nothing, QuotaStatus>;

parts! {
    pub struct ControllerSpec {
        pub replicas: Option<u32>,
        pub template: Template,
        pub paused: bool,
        pub suspend: bool,
        pub schedule: String,
        pub concurrency_policy: String,
        pub backoff_limit: Option<u32>,
        pub active_deadline_seconds: Option<u64>,
    }

    pub struct Template {
        pub metadata: Metadata,
        pub spec: PodSpec,
    }

    pub struct ControllerStatus {
        pub observed_generation: Option<u64>,
        pub replicas: u32,
        pub ready_replicas: u32,
        pub updated_replicas: u32,
        pub desired_number_scheduled: u32,
        pub number_ready: u32,
        pub last_schedule_time: Option<Timestamp>,
        pub conditions: Vec<Condition>,
    }

    /// A past template of a StatefulSet or a DaemonSet.
    pub struct ControllerRevision {
        pub metadata: Metadata,
        pub revision: u64,
        pub data: RevisionData,
    }

    pub struct RevisionData {
        pub spec: ControllerSpec,
    }

    pub struct AutoscalerSpec {
        pub scale_target_ref: Reference,
        pub max_replicas: u32,
    }

    pub struct AutoscalerStatus {
        pub current_replicas: u32,
        pub conditions: Vec<Condition>,
    }

    pub struct LeaseSpec {
        pub renew_time: Option<Timestamp>,
    }

    pub struct QuotaStatus {
        pub hard: Quantities,
        pub used: Quantities,
    }
}

impl Controller {
    /// How many pods it should keep ready, and how many it does. Nothing for work that is meant to end.
    pub fn wanted_and_ready(&self) -> Option<(u32, u32)> {
        match self.kind {
            Kind::Job | Kind::CronJob => None,
            Kind::DaemonSet => Some((self.status.desired_number_scheduled, self.status.number_ready)),
            _ => Some((self.spec.replicas.unwrap_or(1), self.status.ready_replicas)),
        }
    }
}
