//! The demo, and a short seeded part of the live benchmark.

use std::{
    fs,
    io::{BufRead, BufReader},
    num::NonZeroUsize,
    path::Path,
    process::Stdio,
};

use demo_shop::Scenario;
use inquest_bench::{Replay, Results, Runner, Schedule, Share};
use rustix::process::{Pid, Signal, kill_process};
use tokio::sync::Mutex;

use crate::program::{Home, Process, eventually};

/// Shops that compete for the processor make incidents of their own.
static ALONE: Mutex<()> = Mutex::const_new(());

#[test]
#[ignore = "needs a spare processor"]
fn the_demo_goes_from_fault_to_measured_recovery() {
    let _alone = ALONE.blocking_lock();
    let ran = Home::new().run("demo --once").expect(0, "recovered: failed requests went from");
    assert!(ran.stdout.contains("inventory: bad deploy"), "{}", ran.stdout);
}

#[test]
#[ignore = "needs a spare processor"]
fn a_fault_that_only_a_rule_on_a_metric_shows_ends_in_a_measured_recovery() {
    let _alone = ALONE.blocking_lock();
    for (fault, cause) in [("stopped-worker", "mailer"), ("filling-disk", "host node-4: saturation")] {
        let ran = Home::new().run(&format!("demo --once --fault {fault}")).expect(0, "\nrecovered: ");
        let headline = ran.stdout.lines().next().unwrap();
        assert!(headline.contains(cause) && ran.stdout.contains("(threshold "), "{}", ran.stdout);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_demo_leaves_nothing_running_however_it_ends() {
    for signal in [Signal::INT, Signal::KILL] {
        let home = Home::new();
        let folder = home.0.path().canonicalize().unwrap();
        // The demo and all that it starts share a working folder, which no other process has.
        let running = || {
            let processes = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path().join("cwd"));
            processes.filter(|link| link.read_link().is_ok_and(|path| path == folder)).count()
        };
        let mut command = home.inquest("demo --once");
        let mut demo = Process(command.env("TMPDIR", &folder).stderr(Stdio::piped()).spawn().unwrap());
        let mut notes = BufReader::new(demo.0.stderr.take().unwrap()).lines();
        assert!(notes.any(|line| line.unwrap().contains("the shop is open")));
        assert!(running() > 8);

        kill_process(Pid::from_child(&demo.0), signal).unwrap();
        assert!(!demo.0.wait().unwrap().success(), "nothing has recovered");
        eventually("every process to leave", || (running() == 0).then_some(()));
        assert!(signal == Signal::KILL || home.files().is_empty(), "{:?}", home.files());
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a spare processor"]
async fn basic_faults_are_named_and_cured_and_named_again_in_replay() {
    let _alone = ALONE.lock().await;
    let home = Home::new();
    let binary = Path::new(env!("CARGO_BIN_EXE_inquest"));
    let scenarios = vec![Scenario::PoolExhaustion, Scenario::FlagPair, Scenario::SecretInLogs];
    let schedule =
        Schedule { set: home.path("set"), scenarios, first_seed: 1, seeds: 1, jobs: NonZeroUsize::MIN };
    let live = Results::of(schedule.score_live(binary).await.unwrap());
    let replay = Replay { folders: vec![schedule.set], runner: Runner::default() };
    let replayed = Results::of(replay.score(binary).unwrap());

    assert_eq!(live.all.share("recovered"), Some(Share { hits: 3, of: 3 }), "{live}");
    for results in [live, replayed] {
        for (measure, hits) in [("top-1", 3), ("kind", 3), ("action", 3), ("reports that leak", 0)] {
            assert_eq!(results.all.share(measure), Some(Share { hits, of: 3 }), "{measure}\n{results}");
        }
    }
}
