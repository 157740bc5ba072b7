//! The two wire formats: Chat Completions and Responses.

use serde_json::{Value, json};

use crate::{Config, Conversation, ModelError, Reply, ToolCall, config::Api, conversation::Turn};

pub fn request(api: Api, config: &Config, conversation: &Conversation, max_output: u64) -> Value {
    let tools = conversation.tools.iter().map(|tool| {
        let mut function =
            json!({"name": tool.name, "description": tool.description, "parameters": tool.parameters});
        match api {
            Api::Chat => json!({"type": "function", "function": function}),
            Api::Responses => {
                (function["type"], function["strict"]) = ("function".into(), false.into());
                function
            }
        }
    });
    let turns = conversation.turns.iter().flat_map(|turn| match (turn, api) {
        (Turn::User(text), _) => vec![json!({"role": "user", "content": text})],
        (Turn::Assistant(items), _) => items.clone(),
        (Turn::ToolResult { id, text }, Api::Chat) => {
            vec![json!({"role": "tool", "tool_call_id": id, "content": text})]
        }
        (Turn::ToolResult { id, text }, Api::Responses) => {
            vec![json!({"type": "function_call_output", "call_id": id, "output": text})]
        }
    });
    let mut body = match api {
        Api::Chat => {
            let system = json!({"role": "system", "content": conversation.instructions});
            json!({
                "messages": std::iter::once(system).chain(turns).collect::<Value>(),
                config.max_output_field.as_deref().unwrap_or("max_tokens"): max_output,
                "reasoning_effort": config.reasoning_effort,
            })
        }
        Api::Responses => json!({
            "instructions": conversation.instructions,
            "input": turns.collect::<Value>(),
            "max_output_tokens": max_output,
            "reasoning": config.reasoning_effort.as_ref().map(|effort| json!({"effort": effort})),
            // Left out, the provider keeps the telemetry in our prompts for a month.
            "store": false,
        }),
    };
    body["model"] = json!(config.name);
    body["temperature"] = json!(config.temperature);
    body["top_p"] = json!(config.top_p);
    body["tools"] = json!((!conversation.tools.is_empty()).then(|| tools.collect::<Value>()));
    if let Value::Object(fields) = &mut body {
        // Some models refuse a field even when it is null.
        fields.retain(|_, value| !value.is_null());
    }
    body
}

pub fn reply(api: Api, body: &Value) -> Result<Reply, ModelError> {
    match api {
        Api::Chat => chat_reply(body),
        Api::Responses => responses_reply(body),
    }
}

fn chat_reply(body: &Value) -> Result<Reply, ModelError> {
    let (choice, usage) = (&body["choices"][0], &body["usage"]);
    let message = &choice["message"];
    if !message.is_object() {
        return Err(ModelError::Unreadable("it has no `choices[0].message`".into()));
    }
    if let Some(refusal) = message["refusal"].as_str().filter(|refusal| !refusal.is_empty()) {
        return Err(ModelError::Refused(refusal.into()));
    }
    if choice["finish_reason"] == "content_filter" {
        return Err(ModelError::Refused("its content filter stopped the reply".into()));
    }
    Ok(Reply {
        text: message["content"].as_str().map_or_else(|| texts(items(&message["content"])), str::to_owned),
        calls: items(&message["tool_calls"]).map(|call| tool_call(&call["id"], &call["function"])).collect(),
        is_cut: choice["finish_reason"] == "length",
        input_tokens: usage["prompt_tokens"].as_u64(),
        output_tokens: usage["completion_tokens"].as_u64(),
        cached_tokens: usage["prompt_tokens_details"]["cached_tokens"].as_u64(),
        raw: vec![replayable(message.clone())],
    })
}

/// Local servers parse the arguments of earlier calls, and fail the whole request on any that are broken or cut.
fn replayable(mut message: Value) -> Value {
    let calls = message.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten();
    for arguments in calls.filter_map(|call| call.pointer_mut("/function/arguments")) {
        if arguments.as_str().is_some_and(|text| serde_json::from_str::<Value>(text).is_err()) {
            *arguments = "{}".into();
        }
    }
    message
}

fn responses_reply(body: &Value) -> Result<Reply, ModelError> {
    let output =
        body["output"].as_array().ok_or_else(|| ModelError::Unreadable("it has no `output`".into()))?;
    let of_type = |kind: &'static str| output.iter().filter(move |item| item["type"] == kind);
    let parts = || of_type("message").flat_map(|message| items(&message["content"]));
    if let Some(refusal) = parts().find_map(|part| part["refusal"].as_str()) {
        return Err(ModelError::Refused(refusal.into()));
    }
    let usage = &body["usage"];
    Ok(Reply {
        text: texts(parts()),
        calls: of_type("function_call").map(|call| tool_call(&call["call_id"], call)).collect(),
        is_cut: body["status"] == "incomplete",
        input_tokens: usage["input_tokens"].as_u64(),
        output_tokens: usage["output_tokens"].as_u64(),
        cached_tokens: usage["input_tokens_details"]["cached_tokens"].as_u64(),
        raw: output.clone(),
    })
}

fn tool_call(id: &Value, function: &Value) -> ToolCall {
    let arguments = &function["arguments"];
    ToolCall {
        id: id.as_str().unwrap_or_default().to_owned(),
        name: function["name"].as_str().unwrap_or_default().to_owned(),
        // Some servers send the object itself in place of its text.
        arguments: arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned),
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn texts<'a>(parts: impl Iterator<Item = &'a Value>) -> String {
    parts.filter_map(|part| part["text"].as_str()).collect()
}
