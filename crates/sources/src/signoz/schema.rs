//! Which fields exist, and what SigNoz calls them. It answers a key it does not know with a quiet zero.

use std::collections::BTreeMap;

use inquest_core::{Cell, Column, Condition, Data, Observation, Signal, Table, field};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    KEYS, Signoz,
    reply::{Envelope, Raw, or_empty},
    signal_name,
};
use crate::Fault;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Type {
    Text,
    Number,
    Bool,
}

/// A column or an attribute, in SigNoz's words.
#[derive(Debug, Clone, Copy)]
pub struct Key<'a> {
    pub context: &'a str,
    pub name: &'a str,
    pub kind: Type,
}

pub const SERVICE: Key = Key { context: "resource", name: "service.name", kind: Type::Text };

/// Our fields, their types, and the columns that hold them or that they are worked out from.
const SPAN_COLUMNS: &[(&str, Type, &str)] = &[
    (field::TRACE_ID, Type::Text, "trace_id"),
    (field::SPAN_ID, Type::Text, "span_id"),
    (field::NAME, Type::Text, "name"),
    (field::KIND, Type::Text, "kind_string"),
    (field::DURATION_MS, Type::Number, "duration_nano"),
    (field::ERROR, Type::Bool, "has_error"),
    (field::ROOT, Type::Bool, "parent_span_id"),
    (field::MESSAGE, Type::Text, "status_message"),
];
const LOG_COLUMNS: &[(&str, Type, &str)] = &[
    (field::TRACE_ID, Type::Text, "trace_id"),
    (field::SPAN_ID, Type::Text, "span_id"),
    (field::BODY, Type::Text, "body"),
    (field::SEVERITY, Type::Number, "severity_number"),
    (field::ERROR, Type::Bool, "severity_text"),
];

pub struct Schema {
    pub signal: Signal,
    /// By field: `resource.KEY` or `attribute.KEY`.
    pub attributes: BTreeMap<String, Type>,
    is_complete: bool,
}

#[derive(Deserialize)]
struct Keys {
    #[serde(default, deserialize_with = "or_empty")]
    keys: BTreeMap<String, Vec<Listed>>,
    complete: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    #[serde(default)]
    field_context: String,
    #[serde(default)]
    field_data_type: String,
}

impl Signoz<'_> {
    /// Knows every attribute named in `filter` and `fields` that exists, even where the whole list is cut.
    pub(super) async fn schema(
        self,
        signal: Signal,
        filter: &[Condition],
        fields: &[&str],
    ) -> Result<Schema, Fault> {
        let keys = async |search: &str| {
            let arguments = json!({"signal": signal_name(signal), "searchText": search});
            self.caller.remembered::<Envelope<Keys>>(KEYS, arguments).await?.open()
        };
        let all = keys("").await?;
        let mut schema = Schema { is_complete: all.complete, ..Schema::empty(signal) };
        schema.learn(all);
        for name in filter.iter().map(|condition| condition.field.as_str()).chain(fields.iter().copied()) {
            if let Some((_, key)) = name.split_once('.').filter(|_| !schema.is_complete && schema.lacks(name))
            {
                schema.learn(keys(key).await?);
            }
        }
        Ok(schema)
    }

    /// The list of keys has no time, so it alone does not show that the period has data.
    pub(super) async fn fields(self, signal: Signal) -> Result<Observation, Fault> {
        let any = self.run::<Raw>("raw", vec![json!({"signal": signal_name(signal), "limit": 1})]);
        let (schema, any) = tokio::try_join!(self.schema(signal, &[], &[]), any)?;
        let fixed = [(field::SERVICE, Type::Text), (field::TIME, Type::Text)].into_iter();
        let columns = schema.columns().iter().map(|(name, kind, _)| (*name, *kind));
        let attributes = schema.attributes.iter().map(|(name, kind)| (name.as_str(), *kind));
        let all = fixed.chain(columns).chain(attributes.filter(|(name, _)| *name != "resource.service.name"));
        let rows = all
            .filter(|_| !any.results[0].rows.is_empty())
            .map(|(name, kind)| vec![name.into(), kind.word().into()]);
        let table = Table { columns: ["field", "type"].map(Column::label).into(), rows: rows.collect() };
        let cut = (!schema.is_complete).then(|| "SigNoz lists only some of the attributes".to_owned());
        Ok(Observation::of(Data::Table(table), any.warning.or(cut)))
    }
}

