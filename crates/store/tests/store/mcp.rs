//! The tools, through real MCP clients.

use inquest_core::{Data, Failure, Observation};
use rmcp::{ServiceExt, model::CallToolRequestParams};
use serde_json::{Value, json};

use crate::support::*;

#[tokio::test]
async fn tools_answer_in_process_and_explain_bad_arguments() {
    let client = ().serve(store_of(&everything()).connect()).await.unwrap();
    let tools = client.list_all_tools().await.unwrap();
    let names: Vec<_> = tools.iter().map(|tool| &*tool.name).collect();
    assert_eq!(names, ["fields", "aggregate", "series", "search", "traces", "metrics"]);

    let call = async |more: Value| {
        let query = json!({"signal": "spans", "measures": ["errors"], "limit": 1, "filter": []});
        let arguments = rmcp::model::object(with(with(query, json!(range(0, 60))), more));
        let reply = client
            .call_tool(CallToolRequestParams::new("aggregate").with_arguments(arguments))
            .await
            .unwrap();
        let observation: Observation =
            serde_json::from_str(&reply.content[0].as_text().unwrap().text).unwrap();
        assert_eq!(reply.is_error, Some(observation.data().is_none()));
        observation
    };
    assert_eq!(rows(&call(json!({})).await), json!([[1.0]]));
    let mistakes = [
        (json!({"start": "yesterday"}), "`start` must be an RFC 3339 time"),
        (json!({"end": "2001-01-01T00:00:00Z"}), "`end` is before `start`"),
        (json!({"filters": [{"field": "error", "op": "exists"}]}), "no argument `filters`"),
        (json!({"measures": ["median"]}), "unknown variant `median`"),
        (json!({"limit": 0}), "`limit` must be from 1"),
        (json!({"signal": "metrics"}), "use `metrics`"),
        (json!({"group_by": ["event.variant"]}), "not grouped by"),
    ];
    for (mistake, cause) in mistakes {
        let answer = call(mistake).await;
        let named = matches!(&answer, Observation::Failed { failure: Failure::BadQuery, reason } if reason.contains(cause));
        assert!(named, "{cause}: {answer:?}");
    }
}

#[tokio::test]
#[ignore = "needs Python with mcp"]
async fn the_official_python_client_gets_answers_through_the_hook() {
    let router = store_of(&everything()).mcp(|observation| {
        if let Observation::Complete { result: Data::Table(table) } = observation {
            table.rows.iter_mut().for_each(|row| row.push("seen".into()));
        }
    });
    let printed = python("python_mcp.py", format!("http://{}/mcp", serve(router).await)).await;
    let expected = json!({"read_only": ["fields", "aggregate", "series", "search", "traces", "metrics"], "rows": [["refused", "seen"]]});
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap(), expected);
}
