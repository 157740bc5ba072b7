//! The few threads that decode and query. Their number bounds the memory that this work takes.

use std::{sync::OnceLock, thread};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// A few at most: past that, decoding waits for reading.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(4)
}

/// Runs `work` once a core.
pub fn on_each_core<T: Send>(work: impl Fn() -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let helpers: Vec<_> = (1..cores()).map(|_| scope.spawn(&work)).collect();
        let own = work();
        helpers
            .into_iter()
            .map(|helper| helper.join().expect("decoding does not panic"))
            .chain([own])
            .collect()
    })
}

/// Always the same threads, since the allocator keeps some freed memory for each thread that has used it.
/// They start with the first job.
#[derive(Default)]
pub struct Workers(OnceLock<Option<ThreadPool>>);

impl Workers {
    /// Blocks until a worker is free and has done the job.
    pub fn run<T: Send>(&self, job: impl FnOnce() -> T + Send) -> T {
        // At least two, so that one long job does not hold up all others.
        let start = || ThreadPoolBuilder::new().num_threads(cores().max(2)).build().ok();
        match self.0.get_or_init(start) {
            Some(pool) => pool.install(job),
            None => job(),
        }
    }
}
