//! A case's `expect.json`: what a good report says, and what it must not.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use inquest_core::Outcome;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Value, json};

use crate::answer::Report;

pub const EXPECT: &str = "expect.json";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Expectation {
    /// The outcome is one of these.
    outcomes: Vec<Outcome>,
    /// The first suspect is one of these.
    pub first: Vec<String>,
    /// None of these is named as the cause.
    never: Vec<String>,
    /// Each matches the summary, or the first suspect's name or detail.
    #[serde(deserialize_with = "patterns")]
    says: Vec<Regex>,
    /// All of these are suspects.
    listed: Vec<String>,
    /// None of these is anywhere in the report.
    absent: Vec<String>,
}

impl Expectation {
    pub fn read(case: &Path) -> Result<Option<Self>> {
        let path = case.join(EXPECT);
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        path.exists().then(read).transpose().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn names_mut(&mut self) -> impl Iterator<Item = &mut String> {
        self.first.iter_mut().chain(&mut self.never).chain(&mut self.listed)
    }

    /// Each way in which the report falls short, in words.
    pub fn unmet(&self, report: &Report, whole: &Value) -> Vec<String> {
        let mut unmet = Vec::new();
        let first = report.suspects.first();
        if !self.outcomes.is_empty() && !self.outcomes.contains(&report.outcome) {
            unmet.push(format!("the outcome is not one of {}", json!(self.outcomes)));
        }
        if !self.first.is_empty() && !first.is_some_and(|first| first.subject.is_among(&self.first)) {
            unmet.push(format!("the first suspect is not one of {:?}", self.first));
        }
        let cause = first.filter(|_| report.outcome == Outcome::CauseFound);
        if let Some(cause) = cause.filter(|cause| cause.subject.is_among(&self.never)) {
            unmet.push(format!("it blames {}", cause.subject.name()));
        }
        let about_first =
            first.into_iter().flat_map(|first| first.subject.names().chain([first.detail.as_str()]));
        let texts: Vec<_> = about_first.chain([report.summary.as_str()]).collect();
        let unsaid = self.says.iter().filter(|pattern| !texts.iter().any(|text| pattern.is_match(text)));
        unmet.extend(unsaid.map(|pattern| format!("it does not say /{pattern}/")));
        let unlisted =
            self.listed.iter().filter(|name| !report.suspects.iter().any(|each| each.subject.is(name)));
        unmet.extend(unlisted.map(|name| format!("{name} is not a suspect")));
        unmet.extend(
            self.absent.iter().filter(|text| holds(whole, text)).map(|text| format!("it holds `{text}`")),
        );
        unmet
    }
}

/// As it is written in JSON, so that a text with a quote or a backslash is found too.
fn holds(report: &Value, text: &str) -> bool {
    let (report, quoted) = (report.to_string(), json!(text).to_string());
    report.contains(text) || report.contains(&quoted[1..quoted.len() - 1])
}

fn patterns<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Regex>, D::Error> {
    let compile = |pattern: &String| {
        RegexBuilder::new(pattern).case_insensitive(true).build().map_err(D::Error::custom)
    };
    Vec::<String>::deserialize(deserializer)?.iter().map(compile).collect()
}
