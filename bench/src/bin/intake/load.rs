use std::time::Instant;

use anyhow::{Result, ensure};

use crate::{
    flood::Flood,
    rig::{Rig, percentile},
};

pub async fn run(rate: u32, seconds: u32, group: u32) -> Result<()> {
    ensure!(rate > 0 && seconds > 0 && group > 0, "--rate, --seconds and --group must be at least 1");
    let rig = Rig::new()?;
    let server = rig.start("").await?;
    rig.send_telemetry().await?;
    let before = server.resident_bytes()?;

    let (mut flood, started) = (Flood::default(), Instant::now());
    flood.send(&rig, rate, group, |number| number < rate * seconds).await;
    let (took, peak) = (started.elapsed(), server.peak_bytes()?);
    let [p50, p99, max] = [0.5, 0.99, 1.0].map(|share| percentile(&mut flood.latencies, share));
    let accepted = flood.accepted.len();
    println!("accepted {accepted} of {}: {:.0} a second", flood.sent, accepted as f64 / took.as_secs_f64());
    println!("latency: p50 {p50:.1} ms, p99 {p99:.1} ms, max {max:.1} ms");
    println!(
        "memory, with the store: {:.0} MB before, {:.0} MB at the peak",
        before as f64 / 1e6,
        peak as f64 / 1e6
    );

    // Killed first, so that only what was durable is counted.
    drop(server);
    let _server = rig.start("[oncall]\nconcurrency = 1").await?;
    let (stored, reports) = rig.stored().await?;
    let lost = flood.accepted.iter().filter(|alert| !stored.contains(*alert)).count();
    println!("after kill -9: {lost} lost; {reports} incidents have a report");
    ensure!(lost == 0 && accepted == flood.sent as usize, "alerts were lost or refused");
    Ok(())
}
