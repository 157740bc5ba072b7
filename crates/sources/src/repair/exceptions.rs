//! Newer SDKs record an exception as a log of its span, and older ones as an event. This gives both as events.

use foldhash::HashMap;
use inquest_core::{AttributeId, Event, Sample, field};

const EXCEPTION: &str = "exception";

pub fn attach(sample: &mut Sample) {
    let Sample { texts, attributes, traces, .. } = sample;
    let prefix = format!("{}{EXCEPTION}.", field::ATTRIBUTE);
    // The event's attribute, by the log's.
    let mut on_events = HashMap::<AttributeId, AttributeId>::default();
    for &id in traces.iter().flat_map(|trace| &trace.logs).flat_map(|log| &log.attributes) {
        if let Some((name, value)) = attributes.get(id as usize).filter(|_| !on_events.contains_key(&id))
            && name.starts_with(&prefix)
        {
            attributes.push((name.replacen(field::ATTRIBUTE, field::EVENT, 1), value.clone()));
            on_events.insert(id, attributes.len() as AttributeId - 1);
        }
    }
    if on_events.is_empty() {
        return;
    }
    let name = texts.iter().position(|text| text == EXCEPTION).unwrap_or_else(|| {
        texts.push(EXCEPTION.to_owned());
        texts.len() - 1
    }) as u32;

    for trace in traces {
        let mut events = HashMap::default();
        for log in &trace.logs {
            let attributes: Vec<_> =
                log.attributes.iter().filter_map(|id| on_events.get(id).copied()).collect();
            if !attributes.is_empty() {
                events.entry(log.span).or_insert(Event { name, attributes });
            }
        }
        // While they move from one form to the other, SDKs may send both.
        for span in trace.spans.iter_mut().filter(|span| span.events.iter().all(|event| event.name != name)) {
            span.events.extend(events.remove(&span.id));
        }
    }
}
