//! The one place where an outcome and its confidence are decided.

use inquest_core::{Confidence, Outcome};

use super::{Link, Ranked, Ranking};

/// The probability at which the first suspect is named as the cause, and at which confidence is high.
const NAMED: f64 = 0.7;
const HIGH: f64 = 0.93;
/// Where "none of these" is at least this likely, the candidates are noise and none is listed.
const NOTHING: f64 = 0.55;
/// Less likely candidates are only a distraction.
const LISTED: f64 = 0.02;
const MAX_SUSPECTS: usize = 5;

/// What the first suspect rests on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Basis {
    /// By the sweep's model, or among the faults of a cluster.
    Ranked { probability: f64, link: Link },
    /// A playbook says that a rise which was measured is a cause.
    Declared,
}

/// What could be seen of the alert's own measure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sight {
    Abnormal,
    Normal,
    /// It was seen and looks normal, but something else that should have been read was not.
    Incomplete,
    Unseen,
}

pub fn decide(first: Option<Basis>, sight: Sight) -> (Outcome, Confidence) {
    match (first, sight) {
        (Some(Basis::Ranked { probability, link: Link::Path }), _) if probability >= HIGH => {
            (Outcome::CauseFound, Confidence::High)
        }
        (Some(Basis::Ranked { probability, link }), _) if probability >= NAMED && link != Link::Weak => {
            (Outcome::CauseFound, Confidence::Medium)
        }
        (Some(Basis::Declared), _) => (Outcome::CauseFound, Confidence::Medium),
        (Some(_), _) | (None, Sight::Abnormal | Sight::Incomplete) => {
            (Outcome::Inconclusive, Confidence::Low)
        }
        (None, Sight::Normal) => (Outcome::NoAnomaly, Confidence::Medium),
        (None, Sight::Unseen) => (Outcome::CannotMeasure, Confidence::Low),
    }
}

/// Whether a candidate is likely enough to be worth a person's time.
pub fn is_listed(probability: f64) -> bool {
    probability >= LISTED
}

impl Ranking {
    /// The candidates that are worth a person's time.
    pub fn suspects(&self) -> &[Ranked] {
        let likely = self.ranked.iter().take(MAX_SUSPECTS).take_while(|ranked| is_listed(ranked.probability));
        &self.ranked[..if self.none < NOTHING { likely.count() } else { 0 }]
    }
}
