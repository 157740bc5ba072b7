//! Which alerts belong together. Every rule needs the same scope and starts within the group window.
//!
//! Labels can only show that two alerts are about one service. What joins different services is a report,
//! so a new incident can still be merged into another up to the moment that people are told of it.

use std::collections::BTreeSet;

use inquest_core::{CauseKind, Report, Suspect};
use jiff::Timestamp;

use super::Engine;
use crate::{
    Grouping, Line,
    journal::{Entry, Link, Result},
    state::Record,
};

/// One rule firing on this many services at once is taken as one event, whatever the reports say.
const STORM: u32 = 10;

impl Engine {
    /// Another firing incident that this one belongs in, going by its labels.
    pub(super) fn related(&self, line: &Line) -> Result<Option<(Record, Grouping)>> {
        let rules = match line.service.as_deref() {
            Some(service) => vec![
                (Link::Service, service, Grouping::SameService),
                (Link::Explained, service, Grouping::DependsOnCause),
                (Link::Storm, &line.title, Grouping::Storm),
            ],
            None => vec![(Link::BareRule, line.title.as_str(), Grouping::SameRule)],
        };
        for (kind, name, why) in rules {
            if let Some(record) = self.find(line, kind, name)? {
                return Ok(Some((record, why)));
            }
        }
        Ok(None)
    }

    pub(super) fn with_same_cause(&self, line: &Line, report: &Report) -> Result<Option<Record>> {
        report.cause().map_or(Ok(None), |cause| self.find(line, Link::Cause, &cause_name(cause)))
    }

    fn find(&self, line: &Line, kind: Link, name: &str) -> Result<Option<Record>> {
        let found = self.journal.linked(line, (kind, name), self.config.group_window, 1)?;
        found.first().map_or(Ok(None), |id| self.journal.record(*id))
    }

    /// `line` describes one alert, and has the id of the incident that it went to.
    pub(super) fn link_alert(&self, line: &Line, why: Grouping) -> Result<()> {
        match (&line.service, why) {
            // A link from each alert that joins would let a trickle stretch one incident over hours.
            (_, Grouping::SameService | Grouping::SameRule) => Ok(()),
            (None, _) => self.journal.link(line, Link::BareRule, &line.title),
            (Some(service), Grouping::Opened) => {
                self.journal.link(line, Link::Opener, &line.title)?;
                self.journal.link(line, Link::Service, service)
            }
            (Some(service), _) => self.journal.link(line, Link::Service, service),
        }
    }

    /// Makes this incident the one that gathers its rule's storm, if there is a storm.
    pub(super) fn link_storm(&self, line: &Line) -> Result<()> {
        let others =
            self.journal.linked(line, (Link::Opener, &line.title), self.config.group_window, STORM)?;
        if others.len() as u32 + 1 < STORM {
            return Ok(());
        }
        self.journal.link(line, Link::Storm, &line.title)
    }

    pub(super) fn link_report(&self, line: &Line, report: &Report) -> Result<()> {
        self.journal.unlink_cause(line.id)?;
        let Some(cause) = report.cause().filter(|_| !report.disputed) else { return Ok(()) };
        self.journal.link(line, Link::Cause, &cause_name(cause))?;
        explained(cause, report)
            .into_iter()
            .try_for_each(|name| self.journal.link(line, Link::Explained, name))
    }

    pub(super) fn merge(
        &mut self,
        from: Record,
        mut into: Record,
        why: Grouping,
        now: Timestamp,
    ) -> Result<()> {
        self.journal.append(from.line.id, Entry::Merged { into: into.line.id, why }, now)?;
        self.journal.merge(from.line.id, into.line.id, why)?;
        into.absorb(from, now);
        self.update(into, now)
    }
}

fn cause_name(cause: &Suspect) -> String {
    format!("{:?} {}", cause.kind, cause.entity.name)
}

/// The cause's service and, where the fault can spread, all that call it directly or through others.
fn explained<'a>(cause: &'a Suspect, report: &'a Report) -> BTreeSet<&'a str> {
    let mut services = BTreeSet::from([cause.entity.name.as_str()]);
    let spreads = !matches!(cause.kind, CauseKind::Secret | CauseKind::Silent);
    let mut callees = if spreads { vec![cause.entity.name.as_str()] } else { Vec::new() };
    while let Some(callee) = callees.pop() {
        for call in report.calls.iter().filter(|call| call.callee == callee) {
            if services.insert(&call.caller) {
                callees.push(&call.caller);
            }
        }
    }
    services
}
