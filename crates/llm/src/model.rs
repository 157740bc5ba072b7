//! One request to a model: fitted to its context, charged, retried, timed and recorded.

use std::{sync::Arc, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use inquest_core::ModelStep;
use tokio::time::Instant;
use url::Url;

use crate::{
    Allowance, Api, Config, ConfigError, Conversation, ModelError, Reply,
    budget::{Bill, Spend},
    gen_ai::Chat,
    transport::Transport,
    wire,
};

const RETRIES: usize = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// With no prices, a cost limit is kept at a dear model's: for a million tokens in, and out.
const ASSUMED_PRICES: (f64, f64) = (5.0, 25.0);
/// No model has a context this long; a larger count is a fault in the reply.
const MAX_REPORTED_TOKENS: u64 = 1 << 32;

#[derive(Clone)]
pub struct Model {
    name: String,
    url: Url,
    api: Api,
    config: Config,
    transport: Arc<Transport>,
}

impl Model {
    /// Nothing, where `config` names no model.
    pub fn new(
        mut config: Config,
        env: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, ConfigError> {
        let Some(name) = config.name.clone().filter(|name| !name.trim().is_empty()) else { return Ok(None) };
        config.check()?;
        let url = config.url()?;
        let is_openai =
            url.host_str().is_some_and(|host| host == "api.openai.com" || host.ends_with(".api.openai.com"));
        if is_openai {
            config.max_output_field.get_or_insert_with(|| "max_completion_tokens".into());
        }
        let api = config.api.unwrap_or(if is_openai { Api::Responses } else { Api::Chat });
        let key = config.key_env.as_deref().and_then(env).unwrap_or_default();
        if is_openai && key.trim().is_empty() {
            let variable = config.key_env.as_deref().unwrap_or("`key_env`");
            return Err(ConfigError(format!(
                "set {variable} to call OpenAI, or OPENAI_BASE_URL to call another server"
            )));
        }
        let transport = Transport::new(url.clone(), key.trim().into(), config.key_header.as_deref())?;
        Ok(Some(Self { name, url, api, config, transport: Arc::new(transport) }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn api(&self) -> Api {
        self.api
    }

    /// The tokens that a prompt may take, leaving the rest of the context for the reply.
    pub fn room(&self) -> u64 {
        self.config.context_tokens - self.config.output_tokens()
    }

    /// How many prompts of this size `allowance` can have under way together, each charged its worst case.
    pub fn affordable(&self, input_tokens: u64, allowance: &Allowance) -> usize {
        allowance.affords(self.spend(input_tokens, self.config.output_tokens()))
    }

    /// Old tool results may be dropped from `conversation` to make it fit.
    pub async fn ask(
        &self,
        conversation: &mut Conversation,
        purpose: &'static str,
        allowance: &Allowance,
    ) -> Result<Reply, ModelError> {
        if !conversation.shrink_to(self.room()) {
            let (needed, room) = (conversation.tokens(), self.room());
            return Err(ModelError::TooLong(format!(
                "it takes about {needed} tokens, and there is room for {room}"
            )));
        }
        let (input, max_output) = (conversation.tokens(), self.config.output_tokens());
        let worst = self.spend(input, max_output);
        allowance.reserve(worst).await?;

        let (chat, started) = (Chat::start(&self.name, &self.url, purpose), Instant::now());
        let patience = allowance.time_left().min(self.config.timeout.unsigned_abs());
        let body = wire::request(self.api, &self.config, conversation, max_output);
        let outcome = self.send(&body, patience).await;

        let counted = |count: Option<u64>| count.filter(|count| (1..MAX_REPORTED_TOKENS).contains(count));
        let (input_tokens, output_tokens) = match &outcome {
            Ok(reply) => (
                counted(reply.input_tokens).unwrap_or(input),
                counted(reply.output_tokens).unwrap_or_else(|| reply.estimated_tokens()),
            ),
            Err(error) if error.may_be_billed() => (input, max_output),
            Err(_) => (0, 0),
        };
        let actual = self.spend(input_tokens, output_tokens);
        let took_ms = started.elapsed().as_millis() as u64;
        let bill = Bill {
            step: ModelStep {
                purpose: purpose.into(),
                evidence: Vec::new(),
                input_tokens,
                output_tokens,
                took_ms,
            },
            cost: self.config.input_price.map(|_| actual.cost),
            timed_out: matches!(outcome, Err(ModelError::TimedOut(_))),
        };
        chat.end(&outcome, &bill);
        allowance.settle(worst, actual, bill).await;
        outcome
    }

    /// The only layer that retries. A pause that would outlast `patience` is not taken.
    async fn send(&self, body: &serde_json::Value, patience: Duration) -> Result<Reply, ModelError> {
        let deadline = Instant::now() + patience;
        let pauses =
            ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_times(RETRIES).with_jitter();
        let attempts = (|| self.transport.post(self.api, body))
            .retry(pauses)
            .when(ModelError::is_transient)
            .adjust(|error, pause| {
                let pause = pause?.max(error.retry_after().unwrap_or_default());
                (pause < deadline.saturating_duration_since(Instant::now())).then_some(pause)
            });
        let body = tokio::time::timeout_at(deadline, attempts)
            .await
            .map_err(|_| ModelError::TimedOut(patience))??;
        wire::reply(self.api, &body)
    }

    fn spend(&self, input: u64, output: u64) -> Spend {
        let (input_price, output_price) =
            self.config.input_price.zip(self.config.output_price).unwrap_or(ASSUMED_PRICES);
        Spend {
            tokens: input + output,
            cost: (input as f64 * input_price + output as f64 * output_price) / 1e6,
        }
    }
}
