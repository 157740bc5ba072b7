//! OTLP's `KeyValue` and `AnyValue`.

use std::borrow::Cow;

use inquest_core::Signal;
use serde_json::{Map, Value as Tree};

use super::wire::{Result, Wire, field};
use crate::{
    dictionary::{Dictionary, Key, Part, TermId},
    value::Value,
};

/// Past this a double would round an id, so the integer is kept as text.
const MAX_EXACT: u64 = 1 << 53;

pub enum Any<'a> {
    Null,
    Bool(bool),
    Number(f64),
    Text(Cow<'a, str>),
    Nested(Box<Tree>),
}

impl Any<'_> {
    #[inline]
    pub fn intern(&self, dictionary: &mut Dictionary, key: Key<'_>) -> Option<TermId> {
        Some(match self {
            Self::Null => return None,
            Self::Bool(value) => dictionary.intern(key, Value::Bool(*value)),
            Self::Number(number) => dictionary.intern(key, Value::Number(*number)),
            Self::Text(text) => dictionary.intern(key, Value::Text(text)),
            Self::Nested(tree) => dictionary.intern(key, Value::Text(&tree.to_string())),
        })
    }

    fn into_tree<'a>(self, wire: &mut impl Wire<'a>) -> Result<Tree> {
        Ok(match self {
            Self::Null => Tree::Null,
            Self::Bool(value) => value.into(),
            Self::Number(whole) if whole as i64 as f64 == whole => (whole as i64).into(),
            Self::Number(number) => number.into(),
            Self::Text(text) => nested_text(wire, text)?.into(),
            Self::Nested(tree) => *tree,
        })
    }
}

/// Text within an array or a map is copied into the tree, and again as JSON, where a byte may become `\u0000`.
fn nested_text<'a>(wire: &mut impl Wire<'a>, text: Cow<'_, str>) -> Result<String> {
    let escapes = text.bytes().filter(|byte| matches!(byte, ..b' ' | b'"' | b'\\')).count();
    wire.charge(2 * (text.len() + escapes * "u0000".len()))?;
    Ok(text.into_owned())
}

/// Adds a repeated `KeyValue` to `terms`.
pub fn attributes<'a>(
    wire: &mut impl Wire<'a>,
    (signal, part): (Signal, Part),
    dictionary: &mut Dictionary,
    terms: &mut Vec<TermId>,
) -> Result {
    wire.list(|wire| {
        let (name, value) = key_value(wire)?;
        terms.extend(value.intern(dictionary, Key { signal, part, name }));
        Ok(())
    })
}

#[inline]
fn key_value<'a>(wire: &mut impl Wire<'a>) -> Result<(Cow<'a, str>, Any<'a>)> {
    let (mut key, mut value) = (Cow::Borrowed(""), Any::Null);
    wire.message(|wire, field| {
        match field {
            field!(1, "key") => key = wire.text()?,
            field!(2, "value") => value = any_value(wire)?,
            _ => wire.skip()?,
        }
        Ok(())
    })?;
    Ok((key, value))
}

pub fn any_value<'a>(wire: &mut impl Wire<'a>) -> Result<Any<'a>> {
    let mut value = Any::Null;
    wire.message(|wire, field| {
        value = match field {
            field!(1, "stringValue") => Any::Text(wire.text()?),
            field!(2, "boolValue") => Any::Bool(wire.boolean()?),
            field!(3, "intValue") => match wire.integer()? {
                exact if exact.unsigned_abs() <= MAX_EXACT => Any::Number(exact as f64),
                long => Any::Text(long.to_string().into()),
            },
            field!(4, "doubleValue") => match wire.float()? {
                finite if finite.is_finite() => Any::Number(finite),
                other => Any::Text(other.to_string().into()),
            },
            field!(5, "arrayValue") => array(wire)?,
            field!(6, "kvlistValue") => map(wire)?,
            field!(7, "bytesValue") => Any::Text(wire.base64()?),
            _ => return wire.skip(),
        };
        Ok(())
    })?;
    Ok(value)
}

fn array<'a>(wire: &mut impl Wire<'a>) -> Result<Any<'a>> {
    let mut items = Vec::new();
    wire.message(|wire, field| match field {
        field!(1, "values") => wire.list(|wire| {
            items.push(any_value(wire)?.into_tree(wire)?);
            Ok(())
        }),
        _ => wire.skip(),
    })?;
    Ok(Any::Nested(Box::new(items.into())))
}

fn map<'a>(wire: &mut impl Wire<'a>) -> Result<Any<'a>> {
    let mut entries = Map::new();
    wire.message(|wire, field| match field {
        field!(1, "values") => wire.list(|wire| {
            let (key, value) = key_value(wire)?;
            entries.insert(nested_text(wire, key)?, value.into_tree(wire)?);
            Ok(())
        }),
        _ => wire.skip(),
    })?;
    Ok(Any::Nested(Box::new(entries.into())))
}
