//! The `[sources.NAME]` tables. They name environment variables, and never hold a secret themselves.

use std::{
    collections::{BTreeMap, HashMap},
    num::{NonZeroU16, NonZeroU32},
    time::Duration,
};

use http::{HeaderName, HeaderValue};
use inquest_core::Signal;
use serde::Deserialize;
use url::Url;

use crate::{
    client::Endpoint,
    tools::{Preset, ToolConfig},
};

/// The name of the source that `INQUEST_MCP_URL` describes.
const FROM_ENVIRONMENT: &str = "mcp";
/// What any program needs in order to start; nothing else of ours is inherited unasked.
const INHERITED: &[&str] = &["PATH", "HOME", "TMPDIR"];

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(transparent)]
pub struct Config(BTreeMap<String, SourceConfig>);

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SourceConfig {
    /// A streamable HTTP endpoint.
    url: Option<Url>,
    /// Header names, each with the variable that holds its value.
    header_env: BTreeMap<String, String>,
    bearer_env: Option<String>,
    /// A program that speaks MCP on stdio, and its arguments.
    command: Vec<String>,
    /// The variables handed to that program.
    pass_env: Vec<String>,
    /// By default all of them, or none if `tools` are listed.
    signals: Option<Vec<Signal>>,
    pub tools: BTreeMap<String, ToolConfig>,
    pub presets: Vec<Preset>,
    /// Grafana: the uid of the data source of each type, where it has several.
    pub datasources: BTreeMap<String, String>,
    /// Grafana: the first of these labels that a series has names its service.
    pub service_labels: Vec<String>,
    /// Where people open the backend's own pages.
    pub ui_url: Option<Url>,
    timeout_seconds: NonZeroU32,
    pub max_concurrent: NonZeroU16,
}

impl Default for SourceConfig {
    fn default() -> Self {
        Self {
            url: None,
            header_env: BTreeMap::new(),
            bearer_env: None,
            command: Vec::new(),
            pass_env: Vec::new(),
            signals: None,
            tools: BTreeMap::new(),
            presets: Vec::new(),
            datasources: BTreeMap::new(),
            service_labels: ["service_name", "service", "app", "job"].map(String::from).into(),
            ui_url: None,
            timeout_seconds: NonZeroU32::new(20).expect("not zero"),
            max_concurrent: NonZeroU16::new(8).expect("not zero"),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("source `{name}`: {problem}")]
    Source { name: String, problem: String },
    #[error("{0} must be an http or https URL, such as http://localhost:8000/mcp")]
    Url(&'static str),
    #[error("sources `{0}` and `{1}` would answer for the same signal; give each its own `signals`")]
    Contested(String, String),
    #[error("[kubernetes]: {0}")]
    Kubernetes(&'static str),
}

type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

impl Config {
    pub(crate) fn sources(&self) -> impl Iterator<Item = (&String, &SourceConfig)> {
        self.0.iter()
    }

    pub(crate) fn with_environment(&self, env: Env) -> Result<Self, ConfigError> {
        let url = |variable: &'static str| {
            env(variable)
                .map(|text| text.parse().ok().filter(is_http).ok_or(ConfigError::Url(variable)))
                .transpose()
        };
        let mut config = self.clone();
        if let Some(address) = url("INQUEST_MCP_URL")? {
            let if_set = |variable: &str| env(variable).map(|_| variable.to_owned());
            let source = config.0.entry(FROM_ENVIRONMENT.to_owned()).or_default();
            source.url = Some(address);
            source.header_env.extend(if_set("SIGNOZ_API_KEY").map(|key| ("SIGNOZ-API-KEY".to_owned(), key)));
            source.bearer_env = if_set("INQUEST_MCP_TOKEN").or(source.bearer_env.take());
            source.ui_url = url("INQUEST_MCP_UI_URL")?.or(source.ui_url.take());
        }
        Ok(config)
    }

    /// The source that names the signal, or else the one that takes whatever is left.
    pub(crate) fn claimant(&self, signal: Signal) -> Result<Option<&str>, ConfigError> {
        let names = |claims: &dyn Fn(&SourceConfig) -> bool| -> Vec<&String> {
            self.0.iter().filter(|(_, source)| claims(source)).map(|(name, _)| name).collect()
        };
        let mut claimants = names(&|source| source.signals.iter().flatten().any(|named| *named == signal));
        if claimants.is_empty() {
            claimants = names(&|source| source.signals.is_none() && source.tools.is_empty());
        }
        match claimants[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            [first, second, ..] => Err(ConfigError::Contested(first.clone(), second.clone())),
        }
    }
}

impl SourceConfig {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout_seconds.get().into())
    }

    pub fn serves_telemetry(&self) -> bool {
        self.signals.as_ref().map_or(self.tools.is_empty(), |signals| !signals.is_empty())
    }

    pub fn endpoint(&self, name: &str, env: Env) -> Result<Endpoint, ConfigError> {
        let endpoint = match (&self.url, self.command.split_first()) {
            (Some(url), None) if is_http(url) => {
                self.headers(env).map(|headers| Endpoint::Http { url: url.clone(), headers })
            }
            (Some(_), None) => Err("`url` must begin with http:// or https://".to_owned()),
            (None, Some((program, arguments))) => self.variables(env).map(|env| Endpoint::Stdio {
                program: program.clone(),
                arguments: arguments.to_vec(),
                env,
            }),
            (Some(_), Some(_)) | (None, None) => Err("give either `url` or `command`".to_owned()),
        };
        endpoint.map_err(|problem| ConfigError::Source { name: name.to_owned(), problem })
    }

    fn headers(&self, env: Env) -> Result<HashMap<HeaderName, HeaderValue>, String> {
        let plain = self.header_env.iter().map(|(header, variable)| (header.as_str(), "", variable));
        let bearer = self.bearer_env.iter().map(|variable| ("Authorization", "Bearer ", variable));
        let mut headers = HashMap::new();
        for (header, prefix, variable) in plain.chain(bearer) {
            let name = header.parse().map_err(|_| format!("`{header}` is not a header name"))?;
            let mut value = HeaderValue::try_from(format!("{prefix}{}", required(env, variable)?))
                .map_err(|_| format!("{variable} holds a character that a header cannot"))?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }

    fn variables(&self, env: Env) -> Result<Vec<(String, String)>, String> {
        let inherited = INHERITED.iter().filter_map(|name| Some(Ok(((*name).to_owned(), env(name)?))));
        inherited.chain(self.pass_env.iter().map(|name| Ok((name.clone(), required(env, name)?)))).collect()
    }
}

fn required(env: Env, variable: &str) -> Result<String, String> {
    env(variable).ok_or_else(|| format!("the environment variable {variable} is not set"))
}

fn is_http(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}
