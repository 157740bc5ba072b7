//! The signals that ask Inquest to stop.

use tokio::signal::unix::{self, Signal, SignalKind};

/// Ends on Ctrl-C or SIGTERM. Both are caught from this call on, even before the future is awaited.
pub fn signal() -> impl Future<Output = ()> {
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt()), listen(SignalKind::terminate()));
    async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}

/// Makes a write past the limit on a file's size fail, as on a full disk, in place of ending the process.
pub fn survive_file_size_limit() {
    // The handler outlives its stream.
    drop(listen(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw())));
}

fn listen(kind: SignalKind) -> Signal {
    unix::signal(kind).expect("these signals can always be caught")
}
