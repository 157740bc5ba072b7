//! Configuration, and the environment variables that stand in for it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use inquest_catalog::Catalog;
use inquest_llm::{Budget, ConfigError, Model};

use crate::{Limits, ModelConfig, agent::Agent};

#[derive(Debug, Clone, Default)]
pub struct Config {
    pub model: ModelConfig,
    /// What it leaves unset comes from `model`.
    pub auditor: ModelConfig,
    pub budget: Limits,
    /// A folder of playbooks, besides the built-in ones.
    pub playbooks: Option<PathBuf>,
    /// In place of the built-in catalog.
    pub catalog: Option<Arc<Catalog>>,
}

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("[{section}]: {reason}")]
    Setting { section: &'static str, reason: String },
    #[error("playbook {name}: {reason}")]
    Playbook { name: String, reason: String },
}

pub(crate) fn agent(
    mut config: Config,
    data: Option<&Path>,
    env: &dyn Fn(&str) -> Option<String>,
) -> Result<Option<Agent>, SetupError> {
    let env = &|name: &str| env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
    let within = |section| move |error: ConfigError| SetupError::Setting { section, reason: error.0 };
    config.model.name = env("INQUEST_MODEL").or(config.model.name);
    // Other programs read this variable too, so it never redirects an endpoint that our own file names.
    config.model.base_url = config.model.base_url.or_else(|| env("OPENAI_BASE_URL"));
    config.auditor.name = env("INQUEST_AUDITOR_MODEL").or(config.auditor.name);
    let first = config.model.with_default_key();

    let budget = Budget::new(config.budget, data).map_err(within("budget"))?;
    let Some(model) = Model::new(first.clone(), env).map_err(within("model"))? else { return Ok(None) };
    let second = config.auditor.or(&first);
    let auditor = if second == first { None } else { Model::new(second, env).map_err(within("auditor"))? };
    Agent::new(model, auditor, budget).map(Some).map_err(within("model"))
}
