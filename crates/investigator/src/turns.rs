//! Sweeps take turns, since each holds its samples in memory and more of them than cores gain nothing.

use std::{num::NonZero, pin::pin, thread, time::Duration};

use tokio::{sync::Semaphore, time::timeout};

/// A sweep that takes longer than this over a backend elsewhere is mostly waiting for it.
const REMOTE_TURN: Duration = Duration::from_millis(500);

pub struct Turns {
    turns: Semaphore,
    /// How long a sweep keeps the next one waiting. With the embedded store alone, all of its time is computing.
    longest: Option<Duration>,
}

impl Turns {
    pub fn new(has_remote_source: bool) -> Self {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        Self { turns: Semaphore::new(cores.max(2)), longest: has_remote_source.then_some(REMOTE_TURN) }
    }

    /// A sweep that outlasts its turn goes on beside the next. The runtime's threads still bound its computing.
    pub async fn take<T>(&self, sweep: impl Future<Output = T>) -> T {
        let turn = self.turns.acquire().await;
        let Some(longest) = self.longest else { return sweep.await };
        let mut sweep = pin!(sweep);
        if let Ok(done) = timeout(longest, &mut sweep).await {
            return done;
        }
        drop(turn);
        sweep.await
    }
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use futures::{FutureExt, future::join_all};

    use super::*;

    #[tokio::test]
    async fn sweeps_that_wait_on_a_backend_let_the_next_one_run() {
        let turns = Turns::new(true);
        let waiting = join_all((0..turns.turns.available_permits()).map(|_| turns.take(pending::<()>())));
        tokio::select! {
            biased;
            _ = waiting => unreachable!("they never end"),
            next = timeout(60 * REMOTE_TURN, turns.take(ready("done"))) => assert_eq!(next, Ok("done")),
        }
    }

    #[tokio::test]
    async fn no_more_sweeps_begin_than_there_are_turns() {
        let turns = Turns::new(false);
        let mut running: Vec<_> =
            (0..turns.turns.available_permits()).map(|_| turns.take(pending::<()>()).boxed()).collect();
        running.iter_mut().for_each(|sweep| assert!(sweep.now_or_never().is_none()));
        assert_eq!(turns.take(ready(())).now_or_never(), None);
        running.pop();
        assert_eq!(turns.take(ready(())).now_or_never(), Some(()));
    }
}
