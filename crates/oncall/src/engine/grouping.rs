//! Which alerts belong together. They start within the group window, and but for a shared cause have one scope.
//!
//! Labels can only show that two alerts are about one entity. What joins different entities is a report,
//! so a new incident can still be merged into another up to the moment that people are told of it.

use std::collections::BTreeSet;

use inquest_core::{CauseKind, Entity, EntityKind, Report, Scope, Suspect};
use jiff::Timestamp;

use super::Engine;
use crate::{
    Grouping, Line,
    journal::{Entry, Link, Result},
    state::Record,
};

/// One rule firing on this many entities at once is taken as one event, whatever the reports say.
const STORM: u32 = 10;

impl Engine {
    /// Another firing incident that this one belongs in, going by its labels.
    pub(super) fn related(&self, line: &Line) -> Result<Option<(Record, Grouping)>> {
        let entity = line.grouped_by().as_ref().map(link_name);
        let same = if line.service.is_some() { Grouping::SameService } else { Grouping::SameEntity };
        let rules = match &entity {
            Some(entity) => vec![
                (Link::Entity, entity, same),
                (Link::Explained, entity, Grouping::DependsOnCause),
                (Link::Storm, &line.title, Grouping::Storm),
            ],
            None => vec![(Link::BareRule, &line.title, Grouping::SameRule)],
        };
        for (kind, name, why) in rules {
            if let Some(record) = self.find(line, kind, name)? {
                return Ok(Some((record, why)));
            }
        }
        Ok(None)
    }

    pub(super) fn with_same_cause(&self, line: &Line, report: &Report) -> Result<Option<Record>> {
        let Some(cause) = report.cause() else { return Ok(None) };
        self.find(&within_reach(line, &cause.entity), Link::Cause, &cause_name(cause))
    }

    fn find(&self, line: &Line, kind: Link, name: &str) -> Result<Option<Record>> {
        let found = self.journal.linked(line, (kind, name), self.config.group_window, 1)?;
        found.first().map_or(Ok(None), |id| self.journal.record(*id))
    }

    /// `line` describes one alert, and has the id of the incident that it went to.
    pub(super) fn link_alert(&self, line: &Line, why: Grouping) -> Result<()> {
        match (line.grouped_by(), why) {
            // A link from each alert that joins would let a trickle stretch one incident over hours.
            (_, Grouping::SameService | Grouping::SameEntity | Grouping::SameRule | Grouping::FiredAgain) => {
                Ok(())
            }
            (None, _) => self.journal.link(line, Link::BareRule, &line.title),
            (Some(entity), Grouping::Opened) => {
                self.journal.link(line, Link::Opener, &line.title)?;
                self.journal.link(line, Link::Entity, &link_name(&entity))
            }
            (Some(entity), _) => self.journal.link(line, Link::Entity, &link_name(&entity)),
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
        self.journal.link(&within_reach(line, &cause.entity), Link::Cause, &cause_name(cause))?;
        explained(cause, report)
            .iter()
            .map(link_name)
            .try_for_each(|name| self.journal.link(line, Link::Explained, &name))
    }

    pub(super) fn merge(
        &mut self,
        from: Record,
        mut into: Record,
        why: Grouping,
        now: Timestamp,
    ) -> Result<()> {
        // A damaged alert must show while it is still in its own incident.
        self.journal.alerts(from.line.id, u32::MAX)?;
        self.journal.append(from.line.id, Entry::Merged { into: into.line.id, why }, now)?;
        self.journal.merge(from.line.id, into.line.id, why)?;
        into.absorb(from, now);
        self.update(into, now)
    }
}

impl Line {
    /// Its service, or else its entity. A namespace holds too many unrelated things to group by.
    pub(crate) fn grouped_by(&self) -> Option<Entity> {
        let entity = self.entity.clone().filter(|entity| entity.kind != EntityKind::Namespace);
        self.service.as_ref().map(Entity::service).or(entity)
    }
}

/// Links are stored under this name.
fn link_name(entity: &Entity) -> String {
    use EntityKind::*;
    match entity.kind {
        // Labels often cannot tell these apart: `job="redis"` may be any of them.
        Service | Job | Database | External => entity.name.clone(),
        Instance | Host | Zone | Queue | Namespace => format!("{:?} {entity}", entity.kind),
    }
}

/// One service may have two unrelated faults. One sick database is slow for this caller and down for that one.
fn cause_name(cause: &Suspect) -> String {
    match cause.entity.as_service() {
        Some(service) => format!("{:?} {service}", cause.kind),
        None => link_name(&cause.entity),
    }
}

/// The line without its namespaces, if the cause's name means the same thing in all of them.
fn within_reach(line: &Line, cause: &Entity) -> Line {
    use EntityKind::*;
    let is_shared = match cause.kind {
        Host | Zone => true,
        // Each namespace may have a `postgres` of its own, but not a `pg.data.svc`.
        Database | External => cause.name.contains('.'),
        Service | Instance | Queue | Job | Namespace => false,
    };
    let wide = Scope { namespace: None, service_namespace: None, ..line.scope.clone() };
    Line { scope: if is_shared { wide } else { line.scope.clone() }, ..line.clone() }
}

/// The cause, its service and, where the fault can spread, all that call them directly or through others.
fn explained(cause: &Suspect, report: &Report) -> BTreeSet<Entity> {
    use CauseKind::*;
    let mut entities = BTreeSet::from([cause.entity.clone()]);
    entities.extend(cause.service.iter().map(Entity::service));
    let spreads = !matches!(cause.kind, Secret | Silent | Backlog | Expiry | Overdue);
    let mut callees = if spreads { Vec::from_iter(entities.clone()) } else { Vec::new() };
    while let Some(callee) = callees.pop() {
        let callee = link_name(&callee);
        for call in report.calls.iter().filter(|call| link_name(&call.callee()) == callee) {
            // A producer does not wait for the consumer behind its queue.
            if entities.insert(call.caller()) && call.caller_kind != EntityKind::Queue {
                callees.push(call.caller());
            }
        }
    }
    entities
}
