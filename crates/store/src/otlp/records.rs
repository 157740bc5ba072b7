//! Spans and log records.

use std::borrow::Cow;

use inquest_core::{
    Signal, SpanKind, severity,
    status::{self, Code},
};
use opentelemetry_proto::tonic::{
    logs::v1::SeverityNumber,
    trace::v1::{span, status::StatusCode},
};

use super::{
    Decoder,
    attributes::{Any, any_value, attributes},
    wire::{Result, Wire, field},
};
use crate::{
    dictionary::{Dictionary, Key, Part, TermId},
    segment::{Record, Run, Segment},
    value::{SpanRef, Value},
};

impl Decoder<'_> {
    pub(super) fn scope_spans<'a>(&mut self, wire: &mut impl Wire<'a>) -> Result {
        wire.message(|wire, field| match field {
            field!(2, "spans") => wire.list(|wire| self.span(wire)),
            _ => wire.skip(),
        })
    }

    pub(super) fn scope_logs<'a>(&mut self, wire: &mut impl Wire<'a>) -> Result {
        wire.message(|wire, field| match field {
            field!(2, "logRecords" | "logs") => wire.list(|wire| self.log(wire)),
            _ => wire.skip(),
        })
    }

    fn span<'a>(&mut self, wire: &mut impl Wire<'a>) -> Result {
        self.settle(wire)?;
        let first_term = self.segment.terms.len();
        let (mut span, mut parent, mut end) = (Record::default(), Some([0; 8]), 0);
        wire.message(|wire, field| {
            match field {
                field!(1, "traceId") => span.trace = wire.id()?.unwrap_or_default(),
                field!(2, "spanId") => span.span = wire.id()?.map_or(0, u64::from_be_bytes),
                field!(4, "parentSpanId") => parent = wire.id()?,
                field!(5, "name") => self.add_text(Part::Name, &wire.text()?),
                field!(6, "kind") => span.kind = kind(wire)?,
                field!(7, "startTimeUnixNano") => span.time = wire.integer()?,
                field!(8, "endTimeUnixNano") => end = wire.integer()?,
                field!(9, "attributes") => self.add_attributes(wire, Signal::Spans, Part::Attribute)?,
                field!(11, "events") => wire.list(|wire| self.event(wire))?,
                field!(13, "links") => wire.list(|wire| self.link(wire))?,
                field!(15, "status") => span.declared = self.status(wire)?,
                _ => wire.skip()?,
            }
            Ok(())
        })?;
        let Segment { dictionary, terms, .. } = &self.segment;
        span.error = status::failed(
            span.declared,
            terms[first_term..].iter().filter_map(|term| code(dictionary, *term)),
        );
        match parent {
            _ if span.time <= 0 || end <= 0 => self.reject("a span has no valid start or end time"),
            Some(parent) if span.span != 0 && span.trace != [0; 16] => self.segment.spans.push(Record {
                parent: u64::from_be_bytes(parent),
                // A clock that steps back can end a span before it starts.
                nanos: (end - span.time).max(0),
                terms: Run::since(first_term, &self.segment.terms),
                ..span
            }),
            _ => self.reject("a span has an invalid trace, span or parent id"),
        }
        Ok(())
    }

    fn event<'a>(&mut self, wire: &mut impl Wire<'a>) -> Result {
        let (first_term, mut name) = (self.segment.terms.len(), Cow::Borrowed(""));
        wire.message(|wire, field| match field {
            field!(2, "name") => wire.text().map(|text| name = text),
            field!(3, "attributes") => self.add_attributes(wire, Signal::Spans, Part::Event),
            _ => wire.skip(),
        })?;
        let name = self.term(Signal::Spans, Part::EventName, &name);
        self.segment.terms.insert(first_term, name);
        Ok(())
    }

    fn link<'a>(&mut self, wire: &mut impl Wire<'a>) -> Result {
        let mut link = SpanRef { trace: [0; 16], span: 0 };
        wire.message(|wire, field| match field {
            field!(1, "traceId") => wire.id().map(|id| link.trace = id.unwrap_or_default()),
            field!(2, "spanId") => wire.id().map(|id| link.span = id.map_or(0, u64::from_be_bytes)),
            _ => wire.skip(),
        })?;
        if link.span != 0 && link.trace != [0; 16] {
            self.add_text(Part::Link, &link.text());
        }
        Ok(())
    }

    fn status<'a>(&mut self, wire: &mut impl Wire<'a>) -> Result<u8> {
        let mut code = 0;
        wire.message(|wire, field| {
            match field {
                field!(2, "message") => self.add_text(Part::Message, &wire.text()?),
                field!(3, "code") => {
                    code = wire.enumeration(|name| StatusCode::from_str_name(name).map(i32::from))?
                }
                _ => wire.skip()?,
            }
            Ok(())
        })?;
        Ok(u8::try_from(code).unwrap_or(status::UNSET))
    }

    fn log<'a>(&mut self, wire: &mut impl Wire<'a>) -> Result {
        self.settle(wire)?;
        let first_term = self.segment.terms.len();
        let (mut log, mut observed, mut number) = (Record::default(), 0, 0);
        let (mut level, mut event, mut body) = (Cow::Borrowed(""), Cow::Borrowed(""), Any::Null);
        wire.message(|wire, field| {
            match field {
                field!(1, "timeUnixNano") => log.time = wire.integer()?,
                field!(2, "severityNumber") => {
                    number = wire.enumeration(|name| SeverityNumber::from_str_name(name).map(i32::from))?;
                }
                field!(3, "severityText") => level = wire.text()?,
                field!(5, "body") => body = any_value(wire)?,
                field!(6, "attributes") => self.add_attributes(wire, Signal::Logs, Part::Attribute)?,
                // The specification says to keep a record whose ids are invalid, as one of no trace.
                field!(9, "traceId") => log.trace = wire.id()?.unwrap_or_default(),
                field!(10, "spanId") => log.span = wire.id()?.map_or(0, u64::from_be_bytes),
                field!(11, "observedTimeUnixNano") => observed = wire.integer()?,
                field!(12, "eventName") => event = wire.text()?,
                _ => wire.skip()?,
            }
            Ok(())
        })?;
        let Some(time) = [log.time, observed].into_iter().find(|time| *time > 0).or(self.arrival) else {
            self.reject("a log record has no time");
            return Ok(());
        };

        let (dictionary, terms) = (&mut self.segment.dictionary, &mut self.segment.terms);
        if !event.is_empty() {
            if matches!(&body, Any::Null) || matches!(&body, Any::Text(text) if text.is_empty()) {
                body = Any::Text(event);
            } else {
                terms.extend(
                    Any::Text(event)
                        .intern(dictionary, Key::new(Signal::Logs, Part::Attribute, "event.name")),
                );
            }
        }
        let body = body.intern(dictionary, Key::new(Signal::Logs, Part::Name, ""));
        terms.extend(body);
        let declared =
            if (1..=24).contains(&number) { Some(number as u8) } else { severity::of_name(&level) };
        let severity = declared.or_else(|| severity::in_body(&dictionary.value(body?).text())).unwrap_or(0);
        self.segment.logs.push(Record {
            time,
            nanos: observed,
            severity,
            error: severity >= severity::ERROR,
            declared: declared.unwrap_or(0),
            terms: Run::since(first_term, terms),
            ..log
        });
        Ok(())
    }

    fn add_attributes<'a>(&mut self, wire: &mut impl Wire<'a>, signal: Signal, part: Part) -> Result {
        attributes(wire, (signal, part), &mut self.segment.dictionary, &mut self.segment.terms)
    }

    /// Empty text is absent, as it is in protobuf.
    fn add_text(&mut self, part: Part, text: &str) {
        if !text.is_empty() {
            let term = self.term(Signal::Spans, part, text);
            self.segment.terms.push(term);
        }
    }
}

fn kind<'a>(wire: &mut impl Wire<'a>) -> Result<SpanKind> {
    Ok(match wire.enumeration(|name| span::SpanKind::from_str_name(name).map(i32::from))? {
        1 => SpanKind::Internal,
        2 => SpanKind::Server,
        3 => SpanKind::Client,
        4 => SpanKind::Producer,
        5 => SpanKind::Consumer,
        _ => SpanKind::Unspecified,
    })
}

fn code(dictionary: &Dictionary, term: TermId) -> Option<(&str, Code<'_>)> {
    let key = dictionary.key(term);
    // Most attributes end here, before their value is read.
    if key.part != Part::Attribute || !key.name.ends_with("status_code") {
        return None;
    }
    match dictionary.value(term) {
        Value::Number(number) => Some((&key.name, Code::Number(number))),
        Value::Text(text) => Some((&key.name, Code::Text(text))),
        _ => None,
    }
}
