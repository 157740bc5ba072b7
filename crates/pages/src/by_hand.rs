//! The form that starts an investigation with no alert.

use std::collections::BTreeMap;

use inquest_core::{Alert, AlertStatus, Scope, Sender};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use maud::{Html, html};
use serde::Deserialize;

use crate::viewer::Viewer;

const MAX_CHARS: usize = 300;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Question {
    pub form_token: String,
    question: String,
    service: String,
    environment: String,
    namespace: String,
    /// In UTC, as a browser sends it: `2026-01-02T10:04`.
    at: String,
}

impl Question {
    /// As an alert whose entities and scope have yet to be found, or what to mend.
    pub fn alert(&self, now: Timestamp) -> Result<Alert, String> {
        let labels =
            [("service", &self.service), ("environment", &self.environment), ("namespace", &self.namespace)];
        let mut texts = labels.iter().map(|(_, text)| *text).chain([&self.question]);
        if texts.any(|text| text.chars().count() > MAX_CHARS) {
            return Err(format!("Keep each answer to {MAX_CHARS} characters."));
        }
        let labels = labels.into_iter().map(|(name, text)| (name.to_owned(), text.trim().to_owned()));
        Ok(Alert {
            sender: Sender::Person,
            fingerprint: String::new(),
            status: AlertStatus::Resolved,
            name: Some(self.question.trim())
                .filter(|text| !text.is_empty())
                .unwrap_or("What is wrong?")
                .into(),
            labels: labels.filter(|(_, text)| !text.is_empty()).collect(),
            annotations: BTreeMap::new(),
            starts_at: self.time(now)?,
            ends_at: None,
            lookback: None,
            expression: None,
            entities: Vec::new(),
            scope: Scope::default(),
        })
    }

    fn time(&self, now: Timestamp) -> Result<Timestamp, &'static str> {
        if self.at.trim().is_empty() {
            return Ok(now);
        }
        let at = self.at.trim().parse::<DateTime>().and_then(|at| TimeZone::UTC.to_timestamp(at));
        match at {
            Ok(at) if at > now => Err("That time is in the future. Give it in UTC."),
            Ok(at) if at >= Timestamp::UNIX_EPOCH => Ok(at),
            _ => Err("Give the time in UTC, such as 2026-01-02T10:04."),
        }
    }
}

pub fn page(typed: &Question, complaint: Option<&str>, viewer: &Viewer) -> Html {
    let field = |name: &str, label: &str, hint: &str, value: &str| {
        html! {
            label for=(name) { b { (label) } }
            input id=(name) type="text" name=(name) value=(value) placeholder=(hint) maxlength=(MAX_CHARS);
        }
    };
    html! {
        section.card.narrow {
            h1 { "Investigate by hand" }
            p.note { "Every field is optional. Nobody is notified, and no fix is proposed." }
            @if let Some(complaint) = complaint { p.banner.bad role="alert" { (complaint) } }
            form method="post" action="/investigate" {
                (viewer.form_field())
                (field("question", "Question", "Why is checkout slow?", &typed.question))
                (field("service", "Service", "the whole system", &typed.service))
                (field("environment", "Environment", "any", &typed.environment))
                (field("namespace", "Kubernetes namespace", "any", &typed.namespace))
                label for="at" { b { "When it was noticed" } span.note { " in UTC; empty means now" } }
                input #at type="datetime-local" name="at" value=(typed.at);
                button.primary { "Investigate" }
            }
        }
    }
}
