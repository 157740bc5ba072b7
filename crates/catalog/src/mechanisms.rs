//! What happened to a suspect, in words that a person can act on, and what to check next.

use std::collections::BTreeSet;

use inquest_core::{CauseKind, EntityKind};
use serde::Deserialize;

use crate::{Blanks, Catalog, Wording};

/// Every condition that is given must hold, and a list holds if one of its members does.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mechanism {
    /// A word or two for the chain from cause to alert, such as `locked`.
    pub name: String,
    #[serde(default)]
    entities: Vec<EntityKind>,
    #[serde(default)]
    causes: Vec<CauseKind>,
    #[serde(default)]
    pub signs: Vec<String>,
    /// The resource in the suspect's main finding.
    #[serde(default)]
    resources: Vec<String>,
    side: Option<Side>,
    pub says: Wording,
    #[serde(default)]
    steps: Vec<Step>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Step {
    /// Such as `postgresql`.
    product: Option<String>,
    pub text: Wording,
    /// The program and its arguments.
    #[serde(default)]
    pub command: Vec<Blanks>,
}

/// The end of a failing call at which the suspect is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    /// It reports the error itself.
    Caller,
    Callee,
}

/// What was seen of one suspect.
#[derive(Debug, Clone)]
pub struct Situation {
    pub entity: EntityKind,
    pub cause: CauseKind,
    /// The classes of its errors, the resources that it ran short of, and the signs that only code can see.
    pub signs: BTreeSet<String>,
    pub resource: Option<String>,
    pub side: Side,
    pub product: Option<String>,
}

impl Catalog {
    /// The mechanisms that fit, the most telling first.
    pub fn mechanisms<'c>(&'c self, seen: &Situation) -> impl Iterator<Item = &'c Mechanism> {
        self.mechanisms.iter().filter(|mechanism| mechanism.fits(seen))
    }
}

impl Mechanism {
    pub fn steps<'m>(&'m self, seen: &Situation) -> impl Iterator<Item = &'m Step> {
        self.steps.iter().filter(|step| step.product.is_none() || step.product == seen.product)
    }

    fn fits(&self, seen: &Situation) -> bool {
        fn allows<T>(list: &[T], holds: impl FnMut(&T) -> bool) -> bool {
            list.is_empty() || list.iter().any(holds)
        }
        allows(&self.entities, |kind| *kind == seen.entity)
            && allows(&self.causes, |cause| *cause == seen.cause)
            && allows(&self.signs, |sign| seen.signs.contains(sign))
            && allows(&self.resources, |resource| seen.resource.as_ref() == Some(resource))
            && self.side.is_none_or(|side| side == seen.side)
    }
}
