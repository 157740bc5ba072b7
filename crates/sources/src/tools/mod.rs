//! Tools of any other MCP server, as the operator allows them. Code fills in their times; the model cannot.

mod presets;
mod table;

use std::collections::BTreeMap;

use inquest_core::{Failure, TimeRange};
use inquest_redact::Redactor;
use jiff::Timestamp;
use regex::Regex;
use rmcp::model::Tool;
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use self::presets::Preset;
use crate::{
    Fault,
    client::{Memory, within},
    off_runtime,
    source::{Answer, Source},
};

/// The longest function name that model providers accept.
const MAX_NAME_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 600;
/// Arguments that choose a time, without case or punctuation. The model is never offered one.
const TIME_ARGUMENTS: &[&str] = &[
    "start",
    "end",
    "starttime",
    "endtime",
    "startrfc3339",
    "endrfc3339",
    "from",
    "to",
    "since",
    "until",
    "sinceseconds",
    "sincetime",
    "time",
    "timerange",
    "lookback",
];

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolConfig {
    /// The arguments that take the period's start and end.
    pub start: Option<String>,
    pub end: Option<String>,
    pub time_format: TimeFormat,
    /// Arguments that always have these values.
    pub fixed: BTreeMap<String, Value>,
    /// Arguments that are never sent.
    pub hide: Vec<String>,
    /// Patterns that these arguments must match, such as `^SELECT `.
    pub must_match: BTreeMap<String, Pattern>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(Regex);

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Regex::new(&text).map(Self)
    }
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimeFormat {
    #[default]
    Rfc3339,
    Seconds,
    Milliseconds,
    Nanoseconds,
}

/// A tool as the model is shown it.
#[derive(Debug, Clone, PartialEq)]
pub struct ExtraTool {
    /// The source's name and the tool's, in the characters that every provider accepts.
    pub name: String,
    pub description: String,
    /// A JSON Schema of an object, in which every property has a type.
    pub parameters: Value,
}

pub struct Offer {
    pub shown: ExtraTool,
    pub tool: String,
    config: ToolConfig,
}

pub struct Call<'a> {
    pub source: &'a Source,
    pub arguments: Value,
    memory: &'a Memory,
    offer: Offer,
}

pub async fn offered(source: &Source, memory: &Memory) -> Result<Vec<Offer>, Fault> {
    let both = async { Ok((source.client.connection().await?, presets::allowed(source, memory).await?)) };
    let (connection, mut allowed) = within(source.config.timeout(), both).await?;
    let offers = connection.tools.iter().filter_map(|tool| {
        let config = allowed.remove(tool.name.as_ref())?;
        Some(Offer { shown: shown(&source.name, tool, &config), tool: tool.name.to_string(), config })
    });
    Ok(offers.collect())
}

/// Keeps only the arguments that the model was offered, then adds the operator's and the period's.
pub async fn prepare<'a>(
    sources: Vec<(&'a Source, &'a Memory)>,
    name: &str,
    arguments: Value,
    range: TimeRange,
) -> Result<Call<'a>, Fault> {
    for (source, memory) in sources {
        if !name.starts_with(&shown_name(&source.name, "")) {
            continue;
        }
        let Some(offer) = offered(source, memory).await?.into_iter().find(|offer| offer.shown.name == name)
        else {
            continue;
        };
        let Value::Object(mut arguments) = arguments else {
            return Err(Fault::bad_query("the arguments must be a JSON object"));
        };
        arguments.retain(|key, _| offer.shown.parameters["properties"].get(key).is_some());
        let ToolConfig { start, end, time_format, fixed, must_match, .. } = offer.config.clone();
        for (key, Pattern(pattern)) in must_match {
            if arguments
                .get(&key)
                .is_some_and(|value| !value.as_str().is_some_and(|text| pattern.is_match(text)))
            {
                return Err(Fault::bad_query(format!("`{key}` must match the pattern {pattern}")));
            }
        }
        arguments.extend(fixed);
        arguments.extend(start.map(|key| (key, time_format.write(range.start))));
        arguments.extend(end.map(|key| (key, time_format.write(range.end))));
        return Ok(Call { source, arguments: arguments.into(), memory, offer });
    }
    Err(Fault::new(Failure::Denied, format!("the tool `{name}` is not on the allow-list")))
}

impl Call<'_> {
    pub async fn make(self, redactor: Redactor) -> Result<Answer, Fault> {
        let allowed = [self.offer.tool.as_str()];
        let caller = self.source.client.allowing(&allowed, self.memory);
        let texts =
            within(self.source.config.timeout(), caller.call(&self.offer.tool, self.arguments)).await?;
        let is_timed = self.offer.config.start.is_some() || self.offer.config.end.is_some();
        Ok(off_runtime(move || table::read(&texts, is_timed, &redactor)).await??.into())
    }
}

impl TimeFormat {
    fn write(self, time: Timestamp) -> Value {
        match self {
            Self::Rfc3339 => json!(time),
            Self::Seconds => json!(time.as_second()),
            Self::Milliseconds => json!(time.as_millisecond()),
            Self::Nanoseconds => json!(time.as_nanosecond() as i64),
        }
    }
}

impl ToolConfig {
    fn offers(&self, argument: &str) -> bool {
        let plain: String = argument.chars().filter(char::is_ascii_alphanumeric).collect();
        let mut taken = self.start.iter().chain(&self.end).chain(&self.hide).chain(self.fixed.keys());
        !TIME_ARGUMENTS.contains(&plain.to_lowercase().as_str()) && taken.all(|key| key != argument)
    }
}

fn shown_name(source: &str, tool: &str) -> String {
    let accepted = |character: char| if character.is_ascii_alphanumeric() { character } else { '_' };
    format!("{source}_{tool}").chars().map(accepted).take(MAX_NAME_CHARS).collect()
}

fn shown(source: &str, tool: &Tool, config: &ToolConfig) -> ExtraTool {
    let declared = tool.input_schema.get("properties").and_then(Value::as_object).into_iter().flatten();
    let properties: Map<String, Value> = declared
        .filter(|(key, _)| config.offers(key))
        .map(|(key, schema)| (key.clone(), typed(schema)))
        .collect();
    let required = tool.input_schema.get("required").and_then(Value::as_array).into_iter().flatten();
    let required: Vec<&str> =
        required.filter_map(Value::as_str).filter(|key| properties.contains_key(*key)).collect();
    ExtraTool {
        name: shown_name(source, &tool.name),
        description: tool
            .description
            .iter()
            .flat_map(|text| text.chars())
            .take(MAX_DESCRIPTION_CHARS)
            .collect(),
        parameters: json!({"type": "object", "properties": properties, "required": required}),
    }
}

/// The subset of JSON Schema that every provider takes: one type each, and no references or unions.
fn typed(schema: &Value) -> Value {
    let mut choices = ["anyOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
    let chosen = choices.find(|choice| choice["type"] != "null").unwrap_or(schema);
    let mut types =
        chosen["type"].as_array().into_iter().flatten().chain([&chosen["type"]]).filter_map(Value::as_str);
    let kind = types.find(|kind| *kind != "null").unwrap_or("string");
    let mut plain = json!({"type": kind});
    for key in ["description", "enum"] {
        if let Some(value) = schema.get(key).or(chosen.get(key)) {
            plain[key] = value.clone();
        }
    }
    match kind {
        "array" => plain["items"] = typed(&chosen["items"]),
        "object" => {
            let properties = chosen["properties"].as_object().into_iter().flatten();
            plain["properties"] = properties.map(|(key, schema)| (key.clone(), typed(schema))).collect();
        }
        _ => {}
    }
    plain
}
