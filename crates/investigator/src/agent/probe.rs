//! One harmless request of each model, as large as an investigation's, for `inquest doctor`.

use inquest_llm::{Conversation, Model, Reply};

use super::{Agent, INSTRUCTIONS, tools};

/// About what an investigation has grown to after five queries.
const FULL_TOKENS: u64 = 6000;
/// One token in any vocabulary, and one by our own estimate.
const FILLER: &str = " ok";

impl Agent {
    pub async fn probe(&self) -> Vec<(&'static str, Result<String, String>)> {
        let mut outcomes = vec![("model", self.probe_investigator().await)];
        if let Some(auditor) = &self.auditor {
            let conversation =
                Conversation::new("This is a connection test.", Vec::new(), "Answer: ok".into());
            outcomes.push((
                "auditor",
                self.call(auditor, conversation).await.map(|_| format!("{} answers", auditor.name())),
            ));
        }
        outcomes
    }

    async fn probe_investigator(&self) -> Result<String, String> {
        let padded = |filler: u64| {
            let task = "\nThis is a connection test with no alert. Call the fields tool for spans.";
            Conversation::new(INSTRUCTIONS, tools::vocabulary(), FILLER.repeat(filler as usize) + task)
        };
        let size = FULL_TOKENS.min(self.model.room());
        let reply = self.call(&self.model, padded(size.saturating_sub(padded(0).tokens()))).await?;
        // Some servers cut a prompt that is too long and say nothing; only their count gives it away.
        if let Some(read) = reply.input_tokens.filter(|read| (1..size * 7 / 10).contains(read)) {
            return Err(format!(
                "the server read {read} of about {size} prompt tokens: enlarge its context to 8192 or more (Ollama: OLLAMA_CONTEXT_LENGTH)"
            ));
        }
        if reply.calls.is_empty() {
            return Err("it answers, but did not call a tool when asked to: choose a model and a chat template with tool calling".into());
        }
        Ok(format!(
            "{} calls tools over the {:?} API, and a prompt of about {size} tokens fits",
            self.model.name(),
            self.model.api()
        ))
    }

    async fn call(&self, model: &Model, mut conversation: Conversation) -> Result<Reply, String> {
        model.ask(&mut conversation, "probe", &self.budget.open()).await.map_err(|error| error.to_string())
    }
}
