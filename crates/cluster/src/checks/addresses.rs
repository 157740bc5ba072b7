//! Addresses that a workload is given and that lead to no host, or to no port of a Service.

use inquest_core::CauseKind;

use super::{
    callers::{Callers, logged},
    dns, exposure,
};
use crate::{
    fault::{Certainty, Fault, kubectl},
    logs::Class,
    objects::{Id, Kind, Port, Service},
    statement::{Statement, say},
    view::View,
    workload::Workload,
    written::WrittenAddress,
};

/// Letters changed, dropped or swapped, up to which one name is a slip for another.
const MAX_SLIP: usize = 2;

pub fn check<'a>(view: &View<'a>, workload: &Workload<'a>, callers: &Callers<'_, 'a>) -> Vec<Fault<'a>> {
    if workload.live_pods().next().is_none() {
        return Vec::new();
    }
    let check = |written: &WrittenAddress<'a>| {
        let Some(meant) = view.service_meant(workload.id.namespace, &written.address.host) else {
            return no_such_host(view, workload, written, callers);
        };
        match view.service(meant) {
            Some(service) => no_such_port(view, workload, written, service, callers),
            None => no_such_service(view, workload, written, meant, callers),
        }
    };
    workload.addresses.iter().filter_map(check).collect()
}

fn wrong_address<'a>(
    workload: &Workload<'a>,
    written: &WrittenAddress,
    certainty: Certainty,
    why: Statement,
) -> Fault<'a> {
    let id = workload.id;
    let headline = say!("{} has a wrong address in {}, {}", id.named(), written.located(id), why);
    Fault::new(id, CauseKind::Errors, certainty, headline)
        .cutting_off()
        .origin(format!("address {}/{}", id.namespace, written.address))
        .step("Correct the address.", written.file.unwrap_or(id).kubectl("edit", &[]))
        .step("See which Services and ports exist.", kubectl(id.namespace, &["get", "services"]))
}

/// For a host outside the cluster.
fn no_such_host<'a>(
    view: &View<'a>,
    workload: &Workload<'a>,
    written: &WrittenAddress<'a>,
    callers: &Callers<'_, 'a>,
) -> Option<Fault<'a>> {
    let host = &written.address.host;
    let (logger, error) = callers.naming(workload.id, host).find(|(_, error)| error.class == Class::Dns)?;
    let certainty = match error.count {
        _ if is_optional(view, workload, host) => Certainty::Lead,
        _ if workload.is_down() => Certainty::Likely,
        ..dns::MIN_FAILURES => Certainty::Lead,
        _ => Certainty::Logged,
    };
    let fault = wrong_address(workload, written, certainty, say!("and that name does not resolve in DNS"));
    Some(Fault { waits_for: dns::servers(view), ..fault }.proof([logged(logger, error)]))
}

/// What many workloads that are ready call in vain is optional, as a tracing agent is.
fn is_optional<'a>(view: &View<'a>, workload: &Workload<'a>, host: &str) -> bool {
    let ready =
        view.in_namespace(workload.id.namespace).filter(|other| other.id != workload.id && !other.is_down());
    ready.filter(|other| other.addresses.iter().any(|its| its.address.host == host)).count() > 1
}

/// A variable may be left over, or be for a feature that is off. So more is needed than that its host is unknown.
fn no_such_service<'a>(
    view: &View<'a>,
    workload: &Workload<'a>,
    written: &WrittenAddress<'a>,
    meant: Id,
    callers: &Callers<'_, 'a>,
) -> Option<Fault<'a>> {
    let (id, host) = (workload.id, &written.address.host);
    let failure = callers.naming(id, host).next().map(|(logger, error)| logged(logger, error));
    // A bare name in a file may be one that the file defines, as nginx's upstreams are.
    if !view.cluster.has_all(Kind::Service, meant.namespace) || written.file.is_some() && failure.is_none() {
        return None;
    }
    let address = written.setting(id);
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
    let certainty = match (&failure, similar) {
        (Some(_), _) if is_optional(view, workload, host) => Certainty::Lead,
        (Some(_), None) if !workload.is_down() => Certainty::Logged,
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
    written: &WrittenAddress<'a>,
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
    let failure = own.map(|error| logged(workload.id, error)).or_else(|| callers.failure(id));
    let certainty = match failure {
        Some(_) => Certainty::Proven,
        None if written.file.is_some() => Certainty::Lead,
        None if service.is_proxied() || workload.is_down() => Certainty::Likely,
        None => return None,
    };
    // Where the pods and every caller agree on a port, it is the Service that is out of step.
    let all_agree =
        callers.addresses(id).iter().all(|(_, its)| its.address.port.is_none_or(|its| its == port));
    let of_service = wrong_mapping(view, service, workload.id, written.setting(workload.id), certainty);
    let fault = of_service.filter(|_| is_target && all_agree).unwrap_or_else(|| {
        wrong_address(
            workload,
            written,
            certainty,
            say!("and the port of {} is {}", id.titled(), self::ports(service)),
        )
    });
    Some(fault.proof(failure))
}

/// For a Service that does not expose the port on which its pods listen, and which is `called`.
pub fn wrong_mapping<'a>(
    view: &View<'a>,
    service: &'a Service,
    caller: Id,
    called: Statement,
    certainty: Certainty,
) -> Option<Fault<'a>> {
    let id = service.id();
    let headline = say!(
        "{} maps the wrong port: it exposes {}, and {} calls {}, where its pods listen",
        id.titled(),
        ports(service),
        caller.named(),
        called
    );
    let fault = Fault::new(*view.backends(id).first()?, CauseKind::Down, certainty, headline);
    Some(fault.cutting_off().step("Correct the Service's port.", id.kubectl("edit", &[])))
}

pub fn ports(service: &Service) -> Statement {
    let ports = service.spec.ports.iter().map(|its| its.port.to_string());
    service.id().setting("ports.port", Vec::from_iter(ports).join(","))
}

fn fails_to_reach<'a>(view: &View<'a>, workload: &Workload<'a>) -> bool {
    view.complaints_of(workload.id).iter().any(|complaint| complaint.is_about_reaching())
}
