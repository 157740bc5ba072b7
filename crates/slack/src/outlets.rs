//! Builds the channels that the configuration and the environment name, and no others.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use axum::Router;
use inquest_oncall::{BoxFuture, Channel, Destination, Oncall, SendError};
use secrecy::SecretString;
use serde::Deserialize;
use url::Url;

use crate::{
    api::Api,
    bot::{Bot, no_channel},
    card::Writer,
    clicks::Desk,
    http::Http,
    signed, socket,
    webhooks::{JsonWebhook, SlackWebhook},
};

/// The channels' names in routes.
const BOT: &str = "slack";
const SLACK_WEBHOOK: &str = "slack-webhook";
const JSON_WEBHOOK: &str = "webhook";

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// A name or an id. `INQUEST_SLACK_CHANNEL` overrides it.
    pub channel: Option<String>,
    /// Who may click, as Slack user id to name. With nobody here, messages have no buttons.
    pub approvers: BTreeMap<String, String>,
}

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("{0} is not an http or https URL")]
    Url(&'static str),
    #[error("a Slack channel or approver is configured, but SLACK_BOT_TOKEN is not set")]
    NoToken,
    #[error("slack.approvers needs a way for clicks to arrive: set SLACK_APP_TOKEN or SLACK_SIGNING_SECRET")]
    NoClicks,
    #[error("`{0}` in slack.approvers is not a Slack user id with a name; write it as U012AB3CD = \"ana\"")]
    Approver(String),
}

/// What one harmless call showed.
#[derive(Debug)]
pub struct Probe {
    pub name: String,
    pub result: Result<String, SendError>,
}

pub struct Outlets {
    bot: Option<Arc<Bot>>,
    slack_webhook: Option<Arc<SlackWebhook>>,
    json_webhook: Option<Arc<JsonWebhook>>,
    approvers: BTreeMap<String, String>,
    socket: Option<Arc<Api>>,
    signing_secret: Option<SecretString>,
}

impl Outlets {
    /// `variable` looks up the environment. `public_url` is where people reach the pages. Nothing is sent yet.
    pub fn new(
        config: Config,
        public_url: Option<Url>,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        let variable =
            |name| variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let secret = |name| variable(name).map(SecretString::from);
        let url = |name| {
            let parse =
                |text: String| Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            variable(name).map(|text| parse(text).ok_or(ConfigError::Url(name))).transpose()
        };
        let base = url("INQUEST_SLACK_API_URL")?;
        let base = base.unwrap_or_else(|| "https://slack.com/api".parse().expect("a valid URL"));
        let channel = variable("INQUEST_SLACK_CHANNEL").or(config.channel);
        let token = secret("SLACK_BOT_TOKEN");

        // A token left in the environment for another app must not make us take that app's clicks.
        let buttons = !config.approvers.is_empty();
        let app_token = secret("SLACK_APP_TOKEN").filter(|_| buttons);
        let signing_secret = secret("SLACK_SIGNING_SECRET").filter(|_| buttons);
        if token.is_none() && (channel.is_some() || buttons) {
            return Err(ConfigError::NoToken);
        }
        if buttons && app_token.is_none() && signing_secret.is_none() {
            return Err(ConfigError::NoClicks);
        }
        if let Some((id, _)) =
            config.approvers.iter().find(|(id, name)| !is_user_id(id) || name.trim().is_empty())
        {
            return Err(ConfigError::Approver(id.clone()));
        }

        let writer = |buttons| Writer { public_url: public_url.clone(), buttons };
        Ok(Self {
            bot: token
                .map(|token| Arc::new(Bot::new(Api::new(base.clone(), token), channel, writer(buttons)))),
            slack_webhook: url("INQUEST_SLACK_WEBHOOK_URL")?
                .map(|url| Arc::new(SlackWebhook { url, writer: writer(false), http: Http::default() })),
            json_webhook: url("INQUEST_WEBHOOK_URL")?.map(|url| {
                let token = secret("INQUEST_WEBHOOK_TOKEN");
                Arc::new(JsonWebhook { url, token, writer: writer(false), http: Http::default() })
            }),
            approvers: config.approvers,
            socket: app_token.map(|token| Arc::new(Api::new(base, token))),
            signing_secret,
        })
    }

    pub fn channels(&self) -> Vec<(String, Arc<dyn Channel>)> {
        let channels = [
            (BOT, self.bot.clone().map(|channel| channel as Arc<dyn Channel>)),
            (SLACK_WEBHOOK, self.slack_webhook.clone().map(|channel| channel as _)),
            (JSON_WEBHOOK, self.json_webhook.clone().map(|channel| channel as _)),
        ];
        channels.into_iter().filter_map(|(name, channel)| Some((name.to_owned(), channel?))).collect()
    }

    /// The route for signed clicks, and the work that listens for clicks and decides them: poll it until shutdown.
    /// Where no approver is configured the router is empty and the work ends at once.
    pub fn clicks(&self, oncall: Oncall) -> (Router, BoxFuture<'static, ()>) {
        let Some(bot) = self.bot.clone() else { return (Router::new(), Box::pin(async {})) };
        let (inbox, decide) = Desk { bot, oncall: oncall.clone(), approvers: self.approvers.clone() }.open();
        let router = self.signing_secret.clone().map(|secret| signed::router(secret, inbox.clone()));
        let api = self.socket.clone();
        let listen = async move {
            match api {
                Some(api) => socket::listen(&api, inbox, oncall).await,
                None => drop(inbox),
            }
        };
        let work = async {
            tokio::join!(listen, decide);
        };
        (router.unwrap_or_default(), Box::pin(work))
    }

    /// Tries everything configured, and the Slack channels among `routed`, without posting a message.
    pub async fn probe(&self, routed: &[Destination]) -> Vec<Probe> {
        let mut probes = Vec::new();
        let mut add = |name: &str, result| probes.push(Probe { name: name.to_owned(), result });
        if let Some(bot) = &self.bot {
            let routed = routed.iter().filter(|to| to.channel == BOT).filter_map(|to| to.address.as_deref());
            let addresses: BTreeSet<_> = routed.chain(bot.default_channel()).collect();
            if addresses.is_empty() {
                add(BOT, Err(no_channel()));
            }
            for address in addresses {
                add(&format!("{BOT}:{address}"), bot.probe(address).await);
            }
        }
        if let Some(api) = &self.socket {
            add(
                socket::DEPENDENCY,
                socket::open(api).await.map(|_| "Socket Mode takes the app token".into()),
            );
        }
        if let Some(webhook) = &self.slack_webhook {
            add(SLACK_WEBHOOK, webhook.probe().await);
        }
        if let Some(webhook) = &self.json_webhook {
            add(JSON_WEBHOOK, webhook.probe().await);
        }
        probes
    }
}

fn is_user_id(id: &str) -> bool {
    id.starts_with(['U', 'W']) && id.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())
}
