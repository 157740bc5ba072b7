//! A client for chat models, and the budgets that it spends from.
//!
//! Invariant: no request leaves without being charged to a budget first, and every request has a deadline.
//! It knows nothing of telemetry or of what is asked.

mod budget;
mod config;
mod conversation;
mod daily;
mod error;
pub mod gen_ai;
mod model;
mod transport;
mod wire;

pub use budget::{Allowance, Budget, Limits};
pub use config::{Api, Config, ConfigError};
pub use conversation::{Conversation, Reply, Tool, ToolCall, json_object};
pub use error::ModelError;
pub use model::Model;
