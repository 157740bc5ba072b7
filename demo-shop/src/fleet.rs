//! The supervisor of the instances' processes. Everything here blocks.

use std::{
    collections::BTreeMap,
    env,
    io::{BufRead, BufReader, Write},
    net::SocketAddr,
    os::unix::process::CommandExt,
    path::PathBuf,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use rand::prelude::*;
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::{
    disk::{self, Disk},
    protocol::{Defect, Launch, Service, Settings, Stores},
};

/// How to start a program that runs [`crate::Command`].
#[derive(Debug, Clone)]
pub struct Launcher {
    pub program: PathBuf,
    /// The subcommand that it is found under, if any.
    pub arguments: &'static [&'static str],
}

impl Launcher {
    pub fn this_program(arguments: &'static [&'static str]) -> Result<Self> {
        Ok(Self { program: env::current_exe()?, arguments })
    }
}

#[derive(Clone)]
struct Release {
    /// Major, minor and patch.
    number: [u32; 3],
    defect: Option<Defect>,
}

impl Release {
    fn version(&self) -> String {
        self.number.map(|part| part.to_string()).join(".")
    }
}

struct Process {
    id: String,
    release: Release,
    address: SocketAddr,
    /// Part of its state, and so gone after a restart.
    defects: Vec<Defect>,
    child: Child,
}

struct Deployment {
    /// Oldest first.
    releases: Vec<Release>,
    highest: [u32; 3],
    processes: Vec<Process>,
    /// In its settings or surroundings, and so still there after a restart.
    defects: Vec<Defect>,
}

/// What every instance is started with.
pub struct Site {
    pub launcher: Launcher,
    pub outside: SocketAddr,
    pub stores: Stores,
    pub disk: Disk,
    pub credential: String,
    pub gateways: watch::Sender<Vec<SocketAddr>>,
}

pub struct Fleet {
    site: Site,
    random: StdRng,
    deployments: BTreeMap<Service, Deployment>,
    rollouts: BTreeMap<String, u64>,
    /// Dismissed, and finishing their requests.
    leaving: Vec<Child>,
}

impl Fleet {
    pub fn start(site: Site, random: StdRng) -> Result<Self> {
        let mut fleet = Self {
            site,
            random,
            deployments: BTreeMap::new(),
            rollouts: BTreeMap::new(),
            leaving: Vec::new(),
        };
        for service in Service::SERVING {
            let random = &mut fleet.random;
            for &flag in service.flags() {
                fleet.rollouts.insert(flag.to_owned(), random.random_range(0..=4) * 25);
            }
            let number = [random.random_range(1..4), random.random_range(0..20), random.random_range(0..9)];
            let instances = random.random_range(2..=3);
            fleet.install(service, number, instances)?;
        }
        fleet.install(Service::Mailer, [1, 0, 0], 1)?;
        fleet.publish();
        Ok(fleet)
    }

    fn install(&mut self, service: Service, number: [u32; 3], instances: usize) -> Result<()> {
        let release = Release { number, defect: None };
        let processes =
            (0..instances).map(|slot| self.spawn(service, slot, release.clone())).collect::<Result<_>>()?;
        let deployment =
            Deployment { releases: vec![release], highest: number, processes, defects: Vec::new() };
        self.deployments.insert(service, deployment);
        Ok(())
    }

    pub fn size(&self, service: Service) -> usize {
        self.deployments[&service].processes.len()
    }

    /// Puts a new version on the first `instances` instances, and returns its number.
    pub fn deploy(&mut self, service: Service, defect: Option<Defect>, instances: usize) -> Result<String> {
        let deployment = self.deployment(service);
        deployment.highest[2] += 1;
        let release = Release { number: deployment.highest, defect };
        deployment.releases.push(release.clone());
        for slot in 0..instances {
            self.replace(service, slot, release.clone())?;
        }
        Ok(release.version())
    }

    /// Returns the version gone back to.
    pub fn roll_back(&mut self, service: Service) -> Result<String> {
        let releases = &mut self.deployment(service).releases;
        ensure!(releases.len() > 1, "{service} has no earlier version");
        releases.pop();
        let release = releases[releases.len() - 1].clone();
        for slot in 0..self.size(service) {
            if self.deployments[&service].processes[slot].release.number != release.number {
                self.replace(service, slot, release.clone())?;
            }
        }
        Ok(release.version())
    }

    pub fn restart(&mut self, service: Service) -> Result<()> {
        (0..self.size(service)).try_for_each(|slot| self.restart_one(service, slot))
    }

    /// Callers keep the dead addresses, as they do until discovery notices.
    pub fn kill(&mut self, service: Service) -> Result<()> {
        for process in &mut self.deployment(service).processes {
            process.child.kill()?;
            process.child.wait()?;
        }
        Ok(())
    }

    pub fn roll_out(&mut self, flag: &str, percent: u64) -> Result<()> {
        let known = self.rollouts.keys().cloned().collect::<Vec<_>>().join(", ");
        *self.rollouts.get_mut(flag).with_context(|| format!("no flag `{flag}`; there are {known}"))? =
            percent;
        self.publish();
        Ok(())
    }

    pub fn misconfigure(&mut self, service: Service, defect: Defect) {
        self.deployment(service).defects.push(defect);
        self.publish();
    }

