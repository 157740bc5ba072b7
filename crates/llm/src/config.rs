//! Which model to call, where, and how.

use jiff::SignedDuration;
use serde::Deserialize;
use url::Url;

const OPENAI: &str = "https://api.openai.com/v1";
const DEFAULT_KEY_VARIABLE: &str = "OPENAI_API_KEY";
/// Room for a reasoning model's hidden tokens.
const DEFAULT_OUTPUT_TOKENS: u64 = 8192;

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// No model is called unless one is named.
    pub name: Option<String>,
    pub base_url: Option<String>,
    /// Responses at OpenAI's own endpoint, and Chat Completions anywhere else, unless set.
    pub api: Option<Api>,
    /// The environment variable that holds the key.
    pub key_env: Option<String>,
    /// A header that takes the bare key, such as Azure's `api-key`, in place of a bearer token.
    pub key_header: Option<String>,
    pub context_tokens: u64,
    pub max_output_tokens: Option<u64>,
    /// What Chat Completions calls that cap on this server.
    pub max_output_field: Option<String>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    pub reasoning_effort: Option<String>,
    /// For one request, with its retries.
    pub timeout: SignedDuration,
    /// For a million tokens.
    pub input_price: Option<f64>,
    pub output_price: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    Chat,
    Responses,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

impl Default for Config {
    fn default() -> Self {
        Self {
            name: None,
            base_url: None,
            api: None,
            key_env: None,
            key_header: None,
            context_tokens: 32_768,
            max_output_tokens: None,
            max_output_field: None,
            temperature: None,
            top_p: None,
            reasoning_effort: None,
            timeout: SignedDuration::from_secs(90),
            input_price: None,
            output_price: None,
        }
    }
}

impl Config {
    /// Takes the usual key, unless another is named.
    pub fn with_default_key(self) -> Self {
        Self { key_env: self.key_env.or(Some(DEFAULT_KEY_VARIABLE.into())), ..self }
    }

    /// Fills a second model's settings from the first's. The key follows only to the same endpoint.
    pub fn or(self, first: &Self) -> Self {
        if self == Self::default() {
            return first.clone();
        }
        let (first, mut second) = (first.clone(), self);
        second.name = second.name.or(first.name);
        if second.base_url.is_none() || second.base_url == first.base_url {
            second.base_url = first.base_url;
            second.api = second.api.or(first.api);
            second.key_env = second.key_env.or(first.key_env);
            second.key_header = second.key_header.or(first.key_header);
            second.max_output_field = second.max_output_field.or(first.max_output_field);
        }
        second
    }

    pub(crate) fn url(&self) -> Result<Url, ConfigError> {
        let url = Url::parse(self.base_url.as_deref().unwrap_or(OPENAI).trim()).ok();
        url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            ConfigError(format!("`base_url` (or OPENAI_BASE_URL) must be a URL such as {OPENAI}"))
        })
    }

    pub(crate) fn output_tokens(&self) -> u64 {
        self.max_output_tokens.unwrap_or(DEFAULT_OUTPUT_TOKENS.min(self.context_tokens / 4))
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        let fault = if !self.timeout.is_positive() {
            "`timeout` must be above zero"
        } else if self.output_tokens() == 0 || self.output_tokens() >= self.context_tokens {
            "`max_output_tokens` must be above zero and below `context_tokens`"
        } else if self.input_price.is_some() != self.output_price.is_some() {
            "set both `input_price` and `output_price`, or neither"
        } else if [self.input_price, self.output_price]
            .iter()
            .flatten()
            .any(|price| !(0.0..f64::MAX).contains(price))
        {
            "a price must be zero or more"
        } else {
            return Ok(());
        };
        Err(ConfigError(fault.into()))
    }
}
