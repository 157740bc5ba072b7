//! The model's part: it starts from the sweep's report, asks its own questions, and is audited.

mod blame;
mod briefing;
mod conclusion;
mod dialogue;
mod digest;
mod objects;
mod probe;
mod request;
mod tools;

use std::time::Instant;

use inquest_auditor::{Audited, Reviewer};
use inquest_core::{Author, Evidence, Failure, Observation, Report, Usage, Verdict};
use inquest_llm::{Budget, ConfigError, Model};
use inquest_sources::Session;

use self::dialogue::{Dialogue, Stop};
use crate::{count_usage, playbook::Playbook, sweep};

const INSTRUCTIONS: &str = include_str!("instructions.md");
/// The instructions, the tools, the longest briefing and a few results.
const MIN_ROOM_TOKENS: u64 = 4500;

pub struct Agent {
    model: Model,
    /// Absent where the investigator's model also audits.
    auditor: Option<Model>,
    budget: Budget,
}

impl Agent {
    pub fn new(model: Model, auditor: Option<Model>, budget: Budget) -> Result<Self, ConfigError> {
        if model.room() < MIN_ROOM_TOKENS {
            let room = model.room();
            return Err(ConfigError(format!(
                "`context_tokens` leaves {room} tokens beside the reply, and an investigation needs {MIN_ROOM_TOKENS}"
            )));
        }
        Ok(Self { model, auditor, budget })
    }

    /// Whatever goes wrong, `swept` comes back whole. With it comes whether the models could be reached.
    pub async fn follow_up(
        &self,
        session: &Session,
        swept: Report,
        playbooks: &[&Playbook],
        started: Instant,
    ) -> (Audited, Result<(), String>) {
        let allowance = self.budget.open();
        let redact = |text: &str| session.redactor().text(text);
        let mut reviewer = Reviewer::new(self.auditor.as_ref().unwrap_or(&self.model), &allowance, &redact);
        let mut dialogue = Dialogue::open(&self.model, &allowance, session, &swept, playbooks).await;

        let mut report = swept.clone();
        let mut ending = dialogue.investigate().await;
        if let Ok(conclusion) = &ending {
            let first = reviewer.audit(conclusion.draft(&swept, &[], session)).await.into_report();
            let mut rejected = first.claims.clone();
            rejected.retain(|claim| claim.author == Author::Model && claim.verdict != Verdict::Supported);
            let mut last = (conclusion.clone(), first);
            if !rejected.is_empty() && reviewer.failure.is_none() {
                ending = dialogue.repair(&rejected).await;
                if let Ok(repaired) = &ending {
                    let second = reviewer.audit(repaired.draft(&swept, &rejected, session)).await;
                    last = (repaired.clone(), second.into_report());
                }
            }
            report = last.0.weigh(last.1, session);
        }

        let mut notes = dialogue.notes;
        notes.dedup();
        notes.extend(failed_queries(session, &swept));
        let mut health = reviewer.failure.clone().map_or(Ok(()), Err);
        notes.extend(
            reviewer.failure.iter().map(|failure| format!("its claims could not be audited: {failure}")),
        );
        match ending {
            Ok(_) => {}
            Err(Stop::Unhelpful(reason)) => notes.push(reason.into()),
            Err(Stop::Failed(error)) => {
                health = Err(redact(&error.to_string()));
                notes.push(error.to_string());
            }
        }
        report.gaps.extend(notes.iter().map(|note| format!("model: {}", redact(note))));
        sweep::attach_evidence(&mut report, session);
        count_usage(&mut report, session, started);
        let (used, counted) = (allowance.usage(), report.usage);
        report.usage = Usage {
            model: Some(self.model.name().to_owned()),
            timeouts: counted.timeouts + used.timeouts,
            queries: counted.queries,
            elapsed_ms: counted.elapsed_ms,
            ..used
        };
        // Every claim has been judged by now, so this asks no model.
        (reviewer.audit(report).await, health)
    }
}

/// Those since the sweep. A bad query is no gap: the model was told, and could correct it.
fn failed_queries(session: &Session, swept: &Report) -> Vec<String> {
    let note = |evidence: &Evidence| match &evidence.observation {
        Observation::Failed { failure, reason }
            if *failure != Failure::BadQuery && swept.evidence(evidence.id).is_none() =>
        {
            Some(format!("its query {} failed: {reason}", evidence.id))
        }
        _ => None,
    };
    session.evidence().iter().filter_map(|evidence| note(evidence)).collect()
}