    /// Spoils the state of the first `instances` instances, and returns their ids.
    pub fn spoil(&mut self, service: Service, defect: &Defect, instances: usize) -> Vec<String> {
        let mut ids = Vec::new();
        for process in self.deployment(service).processes.iter_mut().take(instances) {
            process.defects.push(defect.clone());
            ids.push(process.id.clone());
        }
        self.publish();
        ids
    }

    pub fn heal(&mut self) -> Result<()> {
        for service in Vec::from_iter(self.deployments.keys().copied()) {
            while self.deployments[&service].releases.iter().any(|release| release.defect.is_some()) {
                self.roll_back(service)?;
            }
            self.deployment(service).defects.clear();
            for slot in 0..self.size(service) {
                let process = &mut self.deployment(service).processes[slot];
                process.defects.clear();
                if process.child.try_wait()?.is_some() {
                    self.restart_one(service, slot)?;
                }
            }
        }
        self.publish();
        Ok(())
    }

    pub fn status(&mut self) -> Value {
        let mut instances = Vec::new();
        for (service, deployment) in &mut self.deployments {
            for Process { id, release, child, .. } in &mut deployment.processes {
                let running = matches!(child.try_wait(), Ok(None));
                let version = release.version();
                instances.push(
                    json!({ "service": service, "id": id, "version": version, "pid": child.id(), "running": running }),
                );
            }
        }
        json!({ "instances": instances, "flags": self.rollouts })
    }

    /// Returns once every instance has flushed its telemetry and gone.
    pub fn stop(&mut self) {
        let processes = self.deployments.values_mut().flat_map(|deployment| deployment.processes.drain(..));
        self.leaving.extend(processes.map(|process| dismiss(process.child)));
        for mut child in self.leaving.drain(..) {
            // Fails only if it has been waited for already.
            let _ = child.wait();
        }
    }

    fn deployment(&mut self, service: Service) -> &mut Deployment {
        self.deployments.get_mut(&service).expect("every service is deployed at the start")
    }

    fn restart_one(&mut self, service: Service, slot: usize) -> Result<()> {
        self.replace(service, slot, self.deployments[&service].processes[slot].release.clone())
    }

    /// The new instance takes traffic before the old one leaves.
    fn replace(&mut self, service: Service, slot: usize, release: Release) -> Result<()> {
        let new = self.spawn(service, slot, release)?;
        let old = std::mem::replace(&mut self.deployment(service).processes[slot], new);
        self.publish();
        self.leaving.retain_mut(|child| matches!(child.try_wait(), Ok(None)));
        self.leaving.push(dismiss(old.child));
        Ok(())
    }

    fn spawn(&mut self, service: Service, slot: usize, release: Release) -> Result<Process> {
        let Site { launcher, outside, stores, disk, credential, .. } = &self.site;
        let (suffix, host) = match service {
            // It draws nothing from the seed, which decides the other services alone.
            Service::Mailer => (rand::random_range(0..1 << 20), disk::HOST.to_owned()),
            _ => {
                (self.random.random_range(0..1 << 20), format!("node-{}", (slot + service as usize) % 3 + 1))
            }
        };
        let id = format!("{service}-{suffix:05x}");
        let launch = Launch {
            service,
            instance: id.clone(),
            version: release.version(),
            host,
            outside: *outside,
            stores: stores.clone(),
            disk: disk.clone(),
            credential: credential.clone(),
            settings: self.settings(release.defect.iter().cloned().collect()),
        };
        let mut child = Command::new(&launcher.program)
            .args(launcher.arguments)
            .arg("instance")
            // The user's OTEL_* settings and keys are not the shop's.
            .env_clear()
            .env("TOKIO_WORKER_THREADS", "1")
            // Ctrl-C reaches only the supervisor, which stops things in order.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {}", launcher.program.display()))?;
        tell(&mut child, &launch);
        let mut address = String::new();
        BufReader::new(child.stdout.take().expect("it is piped")).read_line(&mut address)?;
        let address = address.trim().parse().ok().with_context(|| format!("{service} did not start"))?;
        Ok(Process { id, release, address, defects: Vec::new(), child })
    }

    fn settings(&self, defects: Vec<Defect>) -> Settings {
        let addresses =
            |deployment: &Deployment| deployment.processes.iter().map(|each| each.address).collect();
        let peers = self.deployments.iter().map(|(service, each)| (*service, addresses(each))).collect();
        Settings { peers, rollouts: self.rollouts.clone(), defects }
    }

    fn publish(&mut self) {
        let mut settings = self.settings(Vec::new());
        for deployment in self.deployments.values_mut() {
            for process in &mut deployment.processes {
                let defects =
                    process.release.defect.iter().chain(&deployment.defects).chain(&process.defects);
                settings.defects = defects.cloned().collect();
                tell(&mut process.child, &settings);
            }
        }
        self.site.gateways.send_replace(settings.peers[&Service::Gateway].clone());
    }
}

fn tell(child: &mut Child, message: &impl Serialize) {
    if let Some(input) = &mut child.stdin {
        // A dead instance cannot be told, and its replacement will be.
        let _ = input.write_all(format!("{}\n", json!(message)).as_bytes());
    }
}

fn dismiss(mut child: Child) -> Child {
    child.stdin = None;
    child
}
