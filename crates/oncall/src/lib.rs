//! Incidents, actions, the journal, the outbox and the ledger.
//!
//! Invariant: decide, commit, then act. `state` and `engine` read no clock, socket or random source: they
//! take an event and the time, and hand back jobs. Only `runtime` performs a job, and only after the
//! transaction that started it is on disk. The crate knows no telemetry backend and no chat service.

mod action;
mod builtin;
mod config;
mod engine;
mod journal;
mod runtime;
mod seams;
mod state;
#[cfg(test)]
mod tests;
mod view;

pub use action::{Action, HttpRequest};
pub use config::{Approval, Config, ConfigError, RecoveryChecks, Route};
pub use engine::{Accepted, AlertGroup};
pub use journal::{
    Checkup, Grouping, JournalError, LedgerError, Verified, back_up_journal, check_journal, is_journal_file,
    verify_ledger,
};
pub use runtime::{Condition, Health, LISTENER, Oncall, StartError, Unavailable};
pub use seams::*;
pub use state::{
    Decision, Delivery, Proposal, ProposalId, ProposalState, Receipt, Refusal, Run, RunEnd, Withdrawal,
};
pub use view::*;
