//! The loop: the model asks, code answers, until it concludes or a limit ends it.

use std::{collections::BTreeSet, sync::Arc};

use futures::future::join_all;
use inquest_auditor::excerpt;
use inquest_core::{Claim, Evidence, Observation, Period, Report};
use inquest_llm::{Allowance, Conversation, Model, ModelError, Reply, ToolCall};
use inquest_sources::Session;
use tokio::time::timeout;

use super::{
    INSTRUCTIONS, MIN_ROOM_TOKENS,
    briefing::briefing,
    conclusion::Conclusion,
    request::Request,
    tools::{self, CONCLUDE},
};
use crate::playbook::Playbook;

/// For all the tables of one call.
const RESULT_BYTES: usize = 1500;
const MAX_CALLS_A_TURN: usize = 6;
/// Turns in a row that bring nothing new.
const MAX_STALLS: u32 = 3;
/// What is left is for the conclusion, its audit and the repair.
const SHARE_FOR_QUERIES: f64 = 0.5;

pub enum Stop {
    Failed(ModelError),
    Unhelpful(&'static str),
}

pub struct Dialogue<'a> {
    model: &'a Model,
    allowance: &'a Allowance,
    session: &'a Session,
    conversation: Conversation,
    queries: Vec<String>,
    extras: Vec<String>,
    answered: Vec<(Request, Vec<Arc<Evidence>>)>,
    /// Gaps for the report.
    pub notes: Vec<String>,
}

impl<'a> Dialogue<'a> {
    pub async fn open(
        model: &'a Model,
        allowance: &'a Allowance,
        session: &'a Session,
        swept: &Report,
        playbooks: &[&Playbook],
    ) -> Self {
        let mut offered = tools::vocabulary();
        offered.extend(session.cluster().await.map(|_| super::objects::tool()));
        let queries: Vec<_> = offered.iter().map(|tool| tool.name.clone()).collect();
        let (mut extras, mut notes) = (Vec::new(), Vec::new());
        let mut spare = (model.room() - MIN_ROOM_TOKENS) / 2;
        for tool in timeout(allowance.time_left(), session.extra_tools()).await.unwrap_or_default() {
            let tool = tools::extra(tool);
            match spare.checked_sub(tool.tokens()).filter(|_| !queries.contains(&tool.name)) {
                Some(left) => {
                    spare = left;
                    extras.push(tool.name.clone());
                    offered.push(tool);
                }
                None => notes.push(format!(
                    "the tool {} was left out: its name is taken, or it does not fit the context",
                    tool.name
                )),
            }
        }
        let split = session.window().range(Period::After).start;
        let opening = session.redactor().text(&briefing(swept, split, playbooks));
        let conversation = Conversation::new(INSTRUCTIONS, offered, opening);
        Self { model, allowance, session, conversation, queries, extras, answered: Vec::new(), notes }
    }

    pub async fn investigate(&mut self) -> Result<Conclusion, Stop> {
        let (mut stalls, mut may_retry, mut is_last) = (0, true, false);
        // The one retry of an unusable answer takes no turn, so that the last answer gets it too.
        let mut turn = 1;
        while turn <= self.allowance.turns() {
            if !is_last
                && (turn == self.allowance.turns()
                    || stalls + 1 == MAX_STALLS
                    || self.allowance.share_spent() > SHARE_FOR_QUERIES)
            {
                is_last = true;
                self.conversation.say("Ask nothing more. Call conclude now, with what you have.");
            }
            let reply = self.ask("investigate").await?;
            let unusable = match conclusion(&reply) {
                Some(Ok(conclusion)) => {
                    self.acknowledge(reply, "Sent to the audit.");
                    return Ok(conclusion);
                }
                Some(Err(fault)) => {
                    let fault = if reply.is_cut { "it was too long, and was cut".into() } else { fault };
                    self.acknowledge(reply, &format!("Error: {fault}. Call conclude again."));
                    "its conclusion was not usable"
                }
                None if reply.calls.is_empty() => {
                    let why = if reply.is_cut {
                        "its reply was cut at `max_output_tokens`"
                    } else {
                        "it answered in prose and did not call tools"
                    };
                    self.acknowledge(reply, "");
                    self.conversation.say("Text is not read. Call a tool, or conclude.");
                    why
                }
                None if stalls + 1 == MAX_STALLS => {
                    return Err(Stop::Unhelpful("it made no progress, and was stopped"));
                }
                None if is_last => break,
                None => {
                    stalls = if self.answer(reply).await { 0 } else { stalls + 1 };
                    turn += 1;
                    continue;
                }
            };
            if !std::mem::take(&mut may_retry) {
                return Err(Stop::Unhelpful(unusable));
            }
        }
        Err(Stop::Unhelpful("it reached its limit of turns, tokens or time without a conclusion"))
    }

