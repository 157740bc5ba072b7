//! Takes each unwell pod to the check for the stage at which it is stuck.

use inquest_core::CauseKind;
use jiff::{SignedDuration, Timestamp};

use super::{crashes, images, nodes, probes, scheduling, startup};
use crate::{
    fault::{Certainty, Fault},
    logs::LogLine,
    objects::{Container, ContainerStatus, Event, Id, Kind, Pod, condition},
    statement::{Statement, say},
    view::View,
    workload::Workload,
};

/// A workload's pods mostly fail alike.
const MAX_PODS: usize = 4;
/// A pod may be unready for this long, beyond what its probes allow, and still be starting.
pub const STARTING_SECONDS: i64 = 60;
/// Deleting takes 30 s unless the pod asks for more.
const DELETING_SECONDS: i64 = 300;
/// The kubelet's longest wait between restarts.
const BACK_OFF: SignedDuration = SignedDuration::from_mins(5);

/// One pod under examination.
#[derive(Clone, Copy)]
pub struct Case<'v, 'a> {
    pub view: &'v View<'a>,
    pub workload: &'v Workload<'a>,
    pub pod: &'a Pod,
}

pub fn check<'a>(view: &View<'a>, workload: &Workload<'a>) -> Vec<Fault<'a>> {
    let cases = unwell(view, workload).take(MAX_PODS).map(|pod| Case { view, workload, pod });
    let mut faults: Vec<Fault> = cases.filter_map(Case::examine).collect();
    faults.dedup_by(|a, b| a.object == b.object && a.headline.pattern == b.headline.pattern);
    faults
}

/// The pods that are not ready or have restarted lately, and those that failed lately or were never replaced.
pub fn unwell<'a>(view: &View<'a>, workload: &Workload<'a>) -> impl Iterator<Item = &'a Pod> {
    let (wanted, ready) = workload.wanted_and_ready();
    workload.pods.iter().copied().filter(move |pod| match pod.status.phase.as_str() {
        "Succeeded" => false,
        "Failed" if workload.is_job() => super::jobs::is_failing(workload, pod),
        "Failed" => {
            view.is_recent(ended_at(view, pod)) || ready < wanted && workload.live_pods().next().is_none()
        }
        _ => !pod.is_ready() || pod.statuses().any(|status| restarted_lately(view, status)),
    })
}

pub fn restarted_lately(view: &View, status: &ContainerStatus) -> bool {
    status.restart_count > 0
        && status.last_state.terminated.as_ref().is_some_and(|end| view.is_recent(end.finished_at))
}

fn ended_at<'a>(view: &View<'a>, pod: &'a Pod) -> Option<Timestamp> {
    let of_containers = pod.statuses().filter_map(|status| status.last_end()?.finished_at);
    let of_conditions = pod.status.conditions.iter().filter_map(|condition| condition.last_transition_time);
    let of_events = view.events(Kind::Pod, &pod.metadata).filter_map(Event::last);
    of_containers.chain(of_conditions).chain(of_events).chain(pod.metadata.creation_timestamp).max()
}