impl Schema {
    pub fn empty(signal: Signal) -> Self {
        Self { signal, attributes: BTreeMap::new(), is_complete: false }
    }

    fn learn(&mut self, keys: Keys) {
        for key in keys.keys.into_values().flatten() {
            let kind = match key.field_data_type.as_str() {
                "number" | "float64" | "int64" => Type::Number,
                "bool" => Type::Bool,
                _ => Type::Text,
            };
            if matches!(key.field_context.as_str(), "resource" | "attribute") {
                let known =
                    self.attributes.entry(format!("{}.{}", key.field_context, key.name)).or_insert(kind);
                *known = if *known == kind { kind } else { Type::Text };
            }
        }
    }

    fn columns(&self) -> &'static [(&'static str, Type, &'static str)] {
        match self.signal {
            Signal::Spans => SPAN_COLUMNS,
            Signal::Logs => LOG_COLUMNS,
            Signal::Metrics => &[],
        }
    }

    /// Every column that a built-in field needs, and no attribute.
    pub fn lean_columns(&self) -> Vec<Value> {
        let keys = self.columns().iter().filter_map(|(name, ..)| self.key(name).ok());
        keys.chain([SERVICE]).map(Key::spec).collect()
    }

    /// Whether this is an attribute that no record has ever had.
    pub fn lacks(&self, name: &str) -> bool {
        match name {
            field::SERVICE => self.lacks("resource.service.name"),
            _ => {
                (name.starts_with(field::RESOURCE) || name.starts_with(field::ATTRIBUTE))
                    && !self.attributes.contains_key(name)
            }
        }
    }

    pub fn key<'a>(&self, name: &'a str) -> Result<Key<'a>, Fault> {
        if let Some((_, kind, column)) = self.columns().iter().find(|(field, ..)| *field == name) {
            let context = if self.signal == Signal::Spans { "span" } else { "log" };
            return Ok(Key { context, name: column, kind: *kind });
        }
        match (name, name.split_once('.'), self.attributes.get(name)) {
            (field::SERVICE, ..) => Ok(SERVICE),
            (field::TIME, ..) => Err(Fault::bad_query("choose a period, or use `series`, instead of `time`")),
            (_, Some(("event", _)), _) => {
                Err(Fault::unsupported("SigNoz cannot search span events; a sample of traces shows them"))
            }
            (_, Some((context, name)), Some(kind)) => Ok(Key { context, name, kind: *kind }),
            _ => Err(Fault::bad_query(format!("no field named `{name}`; `fields` lists those that exist"))),
        }
    }
}

impl Key<'_> {
    /// Keys cannot be quoted, so one that holds anything but `punctuation` cannot be written safely.
    /// The context keeps a key such as `order.total` from being read as SQL.
    pub fn written(self, punctuation: &str) -> Result<String, Fault> {
        if self
            .name
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || punctuation.contains(character))
        {
            return Ok(format!("{}.{}", self.context, self.name));
        }
        Err(Fault::unsupported(format!("SigNoz cannot be asked this about the key `{}`", self.name)))
    }

    pub fn spec(self) -> Value {
        json!({"name": self.name, "fieldContext": self.context})
    }
}

impl Type {
    fn word(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Number => "number",
            Self::Bool => "bool",
        }
    }

    /// Groups come back as text, whatever their type.
    pub fn read(self, text: &str) -> Cell {
        let typed = match self {
            Self::Text => None,
            Self::Number => text.parse::<f64>().ok().map(Cell::from),
            Self::Bool => text.parse::<bool>().ok().map(Cell::from),
        };
        typed.unwrap_or_else(|| text.into())
    }
}
