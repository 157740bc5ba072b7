//! The telemetry that a command typed by hand reads: the configured sources, and the data folder's store.

use std::num::NonZeroU32;

use anyhow::Result;
use inquest_server::READ_TOKEN;
use inquest_sources::{ConfigError, Sources};
use inquest_store::Store;

use crate::{config::Config, data::DataFolder, input::variable};

/// The server's own caps may be higher than the ones we were given, and reading must delete nothing.
const UNCAPPED: inquest_store::Config = inquest_store::Config {
    max_memory_mb: NonZeroU32::MAX,
    max_disk_mb: NonZeroU32::MAX,
    max_age_hours: NonZeroU32::MAX,
    rollup_days: u32::MAX,
    min_free_disk_mb: 0,
};

/// An empty one while a server holds the data folder's.
pub fn store(data: &DataFolder) -> Result<Store> {
    if data.running_server().is_some() || !data.telemetry().exists() {
        return Ok(Store::in_memory());
    }
    Ok(tokio::task::block_in_place(|| Store::open(&data.telemetry(), UNCAPPED))?)
}

pub fn sources(config: &Config, data: &DataFolder, store: &Store) -> Result<Sources> {
    let sources = telemetry(config, data, store)?;
    config.extend(&sources, data)?;
    Ok(sources)
}

fn telemetry(config: &Config, data: &DataFolder, store: &Store) -> Result<Sources> {
    if let Some(address) = data.running_server().filter(|_| variable("INQUEST_MCP_URL").is_none()) {
        // A running server holds its store, so we ask it as we would any backend.
        let at_server = |name: &str| match name {
            "INQUEST_MCP_URL" => Some(format!("http://{address}/mcp")),
            "INQUEST_MCP_TOKEN" => variable(READ_TOKEN),
            _ => variable(name),
        };
        match Sources::new(&config.sources, at_server, store.connect(), data.redactor()) {
            // A configured source already answers for every signal.
            Err(ConfigError::Contested(..)) => {}
            sources => return Ok(sources?),
        }
    }
    Ok(Sources::new(&config.sources, variable, store.connect(), data.redactor())?)
}
