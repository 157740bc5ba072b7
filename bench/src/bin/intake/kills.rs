//! Each round has one approval, and the kill falls at a random moment around it.

use std::{cell::Cell, collections::BTreeMap, fs, path::Path, time::Duration};

use anyhow::{Context, Result, ensure};
use inquest_oncall::verify_ledger;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use tokio::time::{sleep, timeout};

use crate::{
    flood::Flood,
    rig::Rig,
    workload::{CULPRIT, service_name},
};

const ALERTS_AN_INCIDENT: u32 = 200;

pub async fn run(kills: u32, rate: u32) -> Result<()> {
    ensure!(rate > 0, "--rate must be at least 1");
    let rig = Rig::new()?;
    let runs = rig.folder.path().join("runs");
    fs::write(&runs, "")?;
    let config: String = (0..kills).map(|round| action(round, &runs)).collect();
    let mut server = rig.start(&config).await?;
    rig.send_telemetry().await?;

    let mut random = StdRng::seed_from_u64(0);
    let (mut flood, mut proposals) = (Flood::default(), Vec::new());
    for round in 0..kills {
        // Cubed, so that kills fall within the approval's commit as well as after the action's end.
        let delay = Duration::from_millis(400).mul_f64(random.random::<f64>().powi(3));
        let alive = Cell::new(true);
        let act = async {
            let outcome = approve(&rig, round, &mut proposals, delay).await;
            drop(server);
            alive.set(false);
            outcome
        };
        tokio::join!(act, flood.send(&rig, rate, ALERTS_AN_INCIDENT, |_| alive.get())).0?;
        server = rig.start(&config).await?;
        // A person who saw no answer clicks again.
        for proposal in &proposals {
            rig.approve(proposal).send().await?;
        }
    }

    let mut ends = BTreeMap::<_, u32>::new();
    for round in 0..kills {
        *ends.entry(rig.wait_for(&cluster(round), "/proposals/0/run/end").await?.to_string()).or_default() +=
            1;
    }
    let (stored, _) = rig.stored().await?;
    let lost = flood.accepted.iter().filter(|alert| !stored.contains(*alert)).count();
    let runs = fs::read_to_string(runs)?;
    let times_run = |round| runs.lines().filter(|line| *line == cluster(round)).count();
    let repeated = (0..kills).filter(|round| times_run(*round) > 1).count();
    println!(
        "{kills} kills: {} of {} alerts accepted, {lost} of those lost",
        flood.accepted.len(),
        flood.sent
    );
    println!(
        "{kills} approvals: {} runs, {repeated} repeated; recorded ends: {ends:?}",
        runs.lines().count()
    );
    println!("{}", verify_ledger(&rig.folder.path().join("data"), None)?);
    ensure!(lost == 0 && repeated == 0, "an alert was lost or an action repeated");
    ensure!(
        !flood.accepted.is_empty() && !runs.is_empty(),
        "nothing was accepted or run, which proves nothing"
    );
    Ok(())
}

/// Raises the round's incident, approves its fix, and returns `delay` after the click.
async fn approve(rig: &Rig, round: u32, proposals: &mut Vec<String>, delay: Duration) -> Result<()> {
    let cluster = cluster(round);
    sleep(Duration::from_millis(300)).await;
    rig.webhook(&[rig.alert(&cluster, &cluster, "critical")]).send().await?.error_for_status()?;
    let proposal = rig.wait_for(&cluster, "/proposals/0/id").await?;
    let proposal = proposal.as_str().context("a proposal's id is text")?;
    proposals.push(proposal.to_owned());
    drop(tokio::join!(timeout(delay, rig.approve(proposal).send()), sleep(delay)));
    Ok(())
}

/// The dot keeps a search for one round from finding another.
fn cluster(round: u32) -> String {
    format!("round-{round}.")
}

/// Leaves a line in `runs` each time it is started, and then takes a moment.
fn action(round: u32, runs: &Path) -> String {
    let (cluster, service) = (cluster(round), service_name(CULPRIT));
    format!(
        r#"[[oncall.actions]]
        name = "{cluster}"
        kinds = ["errors", "deploy", "instance", "dependency", "down"]
        services = ["{service}"]
        scope.cluster = "{cluster}"
        run = ["/bin/sh", "-c", 'echo "$1" >> "$2"; sleep 0.05', "sh", "{cluster}", {runs:?}]
        "#
    )
}
