//! What some variants must know of the whole case before they alter one line of it.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use serde_json::Value;

use super::json::{
    CLIENT, LOGS, METRICS, SERVER, SERVICE_NAME, TRACES, items, nanos, records, text_attribute, time_of,
};

#[derive(Default)]
pub struct Survey {
    /// Of any record, in Unix nanoseconds.
    pub latest: i128,
    /// When the first span began and the last one ended.
    pub traced: Option<(i128, i128)>,
    /// By name.
    pub traced_services: BTreeMap<String, TracedService>,
    /// The parent of each client span and of each server span, by span id.
    pub clients: HashMap<String, Value>,
    pub servers: HashMap<String, String>,
}

pub struct TracedService {
    pub resource: Value,
    pub roots: usize,
}

impl Survey {
    pub fn of<'a>(lines: impl Iterator<Item = &'a String>) -> Result<Self> {
        let mut survey = Self::default();
        for line in lines {
            let mut batch: Value = serde_json::from_str(line)?;
            items(&mut batch, TRACES[0]).for_each(|resource| survey.add_spans(resource));
            let logged = records(&mut batch, LOGS).filter_map(|record| time_of(record)).max();
            let kinds = records(&mut batch, METRICS)
                .filter_map(Value::as_object_mut)
                .flat_map(|metric| metric.values_mut());
            let measured =
                kinds.flat_map(|kind| items(kind, "dataPoints")).filter_map(|point| time_of(point)).max();
            survey.latest = survey.latest.max(logged.max(measured).unwrap_or(0));
        }
        Ok(survey)
    }

    /// The client span that a server span answers, if both are there.
    pub fn client_of(&self, server: &Value) -> Option<(&String, &Value)> {
        self.clients.get_key_value(self.servers.get(server.as_str()?)?)
    }

    fn add_spans(&mut self, group: &mut Value) {
        let resource = group["resource"].clone();
        let name = text_attribute(&resource, SERVICE_NAME).unwrap_or_default().to_owned();
        let service = self.traced_services.entry(name).or_insert(TracedService { resource, roots: 0 });
        for span in items(group, TRACES[1]).flat_map(|scope| items(scope, TRACES[2])) {
            if let (Some(start), Some(end)) = (nanos(&span["startTimeUnixNano"]), time_of(span)) {
                self.traced =
                    Some(self.traced.map_or((start, end), |(first, last)| (first.min(start), last.max(end))));
                self.latest = self.latest.max(end);
            }
            let span = &*span;
            let [id, parent] =
                ["spanId", "parentSpanId"].map(|key| span[key].as_str().unwrap_or_default().to_owned());
            service.roots += usize::from(parent.is_empty());
            if span["kind"] == CLIENT {
                self.clients.insert(id, parent.into());
            } else if span["kind"] == SERVER {
                self.servers.insert(id, parent);
            }
        }
    }
}
