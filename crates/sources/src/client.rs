//! One MCP server: connected when first needed and again when lost, with a cap on concurrent calls.

use std::{
    collections::HashMap,
    error::Error,
    process::Stdio,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::{
    FutureExt,
    channel::mpsc::{Receiver, Sender},
    future::{BoxFuture, Shared},
};
use http::{HeaderName, HeaderValue};
use inquest_core::Failure;
use rmcp::{
    Peer, RoleClient, ServiceError, ServiceExt,
    model::{
        CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientJsonRpcMessage,
        ClientRequest, ContentBlock, ErrorCode, RequestId, ServerJsonRpcMessage, ServerResult, Tool,
    },
    service::{PeerRequestOptions, RunningService},
    transport::{
        StreamableHttpClientTransport, TokioChildProcess,
        streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{OnceCell, Semaphore};
use url::Url;

use crate::Fault;

/// Above the 64 MiB at which SigNoz's own server gives up.
const MAX_REPLY_BYTES: usize = 128 << 20;
const MAX_TOOL_PAGES: usize = 100;

const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

/// Both directions of an MCP connection within this process.
pub type Channels = (Sender<ClientJsonRpcMessage>, Receiver<ServerJsonRpcMessage>);

pub enum Endpoint {
    /// It can be connected to only once.
    InProcess(Mutex<Option<Channels>>),
    Http {
        url: Url,
        headers: HashMap<HeaderName, HeaderValue>,
    },
    Stdio {
        program: String,
        arguments: Vec<String>,
        env: Vec<(String, String)>,
    },
}

/// Shared, so that callers wait on one attempt, and the attempt outlives a caller that gives up.
type Connecting = Shared<BoxFuture<'static, Result<Arc<Connection>, Fault>>>;

pub struct Client {
    endpoint: Arc<Endpoint>,
    current: Mutex<Option<Connecting>>,
    permits: Semaphore,
    timeout: Duration,
}

pub struct Connection {
    service: RunningService<RoleClient, ()>,
    pub tools: Vec<Tool>,
}

/// The tools that one caller may use. There is no other way to make a call.
#[derive(Clone, Copy)]
pub struct Caller<'a> {
    client: &'a Client,
    allowed: &'a [&'a str],
    memory: &'a Memory,
}

/// Replies that one investigation needs again and again, such as the list of keys.
#[derive(Default)]
pub struct Memory(Mutex<HashMap<String, Arc<OnceCell<String>>>>);

impl Endpoint {
    pub fn in_process(channels: Channels) -> Self {
        Self::InProcess(Mutex::new(Some(channels)))
    }

    async fn connect(&self) -> Result<Connection, Fault> {
        let service = match self {
            Self::InProcess(channels) => {
                let channels =
                    lock(channels).take().ok_or_else(|| Fault::unavailable("the store has stopped"))?;
                ().serve(channels).await
            }
            Self::Http { url, headers } => {
                // A redirect would carry our key to wherever it points.
                let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build();
                let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .custom_headers(headers.clone())
                    .max_sse_event_size(MAX_REPLY_BYTES)
                    .max_json_response_size(MAX_REPLY_BYTES);
                let http = http.map_err(|error| transport_fault(&error))?;
                ().serve(StreamableHttpClientTransport::with_client(http, config)).await
            }
            Self::Stdio { program, arguments, env } => {
                let mut command = tokio::process::Command::new(program);
                command.args(arguments).env_clear().envs(env.iter().cloned()).kill_on_drop(true);
                // Its log is not redacted, so it must not join ours.
                let child = TokioChildProcess::builder(command)
                    .stderr(Stdio::null())
                    .max_line_length(MAX_REPLY_BYTES);
                let (child, _) = child
                    .spawn()
                    .map_err(|error| Fault::unavailable(format!("cannot start `{program}`: {error}")))?;
                ().serve(child).await
            }
        };
        let service = service.map_err(|error| match error {
            rmcp::service::ClientInitializeError::TransportError { error, .. } => {
                transport_fault(&*error.error)
            }
            other => transport_fault(&other),
        })?;
        let tools = service.list_all_tools_with_max_pages(MAX_TOOL_PAGES).await.map_err(service_fault)?.items;
        Ok(Connection { service, tools })
    }
}

impl Client {
    pub fn new(endpoint: Endpoint, max_concurrent: usize, timeout: Duration) -> Self {
        Self {
            endpoint: Arc::new(endpoint),
            current: Mutex::new(None),
            permits: Semaphore::new(max_concurrent),
            timeout,
        }
    }

    pub fn allowing<'a>(&'a self, allowed: &'a [&'a str], memory: &'a Memory) -> Caller<'a> {
        Caller { client: self, allowed, memory }
    }

    /// Tries twice. A failure is never remembered.
    pub async fn connection(&self) -> Result<Arc<Connection>, Fault> {
        match self.connecting().await {
            Err(fault) if fault.failure != Failure::Denied => self.connecting().await,
            result => result,
        }
    }

    fn connecting(&self) -> Connecting {
        let mut current = lock(&self.current);
        let usable = current.take().filter(|connecting| match connecting.peek() {
            None => true,
            Some(Ok(connection)) => !connection.service.is_transport_closed(),
            Some(Err(_)) => false,
        });
        let (endpoint, timeout) = (self.endpoint.clone(), self.timeout);
        let connect = || async move { within(timeout, endpoint.connect().boxed()).await.map(Arc::new) };
        current.insert(usable.unwrap_or_else(|| connect().boxed().shared())).clone()
    }

    /// Forgets a connection that failed, unless someone has already replaced it.
    fn forget(&self, failed: &Arc<Connection>) {
        lock(&self.current)
            .take_if(|current| matches!(current.peek(), Some(Ok(held)) if Arc::ptr_eq(held, failed)));
    }
}

