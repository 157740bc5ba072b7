//! Measurements of spans, grouped by what they measure. A request has one vote in each group, since
//! its spans do not vary independently.

use std::hash::Hash;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use crate::{
    requests::{NodeId, Requests},
    stats::{Growth, Rise, Share, growth, rise},
};

/// Decades of surprise at which a second call counts as suffering too. The first is already proven, so little is asked.
const ALIKE: f64 = 0.8;
/// A second call suffers alike at as little as this share of the first's rate.
const ALIKE_RATE: f64 = 1.0 / 30.0;

pub struct Tally<K> {
    pub groups: IndexMap<K, Votes, RandomState>,
}

#[derive(Default)]
pub struct Votes(pub Vec<Vote>);

#[derive(Debug, Clone, Copy)]
pub struct Vote {
    pub trace: usize,
    /// When the request began.
    pub time: f64,
    pub node: NodeId,
    pub value: f64,
}

impl<K> Default for Tally<K> {
    fn default() -> Self {
        Self { groups: IndexMap::default() }
    }
}

impl<K: Hash + Eq> Tally<K> {
    /// Nodes must come in order. Of one request's measurements, the largest stands.
    pub fn add(&mut self, key: K, requests: &Requests, node: NodeId, value: impl Into<f64>) {
        let (trace, time) = (requests.nodes[node].trace, requests.request(node).start);
        let vote = Vote { trace, time, node, value: value.into() };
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
        growth(&self.0.iter().map(|vote| (vote.time, vote.value)).collect::<Vec<_>>(), floor)
    }

    /// The votes before a time, and from it on.
    pub fn split(&self, time: f64) -> [&[Vote]; 2] {
        self.0.split_at(self.0.partition_point(|vote| vote.time < time)).into()
    }

    /// Whether these too went above `threshold` more often when `rise` began elsewhere. Nothing where too few
    /// were made since to have shown it.
    pub fn suffer_alike(&self, rise: &Rise, threshold: f64) -> Option<bool> {
        let [before, after] =
            self.split(rise.onset).map(|votes| Share::of(votes.iter().map(|vote| vote.value > threshold)));
        let suffer = after.surprise_over(before) >= ALIKE && after.rate() >= ALIKE_RATE * rise.after.rate();
        (suffer || after.total as f64 * rise.after.rate() >= 1.0).then_some(suffer)
    }
}
