//! Revisions of a workload, what differs between them, and whether the latest brought a fault.

use std::collections::BTreeSet;

use inquest_core::{CauseKind, NextStep, revision_target};
use jiff::Timestamp;

use crate::{
    checks,
    fault::{Certainty, Fault},
    objects::{Container, Id, Kind, Metadata, Pod, Template},
    statement::{Statement, say},
    view::View,
    workload::Workload,
};

/// More differences make a headline too long to read.
const MAX_DIFFERENCES: usize = 3;
const NONE: &str = "(none)";

#[derive(Debug, Clone, Copy)]
pub struct Revision<'a> {
    pub number: u64,
    pub template: &'a Template,
    /// When it was last rolled out, if that is known.
    pub at: Option<Timestamp>,
    holder: &'a Metadata,
}

/// One field that differs between two revisions.
#[derive(Debug, Clone, PartialEq)]
pub struct Difference {
    pub field: String,
    /// Before and after, where they may be shown.
    pub values: Option<(String, String)>,
}

impl Revision<'_> {
    fn owns(&self, pod: &Pod) -> bool {
        let hash = pod.metadata.labels.get("controller-revision-hash");
        pod.metadata.owner().is_some_and(|owner| owner.name == self.holder.name)
            || hash.is_some_and(|hash| self.holder.name.ends_with(hash))
    }
}

/// Oldest first.
pub fn revisions<'a>(view: &View<'a>, workload: &Workload<'a>) -> Vec<Revision<'a>> {
    let of_replica_sets =
        workload.children.iter().filter(|child| child.kind == Kind::ReplicaSet).filter_map(|child| {
            let holder = &child.metadata;
            let at = match holder.annotations.revision_history {
                // A roll-back reuses an old ReplicaSet, so only its new pods or the event tell when.
                Some(_) => {
                    let events =
                        workload.controller.into_iter().flat_map(|its| view.events(its.kind, &its.metadata));
                    let scaled_up = events
                        .filter(|event| event.message.contains(&format!("up replica set {} ", holder.name)));
                    let pods = workload.pods.iter().filter(|pod| pod.metadata.owner() == Some(child.id()));
                    scaled_up
                        .filter_map(|event| event.last())
                        .max()
                        .or(pods.filter_map(|pod| pod.metadata.creation_timestamp).min())
                }
                None => holder.creation_timestamp,
            };
            Some(Revision {
                number: holder.annotations.revision.as_ref()?.parse().ok()?,
                template: &child.spec.template,
                at,
                holder,
            })
        });
    let kept = view.cluster.revisions.iter().filter(|its| its.metadata.owner() == Some(workload.id));
    let kept = kept.map(|its| Revision {
        number: its.revision,
        template: &its.data.spec.template,
        at: its.metadata.creation_timestamp,
        holder: &its.metadata,
    });
    let mut all: Vec<_> = of_replica_sets.chain(kept).collect();
    all.sort_by_key(|revision| revision.number);
    all
}

/// Says which rollout brought a workload's own fault, if only the pods of its latest revision have it.
pub fn explain<'a>(view: &View<'a>, mut fault: Fault<'a>) -> Fault<'a> {
    let Some(workload) = view.workloads.get(&fault.object) else { return fault };
    let [ref earlier @ .., last_but_one, latest] = revisions(view, workload)[..] else { return fault };
    let serves = |revision: &Revision| workload.live_pods().any(|pod| revision.owns(pod) && pod.is_ready());
    // After two bad rollouts in a row, the good revision is the one that still serves.
    let serving = earlier.iter().copied().chain([last_but_one]).rfind(serves);
    let previous = serving.unwrap_or(last_but_one);
    let differences = differences(previous.template, latest.template);
    let unwell = checks::unwell(view, workload).filter(|pod| pod.metadata.deletion_timestamp.is_none());
    let is_since_previous = |pod: &Pod| latest.owns(pod) || serving.is_some_and(|serving| !serving.owns(pod));
    let is_only_in_latest = unwell.filter(|pod| !pod.has_ended()).all(is_since_previous);
    let is_fresh = latest.at.is_some() && view.is_recent(latest.at);
    // A fault of the Service, or of how many replicas there are, is not undone with the template.
    let is_of_template = fault.headline.key_fact().is_none_or(|fact| {
        fact.kind != Kind::Service && !fact.field.starts_with("spec.") && fault.certain_if_about.is_none()
    });
    if differences.is_empty() || !is_only_in_latest || !is_of_template || !(serving.is_some() || is_fresh) {
        return fault;
    }
    let id = workload.id;
    fault.headline = say!("{}. It began with {}", fault.headline, rollout(id, latest, &differences));
    let is_failing = fault.has_lasted && (serving.is_some() || fault.kind == CauseKind::Restarts);
    if is_failing || fault.certainty == Certainty::Logged {
        fault.certainty = fault.certainty.max(Certainty::Likely);
    }
    fault.kind = CauseKind::Deploy;
    fault.since = latest.at.or(fault.since);
    // The built-in roll-back goes back one revision.
    fault.targets.extend((previous.number == last_but_one.number).then(|| revision_target(latest.number)));
    fault.steps.insert(0, undo(id, previous));
    fault
}

