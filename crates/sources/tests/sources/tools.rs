//! Tools of other MCP servers.

use inquest_core::{Failure, Period};
use inquest_sources::{Session, Sources};
use serde_json::{Value, json};

use crate::{
    configured, failure, fixed_telemetry, pin,
    server::{Server, text},
};

/// A server whose every tool claims to be read-only, and gives back the `reply` it was sent.
async fn cluster(more: &str) -> (Server, Sources) {
    let tool = |name, schema: Value| json!({"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": true}});
    let properties = json!({
        "reply": {}, "after": {"type": "integer"}, "before": {"type": "integer"}, "timeRange": {"type": "string"},
        "namespace": {"type": "string"}, "kinds": {"anyOf": [{"type": "null"}, {"type": "array"}]},
    });
    let tools = vec![
        tool(
            "events.list",
            json!({"type": "object", "properties": properties, "required": ["after", "reply"]}),
        ),
        tool("version", json!({"type": "object"})),
        tool("pods_delete", json!({"type": "object"})),
    ];
    let server = Server::start(tools, |call| {
        std::future::ready(text(call["arguments"]["reply"].as_str().unwrap_or("")))
    })
    .await;
    let config = format!(
        "[k8s]\nurl = '{}'\ntools.version = {{}}\n{more}\n[k8s.tools.'events.list']
        start = 'after'\nend = 'before'\ntime_format = 'seconds'\nfixed = {{ namespace = 'shop' }}",
        server.url
    );
    (server, configured(&config, &[]).unwrap())
}

async fn read(session: &Session, reply: impl ToString) -> Value {
    json!(
        session
            .call_tool(Period::Window, "k8s_events_list", json!({"reply": reply.to_string()}))
            .await
            .observation
    )
}

#[tokio::test]
async fn only_listed_tools_are_offered_or_called_whatever_their_hints() {
    let (server, sources) = cluster("").await;
    let session = pin(&sources);
    let offered: Vec<_> =
        session.extra_tools().await.into_iter().map(|tool| (tool.name, tool.parameters)).collect();
    let properties =
        json!({"reply": {"type": "string"}, "kinds": {"type": "array", "items": {"type": "string"}}});
    assert_eq!(
        json!(offered),
        json!([
            ["k8s_events_list", {"type": "object", "properties": properties, "required": ["reply"]}],
            ["k8s_version", {"type": "object", "properties": {}, "required": []}],
        ])
    );
    for name in ["k8s_pods_delete", "pods_delete"] {
        assert_eq!(
            failure(&*session.call_tool(Period::Window, name, json!({})).await),
            Some(Failure::Denied)
        );
    }
    assert!(sources.probe().await.iter().all(|probe| probe.result.is_ok()));
    assert_eq!(server.received("tools/call"), [] as [Value; 0]);
}

#[tokio::test]
async fn the_model_cannot_choose_a_time_or_override_the_operator() {
    let (server, sources) = cluster("").await;
    let arguments =
        json!({"reply": "", "after": 0, "timeRange": "7d", "namespace": "kube-system", "undeclared": 1});
    let evidence = pin(&sources).call_tool(Period::Before, "k8s_events_list", arguments).await;
    let start = fixed_telemetry().start;
    let expected = json!({"reply": "", "after": start, "before": start + 300, "namespace": "shop"});
    assert_eq!(server.received("tools/call")[0]["arguments"], expected);
    assert_eq!(json!(evidence.query)["arguments"], expected);
}

#[tokio::test]
async fn a_reply_becomes_a_redacted_table_that_says_whether_it_is_whole() {
    let (_server, sources) = cluster("").await;
    let session = pin(&sources);
    let event = |time| json!({"time": format!("2026-01-02T{time}:00Z"), "count": 2, "pod": {"name": "till-1", "token": "abc"}});
    let table = &read(&session, json!({"items": [event("10:01")]})).await["result"]["table"];
    assert_eq!(table["columns"][0], json!({"name": "count", "unit": "plain"}));
    assert!(
        table["rows"][0][1] == "till-1" && table["rows"][0][2].as_str().unwrap().starts_with("[secret:"),
        "{table}"
    );

    for (reply, status) in [
        (json!([event("10:01")]).to_string(), "complete"),
        ("two\nlines".to_owned(), "complete"),
        (json!({"items": []}).to_string(), "empty"),
        (json!([event("10:01"), event("03:00")]).to_string(), "partial"),
        (json!({"items": [], "page": {"hasMore": true}}).to_string(), "partial"),
        ("line\n".repeat(5000), "partial"),
        (json!({"items": [], "error": "no route to the cluster"}).to_string(), "failed"),
    ] {
        assert_eq!(read(&session, &reply).await["status"], status, "{reply}");
    }
}

#[tokio::test]
async fn the_probe_names_an_allowed_tool_that_does_not_exist() {
    let (_server, sources) = cluster("tools.evnets = {}").await;
    assert_eq!(sources.probe().await[0].result, Err("the server has no tool named `evnets`".to_owned()));
}
