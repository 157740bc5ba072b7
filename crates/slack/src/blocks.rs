//! A message as Block Kit, within Slack's limits, and in simpler forms for when Slack turns one down.

use inquest_core::{
    Symptom,
    format::{Scale, clip, spark, thin},
    wording,
};
use inquest_oncall::{IncidentId, Proposal};
use serde_json::{Value, json};

use crate::{
    api::Failure,
    mrkdwn::{Line, MAX_TEXT, escape, line},
};

pub const APPROVE: &str = "approve";
pub const REJECT: &str = "reject";
pub const INVESTIGATE: &str = "investigate";

/// A longer command would not leave room for the rest, and nobody may approve what they cannot read.
pub const MAX_COMMAND: usize = 2 * MAX_TEXT;
/// `chat.update` refuses more than 4,000.
const MAX_PLAIN: usize = 3900;
const MAX_CHART_POINTS: usize = 20;

pub struct Draft<'a> {
    /// What a notification shows.
    pub notification: Line,
    pub parts: Vec<Part<'a>>,
}

pub enum Part<'a> {
    Title(String),
    Text(Line),
    Small(Line),
    /// Shown exactly.
    Command(&'a str),
    Chart(&'a Symptom),
    /// With what to say where a form has no buttons.
    Buttons(&'a Proposal, Line),
    InvestigateAgain(IncidentId),
    Divider,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Full,
    /// Not every workspace has the chart block.
    WithoutChart,
    Plain,
}

impl Form {
    pub const ALL: [Self; 3] = [Self::Full, Self::WithoutChart, Self::Plain];
}

impl Draft<'_> {
    /// Tries each form that differs, richest first, until Slack takes one. Gives that one's content too.
    pub async fn send<T, F>(&self, revision: u64, send: impl Fn(Value) -> F) -> Result<(T, Value), Failure>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let mut forms = Form::ALL.map(|form| self.content(form, revision)).to_vec();
        forms.dedup();
        loop {
            let content = forms.remove(0);
            match send(content.clone()).await {
                Err(Failure::TooRich(said)) if !forms.is_empty() => {
                    tracing::warn!("{said}; sending a simpler message")
                }
                answer => return answer.map(|answer| (answer, content)),
            }
        }
    }

    /// The `text` and `blocks` of a message. Slack wants new block ids on each update, hence the `revision`.
    pub fn content(&self, form: Form, revision: u64) -> Value {
        if form == Form::Plain {
            return json!({ "text": self.plain(), "blocks": [], "parse": "none" });
        }
        let mut blocks: Vec<_> = self.parts.iter().flat_map(|part| part.blocks(form)).collect();
        for (index, block) in blocks.iter_mut().enumerate() {
            block["block_id"] = format!("r{revision}-{index}").into();
        }
        json!({ "text": self.notification.as_str(), "blocks": blocks, "parse": "none" })
    }

    fn plain(&self) -> String {
        let mut text = String::new();
        for part in &self.parts {
            let row = match part {
                Part::Title(title) => line("").text(title).as_str().to_owned(),
                Part::Text(line) | Part::Small(line) | Part::Buttons(_, line) => line.as_str().to_owned(),
                Part::Command(command) => code_block(command).unwrap_or_else(|| "…".into()),
                Part::Chart(symptom) => sparkline(symptom).as_str().to_owned(),
                Part::InvestigateAgain(_) | Part::Divider => continue,
            };
            text += if text.len() + row.len() <= MAX_PLAIN { &row } else { "…" };
            text.push('\n');
        }
        text.trim_end().to_owned()
    }
}