pub fn undo(id: Id, previous: Revision) -> NextStep {
    let command = id.kubectl("rollout undo", &[&format!("--to-revision={}", previous.number)]);
    NextStep { text: "Roll back to the earlier revision.".to_owned(), command: Some(command) }
}

/// Such as ``revision 4, which changed `image` from `cart:1` to `cart:2` ``.
pub fn rollout(id: Id, revision: Revision, differences: &[Difference]) -> Statement {
    let told = differences.iter().take(MAX_DIFFERENCES).map(|Difference { field, values }| {
        let name = id.plain("changed field", field);
        match values {
            Some((old, new)) => say!(
                "{} from {} to {}",
                name,
                id.setting(&format!("{field} before"), old),
                id.setting(field, new)
            ),
            None => name,
        }
    });
    let more = if differences.len() > MAX_DIFFERENCES { say!(", and more") } else { say!("") };
    say!(
        "{}, which changed {}{}",
        id.plain("revision", revision_target(revision.number)),
        Statement::join("{}, {}", told),
        more
    )
}

/// A restart alone makes none.
pub fn differences(old: &Template, new: &Template) -> Vec<Difference> {
    let mut found = Vec::new();
    let names: BTreeSet<&String> =
        old.spec.all_containers().chain(new.spec.all_containers()).map(|its| &its.name).collect();
    for name in &names {
        let prefix = if names.len() > 1 { format!("{name}.") } else { String::new() };
        match [old, new].map(|template| template.spec.all_containers().find(|its| its.name == **name)) {
            [Some(old), Some(new)] => found.extend(
                of_container(old, new)
                    .into_iter()
                    .map(|its| Difference { field: format!("{prefix}{}", its.field), ..its }),
            ),
            sides => {
                let [old, new] = sides.map(|side| side.map_or(NONE.to_owned(), |its| its.image.clone()));
                found.push(Difference { field: format!("container {name}"), values: Some((old, new)) });
            }
        }
    }
    let rest = |template: &Template| crate::objects::PodSpec {
        containers: Vec::new(),
        init_containers: Vec::new(),
        ..template.spec.clone()
    };
    found.extend(of_fields(&rest(old), &rest(new)));
    // Charts roll out a changed ConfigMap or Secret through a checksum in an annotation.
    if found.is_empty() && old.metadata.annotations.restarted_at == new.metadata.annotations.restarted_at {
        found.push(Difference {
            field: "an annotation or another field that is not kept".to_owned(),
            values: None,
        });
    }
    found
}

fn of_container(old: &Container, new: &Container) -> Vec<Difference> {
    let rest = |container: &Container| Container { env: Vec::new(), ..container.clone() };
    let mut found = of_fields(&rest(old), &rest(new));
    found.sort_by_key(|difference| difference.field != "image");
    for name in BTreeSet::from_iter(old.env.iter().chain(&new.env).map(|variable| &variable.name)) {
        let sides = [old, new].map(|container| container.env.iter().find(|variable| variable.name == *name));
        let [before, after] = sides.map(|side| match side {
            None => NONE.to_owned(),
            Some(variable) => variable.value.as_ref().map_or("(a reference)".to_owned(), ToString::to_string),
        });
        if sides[0] != sides[1] {
            found.push(Difference {
                field: format!("env {name}"),
                values: (before != after).then_some((before, after)),
            });
        }
    }
    let hidden = [("command", old.command != new.command), ("args", old.args != new.args)];
    found.extend(
        hidden
            .iter()
            .filter(|(_, differs)| *differs)
            .map(|(field, _)| Difference { field: (*field).to_owned(), values: None }),
    );
    found
}

fn of_fields<T: serde::Serialize>(old: &T, new: &T) -> Vec<Difference> {
    let [old, new] = [old, new].map(crate::describe::fields);
    let fields = BTreeSet::from_iter(old.keys().chain(new.keys()));
    let differing = fields.into_iter().filter(|field| old.get(*field) != new.get(*field));
    let shown = |value: Option<&String>| value.map_or(NONE.to_owned(), String::clone);
    differing
        .map(|field| Difference {
            field: field.clone(),
            values: Some((shown(old.get(field)), shown(new.get(field)))),
        })
        .collect()
}
