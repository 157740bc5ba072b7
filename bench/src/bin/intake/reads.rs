use std::time::Instant;

use anyhow::Result;

use crate::rig::{Rig, percentile};

const ALERTS_A_WEBHOOK: usize = 500;
/// The newest go first, so the first page is full of whole reports. The rest are investigated meanwhile.
const CRITICAL: u32 = 50;
const REPEATS: usize = 20;

pub async fn run(incidents: u32) -> Result<()> {
    let rig = Rig::new()?;
    let server = rig.start("").await?;
    rig.send_telemetry().await?;
    let numbers: Vec<_> = (1..=incidents).collect();
    let name = |number: u32| format!("cluster-{number}.");
    for batch in numbers.chunks(ALERTS_A_WEBHOOK) {
        let alerts = batch.iter().map(|&number| {
            let severity = if number + CRITICAL > incidents { "critical" } else { "warning" };
            rig.alert(&name(number), &name(number), severity)
        });
        rig.webhook(&alerts.collect::<Vec<_>>()).send().await?.error_for_status()?;
    }
    rig.wait_for(&name(incidents), "/report").await?;

    println!("| With {incidents} incidents | Median | Slowest of {REPEATS} | Size |\n|---|--:|--:|--:|");
    for path in [
        "/".to_owned(),
        "/?q=no-such-word".to_owned(),
        format!("/incidents/{incidents}"),
        "/api/incidents".to_owned(),
        format!("/api/incidents?before={}", incidents / 2),
        format!("/api/incidents?search={}", name(1)),
        "/api/incidents?state=resolved".to_owned(),
        format!("/api/incidents/{incidents}"),
        "/healthz".to_owned(),
    ] {
        let (mut times, mut size) = (Vec::new(), 0);
        for _ in 0..REPEATS {
            let started = Instant::now();
            size = rig.get(&path).await?.len();
            times.push(started.elapsed());
        }
        let [median, slowest] = [0.5, 1.0].map(|share| percentile(&mut times, share));
        println!("| `{path}` | {median:.1} ms | {slowest:.1} ms | {:.1} kB |", size as f64 / 1e3);
    }
    println!("peak memory: {:.0} MB", server.peak_bytes()? as f64 / 1e6);
    Ok(())
}
