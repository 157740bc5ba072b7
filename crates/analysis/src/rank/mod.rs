//! From findings to a probability for each entity: leads, their features, one fitted model, and the decision.

mod contest;
mod context;
mod decision;
mod explain;
mod feature;
mod harm;
mod leads;
mod measure;
mod model;
mod neighbours;
mod places;

pub use contest::{Candidate, Contest, Link, Ranked, Ranking, Scored};
pub use context::Context;
pub use decision::{Basis, Sight, decide, is_listed};
pub use feature::{Effect, Feature, Features};
pub use leads::{Lead, place_of};
pub use model::Model;
