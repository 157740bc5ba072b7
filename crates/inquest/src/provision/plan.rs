//! What should be in SigNoz, against what is. Things are matched by name, since it accepts a rule twice.

use std::fmt;

use anyhow::{Context, Result, ensure};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Args, api::Api};

const CHANNEL: &str = "inquest";
/// Stands in the rules for the channel that `--people` names.
const PEOPLE: &str = "people";
const PAGE: usize = 100;

/// Rules, then a dashboard.
const OWN: [&str; 2] = [
    include_str!("../../../../deploy/signoz/inquest-alerts.json"),
    include_str!("../../../../deploy/signoz/inquest-dashboard.json"),
];
const SHOP: [&str; 2] = [
    include_str!("../../../../deploy/signoz/shop-alerts.json"),
    include_str!("../../../../deploy/signoz/shop-dashboard.json"),
];

#[derive(Clone, Copy)]
struct Kind {
    word: &'static str,
    path: &'static str,
    name_key: &'static str,
}

const CHANNELS: Kind = Kind { word: "channel", path: "/api/v1/channels", name_key: "name" };
const RULES: Kind = Kind { word: "rule", path: "/api/v2/rules", name_key: "alert" };
const DASHBOARDS: Kind = Kind { word: "dashboard", path: "/api/v2/dashboards", name_key: "name" };

#[derive(PartialEq)]
pub enum Action {
    Create,
    Update { id: String },
    Keep,
}

pub struct Step {
    kind: Kind,
    wanted: Value,
    pub action: Action,
}

/// Only reads. The channel comes first, since rules name it.
pub async fn make(api: &Api, args: &Args, token: Option<String>) -> Result<Vec<Step>> {
    ensure!(args.webhook.has_host(), "--webhook must begin with http:// or https://");
    let channels = channels(api).await?;
    check_people(&channels, args)?;
    let mut webhook = json!({"url": args.webhook.as_str(), "send_resolved": true});
    if let Some(token) = token {
        webhook["http_config"] = json!({"authorization": {"type": "Bearer", "credentials": token}});
    }
    let mut steps =
        vec![Step::new(CHANNELS, json!({"name": CHANNEL, "webhook_configs": [webhook]}), &channels)];

    let existing = list(api.get(RULES.path).await?);
    for [rules, dashboard] in [OWN].into_iter().chain(args.shop.then_some(SHOP)) {
        let rules = rules.replace(&json!(PEOPLE).to_string(), &json!(args.people).to_string());
        for rule in list(serde_json::from_str(&rules)?) {
            steps.push(Step::new(RULES, rule, &existing));
        }
        let dashboard: Value = serde_json::from_str(dashboard)?;
        let found = find_dashboard(api, &dashboard["name"]).await?;
        steps.push(Step::new(DASHBOARDS, dashboard, found.as_slice()));
    }
    Ok(steps)
}

/// Each with its id, and the settings that SigNoz keeps as JSON text.
async fn channels(api: &Api) -> Result<Vec<Value>> {
    let unpack = |listed: Value| {
        let mut channel: Value =
            serde_json::from_str(listed["data"].as_str()?).ok().filter(Value::is_object)?;
        channel["id"] = listed["id"].clone();
        Some(channel)
    };
    list(api.get(CHANNELS.path).await?)
        .into_iter()
        .map(unpack)
        .collect::<Option<_>>()
        .context("cannot read SigNoz's channels")
}

/// Inquest cannot be the one to hear that Inquest is down.
fn check_people(channels: &[Value], args: &Args) -> Result<()> {
    let is_ours = |channel: &&Value| {
        let mut webhooks = channel["webhook_configs"].as_array().into_iter().flatten();
        channel["name"] == CHANNEL || webhooks.any(|webhook| webhook["url"] == args.webhook.as_str())
    };
    let others: Vec<&str> =
        channels.iter().filter(|each| !is_ours(each)).filter_map(|each| each["name"].as_str()).collect();
    ensure!(
        !others.is_empty(),
        "SigNoz has no notification channel that reaches people; add one under Settings"
    );
    ensure!(
        others.contains(&args.people.as_str()),
        "--people must be one of these channels: {}",
        others.join(", ")
    );
    Ok(())
}

async fn find_dashboard(api: &Api, name: &Value) -> Result<Option<Value>> {
    for offset in (0..).step_by(PAGE) {
        let page = list(
            api.get(&format!("{}?limit={PAGE}&offset={offset}", DASHBOARDS.path)).await?["dashboards"]
                .clone(),
        );
        if let Some(id) =
            page.iter().find(|listed| listed["name"] == *name).and_then(|listed| listed["id"].as_str())
        {
            return api.get(&format!("{}/{id}", DASHBOARDS.path)).await.map(Some);
        }
        if page.len() < PAGE {
            break;
        }
    }
    Ok(None)
}

fn list(value: Value) -> Vec<Value> {
    if let Value::Array(items) = value { items } else { Vec::new() }
}

impl Step {
    fn new(kind: Kind, wanted: Value, existing: &[Value]) -> Self {
        let action = match existing.iter().find(|each| each[kind.name_key] == wanted[kind.name_key]) {
            None => Action::Create,
            Some(found) if is_within(&wanted, found) => Action::Keep,
            Some(found) => Action::Update { id: found["id"].as_str().unwrap_or_default().to_owned() },
        };
        Self { kind, wanted, action }
    }

    pub async fn apply(&self, api: &Api) -> Result<()> {
        let (method, path) = match &self.action {
            Action::Create => (Method::POST, self.kind.path.to_owned()),
            Action::Update { id } => (Method::PUT, format!("{}/{id}", self.kind.path)),
            Action::Keep => return Ok(()),
        };
        api.send(method, &path, Some(&self.wanted)).await.map(drop)
    }
}

/// SigNoz adds ids, times and defaults to what it is given.
fn is_within(wanted: &Value, found: &Value) -> bool {
    match (wanted, found) {
        (Value::Object(wanted), _) => wanted.iter().all(|(key, value)| is_within(value, &found[key])),
        (Value::Array(wanted), Value::Array(found)) => {
            wanted.len() == found.len()
                && wanted.iter().zip(found).all(|(wanted, found)| is_within(wanted, found))
        }
        _ => wanted == found,
    }
}

impl fmt::Display for Step {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.action {
            Action::Create => "create",
            Action::Update { .. } => "update",
            Action::Keep => "keep  ",
        };
        write!(
            out,
            "{verb} {} {}",
            self.kind.word,
            self.wanted[self.kind.name_key].as_str().unwrap_or_default()
        )
    }
}
