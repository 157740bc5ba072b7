//! Two programs that want one port. The containers of a pod share one network, so only one of them can have it.

use inquest_core::CauseKind;

use super::pods::Case;
use crate::{
    fault::{Certainty, Fault},
    logs::{Class, Complaint},
    objects::{Container, ContainerPort, PodSpec},
    statement::{Statement, say},
};

/// `error` is the first of the container's run that ended.
pub fn clash<'a>(
    case: Case<'_, 'a>,
    container: &Container,
    effect: &Statement,
    error: Option<&Complaint>,
) -> Option<Fault<'a>> {
    let spec = &case.pod.spec;
    let line = error
        .filter(|error| error.class == Class::PortInUse)
        .map(|error| case.id().message("log", &error.text));
    // A port may be declared twice and used once, so an error of another kind counts for more.
    let is_explained = line.is_none() && error.is_some_and(|error| error.class != Class::Other);
    let shared = shared_port(spec, container).filter(|_| !is_explained);
    let why = match (shared, &line) {
        (Some((other, port)), _) => say!(
            "its containers {} and {} both listen on port {}",
            case.container(container),
            case.container(other),
            case.setting(container, "ports.containerPort", port)
        ),
        (None, Some(line)) if spec.lasting_containers().count() > 1 => {
            let others = spec.lasting_containers().filter(|its| its.name != container.name);
            let names = Statement::join("{}, {}", others.map(|its| case.container(its)));
            say!("another of its containers ({}) already uses the port: {}", names, line)
        }
        (None, Some(line)) if spec.host_network => {
            say!(
                "with {}, the port is already in use on its node: {}",
                case.id().setting("hostNetwork", "hostNetwork: true"),
                line
            )
        }
        (None, Some(line)) => say!("the port is already in use: {}", line),
        (None, None) => return None,
    };
    let fault =
        case.fault(CauseKind::Restarts, Certainty::Proven, say!("{} on a port conflict: {}", effect, why));
    let logged = line.filter(|_| shared.is_some()).map(|line| say!("{} logs {}", case.id().titled(), line));
    Some(case.edit(fault.proof(logged), "Give each container, sidecars included, a port of its own."))
}

/// Another container that declares one of this one's ports.
fn shared_port<'s>(spec: &'s PodSpec, container: &Container) -> Option<(&'s Container, u16)> {
    let is_own = |port: &&ContainerPort| {
        container
            .ports
            .iter()
            .any(|own| (own.container_port, own.protocol) == (port.container_port, port.protocol))
    };
    let mut others = spec.lasting_containers().filter(|other| other.name != container.name);
    others.find_map(|other| Some((other, other.ports.iter().find(is_own)?.container_port)))
}
