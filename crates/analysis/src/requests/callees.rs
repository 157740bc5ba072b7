//! Decides whom each span called. A dead service leaves no span, so if a call gets no answer we blame the
//! service that such calls normally reach.

use foldhash::{HashMap, HashSet};
use inquest_catalog::{host_of, is_address};
use inquest_core::{Entity, EntityKind, SpanKind};

use super::{Name, NodeId, Requests, Work};
use crate::{
    conventions::Meaning,
    graph::{EntityId, Graph},
};

/// Ways to recognise a call, from the most telling to the least.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Likeness {
    Address { caller: EntityId, peer: Name, operation: Option<Name> },
    Place { caller: EntityId, operation: Name, parent: Option<Name> },
}

impl Requests<'_> {
    pub(super) fn classify_calls(&mut self, graph: &mut Graph) {
        let traced: HashSet<EntityId> = self.nodes.iter().map(|node| node.service).collect();
        // `None` marks a likeness that reached several services, and so tells nothing.
        let mut reached: HashMap<Likeness, Option<EntityId>> = HashMap::default();
        let mut unanswered = Vec::new();
        for id in 0..self.nodes.len() {
            let callee = self.answering_service(id);
            if callee.is_none() && !self.may_be_call(id) {
                continue;
            }
            let peer = self.peer(id).map(|peer| self.intern(&peer));
            let Some(callee) = callee else {
                unanswered.push((id, peer));
                continue;
            };
            self.nodes[id].work = self.call(id, callee, true, graph);
            for likeness in self.likenesses(id, peer, true) {
                let known = reached.entry(likeness).or_insert(Some(callee));
                *known = known.filter(|known| *known == callee);
            }
        }
        let mut outside = HashMap::default();
        for (id, peer) in unanswered {
            let (caller, system) = (self.nodes[id].service, self.attribute(id, Meaning::Datastore));
            let learned = || {
                self.likenesses(id, peer, false).into_iter().find_map(|likeness| *reached.get(&likeness)?)
            };
            let named =
                || graph.find(&Entity::service(host_of(self.name(peer?)))).filter(|id| traced.contains(id));
            let callee = if system.is_none() { learned().or_else(named) } else { None };
            self.nodes[id].work = match callee.filter(|callee| *callee != caller) {
                Some(callee) => self.call(id, callee, false, graph),
                None if self.nodes[id].span.kind == SpanKind::Unspecified && system.is_none() => continue,
                None => {
                    let key = (peer.ok_or(self.nodes[id].operation), system.and_then(|system| system.text()));
                    let peer = *outside.entry(key).or_insert_with(|| self.untraced(id, peer, graph));
                    // A call to no one that can be named is part of the caller's own work.
                    let Some(peer) = peer.filter(|peer| *peer != caller) else { continue };
                    Work::Outside { peer }
                }
            };
        }
    }

    /// The queue that a span publishes to or consumes from.
    pub(super) fn queue(&self, id: NodeId, graph: &mut Graph) -> Option<EntityId> {
        let name =
            self.attribute(id, Meaning::Destination).or_else(|| self.attribute(id, Meaning::Broker))?;
        Some(graph.add(&Entity::new(EntityKind::Queue, name.to_string())))
    }

    fn call(&self, id: NodeId, callee: EntityId, answered: bool, graph: &mut Graph) -> Work {
        if self.nodes[id].span.kind != SpanKind::Producer {
            return Work::Call { callee, answered };
        }
        let unnamed = Entity::new(EntityKind::Queue, self.name(self.nodes[id].operation));
        let queue = self.queue(id, graph).unwrap_or_else(|| graph.add(&unnamed));
        Work::Publish { queue, consumer: callee, consumed: answered }
    }

    /// The database, queue or endpoint that a span called.
    fn untraced(&self, id: NodeId, peer: Option<Name>, graph: &mut Graph) -> Option<EntityId> {
        let host = peer.map(|peer| host_of(self.name(peer)));
        if let Some(system) = self.attribute(id, Meaning::Datastore) {
            let name =
                host.filter(|host| !is_address(host)).map_or_else(|| system.to_string(), str::to_owned);
            let database = graph.add(&Entity::new(EntityKind::Database, name));
            host.into_iter().filter(|host| *host != "localhost").for_each(|host| graph.alias(database, host));
            return Some(database);
        }
        self.queue(id, graph).or_else(|| Some(graph.add_peer(host?)))
    }

    /// The other service below a span that does nothing but call it.
    fn answering_service(&self, id: NodeId) -> Option<EntityId> {
        let node = &self.nodes[id];
        let mut below = self.children(id).map(|child| self.nodes[child].service);
        let callee = below.find(|service| *service != node.service)?;
        let only_calls =
            node.work == Work::Inner && self.children(id).all(|child| self.nodes[child].service == callee);
        (only_calls || matches!(node.span.kind, SpanKind::Client | SpanKind::Producer)).then_some(callee)
    }

    fn may_be_call(&self, id: NodeId) -> bool {
        let node = &self.nodes[id];
        let is_leaf = node.end == id + 1;
        match node.span.kind {
            SpanKind::Producer => true,
            SpanKind::Client => is_leaf,
            SpanKind::Unspecified => is_leaf && node.work == Work::Inner,
            SpanKind::Internal | SpanKind::Server | SpanKind::Consumer => false,
        }
    }

    fn likenesses(&self, id: NodeId, peer: Option<Name>, learning: bool) -> Vec<Likeness> {
        let node = &self.nodes[id];
        let (caller, operation) = (node.service, node.operation);
        let mut likenesses = Vec::with_capacity(4);
        if let Some(peer) = peer {
            likenesses.extend([Some(operation), None].map(|operation| Likeness::Address {
                caller,
                peer,
                operation,
            }));
        }
        // A bare `POST` to an address we never saw answer may be to anyone.
        if learning || peer.is_none() || self.name(operation).contains(['/', '.']) {
            let parent = node.parent.map(|parent| self.nodes[parent].operation);
            likenesses.extend([parent, None].map(|parent| Likeness::Place { caller, operation, parent }));
        }
        likenesses
    }

    /// With its port, since several services may share an address.
    fn peer(&self, id: NodeId) -> Option<String> {
        let value = |meaning| self.attribute(id, meaning);
        if let Some(name) = value(Meaning::Destination).or_else(|| value(Meaning::PeerName)) {
            return Some(name.to_string());
        }
        match (value(Meaning::PeerAddress), value(Meaning::PeerPort)) {
            (Some(address), Some(port)) if address.to_string().contains(':') => {
                Some(format!("[{address}]:{port}"))
            }
            (Some(address), Some(port)) => Some(format!("{address}:{port}")),
            (Some(address), None) => Some(address.to_string()),
            (None, _) => Some(value(Meaning::Url)?.text()?.split('/').nth(2)?.rsplit('@').next()?.to_owned()),
        }
    }
}
