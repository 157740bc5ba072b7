//! How Inquest tells people of its own trouble. Sending needs no disk, and no destination waits for another.

use std::{sync::Arc, time::Duration};

use futures::future::{join, join_all};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::{Shared, health::name_all};
use crate::{Body, Destination, Message, SendError, state::Attempt};

const WATCH_EVERY: Duration = Duration::from_millis(500);
const NOTICE_RETRY: Duration = Duration::from_secs(10);
/// The journal must work for this long before people are told so, lest a flapping disk flood them.
const HEALED_AFTER: Duration = Duration::from_secs(5);

pub(super) async fn run(shared: Arc<Shared>) {
    let channels: Vec<_> = shared.parts.channels.iter().map(|(name, _)| name.clone()).collect();
    let everybody = shared.config.everywhere(&channels).into_iter().chain(shared.config.fallback.clone());
    let all =
        join_all(everybody.map(|to| join(tell_of_journal(&shared, to.clone()), tell_of_damage(&shared, to))));
    shared.stopping.run_until_cancelled(all).await;
}

/// Send first, record second: a crash between them repeats the notice.
async fn tell_of_damage(shared: &Shared, to: Destination) {
    // The journal's own record of who was told reaches health a moment later, or never if the disk fails.
    let mut handled = Vec::new();
    loop {
        let all = shared.vitals.set_aside();
        let untold: Vec<_> = all
            .iter()
            .filter(|aside| !aside.told.contains(&to) && !handled.contains(&aside.damage.incident))
            .collect();
        if !untold.is_empty() {
            let text = format!(
                "{}. Its firing alerts go on in a new incident, and other incidents are not affected.",
                name_all(&untold)
            );
            notify(shared, &to, text).await;
            let (ids, to): (Vec<_>, _) =
                (untold.iter().map(|aside| aside.damage.incident).collect(), to.clone());
            handled.extend(&ids);
            shared
                .writer
                .commit(move |engine, _| ids.iter().try_for_each(|id| engine.journal.note_told(*id, &to)))
                .await
                .ok();
        }
        sleep(WATCH_EVERY).await;
    }
}

async fn tell_of_journal(shared: &Shared, to: Destination) {
    loop {
        let reason = loop {
            match shared.vitals.writable() {
                Ok(()) => sleep(WATCH_EVERY).await,
                Err(reason) => break reason,
            }
        };
        let text =
            format!("Inquest is refusing alerts, so new incidents will not be investigated: {reason}.");
        notify(shared, &to, text).await;

        let mut failed_at = Instant::now();
        while failed_at.elapsed() < HEALED_AFTER {
            sleep(WATCH_EVERY).await;
            if shared.vitals.writable().is_err() {
                failed_at = Instant::now();
            }
        }
        notify(shared, &to, "Inquest can store alerts again.".into()).await;
    }
}

/// Goes round the outbox, which needs the disk, and keeps trying for as long as that may help.
async fn notify(shared: &Shared, to: &Destination, text: String) {
    let since = Timestamp::now();
    let id = format!("notice-{:x}", since.as_microsecond());
    let message = Message { id, address: to.address.clone(), since, body: Body::Notice(text) };
    let mut uncertain = false;
    loop {
        match shared.deliver(to, &message, uncertain).await {
            Attempt::Failed(error) if error.may_pass() => {
                uncertain |= matches!(error, SendError::Uncertain(_))
            }
            _ => return,
        }
        sleep(NOTICE_RETRY).await;
    }
}
