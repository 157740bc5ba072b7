//! A scripted model behind a real HTTP server. It proves plumbing, never accuracy.

use std::sync::{Arc, Mutex};

use axum::{Json, Router};
use inquest_auditor::Audited;
use inquest_core::{Author, Claim};
use inquest_investigator::{Config, ModelConfig};
use serde_json::{Value, json};

use crate::world::{END, World, alert, serve, time};

pub struct Script {
    pub config: Config,
    requests: Arc<Mutex<Vec<Value>>>,
}

pub struct Run {
    pub swept: Audited,
    pub report: Audited,
    pub requests: Vec<Value>,
}

impl Script {
    /// Plays `turns` in order, then hangs. `LAST` in a turn stands for the newest evidence id that it was shown.
    /// As the auditor it gives `verdict` to everything.
    pub async fn new(turns: Vec<Value>, verdict: &'static str) -> Self {
        let requests = Arc::<Mutex<Vec<Value>>>::default();
        let seen = Arc::clone(&requests);
        let router = Router::new().fallback(async move |Json(request): Json<Value>| {
            seen.lock().unwrap().push(request.clone());
            let messages = request["messages"].as_array().unwrap();
            let message = if request["tools"].is_null() {
                json!({"content": format!("```json\n{}\n```", json!({"reason": "because", "verdict": verdict}))})
            } else if let Some(turn) = turns.get(messages.iter().filter(|message| message["role"] == "assistant").count()) {
                let lines = messages.iter().filter(|message| message["role"] == "tool").flat_map(|message| message["content"].as_str().unwrap().lines());
                let mut ids = lines.filter_map(|line| line.split_once(':')?.0.parse::<inquest_core::EvidenceId>().ok());
                let last = ids.next_back().map(|id| id.to_string()).unwrap_or_default();
                serde_json::from_str(&turn.to_string().replace("LAST", &last)).unwrap()
            } else {
                std::future::pending().await
            };
            Json(json!({"choices": [{"message": message}]}))
        });
        let model = ModelConfig {
            name: Some("scripted".into()),
            base_url: Some(serve(router).await),
            ..ModelConfig::default()
        };
        Self { config: Config { model, ..Config::default() }, requests }
    }

    pub fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }

    pub async fn run(self) -> Run {
        self.run_in(&World::bad_deploy()).await
    }

    /// Whatever the script does, the sweep's report comes first and is still there at the end.
    pub async fn run_in(self, world: &World) -> Run {
        let mut swept = None;
        let publish = |report| {
            assert!(self.requests().is_empty());
            swept = Some(report);
        };
        let report = world
            .investigator(self.config.clone())
            .run(alert("HighErrorRate", "door"), time(END), publish)
            .await;
        let swept: Audited = swept.expect("the sweep is published first");
        assert!(report.claims.starts_with(&swept.claims) && report.gaps.starts_with(&swept.gaps));
        assert!(swept.suspects.iter().all(|suspect| report.suspects.contains(suspect)));
        assert!(swept.cause().is_none() || swept.cause() == report.cause());
        Run { swept, report, requests: self.requests() }
    }
}

impl Run {
    pub fn claims(&self) -> Vec<&Claim> {
        self.report.claims.iter().filter(|claim| claim.author == Author::Model).collect()
    }

    #[track_caller]
    pub fn assert_gap(&self, words: &str) {
        let gaps = &self.report.gaps;
        assert!(gaps.iter().any(|gap| gap.starts_with("model: ") && gap.contains(words)), "{gaps:?}");
    }

    /// The tool results in the investigator's last request.
    pub fn results(&self) -> Vec<&str> {
        let last = self.requests.iter().rfind(|request| !request["tools"].is_null()).unwrap();
        let results = last["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "tool");
        results.map(|message| message["content"].as_str().unwrap()).collect()
    }
}

pub fn calls(calls: &[(&str, &str)]) -> Value {
    let call = |(index, (name, arguments))| json!({"id": format!("c{index}"), "type": "function", "function": {"name": name, "arguments": arguments}});
    json!({"role": "assistant", "tool_calls": calls.iter().copied().enumerate().map(call).collect::<Value>()})
}

pub fn call(name: &str, arguments: Value) -> Value {
    calls(&[(name, &arguments.to_string())])
}

pub fn by_service() -> Value {
    call("aggregate", json!({"group_by": ["service"], "period": "after"}))
}

/// Each claim cites the last result.
pub fn conclude(blame: Option<(&str, &str)>, claims: &[&str]) -> Value {
    let claims: Value = claims.iter().map(|text| json!({"text": text, "evidence": ["LAST"]})).collect();
    call(
        "conclude",
        json!({"service": blame.map(|blame| blame.0), "kind": blame.map(|blame| blame.1), "claims": claims}),
    )
}
