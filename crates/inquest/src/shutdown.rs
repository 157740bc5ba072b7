//! The signals that ask Inquest to stop.

use tokio::signal::unix::{self, SignalKind};

/// Ends on Ctrl-C or SIGTERM. Both are caught from this call on, even before the future is awaited.
pub fn signal() -> impl Future<Output = ()> {
    let listen = |kind| unix::signal(kind).expect("these signals can always be caught");
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt()), listen(SignalKind::terminate()));
    async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
