//! Decides whom each span called. A dead service leaves no span, so a call that got no answer is
//! charged to whichever service calls like it reached at other times.

use foldhash::{HashMap, HashSet};
use inquest_core::SpanKind;

use super::{Name, NodeId, Requests, Work};
use crate::conventions::Meaning;

/// Ways to recognise a call, from the most telling to the least.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Likeness {
    Address { caller: Name, peer: Name, operation: Option<Name> },
    Place { caller: Name, operation: Name, parent: Option<Name> },
}

impl Requests<'_> {
    pub(super) fn classify_calls(&mut self) {
        let services: HashSet<Name> = self.nodes.iter().map(|node| node.service).collect();
        // `None` marks a likeness that reached several services, and so tells nothing.
        let mut reached: HashMap<Likeness, Option<Name>> = HashMap::default();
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
            self.nodes[id].work = Work::Call { callee, answered: true };
            for likeness in self.likenesses(id, peer, true) {
                let known = reached.entry(likeness).or_insert(Some(callee));
                *known = known.filter(|known| *known == callee);
            }
        }
        for (id, peer) in unanswered {
            let span = self.nodes[id].span;
            let datastore = self.value(id, &span.attributes, Meaning::Datastore).map(ToString::to_string);
            let learned =
                self.likenesses(id, peer, false).into_iter().find_map(|likeness| *reached.get(&likeness)?);
            let named = || {
                self.find(self.name(peer?).split(['.', ':']).next()?).filter(|name| services.contains(name))
            };
            self.nodes[id].work =
                match learned.or_else(named).filter(|callee| *callee != self.nodes[id].service) {
                    Some(callee) if datastore.is_none() => Work::Call { callee, answered: false },
                    _ if span.kind == SpanKind::Unspecified && datastore.is_none() => continue,
                    _ => {
                        let unnamed = datastore
                            .as_deref()
                            .map_or(self.nodes[id].operation, |system| self.intern(system));
                        Work::Outside { peer: peer.unwrap_or(unnamed), datastore: datastore.is_some() }
                    }
                };
        }
    }

    /// The other service below a span that does nothing but call it.
    fn answering_service(&self, id: NodeId) -> Option<Name> {
        let node = &self.nodes[id];
        let callee = self
            .children(id)
            .map(|child| self.nodes[child].service)
            .find(|service| *service != node.service)?;
        let only_calls =
            node.work == Work::Inner && self.children(id).all(|child| self.nodes[child].service == callee);
        (only_calls || is_client(node.span.kind)).then_some(callee)
    }

    fn may_be_call(&self, id: NodeId) -> bool {
        let node = &self.nodes[id];
        let unmarked = node.span.kind == SpanKind::Unspecified && node.work == Work::Inner;
        node.end == id + 1 && (is_client(node.span.kind) || unmarked)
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

    fn peer(&self, id: NodeId) -> Option<String> {
        let value = |meaning| self.value(id, &self.nodes[id].span.attributes, meaning);
        if let Some(name) = value(Meaning::PeerName) {
            return Some(name.to_string());
        }
        match (value(Meaning::PeerAddress), value(Meaning::PeerPort)) {
            (Some(address), Some(port)) => Some(format!("{address}:{port}")),
            (Some(address), None) => Some(address.to_string()),
            (None, _) => Some(value(Meaning::Url)?.text()?.split('/').nth(2)?.to_owned()),
        }
    }
}

fn is_client(kind: SpanKind) -> bool {
    matches!(kind, SpanKind::Client | SpanKind::Producer)
}
