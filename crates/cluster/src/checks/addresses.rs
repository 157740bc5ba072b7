//! Addresses in a workload's environment that lead to no Service, or to no port of one.

use inquest_core::CauseKind;

use super::{exposure, services::Callers};
use crate::{
    fault::{Certainty, Fault, kubectl},
    logs::Class,
    objects::{Id, Kind, Port, Service},
    statement::{Statement, say},
    view::View,
    workload::{EnvAddress, Workload, is_database_port},
};

/// Letters changed, dropped or swapped, up to which one name is a slip for another.
const MAX_SLIP: usize = 2;

pub fn check<'a>(view: &View<'a>, workload: &Workload<'a>, callers: &Callers<'_, 'a>) -> Vec<Fault<'a>> {
    if workload.live_pods().next().is_none() {
        return Vec::new();
    }
    let check = |written: &EnvAddress<'a>| {
        let meant = view.service_meant(workload.id.namespace, &written.address.host)?;
        match view.service(meant) {
            Some(service) => no_such_port(view, workload, written, service, callers),
            None => no_such_service(view, workload, written, meant, callers),
        }
    };
    workload.addresses.iter().filter_map(check).chain(logged_port(view, workload)).collect()
}

fn wrong_address<'a>(
    workload: &Workload<'a>,
    written: &EnvAddress,
    certainty: Certainty,
    why: Statement,
) -> Fault<'a> {
    let id = workload.id;
    let address = id.setting(&format!("env.{}", written.variable), &written.address);
    let variables =
        [written.variable].into_iter().chain(written.port_variable).map(|name| id.plain("env.name", name));
    let variables = Statement::join("{} with {}", variables);
    let headline =
        say!("{} has a wrong address in its env: {} is {}, {}", id.named(), variables, address, why);
    Fault::new(id, CauseKind::Errors, certainty, headline)
        .cutting_off()
        .step("Correct the variable.", id.kubectl("edit", &[]))
        .step("See which Services and ports exist.", kubectl(id.namespace, &["get", "services"]))
}

/// A variable may be left over, or be for a feature that is off. So more is needed than that its host is unknown.
fn no_such_service<'a>(
    view: &View<'a>,
    workload: &Workload<'a>,
    written: &EnvAddress<'a>,
    meant: Id,
    callers: &Callers<'_, 'a>,
) -> Option<Fault<'a>> {
    let (id, failure) = (workload.id, callers.failure_naming(workload.id, &written.address.host));
    if !view.cluster.has_all(Kind::Service, meant.namespace) {
        return None;
    }
    let address = id.setting(&format!("env.{}", written.variable), &written.address);
    if let Some(fault) =
        exposure::called(view, meant, say!("{} calls it at {}", id.named(), address), &failure)
    {
        return Some(fault);
    }
    let used = view.services_used(workload);
    let is_slip = |other: &&Id| {
        let is_near = strsim::damerau_levenshtein(other.name, meant.name) <= MAX_SLIP
            && meant.name.len() > 3 * MAX_SLIP;
        let is_extended =
            meant.name.strip_prefix(other.name).is_some_and(|rest| rest.starts_with(['-', '_']));
        other.namespace == meant.namespace
            && !used.contains(other)
            && !view.backends(**other).contains(&id)
            && (is_near || is_extended)
    };
    let similar = view.services.keys().find(is_slip);
    let sharers = view
        .in_namespace(id.namespace)
        .filter(|other| other.addresses.iter().any(|its| its.address.host == written.address.host));
    let certainty = match (&failure, similar) {
        // What many running workloads call in vain is optional, as a tracing agent is.
        (Some(_), _) if sharers.count() > 2 && !workload.is_down() => Certainty::Lead,
        (Some(_), _) => Certainty::Proven,
        (None, Some(similar)) if callers.addresses(*similar).is_empty() || fails_to_reach(view, workload) => {
            Certainty::Likely
        }
        (None, _) => return None,
    };
    let hint = similar.map(|similar| say!(" (there is {})", similar.named())).unwrap_or_default();
    Some(
        wrong_address(workload, written, certainty, say!("and no Service has that name{}", hint))
            .proof(failure),
    )
}

