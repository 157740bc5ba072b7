//! An MCP server over HTTP whose answers a test chooses, and which keeps what it was sent.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use futures::{FutureExt, future::BoxFuture};
use serde_json::{Value, json};

pub const STORE_TOOLS: [&str; 6] = ["fields", "aggregate", "series", "search", "traces", "metrics"];

#[derive(Default)]
pub struct State {
    pub received: Vec<(HeaderMap, Value)>,
    /// Raising it expires the session.
    pub session: u32,
    /// The next requests of this method get this status, this many times.
    pub refuse: Option<(&'static str, StatusCode, usize)>,
}

pub struct Server {
    pub url: String,
    pub state: Arc<Mutex<State>>,
}

type Answer = Arc<dyn Fn(Value) -> BoxFuture<'static, Value> + Send + Sync>;

pub fn text(content: impl ToString) -> Value {
    json!({"content": [{"type": "text", "text": content.to_string()}]})
}

pub fn bare(names: &[&str]) -> Vec<Value> {
    names.iter().map(|name| json!({"name": name, "inputSchema": {"type": "object"}})).collect()
}

pub async fn listen(router: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, router).await });
    url
}

impl Server {
    /// `answer` is given the call's `name` and `arguments`, and gives its result.
    pub async fn start<F: Future<Output = Value> + Send + 'static>(
        tools: Vec<Value>,
        answer: impl Fn(Value) -> F + Send + Sync + 'static,
    ) -> Self {
        let state = Arc::<Mutex<State>>::default();
        let answer: Answer = Arc::new(move |call| answer(call).boxed());
        let shared = state.clone();
        let handler = move |headers, Json(message)| respond(shared, tools, answer, headers, message);
        Self { url: listen(Router::new().route("/mcp", post(handler))).await + "/mcp", state }
    }

    /// Speaks the embedded store's dialect, and gives this observation to every query.
    pub async fn answering(observation: Value) -> Self {
        Self::start(bare(&STORE_TOOLS), move |_| std::future::ready(text(&observation))).await
    }

    pub fn received(&self, method: &str) -> Vec<Value> {
        let state = self.state.lock().unwrap();
        let matching = state.received.iter().filter(|(_, message)| message["method"] == method);
        matching.map(|(_, message)| message["params"].clone()).collect()
    }
}

async fn respond(
    state: Arc<Mutex<State>>,
    tools: Vec<Value>,
    answer: Answer,
    headers: HeaderMap,
    message: Value,
) -> Response {
    let (method, params) = (message["method"].as_str().unwrap_or_default(), &message["params"]);
    let session = {
        let mut state = state.lock().unwrap();
        state.received.push((headers.clone(), message.clone()));
        if let Some((_, status, times)) =
            state.refuse.as_mut().filter(|(its, _, times)| *its == method && *times > 0)
        {
            *times -= 1;
            return status.into_response();
        }
        state.session.to_string()
    };
    if headers.get("mcp-session-id").is_some_and(|its| *its != session) {
        return StatusCode::NOT_FOUND.into_response();
    }
    let result = match method {
        "initialize" => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "test", "version": "1"},
        }),
        // One tool a page, so every test needs the whole list.
        "tools/list" => {
            let page: usize = params["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
            json!({"tools": [tools[page]], "nextCursor": (page + 1 < tools.len()).then(|| (page + 1).to_string())})
        }
        "tools/call" => answer(json!({"name": params["name"], "arguments": params["arguments"]})).await,
        _ => return StatusCode::ACCEPTED.into_response(),
    };
    ([("mcp-session-id", session)], Json(json!({"jsonrpc": "2.0", "id": message["id"], "result": result})))
        .into_response()
}
