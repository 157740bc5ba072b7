//! An incident as a plain state machine: events and the time go in, and nothing else is touched.

mod clock;
mod fixes;
mod flapping;
mod looks;
mod outbox;
mod proposal;
mod record;
mod recounts;

pub(crate) use clock::Clock;
pub(crate) use fixes::Fixes;
pub(crate) use flapping::Flapping;
pub(crate) use looks::Looks;
pub(crate) use outbox::{Attempt, FAILED_AFTER, Outbox};
pub use outbox::{Delivery, Receipt};
pub use proposal::{Decision, Proposal, ProposalId, ProposalState, Refusal, Run, RunEnd, Withdrawal};
pub(crate) use record::Record;
pub(crate) use recounts::{MAX_COUNTED, Recounts};
