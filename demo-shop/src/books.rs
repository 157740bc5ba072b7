//! The shop's own record of every request, kept on the shoppers' side and never sent anywhere.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::protocol::Visit;

/// About ten minutes of usual traffic.
const MAX_ENTRIES: usize = 20_000;
const NOISE: f64 = 0.03;
const SLOW: Duration = Duration::from_millis(200);

pub struct Entry {
    pub visit: Visit,
    pub ended: Timestamp,
    pub took: Duration,
    /// No answer, or a 5xx. A declined card or an unknown product is the shop working.
    pub failed: bool,
}

#[derive(Default)]
pub struct Books(VecDeque<Entry>);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub requests: u64,
    pub failed_requests: u64,
    pub slow_requests: u64,
    /// Behind the failed requests.
    pub users: u64,
    pub tenants: u64,
    pub money: f64,
    pub median_purchase_ms: Option<f64>,
}

impl Summary {
    /// No worse than the shop's everyday noise.
    pub fn is_calm(&self) -> bool {
        (self.failed_requests + self.slow_requests) as f64 <= NOISE * self.requests as f64
    }
}

impl Books {
    pub fn enter(&mut self, entry: Entry) {
        if self.0.len() == MAX_ENTRIES {
            self.0.pop_front();
        }
        self.0.push_back(entry);
    }

    /// Of the requests that ended in this time.
    pub fn between(&self, start: Timestamp, end: Timestamp) -> Summary {
        let recent = self.0.iter().rev().take_while(|entry| entry.ended >= start);
        let entries: Vec<_> = recent.filter(|entry| entry.ended < end).collect();
        let failed: Vec<_> = entries.iter().filter(|entry| entry.failed).map(|entry| &entry.visit).collect();
        let purchases = entries.iter().filter(|entry| entry.visit.total_cents.is_some());
        let mut times: Vec<_> = purchases.map(|entry| entry.took).collect();
        times.sort();
        Summary {
            requests: entries.len() as u64,
            failed_requests: failed.len() as u64,
            slow_requests: entries.iter().filter(|entry| entry.took > SLOW).count() as u64,
            users: failed.iter().map(|visit| &visit.user).collect::<BTreeSet<_>>().len() as u64,
            tenants: failed.iter().map(|visit| &visit.tenant).collect::<BTreeSet<_>>().len() as u64,
            money: failed.iter().filter_map(|visit| visit.total_cents).map(u64::from).sum::<u64>() as f64
                / 100.0,
            median_purchase_ms: times.get(times.len() / 2).map(|took| took.as_secs_f64() * 1000.0),
        }
    }
}
