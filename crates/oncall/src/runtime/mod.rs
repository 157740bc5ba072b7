//! The edge: the clock, the disk's thread, the tasks that perform jobs, and the handle that others hold.

mod driver;
mod execute;
mod health;
mod heartbeat;
mod notices;
mod writer;

use std::{
    collections::BTreeMap,
    fs::{DirBuilder, File, TryLockError},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use health::{Condition, Health, LISTENER};
use inquest_core::{Alert, CauseKind};
use jiff::Timestamp;
use tokio::sync::{Semaphore, mpsc, watch};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use self::{driver::Driver, health::Vitals, writer::Writer};
use crate::{
    Accepted, AlertGroup, Certainty, Config, ConfigError, Damage, Feedback, FeedbackCount, Filter, Incident,
    IncidentId, Page, Parts, Proposal, ProposalId, Refusal,
    engine::Engine,
    journal::{self, Journal},
};

/// Each holds a connection and perhaps a whole report.
const MAX_READERS: usize = 4;

/// The journal cannot be used just now. Over HTTP this is 503.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error("another Inquest is using {}: stop it, or choose another data directory", .0.display())]
    InUse(PathBuf),
    #[error("cannot open the journal in {}: {reason}", dir.display())]
    Journal { dir: PathBuf, reason: String },
}

/// The running on-call loop. Clones share it.
#[derive(Clone)]
pub struct Oncall(Arc<Shared>);

struct Shared {
    dir: PathBuf,
    config: Config,
    parts: Parts,
    writer: Writer,
    vitals: Arc<Vitals>,
    changes: watch::Receiver<u64>,
    readers: Semaphore,
    tasks: TaskTracker,
    stopping: CancellationToken,
}

