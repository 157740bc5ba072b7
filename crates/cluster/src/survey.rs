//! Questions about the cluster besides what is wrong: how ready it is, whose logs to read, and what was rolled out.

use std::collections::BTreeSet;

use inquest_core::{Entity, NextStep};
use jiff::Timestamp;

use crate::{
    checks,
    focus::{Focus, objects_of},
    logs::{self, Class},
    objects::{Cluster, Id, Kind, Pod, SYSTEM_NAMESPACE},
    rollouts,
    statement::{Statement, say},
    view::View,
    workload::Workload,
};

/// Beyond these, more pods of one workload say the same.
const PODS_A_WORKLOAD: usize = 2;
/// Few namespaces have none of these.
const BASIC_KINDS: [Kind; 4] = [Kind::Pod, Kind::Service, Kind::Event, Kind::Node];
/// How long the API keeps an event, by default.
const EVENT_SECONDS: i64 = 3600;

/// One container whose logs may tell something.
#[derive(Debug, Clone, PartialEq)]
pub struct LogSource<'a> {
    pub workload: Id<'a>,
    pub pod: Id<'a>,
    pub container: &'a str,
    pub is_unwell: bool,
    /// Whether an earlier run has logs of its own.
    pub has_previous: bool,
    pub has_current: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Readiness {
    pub wanted: u32,
    /// Pods that are wanted and not ready, with the extra ones of a stuck rollout. With none wanted, one is missing.
    pub missing: u32,
    pub last_crash: Option<Timestamp>,
    /// Whether pods of an earlier revision are still there, or the controller has yet to see the latest.
    pub is_rolling: bool,
}

/// A workload's latest rollout.
#[derive(Debug)]
pub struct Rollout<'a> {
    pub workload: Id<'a>,
    pub statement: Statement,
    pub at: Timestamp,
    pub revision: u64,
    pub undo: NextStep,
}

impl Cluster {
    /// Those that its workloads' addresses lead to, after the one that holds the cluster's DNS.
    pub fn namespaces_needed(&self) -> Vec<String> {
        let workloads = Workload::all(self);
        let hosts =
            workloads.values().flat_map(|workload| &workload.addresses).map(|its| its.address.host.as_str());
        let named = hosts.filter_map(|host| host.split_once(".svc")?.0.rsplit('.').next());
        let others = BTreeSet::from_iter(named.filter(|name| *name != SYSTEM_NAMESPACE));
        [SYSTEM_NAMESPACE].into_iter().chain(others).map(str::to_owned).collect()
    }
}