impl Caller<'_> {
    pub fn timeout(&self) -> Duration {
        self.client.timeout
    }

    /// The text blocks of the reply. Every allowed tool only reads, so a call that was lost is made once more.
    pub async fn call(&self, tool: &str, arguments: Value) -> Result<Vec<String>, Fault> {
        if !self.allowed.contains(&tool) {
            return Err(Fault::new(Failure::Denied, format!("the tool `{tool}` is not on the allow-list")));
        }
        let _permit = self.client.permits.acquire().await;
        let mut request = CallToolRequestParams::new(tool.to_owned());
        request.arguments = arguments.as_object().cloned();

        let connection = self.client.connection().await?;
        let reply = match connection.send(request.clone()).await {
            Err(ServiceError::TransportSend(_) | ServiceError::TransportClosed) => {
                self.client.forget(&connection);
                self.client.connection().await?.send(request).await
            }
            reply => reply,
        };
        let ServerResult::CallToolResult(result) = reply.map_err(service_fault)? else {
            return Err(Fault::unavailable("the server asked a question instead of answering"));
        };
        let texts = result.content.into_iter().filter_map(|block| match block {
            ContentBlock::Text(block) => Some(block.text),
            _ => None,
        });
        let mut texts: Vec<String> = texts.collect();
        if result.is_error == Some(true) {
            return Err(tool_fault(&texts.join(" "), result.structured_content));
        }
        if texts.is_empty() {
            texts.extend(result.structured_content.map(|content| content.to_string()));
        }
        Ok(texts)
    }

    pub async fn json<T: DeserializeOwned + Send + 'static>(
        &self,
        tool: &str,
        arguments: Value,
    ) -> Result<T, Fault> {
        let text = self.first_block(tool, arguments).await?;
        Ok(crate::off_runtime(move || serde_json::from_str(&text)).await??)
    }

    pub async fn remembered<T: DeserializeOwned>(&self, tool: &str, arguments: Value) -> Result<T, Fault> {
        let reply = lock(&self.memory.0).entry(format!("{tool} {arguments}")).or_default().clone();
        Ok(serde_json::from_str(reply.get_or_try_init(|| self.first_block(tool, arguments)).await?)?)
    }

    /// Where backends put their JSON; later blocks are prose.
    async fn first_block(&self, tool: &str, arguments: Value) -> Result<String, Fault> {
        Ok(self.call(tool, arguments).boxed().await?.into_iter().next().unwrap_or_default())
    }
}

impl Connection {
    pub fn offers(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.name == name)
    }

    async fn send(&self, request: CallToolRequestParams) -> Result<ServerResult, ServiceError> {
        let request = ClientRequest::CallToolRequest(CallToolRequest::new(request));
        let handle = self.service.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
        let mut pending = CancelOnDrop(Some((handle.peer.clone(), handle.id.clone())));
        let reply = handle.await_response().await;
        pending.0 = None;
        reply
    }
}

/// A server keeps working on a call that we merely stop waiting for.
struct CancelOnDrop(Option<(Peer<RoleClient>, RequestId)>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let (Some((peer, id)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            let notice = CancelledNotificationParam::new(Some(id), Some("deadline passed".to_owned()));
            runtime.spawn(async move {
                tokio::time::timeout(CANCEL_TIMEOUT, peer.notify_cancelled(notice)).await
            });
        }
    }
}

pub async fn within<T>(timeout: Duration, work: impl Future<Output = Result<T, Fault>>) -> Result<T, Fault> {
    let timed_out = |_| Fault::new(Failure::TimedOut, format!("timed out after {} s", timeout.as_secs()));
    tokio::time::timeout(timeout, work).await.map_err(timed_out)?
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn service_fault(error: ServiceError) -> Fault {
    match error {
        ServiceError::McpError(error) if error.code == ErrorCode::INVALID_PARAMS => {
            Fault::bad_query(error.message)
        }
        ServiceError::TransportSend(error) => transport_fault(&*error.error),
        other => transport_fault(&other),
    }
}

fn transport_fault(error: &(dyn Error + 'static)) -> Fault {
    use rmcp::transport::streamable_http_client::StreamableHttpError;
    let error = match error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::Client(error)) => error,
        _ => error,
    };
    // The innermost cause is the useful one, and the outer ones print the URL, which may hold a key.
    let cause =
        std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error).to_string();
    if says_denied(&error.to_string()) || says_denied(&cause) {
        return Fault::new(Failure::Denied, "the MCP server refused our credentials; check its key or token");
    }
    Fault::unavailable(format!("cannot reach the MCP server: {cause}"))
}

/// SigNoz gives its errors a code. Other servers give only prose.
fn tool_fault(text: &str, structured: Option<Value>) -> Fault {
    let code = structured.as_ref().and_then(|content| content["code"].as_str());
    let lowercase = text.to_lowercase();
    let failure = match code {
        Some("UNAUTHORIZED" | "PERMISSION_DENIED") => Failure::Denied,
        Some("VALIDATION_FAILED") => Failure::BadQuery,
        Some("TIMEOUT") => Failure::TimedOut,
        Some("UNSUPPORTED" | "LICENSE_UNAVAILABLE") => Failure::Unsupported,
        None if says_denied(text) => Failure::Denied,
        None if lowercase.contains("deadline exceeded") || lowercase.contains("timeout") => Failure::TimedOut,
        Some(_) | None => Failure::Unavailable,
    };
    Fault::new(failure, text.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn says_denied(text: &str) -> bool {
    let text = text.to_lowercase();
    ["unauthorized", "forbidden", "auth required", "insufficient scope", "http 401", "http 403"]
        .iter()
        .any(|words| text.contains(words))
}
