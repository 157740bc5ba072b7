//! Keeps the impact and the chart of a published report current.

use inquest_auditor::Audited;
use inquest_core::{Outcome, Report, Role};
use jiff::{SignedDuration, Timestamp};

use super::{
    Engine, Job, Recount,
    reports::{query_entry, verdict_entry},
};
use crate::{
    IncidentId, Published, State,
    journal::Result,
    state::{MAX_COUNTED, Record},
};

/// How long a count waits where `concurrency` of them are running.
const CROWDED_WAIT: SignedDuration = SignedDuration::from_secs(5);

impl Engine {
    pub(super) fn plan_recounts(&self, record: &mut Record, report: &Report, now: Timestamp) {
        let is_trouble = matches!(report.outcome, Outcome::CauseFound | Outcome::Inconclusive);
        let has_figures = report.symptom.is_some() || report.impact.queries.is_some();
        let is_wanted = is_trouble
            && has_figures
            && record.looks.is_about_this_firing()
            && record.line.asked_by.is_none();
        // A report on an old alert ends long before now.
        let first = (report.window.end.min(now) + self.config.recount_every).max(now);
        record.recounts.start_over(is_wanted.then_some(first));
    }

    /// Returns whether one was due.
    pub(super) fn start_recount(&mut self, record: &mut Record, now: Timestamp) -> Result<bool> {
        if record.recounts.timer().is_none_or(|due| now < due) {
            return Ok(false);
        }
        let running = self.journal.busy()?.iter().filter(|busy| busy.recounts.running).count();
        if running >= self.config.concurrency {
            record.recounts.schedule(now + CROWDED_WAIT);
        } else if let Some(report) = self.journal.report(record.line.id)? {
            // A sender may date the end of an alert before the last count.
            let end = record.line.resolved_at.map_or(now, |end| report.impact.as_of.unwrap_or(end).max(end));
            let until = end.min(record.line.started_at.min(now) + MAX_COUNTED).min(now);
            let recount = Recount { incident: record.line.id, revision: record.report_revision, until };
            record.recounts.begin();
            self.effects.jobs.push(Job::Recount(recount, Box::new(report)));
        } else {
            record.recounts.start_over(None);
        }
        Ok(true)
    }

    pub(super) fn recounted(
        &mut self,
        recount: Recount,
        report: Option<&Audited>,
        now: Timestamp,
    ) -> Result<()> {
        let Some(mut record) = self.journal.record(recount.incident)? else { return Ok(()) };
        let age = now.duration_since(record.line.started_at);
        let firing_for = (record.line.state == State::Firing && age < MAX_COUNTED).then_some(age);
        record.recounts.end(report.is_some(), firing_for, self.config.recount_every, now);
        // Another report may have been published meanwhile.
        let Some(report) = report.filter(|_| recount.revision == record.report_revision) else {
            return self.journal.save(&record);
        };
        let ledger_head = self.enter_impact(recount.incident, report, now)?.or(report.ledger_head.clone());
        self.journal
            .save_report(recount.incident, &Published(Report { ledger_head, ..Report::clone(report) }))?;
        self.update(record, now)
    }

    /// Writes the impact's queries and verdict in the ledger, and returns its head.
    fn enter_impact(&self, id: IncidentId, report: &Report, now: Timestamp) -> Result<Option<String>> {
        let Some(claim) = report.claims.iter().find(|claim| claim.role == Role::Impact) else {
            return Ok(None);
        };
        for evidence in claim.evidence.iter().filter_map(|id| report.evidence(*id)) {
            self.journal.append(id, query_entry(evidence), now)?;
        }
        self.journal.append(id, verdict_entry(claim), now).map(Some)
    }
}