impl Oncall {
    /// Opens the journal in `dir`, takes up unfinished work, and runs until [`Oncall::shutdown`].
    /// A full or read-only disk does not stop it: it starts, refuses alerts, and tells people.
    pub fn start(dir: &Path, config: Config, parts: Parts) -> Result<Self, StartError> {
        let channels: Vec<_> = parts.channels.iter().map(|(name, _)| name.clone()).collect();
        config.check(&channels)?;
        for action in config.actions.iter().filter(|action| action.kinds.contains(&CauseKind::Dependency)) {
            tracing::warn!(
                action = action.name,
                "a failing database or provider is reported under its own name, not as a `dependency` of its \
                 caller: list it in the action's `entities`"
            );
        }
        let unopened =
            |error: journal::Error| StartError::Journal { dir: dir.into(), reason: error.to_string() };
        let lock = DirBuilder::new().recursive(true).mode(0o700).create(dir).and_then(|()| File::open(dir));
        let lock = lock.map_err(|error| unopened(error.into()))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StartError::InUse(dir.into()),
            TryLockError::Error(error) => unopened(error.into()),
        })?;

        let vitals = Arc::new(Vitals::new(&config, &channels));
        // Bounded all the same: the engine limits how many jobs are under way.
        let (jobs, started) = mpsc::unbounded_channel();
        let (changed, changes) = watch::channel(0);
        let setup = writer::Setup {
            dir: dir.into(),
            _lock: lock,
            config: config.clone(),
            channels,
            vitals: vitals.clone(),
            jobs,
            changed,
        };
        let shared = Arc::new(Shared {
            dir: dir.into(),
            config,
            parts,
            writer: Writer::start(setup).map_err(unopened)?,
            vitals,
            changes,
            readers: Semaphore::new(MAX_READERS),
            tasks: TaskTracker::new(),
            stopping: CancellationToken::new(),
        });
        shared.tasks.spawn(Driver(shared.clone()).run(started));
        shared.tasks.spawn(heartbeat::run(shared.clone()));
        shared.tasks.spawn(notices::run(shared.clone()));
        Ok(Self(shared))
    }

    /// Waits for a running action to end. Other work is dropped, and taken up at the next start.
    pub async fn shutdown(&self) {
        self.0.writer.stop_starting_jobs();
        self.0.stopping.cancel();
        self.0.tasks.close();
        self.0.tasks.wait().await;
        self.0.writer.stop().await;
    }

    /// `Ok` means that all of them are on disk.
    pub async fn accept(
        &self,
        alerts: Vec<Alert>,
        group: Option<AlertGroup>,
    ) -> Result<Vec<Accepted>, Unavailable> {
        self.0.vitals.writable()?;
        let accept = move |engine: &mut Engine, now| engine.accept_all(&alerts, group.as_ref(), now);
        self.0.writer.commit(accept).await
    }

    pub async fn list(&self, filter: Filter) -> Result<Page, Unavailable> {
        self.read(move |journal| journal.page(&filter)).await
    }

    /// The id of an incident that was merged gives the one that it joined. One that is set aside gives nothing.
    pub async fn get(&self, id: IncidentId) -> Result<Option<Incident>, Unavailable> {
        self.read(move |journal| {
            let record = journal.record(journal.current_id(id)?)?;
            record.map(|record| journal.incident(&record, u32::MAX)).transpose()
        })
        .await
    }

    /// `by` names a person whom the caller has authenticated as an approver.
    pub async fn approve(&self, id: &ProposalId, by: &str) -> Result<Proposal, Refusal> {
        self.decide(id, true, by).await
    }

    pub async fn reject(&self, id: &ProposalId, by: &str) -> Result<Proposal, Refusal> {
        self.decide(id, false, by).await
    }

    async fn decide(&self, id: &ProposalId, approve: bool, by: &str) -> Result<Proposal, Refusal> {
        if self.0.stopping.is_cancelled() {
            return Err(Unavailable("Inquest is stopping".into()).into());
        }
        let (id, by) = (id.clone(), by.to_owned());
        self.0.writer.commit(move |engine, now| engine.decide(&id, approve, &by, now)).await?
    }

    /// Whether the proposal's action, as it is declared now, lets this approver decide.
    pub fn may_decide(&self, proposal: &Proposal, name: &str) -> bool {
        let action = self.0.config.actions.iter().find(|action| action.name == proposal.action);
        action.is_some_and(|action| action.may_be_decided_by(name))
    }

    /// Investigates by hand. `question` has been redacted, and says what to look at and when.
    pub async fn ask(&self, question: Alert, by: &str) -> Result<IncidentId, Unavailable> {
        let by = by.to_owned();
        self.0.writer.commit(move |engine, now| engine.ask(&question, &by, now)).await
    }

    pub async fn feedback(&self, id: IncidentId, right: bool, note: &str, by: &str) -> Result<(), Refusal> {
        if note.len() > Refusal::MAX_NOTE {
            return Err(Refusal::TooLong);
        }
        let (note, by) = ((self.0.parts.redact)(note), by.to_owned());
        let record = move |engine: &mut Engine, at| {
            engine.feedback(id, Feedback { right, note: note.clone(), by: by.clone(), at })
        };
        self.0.writer.commit(record).await?
    }

    /// Queues another look, firing or not. `by` names who asked, for the ledger.
    pub async fn investigate_again(&self, id: IncidentId, by: &str) -> Result<(), Refusal> {
        let by = by.to_owned();
        self.0.writer.commit(move |engine, now| engine.request_look(id, &by, now)).await?
    }

    /// A telemetry source answers again, so firing incidents that lacked one are looked at again.
    pub async fn source_returned(&self) -> Result<(), Unavailable> {
        self.0.writer.commit(Engine::source_returned).await
    }

    /// Why this incident was set aside, if it was.
    pub fn damage(&self, id: IncidentId) -> Option<Damage> {
        self.0.vitals.set_aside().into_iter().map(|aside| aside.damage).find(|damage| damage.incident == id)
    }

    pub async fn feedback_count(&self) -> Result<FeedbackCount, Unavailable> {
        self.read(Journal::feedback_count).await
    }

    pub async fn feedback_by_certainty(&self) -> Result<BTreeMap<Certainty, FeedbackCount>, Unavailable> {
        self.read(Journal::feedback_by_certainty).await
    }

    /// A number that grows whenever some incident changes.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.0.changes.clone()
    }

    pub fn health(&self) -> Health {
        self.0.vitals.health(Timestamp::now())
    }

    /// Adds a dependency that others watch, such as a telemetry source, to health and the heartbeat.
    pub fn observe(&self, name: &str, condition: Condition) {
        self.0.vitals.set(name, condition);
    }

    /// A damaged incident that is in the way is set aside, and `read` runs again.
    async fn read<T: Send + 'static>(
        &self,
        read: impl Fn(&Journal) -> journal::Result<T> + Send + Sync + 'static,
    ) -> Result<T, Unavailable> {
        let unreadable =
            |error: &dyn std::error::Error| Unavailable(format!("cannot read the journal: {error}"));
        let (read, mut set_aside) = (Arc::new(read), Vec::new());
        let _turn = self.0.readers.acquire().await;
        loop {
            let (dir, read) = (self.0.dir.clone(), read.clone());
            let outcome = tokio::task::spawn_blocking(move || {
                let journal = Journal::snapshot(&dir)?;
                match read(&journal) {
                    Err(journal::Error::Damaged { incident, reason }) => {
                        Ok(Err(journal.describe(incident, reason)))
                    }
                    outcome => outcome.map(Ok),
                }
            });
            match outcome.await.map_err(|error| unreadable(&error))?.map_err(|error| unreadable(&error))? {
                Ok(value) => return Ok(value),
                Err(damage) if set_aside.contains(&damage.incident) => {
                    return Err(Unavailable(damage.to_string()));
                }
                Err(damage) => {
                    set_aside.push(damage.incident);
                    self.0.writer.commit(move |engine, now| engine.set_aside(&damage, now)).await?;
                }
            }
        }
    }
}