fn no_such_port<'a>(
    view: &View<'a>,
    workload: &Workload<'a>,
    written: &EnvAddress<'a>,
    service: &'a Service,
    callers: &Callers<'_, 'a>,
) -> Option<Fault<'a>> {
    let (id, port, ports) = (service.id(), written.address.port?, &service.spec.ports);
    let backends = || view.backends(id).iter().map(|backend| &view.workloads[backend]);
    let is_declared =
        backends().filter_map(Workload::spec).any(|spec| spec.ports().any(|its| its.container_port == port));
    let is_target = is_declared || ports.iter().any(|its| its.target() == Port::Number(port));
    if ports.is_empty() || ports.iter().any(|its| its.port == port) || !service.is_proxied() && is_target {
        return None;
    }
    let errors = view.complaints_of(workload.id).iter().filter(|its| its.class == Class::Unreachable);
    let own = errors
        .clone()
        .find(|error| error.names(&port.to_string()))
        .or(errors.clone().next().filter(|_| workload.is_down()));
    let failure =
        own.map(|error| super::services::logged(workload.id, error)).or_else(|| callers.failure(id));
    let certainty = match failure {
        Some(_) => Certainty::Proven,
        None if service.is_proxied() || workload.is_down() => Certainty::Likely,
        None => return None,
    };
    let exposed = self::ports(service);
    // Where the pods and every caller agree on a port, it is the Service that is out of step.
    let all_agree =
        callers.addresses(id).iter().all(|(_, its)| its.address.port.is_none_or(|its| its == port));
    let fault = match backends().next().filter(|_| is_target && all_agree) {
        Some(backend) => {
            let called = workload.id.setting(&format!("env.{}", written.variable), &written.address);
            let headline = say!(
                "{} maps the wrong port: it exposes {}, and {} calls {}, where its pods listen",
                id.titled(),
                exposed,
                workload.id.named(),
                called
            );
            Fault::new(backend.id, CauseKind::Down, certainty, headline)
                .cutting_off()
                .step("Correct the Service's port.", id.kubectl("edit", &[]))
        }
        None => wrong_address(
            workload,
            written,
            certainty,
            say!("and the port of {} is {}", id.titled(), exposed),
        ),
    };
    Some(fault.proof(failure))
}

/// A port that an error shows being called, where the address is in a file or a Secret.
fn logged_port<'a>(view: &View<'a>, workload: &Workload<'a>) -> Option<Fault<'a>> {
    let id = workload.id;
    let is_in_env = |port| {
        view.in_namespace(id.namespace)
            .flat_map(|its| &its.addresses)
            .any(|its| its.address.port == Some(port))
    };
    let errors = view.complaints_of(id).iter().filter(|its| its.class == Class::Unreachable);
    errors.filter(|error| error.count > 1 || workload.is_down()).find_map(|error| {
        let (service, port) = view.services_named(id.namespace, error).into_iter().find_map(|service| {
            let port = error.port_of(&service.metadata.name).or(error.port_of(&service.spec.cluster_ip))?;
            let is_right =
                service.spec.ports.iter().any(|its| its.port == port || its.target() == Port::Number(port));
            (service.is_proxied() && !is_right && !is_in_env(port)).then_some((service, port))
        })?;
        let called = id.setting("port in log", port);
        let headline = say!(
            "{} is configured with a wrong address: it calls port {} of {}, whose port is {}",
            id.named(),
            called,
            service.id().titled(),
            ports(service)
        );
        let fault = Fault::new(id, CauseKind::Errors, Certainty::Proven, headline)
            .proof([super::services::logged(id, error)]);
        Some(fault.cutting_off().step("See where its configuration comes from.", id.kubectl("describe", &[])))
    })
}

fn ports(service: &Service) -> Statement {
    let ports = service.spec.ports.iter().map(|its| its.port.to_string());
    service.id().setting("ports.port", Vec::from_iter(ports).join(","))
}

/// A port in the environment that nothing listens on, and whose host cannot be seen: it may be in a Secret.
pub fn stray_port<'a>(view: &View<'a>, workload: &Workload<'a>) -> Option<Statement> {
    let (id, spec) = (workload.id, workload.spec()?);
    let is_known = |port: u16| {
        is_database_port(port)
            || spec.ports().any(|its| its.container_port == port)
            || workload.addresses.iter().any(|its| its.address.port == Some(port))
            || view.services.values().flat_map(|service| &service.spec.ports).any(|its| its.port == port)
    };
    let variables =
        spec.all_containers().flat_map(|container| &container.env).filter(|its| its.name != "PORT");
    let mut ports = variables.filter_map(|variable| Some((&variable.name, variable.value.as_ref()?.port?)));
    let (name, port) =
        ports.find(|(_, port)| !is_known(*port) && view.cluster.has_all(Kind::Service, id.namespace))?;
    Some(say!(
        "{} is {}, which no Service has",
        id.plain("env.name", name),
        id.setting(&format!("env.{name}"), port)
    ))
}

fn fails_to_reach<'a>(view: &View<'a>, workload: &Workload<'a>) -> bool {
    view.complaints_of(workload.id).iter().any(|complaint| complaint.is_about_reaching())
}
