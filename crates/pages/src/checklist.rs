//! What a new server still needs: each thing with its state, and something to paste.

use inquest_core::{
    Unit,
    format::{command_line, date_and_time, quantity},
};
use inquest_oncall::{Condition, Health, Line};
use maud::{Html, html};

use crate::{hooks::Setup, parts::sentence};

const USUAL_HOST: &str = "127.0.0.1:7117";

pub struct Checklist<'a> {
    pub setup: &'a Setup,
    pub health: &'a Health,
    /// The newest incidents.
    pub lines: &'a [Line],
    /// The name by which this browser reached us.
    pub host: Option<&'a str>,
}

struct Item {
    name: &'static str,
    state: State,
    /// What is known now. Backticks mark code.
    detail: String,
    /// Each an instruction, and the text to paste.
    steps: Vec<(&'static str, String)>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Working,
    Untried,
    Failing,
    Waiting,
    Optional,
}

pub fn page(checklist: &Checklist) -> Html {
    html! {
        div.heading { h1 { "Setup" } }
        div #setup .stack data-live { (checklist.items()) }
    }
}

impl Checklist<'_> {
    pub fn items(&self) -> Html {
        html! {
            ol.checklist { @for item in [self.telemetry(), self.alerts(), self.slack(), self.model()] { (item.card()) } }
            p.note {
                code { "inquest doctor" } " tries every connection, and " code { "inquest demo" } " shows a whole incident. "
                "With telemetry alone you can " a href="/investigate" { "investigate by hand" } "."
            }
        }
    }

    fn telemetry(&self) -> Item {
        let Setup { spans, logs, points, has_backend, .. } = *self.setup;
        let [spans_held, logs_held, points_held] =
            [spans, logs, points].map(|n| quantity(n as f64, Unit::Count));
        let (state, detail) = match self.dependencies("source ") {
            Some((State::Failing, why)) => (State::Failing, why),
            Some((state, names)) if has_backend => (state, format!("Telemetry is read from {names}.")),
            _ if spans + logs + points > 0 => (
                State::Working,
                format!(
                    "The store holds {spans_held} spans, {logs_held} logs and {points_held} metric points."
                ),
            ),
            _ => (State::Waiting, "No traces, logs or metrics have arrived.".into()),
        };
        let endpoint = format!("OTEL_EXPORTER_OTLP_ENDPOINT={}", self.address());
        let mut exports = format!("export {}", command_line([endpoint.as_str()]));
        if self.setup.needs_send_token {
            exports += "\nexport OTEL_EXPORTER_OTLP_HEADERS=\"Authorization=Bearer%20$INQUEST_SEND_TOKEN\"";
        }
        let steps = vec![
            ("Point your OpenTelemetry SDKs here:", exports),
            (
                "Or read from SigNoz, by starting Inquest with:",
                "export INQUEST_MCP_URL=https://YOUR-MCP-SERVER/mcp".into(),
            ),
        ];
        Item { name: "Telemetry", state, detail, steps }
    }

