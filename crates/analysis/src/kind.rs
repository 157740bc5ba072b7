//! What kind of trouble a finding shows, and whether that is the kind that the alert is about.

use inquest_catalog::{Concern, ErrorClass, Role};
use inquest_core::CauseKind;

use crate::{
    Telemetry,
    detect::{Finding, Movement, Sign, Site},
    graph::EntityId,
    tracks::{Track, TrackId},
};

impl<'a> Telemetry<'a> {
    pub fn track(&self, finding: &Finding) -> Option<&Track<'a>> {
        finding.shift().map(|shift| &self.tracks[shift.track])
    }

    pub fn error_class(&self, finding: &Finding) -> Option<&'a ErrorClass> {
        match &finding.sign {
            Sign::Errors { message: text, .. } | Sign::Log { example: text, .. } => {
                self.catalog.error_class(text)
            }
            _ => None,
        }
    }

    pub fn kind(&self, finding: &Finding) -> CauseKind {
        let is_unreachable = || self.error_class(finding).is_some_and(|class| class.unreachable);
        match &finding.sign {
            Sign::Errors { site: Site::Call { answered: false, .. }, .. } => CauseKind::Down,
            Sign::Errors { site: Site::Outside { .. }, .. } if is_unreachable() => CauseKind::Down,
            Sign::Errors { .. } | Sign::Log { secret: None, .. } => CauseKind::Errors,
            Sign::Latency { site: Site::Call { .. }, .. } => CauseKind::Network,
            Sign::Latency { site: Site::Queue { .. }, .. } | Sign::Unconsumed { stopped: false, .. } => {
                CauseKind::Backlog
            }
            Sign::Latency { .. } => CauseKind::Slow,
            Sign::Missing { .. } => CauseKind::Path,
            Sign::Repeated { after_failure: true, .. } => CauseKind::Retries,
            Sign::Repeated { .. } => CauseKind::Fanout,
            Sign::Silent => CauseKind::Silent,
            Sign::Unconsumed { stopped: true, .. } | Sign::LostTraffic => CauseKind::Down,
            Sign::Log { .. } => CauseKind::Secret,
            Sign::Metric(shift) if shift.movement == Movement::Ended => CauseKind::Down,
            Sign::Metric(shift) => kind_of_track(&self.tracks[shift.track]),
        }
    }

    /// The host of which a finding shows more taken, by a program that has no part in the requests.
    pub fn host_taken(&self, finding: &Finding) -> Option<EntityId> {
        let track = self.track(finding).filter(|track| track.role() == Role::Used)?;
        // Without spans, any program may serve the subject.
        let is_outsider = !self.graph.has_traffic(track.owner) && !self.requests.nodes.is_empty();
        track.host.filter(|_| {
            is_outsider && self.target.id() != Some(track.owner) && !self.requests.traces_service(track.owner)
        })
    }

    /// Whether a finding shows the kind of trouble that the alert is about.
    pub fn fits(&self, finding: &Finding) -> bool {
        let is_log = matches!(finding.sign, Sign::Log { .. });
        match (self.concern, self.kind(finding)) {
            (Concern::Traffic, CauseKind::Down) | (Concern::ErrorLogs, CauseKind::Errors) => true,
            (Concern::Errors | Concern::ClientErrors, CauseKind::Errors | CauseKind::Down) => !is_log,
            (Concern::Latency, CauseKind::Slow | CauseKind::Network) => true,
            (Concern::Backlog, CauseKind::Backlog) => true,
            (Concern::Backlog, CauseKind::Down) => matches!(finding.sign, Sign::Unconsumed { .. }),
            (Concern::Backlog, CauseKind::Saturation) => {
                self.track(finding).is_some_and(|track| track.role() == Role::Backlog)
            }
            (Concern::Resource, CauseKind::Saturation) | (Concern::Restarts, CauseKind::Restarts) => true,
            (Concern::Expiry, CauseKind::Expiry) | (Concern::Secret, CauseKind::Secret) => true,
            (Concern::Overdue, CauseKind::Overdue | CauseKind::Errors) => true,
            (Concern::MissingData, CauseKind::Silent | CauseKind::Down) => true,
            (Concern::Unknown, kind) => kind != CauseKind::Secret,
            _ => false,
        }
    }

    /// The subject's own series of the kind that the alert is about.
    pub fn own_measures(&self) -> impl Iterator<Item = (TrackId, &Track<'a>)> {
        self.series().filter(|(_, track)| {
            let is_wanted = match self.concern {
                _ if self.is_about_requests() => track.is_of_requests() && !track.meaning.outgoing,
                Concern::Resource => matches!(track.role(), Role::Used | Role::Free),
                Concern::Backlog => track.role() == Role::Backlog,
                Concern::Restarts => matches!(track.role(), Role::Restarts | Role::Started),
                Concern::Expiry => track.role() == Role::Expires,
                _ => false,
            };
            is_wanted && self.concerns(track.owner)
        })
    }

    /// Whether the alert is about how requests fare, or says nothing else.
    pub fn is_about_requests(&self) -> bool {
        use Concern::*;
        match self.concern {
            Errors | ClientErrors | ErrorLogs | Latency | Traffic | MissingData | Unknown => true,
            Backlog | Resource | Restarts | Expiry | Overdue | Secret => false,
        }
    }
}

fn kind_of_track(track: &Track) -> CauseKind {
    match track.role() {
        // Those who wait for a connection wait for a resource, and not for a consumer.
        Role::Backlog if track.meaning.of.as_deref().is_none_or(|of| !of.contains("connection")) => {
            CauseKind::Backlog
        }
        Role::Used | Role::Free | Role::Backlog | Role::Misses => CauseKind::Saturation,
        Role::Latency => CauseKind::Slow,
        Role::Errors | Role::Success => CauseKind::Errors,
        Role::Up | Role::Load => CauseKind::Down,
        Role::Restarts | Role::Started => CauseKind::Restarts,
        Role::Expires => CauseKind::Expiry,
        Role::LastSuccess => CauseKind::Overdue,
        Role::Unknown | Role::Capacity | Role::Sent | Role::Taken | Role::Ignored => CauseKind::Abnormal,
    }
}
