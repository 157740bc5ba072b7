//! A stand-in for Slack on loopback. It keeps messages, enforces the limits, and fails on request.

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
};

use axum::{
    Json, Router,
    body::Bytes,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_tungstenite::WebSocketStream;

use crate::limits;

pub const BOT_TOKEN: &str = "xoxb-test";
pub const APP_TOKEN: &str = "xapp-test";
pub const TEAM: &str = "T0TEAM";
pub const CHANNEL: &str = "C0INCIDENTS";
const BOT: &str = "B0INQUEST";
/// Small, so that reading must follow the cursor.
const PAGE: usize = 2;

/// What happens to the next call of a method.
pub enum Fault {
    Error(&'static str),
    Status(StatusCode),
    /// It is applied, and the answer says that it may not have been.
    LostReply,
    /// The answer is "ok", and then this is done to what is stored.
    Spoil(fn(&mut Vec<Value>)),
}

#[derive(Default)]
pub struct Workspace {
    pub messages: Vec<Value>,
    pub ephemeral: Vec<Value>,
    pub calls: Vec<String>,
    pub faults: Vec<(&'static str, Fault)>,
    /// The limits that we broke. A simpler form may have hidden them from the sender.
    broken: Vec<String>,
    posts: u32,
    socket_url: String,
}

pub struct Slack {
    address: SocketAddr,
    socket: TcpListener,
    workspace: Arc<Mutex<Workspace>>,
}

pub async fn serve(router: Router) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async { axum::serve(listener, router).await });
    address
}

impl Slack {
    pub async fn start() -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let socket_url = format!("ws://{}/link", socket.local_addr().unwrap());
        let workspace = Arc::new(Mutex::new(Workspace { socket_url, ..Workspace::default() }));
        let router = Router::new().route("/api/{method}", post(call)).route("/hook", post(hook));
        Self { address: serve(router.with_state(workspace.clone())).await, socket, workspace }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    /// Fails the test if any message so far broke a limit.
    pub fn workspace(&self) -> MutexGuard<'_, Workspace> {
        let workspace = self.workspace.lock().unwrap();
        assert_eq!(workspace.broken, [""; 0]);
        workspace
    }

    pub fn fail(&self, method: &'static str, fault: Fault) {
        self.workspace().faults.push((method, fault));
    }

    pub fn messages(&self) -> Vec<Value> {
        self.workspace().messages.clone()
    }

    /// The next Socket Mode connection.
    pub async fn link(&self) -> WebSocketStream<TcpStream> {
        tokio_tungstenite::accept_async(self.socket.accept().await.unwrap().0).await.unwrap()
    }
}

type Shared = State<Arc<Mutex<Workspace>>>;

async fn call(workspace: Shared, Path(method): Path<String>, headers: HeaderMap, body: Bytes) -> Response {
    let mut workspace = workspace.lock().unwrap();
    workspace.calls.push(method.clone());
    let fault = workspace.faults.iter().position(|(faulty, _)| *faulty == method);
    let fault = fault.map(|index| workspace.faults.remove(index).1);
    let token = if method == "apps.connections.open" { APP_TOKEN } else { BOT_TOKEN };
    let mut answer = match fault {
        Some(Fault::Status(status)) => return (status, [("retry-after", "7")]).into_response(),
        Some(Fault::Error(code)) => Err(code),
        _ if headers["authorization"] != format!("Bearer {token}") => Err("invalid_auth"),
        _ if headers["content-type"] != "application/json" => {
            workspace.answer(&method, json!(url::form_urlencoded::parse(&body).collect::<BTreeMap<_, _>>()))
        }
        _ if method.starts_with("chat.") => workspace.answer(&method, serde_json::from_slice(&body).unwrap()),
        _ => Err("invalid_arguments"),
    };
    match fault {
        Some(Fault::LostReply) => answer = Err("internal_error"),
        Some(Fault::Spoil(spoil)) => spoil(&mut workspace.messages),
        _ => {}
    }
    let is_ok = answer.is_ok();
    let mut answer = answer.unwrap_or_else(|code| json!({ "error": code }));
    answer["ok"] = is_ok.into();
    Json(answer).into_response()
}

