//! Why a pod that has a node does not start: its sandbox, its mounts, or its containers' configuration.

use std::sync::LazyLock;

use inquest_core::CauseKind;
use regex::Regex;

use super::{
    crashes,
    pods::{Case, STARTING_SECONDS},
};
use crate::{
    fault::{Certainty, Fault, kubectl},
    objects::{Container, ContainerStatus, Kind},
    statement::{Statement, say},
};

/// Pulling a large image or attaching a disk takes minutes.
const CREATING_SECONDS: i64 = 600;

/// For a pod in which no container has run yet.
pub fn before_containers<'a>(case: Case<'_, 'a>) -> Option<Fault<'a>> {
    let has_run =
        case.pod.statuses().any(|status| status.state.waiting.is_none() || status.restart_count > 0);
    if has_run || case.pod.status.phase != "Pending" {
        return None;
    }
    let node = &case.pod.spec.node_name;
    let is_tied = case.workload.controller.is_some_and(|its| its.spec.template.spec.node_name == *node);
    if is_tied && case.view.node(node).is_none() && case.view.cluster.has_all(Kind::Node, "") {
        let why = say!("its nodeName is {}, and there is no such node", case.id().setting("nodeName", node));
        return Some(case.edit(cannot_start(case, why), "Correct or remove the nodeName."));
    }
    let reasons = ["FailedMount", "FailedAttachVolume", "FailedCreatePodSandBox", "Pulling", "Pulled"];
    let events = case.view.events(Kind::Pod, &case.pod.metadata);
    // The kubelet pulls only once the mounts and the sandbox are there, so earlier warnings are then over.
    let warnings: Vec<_> = events
        .filter(|event| reasons.contains(&event.reason.as_str()))
        .take_while(|event| event.r#type == "Warning")
        .collect();
    if let Some(event) = warnings.iter().find(|event| is_out_of_memory(&event.message)) {
        return Some(
            crashes::out_of_memory(case, case.pod.spec.containers.first()?, Certainty::Proven)
                .proof([case.reported(event)]),
        );
    }
    if let Some(fault) = warnings
        .iter()
        .find_map(|event| Some(missing_reference(case, event.text())?.proof([case.reported(event)])))
    {
        return (case.age_seconds() >= STARTING_SECONDS / 2).then_some(fault);
    }
    let is_summary = |text: &str| text.starts_with("Unable to attach or mount volumes");
    let Some(event) = warnings
        .iter()
        .min_by_key(|event| is_summary(event.text()))
        .filter(|_| case.age_seconds() >= STARTING_SECONDS)
    else {
        let phase = case.id().setting("status.phase", &case.pod.status.phase);
        let headline =
            say!("a pod of {} has a node but is still {}, and no event says why", case.who(), phase);
        return (case.age_seconds() >= CREATING_SECONDS)
            .then(|| case.fault(CauseKind::Down, Certainty::Lead, headline).lasting());
    };
    let said = case.id().event(event);
    if event.reason != "FailedCreatePodSandBox" {
        let headline =
            say!("{} cannot start, as a volume cannot be attached or mounted: {}", case.who(), said);
        // A disk takes a while to move from the node of the pod before.
        let is_moving = event.reason == "FailedAttachVolume" && case.age_seconds() < 2 * STARTING_SECONDS;
        let certainty = if is_moving || case.follows_another() { Certainty::Lead } else { Certainty::Proven };
        return Some(case.fault(CauseKind::Down, certainty, headline));
    }
    let node = case.id().sibling(Kind::Node, &case.pod.spec.node_name);
    let is_network =
        ["network", "cni", "ip address"].iter().any(|word| event.message.to_lowercase().contains(word));
    let part = if is_network { say!("network plugin (CNI)") } else { say!("container runtime") };
    let headline =
        say!("the {} of node {} cannot create a sandbox for {}: {}", part, node.named(), case.who(), said);
    Some(
        Fault::new(node, CauseKind::Down, Certainty::Likely, headline)
            .step("See the node's events.", node.kubectl("describe", &[])),
    )
}

pub fn container<'a>(
    case: Case<'_, 'a>,
    container: &'a Container,
    status: &'a ContainerStatus,
) -> Option<Fault<'a>> {
    let never_ran = status
        .last_end()
        .filter(|end| !status.ready && ["StartError", "ContainerCannotRun"].contains(&end.reason.as_str()));
    let is_refused = ["CreateContainerConfigError", "CreateContainerError", "RunContainerError"]
        .contains(&status.waiting_reason());
    let state = status.state.waiting.as_deref().filter(|_| is_refused).or(never_ran)?;
    let of_event = || case.event("Failed", "Error: ").map(|event| event.text().trim_start_matches("Error: "));
    let message =
        Some(state.message.as_str()).filter(|its| !its.is_empty()).or_else(of_event).unwrap_or(&state.reason);
    let said = case.id().message("state.message", message);
    if is_out_of_memory(message) {
        return Some(crashes::out_of_memory(case, container, Certainty::Proven));
    }
    if let Some(fault) = missing_reference(case, message) {
        // An operator may make a Secret a moment after the pod that needs it.
        let most =
            if case.age_seconds() < STARTING_SECONDS / 2 { Certainty::Lead } else { Certainty::Proven };
        return Some(fault.at_most(most).proof([say!(
            "the kubelet says of {}: {}",
            case.id().titled(),
            said
        )]));
    }
    let why = match message {
        _ if message.contains("runAsNonRoot") => {
            say!("its securityContext sets runAsNonRoot, which its image does not meet: {}", said)
        }
        _ if message.contains("exec: ") => say!("its command cannot be run: {}", said),
        _ => say!("its container {} cannot be created: {}", case.container(container), said),
    };
    Some(case.edit(cannot_start(case, why), "Change what the message names."))
}

