//! Turns a click into a decision. Slack's buttons have no access control, expiry or single use of their own.

use std::{collections::BTreeMap, sync::Arc};

use futures::StreamExt;
use inquest_oncall::{IncidentId, Oncall, ProposalId, SendError};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::{
    blocks::{APPROVE, INVESTIGATE, REJECT},
    bot::Bot,
    mrkdwn::line,
};

const MAX_WAITING: usize = 256;
const AT_ONCE: usize = 8;

enum Button {
    Approve(ProposalId),
    Reject(ProposalId),
    InvestigateAgain(IncidentId),
}

struct Click {
    button: Button,
    user: String,
    /// The workspaces that the click and its user belong to, which differ in a shared channel.
    teams: Vec<String>,
    channel: String,
}

/// Slack wants its answer within three seconds, so a click is queued and answered at once.
#[derive(Clone)]
pub struct Inbox(mpsc::Sender<Click>);

impl Inbox {
    /// False where there is no room, so that Slack shows the person an error. Any other payload is ignored.
    pub fn offer(&self, payload: &Value) -> bool {
        Click::of(payload).is_none_or(|click| self.0.try_send(click).is_ok())
    }
}

pub struct Desk {
    pub bot: Arc<Bot>,
    pub oncall: Oncall,
    /// Slack user id to name.
    pub approvers: BTreeMap<String, String>,
}

impl Desk {
    /// The future decides the clicks that the inbox takes.
    pub fn open(self) -> (Inbox, impl Future<Output = ()> + Send + 'static) {
        let (inbox, mut waiting) = mpsc::channel(MAX_WAITING);
        let work = async move {
            let clicks = futures::stream::poll_fn(|context| waiting.poll_recv(context));
            clicks.for_each_concurrent(AT_ONCE, |click| self.answer(click)).await;
        };
        (Inbox(inbox), work)
    }

    /// A decision shows in the card for all to see. A refusal is told only to the one who clicked.
    async fn answer(&self, click: Click) {
        let Err(reason) = self.decide(&click).await else { return };
        tracing::info!(user = click.user, "a click was refused: {reason}");
        let text = line("Nothing was done: ").text(&reason).ours(".");
        let body =
            json!({ "channel": click.channel, "user": click.user, "text": text.as_str(), "parse": "none" });
        if let Err(failure) = self.bot.api.json("chat.postEphemeral", &body).await {
            tracing::warn!("cannot say why a click was refused: {}", SendError::from(failure));
        }
    }

    async fn decide(&self, click: &Click) -> Result<(), String> {
        let identity = self
            .bot
            .identity()
            .await
            .map_err(|error| format!("your workspace cannot be checked ({error})"))?;
        let is_member = click.teams.iter().all(|team| *team == identity.team_id);
        let name = self.approvers.get(&click.user).filter(|_| is_member);
        let approver =
            || name.ok_or_else(|| format!("you ({}) are not one of Inquest's approvers", click.user));
        let decided = match &click.button {
            Button::Approve(proposal) => self.oncall.approve(proposal, approver()?).await.map(drop),
            Button::Reject(proposal) => self.oncall.reject(proposal, approver()?).await.map(drop),
            // It only reads, so any member may ask.
            Button::InvestigateAgain(id) if is_member => {
                self.oncall.investigate_again(*id, name.unwrap_or(&click.user)).await
            }
            Button::InvestigateAgain(_) => return Err("you are not a member of Inquest's workspace".into()),
        };
        decided.map_err(|refusal| refusal.to_string())
    }
}

impl Click {
    fn of(payload: &Value) -> Option<Self> {
        let text = |pointer| Some(payload.pointer(pointer)?.as_str()?.to_owned());
        let value = text("/actions/0/value")?;
        let button = match (text("/type")?.as_str(), text("/actions/0/action_id")?.as_str()) {
            ("block_actions", APPROVE) => Button::Approve(ProposalId(value)),
            ("block_actions", REJECT) => Button::Reject(ProposalId(value)),
            ("block_actions", INVESTIGATE) => Button::InvestigateAgain(value.parse().ok()?),
            _ => return None,
        };
        Some(Self {
            button,
            user: text("/user/id")?,
            teams: [text("/team/id")?].into_iter().chain(text("/user/team_id")).collect(),
            channel: text("/channel/id").or_else(|| text("/container/channel_id"))?,
        })
    }
}
