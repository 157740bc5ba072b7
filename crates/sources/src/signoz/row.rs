//! A span or log record as SigNoz stores it, read into our fields.

use inquest_core::{
    AttributeId, Cell, Event, Log, SampleBuilder, Signal, Span, field,
    links::Link,
    service_name, severity,
    status::{self, Code},
};
use serde_json::Value;

use super::{
    filter::NANOS_PER_MS,
    reply::{Record, Row},
    schema::SERVICE,
};
use crate::cell;

impl Row {
    pub fn field(&self, signal: Signal, name: &str) -> Cell {
        let data = &self.data;
        let text = |text: &str| if text.is_empty() { Cell::Null } else { text.into() };
        let found = match name.split_once('.') {
            Some(("resource", key)) => data.resource.get(key),
            Some(("event", key)) => data.events.iter().find_map(|event| event.attributes.get(key)),
            Some((_, key)) => [&data.attributes, &data.attributes_number, &data.attributes_bool]
                .iter()
                .find_map(|map| map.get(key)),
            None => None,
        };
        match name {
            field::SERVICE => text(data.service()),
            field::TIME => self.timestamp.into(),
            field::TRACE_ID => text(&data.trace_id),
            field::SPAN_ID => text(&data.span_id),
            field::NAME => text(&data.name),
            field::KIND => data.kind_string.to_lowercase().into(),
            field::DURATION_MS => (data.duration_nano / NANOS_PER_MS).into(),
            field::ERROR if signal == Signal::Logs => (data.severity() >= severity::ERROR).into(),
            field::ERROR => data.failed().into(),
            field::ROOT => data.parent_span_id.is_empty().into(),
            field::MESSAGE => text(&data.status_message),
            field::BODY => text(&data.body()),
            field::SEVERITY => Cell::Number(data.severity().into()),
            _ => found.map(cell).unwrap_or_default(),
        }
    }

    pub fn span(&self, builder: &mut SampleBuilder) -> Span {
        let data = &self.data;
        let events = data.events.iter().map(|event| Event {
            name: builder.text(&event.name),
            attributes: attributes(builder, field::EVENT, &event.attributes),
        });
        Span {
            events: events.collect(),
            id: span_id(&data.span_id),
            parent: span_id(&data.parent_span_id),
            linked: false,
            resource: data.resource(builder),
            name: builder.text(&data.name),
            kind: serde_json::from_value(data.kind_string.to_lowercase().into()).unwrap_or_default(),
            start: self.timestamp.as_nanosecond() as i64,
            nanos: data.duration_nano as i64,
            error: data.failed(),
            message: builder.text(&data.status_message),
            attributes: attributes(builder, field::ATTRIBUTE, &data.attributes),
        }
    }

    /// A root's links to other traces.
    pub fn links(&self) -> impl Iterator<Item = Link> {
        let data = &self.data;
        let links =
            data.links.iter().filter(|to| data.parent_span_id.is_empty() && to.trace_id != data.trace_id);
        links.map(|to| Link {
            from: (data.trace_id.clone(), span_id(&data.span_id)),
            to: (to.trace_id.clone(), span_id(&to.span_id)),
        })
    }

    pub fn log(&self, builder: &mut SampleBuilder) -> Log {
        let data = &self.data;
        let all = data.attributes.iter().chain(&data.attributes_number).chain(&data.attributes_bool);
        Log {
            attributes: attributes(builder, field::ATTRIBUTE, all.filter(|(key, _)| Log::keeps(key))),
            span: span_id(&data.span_id),
            resource: data.resource(builder),
            time: self.timestamp.as_nanosecond() as i64,
            severity: data.severity(),
            body: builder.text(&data.body()),
        }
    }
}

impl Record {
    fn service(&self) -> &str {
        service_name(|key| self.resource.get(key)?.as_str()).or(self.service.as_deref()).unwrap_or_default()
    }

    fn resource(&self, builder: &mut SampleBuilder) -> u32 {
        let attributes = attributes(builder, field::RESOURCE, &self.resource);
        builder.resource(self.service(), attributes)
    }

    fn body(&self) -> String {
        if self.body.is_null() { String::new() } else { cell(&self.body).to_string() }
    }

    fn severity(&self) -> u8 {
        if self.severity_number > 0 {
            return self.severity_number;
        }
        severity::of_name(&self.severity_text).or_else(|| severity::in_body(&self.body())).unwrap_or(0)
    }

    fn failed(&self) -> bool {
        let codes = self.attributes.iter().filter_map(|(key, value)| {
            Some((key.as_str(), value.as_f64().map(Code::Number).or(value.as_str().map(Code::Text))?))
        });
        self.has_error || status::failed(self.status_code, codes)
    }
}

fn attributes<'a>(
    builder: &mut SampleBuilder,
    prefix: &str,
    attributes: impl IntoIterator<Item = (&'a String, &'a Value)>,
) -> Vec<AttributeId> {
    let others = attributes.into_iter().filter(|(key, _)| prefix != field::RESOURCE || *key != SERVICE.name);
    others.map(|(key, value)| builder.attribute(format!("{prefix}{key}"), cell(value))).collect()
}

fn span_id(hex: &str) -> u64 {
    u64::from_str_radix(hex, 16).unwrap_or_default()
}
