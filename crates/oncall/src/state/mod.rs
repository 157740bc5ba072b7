//! An incident as a plain state machine: events and the time go in, and nothing else is touched.

mod fixes;
mod looks;
mod outbox;
mod proposal;
mod record;

pub(crate) use fixes::Fixes;
pub(crate) use looks::Looks;
pub(crate) use outbox::{Attempt, Outbox};
pub use outbox::{Delivery, Receipt};
pub use proposal::{Decision, Proposal, ProposalId, ProposalState, Refusal, Run, RunEnd};
pub(crate) use record::Record;
