//! What the store holds, for people.

use serde::Serialize;

#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Usage {
    pub spans: u64,
    pub logs: u64,
    pub points: u64,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
    /// Unusable records since the process started.
    pub rejected: u64,
    /// Stored requests that could not be read back.
    pub damaged: u64,
    /// Why the last request was kept in memory only.
    pub disk_error: Option<String>,
}
