//! What the objects say has changed: rollouts, scaling, restarts, nodes, and Argo CD's and Flux's releases.

use inquest_core::{Change, ChangeKind, TimeRange};
use jiff::{SignedDuration, Timestamp};

use crate::{
    objects::{Id, Kind, Release},
    rollouts::{self, Revision},
    view::View,
    workload::Workload,
};

/// A Deployment scales its ReplicaSets for as long as a rollout lasts. This is its default deadline.
const ROLLOUT: SignedDuration = SignedDuration::from_mins(10);
const NODE_EVENTS: [(&str, ChangeKind); 5] = [
    ("Rebooted", ChangeKind::Restart),
    ("NodeNotReady", ChangeKind::Other),
    ("NodeNotSchedulable", ChangeKind::Configuration),
    ("RemovingNode", ChangeKind::Scale),
    ("SystemOOM", ChangeKind::Other),
];

/// A change, and the versions before and after it where it has them.
#[derive(Debug, Clone, PartialEq)]
pub struct Changed {
    pub change: Change,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl<'a> View<'a> {
    /// Those of one namespace or of all, and of the nodes.
    pub fn changes(&self, range: TimeRange, namespace: Option<&str>) -> Vec<Changed> {
        let mut found = Vec::new();
        for workload in
            self.workloads.values().filter(|its| namespace.is_none_or(|name| its.id.namespace == name))
        {
            let revisions = rollouts::revisions(self, workload);
            let pairs = revisions.windows(2).filter(|pair| pair[1].at.is_some_and(|at| range.contains(at)));
            found.extend(pairs.filter_map(|pair| rollout(workload.id, pair[0], pair[1])));
            found.extend(self.scaling(workload, &revisions));
            found.extend(restart(workload));
            let releases = self.cluster.releases.iter().filter(|release| manages(release, workload));
            found.extend(releases.flat_map(|release| released(release, workload.id)));
        }
        for event in &self.cluster.events {
            let kind = NODE_EVENTS.iter().find(|(reason, _)| *reason == event.reason).map(|(_, kind)| *kind);
            if let (Some(kind), Some(node)) = (kind, event.about().filter(|about| about.kind == Kind::Node)) {
                found.extend(changed(event.last(), node, kind, format!("node: {}", event.reason)));
            }
        }
        found.retain(|its| range.contains(its.change.at));
        found
    }

    fn scaling(&self, workload: &Workload<'a>, revisions: &[Revision]) -> Vec<Changed> {
        let autoscalers =
            self.cluster.autoscalers.iter().filter(|its| crate::checks::autoscaled(its) == Some(workload.id));
        let rescales = autoscalers.flat_map(|its| self.events(its.kind, &its.metadata));
        let mut events: Vec<_> = rescales.filter(|event| event.reason == "SuccessfulRescale").collect();
        if events.is_empty() {
            let is_in_rollout = |time: Timestamp| {
                let mut since =
                    revisions.iter().filter_map(|revision| revision.at).map(|at| time.duration_since(at));
                since.any(|since| {
                    since.abs().as_secs() <= 5
                        || revisions.len() > 1 && since.is_positive() && since <= ROLLOUT
                })
            };
            let own = workload.controller.into_iter().flat_map(|its| self.events(its.kind, &its.metadata));
            events.extend(own.filter(|event| {
                event.reason == "ScalingReplicaSet" && !event.last().is_some_and(is_in_rollout)
            }));
        }
        events
            .iter()
            .filter_map(|event| {
                changed(event.last(), workload.id, ChangeKind::Scale, format!("scale: {}", event.text()))
            })
            .collect()
    }
}

fn changed(at: Option<Timestamp>, id: Id, kind: ChangeKind, detail: String) -> Option<Changed> {
    Some(Changed {
        change: Change { at: at?, service: id.name.to_owned(), kind, detail, url: None },
        from: None,
        to: None,
    })
}

fn rollout(id: Id, old: Revision, new: Revision) -> Option<Changed> {
    let differences = rollouts::differences(old.template, new.template);
    if differences.is_empty() {
        return changed(new.at, id, ChangeKind::Restart, format!("restart: revision {}", new.number));
    }
    let images =
        differences.iter().find(|its| its.field.ends_with("image")).and_then(|its| its.values.as_ref());
    let kind = if images.is_some() { ChangeKind::Deploy } else { ChangeKind::Configuration };
    let detail = rollouts::rollout(id, new, &differences).to_string().replace('`', "");
    Some(Changed {
        from: images.and_then(|(old, _)| tag(old)),
        to: images.and_then(|(_, new)| tag(new)),
        ..changed(new.at, id, kind, detail)?
    })
}

fn tag(image: &str) -> Option<String> {
    let (_, tag) = image.split('@').next()?.rsplit('/').next()?.split_once(':')?;
    Some(tag.to_owned())
}

/// The latest one. A container's status keeps no earlier.
fn restart(workload: &Workload) -> Option<Changed> {
    let statuses = workload.live_pods().flat_map(|pod| &pod.status.container_statuses);
    let ends = statuses.filter_map(|status| Some((status, status.last_state.terminated.as_ref()?)));
    let (status, end) = ends.max_by_key(|(_, end)| end.finished_at)?;
    changed(
        end.finished_at,
        workload.id,
        ChangeKind::Restart,
        format!("restart: container {} ended ({})", status.name, end.reason),
    )
}

fn manages(release: &Release, workload: &Workload) -> bool {
    let id = workload.id;
    let is_labelled = |group: &str| {
        let label =
            |key: &str| workload.controller?.metadata.labels.get(&format!("{group}.toolkit.fluxcd.io/{key}"));
        label("name") == Some(&release.metadata.name)
            && label("namespace") == Some(&release.metadata.namespace)
    };
    match release.kind {
        Kind::Kustomization => is_labelled("kustomize"),
        Kind::HelmRelease => is_labelled("helm"),
        _ => release
            .status
            .resources
            .iter()
            .any(|its| its.name == id.name && its.namespace == id.namespace && its.kind == id.kind.name()),
    }
}

fn released(release: &Release, workload: Id) -> Vec<Changed> {
    let status = &release.status;
    let mut history: Vec<(Option<Timestamp>, &str)> = match release.kind {
        Kind::Application => {
            status.history.iter().map(|past| (past.deployed_at, past.revision.as_str())).collect()
        }
        Kind::HelmRelease => {
            status.history.iter().map(|past| (past.last_deployed, past.chart_version.as_str())).collect()
        }
        // Flux renews a Kustomization's conditions at each reconciliation, so only its history can date a release.
        _ => status
            .history
            .iter()
            .map(|past| (past.first_reconciled, past.metadata.revision.as_str()))
            .collect(),
    };
    history.sort();
    let tool = if release.kind == Kind::Application { "Argo CD" } else { "Flux" };
    let told = history.iter().enumerate().filter_map(|(index, (at, revision))| {
        let detail = format!("deploy: {tool} {} applied {revision:.32}", release.id().titled());
        let commit = |revision: &str| {
            revision.rsplit(':').next().filter(|_| release.kind != Kind::HelmRelease).map(str::to_owned)
        };
        let from = index.checked_sub(1).and_then(|before| commit(history[before].1));
        Some(Changed { from, to: commit(revision), ..changed(*at, workload, ChangeKind::Deploy, detail)? })
    });
    told.collect()
}
