//! The Kubernetes API: a reader for investigations, and the built-in fixes.
//!
//! Invariant: a [`Reader`] can only list the kinds that `inquest_cluster` names, and get pods' logs. Only a [`Fix`]
//! writes, and it connects by itself, with its own credential.

mod api;
mod fix;
mod reader;

pub use api::{ApiError, Credential, is_namespace};
pub use fix::{Fix, FixError, Operation, Workload};
pub use reader::Reader;
