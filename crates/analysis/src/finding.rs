//! One thing that changed, and how much it counts.

use crate::{
    metrics::{Role, Shift},
    requests::NodeId,
    rise::{Growth, Rise},
};

/// The seconds that alert rules commonly wait before they fire.
const USUAL_DELAY: f64 = 300.0;

#[derive(Debug, Clone)]
pub struct Finding<'a> {
    /// The service it points at.
    pub service: String,
    pub sign: Sign<'a>,
    /// The change lies between these, in seconds from the alert.
    pub last_normal: f64,
    pub onset: f64,
    /// One is just beyond what chance gives among all the comparisons made.
    pub strength: f64,
    /// How many times the level doubled.
    pub doublings: f64,
    /// One span for each request that was compared, in time order, and whether it showed the sign.
    pub votes: Vec<(NodeId, bool)>,
    /// Whether failing and slow requests were over-sampled to find it, so that its shares are not fair.
    pub enriched: bool,
    /// What is left of its weight once other findings have explained what they can.
    pub weight: f64,
    /// Whether metrics show the same trouble in the service's own calls.
    pub is_passed_on: bool,
}

#[derive(Debug, Clone)]
pub enum Sign<'a> {
    Errors {
        site: Site,
        rise: Rise,
        message: String,
    },
    Latency {
        site: Site,
        growth: Growth,
    },
    /// A step that used to follow another within an operation no longer does.
    Missing {
        within: String,
        operation: String,
        step: String,
        rise: Rise,
    },
    /// An operation makes one call many more times.
    Repeated {
        operation: String,
        step: String,
        growth: Growth,
        after_failure: bool,
    },
    /// Calls to the service succeed, but it sends no spans.
    Silent {
        rise: Rise,
    },
    /// `secret` is the kind of secret that the lines hold.
    Log {
        template: String,
        rise: Rise,
        secret: Option<String>,
    },
    Metric(Shift<'a>),
}

/// Where time is spent, or an error starts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Site {
    Own { operation: String },
    Call { caller: String, callee: String, answered: bool },
    Outside { peer: String, datastore: bool },
}

impl<'a> Finding<'a> {
    pub fn new(
        service: &str,
        sign: Sign<'a>,
        (last_normal, onset): (f64, f64),
        strength: f64,
        doublings: f64,
    ) -> Self {
        let service = service.to_owned();
        Self {
            service,
            sign,
            last_normal,
            onset,
            strength,
            doublings,
            votes: Vec::new(),
            enriched: false,
            weight: 0.0,
            is_passed_on: false,
        }
    }

    /// `comparisons` is how many like it were tried: a Bonferroni correction, at one in a thousand.
    pub fn of_rise(service: &str, sign: Sign<'a>, rise: &Rise, doublings: f64, comparisons: usize) -> Self {
        let strength = rise.surprise / (3.0 + (comparisons.max(1) as f64).log10());
        Self::new(service, sign, (rise.last_normal, rise.onset), strength, doublings)
    }

    pub fn role(&self) -> Option<Role> {
        if let Sign::Metric(shift) = &self.sign { Some(shift.track.role) } else { None }
    }

    pub fn is_errors(&self) -> bool {
        matches!(self.sign, Sign::Errors { .. }) || matches!(self.role(), Some(Role::Errors | Role::Success))
    }

    /// Who made the calls, where it is a metric of calls.
    pub fn caller(&self) -> Option<&'a str> {
        let Sign::Metric(Shift { track, .. }) = &self.sign else { return None };
        track.caller.or(track.outgoing.then_some(track.owner)).filter(|_| !track.role.is_saturation())
    }

    /// From 0 to 1: the longer an alert slept through a change, the less likely it is about that change.
    pub fn recency(&self) -> f64 {
        1.0 / (1.0 + (self.onset.min(0.0) / (USUAL_DELAY + self.onset - self.last_normal)).powi(2))
    }

    pub fn is_clear(&self) -> bool {
        self.strength >= 1.0
    }

    pub fn site(&self) -> Option<&Site> {
        if let Sign::Errors { site, .. } | Sign::Latency { site, .. } = &self.sign {
            Some(site)
        } else {
            None
        }
    }

    /// Whether another is the same kind of sign.
    pub fn is_like(&self, other: &Self) -> bool {
        std::mem::discriminant(&self.sign) == std::mem::discriminant(&other.sign)
    }

    /// Whether another began at about the same time, judged by how long before the alert that was.
    pub fn coincides(&self, other: &Self) -> bool {
        self.distance(other) <= 0.5 * self.onset.abs()
    }

    /// Seconds between its change and another's; zero where they may have been at once.
    pub fn distance(&self, other: &Self) -> f64 {
        (self.last_normal - other.onset).max(other.last_normal - self.onset).max(0.0)
    }

    pub fn with_votes(self, votes: impl IntoIterator<Item = (NodeId, bool)>) -> Self {
        Self { votes: votes.into_iter().collect(), ..self }
    }

    pub fn rise(&self) -> Option<&Rise> {
        match &self.sign {
            Sign::Errors { rise, .. }
            | Sign::Missing { rise, .. }
            | Sign::Silent { rise }
            | Sign::Log { rise, .. } => Some(rise),
            Sign::Latency { growth, .. } | Sign::Repeated { growth, .. } => Some(&growth.rise),
            Sign::Metric(_) => None,
        }
    }

    /// The spans that show it, since its onset.
    pub fn hits(&self) -> impl Iterator<Item = NodeId> {
        let since = self.rise().map_or(0, |rise| rise.split);
        self.votes.iter().skip(since).filter(|(_, hit)| *hit).map(|(node, _)| *node)
    }
}
