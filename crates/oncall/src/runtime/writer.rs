//! The one thread that writes the journal. Requests that arrive during a commit share the next one.

use std::{
    fs::File,
    panic::{AssertUnwindSafe, catch_unwind},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{Receiver, RecvTimeoutError, SyncSender, TrySendError, sync_channel},
    },
    time::{Duration, Instant},
};

use jiff::Timestamp;
use tokio::sync::{mpsc, oneshot, watch};

use super::{
    Condition, Unavailable,
    health::{JOURNAL, SCHEDULER, Vitals},
};
use crate::{
    Config,
    engine::{Engine, Job},
    journal::{self, Journal, Result},
};

/// More than this many requests waiting is overload.
const MAX_WAITING: usize = 2048;
const MAX_BATCH: usize = 256;
/// How late a timer can be.
const TICK: Duration = Duration::from_millis(100);
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// Alerts are refused with this much free, or a twentieth of a small disk, so that work under way can finish.
const RESERVE: u64 = 32 << 20;
/// After a failure, the disk must take more than an alert needs, or health would flap.
const HEALING_PROBE: u32 = 256 << 10;

/// A request of any type of answer.
trait Request: Send {
    /// Runs inside the transaction, and again if that is rolled back.
    fn run(&mut self, engine: &mut Engine, now: Timestamp) -> Result<()>;
    /// `Ok` once the last run is on disk.
    fn answer(self: Box<Self>, outcome: Result<(), Unavailable>);
}

struct Pending<T, Work> {
    work: Work,
    value: Option<T>,
    reply: oneshot::Sender<Result<T, Unavailable>>,
}

type Queued = Box<dyn Request>;

impl<T: Send, Work: Fn(&mut Engine, Timestamp) -> Result<T> + Send> Request for Pending<T, Work> {
    fn run(&mut self, engine: &mut Engine, now: Timestamp) -> Result<()> {
        self.value = Some((self.work)(engine, now)?);
        Ok(())
    }

    fn answer(self: Box<Self>, outcome: Result<(), Unavailable>) {
        let Self { value, reply, .. } = *self;
        drop(reply.send(outcome.map(|()| value.expect("what was committed has run"))));
    }
}

pub(super) struct Setup {
    pub dir: PathBuf,
    /// Held for as long as the thread may write.
    pub _lock: File,
    pub config: Config,
    pub channels: Vec<String>,
    pub vitals: Arc<Vitals>,
    pub jobs: mpsc::UnboundedSender<Job>,
    pub changed: watch::Sender<u64>,
}

pub(super) struct Writer {
    requests: SyncSender<Queued>,
    flags: Arc<Flags>,
    /// Closed when the thread has let go of the journal.
    alive: watch::Receiver<u64>,
}

#[derive(Default)]
struct Flags {
    draining: AtomicBool,
    stopped: AtomicBool,
}

struct Thread {
    /// Absent until the disk has let us open the journal.
    engine: Option<Engine>,
    /// Why the last write failed, until a probe shows that the disk has healed.
    failure: Option<String>,
    checked: Instant,
    /// Whether SQLite's log may still hold something that retention has deleted.
    must_erase: bool,
    flags: Arc<Flags>,
    setup: Setup,
}

impl Writer {
    pub fn start(setup: Setup) -> Result<Self> {
        let (requests, inbox) = sync_channel(MAX_WAITING);
        let (alive, flags) = (setup.changed.subscribe(), Arc::<Flags>::default());
        let mut thread = Thread {
            engine: None,
            failure: None,
            checked: Instant::now(),
            must_erase: true,
            flags: flags.clone(),
            setup,
        };
        match thread.engine() {
            Err(error) if !error.is_disk() => return Err(error),
            _ => thread.check(),
        }
        std::thread::Builder::new().name("journal".into()).spawn(move || thread.run(&inbox))?;
        Ok(Self { requests, flags, alive })
    }

    /// `Ok` means that `work` is on disk. It may be run more than once, but is committed once at most.
    pub async fn commit<T: Send + 'static>(
        &self,
        work: impl Fn(&mut Engine, Timestamp) -> Result<T> + Send + 'static,
    ) -> Result<T, Unavailable> {
        let (reply, replied) = oneshot::channel();
        if let Err(TrySendError::Full(_)) =
            self.requests.try_send(Box::new(Pending { work, value: None, reply }))
        {
            return Err(Unavailable("too many requests are waiting for the journal".into()));
        }
        replied.await.unwrap_or_else(|_| Err(Unavailable("the journal is closed".into())))
    }

    pub fn stop_starting_jobs(&self) {
        self.flags.draining.store(true, Ordering::Relaxed);
    }

    pub async fn stop(&self) {
        self.flags.stopped.store(true, Ordering::Relaxed);
        // Wakes the thread.
        self.commit(|_, _| Ok(())).await.ok();
        let mut alive = self.alive.clone();
        while alive.changed().await.is_ok() {}
    }
}

impl Thread {
    fn run(mut self, inbox: &Receiver<Queued>) {
        while !self.flags.stopped.load(Ordering::Relaxed) {
            let batch = match inbox.recv_timeout(TICK) {
                Ok(first) => [first].into_iter().chain(inbox.try_iter().take(MAX_BATCH)).collect(),
                Err(RecvTimeoutError::Timeout) => Vec::new(),
                Err(RecvTimeoutError::Disconnected) => break,
            };
            self.commit(batch);
            if self.checked.elapsed() >= CHECK_EVERY {
                self.check();
            }
        }
    }

