use inquest_core::{Data, Query, TimeRange};
use inquest_investigator::telemetry::{Target, Telemetry};
use inquest_store::Store;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::{
    model::{Script, by_service, conclude},
    world::serve,
};

/// The providers are global, so other tests' spans arrive too: this one knows its own by the model's name.
#[tokio::test]
async fn an_investigation_is_one_trace_in_the_store_with_no_content() {
    let store = Store::in_memory();
    let telemetry = Telemetry::start(Some(Target { url: serve(store.router()).await, token: None })).unwrap();
    let mut script = Script::new(
        vec![by_service(), conclude(None, &["till failed about 50% of its requests."])],
        "supported",
    )
    .await;
    script.config.model.name = Some("traced".into());
    (script.config.model.input_price, script.config.model.output_price) = (Some(1.0), Some(2.0));
    let run = script.run().await;
    telemetry.flush().await;

    let hour = SignedDuration::from_hours(1);
    let range = TimeRange { start: Timestamp::now() - hour, end: Timestamp::now() + hour };
    let ask = |query: Value| {
        store.ask(range, &serde_json::from_value::<Query>(query).unwrap()).data().unwrap().clone()
    };
    let ours = json!([{"field": "attribute.gen_ai.request.model", "op": "is", "value": "traced"}]);
    let Data::Sample(sample) =
        ask(json!({"ask": "traces", "filter": ours, "max_traces": 9, "max_spans": 999}))
    else {
        panic!()
    };
    let [trace] = sample.traces.as_slice() else { panic!("{} traces", sample.traces.len()) };
    let named = |prefix: &'static str| {
        trace.spans.iter().filter(|span| sample.text(span.name).starts_with(prefix)).collect::<Vec<_>>()
    };
    let [root] = named("invoke_agent")[..] else { panic!() };
    assert_eq!((sample.service(root.resource), named("chat traced").len()), ("inquest", 3));
    assert_eq!(named("execute_tool").len(), run.report.usage.queries as usize);
    assert!(trace.spans.iter().all(|span| span == root || span.parent == root.id));
    let total = |key: &str| {
        let pairs = trace.spans.iter().flat_map(|span| sample.pairs(&span.attributes));
        pairs.filter(|(field, _)| field == key).filter_map(|(_, value)| value.number()).sum::<f64>()
    };
    assert_eq!(total("attribute.gen_ai.usage.input_tokens"), run.report.usage.input_tokens as f64);
    assert!((total("attribute.inquest.cost") - run.report.usage.cost.unwrap()).abs() < 1e-9);
    assert_eq!(total("attribute.inquest.audit.groundedness"), 1.0);
    assert!(!json!(sample).to_string().contains("till"));

    let metrics = json!(ask(json!({"ask": "fields", "signal": "metrics"}))).to_string();
    for name in [
        "gen_ai.client.token.usage",
        "gen_ai.client.operation.duration",
        "inquest.cost",
        "inquest.investigations",
        "inquest.audit.groundedness",
    ] {
        assert!(metrics.contains(name), "{name} is not in {metrics}");
    }
}
