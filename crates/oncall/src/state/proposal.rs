//! One offered fix, and how far it has got.

use std::fmt;

use inquest_core::{Entity, Recovery, RecoveryState, format, wording};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{IncidentId, Unavailable};

/// Opaque, and short enough for a button.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProposalId(pub String);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub id: ProposalId,
    /// The declared action's name.
    pub action: String,
    /// What it acts on.
    pub entity: Entity,
    /// The service that the entity is, or belongs to.
    pub service: Option<String>,
    pub target: Option<String>,
    /// Exactly what will run.
    pub command: String,
    pub proposed_at: Timestamp,
    pub expires_at: Timestamp,
    pub state: ProposalState,
    pub decision: Option<Decision>,
    pub run: Option<Run>,
    /// The latest measurement. It is final once the state is `Done`.
    pub recovery: Option<Recovery>,
    #[serde(default)]
    pub measured_at: Option<Timestamp>,
    #[serde(default)]
    pub withdrawal: Option<Withdrawal>,
    /// What is left for a person even if it works, as a sentence.
    #[serde(default)]
    pub still_to_do: Option<String>,
}

/// Why a proposal was withdrawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Withdrawal {
    Resolved,
    ConclusionChanged,
    ActionChanged,
    AlreadyRun,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProposalState {
    Pending,
    Rejected,
    Expired,
    Withdrawn,
    Running,
    Verifying,
    Done,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub by: String,
    pub at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub end: RunEnd,
    /// The exit or HTTP status, and the start of the output. Redacted.
    pub detail: String,
    pub at: Timestamp,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunEnd {
    /// It ran, which does not yet mean that it worked.
    Succeeded,
    Failed,
    /// It timed out, or Inquest stopped meanwhile. It is never run again.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no such incident or proposal")]
    NotFound,
    #[error("you are not among this action's approvers")]
    NotAllowed,
    #[error("this proposal has already been decided")]
    AlreadyDecided,
    #[error("this proposal has expired")]
    Expired,
    #[error("the alert has resolved, so nothing will be run")]
    Resolved,
    #[error("this proposal was withdrawn: the conclusion or the action changed, or it has been run already")]
    Withdrawn,
    #[error("a fix that is under way or has worked rests on this report, so it is not replaced")]
    Pinned,
    #[error("the note is too long: keep it to {} bytes", Refusal::MAX_NOTE)]
    TooLong,
    #[error(transparent)]
    Unavailable(#[from] Unavailable),
}

impl Refusal {
    pub(crate) const MAX_NOTE: usize = 10_000;
}

impl ProposalId {
    /// The digest keeps a button that outlived its journal from approving some other command.
    pub(crate) fn new(incident: IncidentId, index: usize, command: &str, now: Timestamp) -> Self {
        let digest = Sha256::digest(format!("{index} {now} {command}"));
        Self(format!("{incident}-{}", hex::encode(&digest[..6])))
    }

    pub(crate) fn incident(&self) -> Option<IncidentId> {
        self.0.split_once('-')?.0.parse().ok()
    }
}

impl fmt::Display for ProposalId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

impl Proposal {
    /// What it acts on, in words.
    pub fn place(&self) -> String {
        wording::entity(&self.entity)
    }

    /// Where it stands, in a sentence or two of plain text.
    pub fn status(&self) -> String {
        let by = self.decision.as_ref().map_or("", |decision| &decision.by);
        let ran = match self.run.as_ref().map(|run| run.end) {
            None => "It is running.",
            Some(RunEnd::Succeeded) => "It ran.",
            Some(RunEnd::Failed) => "It failed.",
            Some(RunEnd::Unknown) => "Whether it took effect is unknown, and it will not be run again.",
        };
        match (self.state, &self.recovery) {
            (ProposalState::Pending, _) => {
                format!("Awaits approval until {}.", format::clock(self.expires_at))
            }
            (ProposalState::Rejected, _) => format!("Rejected by {by}."),
            (ProposalState::Expired, _) => "Expired unanswered.".into(),
            (ProposalState::Withdrawn, _) => match self.withdrawal {
                Some(Withdrawal::Resolved) => {
                    "Withdrawn, since the alert resolved before anyone approved it."
                }
                Some(Withdrawal::ConclusionChanged) => {
                    "Withdrawn, since a newer report no longer calls for it."
                }
                Some(Withdrawal::ActionChanged) => "Withdrawn, since the action's configuration has changed.",
                Some(Withdrawal::AlreadyRun) => "Withdrawn, since it has already run for another incident.",
                None => "Withdrawn.",
            }
            .into(),
            (ProposalState::Verifying, _) => format!("Approved by {by}. {ran} Measuring recovery."),
            (ProposalState::Done, Some(recovery)) => {
                format!("Approved by {by}. {ran} {}", self.measured(recovery))
            }
            (ProposalState::Running | ProposalState::Done, _) => format!("Approved by {by}. {ran}"),
        }
    }

    /// What a measurement showed, and what is still left to do.
    pub(super) fn measured(&self, recovery: &Recovery) -> String {
        self.still_to_do.iter().fold(verdict(recovery), |verdict, rest| format!("{verdict} {rest}"))
    }
}

fn verdict(recovery: &Recovery) -> String {
    let mut verdict = wording::recovery(recovery.state).to_owned();
    verdict[..1].make_ascii_uppercase();
    match (recovery.before, recovery.after) {
        (Some(before), Some(after)) if recovery.state != RecoveryState::Unknown => {
            let [before, after] = [before, after].map(|level| format::level(level, recovery.unit));
            format!("{verdict}: {} went from {before} to {after}.", recovery.title)
        }
        _ => format!("{verdict}: {}.", recovery.reason.trim_end_matches('.')),
    }
}
