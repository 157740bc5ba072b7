//! A provider that plays back prepared replies, and remembers what it was sent.

use std::sync::{Arc, Mutex};

use axum::{
    Json, Router,
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use inquest_llm::{Allowance, Budget, Config, Conversation, Limits, Model, ModelError, Reply};
use serde_json::{Value, json};

pub const KEY: &str = "key-for-tests";

pub struct Provider {
    pub config: Config,
    pub requests: Arc<Mutex<Vec<(Uri, HeaderMap, Value)>>>,
}

impl Provider {
    /// Hangs once the replies run out.
    pub async fn start(replies: Vec<Response>) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let base_url = Some(format!("http://{}/v1/?api-version=1", listener.local_addr().unwrap()));
        let (requests, replies) =
            (Arc::<Mutex<Vec<_>>>::default(), Arc::new(Mutex::new(replies.into_iter())));
        let seen = Arc::clone(&requests);
        let router = Router::new().fallback(async move |uri, headers, Json(body)| {
            seen.lock().unwrap().push((uri, headers, body));
            let reply = replies.lock().unwrap().next();
            let Some(reply) = reply else { return std::future::pending().await };
            reply
        });
        tokio::spawn(async { axum::serve(listener, router).await });
        Self {
            config: Config { name: Some("m".into()), base_url, ..Config::default() }.with_default_key(),
            requests,
        }
    }

    pub fn model(&self) -> Model {
        Model::new(self.config.clone(), &|_| Some(format!("{KEY}\n"))).unwrap().unwrap()
    }

    pub async fn ask(&self, allowance: &Allowance) -> Result<Reply, ModelError> {
        self.model().ask(&mut Conversation::new("rules", Vec::new(), "hello".into()), "test", allowance).await
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.requests.lock().unwrap().iter().map(|(.., body)| body.clone()).collect()
    }
}

pub fn allowance() -> Allowance {
    Budget::new(Limits::default(), None).unwrap().open()
}

pub fn reply(status: u16, body: Value) -> Response {
    (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
}

pub fn answer(tokens: u64) -> Response {
    let usage = json!({"prompt_tokens": tokens - 1, "completion_tokens": 1});
    reply(200, json!({"choices": [{"message": {"content": "hi"}, "finish_reason": "novel"}], "usage": usage}))
}
