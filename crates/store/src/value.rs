//! A field's value, borrowed from the segment that holds it.

use std::{
    borrow::Cow,
    hash::{BuildHasher, Hash, Hasher},
};

use inquest_core::Cell;
use jiff::Timestamp;

pub type TraceId = [u8; 16];

/// A span in any trace. As text it is both ids in hex, end to end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpanRef {
    pub trace: TraceId,
    pub span: u64,
}

impl SpanRef {
    pub fn text(self) -> String {
        const_hex::encode([&self.trace[..], &self.span.to_be_bytes()].concat())
    }

    pub fn parse(text: &str) -> Option<Self> {
        let bytes: [u8; 24] = const_hex::decode_to_array(text).ok()?;
        Some(Self { trace: *bytes.first_chunk()?, span: u64::from_be_bytes(*bytes.last_chunk()?) })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Value<'a> {
    Null,
    Bool(bool),
    /// Always finite.
    Number(f64),
    Text(&'a str),
    /// Unix nanoseconds.
    Time(i64),
    TraceId(TraceId),
    SpanId(u64),
}

impl<'a> Value<'a> {
    /// SDKs disagree on whether a status code is a number, so text that spells one counts.
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Number(number) => Some(number),
            Self::Text(text) => text.parse().ok().filter(|number: &f64| number.is_finite()),
            Self::Time(nanos) => Some(nanos as f64 / 1e9),
            Self::Null | Self::Bool(_) | Self::TraceId(_) | Self::SpanId(_) => None,
        }
    }

    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Null => "".into(),
            Self::Bool(value) => value.to_string().into(),
            Self::Number(number) => number.to_string().into(),
            Self::Text(text) => text.into(),
            Self::Time(nanos) => timestamp(nanos).to_string().into(),
            Self::TraceId(id) => const_hex::encode(id).into(),
            Self::SpanId(id) => format!("{id:016x}").into(),
        }
    }

    pub fn cell(self) -> Cell {
        match self {
            Self::Null => Cell::Null,
            Self::Bool(value) => value.into(),
            Self::Number(number) => number.into(),
            Self::Text(_) | Self::Time(_) | Self::TraceId(_) | Self::SpanId(_) => {
                self.text().into_owned().into()
            }
        }
    }
}

impl Eq for Value<'_> {}

impl Hash for Value<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match *self {
            Self::Null => state.write_u8(2),
            Self::Bool(value) => value.hash(state),
            // Adding zero turns -0 into 0, which it equals.
            Self::Number(number) => (number + 0.0).to_bits().hash(state),
            Self::Text(text) => state.write(text.as_bytes()),
            Self::Time(nanos) => nanos.hash(state),
            Self::TraceId(id) => u128::from_le_bytes(id).hash(state),
            Self::SpanId(id) => id.hash(state),
        }
    }
}

pub fn timestamp(nanos: i64) -> Timestamp {
    Timestamp::from_nanosecond(nanos.into()).expect("64 bits of nanoseconds are within jiff's range")
}

/// The same in every run, so that what it selects does not depend on the process or the order of arrival.
pub fn stable_hash(value: impl Hash) -> u64 {
    foldhash::quality::FixedState::default().hash_one(value)
}
