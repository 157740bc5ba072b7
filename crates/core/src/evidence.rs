//! What a query brought back, and the numbered record of it that claims cite.

use std::{fmt, io, str::FromStr};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{MetricSeries, Period, Query, Sample, Table, TimeRange};

/// "Nothing there", "only some of it" and "could not look" are different values.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Observation {
    Complete { result: Data },
    Empty,
    Partial { result: Data, reason: String },
    Failed { failure: Failure, reason: String },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Failure {
    /// The asker can correct this one: an unknown field, say.
    BadQuery,
    /// This backend cannot answer this kind of question.
    Unsupported,
    TimedOut,
    Unavailable,
    /// The backend refused our credentials, or our allow-list refused the call.
    Denied,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Data {
    Table(Table),
    Sample(Sample),
    Metrics(Vec<MetricSeries>),
    /// Stands in a report for a bulky result that no claim points into.
    Omitted {
        rows: usize,
    },
}

impl Data {
    pub fn rows(&self) -> usize {
        match self {
            Self::Table(table) => table.rows.len(),
            Self::Sample(sample) => sample.span_count(),
            Self::Metrics(series) => series.iter().map(|series| series.points.len()).sum(),
            Self::Omitted { rows } => *rows,
        }
    }
}

impl Observation {
    /// Complete or empty, unless something was `cut`.
    pub fn of(result: Data, cut: Option<String>) -> Self {
        match cut {
            Some(reason) => Self::Partial { result, reason },
            None if result.rows() == 0 => Self::Empty,
            None => Self::Complete { result },
        }
    }

    pub fn failed(failure: Failure, reason: impl Into<String>) -> Self {
        Self::Failed { failure, reason: reason.into() }
    }

    pub fn data(&self) -> Option<&Data> {
        match self {
            Self::Complete { result } | Self::Partial { result, .. } => Some(result),
            Self::Empty | Self::Failed { .. } => None,
        }
    }

    /// Whether a total or an absence may rest on it.
    pub fn is_whole(&self) -> bool {
        matches!(self, Self::Complete { .. } | Self::Empty)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub id: EvidenceId,
    /// The configured name of the backend that answered.
    pub source: String,
    pub query: Asked,
    pub period: Period,
    pub range: TimeRange,
    /// Already redacted.
    #[serde(flatten)]
    pub observation: Observation,
    /// Opens the same query and range in the backend's own pages.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    #[serde(default)]
    pub took_ms: u64,
    /// Set where a report holds less than the whole observation: see [`Self::sha256`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result_sha256: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Asked {
    Query(Query),
    /// A table that code worked out from other evidence, such as own time from a sample of traces.
    Derived {
        derived: String,
        from: Vec<EvidenceId>,
    },
    /// An allowed tool of some other MCP server, with the arguments as sent.
    Tool {
        tool: String,
        arguments: serde_json::Value,
    },
}

/// Hashes what is written to it, so that a large result is not held a second time as text.
struct Hashing(Sha256);

impl io::Write for Hashing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Evidence {
    /// The SHA-256, in hex, of the whole observation's JSON.
    pub fn sha256(&self) -> String {
        self.result_sha256.clone().unwrap_or_else(|| {
            let mut hashing = Hashing(Sha256::new());
            serde_json::to_writer(io::BufWriter::new(&mut hashing), &self.observation)
                .expect("an observation has only text for keys");
            hex::encode(hashing.0.finalize())
        })
    }

    pub fn table(&self) -> Option<&Table> {
        if let Some(Data::Table(table)) = self.observation.data() { Some(table) } else { None }
    }

    pub fn sample(&self) -> Option<&Sample> {
        if let Some(Data::Sample(sample)) = self.observation.data() { Some(sample) } else { None }
    }

    pub fn metrics(&self) -> &[MetricSeries] {
        if let Some(Data::Metrics(series)) = self.observation.data() { series } else { &[] }
    }
}

/// Written `E3`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct EvidenceId(pub u32);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not an evidence id such as E3")]
pub struct BadEvidenceId(String);

impl fmt::Display for EvidenceId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "E{}", self.0)
    }
}

impl FromStr for EvidenceId {
    type Err = BadEvidenceId;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = text.strip_prefix('E').and_then(|digits| digits.parse().ok());
        number.map(Self).ok_or_else(|| BadEvidenceId(text.to_owned()))
    }
}

impl From<EvidenceId> for String {
    fn from(id: EvidenceId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for EvidenceId {
    type Error = BadEvidenceId;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}
