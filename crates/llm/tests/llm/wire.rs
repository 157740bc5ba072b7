use inquest_llm::{Api, Config, Conversation, Model, ModelError, Tool};
use serde_json::{Value, json};

use crate::server::{KEY, Provider, allowance, answer, reply};

fn conversation() -> Conversation {
    let tool =
        Tool { name: "look".into(), description: "Looks.".into(), parameters: json!({"type": "object"}) };
    Conversation::new("rules", vec![tool], "hello".into())
}

/// The second request of a conversation in which the model calls a tool.
async fn second_request(provider: &Provider, result: &str) -> Value {
    let (model, mut conversation) = (provider.model(), conversation());
    let first = model.ask(&mut conversation, "test", &allowance()).await.unwrap();
    assert_eq!((first.calls[0].name.as_str(), first.calls[0].arguments.as_str()), ("look", "{}"));
    conversation.record(first, vec![result.into()]);
    assert_eq!(model.ask(&mut conversation, "test", &allowance()).await.unwrap().text, "hi");
    provider.bodies().remove(1)
}

fn signed_turn() -> Value {
    let call = json!({"id": "c1", "function": {"name": "look", "arguments": "{}"}, "extra_content": {"signature": "s"}});
    json!({"role": "assistant", "content": null, "tool_calls": [call]})
}

#[tokio::test]
async fn chat_replays_the_turn_as_it_came_and_sends_nothing_unasked() {
    let provider =
        Provider::start(vec![reply(200, json!({"choices": [{"message": signed_turn()}]})), answer(9)]).await;
    let expected = json!({
        "model": "m",
        "max_tokens": 8192,
        "messages": [
            {"role": "system", "content": "rules"},
            {"role": "user", "content": "hello"},
            signed_turn(),
            {"role": "tool", "tool_call_id": "c1", "content": "seen"},
        ],
        "tools": [{"type": "function", "function": {"name": "look", "description": "Looks.", "parameters": {"type": "object"}}}],
    });
    assert_eq!(second_request(&provider, "seen").await, expected);
    let (uri, headers, _) = provider.requests.lock().unwrap().remove(0);
    assert_eq!(uri, "/v1/chat/completions?api-version=1");
    assert_eq!(headers["authorization"], format!("Bearer {KEY}"));
}

#[tokio::test]
async fn arguments_that_were_cut_are_not_sent_back() {
    let mut cut = signed_turn();
    cut["tool_calls"][0]["function"]["arguments"] = r#"{"where": ["a"#.into();
    let provider = Provider::start(vec![reply(200, json!({"choices": [{"message": cut}]})), answer(9)]).await;
    let (model, mut conversation) = (provider.model(), conversation());
    let first = model.ask(&mut conversation, "test", &allowance()).await.unwrap();
    assert_eq!(first.calls[0].arguments, r#"{"where": ["a"#);
    conversation.record(first, vec!["Error".into()]);
    model.ask(&mut conversation, "test", &allowance()).await.unwrap();
    assert_eq!(provider.bodies()[1]["messages"][2], signed_turn());
}

#[tokio::test]
async fn responses_replays_reasoning_and_stores_nothing() {
    let reasoning = json!({"type": "reasoning", "encrypted_content": "abc"});
    let call = json!({"type": "function_call", "call_id": "c1", "name": "look", "arguments": "{}"});
    let message = json!({"type": "message", "content": [{"type": "output_text", "text": "hi"}]});
    let outputs = [json!([reasoning, call]), json!([message])];
    let mut provider =
        Provider::start(outputs.map(|output| reply(200, json!({"output": output, "error": null}))).into())
            .await;
    provider.config.api = Some(Api::Responses);
    provider.config.reasoning_effort = Some("low".into());
    let expected = json!({
        "model": "m",
        "instructions": "rules",
        "max_output_tokens": 8192,
        "reasoning": {"effort": "low"},
        "store": false,
        "input": [
            {"role": "user", "content": "hello"},
            reasoning,
            call,
            {"type": "function_call_output", "call_id": "c1", "output": "seen"},
        ],
        "tools": [{"type": "function", "name": "look", "description": "Looks.", "parameters": {"type": "object"}, "strict": false}],
    });
    assert_eq!(second_request(&provider, "seen").await, expected);
}

#[tokio::test]
async fn a_small_context_drops_old_results_and_then_says_that_it_is_too_small() {
    let mut provider =
        Provider::start(vec![reply(200, json!({"choices": [{"message": signed_turn()}]})), answer(9)]).await;
    provider.config.context_tokens = 1000;
    let request = second_request(&provider, &"row ".repeat(1000)).await;
    assert!(request["messages"][3]["content"].as_str().unwrap().contains("dropped"));

    let mut long = Conversation::new("rules", Vec::new(), "word ".repeat(1000));
    assert!(matches!(
        provider.model().ask(&mut long, "test", &allowance()).await,
        Err(ModelError::TooLong(_))
    ));
    assert_eq!(provider.bodies().len(), 2);
}

#[test]
fn only_openai_itself_gets_responses_and_no_name_means_no_model() {
    let model = |name: Option<&str>, url: Option<&str>| {
        let config =
            Config { name: name.map(Into::into), base_url: url.map(Into::into), ..Config::default() };
        Model::new(config.with_default_key(), &|_| Some(KEY.into()))
            .map(|model| model.map(|model| model.api()))
    };
    assert_eq!(model(Some("m"), None).unwrap(), Some(Api::Responses));
    assert_eq!(model(Some("m"), Some("http://127.0.0.1:1/v1")).unwrap(), Some(Api::Chat));
    assert_eq!(model(None, None).unwrap(), None);
    assert!(model(Some("m"), Some("localhost:1/v1")).unwrap_err().to_string().contains("base_url"));
}

#[test]
fn the_key_does_not_follow_a_second_model_to_another_endpoint() {
    let first = Config { name: Some("m".into()), ..Config::default() }.with_default_key();
    let beside = Config { name: Some("n".into()), ..Config::default() }.or(&first);
    let elsewhere = Config { base_url: Some("http://127.0.0.1:1".into()), ..Config::default() }.or(&first);
    assert_eq!((beside.key_env, elsewhere.key_env), (first.key_env, None));
}
