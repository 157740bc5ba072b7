//! From a field's name to its value in a record.

use std::collections::BTreeSet;

use inquest_core::{Signal, SpanKind, field};

use super::{BadQuery, Scan, unknown};
use crate::{
    dictionary::{Key, KeyId, Part},
    segment::{Record, Segment},
    value::Value,
};

pub enum Field<'q> {
    Fixed(Fixed),
    Term(Key<'q>),
}

/// A field that every record has room for.
#[derive(Clone, Copy)]
pub enum Fixed {
    Time,
    TraceId,
    SpanId,
    Kind,
    Duration,
    Error,
    Root,
    Severity,
}

/// The fields that exist whatever was sent, with their types.
pub fn built_in(signal: Signal) -> &'static [(&'static str, &'static str)] {
    use field::*;
    match signal {
        Signal::Spans => &[
            (SERVICE, "text"),
            (TIME, "text"),
            (TRACE_ID, "text"),
            (SPAN_ID, "text"),
            (NAME, "text"),
            (KIND, "text"),
            (DURATION_MS, "number"),
            (ERROR, "bool"),
            (ROOT, "bool"),
            (MESSAGE, "text"),
        ],
        Signal::Logs => &[
            (SERVICE, "text"),
            (TIME, "text"),
            (TRACE_ID, "text"),
            (SPAN_ID, "text"),
            (BODY, "text"),
            (SEVERITY, "number"),
            (ERROR, "bool"),
        ],
        Signal::Metrics => &[(SERVICE, "text")],
    }
}

impl<'q> Field<'q> {
    /// A field that some record of the signal has had. While the signal has no data, any attribute will do.
    pub fn known(scan: Scan<'_>, name: &'q str) -> Result<Self, BadQuery> {
        let field = Self::parse(scan, name)?;
        if let Self::Term(key) = &field
            && !is_built_in(scan.signal, name)
            && scan.all_segments().next().is_some()
            && scan.all_segments().all(|segment| segment.dictionary.key_id(key).is_none())
            && scan.rollups().all(|rollup| rollup.segment.dictionary.key_id(key).is_none())
        {
            return Err(unknown_field(scan, name));
        }
        Ok(field)
    }

    /// A known field that has one value a record.
    pub fn single(scan: Scan<'_>, name: &'q str) -> Result<Self, BadQuery> {
        if name.starts_with(field::EVENT) {
            return Err(BadQuery(format!(
                "`{name}` belongs to events, which can be filtered on but not grouped by"
            )));
        }
        Self::known(scan, name)
    }

    /// Any field that a record of the signal could have.
    pub fn parse(scan: Scan<'_>, name: &'q str) -> Result<Self, BadQuery> {
        let term = |part, name| Self::Term(Key::new(scan.signal, part, name));
        let prefixes = [
            (field::RESOURCE, Part::Resource),
            (field::ATTRIBUTE, Part::Attribute),
            (field::EVENT, Part::Event),
        ];
        let attribute =
            prefixes.into_iter().find_map(|(prefix, part)| Some(term(part, name.strip_prefix(prefix)?)));
        Ok(match name {
            _ if !is_built_in(scan.signal, name) => {
                return attribute.ok_or_else(|| unknown_field(scan, name));
            }
            field::SERVICE => term(Part::Service, ""),
            field::NAME | field::BODY => term(Part::Name, ""),
            field::MESSAGE => term(Part::Message, ""),
            field::TIME => Self::Fixed(Fixed::Time),
            field::TRACE_ID => Self::Fixed(Fixed::TraceId),
            field::SPAN_ID => Self::Fixed(Fixed::SpanId),
            field::KIND => Self::Fixed(Fixed::Kind),
            field::DURATION_MS => Self::Fixed(Fixed::Duration),
            field::ERROR => Self::Fixed(Fixed::Error),
            field::ROOT => Self::Fixed(Fixed::Root),
            _ => Self::Fixed(Fixed::Severity),
        })
    }

    /// Prepares to read many of a segment's records.
    pub fn bind<'a>(&self, segment: &'a Segment) -> Getter<'a> {
        match self {
            Self::Fixed(fixed) => Getter::Fixed(*fixed),
            Self::Term(key) if key.is_of_resource() => Getter::Resource(by_resource(segment, key).collect()),
            Self::Term(key) => Getter::Term(segment, segment.dictionary.key_id(key)),
        }
    }
}

/// A resource attribute's value in each of a segment's resources.
pub fn by_resource<'a>(segment: &'a Segment, key: &Key<'_>) -> impl Iterator<Item = Value<'a>> + use<'a> {
    let key = segment.dictionary.key_id(key);
    segment
        .resources
        .iter()
        .map(move |resource| segment.dictionary.find(resource.terms.of(&segment.terms), key))
}

fn is_built_in(signal: Signal, name: &str) -> bool {
    built_in(signal).iter().any(|(field, _)| *field == name)
}

fn unknown_field(scan: Scan<'_>, name: &str) -> BadQuery {
    let keys = scan.all_segments().flat_map(|segment| segment.dictionary.keys());
    let attributes = keys.filter(|key| key.signal == scan.signal).filter_map(Key::field);
    let built_in = built_in(scan.signal).iter().map(|(field, _)| (*field).to_owned());
    unknown("field", name, built_in.chain(attributes).collect::<BTreeSet<_>>())
}

pub enum Getter<'a> {
    Fixed(Fixed),
    Resource(Vec<Value<'a>>),
    Term(&'a Segment, Option<KeyId>),
}

impl<'a> Getter<'a> {
    #[inline]
    pub fn get(&self, record: &Record) -> Value<'a> {
        match self {
            Self::Fixed(fixed) => fixed.get(record),
            Self::Resource(values) => values[record.resource as usize],
            Self::Term(segment, key) => segment.dictionary.find(record.terms.of(&segment.terms), *key),
        }
    }
}

impl Fixed {
    #[inline]
    pub fn get(self, record: &Record) -> Value<'static> {
        match self {
            Self::Time => Value::Time(record.time),
            Self::TraceId if record.trace == [0; 16] => Value::Null,
            Self::TraceId => Value::TraceId(record.trace),
            Self::SpanId if record.span == 0 => Value::Null,
            Self::SpanId => Value::SpanId(record.span),
            Self::Kind => Value::Text(match record.kind {
                SpanKind::Unspecified => "unspecified",
                SpanKind::Internal => "internal",
                SpanKind::Server => "server",
                SpanKind::Client => "client",
                SpanKind::Producer => "producer",
                SpanKind::Consumer => "consumer",
            }),
            Self::Duration => Value::Number(record.nanos as f64 / 1e6),
            Self::Error => Value::Bool(record.error),
            Self::Root => Value::Bool(record.parent == 0),
            Self::Severity => Value::Number(record.severity.into()),
        }
    }
}
