//! One thing has one identity, whether it is met as a peer's address, an exporter's job, a process or a log's source.

use inquest_catalog::is_address;
use inquest_core::{Entity, EntityKind};

use super::{EntityId, Graph, Relation};

/// Domains within which the first label is the thing's own name.
const PRIVATE_DOMAINS: [&str; 5] = [".svc", ".local", ".consul", ".lan", ".localdomain"];

/// Names are compared only within a family: a queue and a service called `orders` are two things.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Family {
    Program,
    Other(EntityKind),
}

impl Family {
    fn of(kind: EntityKind) -> Self {
        use EntityKind::*;
        match kind {
            Service | Instance | Database | Job | External => Self::Program,
            Host | Zone | Queue | Namespace => Self::Other(kind),
        }
    }
}

impl Graph {
    /// The entity that goes by this name, which is added if it is new. What spans say of its kind stands, so
    /// they are read first.
    pub fn add(&mut self, entity: &Entity) -> EntityId {
        self.find(entity).unwrap_or_else(|| {
            let name = if entity.kind == EntityKind::Database { short(&entity.name) } else { &entity.name };
            self.insert(Entity::new(entity.kind, name))
        })
    }

    /// A service under exactly this name, since two that trace are two things however alike their names.
    pub fn add_service(&mut self, name: &str) -> EntityId {
        self.named(Family::Program, name).unwrap_or_else(|| self.insert(Entity::service(name)))
    }

    /// A peer that spans call, and that is no database. With a private name it is a service that does not trace.
    pub fn add_peer(&mut self, host: &str) -> EntityId {
        let is_private = !short(host).contains('.') && !is_address(host);
        let (kind, name) =
            if is_private { (EntityKind::Service, short(host)) } else { (EntityKind::External, host) };
        self.add(&Entity::new(kind, name))
    }

    /// Another name for an entity, such as one of its instances' or its address.
    pub fn alias(&mut self, id: EntityId, name: &str) {
        self.names.entry((Family::of(self.kind(id)), name.to_owned())).or_insert(id);
    }

    pub fn find(&self, entity: &Entity) -> Option<EntityId> {
        let family = Family::of(entity.kind);
        let exact = self.named(family, &entity.name).or_else(|| self.named(family, short(&entity.name)));
        // A pod is named after its workload, and then some suffixes.
        let workload = || {
            let mut prefixes = entity.name.rmatch_indices('-').map(|(at, _)| &entity.name[..at]);
            prefixes
                .find_map(|prefix| self.named(family, prefix))
                .filter(|_| entity.kind == EntityKind::Instance)
        };
        exact.or_else(workload)
    }

    /// Adds the entities that one set of labels names, and the edges between them. Gives the first.
    pub fn add_all(&mut self, entities: &[Entity]) -> Option<EntityId> {
        use EntityKind::*;
        let (first, rest) = entities.split_first()?;
        let owner = self.add(first);
        let mut host = None;
        for entity in rest {
            let (from, relation, to) = match (self.kind(owner), entity.kind) {
                (Service | Job | Database, Instance | Service) => {
                    self.alias(owner, &entity.name);
                    continue;
                }
                (Queue, Service) => (self.add(entity), Relation::ConsumesFrom, owner),
                (Queue, Database) => (owner, Relation::PartOf, self.add(entity)),
                (_, Host) => (owner, Relation::RunsOn, *host.insert(self.add(entity))),
                (_, Zone) => (host.unwrap_or(owner), Relation::PartOf, self.add(entity)),
                _ => continue,
            };
            self.join(from, relation, to);
        }
        Some(owner)
    }

    fn named(&self, family: Family, name: &str) -> Option<EntityId> {
        self.names.get(&(family, name.to_owned())).copied()
    }

    fn insert(&mut self, entity: Entity) -> EntityId {
        let id = EntityId(self.entities.len() as u32);
        self.names.insert((Family::of(entity.kind), entity.name.clone()), id);
        self.entities.push(entity);
        self.out.push(Default::default());
        self.into.push(Default::default());
        id
    }
}

/// `cart.shop.svc.cluster.local` is `cart`.
fn short(host: &str) -> &str {
    let is_private = PRIVATE_DOMAINS.iter().any(|domain| host.ends_with(domain));
    host.split('.').next().filter(|_| is_private).unwrap_or(host)
}