fn is_out_of_memory(message: &str) -> bool {
    message.contains("OOM-killed") || message.contains("memory limit too low")
}

fn cannot_start<'a>(case: Case<'_, 'a>, why: Statement) -> Fault<'a> {
    case.fault(CauseKind::Down, Certainty::Proven, say!("{} cannot start: {}", case.who(), why))
}

/// Secrets are never read, so that one is missing is known only from the kubelet's words.
fn missing_reference<'a>(case: Case<'_, 'a>, message: &str) -> Option<Fault<'a>> {
    static MISSING: LazyLock<Regex> = LazyLock::new(|| {
        let object = r#"(?<kind>secret|configmap)s? "(?<name>[^"]+)" not found"#;
        let key = r"couldn't find key (?<key>\S+) in (?<holder>Secret|ConfigMap) (?:\S+/)?(?<of>\S+)";
        Regex::new(&format!(
            "{object}|{key}|references non-existent (?<source>secret|config) key: (?<item>\\S+)"
        ))
        .expect("the pattern is fixed")
    });
    let found = MISSING.captures(message)?;
    let text = |group: &str| found.name(group).map(|found| found.as_str());
    let is_secret = ["kind", "holder", "source"].into_iter().find_map(text)?.eq_ignore_ascii_case("secret");
    let (kind, list) =
        if is_secret { (say!("Secret"), "secrets") } else { (say!("ConfigMap"), "configmaps") };
    let name = |name: &str| case.id().setting(if is_secret { "secretRef" } else { "configMapRef" }, name);
    let key = text("key").or(text("item")).map(|key| case.id().setting("key", key));
    let why = match (key, text("name").or(text("of"))) {
        (Some(key), Some(holder)) => {
            say!("it refers to the key {}, which is missing from the {} {}", key, kind, name(holder))
        }
        (Some(key), None) => say!("it mounts the key {}, which is missing from its {}", key, kind),
        (None, missing) => say!("it refers to the {} {}, which does not exist", kind, name(missing?)),
    };
    let fault = cannot_start(case, why)
        .origin(format!("{} {}", case.id().namespace, &found[0]))
        .step("See which ones exist.", kubectl(case.id().namespace, &["get", list]));
    Some(case.edit(fault, "Create what is missing, or correct the reference."))
}