impl<'a> Case<'_, 'a> {
    fn examine(self) -> Option<Fault<'a>> {
        let pod = self.pod;
        if self.view.node(&pod.spec.node_name).is_some_and(|node| node.not_ready().is_some()) {
            return None;
        }
        if pod.metadata.deletion_timestamp.is_some() {
            return self.stuck_deleting();
        }
        let fault = match pod.status.reason.as_str() {
            "Evicted" => return Some(nodes::evicted(self).since(ended_at(self.view, pod))),
            _ if pod.spec.node_name.is_empty() && !pod.has_ended() => scheduling::check(self),
            "" => self.containers().or_else(|| startup::before_containers(self)),
            reason => Some(nodes::rejected(self, reason)),
        }?;
        let since = fault.since.or_else(|| self.trouble_began());
        Some(fault.since(since).step("See the pod's state and events.", self.id().kubectl("describe", &[])))
    }

    /// A crash loop renews the `Ready` condition at each turn, so its warnings and its count of restarts come first.
    fn trouble_began(self) -> Option<Timestamp> {
        let (pod, events) = (self.pod, self.view.events(Kind::Pod, &self.pod.metadata));
        let warnings = events.filter(|event| event.r#type == "Warning" && self.view.is_recent(event.last()));
        let restarts = pod.statuses().map(|status| status.restart_count).max().filter(|count| *count > 0);
        let by_restarts =
            || self.view.now.checked_sub(BACK_OFF.checked_mul(restarts?.try_into().ok()?)?).ok();
        let unready = condition(&pod.status.conditions, "Ready").and_then(|ready| ready.last_transition_time);
        warnings
            .filter_map(Event::first)
            .min()
            .or_else(by_restarts)
            .or(unready)
            .max(pod.metadata.creation_timestamp)
    }

    fn containers(self) -> Option<Fault<'a>> {
        let spec = |name: &str| self.pod.spec.all_containers().find(|container| container.name == name);
        let faults = self.pod.statuses().filter_map(|status| {
            let container = spec(&status.name)?;
            images::check(self, container, status)
                .or_else(|| startup::container(self, container, status))
                .or_else(|| crashes::check(self, container, status))
                .or_else(|| probes::not_ready(self, container, status))
        });
        faults.min_by_key(|fault| std::cmp::Reverse(fault.certainty))
    }

    fn stuck_deleting(self) -> Option<Fault<'a>> {
        let metadata = &self.pod.metadata;
        let is_stuck = self.view.seconds_since(metadata.deletion_timestamp) > DELETING_SECONDS;
        let finalizer =
            self.id().setting("metadata.finalizers", metadata.finalizers.first().filter(|_| is_stuck)?);
        let headline =
            say!("a pod of {} is stuck terminating, held by the finalizer {}", self.who(), finalizer);
        let certainty = if self.workload.is_down() { Certainty::Likely } else { Certainty::Lead };
        Some(self.fault(CauseKind::Down, certainty, headline).since(metadata.deletion_timestamp))
    }

    pub fn id(self) -> Id<'a> {
        self.pod.id()
    }

    pub fn who(self) -> Statement {
        self.workload.id.named()
    }

    pub fn age_seconds(self) -> i64 {
        self.view.seconds_since(self.pod.metadata.creation_timestamp)
    }

    /// A fault of the pod's workload.
    pub fn fault(self, kind: CauseKind, certainty: Certainty, headline: Statement) -> Fault<'a> {
        Fault::new(self.workload.id, kind, certainty, headline)
    }

    /// The latest event with this reason and these words.
    pub fn event(self, reason: &str, words: &str) -> Option<&'a Event> {
        self.view
            .events(Kind::Pod, &self.pod.metadata)
            .find(|event| event.reason == reason && event.message.contains(words))
    }

    /// Oldest first.
    pub fn lines(self, container: &Container) -> Vec<&'a LogLine> {
        let is = |given: &str, wanted: &str| given.is_empty() || given == wanted;
        let is_its = |line: &&LogLine| is(&line.pod, self.id().name) && is(&line.container, &container.name);
        self.view.lines(self.workload.id).iter().copied().filter(is_its).collect()
    }

    /// Whether an earlier pod is still on its way out, and so may hold a port, a volume or room that this one needs.
    pub fn follows_another(self) -> bool {
        let leaving = self.workload.pods.iter().filter_map(|pod| pod.metadata.deletion_timestamp);
        leaving.max().is_some_and(|due| self.view.seconds_since(Some(due)) < STARTING_SECONDS)
    }

    /// What a component said about the pod, as a sentence of its own.
    pub fn reported(self, event: &Event) -> Statement {
        say!("Kubernetes reports for {}: {}", self.id().titled(), self.id().event(event))
    }

    pub fn setting(self, container: &Container, field: &str, value: impl ToString) -> Statement {
        self.id().setting(&format!("containers[{}].{field}", container.name), value)
    }

    pub fn container(self, container: &Container) -> Statement {
        self.id().plain("containers[].name", &container.name)
    }

    /// For a fault with no known mechanism, which would be explained if something that the pod calls were down.
    pub fn waiting_for_dependencies(self, fault: Fault<'a>) -> Fault<'a> {
        Fault { waits_for: self.view.dependencies(self.workload).into_iter().collect(), ..fault }
    }

    /// A step that opens the workload's manifest.
    pub fn edit(self, fault: Fault<'a>, text: &str) -> Fault<'a> {
        fault.step(text, self.workload.id.kubectl("edit", &[]))
    }
}
