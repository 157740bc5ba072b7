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
    health::{JOURNAL, Vitals},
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

/// Runs inside the transaction, and returns what to do once that is on disk.
type Request = Box<dyn FnOnce(&mut Engine, Timestamp) -> Result<Reply> + Send>;
type Reply = Box<dyn FnOnce() + Send>;
/// The sender is dropped once the outcome is recorded, so that a refusal can say why.
type Queued = (Request, oneshot::Sender<()>);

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
    vitals: Arc<Vitals>,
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
    flags: Arc<Flags>,
    setup: Setup,
}

impl Writer {
    pub fn start(setup: Setup) -> Result<Self> {
        let (requests, inbox) = sync_channel(MAX_WAITING);
        let (vitals, alive, flags) =
            (setup.vitals.clone(), setup.changed.subscribe(), Arc::<Flags>::default());
        let mut thread =
            Thread { engine: None, failure: None, checked: Instant::now(), flags: flags.clone(), setup };
        match thread.engine() {
            Err(error) if !error.is_disk() => return Err(error),
            _ => thread.check(),
        }
        std::thread::Builder::new().name("journal".into()).spawn(move || thread.run(&inbox))?;
        Ok(Self { requests, vitals, flags, alive })
    }

    /// `Ok` means that `work` is on disk.
    pub async fn commit<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Engine, Timestamp) -> Result<T> + Send + 'static,
    ) -> Result<T, Unavailable> {
        let (reply, replied) = oneshot::channel();
        let request: Request = Box::new(move |engine, now| {
            let value = work(engine, now)?;
            Ok(Box::new(move || drop(reply.send(value))))
        });
        let (pending, settled) = oneshot::channel();
        if let Err(TrySendError::Full(_)) = self.requests.try_send((request, pending)) {
            return Err(Unavailable("too many requests are waiting for the journal".into()));
        }
        _ = settled.await;
        replied.await.map_err(|_| {
            self.vitals.writable().err().unwrap_or_else(|| Unavailable("the journal did not take it".into()))
        })
    }

    pub fn stop_starting_jobs(&self) {
        self.flags.draining.store(true, Ordering::Relaxed);
    }

    pub async fn stop(&self) {
        self.flags.stopped.store(true, Ordering::Relaxed);
        // Wakes the thread. If the queue is full, it is awake.
        drop(self.requests.try_send((Box::new(|_, _| Ok(Box::new(|| ()))), oneshot::channel().0)));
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
                engine.transact(|engine| engine.resume(Timestamp::now()))?;
                engine
            }
        };
        Ok(self.engine.insert(engine))
    }

    fn commit(&mut self, batch: Vec<Queued>) {
        let (batch, _pending): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
        let advance = !self.flags.draining.load(Ordering::Relaxed);
        let mut replies = Vec::with_capacity(batch.len());
        let work = |engine: &mut Engine| {
            let now = Timestamp::now();
            for request in batch {
                replies.push(request(engine, now)?);
            }
            if advance { engine.advance(now) } else { Ok(()) }
        };
        // A bug must show as a journal that cannot be written, and not as a thread that silently died.
        let guarded = |engine: &mut Engine| {
            let outcome = catch_unwind(AssertUnwindSafe(|| work(engine)));
            outcome.unwrap_or_else(|_| Err(std::io::Error::other("internal error: see the log").into()))
        };
        match self.engine().and_then(|engine| engine.transact(guarded)) {
            Ok(committed) => {
                // The driver is gone only when we are stopping, and the next start takes the jobs up.
                committed.jobs.into_iter().for_each(|job| drop(self.setup.jobs.send(job)));
                replies.into_iter().for_each(|reply| reply());
                if committed.changed {
                    self.setup.changed.send_modify(|count| *count += 1);
                }
            }
            Err(error) => self.fail(&error),
        }
    }

    fn fail(&mut self, error: &journal::Error) {
        let reason = format!("the journal cannot be written: {error}");
        self.setup.vitals.set(JOURNAL, Condition::Unable(reason.clone()));
        self.failure = Some(reason);
    }

    /// Finds out whether alerts can be stored before one has to.
    fn check(&mut self) {
        self.checked = Instant::now();
        let probe = self.failure.is_some();
        let backlog = self.engine().and_then(|engine| {
            if probe {
                engine.transact(|engine| engine.journal.probe(HEALING_PROBE))?;
            }
            engine.journal.backlog()
        });
        match backlog {
            Ok(backlog) => {
                self.failure = None;
                self.setup.vitals.set_backlog(backlog);
                self.setup.vitals.set(JOURNAL, self.disk());
            }
            Err(error) => self.fail(&error),
        }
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
