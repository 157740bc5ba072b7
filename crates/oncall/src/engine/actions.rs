//! Offering a fix, deciding on it, and recording how it went.

use inquest_core::{Recovery, RecoveryState, Report, wording};
use jiff::Timestamp;

use super::{Engine, Job};
use crate::{
    IncidentId, Note, Proposal, ProposalId, ProposalState, Refusal, Run, State, Withdrawal,
    action::Offer,
    journal::{Entry, Mark, Result},
    state::Record,
};

impl Engine {
    /// Makes the open proposal agree with the report. Returns the note for a new one, if that is news.
    pub(super) fn propose(
        &self,
        record: &mut Record,
        report: &Report,
        now: Timestamp,
    ) -> Result<Option<Note>> {
        let offer = self.offer(record, report)?;
        let explain = report.cause().is_some() && !self.config.actions.is_empty();
        record.fixes.no_action = offer.as_ref().err().filter(|_| explain).map(|reason| (*reason).to_owned());
        let command = offer.as_ref().ok().map(|offer| offer.command.to_string());
        if record.fixes.pending().map(|pending| &pending.command) == command.as_ref() {
            return Ok(None);
        }
        record.fixes.withdraw(Withdrawal::ConclusionChanged);
        let Ok(offer) = offer else { return Ok(None) };
        let still_to_do = record.line.still_to_do();
        let note = record.fixes.propose(record.line.id, &offer, still_to_do, &self.config.approval, now);
        if let Some(Proposal { id, command, .. }) = record.fixes.pending() {
            self.journal.append(record.line.id, Entry::Proposed { proposal: id, command }, now)?;
        }
        Ok(record.is_news(offer.command.to_string()).then_some(note))
    }

    /// The first declared action that answers the cause and is still untried, or why there is none.
    fn offer(&self, record: &Record, report: &Report) -> Result<Result<Offer<'_>, &'static str>> {
        if report.disputed {
            return Ok(Err(wording::DISPUTED));
        }
        if record.line.asked_by.is_some() {
            return Ok(Err("Only an alert that is firing gets one."));
        }
        if record.line.state == State::Resolved {
            return Ok(Err("The alert has resolved."));
        }
        let mut reason = "No declared action covers this kind of cause, entity, target and scope.";
        for offer in self.config.offers(report) {
            let command = offer.command.to_string();
            if !record.fixes.was_decided(&command) && !self.has_run_since(record, &command)? {
                return Ok(Ok(offer));
            }
            reason = "Each action that covers this cause has already been run or rejected.";
        }
        Ok(Err(reason))
    }

    /// Two incidents can share a cause, and a second roll-back would undo the first.
    fn has_run_since(&self, record: &Record, command: &str) -> Result<bool> {
        let ran_at = self.journal.marked(Mark::Ran { command })?;
        let began = record.line.started_at.min(record.flapping.reopened_at.unwrap_or(record.line.opened_at));
        Ok(ran_at.is_some_and(|ran_at| ran_at + self.config.recovery.settle >= began))
    }

    pub fn decide(
        &mut self,
        id: &ProposalId,
        approve: bool,
        by: &str,
        now: Timestamp,
    ) -> Result<Result<Proposal, Refusal>> {
        let record = id.incident().map_or(Ok(None), |incident| self.journal.record(incident))?;
        let Some(mut record) = record else { return Ok(Err(Refusal::NotFound)) };
        let incident = record.line.id;
        let offer = match self.decidable(&record, id, by, now)? {
            Ok(offer) => offer,
            Err(Refusal::Withdrawn) if record.fixes.pending().is_some_and(|pending| pending.id == *id) => {
                let has_run = match record.fixes.pending() {
                    Some(pending) => self.has_run_since(&record, &pending.command)?,
                    None => false,
                };
                record.fixes.withdraw(if has_run {
                    Withdrawal::AlreadyRun
                } else {
                    Withdrawal::ActionChanged
                });
                return self.update(record, now).map(|()| Err(Refusal::Withdrawn));
            }
            Err(refusal) => return Ok(Err(refusal)),
        };
        if approve {
            self.journal.append(incident, Entry::Approved { proposal: id, by }, now)?;
            self.journal.mark(Mark::Ran { command: &offer.command.to_string() }, now)?;
            self.effects.jobs.push(Job::Act {
                incident,
                timeout: offer.action.timeout,
                command: offer.command,
            });
        } else {
            self.journal.append(incident, Entry::Rejected { proposal: id, by }, now)?;
        }
        let state = if approve { ProposalState::Running } else { ProposalState::Rejected };
        let decided = record.fixes.decide(state, by, now).ok_or(Refusal::AlreadyDecided);
        self.update(record, now)?;
        Ok(decided)
    }

    /// The action as it is declared now, if this person may decide on it and it is still what was shown.
    fn decidable(
        &self,
        record: &Record,
        id: &ProposalId,
        by: &str,
        now: Timestamp,
    ) -> Result<Result<Offer<'_>, Refusal>> {
        let Some(proposal) = record.fixes.proposals.iter().find(|proposal| proposal.id == *id) else {
            return Ok(Err(Refusal::NotFound));
        };
        let action = self.config.actions.iter().find(|action| action.name == proposal.action);
        let offer = action
            .and_then(|action| {
                action.fill(proposal.entity.clone(), proposal.target.as_deref(), &record.line.scope)
            })
            .filter(|offer| offer.command.to_string() == proposal.command);
        Ok(match offer {
            _ if proposal.decision.is_some() => Err(Refusal::AlreadyDecided),
            _ if record.line.state == State::Resolved => Err(Refusal::Resolved),
            _ if now >= proposal.expires_at || proposal.state == ProposalState::Expired => {
                Err(Refusal::Expired)
            }
            _ if proposal.state != ProposalState::Pending => Err(Refusal::Withdrawn),
            _ if self.has_run_since(record, &proposal.command)? => Err(Refusal::Withdrawn),
            None => Err(Refusal::Withdrawn),
            Some(offer) if !offer.action.may_be_decided_by(by) => Err(Refusal::NotAllowed),
            Some(offer) => Ok(offer),
        })
    }

    pub(super) fn ran(&mut self, id: IncidentId, run: Run, now: Timestamp) -> Result<()> {
        // The clock may have been set back since it ended.
        let run = Run { at: run.at.min(now), ..run };
        let Some(mut record) = self.journal.record(id)? else { return Ok(()) };
        let Some(running) = record.fixes.last_in(ProposalState::Running) else { return Ok(()) };
        self.journal.append(id, Entry::Ran { proposal: &running.id, run: &run }, now)?;
        if let Some(note) = record.fixes.ran(run, &self.config.recovery) {
            record.outbox.tell(&note, now);
        }
        self.update(record, now)
    }

    pub(super) fn measured(&mut self, id: IncidentId, mut recovery: Recovery, now: Timestamp) -> Result<()> {
        recovery.make_finite();
        let Some(mut record) = self.journal.record(id)? else { return Ok(()) };
        let Some(verifying) = record.fixes.last_in(ProposalState::Verifying) else { return Ok(()) };
        self.journal.append(id, Entry::Measured { proposal: &verifying.id, recovery: &recovery }, now)?;
        let persists = recovery.state == RecoveryState::NotRecovered;
        if let Some(note) = record.fixes.measured(recovery, &self.config.recovery, now) {
            record.outbox.tell(&note, now);
            if record.line.state == State::Firing {
                record.recounts.schedule(now);
            }
            if persists {
                record.looks.again_for_change(self.config.look_again_after, now);
            }
        }
        self.update(record, now)
    }
}
