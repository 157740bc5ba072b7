//! The one TOML file. Each crate defines its own table, and secrets come from the environment.

use std::{
    net::{Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow, ensure};
use inquest_catalog::Catalog;
use inquest_investigator::{Investigator, Limits, ModelConfig};
use inquest_server::Site;
use inquest_sources::{ChangeLog, KubernetesConfig, Repositories, Sources};
use reqwest::Url;
use serde::Deserialize;

use crate::{
    data::{DataFolder, passing_redactor},
    input::{self, Environment},
    terminal,
};

/// What `inquest init` writes. It is read only when named, since a configuration can start programs.
pub const USUAL_NAME: &str = "inquest.toml";
const MAX_CONFIG_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: SocketAddr,
    pub data: Option<PathBuf>,
    pub public_url: Option<Url>,
    pub playbooks: Option<PathBuf>,
    #[serde(rename = "catalog")]
    catalog_file: Option<PathBuf>,
    /// The built-in one, extended by that file.
    #[serde(skip)]
    pub catalog: Arc<Catalog>,
    pub store: inquest_store::Config,
    pub sources: inquest_sources::Config,
    pub kubernetes: Option<KubernetesConfig>,
    pub repositories: Repositories,
    pub model: ModelConfig,
    pub auditor: ModelConfig,
    pub budget: Limits,
    pub oncall: inquest_oncall::Config,
    pub slack: inquest_slack::Config,
}

#[derive(clap::Args)]
pub struct ConfigArgs {
    /// The configuration file; `inquest init` writes one [env: INQUEST_CONFIG]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The data folder [env: INQUEST_DATA] [default: ~/.local/share/inquest]
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
}

impl ConfigArgs {
    pub fn file(&self) -> Option<PathBuf> {
        self.config.clone().or_else(|| path_in("INQUEST_CONFIG"))
    }

    pub fn load(self) -> Result<Config> {
        let file = self.file();
        if file.is_none() && Path::new(USUAL_NAME).exists() {
            terminal::note(&format!("{USUAL_NAME} is not read unless you add --config {USUAL_NAME}"));
        }
        let config = file.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        Ok(Config { data: self.data.or_else(|| path_in("INQUEST_DATA")).or(config.data), ..config })
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7117).into(),
            data: None,
            public_url: None,
            playbooks: None,
            catalog_file: None,
            catalog: Catalog::built_in(),
            store: Default::default(),
            sources: Default::default(),
            kubernetes: None,
            repositories: Default::default(),
            model: Default::default(),
            auditor: Default::default(),
            budget: Default::default(),
            oncall: Default::default(),
            slack: Default::default(),
        }
    }
}

impl Config {
    fn read(path: &Path) -> Result<Self> {
        let text = input::text(path, MAX_CONFIG_BYTES)?;
        let mut config: Self = toml::from_str(&text).map_err(|error| mistake_in(path, error))?;
        // Its paths are relative to the file, wherever the command is typed.
        let own = [&mut config.data, &mut config.playbooks, &mut config.catalog_file].into_iter().flatten();
        let for_reading = config.kubernetes.iter_mut().filter_map(|source| source.kubeconfig.as_mut());
        let for_fixes = config
            .oncall
            .actions
            .iter_mut()
            .filter_map(|action| Some(&mut action.kubernetes.as_mut()?.kubeconfig));
        for relative in own.chain(for_reading).chain(for_fixes) {
            *relative = match (relative.strip_prefix("~"), std::env::home_dir()) {
                (Ok(rest), Some(home)) => home.join(rest),
                _ => path.with_file_name(&relative),
            };
        }
        let reader = config
            .kubernetes
            .as_ref()
            .and_then(|source| Some((source.kubeconfig.as_ref()?, &source.context)));
        ensure!(
            config
                .oncall
                .actions
                .iter()
                .flat_map(|action| &action.kubernetes)
                .all(|fix| reader != Some((&fix.kubeconfig, &fix.context))),
            "{}: a fix has the same kubeconfig as [kubernetes]; give it its own, so that the reader needs no right to write",
            path.display()
        );
        if let Some(file) = &config.catalog_file {
            let catalog = Catalog::extended(&input::text(file, MAX_CONFIG_BYTES)?);
            config.catalog = Arc::new(catalog.map_err(|error| mistake_in(file, error))?);
        }
        Ok(config)
    }

    pub fn data_folder(&self) -> Result<DataFolder> {
        let shared = || {
            let home = || Some(std::env::home_dir()?.join(".local/share"));
            Some(path_in("XDG_DATA_HOME").or_else(home)?.join("inquest"))
        };
        self.data
            .clone()
            .or_else(shared)
            .map(DataFolder)
            .context("there is no home folder to keep data in; name one with --data")
    }

    /// Adds the cluster, if one is configured, and the changes in the data folder.
    pub fn extend(&self, sources: &Sources, data: &DataFolder) -> Result<Arc<ChangeLog>> {
        self.kubernetes.iter().try_for_each(|config| sources.use_kubernetes(config.clone()))?;
        let log = Arc::new(ChangeLog::in_folder(&data.0));
        sources.use_changes(log.clone(), self.repositories.clone());
        Ok(log)
    }

    pub fn site(&self, env: Environment) -> Result<Site> {
        const BAD_URL: &str =
            "`public_url` (or INQUEST_PUBLIC_URL) must be like https://inquest.example.com, with no path";
        let from_environment =
            env("INQUEST_PUBLIC_URL").map(|text| text.parse()).transpose().context(BAD_URL)?;
        let public_url: Option<Url> = from_environment.or(self.public_url.clone());
        ensure!(
            public_url.iter().all(|url| matches!(url.scheme(), "http" | "https") && url.path() == "/"),
            BAD_URL
        );
        Ok(Site { listen: self.listen, public_url })
    }

    /// With no `data` folder, the day's spending lasts as long as the process.
    pub fn investigator(
        &self,
        sources: Sources,
        data: Option<&Path>,
        env: Environment,
    ) -> Result<Investigator> {
        let config = inquest_investigator::Config {
            model: self.model.clone(),
            auditor: self.auditor.clone(),
            budget: self.budget.clone(),
            playbooks: self.playbooks.clone(),
            catalog: Some(self.catalog.clone()),
        };
        Ok(Investigator::new(sources, config, data, env)?)
    }
}

/// The error quotes the line, which may hold a secret put there by mistake.
fn mistake_in(file: &Path, error: impl ToString) -> anyhow::Error {
    anyhow!("{}: {}", file.display(), passing_redactor().text(&error.to_string()))
}

fn path_in(variable: &str) -> Option<PathBuf> {
    input::variable(variable).map(PathBuf::from)
}
