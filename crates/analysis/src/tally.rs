//! Measurements of spans, grouped by what they measure. A request has one vote in each group, since
//! its spans do not vary independently.

use std::hash::Hash;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::{
    requests::{NodeId, Requests},
    rise::{Growth, Rise, growth, rise},
};

pub struct Tally<K> {
    pub groups: IndexMap<K, Votes, RandomState>,
}

#[derive(Default)]
pub struct Votes(Vec<Vote>);

struct Vote {
    trace: usize,
    time: f64,
    node: NodeId,
    value: f64,
}

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Self { groups: IndexMap::default() }
    }
}

impl<K: Hash + Eq> Tally<K> {
    /// Nodes must come in order. Of one request's measurements, the largest stands.
    pub fn add(&mut self, key: K, requests: &Requests, node: NodeId, value: impl Into<f64>) {
        let vote = Vote {
            trace: requests.nodes[node].trace,
            time: requests.request(node).start,
            node,
            value: value.into(),
        };
        let votes = &mut self.groups.entry(key).or_default().0;
        match votes.last_mut().filter(|last| last.trace == vote.trace) {
            Some(last) if last.value < vote.value => *last = vote,
            Some(_) => {}
            None => votes.push(vote),
        }
    }
}

impl Votes {
    pub fn rise(&self) -> Option<Rise> {
        rise(&self.marked())
    }

    pub fn marked(&self) -> Vec<(f64, bool)> {
        self.0.iter().map(|vote| (vote.time, vote.value > 0.0)).collect()
    }

    pub fn growth(&self, floor: f64) -> Option<Growth> {
        growth(&self.measurements().collect::<Vec<_>>(), floor)
    }

    pub fn measurements(&self) -> impl Iterator<Item = (f64, f64)> {
        self.0.iter().map(|vote| (vote.time, vote.value))
    }

    pub fn above(&self, threshold: f64) -> impl Iterator<Item = (NodeId, bool)> {
        self.0.iter().map(move |vote| (vote.node, vote.value > threshold))
    }
}
