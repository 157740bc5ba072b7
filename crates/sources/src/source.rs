//! One backend: its client, and the dialect recognised from its tools.

use futures::FutureExt;
use inquest_core::{Change, Failure, FieldsQuery, Observation, Query, Signal, Subject, TimeRange};
use jiff::{SignedDuration, Timestamp};

use crate::{
    AlertRule, Fault,
    client::{Caller, Client, Endpoint, Memory, within},
    config::SourceConfig,
    embedded,
    grafana::{self, Grafana},
    promql::Grid,
    signoz::{self, Signoz},
    tools,
};

/// How far back a probe looks for data.
const PROBED: SignedDuration = SignedDuration::from_mins(15);

pub struct Source {
    pub name: String,
    pub client: Client,
    pub config: SourceConfig,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    Embedded,
    Signoz,
    Grafana,
}

/// An observation not yet fenced or redacted.
pub struct Answer {
    pub observation: Observation,
    /// Opens it in the backend's own pages.
    pub link: Option<String>,
    /// The step that a series really has.
    pub step_seconds: Option<u32>,
}

impl From<Observation> for Answer {
    fn from(observation: Observation) -> Self {
        Self { observation, link: None, step_seconds: None }
    }
}

impl Dialect {
    fn nearest_step(self, asked: u32, range: TimeRange) -> Result<u32, Fault> {
        Ok(match self {
            Self::Embedded => asked,
            Self::Signoz => asked.max(signoz::finest_step(range)),
            Self::Grafana => Grid::for_rates(range, asked)?.step as u32,
        })
    }
}

impl Source {
    pub fn new(name: &str, endpoint: Endpoint, config: SourceConfig) -> Self {
        let client = Client::new(endpoint, config.max_concurrent.get().into(), config.timeout());
        Self { name: name.to_owned(), client, config }
    }

    pub async fn ask(&self, mut query: Query, range: TimeRange, memory: &Memory) -> Result<Answer, Fault> {
        within(self.config.timeout(), async {
            let dialect = self.dialect().await?.ok_or_else(unrecognised)?;
            let mut step_seconds = None;
            if let Query::Series(series) = &mut query {
                series.step_seconds = dialect.nearest_step(series.step_seconds, range)?;
                step_seconds = Some(series.step_seconds);
            }
            let caller = self.caller(dialect, memory);
            // Boxed, since every caller's future would otherwise be as large as the largest dialect's.
            let (observation, link) = match (dialect, &self.config.ui_url) {
                (Dialect::Embedded, _) => (embedded::ask(caller, &query, range).boxed().await?, None),
                (Dialect::Grafana, _) => {
                    Grafana { caller, config: &self.config, range }.ask(&query).boxed().await?
                }
                (Dialect::Signoz, ui) => Signoz { caller, range }.ask(&query, ui.as_ref()).boxed().await?,
            };
            Ok(Answer { observation, link, step_seconds })
        })
        .await
    }

    pub async fn changes(&self, range: TimeRange, memory: &Memory) -> Result<Vec<Change>, Fault> {
        within(self.config.timeout(), async {
            if self.dialect().await? != Some(Dialect::Grafana)
                || !self.client.connection().await?.offers(grafana::ANNOTATIONS)
            {
                return Ok(Vec::new());
            }
            Grafana { caller: self.caller(Dialect::Grafana, memory), config: &self.config, range }
                .changes()
                .await
        })
        .await
    }

    pub async fn rule(&self, subject: &Subject) -> Option<AlertRule> {
        subject.labels.get(signoz::RULE_LABEL).filter(|_| self.config.serves_telemetry())?;
        let rule = async {
            self.dialect().await.ok()?.filter(|dialect| *dialect == Dialect::Signoz)?;
            signoz::rule::read(self.caller(Dialect::Signoz, &Memory::default()), subject).await
        };
        tokio::time::timeout(self.config.timeout(), rule).await.ok()?
    }

    /// Lists what each signal holds, and checks that every allowed tool exists. No allowed tool is called.
    pub async fn probe(&self, signals: &[Signal]) -> Result<String, Fault> {
        let end = Timestamp::now();
        let (range, memory) = (TimeRange { start: end - PROBED, end }, Memory::default());
        let mut found = Vec::new();
        for &signal in signals {
            let state = match self.ask(Query::Fields(FieldsQuery { signal }), range, &memory).await {
                Ok(Answer { observation: Observation::Empty, .. }) => {
                    "none in the last 15 minutes".to_owned()
                }
                Ok(_) => "present".to_owned(),
                Err(fault) if signal != Signal::Metrics && fault.failure == Failure::Unsupported => {
                    "not read".to_owned()
                }
                Err(fault) => return Err(fault),
            };
            found.push(format!("{}: {state}", format!("{signal:?}").to_lowercase()));
        }
        let offers = tools::offered(self, &memory).await?;
        if let Some(missing) =
            self.config.tools.keys().find(|name| offers.iter().all(|offer| offer.tool != **name))
        {
            return Err(Fault::unsupported(format!("the server has no tool named `{missing}`")));
        }
        found.extend((!offers.is_empty()).then(|| format!("tools for the model: {}", offers.len())));
        Ok(found.join(", "))
    }

    pub async fn dialect(&self) -> Result<Option<Dialect>, Fault> {
        let connection = self.client.connection().await?;
        let marks: [(_, &[&str]); 3] = [
            (Dialect::Signoz, &[signoz::BUILDER]),
            (Dialect::Grafana, &[grafana::QUERY]),
            (Dialect::Embedded, embedded::TOOLS),
        ];
        let recognised =
            marks.into_iter().find(|(_, tools)| tools.iter().all(|tool| connection.offers(tool)));
        Ok(recognised.map(|(dialect, _)| dialect))
    }

    pub fn caller<'a>(&'a self, dialect: Dialect, memory: &'a Memory) -> Caller<'a> {
        let allowed = match dialect {
            Dialect::Embedded => embedded::TOOLS,
            Dialect::Signoz => signoz::TOOLS,
            Dialect::Grafana => grafana::TOOLS,
        };
        self.client.allowing(allowed, memory)
    }
}

fn unrecognised() -> Fault {
    Fault::unsupported(
        "this is not the MCP server of SigNoz, Grafana or Inquest; list its `tools` to offer them to the model",
    )
}
