//! The query vocabulary as read-only MCP tools.

use std::sync::Arc;

use futures::channel::mpsc::{Receiver, Sender, channel};
use inquest_core::{
    AggregateQuery, Failure, FieldsQuery, MetricsQuery, Observation, Query, SearchQuery, SeriesQuery,
    TimeRange, TracesQuery,
};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    handler::server::common::schema_for_type,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ClientJsonRpcMessage, ContentBlock,
        Implementation, JsonObject, ListToolsResult, PaginatedRequestParams, ServerCapabilities,
        ServerConfig, ServerJsonRpcMessage, Tool, ToolAnnotations,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use schemars::JsonSchema;
use serde_json::{Value, json};

use crate::Store;

const QUEUED_MESSAGES: usize = 64;

const INSTRUCTIONS: &str = "Read-only questions about stored OpenTelemetry data. Start with `fields`, which lists \
    what can be filtered on and grouped by. Each reply's `status` is complete, empty, partial or failed: \
    only the first two prove a total or an absence.";

impl Store {
    /// An MCP server within this process, which stops when the channels are dropped. Nothing is redacted.
    /// Messages pass as values: as bytes, a sample of traces would be escaped, copied and parsed several times.
    pub fn connect(&self) -> (Sender<ClientJsonRpcMessage>, Receiver<ServerJsonRpcMessage>) {
        let ((ask, asked), (answer, answered)) = (channel(QUEUED_MESSAGES), channel(QUEUED_MESSAGES));
        let tools = Tools { store: self.clone(), before_reply: Arc::new(|_| {}) };
        tokio::spawn(async move {
            if let Ok(running) = tools.serve((answer, asked)).await {
                running.waiting().await.ok();
            }
        });
        (ask, answered)
    }

    /// Serves `/mcp`, passing every answer through `before_reply`.
    /// The caller checks credentials and the `Host` and `Origin` headers.
    pub fn mcp(&self, before_reply: impl Fn(&mut Observation) + Send + Sync + 'static) -> axum::Router {
        let tools = Tools { store: self.clone(), before_reply: Arc::new(before_reply) };
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .disable_allowed_hosts();
        let service = StreamableHttpService::new(
            move || Ok(tools.clone()),
            Arc::new(NeverSessionManager::default()),
            config,
        );
        axum::Router::new().route_service("/mcp", service)
    }
}

#[derive(Clone)]
struct Tools {
    store: Store,
    before_reply: Arc<dyn Fn(&mut Observation) + Send + Sync>,
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("inquest-store", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(vec![
            tool::<FieldsQuery>("fields"),
            tool::<AggregateQuery>("aggregate"),
            tool::<SeriesQuery>("series"),
            tool::<SearchQuery>("search"),
            tool::<TracesQuery>("traces"),
            tool::<MetricsQuery>("metrics"),
        ]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tools = self.clone();
        let reply = tokio::task::spawn_blocking(move || {
            tools.store.0.queries.run(|| tools.call(&request.name, request.arguments.unwrap_or_default()))
        });
        reply.await.map(Into::into).map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }
}

impl Tools {
    fn call(&self, tool: &str, arguments: JsonObject) -> CallToolResult {
        let mut observation = match parse(tool, arguments) {
            Ok((range, query)) => self.store.ask(range, &query),
            Err(reason) => Observation::failed(Failure::BadQuery, reason),
        };
        (self.before_reply)(&mut observation);
        let text = serde_json::to_string(&observation).expect("an observation has only text for keys");
        let content = vec![ContentBlock::text(text)];
        match observation {
            Observation::Failed { .. } => CallToolResult::error(content),
            _ => CallToolResult::success(content),
        }
    }
}

fn parse(tool: &str, mut arguments: JsonObject) -> Result<(TimeRange, Query), String> {
    let mut time = |name: &str| {
        let time = arguments.remove(name).and_then(|value| value.as_str()?.parse().ok());
        time.ok_or_else(|| format!("`{name}` must be an RFC 3339 time, such as 2026-01-02T03:04:05Z"))
    };
    let range = TimeRange { start: time("start")?, end: time("end")? };
    arguments.insert("ask".into(), tool.into());
    let given: Vec<_> =
        arguments.iter().filter(|(_, value)| !is_blank(value)).map(|(name, _)| name.clone()).collect();
    let query =
        serde_json::from_value(arguments.into()).map_err(|error| format!("bad arguments: {error}"))?;
    // A misspelt `filter` that was ignored would give a confident answer to another question.
    let understood = json!(query);
    match given.iter().find(|name| understood.get(name).is_none()) {
        Some(name) => Err(format!("`{tool}` has no argument `{name}`")),
        None => Ok((range, query)),
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty)
}

/// The query's own schema and description, with the time range added.
fn tool<Q: JsonSchema + 'static>(name: &'static str) -> Tool {
    let mut schema = Value::Object(Arc::unwrap_or_clone(schema_for_type::<Q>()));
    for (bound, description) in [("start", "RFC 3339, included."), ("end", "RFC 3339, not included.")] {
        schema["properties"][bound] =
            json!({"type": "string", "format": "date-time", "description": description});
        schema["required"].as_array_mut().into_iter().for_each(|required| required.push(bound.into()));
    }
    let description =
        schemars::schema_for!(Q).get("description").and_then(Value::as_str).unwrap_or(name).to_owned();
    Tool::new(name, description, rmcp::model::object(schema))
        .with_annotations(ToolAnnotations::new().read_only(true).idempotent(true).open_world(false))
}