async fn hook(workspace: Shared, Json(body): Json<Value>) -> (StatusCode, &'static str) {
    let mut workspace = workspace.lock().unwrap();
    if body == json!({}) {
        return (StatusCode::BAD_REQUEST, "no_text");
    }
    match workspace.check(&body, false) {
        Ok(()) => workspace.messages.push(body),
        Err(code) => return (StatusCode::BAD_REQUEST, code),
    }
    (StatusCode::OK, "ok")
}

impl Workspace {
    fn answer(&mut self, method: &str, mut body: Value) -> Result<Value, &'static str> {
        let is_named = method == "chat.postMessage" && body["channel"] == "#incidents";
        if body.get("channel").is_some_and(|channel| channel != CHANNEL && !is_named) {
            return Err("channel_not_found");
        }
        match method {
            "auth.test" => Ok(json!({ "team_id": TEAM, "bot_id": BOT })),
            "apps.connections.open" => Ok(json!({ "url": self.socket_url })),
            "users.conversations" => {
                let channels = [("C01", "one"), ("C02", "two"), (CHANNEL, "incidents")];
                Ok(page(
                    "channels",
                    channels.map(|(id, name)| json!({ "id": id, "name": name })).to_vec(),
                    &body,
                ))
            }
            "chat.postEphemeral" => {
                self.ephemeral.push(body);
                Ok(json!({}))
            }
            "chat.postMessage" => {
                self.check(&body, false)?;
                if body.get("thread_ts").is_some_and(|ts| self.parent(ts).is_none()) {
                    return Err("thread_not_found");
                }
                body["bot_id"] = BOT.into();
                Ok(json!({ "channel": CHANNEL, "ts": self.post(body) }))
            }
            "chat.update" => {
                self.check(&body, true)?;
                let index = self.parent(&body["ts"]).ok_or("message_not_found")?;
                for key in ["text", "blocks", "metadata"] {
                    self.messages[index][key] = body[key].take();
                }
                Ok(json!({ "channel": CHANNEL, "ts": body["ts"] }))
            }
            "conversations.history" | "conversations.replies" => {
                Ok(page("messages", self.read(&body), &body))
            }
            _ => Err("unknown_method"),
        }
    }

    /// Anyone's message.
    pub fn post(&mut self, mut message: Value) -> Value {
        self.posts += 1;
        let ts = json!(format!("{}.{:06}", Timestamp::now().as_second(), self.posts));
        message["ts"] = ts.clone();
        self.messages.push(message);
        ts
    }

    fn parent(&self, ts: &Value) -> Option<usize> {
        self.messages.iter().position(|message| message["ts"] == *ts && message["thread_ts"].is_null())
    }

    /// The channel newest first, or a thread's parent and then its replies.
    fn read(&self, asked: &Value) -> Vec<Value> {
        let is_in_range = |message: &&Value| {
            let ts = message["ts"].as_str();
            let is_edge = ts == asked["oldest"].as_str() || ts == asked["latest"].as_str();
            let is_inside =
                ts > asked["oldest"].as_str() && (asked["latest"].is_null() || ts < asked["latest"].as_str());
            is_inside || (is_edge && asked["inclusive"] == "true")
        };
        let listed =
            self.messages.iter().filter(|message| message["thread_ts"] == asked["ts"]).filter(is_in_range);
        let mut found: Vec<_> = match self.parent(&asked["ts"]) {
            Some(parent) => [&self.messages[parent]].into_iter().chain(listed).cloned().collect(),
            None => listed.rev().cloned().collect(),
        };
        for message in found.iter_mut().filter(|_| asked["include_all_metadata"] != "true") {
            message["metadata"].take();
        }
        found
    }

    fn check(&mut self, body: &Value, is_update: bool) -> Result<(), &'static str> {
        limits::check(body, is_update).map_err(|(code, why)| {
            self.broken.push(why);
            code
        })
    }
}

fn page(name: &str, items: Vec<Value>, asked: &Value) -> Value {
    let start = asked["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
    let next = if start + PAGE < items.len() { (start + PAGE).to_string() } else { String::new() };
    json!({ name: items[start..].iter().take(PAGE).collect::<Vec<_>>(), "response_metadata": { "next_cursor": next } })
}
