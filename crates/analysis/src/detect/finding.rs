//! One thing that changed, and whose fault it may be.

use super::{Shift, Vote, tally::Votes};
use crate::{
    graph::EntityId,
    onset::Onset,
    requests::NodeId,
    stats::{Growth, Rise, Share},
};

/// Decades of surprise that one comparison needs: one chance in a thousand.
const SIGNIFICANT: f64 = 3.0;

#[derive(Debug, Clone)]
pub struct Finding {
    pub sign: Sign,
    /// Never empty. The first is where it was seen.
    pub pointers: Vec<Pointer>,
    /// Nothing where it was so from the start of the data.
    pub onset: Option<Onset>,
    /// One is just beyond what chance gives among all the comparisons made.
    pub strength: f64,
    /// How many times the level doubled.
    pub doublings: f64,
    /// Set where it was found in spans.
    pub sampled: Option<Sampled>,
}

/// An entity that a finding may be the fault of.
#[derive(Debug, Clone, Copy)]
pub struct Pointer {
    pub entity: EntityId,
    pub part: Part,
    /// Of the entity's other calls, callers or services, how many suffer alike.
    pub others: Share,
}

/// The part that an entity plays in a finding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    /// It is seen in the entity, or in calls to it.
    Site,
    /// The entity made the calls, or published the messages.
    Caller,
    /// The entity gave the last answer before things went wrong.
    LastCallee,
    /// Another entity's errors name it.
    Mentioned,
    /// It is seen in a service on this host, or in this zone.
    Place,
    /// The entity is elsewhere in the same requests.
    Elsewhere,
}

/// The requests that a finding in spans compared.
#[derive(Debug, Clone)]
pub struct Sampled {
    pub rise: Rise,
    /// One for each request, in time order.
    pub votes: Vec<Vote>,
    /// A vote above this shows the sign.
    pub threshold: f64,
    /// Whether failing and slow requests were over-sampled to find it, so that its shares are not fair.
    pub enriched: bool,
    /// Whether the calls were never made before, so that the earlier votes are of the caller's other requests.
    pub is_new: bool,
}

#[derive(Debug, Clone)]
pub enum Sign {
    Errors {
        site: Site,
        message: String,
    },
    Latency {
        site: Site,
        growth: Growth,
    },
    /// A step that used to follow another within an operation no longer does.
    Missing {
        operation: String,
        step: NamedStep,
    },
    /// An operation makes one call many more times.
    Repeated {
        operation: String,
        step: NamedStep,
        after_failure: bool,
    },
    /// Calls to the service succeed, but it sends no spans.
    Silent,
    /// Messages are published and not taken. `stopped` where the consumer takes nothing at all.
    Unconsumed {
        queue: EntityId,
        stopped: bool,
    },
    /// `example` is the latest line like it, and `secret` the kind of secret that the lines hold.
    Log {
        template: String,
        example: String,
        secret: Option<String>,
        times: Vec<f64>,
        rise: Rise,
    },
    /// Far fewer requests arrive. Only a symptom is ever of this kind.
    LostTraffic,
    Metric(Shift),
}

/// A child span or a log statement, and whom it calls if it is a call.
#[derive(Debug, Clone, Default)]
pub struct NamedStep {
    pub name: String,
    pub callee: Option<EntityId>,
}

/// Where time is spent, or an error starts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Site {
    Own {
        operation: String,
    },
    /// Between two traced services.
    Call {
        caller: EntityId,
        answered: bool,
    },
    /// In a call to something that sends no spans.
    Outside {
        caller: EntityId,
    },
    /// In a queue, waiting for the consumer.
    Queue {
        queue: EntityId,
    },
}

impl Pointer {
    pub fn new(entity: EntityId, part: Part) -> Self {
        Self { entity, part, others: Share::default() }
    }
}

impl Finding {
    /// `comparisons` is how many like it were tried, for a Bonferroni correction.
    pub fn of_rise(entity: EntityId, sign: Sign, rise: &Rise, comparisons: usize) -> Self {
        Self {
            sign,
            pointers: vec![Pointer::new(entity, Part::Site)],
            onset: (rise.before.total > 0).then(|| Onset::between(rise.last_normal, rise.onset)),
            strength: rise.surprise / (SIGNIFICANT + (comparisons.max(1) as f64).log10()),
            doublings: rise.doublings(),
            sampled: None,
        }
    }

    pub fn of_votes(entity: EntityId, sign: Sign, rise: Rise, votes: &Votes, comparisons: usize) -> Self {
        let sampled =
            Sampled { rise, votes: votes.0.clone(), threshold: 0.0, enriched: false, is_new: false };
        Self { sampled: Some(sampled), ..Self::of_rise(entity, sign, &rise, comparisons) }
    }

    pub fn of_growth(
        entity: EntityId,
        sign: Sign,
        growth: &Growth,
        votes: &Votes,
        comparisons: usize,
    ) -> Self {
        let mut finding = Self::of_votes(entity, sign, growth.rise, votes, comparisons);
        finding.sampled.iter_mut().for_each(|sampled| sampled.threshold = growth.threshold);
        Self { doublings: growth.doublings, ..finding }
    }

    /// Where it was seen.
    pub fn entity(&self) -> EntityId {
        self.pointers[0].entity
    }

    pub fn is_clear(&self) -> bool {
        self.strength >= 1.0
    }

    pub fn is_new(&self) -> bool {
        self.sampled.as_ref().is_some_and(|sampled| sampled.is_new)
    }

    pub fn site(&self) -> Option<&Site> {
        if let Sign::Errors { site, .. } | Sign::Latency { site, .. } = &self.sign {
            Some(site)
        } else {
            None
        }
    }

    pub fn shift(&self) -> Option<&Shift> {
        if let Sign::Metric(shift) = &self.sign { Some(shift) } else { None }
    }

    /// Whether another is the same kind of sign.
    pub fn is_like(&self, other: &Self) -> bool {
        std::mem::discriminant(&self.sign) == std::mem::discriminant(&other.sign)
    }

    pub fn coincides(&self, other: &Self) -> bool {
        self.onset.zip(other.onset).is_some_and(|(own, other)| own.coincides(other))
    }

    /// The votes that show it, since its onset.
    pub fn showing(&self) -> impl Iterator<Item = &Vote> {
        self.sampled.iter().flat_map(|sampled| {
            sampled.votes[sampled.rise.split..].iter().filter(|vote| vote.value > sampled.threshold)
        })
    }

    /// The spans that show it, since its onset.
    pub fn hits(&self) -> impl Iterator<Item = NodeId> {
        self.showing().map(|vote| vote.node)
    }
}