impl<'a> View<'a> {
    /// Crashed and unwell containers first, then those of the subject, then those that may call it or be called by it.
    pub fn log_sources(&self, focus: &Focus<'a>) -> Vec<LogSource<'a>> {
        let namespaces: BTreeSet<_> =
            self.workloads.keys().filter(|id| focus.contains(**id)).map(|id| id.namespace).collect();
        let mut sources = Vec::new();
        for workload in self.workloads.values().filter(|its| namespaces.contains(its.id.namespace)) {
            let unwell: Vec<_> = checks::unwell(self, workload).take(PODS_A_WORKLOAD).collect();
            let well = workload.live_pods().take(usize::from(unwell.is_empty()));
            for (pod, is_unwell) in unwell.iter().map(|pod| (*pod, true)).chain(well.map(|pod| (pod, false)))
            {
                let is_first =
                    |name: &String| pod.spec.containers.first().is_some_and(|first| first.name == *name);
                let telling = pod.statuses().filter(|status| {
                    is_first(&status.name) || is_unwell && (!status.ready || status.restart_count > 0)
                });
                sources.extend(telling.map(|status| LogSource {
                    workload: workload.id,
                    pod: pod.id(),
                    container: &status.name,
                    is_unwell,
                    has_previous: is_unwell && status.last_state.terminated.is_some(),
                    has_current: status.state.waiting.is_none(),
                }));
            }
        }
        sources.retain(|source| source.has_current || source.has_previous);
        sources.sort_by_key(|source| {
            (
                !source.is_unwell,
                !source.has_previous,
                !focus.contains(source.workload),
                self.workloads[&source.workload].addresses.is_empty(),
            )
        });
        sources
    }

    pub fn readiness(&self, id: Id) -> Option<Readiness> {
        let workload = self.workloads.values().find(|its| its.id == id && !its.is_job())?;
        let (wanted, ready) = workload.wanted_and_ready();
        let is_rolling = workload.controller.is_some_and(|its| {
            let is_unseen =
                its.status.observed_generation.is_some_and(|seen| Some(seen) < its.metadata.generation);
            is_unseen || its.kind == Kind::Deployment && its.status.updated_replicas < its.status.replicas
        });
        let unready = workload.live_pods().filter(|pod| !pod.is_ready()).count() as u32;
        let ends = workload
            .live_pods()
            .flat_map(|pod| &pod.status.container_statuses)
            .filter_map(|its| its.last_end()?.finished_at);
        Some(Readiness {
            wanted,
            missing: wanted.max(1).saturating_sub(ready).max(unready),
            is_rolling,
            last_crash: ends.max(),
        })
    }

    /// How the subject's workloads stand. Nothing where it has none.
    pub fn standing(&self, focus: &Focus<'a>) -> Option<Statement> {
        let workloads: Vec<_> =
            self.workloads.values().filter(|its| focus.contains(its.id) && !its.is_job()).collect();
        let counts = workloads.iter().map(|its| its.wanted_and_ready());
        let (wanted, ready) = counts.fold((0u32, 0u32), |sum, (wanted, ready)| {
            (sum.0.saturating_add(wanted), sum.1.saturating_add(ready.min(wanted)))
        });
        let first = workloads.first()?.id;
        let (id, whose) = match workloads[..] {
            [_] => (first, say!("of {}", first.named())),
            _ if workloads.iter().all(|its| its.id.namespace == first.namespace) => {
                (first.of_namespace(), say!("in namespace {}", first.of_namespace().named()))
            }
            _ => (Id::new(Kind::Namespace, "", "(all)"), say!("in the cluster")),
        };
        Some(say!(
            "{} of the {} wanted pods {} are ready",
            id.plain("ready pods", ready),
            id.plain("wanted pods", wanted),
            whose
        ))
    }

    /// Whether this error is of a failure to connect, although every pod of the entity that it is blamed on is well.
    pub fn is_belied(&self, entity: &Entity, namespace: Option<&str>, error: &str) -> bool {
        let objects = objects_of(self, entity, namespace);
        let mut workloads = objects.iter().filter_map(|id| self.workloads.get(id)).peekable();
        matches!(logs::class(error, self.catalog), Class::Dns | Class::Unreachable)
            && workloads.peek().is_some()
            && workloads.all(|its| !its.is_down() && checks::unwell(self, its).next().is_none())
    }

    /// What a diagnosis of the subject would have read, and is not there.
    pub fn gaps(&self, focus: &Focus<'a>) -> Vec<String> {
        let workloads = || self.workloads.values().filter(|its| focus.contains(its.id));
        let Some(namespace) = workloads().next().map(|its| its.id.namespace) else { return Vec::new() };
        // A live cluster says for itself what it could not read.
        let is_absent =
            |kind: &Kind| self.cluster.read_at.is_none() && !self.cluster.has_all(*kind, namespace);
        let absent = Vec::from_iter(BASIC_KINDS.into_iter().filter(is_absent).map(Kind::resource));
        let mut gaps = Vec::from_iter(
            (!absent.is_empty())
                .then(|| format!("the file has no {}, so they were not checked", absent.join(" or "))),
        );
        let is_silent = |pod: &&Pod| {
            self.seconds_since(pod.metadata.creation_timestamp) > EVENT_SECONDS
                && self.events(Kind::Pod, &pod.metadata).next().is_none()
        };
        let silent = workloads().flat_map(|its| checks::unwell(self, its)).find(is_silent);
        let silent = silent.filter(|_| !is_absent(&Kind::Event));
        gaps.extend(silent.map(|pod| format!("the events of pod {} have expired", pod.metadata.name)));
        gaps
    }

    /// The latest rollout of an entity's workload, if it changed anything.
    pub fn rollout(&self, entity: &Entity, namespace: Option<&str>) -> Option<Rollout<'a>> {
        let [id] = Vec::from_iter(
            objects_of(self, entity, namespace).into_iter().filter(|id| self.workloads.contains_key(id)),
        )[..] else {
            return None;
        };
        let [.., previous, latest] = rollouts::revisions(self, &self.workloads[&id])[..] else { return None };
        let differences = Some(rollouts::differences(previous.template, latest.template))
            .filter(|found| !found.is_empty())?;
        let statement = say!("{} rolled out {}", id.titled(), rollouts::rollout(id, latest, &differences));
        Some(Rollout {
            workload: id,
            statement,
            at: latest.at?,
            revision: latest.number,
            undo: rollouts::undo(id, previous),
        })
    }
}
