//! What happened, in order: for the page, its chart and the postmortem.

use inquest_core::{RecoveryState, wording};
use inquest_oncall::{Incident, ProposalState, RunEnd};
use jiff::Timestamp;

/// A storm's alerts would bury everything else.
const MAX_ALERTS: usize = 3;

pub struct Event {
    pub at: Timestamp,
    pub kind: Kind,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Change,
    Onset,
    Alert,
    /// A step of Inquest's, or of a person's.
    Step,
    Fix,
    Recovered,
    Resolved,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Change => "change",
            Self::Onset => "onset",
            Self::Alert => "alert",
            Self::Step => "step",
            Self::Fix => "fix",
            Self::Recovered => "recovered",
            Self::Resolved => "resolved",
        }
    }
}

pub fn timeline(incident: &Incident) -> Vec<Event> {
    let mut events = Vec::new();
    let mut add = |at, kind, text: String| events.push(Event { at, kind, text });
    if let Some(report) = &incident.report {
        for change in &report.changes {
            add(change.at, Kind::Change, format!("{}: {}", change.service, change.detail));
        }
        if let Some(onset) = report.onset {
            add(onset, Kind::Onset, "Behaviour changed".into());
        }
    }
    let asked_by = incident.line.asked_by.as_ref();
    if let Some(by) = asked_by {
        add(incident.line.opened_at, Kind::Step, format!("Asked by {by}"));
    }
    for grouped in incident.alerts.iter().filter(|_| asked_by.is_none()).take(MAX_ALERTS) {
        let entity = grouped
            .alert
            .entities
            .first()
            .map(|entity| format!(" on {}", wording::entity(entity)))
            .unwrap_or_default();
        add(grouped.alert.starts_at, Kind::Alert, format!("{} fired{entity}", grouped.alert.name));
    }
    if let Some(finding) = &incident.line.finding {
        add(finding.at, Kind::Step, "Inquest made this report".into());
    }
    for proposal in &incident.proposals {
        let action = &proposal.action;
        if let Some(decision) = &proposal.decision {
            let verb = if proposal.state == ProposalState::Rejected { "rejected" } else { "approved" };
            add(decision.at, Kind::Step, format!("{} {verb} {action}", decision.by));
        }
        if let Some(run) = &proposal.run {
            let (kind, end) = match run.end {
                RunEnd::Succeeded => (Kind::Fix, "ran"),
                RunEnd::Failed => (Kind::Step, "failed"),
                RunEnd::Unknown => (Kind::Step, "may or may not have run"),
            };
            add(run.at, kind, format!("{action} {end} on {}", proposal.place()));
        }
        if let Some(recovery) = proposal.recovery.as_ref().filter(|_| proposal.state == ProposalState::Done)
            && let Some(at) = proposal.measured_at.or(recovery.points.last().map(|(at, _)| *at))
        {
            let kind = if recovery.state == RecoveryState::Recovered { Kind::Recovered } else { Kind::Step };
            add(at, kind, format!("Measured {}: {}", recovery.title, wording::recovery(recovery.state)));
        }
    }
    if let Some(at) = incident.line.resolved_at.filter(|_| asked_by.is_none()) {
        add(at, Kind::Resolved, "The last alert resolved".into());
    }
    // An onset is no finer than a second, so within one a change stays before it.
    events.sort_by_key(|event| event.at.as_second());
    events
}
