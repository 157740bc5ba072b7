//! The tools that a model is offered: flat, short, and with no way to pass a time.

use inquest_llm::Tool;
use inquest_sources::ExtraTool;
use serde_json::{Value, json};

pub const CONCLUDE: &str = "conclude";

pub fn vocabulary() -> Vec<Tool> {
    let text = || json!({"type": "string"});
    let list = |example: &str| json!({"type": "array", "items": text(), "description": example});
    let signal = json!({"type": "string", "enum": ["spans", "logs"]});
    let conditions = list("Each FIELD OP VALUE; OP: = != >= < contains exists");
    let measures = list("count, errors, or p50 p95 p99 avg max sum distinct of a field: p95(duration_ms)");
    let kinds = "deploy flag instance tenant down dependency saturation network slow errors fanout retries path secret silent \
                 backlog restarts expiry overdue abnormal";
    let entity_kinds = "service instance host zone database queue job namespace external";
    let claim = json!({"type": "object", "required": ["text", "evidence"], "properties": {
        "text": {"type": "string", "description": "A whole sentence with its figures"},
        "evidence": list("Ids such as E3"),
        "role": {"type": "string", "enum": ["cause", "symptom", "impact", "ruled_out"]},
    }});
    vec![
        tool(
            "fields",
            "Lists a signal's fields, or the metrics.",
            json!({"signal": {"type": "string", "enum": ["spans", "logs", "metrics"]}, "contains": text()}),
        ),
        tool(
            "aggregate",
            "Measures groups of records. With no period it compares before and after the onset.",
            json!({"signal": signal, "service": text(), "where": conditions, "group_by": list("Fields"), "measures": measures, "period": period()}),
        ),
        tool(
            "series",
            "The same, in steps through the window.",
            json!({"signal": signal, "service": text(), "where": conditions, "group_by": list("Fields"), "measures": measures}),
        ),
        tool(
            "search",
            "Samples records, and counts their patterns.",
            json!({"signal": signal, "service": text(), "where": conditions, "period": period()}),
        ),
        tool(
            "traces",
            "Samples whole traces with a span that matches: calls, own time and errors by operation.",
            json!({"service": text(), "where": conditions, "period": period()}),
        ),
        tool(
            "metrics",
            "Levels before and after the onset.",
            json!({"names": list("From fields"), "service": text()}),
        ),
        tool(
            CONCLUDE,
            "Ends the investigation. Leave entity out if the cause is not proven.",
            json!({
                "entity": {"type": "string", "description": "The name of the thing where the cause is"},
                "entity_kind": {"type": "string", "enum": entity_kinds.split(' ').collect::<Value>()},
                "kind": {"type": "string", "enum": kinds.split(' ').collect::<Value>()},
                "target": {"type": "string", "description": "The version, flag, instance or tenant to blame"},
                "claims": {"type": "array", "items": claim, "maxItems": 5},
            }),
        ),
    ]
}

/// Another server's tool. Its own time arguments are filled in from the period.
pub fn extra(ExtraTool { name, description, mut parameters }: ExtraTool) -> Tool {
    if let Some(properties) = parameters.get_mut("properties").and_then(Value::as_object_mut) {
        properties.entry("period").or_insert_with(period);
    }
    Tool { name, description, parameters }
}

fn tool(name: &str, description: &str, properties: Value) -> Tool {
    Tool {
        name: name.into(),
        description: description.into(),
        parameters: json!({"type": "object", "properties": properties}),
    }
}

fn period() -> Value {
    json!({"type": "string", "enum": ["before", "after", "window", "baseline", "day_earlier"]})
}
