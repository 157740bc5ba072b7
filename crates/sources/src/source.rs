//! One backend: its client, and the dialect recognised from its tools.

use std::time::Duration;

use inquest_core::{Change, FieldsQuery, Observation, Query, Signal, Subject, TimeRange};
use jiff::{SignedDuration, Timestamp};

use crate::{
    Fault,
    client::{Client, Endpoint, within},
    config::SourceConfig,
    embedded,
};

pub struct Source {
    pub name: String,
    pub client: Client,
    pub config: SourceConfig,
}

impl Source {
    pub fn new(name: &str, endpoint: Endpoint, config: SourceConfig) -> Self {
        let timeout = Duration::from_secs(config.timeout_seconds.get().into());
        let client = Client::new(endpoint, config.max_concurrent.get().into(), timeout);
        Self { name: name.to_owned(), client, config }
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.config.timeout_seconds.get().into())
    }

    pub async fn ask(&self, query: &Query, range: TimeRange) -> Result<(Observation, Option<String>), Fault> {
        let observation = within(self.timeout(), embedded::ask(&self.client, query, range)).await?;
        Ok((observation, self.config.ui_url.as_ref().map(ToString::to_string)))
    }

    pub async fn changes(&self, _range: TimeRange) -> Result<Vec<Change>, Fault> {
        Ok(Vec::new())
    }

    pub async fn lookback(&self, _subject: &Subject) -> Option<SignedDuration> {
        None
    }

    pub async fn probe(&self) -> Result<String, Fault> {
        let end = Timestamp::now();
        let range = TimeRange { start: end - SignedDuration::from_mins(15), end };
        if self.config.serves_telemetry() {
            self.ask(&Query::Fields(FieldsQuery { signal: Signal::Spans }), range).await?;
        }
        Ok("answers queries".to_owned())
    }
}