    fn alerts(&self) -> Item {
        let (state, detail) = match self.lines.iter().find(|line| line.asked_by.is_none()) {
            Some(line) => (State::Working, format!("An alert arrived at {}.", date_and_time(line.opened_at))),
            None => (
                State::Waiting,
                "No alert has arrived. Alertmanager, Grafana, SigNoz and PagerDuty can send them.".into(),
            ),
        };
        let webhook = format!("{}/webhook", self.address());
        let mut receiver =
            format!("receivers:\n  - name: inquest\n    webhook_configs:\n      - url: {webhook}");
        let mut curl = command_line(["curl", &webhook]);
        if self.setup.needs_send_token {
            receiver += "\n        http_config:\n          authorization: {credentials_file: /etc/alertmanager/inquest-token}";
            curl += " -H \"Authorization: Bearer $INQUEST_SEND_TOKEN\"";
        }
        curl += r#" -d '{"version": "4", "alerts": [{"status": "firing",
  "labels": {"alertname": "Test"}, "startsAt": "'"$(date -u +%FT%TZ)"'"}]}'"#;
        let steps = vec![
            ("Add a receiver to Alertmanager, and a route to it:", receiver),
            ("Or send a test alert:", curl),
        ];
        Item { name: "Alerts", state, detail, steps }
    }

    fn slack(&self) -> Item {
        let (state, detail) = match self.dependencies("channel ") {
            Some((State::Failing, why)) => (State::Failing, why),
            Some((state, names)) => (state, format!("Reports go to {names}.")),
            None => (State::Optional, "No channel is set up, so reports appear only here.".into()),
        };
        let exports = "export SLACK_BOT_TOKEN=xoxb-YOUR-TOKEN INQUEST_SLACK_CHANNEL='#incidents'";
        let steps = vec![(
            "Create an app from `deploy/slack/manifest.yaml`, and start Inquest with:",
            exports.into(),
        )];
        Item { name: "Slack", state, detail, steps }
    }

    fn model(&self) -> Item {
        let (state, detail) = match self.health.dependencies.get("model") {
            _ if !self.setup.has_model => (
                State::Optional,
                "None is set up. Code alone makes a whole report; a model can follow more leads.".into(),
            ),
            Some(Condition::Unable(why)) => (State::Failing, why.clone()),
            Some(Condition::Working) => (State::Working, "It answered in the last investigation.".into()),
            Some(Condition::Unknown) | None => {
                (State::Untried, "It will be called in the next investigation.".into())
            }
        };
        let exports = "export INQUEST_MODEL=YOUR-MODEL OPENAI_API_KEY=YOUR-KEY\n\
                       export OPENAI_BASE_URL=http://127.0.0.1:11434/v1  # leave out for OpenAI";
        Item { name: "A model", state, detail, steps: vec![("Start Inquest with:", exports.into())] }
    }

    /// Of the dependencies whose names begin so: the first failure, or else their names.
    fn dependencies(&self, prefix: &str) -> Option<(State, String)> {
        let all = self.health.dependencies.iter();
        let found: Vec<_> =
            all.filter_map(|(name, condition)| Some((name.strip_prefix(prefix)?, condition))).collect();
        let mut state = State::Untried;
        for (name, condition) in &found {
            match condition {
                Condition::Unable(why) => return Some((State::Failing, format!("`{name}`: {why}"))),
                Condition::Working => state = State::Working,
                Condition::Unknown => {}
            }
        }
        let names =
            found.iter().map(|(name, _)| format!("`{name}`")).reduce(|all, next| format!("{all}, {next}"));
        Some((state, names?))
    }

    fn address(&self) -> String {
        match &self.setup.public_url {
            Some(url) => url.trim_end_matches('/').to_owned(),
            None => format!("http://{}", self.host.unwrap_or(USUAL_HOST)),
        }
    }
}

impl Item {
    fn card(&self) -> Html {
        let (tone, words) = match self.state {
            State::Working => ("good", "Working"),
            State::Untried => ("busy", "Set up, not tried yet"),
            State::Failing => ("bad", "Not working"),
            State::Waiting => ("warn", "Waiting"),
            State::Optional => ("calm", "Optional"),
        };
        let id = self.name.to_lowercase().replace(' ', "-");
        let steps = html! { @for (instruction, text) in &self.steps {
            p.note { (sentence(instruction)) }
            pre tabindex="0" { (text) }
        } };
        html! {
            li.card id=(id) {
                header { h2 { (self.name) } span class={ "chip " (tone) } { (words) } }
                p { (sentence(&self.detail)) }
                @match self.state {
                    State::Working | State::Untried => details id={ (id) "-steps" } { summary.note { "How to set it up" } (steps) },
                    State::Failing | State::Waiting | State::Optional => div { (steps) },
                }
            }
        }
    }
}
