//! Distinct alerts on a fixed schedule, which does not slow down when the server does.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::Semaphore,
    task::JoinSet,
    time::{Instant, sleep_until},
};

use crate::rig::Rig;

const MAX_CONNECTIONS: usize = 256;

#[derive(Default)]
pub struct Flood {
    pub sent: u32,
    /// The fingerprints that got a 2xx.
    pub accepted: Vec<String>,
    /// Counted from when each request was due, so waiting for a connection counts too.
    pub latencies: Vec<Duration>,
}

impl Flood {
    /// Goes on numbering from earlier calls. `group` alerts in a row share an incident.
    pub async fn send(&mut self, rig: &Rig, rate: u32, group: u32, mut go_on: impl FnMut(u32) -> bool) {
        let connections = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        let (started, mut requests) = (Instant::now(), JoinSet::new());
        for number in (0..).take_while(|number| go_on(*number)) {
            let due = started + Duration::from_secs(number.into()) / rate;
            sleep_until(due).await;
            let (fingerprint, cluster) =
                (format!("alert-{}", self.sent), format!("flood-{}", self.sent / group));
            self.sent += 1;
            let request = rig.webhook(&[rig.alert(&fingerprint, &cluster, "warning")]);
            let connection = connections.clone().acquire_owned().await;
            requests.spawn(async move {
                let reply = request.send().await.ok()?.error_for_status().ok()?;
                let latency = due.elapsed();
                // Read to its end, so that the connection can be used again.
                drop((reply.bytes().await, connection));
                Some((fingerprint, latency))
            });
        }
        for (fingerprint, latency) in requests.join_all().await.into_iter().flatten() {
            self.accepted.push(fingerprint);
            self.latencies.push(latency);
        }
    }
}
