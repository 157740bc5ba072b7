//! Generates incidents: a random system is simulated, broken and observed. See docs/generator.md.
//!
//! Invariant: a fault changes only how requests and resources behave. Telemetry is computed from those, and
//! a case is kept or dropped from the simulation alone, never by what Inquest says about it.

mod alert;
mod decoy;
mod failure;
mod fault;
mod injection;
mod names;
mod random;
mod setup;
mod simulation;
mod symptom;
mod system;
mod telemetry;
#[cfg(test)]
mod tests;
mod timeline;
mod topology;

use std::{fs, path::Path};

use anyhow::{Context, Result};

use self::{
    fault::{Fault, Mechanism},
    injection::Injection,
    random::Random,
    setup::Setup,
    simulation::History,
    system::System,
    timeline::Timeline,
};
use crate::{
    case::{ALERT, SIGNALS, plain_signal_file},
    truth::Truth,
};

/// Systems to try one mechanism on before drawing another, so that those which seldom show stay common.
const TRIES: usize = 6;
const DOUBLE_FAULT_SHARE: f64 = 0.05;

/// One case, not yet on disk.
pub struct Generated {
    pub truth: Truth,
    alert: String,
    /// OTLP/JSON lines, in the order of `SIGNALS`.
    signals: [String; 3],
}

/// Everything that is decided before the simulation runs.
struct Scenario {
    setup: Setup,
    system: System,
    timeline: Timeline,
    faults: Vec<Fault>,
    /// Those of the faults and of the decoys.
    injections: Vec<Injection>,
}

/// The same seed always gives the same case.
pub fn case(seed: u64, healthy: bool) -> Generated {
    let random = &mut Random::new(seed.wrapping_mul(2).wrapping_add(healthy.into()));
    let setup = Setup::draw(random);
    loop {
        let mut mechanisms = Vec::new();
        if !healthy {
            let count = 1 + usize::from(random.chance(DOUBLE_FAULT_SHARE));
            mechanisms.extend((0..count).map(|_| Mechanism::draw(&setup, random)));
        }
        if mechanisms.len() > 1 && !mechanisms.iter().all(|mechanism| mechanism.can_share_an_alert()) {
            continue;
        }
        for _ in 0..TRIES {
            let Some(scenario) = Scenario::draw(setup.clone(), &mechanisms, random) else { continue };
            let history = simulation::run(&scenario, random);
            if let Some(case) = Generated::observe(&scenario, &history, random) {
                return case;
            }
        }
    }
}

impl Scenario {
    /// `None` if the system has nothing that a mechanism could act on.
    fn draw(setup: Setup, mechanisms: &[Mechanism], random: &mut Random) -> Option<Self> {
        let needs: Vec<_> = mechanisms.iter().filter_map(|mechanism| mechanism.needs()).collect();
        let mut system = topology::draw(&setup, &needs, random);
        let timeline = Timeline::draw(&setup, &system, random);
        system.size_workers(timeline.rate, random);
        let mut scenario = Self { setup, system, timeline, faults: Vec::new(), injections: Vec::new() };
        for mechanism in mechanisms {
            let (fault, injections) = fault::plan(*mechanism, &scenario, random)?;
            if scenario.faults.iter().any(|other| other.entity == fault.entity) {
                return None;
            }
            scenario.faults.push(fault);
            scenario.injections.extend(injections);
        }
        let decoys = decoy::plan(&scenario, random);
        scenario.injections.extend(decoys);
        Some(scenario)
    }
}

impl Generated {
    /// `None` if a fault does not show, or if no alert would have fired.
    fn observe(scenario: &Scenario, history: &History, random: &mut Random) -> Option<Self> {
        let Scenario { faults, setup, timeline, .. } = scenario;
        if !faults.iter().all(|fault| symptom::shows(fault, scenario, history)) {
            return None;
        }
        let alert = alert::fire(scenario, history, random)?;
        let signals = telemetry::write(scenario, history, random);
        if !faults.iter().all(|fault| signals.iter().any(|text| text.contains(&fault.entity))) {
            return None;
        }
        // Where there are two faults, each name stands for one of them.
        let program = faults.first().filter(|_| faults.len() == 1).and_then(|fault| fault.program.clone());
        let truth = Truth {
            object_kind: None,
            root_cause_services: faults.iter().map(|fault| fault.entity.clone()).chain(program).collect(),
            fault: match faults.as_slice() {
                [] => "none".to_owned(),
                [fault] => fault.mechanism.name(),
                _ => "two_faults".to_owned(),
            },
            injected_at: (!faults.is_empty()).then(|| timeline.timestamp(timeline.onset)),
            independent: faults.len() > 1,
            signals: Some(setup.signals()),
            description: faults.iter().map(|fault| fault.description.as_str()).collect::<Vec<_>>().join("; "),
            shop: None,
        };
        Some(Self { truth, alert, signals })
    }

    /// Writes the alert, and a plain file for each signal that the system has.
    pub fn write(&self, folder: &Path) -> Result<()> {
        fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        fs::write(folder.join(ALERT), &self.alert)?;
        for (signal, lines) in SIGNALS.iter().zip(&self.signals).filter(|(_, lines)| !lines.is_empty()) {
            let path = plain_signal_file(folder, signal);
            fs::write(&path, lines).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}
