//! Faults in a real PostgreSQL and a real Redis, seen through their real exporters.

mod record;
mod rig;

use std::time::{Duration, Instant};

use inquest_core::Report;

use self::{
    record::Clock,
    rig::{MAX_CONNECTIONS, Rig},
};
use crate::{fired, investigate, named, sources, told};

const HEALTHY: Duration = Duration::from_secs(25);
const BROKEN: Duration = Duration::from_secs(15);

/// What `fault` gives is kept until the recording ends.
async fn report_after<T>(fault: impl AsyncFnOnce(&Rig) -> T) -> Report {
    let mut rig = Rig::start().await;
    let (stderr, clock) = (rig.postgres.stderr.take().unwrap(), Clock(Instant::now() + HEALTHY + BROKEN));
    let later = async {
        tokio::time::sleep(HEALTHY).await;
        fault(&rig).await
    };
    let [first, second] = rig.exporters.each_ref().map(|exporter| record::scrapes(exporter, clock));
    let (spans, logs, first, second, _kept) =
        tokio::join!(record::requests(&rig, clock), record::logs(stderr, clock), first, second, later);
    investigate(
        &sources(&[spans, logs, first, second].concat()),
        &fired("HighErrorRate", "service=seats", ""),
    )
    .await
}

#[tokio::test]
#[ignore = "needs PostgreSQL, Redis and their exporters"]
async fn a_lock_used_up_connections_and_a_stopped_cache_are_told_apart() {
    let locked = report_after(async |rig| {
        let holder = rig.connect("etl").await.unwrap();
        holder.batch_execute("BEGIN; LOCK TABLE seats").await.unwrap();
        holder
    });
    let full = report_after(async |rig| {
        let mut held = Vec::new();
        // The application's own connection may take the last one for a moment.
        for _ in 0..3 * MAX_CONNECTIONS {
            if let Ok(client) = rig.connect("etl").await {
                client.batch_execute("BEGIN").await.unwrap();
                held.push(client);
            }
        }
        held
    });
    let stopped = report_after(async |rig| {
        let redis = rustix::process::Pid::from_raw(rig.redis.id().unwrap() as i32).unwrap();
        rustix::process::kill_process(redis, rustix::process::Signal::TERM).unwrap();
    });
    let (locked, full, stopped) = tokio::join!(Box::pin(locked), Box::pin(full), Box::pin(stopped));
    for (report, cause, words) in [
        (locked, "seats-db", &["wait for a lock on table `seats`, which process"][..]),
        (full, "seats-db", &["running out of connections", "of 20 are in use", "`idle in transaction`"]),
        (stopped, "seats-cache", &["seats-cache is down", "refused"]),
    ] {
        assert_eq!(named(&report), cause, "{}", told(&report));
        assert!(words.iter().all(|words| report.summary.contains(words)), "{}", told(&report));
        let command = report.next_steps[0].command.as_deref().unwrap();
        assert!(command.contains(&format!("-h {cause}")), "{command}");
    }
}
