//! What a report does to its incident.

use inquest_auditor::Audited;
use inquest_core::{Claim, Evidence, Failure, Observation, Outcome, ProposedAction, Report};
use jiff::{SignedDuration, Timestamp};

use super::Engine;
use crate::{
    Grouping, IncidentId, NoteKind, Published,
    journal::{Entry, Result},
    state::Record,
};

/// This long after an alert began, all of its window's data has arrived, and another look would see no more.
const FRESH: SignedDuration = SignedDuration::from_mins(20);

impl Engine {
    /// Returns whether the look should go on.
    pub(super) fn reported(
        &mut self,
        id: IncidentId,
        number: u32,
        report: &Audited,
        last: bool,
        now: Timestamp,
    ) -> Result<bool> {
        let record = self.journal.record(id)?;
        let Some(mut record) = record.filter(|record| record.looks.running && record.looks.number == number)
        else {
            return Ok(false);
        };
        self.enter(&mut record, report, now)?;
        if record.may_merge()
            && let Some(into) = self.with_same_cause(&record.line, report)?
        {
            self.merge(record, into, Grouping::SameCause, now)?;
            return Ok(false);
        }
        if last {
            record.looks.end();
            record.looks.lacked_source = lacked_source(report);
            if wants_second_look(&record, report, now) {
                record.looks.again_for_late_data(&self.config.second_looks, now);
            }
        }
        if replaces_earlier(&record, report, last) {
            self.publish(&mut record, report, last, now)?;
        }
        self.update(record, now)?;
        Ok(true)
    }

    /// Writes the look's queries and verdicts in the ledger, whether or not its report is published.
    fn enter(&self, record: &mut Record, report: &Report, now: Timestamp) -> Result<()> {
        let queries = report.evidence.iter().skip(record.looks.evidence_recorded).map(query_entry);
        let verdicts = report.claims.iter().map(verdict_entry);
        for entry in queries.chain(verdicts) {
            self.journal.append(record.line.id, entry, now)?;
        }
        record.looks.evidence_recorded = report.evidence.len();
        Ok(())
    }

    fn publish(&self, record: &mut Record, report: &Report, last: bool, now: Timestamp) -> Result<()> {
        let id = record.line.id;
        record.looks.published = record.looks.number;
        record.report_revision += 1;
        self.plan_recounts(record, report, now);
        let conclusion = record.conclude(report, now);
        // A model may still dispute an early report, so only the last one proposes a fix.
        let may_propose = last && record.looks.is_about_this_firing();
        let proposal = if may_propose { self.propose(record, report, now)? } else { None };
        match (conclusion, proposal) {
            (Some(text), Some(note)) => {
                record.tell(NoteKind::Conclusion, format!("{text} {}", note.text), now)
            }
            (Some(text), None) => record.tell(NoteKind::Conclusion, text, now),
            (None, Some(note)) => record.outbox.tell(&note, now),
            (None, None) => {}
        }
        record.outbox.announce(now);
        self.link_report(&record.line, report)?;

        let actions = record.fixes.pending().map(|proposal| ProposedAction {
            name: proposal.action.clone(),
            entity: proposal.entity.clone(),
            service: proposal.service.clone(),
            command: proposal.command.clone(),
        });
        let concluded = Entry::Concluded { outcome: report.outcome, summary: &report.summary };
        let ledger_head = Some(self.journal.append(id, concluded, now)?);
        let report = Report { actions: actions.into_iter().collect(), ledger_head, ..report.clone() };
        self.journal.save_report(id, &Published(report))
    }
}

pub(super) fn query_entry(evidence: &Evidence) -> Entry<'_> {
    Entry::Query {
        evidence: evidence.id,
        source: &evidence.source,
        query: &evidence.query,
        range: evidence.range,
        result_sha256: evidence.sha256(),
    }
}

pub(super) fn verdict_entry(claim: &Claim) -> Entry<'_> {
    Entry::Verdict { claim: &claim.text, verdict: claim.verdict, reason: &claim.reason }
}

fn wants_second_look(record: &Record, report: &Report, now: Timestamp) -> bool {
    let worth_it = match report.outcome {
        Outcome::CauseFound => false,
        Outcome::CannotMeasure => true,
        Outcome::Inconclusive | Outcome::NoAnomaly => now.duration_since(record.line.started_at) < FRESH,
    };
    worth_it && !record.is_about_inquest()
}

fn lacked_source(report: &Report) -> bool {
    use Failure::{Denied, TimedOut, Unavailable};
    let mut observations = report.evidence.iter().map(|evidence| &evidence.observation);
    report.cause().is_none()
        && observations
            .any(|seen| matches!(seen, Observation::Failed { failure: TimedOut | Unavailable | Denied, .. }))
}

fn replaces_earlier(record: &Record, report: &Report, last: bool) -> bool {
    let Some(earlier) = &record.line.finding else { return true };
    let blind = report.outcome == Outcome::CannotMeasure && earlier.outcome != Outcome::CannotMeasure;
    // An early report would overturn a model's conclusion only until the model has spoken again.
    let premature = !last && earlier.outcome == Outcome::CauseFound;
    !record.is_report_pinned() && (record.looks.is_report_outdated() || !(blind || premature))
}
