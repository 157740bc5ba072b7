//! Follows a container's error to whoever is at fault.

use inquest_core::CauseKind;

use super::{addresses, databases, pods::Case};
use crate::{
    fault::{Certainty, Fault},
    logs::{Class, Complaint},
    objects::Container,
    statement::{Statement, say},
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
            Fault { kind: CauseKind::Saturation, ..own(Certainty::Proven, say!("it runs out of memory")) }
        }
        (Class::Credentials, _) => databases::refused(
            workload,
            own(Certainty::Proven, say!("its credentials are refused, so its password or user is wrong")),
        ),
        (Class::Configuration, _) => case.edit(
            own(Certainty::Proven, say!("configuration that it needs is missing")),
            "Set what the error names.",
        ),
        (Class::Connections | Class::ReadOnly, _) => databases::blame(view, workload, error)
            .unwrap_or_else(|| own(Certainty::Lead, say!("a database outside the cluster turns it away"))),
        (Class::Dns | Class::Unreachable, _) => unreachable(case, error, own),
        _ => {
            let headline = say!("{}, and its first error is {}", effect, line);
            case.waiting_for_dependencies(case.fault(CauseKind::Restarts, Certainty::Likely, headline))
        }
    }
}

fn unreachable<'a>(
    case: Case<'_, 'a>,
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
        let databases = view.in_namespace(workload.id.namespace).filter(|its| its.database().is_some());
        waits_for = view.dependencies(workload).into_iter().chain(databases.map(|its| its.id)).collect();
    }
    let verb = if error.class == Class::Dns { say!("resolve in DNS") } else { say!("connect to") };
    let stray = addresses::stray_port(view, workload).filter(|_| error.class != Class::Dns);
    let has_database = view.in_namespace(workload.id.namespace).any(|its| its.database().is_some());
    let is_mistyped = written.is_none() && stray.is_some() && has_database;
    let whom = match (written, stray) {
        (Some(its), _) => {
            say!(
                "the address {} in its env",
                workload.id.setting(&format!("env.{}", its.variable), &its.address)
            )
        }
        (None, Some(stray)) => say!("the port in its env, where {}", stray),
        (None, None) => say!("a host or port that it needs"),
    };
    let is_outside =
        written.is_some_and(|its| view.service_meant(workload.id.namespace, &its.address.host).is_none());
    let certainty = match is_outside && error.class != Class::Dns {
        true => Certainty::Lead,
        false if is_mistyped => Certainty::Proven,
        false => Certainty::Likely,
    };
    Fault { waits_for, ..own(certainty, say!("it cannot {} {}", verb, whom)) }
}
