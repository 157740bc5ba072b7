//! Wrong ports where the address cannot be seen, since it is in a Secret, an image or the code.

use inquest_core::CauseKind;

use super::{
    addresses::{ports, wrong_mapping},
    callers::logged,
};
use crate::{
    fault::{Certainty, Fault},
    logs::Class,
    objects::{Kind, Port},
    statement::{Statement, say},
    view::View,
    workload::{Workload, database_at},
};

/// A variable whose port nothing listens on, and whose host cannot be seen.
pub struct StrayPort {
    pub statement: Statement,
    /// Whether a database's Service has nearly that port.
    pub is_slip: bool,
}

/// A port that an error shows being called.
pub fn logged_port<'a>(view: &View<'a>, workload: &Workload<'a>) -> Option<Fault<'a>> {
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
            let is_right = service.spec.ports.iter().any(|its| its.port == port);
            (service.is_proxied() && !is_right && !is_in_env(port)).then_some((service, port))
        })?;
        let called = id.setting("port in log", port);
        if service.spec.ports.iter().any(|its| its.target() == Port::Number(port)) {
            let fault = wrong_mapping(view, service, id, called, Certainty::Likely)?;
            return Some(fault.proof([logged(id, error)]));
        }
        let headline = say!(
            "{} is configured with a wrong address: it calls port {} of {}, whose port is {}",
            id.named(),
            called,
            service.id().titled(),
            ports(service)
        );
        let fault = Fault::new(id, CauseKind::Errors, Certainty::Proven, headline).proof([logged(id, error)]);
        Some(fault.cutting_off().step("See where its configuration comes from.", id.kubectl("describe", &[])))
    })
}

pub fn stray_port<'a>(view: &View<'a>, workload: &Workload<'a>) -> Option<StrayPort> {
    let (id, spec) = (
        workload.id,
        workload.spec().filter(|_| view.cluster.has_all(Kind::Service, workload.id.namespace))?,
    );
    let served = || {
        view.services
            .values()
            .flat_map(|service| service.spec.ports.iter().map(move |its| (service.id(), its.port)))
    };
    let is_known = |port: u16| {
        database_at(port).is_some()
            || spec.ports().any(|its| its.container_port == port)
            || workload.addresses.iter().any(|its| its.address.port == Some(port))
            || served().any(|(service, its)| its == port && service.namespace == id.namespace)
    };
    let variables =
        spec.all_containers().flat_map(|container| &container.env).filter(|its| its.name != "PORT");
    let ports = variables.filter_map(|variable| Some((&variable.name, variable.value.as_ref()?.port?)));
    let strays = ports.filter(|(_, port)| !is_known(*port)).map(|(name, port)| {
        let is_near = |its: u16| strsim::damerau_levenshtein(&its.to_string(), &port.to_string()) == 1;
        let near = served().find(|(service, its)| {
            service.namespace == id.namespace && database_at(*its).is_some() && is_near(*its)
        });
        let hint =
            near.map(|(service, its)| say!(" (the database's is {})", service.setting("ports.port", its)));
        let statement = say!(
            "{} is {}, which no Service has{}",
            id.plain("env.name", name),
            id.setting(&format!("env.{name}"), port),
            hint.unwrap_or_default()
        );
        StrayPort { statement, is_slip: near.is_some() }
    });
    strays.min_by_key(|stray| !stray.is_slip)
}

/// For a workload that is down and has logged no error: a connection to a port that no Service has just hangs.
pub fn mistyped_port<'a>(view: &View<'a>, workload: &Workload<'a>) -> Option<Fault<'a>> {
    let has_waited = workload
        .live_pods()
        .any(|pod| view.seconds_since(pod.metadata.creation_timestamp) >= super::pods::STARTING_SECONDS);
    if !workload.is_down() || !has_waited || workload.database.is_some() {
        return None;
    }
    let (id, stray) = (workload.id, stray_port(view, workload).filter(|stray| stray.is_slip)?);
    let headline = say!("{} is not ready, and has a wrong port in its env: {}", id.named(), stray.statement);
    Some(
        Fault::new(id, CauseKind::Down, Certainty::Likely, headline)
            .step("Correct the variable.", id.kubectl("edit", &[])),
    )
}
