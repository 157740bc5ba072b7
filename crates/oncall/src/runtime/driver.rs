//! Performs committed jobs, each in its own task and under a deadline, and commits what came of them.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use inquest_core::{Recovery, RecoveryState, Report, Unit, format, wording};
use jiff::Timestamp;
use tokio::sync::mpsc;

use super::{Shared, execute::execute};
use crate::{
    Destination, Message, Run, SendError,
    engine::{Done, Job, Look, deliver},
    state::Attempt,
};

/// A channel's own timeouts must be shorter.
const SEND_TIMEOUT: Duration = Duration::from_secs(60);
const MEASURE_TIMEOUT: Duration = Duration::from_secs(180);
const COMMIT_RETRY: Duration = Duration::from_secs(1);
/// Lets a message that is on its way be recorded at shutdown, instead of being looked for at the next start.
const SEND_GRACE: Duration = Duration::from_secs(2);
const MAX_OUTPUT_CHARS: usize = 1000;

#[derive(Clone)]
pub(super) struct Driver(pub Arc<Shared>);

impl Driver {
    pub async fn run(self, mut jobs: mpsc::UnboundedReceiver<Job>) {
        loop {
            tokio::select! {
                biased;
                Some(job) = jobs.recv() => drop(self.0.tasks.spawn(self.clone().perform(job))),
                () = self.0.stopping.cancelled() => return,
            }
        }
    }

    async fn perform(self, job: Job) {
        let Shared { stopping, parts, .. } = &*self.0;
        let done = match job {
            Job::Look(look) => stopping.run_until_cancelled(self.look(&look)).await.flatten(),
            Job::Act { incident, command, timeout } => {
                let (end, output) = execute(&command, timeout.unsigned_abs()).await;
                // Redacted first, since a secret that is cut in two is no longer recognised.
                let detail = format::clip(&(parts.redact)(&output), MAX_OUTPUT_CHARS);
                Some(Done::Ran { incident, run: Run { end, detail, at: Timestamp::now() } })
            }
            Job::Measure { incident, report, since } => {
                let recovery = stopping.run_until_cancelled(self.measure(&report, since)).await;
                recovery.map(|recovery| Done::Measured { incident, recovery })
            }
            Job::Recount(recount, report) => {
                let count = guarded(MEASURE_TIMEOUT, async {
                    parts.investigator.recount(&report, recount.until).await
                });
                let counted = stopping.run_until_cancelled(count).await;
                counted.map(|report| Done::Recounted { recount, report: report.ok().flatten().map(Arc::new) })
            }
            Job::Deliver(letter) => tokio::select! {
                biased;
                attempt = self.0.deliver(&letter.to, &letter.message, letter.uncertain) => {
                    Some(letter.done(attempt))
                }
                () = stopping.cancelled().then(|()| tokio::time::sleep(SEND_GRACE)) => None,
            },
        };
        if let Some(done) = done {
            self.record(done).await;
        }
    }

    /// `None` where an early report showed that the incident is part of another.
    async fn look(&self, look: &Look) -> Option<Done> {
        let (publish, mut early) = mpsc::unbounded_channel();
        let publish = Box::new(move |report| drop(publish.send(report)));
        let investigation = guarded(self.0.config.look_timeout.unsigned_abs(), async {
            self.0.parts.investigator.investigate(look.subject.clone(), Timestamp::now(), publish).await
        });
        tokio::pin!(investigation);
        let outcome = loop {
            tokio::select! {
                biased;
                Some(report) = early.recv() => {
                    if !self.record(look.reported(report, false)).await {
                        return None;
                    }
                }
                outcome = &mut investigation => break outcome,
            }
        };
        Some(match (outcome, early.try_recv()) {
            (Ok(report), _) | (Err(_), Ok(report)) => look.reported(report, true),
            (Err(reason), Err(_)) => look.failed(&reason, Timestamp::now()),
        })
    }

    async fn measure(&self, report: &Report, since: Timestamp) -> Recovery {
        let measurement = async { self.0.parts.investigator.recovery(report, since, Timestamp::now()).await };
        guarded(MEASURE_TIMEOUT, measurement).await.unwrap_or_else(|reason| Recovery {
            state: RecoveryState::Unknown,
            title: "the symptom".into(),
            unit: Unit::Plain,
            before: None,
            after: None,
            points: Vec::new(),
            reason: format!("the measurement failed: {reason}"),
        })
    }

    /// Holds on to a result for as long as the disk refuses it. Returns whether the job is still wanted.
    async fn record(&self, done: Done) -> bool {
        loop {
            let copy = done.clone();
            if let Ok(wanted) =
                self.0.writer.commit(move |engine, now| engine.finish(copy.clone(), now)).await
            {
                if wanted {
                    log(&done);
                }
                return wanted;
            }
            if self.0.stopping.run_until_cancelled(tokio::time::sleep(COMMIT_RETRY)).await.is_none() {
                return false;
            }
        }
    }
}

impl Shared {
    /// One attempt, which also shows in health.
    pub(super) async fn deliver(&self, to: &Destination, message: &Message, uncertain: bool) -> Attempt {
        let Some((_, channel)) = self.parts.channels.iter().find(|(name, _)| *name == to.channel) else {
            let reason = format!("the channel `{}` is no longer set up", to.channel);
            return Attempt::Failed(SendError::Refused(reason));
        };
        let attempt = guarded(SEND_TIMEOUT, deliver(&**channel, message, uncertain, Timestamp::now())).await;
        let attempt = attempt.unwrap_or_else(|reason| Attempt::Failed(SendError::Uncertain(reason)));
        self.vitals.attempted(to, &attempt, Timestamp::now().duration_since(message.since));
        attempt
    }
}

/// Text from outside is quoted, so that it cannot forge a line or drive the terminal.
fn log(done: &Done) {
    match done {
        Done::Reported { incident, report, .. } => {
            tracing::info!("incident {incident}: {}: {:?}", wording::outcome(report.outcome), report.summary);
        }
        Done::Ran { incident, run } => {
            tracing::info!("incident {incident}: the fix ended: {:?}: {:?}", run.end, run.detail);
        }
        Done::Measured { incident, recovery } => {
            tracing::info!(
                "incident {incident}: {}: {:?}",
                wording::recovery(recovery.state),
                recovery.reason
            );
        }
        // Health logs a channel or a source that stops or starts working.
        Done::Delivered { .. } | Done::Recounted { .. } => {}
    }
}

/// Turns a hang or a panic in another crate's code into a reason, so that no job is left without an end.
async fn guarded<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T, String> {
    match tokio::time::timeout(limit, AssertUnwindSafe(work).catch_unwind()).await {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(_)) => Err("an internal error: see the log".into()),
        Err(_) => Err(format!("timed out after {limit:?}")),
    }
}
