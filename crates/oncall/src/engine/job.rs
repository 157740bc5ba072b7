//! Work that reaches outside, and what comes back from it.

use std::sync::Arc;

use inquest_auditor::{Audited, audit};
use inquest_core::{Outcome, Period, REPORT_FORMAT, Recovery, Report, Subject, Window};
use jiff::{SignedDuration, Timestamp};

use crate::{
    Body, Channel, Destination, IncidentId, Message, Published, Run, action::Command, state::Attempt,
};

/// How long a message waits to be looked for, before we would rather repeat it.
const LOOK_FOR: SignedDuration = SignedDuration::from_mins(2);

#[derive(Debug)]
pub(crate) enum Job {
    Look(Look),
    Act { incident: IncidentId, command: Command, timeout: SignedDuration },
    Measure { incident: IncidentId, report: Box<Published>, since: Timestamp },
    Recount(Recount, Box<Published>),
    Deliver(Letter),
}

#[derive(Debug, Clone)]
pub(crate) enum Done {
    Reported {
        incident: IncidentId,
        number: u32,
        report: Arc<Audited>,
        last: bool,
    },
    Ran {
        incident: IncidentId,
        run: Run,
    },
    Measured {
        incident: IncidentId,
        recovery: Recovery,
    },
    /// With no report where nothing could be measured.
    Recounted {
        recount: Recount,
        report: Option<Arc<Audited>>,
    },
    Delivered {
        incident: IncidentId,
        item: usize,
        attempt: Attempt,
    },
}

#[derive(Debug)]
pub(crate) struct Look {
    pub incident: IncidentId,
    pub number: u32,
    pub subject: Subject,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Recount {
    pub incident: IncidentId,
    /// Of the report that is counted.
    pub revision: u32,
    pub until: Timestamp,
}

#[derive(Debug)]
pub(crate) struct Letter {
    pub incident: IncidentId,
    pub item: usize,
    pub to: Destination,
    pub message: Message,
    /// An earlier attempt may have landed.
    pub uncertain: bool,
}

impl Look {
    pub fn reported(&self, report: Audited, last: bool) -> Done {
        Done::Reported { incident: self.incident, number: self.number, report: Arc::new(report), last }
    }

    /// A look that broke down still gets an answer: that we cannot see.
    pub fn failed(&self, reason: &str, now: Timestamp) -> Done {
        let report = Report {
            format: REPORT_FORMAT,
            outcome: Outcome::CannotMeasure,
            summary: "The investigation did not finish, so nothing is known about the cause.".into(),
            window: Window::around(self.subject.at, self.subject.lookback, now).range(Period::Window),
            subject: self.subject.clone(),
            gaps: vec![format!("investigation: {reason}")],
            ..Report::default()
        };
        self.reported(audit(report), true)
    }
}

impl Letter {
    pub fn done(&self, attempt: Attempt) -> Done {
        Done::Delivered { incident: self.incident, item: self.item, attempt }
    }
}

/// Sends a message, unless an earlier attempt whose end is `uncertain` turns out to have landed.
pub(crate) async fn deliver(
    channel: &dyn Channel,
    message: &Message,
    uncertain: bool,
    now: Timestamp,
) -> Attempt {
    // An update changes nothing by being repeated.
    let is_update = matches!(message.body, Body::Card { replaces: Some(_), .. });
    if uncertain && !is_update {
        match channel.find(message).await {
            Ok(Some(sent)) => return Attempt::Found(sent),
            Err(error) if error.may_pass() && now < message.since + LOOK_FOR => {
                return Attempt::Failed(error);
            }
            // Not being able to look is no reason for silence.
            Ok(None) | Err(_) => {}
        }
    }
    channel.send(message).await.map_or_else(Attempt::Failed, Attempt::Sent)
}
