//! The entities that the telemetry shows, and how they are joined.

mod identity;

use std::collections::{BTreeSet, VecDeque};

use foldhash::HashMap;
use inquest_core::{Entity, EntityKind};

/// An index into the graph's entities.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EntityId(u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    Calls,
    PublishesTo,
    ConsumesFrom,
    RunsOn,
    PartOf,
}

/// How trouble in an entity could reach the alert's subject.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// It is the subject, or the subject depends on it.
    Dependency,
    /// They are joined otherwise: it calls the subject, or they share a database or a host.
    Neighbour,
    /// The telemetry shows no edge of one of them.
    Unknown,
    Unconnected,
}

#[derive(Debug, Default)]
pub struct Graph {
    entities: Vec<Entity>,
    /// Every name that an entity goes by, its instances' too.
    names: HashMap<(identity::Family, String), EntityId>,
    /// For each entity, its edges out and its edges in.
    out: Vec<BTreeSet<(Relation, EntityId)>>,
    into: Vec<BTreeSet<(Relation, EntityId)>>,
}

impl Graph {
    pub fn entity(&self, id: EntityId) -> &Entity {
        &self.entities[id.0 as usize]
    }

    pub fn name(&self, id: EntityId) -> &str {
        &self.entity(id).name
    }

    pub fn kind(&self, id: EntityId) -> EntityKind {
        self.entity(id).kind
    }

    pub fn ids(&self) -> impl Iterator<Item = EntityId> + use<> {
        (0..self.entities.len() as u32).map(EntityId)
    }

    pub fn join(&mut self, from: EntityId, relation: Relation, to: EntityId) {
        if from != to {
            self.out[from.0 as usize].insert((relation, to));
            self.into[to.0 as usize].insert((relation, from));
        }
    }

    pub fn targets(&self, from: EntityId, relation: Relation) -> impl Iterator<Item = EntityId> {
        self.out[from.0 as usize].iter().filter(move |edge| edge.0 == relation).map(|edge| edge.1)
    }

    pub fn sources(&self, to: EntityId, relation: Relation) -> impl Iterator<Item = EntityId> {
        self.into[to.0 as usize].iter().filter(move |edge| edge.0 == relation).map(|edge| edge.1)
    }

    /// The other databases that a cache's callers use.
    pub fn databases_beside(&self, cache: EntityId) -> impl Iterator<Item = EntityId> {
        let callees =
            self.sources(cache, Relation::Calls).flat_map(|caller| self.targets(caller, Relation::Calls));
        callees.filter(move |callee| *callee != cache && self.kind(*callee) == EntityKind::Database)
    }

    /// Whether it calls, is called, or sends or takes messages.
    pub fn has_traffic(&self, id: EntityId) -> bool {
        let mut edges = self.out[id.0 as usize].iter().chain(&self.into[id.0 as usize]);
        edges.any(|(relation, _)| !matches!(relation, Relation::RunsOn | Relation::PartOf))
    }

    /// What an entity needs in order to work. A queue that `is_watched` needs those who empty it, and any other is
    /// only a way to those who fill it.
    pub fn dependencies(&self, id: EntityId, is_watched: bool) -> impl Iterator<Item = EntityId> {
        let needed =
            self.out[id.0 as usize].iter().filter(|(relation, _)| *relation != Relation::PublishesTo);
        let end = if is_watched { Relation::ConsumesFrom } else { Relation::PublishesTo };
        needed.map(|edge| edge.1).chain(self.sources(id, end))
    }

    /// For each entity, how its trouble could reach `subjects`.
    pub fn reach(&self, subjects: &[EntityId]) -> impl Fn(EntityId) -> Reach + use<> {
        let needed = self.walk(subjects, |id| self.dependencies(id, subjects.contains(&id)).collect());
        // Nearly everything shares a zone, so that alone joins nothing.
        let joined = self.walk(subjects, |id| {
            let is_passable = self.kind(id) != EntityKind::Zone || subjects.contains(&id);
            self.neighbours(id).filter(|_| is_passable).collect()
        });
        let is_mapped = subjects.iter().any(|subject| self.has_traffic(*subject));
        let reaches: Vec<Reach> = (self.ids())
            .map(|id| match id.0 as usize {
                index if needed[index] || subjects.is_empty() => Reach::Dependency,
                _ if !is_mapped || !self.has_traffic(id) => Reach::Unknown,
                index if joined[index] => Reach::Neighbour,
                _ => Reach::Unconnected,
            })
            .collect();
        move |id| reaches[id.0 as usize]
    }

    fn neighbours(&self, id: EntityId) -> impl Iterator<Item = EntityId> {
        self.out[id.0 as usize].iter().chain(&self.into[id.0 as usize]).map(|edge| edge.1)
    }

    fn walk(&self, starts: &[EntityId], next: impl Fn(EntityId) -> Vec<EntityId>) -> Vec<bool> {
        let mut seen = vec![false; self.entities.len()];
        let mut waiting: VecDeque<EntityId> = starts.iter().copied().collect();
        while let Some(id) = waiting.pop_front() {
            if !std::mem::replace(&mut seen[id.0 as usize], true) {
                waiting.extend(next(id));
            }
        }
        seen
    }
}
