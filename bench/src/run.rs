//! One run of the shop: healthy, then broken, with an alert, recorded as a case.

use std::{
    fs,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::Path,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use demo_shop::{Alert, Backend, Config, Injected, Launcher, Scenario, Shop, Stores, Summary};
use jiff::Timestamp;
use tokio::{
    net::TcpListener,
    time::{Instant, sleep_until},
};

use crate::{
    case::{self, ALERT, Case},
    process::Server,
    stalls::Stalls,
    tape::{Recorder, Tape},
    truth::Truth,
};

const FAULTY: Duration = Duration::from_secs(10);
/// On average, telemetry leaves the shop this long after the fact.
const EXPORT_LAG: Duration = Duration::from_millis(200);
/// A control whose books move more than this was disturbed by the machine, and is not healthy.
const MAX_DRIFT: f64 = 1.2;
const MAX_STALLS: Duration = Duration::from_millis(150);

#[derive(Debug, Clone, Copy)]
pub struct Trial {
    pub scenario: Scenario,
    pub seed: u64,
}

/// A shop whose alert has just fired.
pub struct Run {
    pub shop: Shop,
    pub alert: Alert,
    trial: Trial,
    opened: Timestamp,
    injected: Injected,
    ends: Instant,
    recorder: Recorder,
    stalls: Stalls,
}

pub struct Recording {
    alert: Alert,
    tape: Tape,
    truth: Truth,
    /// The machine held the shop up, which is an incident that the truth does not know of.
    pub stalled: bool,
}

impl Trial {
    /// A `server` gets the telemetry and the alerts as they come.
    pub async fn start(self, launcher: Launcher, admin: TcpListener, server: Option<&Server>) -> Result<Run> {
        let recorder = Recorder::start().await?;
        let mut otlp = vec![Backend::open(&recorder.url)?];
        otlp.extend(server.map(|server| Backend::open(&server.url(""))).transpose()?);
        let webhook = server.map(|server| Backend::open(&server.url("/webhook"))).transpose()?;
        let config = Config { launcher, seed: self.hash(), admin, otlp, webhook, stores: Stores::default() };
        let shop = Shop::start(config).await?;
        let (opened, stalls) = (Timestamp::now(), Stalls::watch());

        let plan = self.scenario.plan(self.seed);
        let injected = shop.play(&plan).await?;
        let ends = Instant::now() + FAULTY;
        let alert = shop.alerted(&plan).await?;
        ensure!(alert.starts_at > injected.at, "a rule was firing before the fault: the machine is too busy");
        Ok(Run { shop, alert, trial: self, opened, injected, ends, recorder, stalls })
    }

    /// A run that failed is entered with no files, and so is a miss whenever the set is scored.
    pub fn save(self, set: &Path, recording: Option<&Recording>) -> Result<Case> {
        let id = format!("{:012x}", self.hash() >> 16);
        let mut case = Case::new(set, &id, Truth::planned(self.scenario, self.seed));
        fs::create_dir_all(&case.folder).with_context(|| format!("cannot make {}", case.folder.display()))?;
        if let Some(Recording { alert, tape, truth, .. }) = recording {
            fs::write(case.folder.join(ALERT), serde_json::to_vec_pretty(&alert.webhook())?)?;
            tape.save(&case.folder)?;
            case.truth = truth.clone();
        }
        case::enter(set, &id, case.truth.clone())?;
        Ok(case)
    }

    /// Names the case without giving it away.
    fn hash(self) -> u64 {
        BuildHasherDefault::<DefaultHasher>::default().hash_one((self.scenario.to_string(), self.seed))
    }
}

impl Run {
    /// Lets the fault run its time. The shop stays open.
    pub async fn record(&mut self) -> Result<Recording> {
        sleep_until(self.ends).await;
        let (tape, now) = (self.recorder.cut(), Timestamp::now());
        let truth = self.truth_at(now);
        let stalled = self.stalls.total() > MAX_STALLS;
        if truth.is_control() {
            ensure!(!stalled, "the machine stalled during a control");
            self.check_calm(now)?;
        }
        Ok(Recording { alert: self.alert.clone(), tape, truth, stalled })
    }

    /// With the books as far as telemetry could show them at that time.
    pub fn truth_at(&self, time: Timestamp) -> Truth {
        let mut truth = Truth::planned(self.trial.scenario, self.trial.seed);
        truth.complete(
            &self.injected,
            self.shop.books(self.injected.at, time - EXPORT_LAG),
            self.shop.credential(),
        );
        truth
    }

    /// The books from the fault until now.
    pub fn books(&self) -> Summary {
        self.shop.books(self.injected.at, Timestamp::now())
    }

    fn check_calm(&self, now: Timestamp) -> Result<()> {
        let warm_up = self.trial.scenario.plan(self.trial.seed).warm_up;
        let spells =
            [self.shop.books(self.opened, self.opened + warm_up), self.shop.books(self.injected.at, now)];
        let [before, after] = spells.each_ref().map(|spell| spell.median_purchase_ms.unwrap_or(f64::NAN));
        let steady = before < after * MAX_DRIFT && after < before * MAX_DRIFT;
        let served = spells.iter().all(Summary::is_calm);
        ensure!(steady && served, "the control was not calm, so the machine is too busy: {spells:?}");
        Ok(())
    }
}