    /// The one round in which the model may mend or withdraw what the audit refused.
    pub async fn repair(&mut self, rejected: &[Claim]) -> Result<Conclusion, Stop> {
        let list: String =
            rejected.iter().map(|claim| format!("- {}\n  Why: {}\n", claim.text, claim.reason)).collect();
        self.conversation.say(format!(
            "The audit refused:\n{list}Call conclude once more, with every claim that you still make."
        ));
        let reply = self.ask("repair").await?;
        conclusion(&reply)
            .and_then(Result::ok)
            .ok_or(Stop::Unhelpful("it did not mend the claims that the audit refused"))
    }

    async fn ask(&mut self, purpose: &'static str) -> Result<Reply, Stop> {
        self.model.ask(&mut self.conversation, purpose, self.allowance).await.map_err(Stop::Failed)
    }

    /// Every call needs a result, even one that is not run.
    fn acknowledge(&mut self, reply: Reply, answer: &str) {
        let result = |call: &ToolCall| if call.name == CONCLUDE { answer } else { "Not run." }.to_owned();
        let results = reply.calls.iter().map(result).collect();
        self.conversation.record(reply, results);
    }

    /// Runs a turn's calls together, and says whether any brought something new.
    async fn answer(&mut self, reply: Reply) -> bool {
        let requests: Vec<_> =
            reply.calls.iter().enumerate().map(|(index, call)| self.admit(index, call)).collect();
        let mut fresh = Vec::new();
        for request in requests.iter().flatten() {
            if !fresh.contains(&request) && !self.answered.iter().any(|(known, _)| known == request) {
                fresh.push(request);
            }
        }
        let running = join_all(fresh.iter().map(|request| request.run(self.session)));
        let answers = timeout(self.allowance.time_left(), running).await.unwrap_or_default();
        self.allowance.asked_for(answers.iter().flatten().map(|evidence| evidence.id).collect());
        let is_progress = answers
            .iter()
            .flatten()
            .any(|evidence| !matches!(evidence.observation, Observation::Failed { .. }));
        self.answered.extend(fresh.into_iter().cloned().zip(answers));

        let results = requests.iter().map(|request| {
            let request = request.as_ref().map_err(String::as_str)?;
            let (_, tables) =
                self.answered.iter().find(|(known, _)| known == request).ok_or("time ran out")?;
            Ok(tables
                .iter()
                .map(|table| excerpt(table, &BTreeSet::new(), RESULT_BYTES / tables.len()))
                .collect())
        });
        let results =
            results.map(|result| result.unwrap_or_else(|fault: &str| format!("Error: {fault}."))).collect();
        self.conversation.record(reply, results);
        is_progress
    }

    fn admit(&mut self, index: usize, call: &ToolCall) -> Result<Request, String> {
        if index >= MAX_CALLS_A_TURN {
            Err(format!("not run: make {MAX_CALLS_A_TURN} calls a turn at most"))
        } else if self.queries.contains(&call.name) {
            Request::parse(call, self.session)
        } else if self.extras.contains(&call.name) {
            Request::extra(call)
        } else {
            self.notes.push("it called a tool that it was not given, and was refused".into());
            Err("refused: there is no such tool, and nothing can be changed from here".into())
        }
    }
}

fn conclusion(reply: &Reply) -> Option<Result<Conclusion, String>> {
    reply.calls.iter().find(|call| call.name == CONCLUDE).map(Conclusion::parse)
}
