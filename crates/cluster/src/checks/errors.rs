//! Follows a container's error to whoever is at fault.

use inquest_core::CauseKind;

use super::{databases, dns, hidden, pods::Case};
use crate::{
    fault::{Certainty, Fault},
    logs::{Class, Complaint, is_about_database},
    objects::{Container, Pod},
    statement::{Statement, say},
    workload::Workload,
};

/// `effect` says what it does to the workload.
pub fn follow<'a>(
    case: Case<'_, 'a>,
    container: &Container,
    effect: &Statement,
    error: &Complaint,
) -> Fault<'a> {
    let (view, workload) = (case.view, case.workload);
    let line = case.id().message("log", &error.text);
    let own = |certainty, why: Statement| {
        case.fault(CauseKind::Restarts, certainty, say!("{}: {}: {}", effect, why, line))
    };
    let mounts =
        container.volume_mounts.iter().filter(|mount| !mount.mount_path.starts_with("/var/run/secrets"));
    let is_storage = |name: &str| {
        case.pod
            .spec
            .volumes
            .iter()
            .any(|its| its.name == name && its.config_map.is_none() && its.secret.is_none())
    };
    let named = mounts.clone().find(|mount| error.text.contains(&mount.mount_path));
    // A path that is not absolute is in the working folder, which is most often the volume.
    let mount = named.or_else(|| {
        mounts
            .clone()
            .find(|mount| is_storage(&mount.name) && !error.text.contains(" /") && !error.text.contains("'/"))
    });
    let path = mount.map(|mount| case.setting(container, "volumeMounts.mountPath", &mount.mount_path));
    let is_about_files =
        ["permission denied", "eacces"].iter().any(|words| error.text.to_lowercase().contains(words));
    match (error.class, path) {
        (Class::Permission, Some(path)) if is_about_files => {
            let user = container.security_context.run_as_user.or(case.pod.spec.security_context.run_as_user);
            let user = user
                .map(|user| say!(" to user {}", case.id().plain("securityContext.runAsUser", user)))
                .unwrap_or_default();
            let fault = own(
                Certainty::Proven,
                say!("permission is denied{} on the volume mounted at {}", user, path),
            );
            case.edit(
                fault,
                "Set fsGroup or runAsUser to suit the volume's owner, or change its permissions.",
            )
        }
        (Class::ReadOnlyFiles, Some(path)) if mount.is_some_and(|mount| mount.read_only) => case.edit(
            own(Certainty::Proven, say!("it writes to the volume at {}, which is mounted readOnly", path)),
            "Remove readOnly from the mount.",
        ),
        (Class::ReadOnlyFiles, _) if container.security_context.read_only_root_filesystem => {
            let setting = case.setting(container, "securityContext", "readOnlyRootFilesystem");
            case.edit(
                own(Certainty::Proven, say!("it writes outside its volumes, which {} forbids", setting)),
                "Mount an emptyDir where it writes.",
            )
        }
        (Class::Disk, Some(path)) => Fault {
            kind: CauseKind::Saturation,
            ..own(Certainty::Proven, say!("its volume at {} is full", path))
        },
        (Class::Memory, _) => {
            let limit = container.resources.limits.get("memory");
            let limit = limit.map(|limit| {
                say!(", with a limit of {}", case.setting(container, "resources.limits.memory", limit))
            });
            let why = say!("it runs out of memory{}", limit.unwrap_or_default());
            Fault { kind: CauseKind::Saturation, ..own(Certainty::Proven, why) }
        }
        (Class::Credentials, _) => databases::refused(
            workload,
            own(Certainty::Proven, say!("its credentials are refused, so its password or user is wrong")),
        ),
        (Class::Configuration, _) => case.edit(
            own(Certainty::Proven, say!("configuration that it needs is missing")),
            "Set what the error names.",
        ),
        (class, _) if class.is_databases_fault() => databases::blame(view, workload, error)
            .unwrap_or_else(|| own(Certainty::Lead, say!("a database outside the cluster turns it away"))),
        (Class::Dns | Class::Unreachable, _) => unreachable(case, container, error, own),
        _ => {
            let headline = say!("{}, and its first error is {}", effect, line);
            case.waiting_for_dependencies(case.fault(CauseKind::Restarts, Certainty::Likely, headline))
        }
    }
}

fn unreachable<'a>(
    case: Case<'_, 'a>,
    container: &Container,
    error: &Complaint,
    own: impl Fn(Certainty, Statement) -> Fault<'a>,
) -> Fault<'a> {
    let (view, workload) = (case.view, case.workload);
    let named = view.services_named(workload.id.namespace, error);
    let mut waits_for: Vec<_> =
        named.iter().flat_map(|service| view.backends(service.id())).copied().collect();
    let written = workload.addresses.iter().find(|its| error.names(&its.address.host));
    if waits_for.is_empty() && written.is_none() {
        // Many clients do not say whom they called, and the address may be in a Secret.
        let databases = view.in_namespace(workload.id.namespace).filter(|its| its.database.is_some());
        waits_for = view.dependencies(workload).into_iter().chain(databases.map(|its| its.id)).collect();
    }
    let is_dns = error.class == Class::Dns;
    let stray = hidden::stray_port(view, workload).filter(|_| written.is_none() && !is_dns);
    let has_database = view.in_namespace(workload.id.namespace).any(|its| its.database.is_some());
    let is_outside =
        written.is_some_and(|its| view.service_meant(workload.id.namespace, &its.address.host).is_none());
    let was_early = waits_for.iter().any(|id| was_not_up(case, container, &view.workloads[id]));
    let is_only_explanation = has_database && is_about_database(&error.text) && !was_early;
    let is_mistyped = stray.as_ref().is_some_and(|stray| stray.is_slip || is_only_explanation);
    let certainty = match is_outside && !is_dns || was_early {
        _ if is_mistyped => Certainty::Proven,
        true => Certainty::Lead,
        false => Certainty::Likely,
    };
    let whom = match (written, stray) {
        (Some(its), _) => say!("the address {}", its.setting(workload.id)),
        (None, Some(stray)) => say!("the port in its env, where {}", stray.statement),
        (None, None) if is_about_database(&error.text) => say!("the host and port of its database"),
        (None, None) => say!("a host or port that it needs"),
    };
    let verb = if is_dns { say!("resolve in DNS") } else { say!("connect to") };
    waits_for.extend(view.networking().into_iter().chain(dns::servers(view).into_iter().filter(|_| is_dns)));
    Fault { waits_for, ..own(certainty, say!("it cannot {} {}", verb, whom)) }
}

/// Whether what the container needs is down, or came up only after the run that failed had begun.
fn was_not_up(case: Case, container: &Container, needed: &Workload) -> bool {
    let status = case.pod.statuses().find(|status| status.name == container.name);
    let began = status.and_then(|status| status.last_end()?.started_at);
    let up = needed.live_pods().filter_map(Pod::ready_since).min();
    needed.id != case.workload.id && (needed.is_down() || began.zip(up).is_some_and(|(began, up)| began < up))
}