    fn engine(&mut self) -> Result<&mut Engine> {
        let engine = match self.engine.take() {
            Some(engine) => engine,
            None => {
                let Setup { dir, config, channels, .. } = &self.setup;
                let mut engine = Engine::new(Journal::open(dir)?, config.clone(), channels.clone());
                let now = Timestamp::now();
                engine.transact(now, |engine| engine.resume(now))?;
                engine
            }
        };
        Ok(self.engine.insert(engine))
    }

    fn commit(&mut self, mut batch: Vec<Queued>) {
        let mut run_batch =
            |engine: &mut Engine, now| batch.iter_mut().try_for_each(|request| request.run(engine, now));
        let outcome = if self.flags.draining.load(Ordering::Relaxed) {
            self.transact(run_batch)
        } else {
            self.transact_and_advance(&mut run_batch)
        };
        let outcome = outcome.map_err(|error| self.fail(&error));
        batch.into_iter().for_each(|request| request.answer(outcome.clone()));
    }

    /// Due work shares the requests' transaction, which spares a write. If it fails, they go on without it.
    fn transact_and_advance(
        &mut self,
        mut work: impl FnMut(&mut Engine, Timestamp) -> Result<()>,
    ) -> Result<()> {
        let condition =
            match self.transact(|engine, now| work(engine, now).and_then(|()| engine.advance(now))) {
                Ok(()) => Condition::Working,
                Err(error) if error.is_disk() => return Err(error),
                Err(error) => {
                    self.transact(work)?;
                    Condition::Unable(format!("no investigation or message can be started: {error}"))
                }
            };
        self.setup.vitals.set(SCHEDULER, condition);
        Ok(())
    }

    fn transact(&mut self, mut work: impl FnMut(&mut Engine, Timestamp) -> Result<()>) -> Result<()> {
        let now = Timestamp::now();
        // A bug must show as a journal that cannot be written, and not as a thread that silently died.
        let guarded = |engine: &mut Engine| {
            let outcome = catch_unwind(AssertUnwindSafe(|| work(engine, now)));
            outcome.unwrap_or_else(|_| Err(std::io::Error::other("internal error: see the log").into()))
        };
        let committed = self.engine()?.transact(now, guarded)?;
        // The driver is gone only when we are stopping, and the next start takes the jobs up.
        committed.jobs.into_iter().for_each(|job| drop(self.setup.jobs.send(job)));
        self.must_erase |= committed.deleted;
        committed.set_aside.iter().for_each(|damage| tracing::error!("{damage}; it is set aside"));
        if !committed.set_aside.is_empty() {
            // The next check tries again, and a failure here must not disown the commit.
            self.publish_backlog().ok();
        }
        if committed.changed {
            self.setup.changed.send_modify(|count| *count += 1);
        }
        Ok(())
    }

    fn fail(&mut self, error: &journal::Error) -> Unavailable {
        let reason = format!("the journal cannot be written: {error}");
        self.setup.vitals.set(JOURNAL, Condition::Unable(reason.clone()));
        self.failure = Some(reason.clone());
        Unavailable(reason)
    }

    /// Finds out whether alerts can be stored before one has to.
    fn check(&mut self) {
        self.checked = Instant::now();
        let probed = match self.failure {
            Some(_) => self.transact(|engine, _| engine.journal.probe(HEALING_PROBE)),
            None => Ok(()),
        };
        match probed.and_then(|()| self.publish_backlog()) {
            Ok(()) => {
                self.failure = None;
                self.setup.vitals.set(JOURNAL, self.disk());
            }
            Err(error) => drop(self.fail(&error)),
        }
        // All is safe in the log meanwhile, and a disk that fails here shows at the next write.
        self.checkpoint().ok();
    }

    fn publish_backlog(&mut self) -> Result<()> {
        let journal = &self.engine()?.journal;
        let (backlog, set_aside) = (journal.backlog()?, journal.all_set_aside()?);
        self.setup.vitals.set_backlog(backlog, set_aside, Timestamp::now());
        Ok(())
    }

    /// Keeps the journal's own file about a second behind, for those who copy it alone.
    fn checkpoint(&mut self) -> Result<()> {
        let Some(Engine { journal, .. }) = &self.engine else { return Ok(()) };
        if !self.must_erase {
            return journal.checkpoint();
        }
        self.must_erase = !journal.erase_log()?;
        Ok(())
    }

    fn disk(&self) -> Condition {
        match rustix::fs::statvfs(journal::path(&self.setup.dir)) {
            Err(error) => Condition::Unable(format!("the journal's file is out of reach: {error}")),
            Ok(disk) if disk.f_flag.contains(rustix::fs::StatVfsMountFlags::RDONLY) => {
                Condition::Unable("the journal's disk is read-only".into())
            }
            Ok(disk) if disk.f_bavail * disk.f_frsize < RESERVE.min(disk.f_blocks * disk.f_frsize / 20) => {
                Condition::Unable("the journal's disk is full".into())
            }
            Ok(_) => Condition::Working,
        }
    }
}
