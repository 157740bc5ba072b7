//! Who was hurt, and how to count them again.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Asked, Condition};

/// Counts from spans are observed, not total: spans may be sampled.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Impact {
    /// Requests that entered the system since the onset.
    pub requests: Option<u64>,
    pub failed_requests: Option<u64>,
    pub slow_requests: Option<u64>,
    /// Users, tenants and money behind the failed requests or, where the symptom is latency, the slow ones.
    pub users: Option<u64>,
    pub tenants: Option<u64>,
    /// Absent where it is in several currencies.
    pub money: Option<f64>,
    /// Where spans name the currency. The key is empty for those that name none.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub money_by_currency: BTreeMap<String, f64>,
    /// Users, tenants and money are known for only some of the harmed requests.
    pub is_lower_bound: bool,
    /// The end of the time that was counted. Reports of format 1 have none.
    pub as_of: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queries: Option<ImpactQueries>,
}

/// How an impact was counted.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ImpactQueries {
    /// Picks one span of each request.
    pub requests: Vec<Condition>,
    pub slow_requests: Option<Vec<Condition>>,
    pub users: Option<HarmQuery>,
    pub tenants: Option<HarmQuery>,
    pub money: Option<HarmQuery>,
}

/// Counts the users, tenants or money behind the harmed requests.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HarmQuery {
    /// An aggregate, or a table that was worked out from the sample.
    pub query: Asked,
    /// Whether its own filter picks the harmed requests, so that it can be asked about a later time.
    pub is_repeatable: bool,
    /// Whether it covers nearly every harmed request.
    pub is_complete: bool,
}
