//! The life of an incident's proposals: offered, decided, run once, measured. Only the last can be open.

use inquest_core::{Recovery, RecoveryState};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{
    Approval, Decision, IncidentId, Note, NoteKind, Proposal, ProposalId, ProposalState, RecoveryChecks, Run,
    RunEnd, Withdrawal, action::Offer,
};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fixes {
    pub proposals: Vec<Proposal>,
    pub no_action: Option<String>,
    /// A measurement of recovery is under way.
    pub measuring: bool,
    remind_at: Option<Timestamp>,
    measure_at: Option<Timestamp>,
    /// How many proposals were made before the incident last reopened.
    #[serde(default)]
    earlier: usize,
}

impl Fixes {
    pub fn state(&self) -> Option<ProposalState> {
        self.proposals.last().map(|proposal| proposal.state)
    }

    pub fn last_in(&mut self, state: ProposalState) -> Option<&mut Proposal> {
        self.proposals.last_mut().filter(|proposal| proposal.state == state)
    }

    pub fn pending(&self) -> Option<&Proposal> {
        self.proposals.last().filter(|proposal| proposal.state == ProposalState::Pending)
    }

    pub fn is_acting(&self) -> bool {
        matches!(self.state(), Some(ProposalState::Running | ProposalState::Verifying))
    }

    pub fn has_recovered(&self) -> bool {
        let recovery = self.of_this_firing().last().and_then(|proposal| proposal.recovery.as_ref());
        recovery.is_some_and(|recovery| recovery.state == RecoveryState::Recovered)
    }

    /// Whether a person has said no to this command, or yes during this firing. They are not asked again.
    pub fn was_decided(&self, command: &str) -> bool {
        let rejected = self.proposals.iter().filter(|proposal| proposal.state == ProposalState::Rejected);
        let mut deciding = rejected.chain(self.of_this_firing());
        deciding.any(|proposal| proposal.command == command && proposal.decision.is_some())
    }

    fn of_this_firing(&self) -> &[Proposal] {
        self.proposals.get(self.earlier..).unwrap_or_default()
    }

    /// Forgets the offers that nobody answered, or each firing would add one. The ledger keeps them.
    pub fn reopen(&mut self) {
        self.proposals.retain(|proposal| proposal.decision.is_some());
        self.earlier = self.proposals.len();
    }

    pub fn set_back(&mut self, by: SignedDuration) {
        self.remind_at.iter_mut().chain(&mut self.measure_at).for_each(|at| *at -= by);
        if let Some(pending) = self.last_in(ProposalState::Pending) {
            pending.expires_at -= by;
        }
        if let Some(run) = self.last_in(ProposalState::Verifying).and_then(|proposal| proposal.run.as_mut()) {
            run.at -= by;
        }
    }

    pub fn timer(&self) -> Option<Timestamp> {
        let last = self.proposals.last()?;
        match last.state {
            ProposalState::Pending => self.remind_at.or(Some(last.expires_at)),
            _ => self.measure_at,
        }
    }

    pub fn propose(
        &mut self,
        id: IncidentId,
        offer: &Offer,
        still_to_do: Option<&str>,
        approval: &Approval,
        now: Timestamp,
    ) -> Note {
        let command = offer.command.to_string();
        let proposal = Proposal {
            id: ProposalId::new(id, self.proposals.len(), &command, now),
            action: offer.action.name.clone(),
            entity: offer.entity.clone(),
            service: offer.service.clone(),
            target: offer.target.clone(),
            command,
            proposed_at: now,
            expires_at: now + approval.expires_after,
            state: ProposalState::Pending,
            decision: None,
            run: None,
            recovery: None,
            measured_at: None,
            withdrawal: None,
            still_to_do: still_to_do.map(str::to_owned),
        };
        let note = note(NoteKind::Proposal, &proposal, &proposal.status());
        self.proposals.push(proposal);
        self.remind_at = Some(now + approval.remind_after);
        note
    }

    pub fn withdraw(&mut self, why: Withdrawal) {
        if let Some(pending) = self.last_in(ProposalState::Pending) {
            (pending.state, pending.withdrawal) = (ProposalState::Withdrawn, Some(why));
        }
    }

    /// Approval goes straight to `Running`: from this commit on, the action counts as having been tried.
    pub fn decide(&mut self, state: ProposalState, by: &str, now: Timestamp) -> Option<Proposal> {
        let pending = self.last_in(ProposalState::Pending)?;
        pending.state = state;
        pending.decision = Some(Decision { by: by.to_owned(), at: now });
        Some(pending.clone())
    }

    /// Expires a proposal that nobody answered, or gives its one reminder.
    pub fn chase(&mut self, now: Timestamp) -> Option<Note> {
        let pending = self.proposals.last_mut().filter(|last| last.state == ProposalState::Pending)?;
        if now >= pending.expires_at {
            pending.state = ProposalState::Expired;
            return None;
        }
        self.remind_at.take_if(|at| *at <= now)?;
        Some(note(NoteKind::Reminder, pending, &format!("Nobody has answered. {}", pending.status())))
    }

    pub fn ran(&mut self, run: Run, checks: &RecoveryChecks) -> Option<Note> {
        let proposal = self.last_in(ProposalState::Running)?;
        let failed = run.end == RunEnd::Failed;
        proposal.state = if failed { ProposalState::Done } else { ProposalState::Verifying };
        let measure_at = (!failed).then(|| run.at + checks.settle + checks.check_every);
        let detail = if run.end == RunEnd::Succeeded { String::new() } else { format!(" ({})", run.detail) };
        proposal.run = Some(run);
        let note = note(NoteKind::Action, proposal, &(proposal.status() + &detail));
        self.measure_at = measure_at;
        Some(note)
    }

    /// If a measurement is due, begins it and returns when the action ended.
    pub fn begin_measuring(&mut self, now: Timestamp) -> Option<Timestamp> {
        self.measure_at.take_if(|at| *at <= now)?;
        self.measuring = true;
        Some(self.proposals.last()?.run.as_ref()?.at)
    }

    pub fn interrupt_measuring(&mut self, now: Timestamp) {
        if std::mem::take(&mut self.measuring) {
            self.measure_at = Some(now);
        }
    }

    /// Returns the note once the verdict is final. A fix may be slow, so only `Recovered` is final early.
    pub fn measured(&mut self, recovery: Recovery, checks: &RecoveryChecks, now: Timestamp) -> Option<Note> {
        self.measuring = false;
        let proposal = self.last_in(ProposalState::Verifying)?;
        let out_of_time = now >= proposal.run.as_ref()?.at + checks.give_up_after;
        let is_final = out_of_time || recovery.state == RecoveryState::Recovered;
        let note = note(NoteKind::Recovery, proposal, &proposal.measured(&recovery));
        (proposal.recovery, proposal.measured_at) = (Some(recovery), Some(now));
        if is_final {
            proposal.state = ProposalState::Done;
            return Some(note);
        }
        self.measure_at = Some(now + checks.check_every);
        None
    }
}

fn note(kind: NoteKind, proposal: &Proposal, news: &str) -> Note {
    Note { kind, text: format!("Fix \"{}\" on {}. {news}", proposal.action, proposal.place()) }
}
