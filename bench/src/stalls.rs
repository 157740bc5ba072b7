//! Tells when the machine, not the fault, held the shop up.

use std::time::Duration;

use tokio::{
    sync::watch,
    task::JoinSet,
    time::{Instant, sleep},
};

const TICK: Duration = Duration::from_millis(10);
/// Shorter delays are a scheduler's everyday noise.
const NOTICEABLE: Duration = Duration::from_millis(30);

/// Adds up how late a timer is.
pub struct Stalls {
    total: watch::Receiver<Duration>,
    _timer: JoinSet<()>,
}

impl Stalls {
    pub fn watch() -> Self {
        let (sender, total) = watch::channel(Duration::ZERO);
        let mut timer = JoinSet::new();
        timer.spawn(async move {
            loop {
                let due = Instant::now() + TICK;
                sleep(TICK).await;
                if due.elapsed() > NOTICEABLE {
                    sender.send_modify(|total| *total += due.elapsed());
                }
            }
        });
        Self { total, _timer: timer }
    }

    pub fn total(&self) -> Duration {
        *self.total.borrow()
    }
}
