//! The investigator, as the on-call loop sees it, on threads of its own.
//!
//! A sweep computes for long stretches. On the listener's threads it would hold up webhooks, and the
//! allocator would keep a sweep's worth of memory for each of the many threads that it passed through.

use std::{io, num::NonZero, panic, sync::Arc, thread};

use inquest_auditor::Audited;
use inquest_core::{Recovery, Report, Subject};
use inquest_investigator::Investigator;
use inquest_oncall::{BoxFuture, Investigate};
use inquest_store::Store;
use jiff::Timestamp;
use rustix::process::{getpriority_process, setpriority_process};
use tokio::{
    runtime::{Builder, Handle, Runtime},
    sync::SetOnce,
};
use tokio_util::task::AbortOnDropHandle;

/// Intake goes first, but an investigation still gets a third of a share on a busy machine.
const NICER: i32 = 5;

/// Stops its threads when dropped.
pub struct Threads(Option<Runtime>);

pub struct Responder {
    pub investigator: Investigator,
    /// Work waits until it is open, or its queries would time out.
    pub store: Arc<SetOnce<Store>>,
    pub threads: Handle,
}

impl Threads {
    pub fn start() -> io::Result<(Self, Handle)> {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let niceness = getpriority_process(None)? + NICER;
        let runtime = Builder::new_multi_thread()
            .enable_all()
            .thread_name("investigation")
            .thread_stack_size(crate::STACK_BYTES)
            .worker_threads(cores.div_ceil(2))
            .max_blocking_threads(cores)
            .on_thread_start(move || {
                // Only Linux gives each thread a priority of its own. A refusal costs nothing but latency.
                if cfg!(target_os = "linux") {
                    setpriority_process(None, niceness).ok();
                }
            })
            .build()?;
        let handle = runtime.handle().clone();
        Ok((Self(Some(runtime)), handle))
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // A runtime's own drop would block, which async code may not.
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

impl Responder {
    fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> BoxFuture<'_, T> {
        Box::pin(async {
            self.store.wait().await;
            let task = AbortOnDropHandle::new(self.threads.spawn(work));
            task.await.unwrap_or_else(|error| panic::resume_unwind(Box::new(error)))
        })
    }
}

impl Investigate for Responder {
    fn investigate(
        &self,
        subject: Subject,
        now: Timestamp,
        publish: Box<dyn FnMut(Audited) + Send>,
    ) -> BoxFuture<'_, Audited> {
        let investigator = self.investigator.clone();
        self.run(async move { investigator.run(subject, now, publish).await })
    }

    fn recovery<'a>(
        &'a self,
        report: &'a Report,
        since: Timestamp,
        now: Timestamp,
    ) -> BoxFuture<'a, Recovery> {
        let (investigator, report) = (self.investigator.clone(), report.clone());
        self.run(async move { investigator.recovery(&report, since, now).await })
    }

    fn recount<'a>(&'a self, report: &'a Report, until: Timestamp) -> BoxFuture<'a, Option<Audited>> {
        let (investigator, report) = (self.investigator.clone(), report.clone());
        self.run(async move { investigator.recount(&report, until).await })
    }
}