impl Part<'_> {
    fn blocks(&self, form: Form) -> Vec<Value> {
        let section = |text| json!({ "type": "section", "text": text });
        let context = |line: &Line| json!({ "type": "context", "elements": [mrkdwn(line.as_str())] });
        match self {
            Self::Title(title) => {
                // Plain text has no escapes. With no `<` in it, nothing rests on Slack leaving it unparsed.
                let title = title.replace('<', "‹").replace(char::is_control, " ");
                vec![json!({ "type": "header", "text": plain(&title, 150) })]
            }
            Self::Text(line) => vec![section(mrkdwn(line.as_str()))],
            Self::Small(line) => vec![context(line)],
            Self::Command(command) => match code_block(command) {
                Some(code) => vec![section(mrkdwn(&code))],
                None => {
                    let characters: Vec<_> = command.chars().collect();
                    characters
                        .chunks(MAX_TEXT)
                        .map(|run| section(plain(&String::from_iter(run), MAX_TEXT)))
                        .collect()
                }
            },
            Self::Chart(symptom) if form == Form::Full && symptom.points.len() > 1 => {
                vec![chart(symptom), context(&line("").text(&wording::symptom(symptom)))]
            }
            Self::Chart(symptom) => vec![context(&sparkline(symptom))],
            Self::Buttons(proposal, _) => vec![buttons(proposal)],
            Self::InvestigateAgain(id) => {
                vec![json!({ "type": "actions", "elements": [button(INVESTIGATE, "Investigate again", id)] })]
            }
            Self::Divider => vec![json!({ "type": "divider" })],
        }
    }
}

/// Without `verbatim`, Slack makes links of bare addresses and mentions of bare names.
fn mrkdwn(text: &str) -> Value {
    json!({ "type": "mrkdwn", "text": text, "verbatim": true })
}

fn plain(text: &str, max: usize) -> Value {
    json!({ "type": "plain_text", "text": clip(text, max), "emoji": false })
}

/// Nothing where a code block could not show it exactly.
fn code_block(command: &str) -> Option<String> {
    Some(format!("```{}```", escape(command))).filter(|code| code.len() <= MAX_TEXT && !command.contains('`'))
}

fn sparkline(symptom: &Symptom) -> Line {
    line("").text(&spark(&symptom.points, MAX_CHART_POINTS)).ours("  ").text(&wording::symptom(symptom))
}

fn chart(symptom: &Symptom) -> Value {
    let largest = symptom.points.iter().map(|point| point.1.abs()).fold(0.0, f64::max);
    let scale = Scale::fitting(largest, symptom.unit);
    let unit = if scale.suffix.is_empty() { "value" } else { scale.suffix.trim() };
    let mut points: Vec<_> = thin(&symptom.points, MAX_CHART_POINTS)
        .into_iter()
        .map(|(at, value)| {
            (at.strftime("%H:%M:%S").to_string(), (value / scale.size * 1000.0).round() / 1000.0)
        })
        .collect();
    points.dedup_by(|a, b| a.0 == b.0);
    let data: Vec<_> =
        points.iter().map(|(label, value)| json!({ "label": label, "value": value })).collect();
    let categories: Vec<_> = points.iter().map(|(label, _)| label).collect();
    json!({
        "type": "data_visualization",
        "title": clip(&format!("{} at {}", symptom.title, symptom.entity), 50),
        "chart": {
            "type": "area",
            "series": [{ "name": clip(&symptom.title, 20), "data": data }],
            "axis_config": { "categories": categories, "x_label": "UTC", "y_label": unit },
        },
    })
}

fn button(action: &str, label: &str, value: impl ToString) -> Value {
    json!({ "type": "button", "action_id": action, "text": plain(label, 75), "value": value.to_string() })
}

/// A button carries only the proposal's id: what will run stays on the server.
fn buttons(proposal: &Proposal) -> Value {
    let mut approve = button(APPROVE, "Approve", &proposal.id);
    approve["style"] = "primary".into();
    approve["confirm"] = json!({
        "title": plain("Run this fix?", 100),
        "text": plain(&format!("This runs {} on {}, once.", proposal.action, proposal.place()), 300),
        "confirm": plain("Run it", 30),
        "deny": plain("Cancel", 30),
    });
    json!({ "type": "actions", "elements": [approve, button(REJECT, "Reject", &proposal.id)] })
}
