//! What the service map shows: its boxes, its edges, and the path from the suspect to the alert.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use inquest_core::{Call, Entity, Report};

/// More than this cannot be read at a glance.
const MAX_NODES: usize = 16;

pub struct Topology<'r> {
    /// In order.
    pub entities: Vec<Entity>,
    pub edges: Vec<Edge<'r>>,
    pub suspect: Option<Entity>,
    /// What the alert is about.
    pub subject: Option<Entity>,
    /// How many entities have no box.
    pub omitted: usize,
}

pub struct Edge<'r> {
    /// Indexes of entities. `from` depends on `to`, or sends to it.
    pub from: usize,
    pub to: usize,
    /// Absent where only the report's chain joins the two, as a service and its host.
    pub call: Option<&'r Call>,
    pub is_on_path: bool,
}

impl<'r> Topology<'r> {
    pub fn of(report: &'r Report) -> Self {
        let calls: Vec<_> = report.calls.iter().filter(|call| call.caller() != call.callee()).collect();
        let chain: Vec<Entity> = report.chain.iter().map(|hop| hop.entity.clone()).collect();
        let ends = calls.iter().flat_map(|call| [call.caller(), call.callee()]);
        let known: BTreeSet<Entity> = ends.chain(chain.clone()).collect();
        // An instance may have no box of its own, and its service's then stands for it.
        let suspect = report.suspects.first().map(|suspect| {
            let owner = suspect.service.as_ref().filter(|_| !known.contains(&suspect.entity));
            owner.map_or_else(|| suspect.entity.clone(), Entity::service)
        });
        let mut named =
            report.subject.entities.iter().cloned().chain(report.subject.service.iter().map(Entity::service));
        let subject = chain
            .last()
            .cloned()
            .or_else(|| named.find(|entity| known.contains(entity) || suspect.as_ref() == Some(entity)));

        let (nearest, reached_from) = nearest_first(&calls, suspect.clone());
        let path = match chain.is_empty() {
            true => {
                std::iter::successors(subject.clone(), |entity| reached_from.get(entity).cloned()).collect()
            }
            false => chain.iter().rev().cloned().collect::<Vec<_>>(),
        };
        let mut seen = BTreeSet::new();
        let mut entities: Vec<_> =
            path.iter().cloned().chain(nearest).filter(|it| seen.insert(it.clone())).collect();
        entities.truncate(MAX_NODES.max(path.len() + 1));
        entities.sort_unstable();
        let (edges, omitted) = (edges(&entities, &calls, &path), seen.len() - entities.len());
        Self { entities, edges, suspect, subject, omitted }
    }

    /// Calls among bystanders say nothing about a full disk or a broken pod.
    pub fn is_relevant(&self) -> bool {
        let named: Vec<&Entity> = self.suspect.iter().chain(&self.subject).collect();
        let mut ends = self.edges.iter().flat_map(|edge| [edge.from, edge.to]);
        ends.any(|end| named.is_empty() || named.contains(&&self.entities[end]))
    }
}

/// `path` runs from the alert's subject to the suspect.
fn edges<'r>(entities: &[Entity], calls: &[&'r Call], path: &[Entity]) -> Vec<Edge<'r>> {
    let index = |entity: &Entity| entities.binary_search(entity).ok();
    let edge = |from: &Entity, to: &Entity, call| {
        Some(Edge { from: index(from)?, to: index(to)?, call, is_on_path: false })
    };
    let mut edges: Vec<_> =
        calls.iter().filter_map(|call| edge(&call.caller(), &call.callee(), Some(*call))).collect();
    for step in
        path.windows(2).filter_map(|pair| edge(&pair[0], &pair[1], None)).filter(|it| it.from != it.to)
    {
        let joins =
            |edge: &&mut Edge| [(step.from, step.to), (step.to, step.from)].contains(&(edge.from, edge.to));
        match edges.iter_mut().find(joins) {
            Some(edge) => edge.is_on_path = true,
            None => edges.push(Edge { is_on_path: true, ..step }),
        }
    }
    edges
}

/// Every entity: nearest to the suspect first, and among equals the one with the most failed calls. Also, for each
/// that is connected to the suspect, its neighbour on the way there.
fn nearest_first(calls: &[&Call], suspect: Option<Entity>) -> (Vec<Entity>, BTreeMap<Entity, Entity>) {
    let mut neighbours: BTreeMap<Entity, Vec<(Reverse<u64>, Entity)>> = BTreeMap::new();
    for call in calls {
        neighbours.entry(call.caller()).or_default().push((Reverse(call.errors), call.callee()));
        neighbours.entry(call.callee()).or_default().push((Reverse(call.errors), call.caller()));
    }
    let (mut order, mut reached_from) = (Vec::from_iter(suspect), BTreeMap::new());
    let mut next = 0;
    while let Some(entity) = order.get(next).cloned() {
        let mut near = neighbours.remove(&entity).unwrap_or_default();
        near.sort_unstable();
        for (_, neighbour) in near {
            if !order.contains(&neighbour) {
                reached_from.insert(neighbour.clone(), entity.clone());
                order.push(neighbour);
            }
        }
        next += 1;
    }
    order.extend(neighbours.into_keys());
    (order, reached_from)
}
