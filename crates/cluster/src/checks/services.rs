//! Services that lead nowhere although their pods are well, and Ingresses that lead to no Service.

use std::collections::BTreeMap;

use inquest_core::CauseKind;

use crate::{
    fault::{Certainty, Fault, kubectl},
    logs::Complaint,
    objects::{Id, Ingress, Kind, Port, Service, ServicePort, pairs},
    statement::{Statement, say},
    view::View,
    workload::{EnvAddress, Workload},
};

/// Who depends on each Service, and who fails to reach what.
pub struct Callers<'v, 'a> {
    addresses: BTreeMap<Id<'a>, Vec<(Id<'a>, &'v EnvAddress<'a>)>>,
    failures: Vec<(Id<'a>, &'v Complaint)>,
    by_service: BTreeMap<Id<'a>, Vec<(Id<'a>, &'v Complaint)>>,
}

impl<'v, 'a> Callers<'v, 'a> {
    pub fn of(view: &'v View<'a>) -> Self {
        let mut callers =
            Self { addresses: BTreeMap::new(), failures: Vec::new(), by_service: BTreeMap::new() };
        for workload in view.workloads.values().filter(|workload| workload.live_pods().next().is_some()) {
            let id = workload.id;
            for written in &workload.addresses {
                if let Some(service) = view.resolve(id.namespace, &written.address.host) {
                    callers.addresses.entry(service.id()).or_default().push((id, written));
                }
            }
            for complaint in view.complaints_of(id).iter().filter(|its| its.is_about_reaching()) {
                callers.failures.push((id, complaint));
                for service in view
                    .services_named(id.namespace, complaint)
                    .iter()
                    .filter(|its| !view.backends(its.id()).contains(&id))
                {
                    callers.by_service.entry(service.id()).or_default().push((id, complaint));
                }
            }
        }
        callers
    }

    pub fn addresses(&self, service: Id<'a>) -> &[(Id<'a>, &'v EnvAddress<'a>)] {
        self.addresses.get(&service).map_or(&[], Vec::as_slice)
    }

    /// A caller's error that names the Service.
    pub fn failure(&self, service: Id<'a>) -> Option<Statement> {
        self.by_service.get(&service)?.first().map(|(caller, complaint)| logged(*caller, complaint))
    }

    /// An error in the namespace that names this host, which may be no Service. The caller's own comes first.
    pub fn failure_naming(&self, caller: Id<'a>, host: &str) -> Option<Statement> {
        let naming = self
            .failures
            .iter()
            .filter(|(id, complaint)| id.namespace == caller.namespace && complaint.names(host));
        naming.min_by_key(|(id, _)| *id != caller).map(|(id, complaint)| logged(*id, complaint))
    }
}

pub fn logged(workload: Id, complaint: &Complaint) -> Statement {
    say!("{} logs {}", workload.named(), workload.message("log", &complaint.text))
}

pub fn check<'a>(view: &View<'a>, callers: &Callers<'_, 'a>) -> Vec<Fault<'a>> {
    let selecting = view.services.values().filter(|service| !service.spec.selector.is_empty());
    let of_services = selecting.filter_map(|service| {
        let fault = match view.backends(service.id()) {
            [] => selects_nothing(view, service, callers),
            [first, ..] => wrong_port(view, service, &view.workloads[first], callers),
        }?;
        let (id, failure) = (service.id(), callers.failure(service.id()));
        let certainty = if failure.is_some() { Certainty::Proven } else { fault.certainty };
        let selector = format!("--selector=kubernetes.io/service-name={}", id.name);
        let fault = Fault { certainty, ..fault }
            .proof(failure)
            .cutting_off()
            .step("Correct the Service.", id.kubectl("edit", &[]));
        Some(fault.step("Check its endpoints.", kubectl(id.namespace, &["get", "endpointslices", &selector])))
    });
    of_services
        .chain(view.cluster.ingresses.iter().filter_map(|ingress| wrong_backend(view, ingress)))
        .collect()
}

fn selects_nothing<'a>(
    view: &View<'a>,
    service: &'a Service,
    callers: &Callers<'_, 'a>,
) -> Option<Fault<'a>> {
    let (id, selector) = (service.id(), &service.spec.selector);
    if !view.cluster.has_all(Kind::Pod, id.namespace) {
        return None;
    }
    let is_used = !callers.addresses(id).is_empty() || callers.failure(id).is_some();
    let likeness = |workload: &Workload| {
        let labels = workload.pod_labels().into_iter().flatten();
        let shared = labels.filter(|(_, value)| selector.values().any(|wanted| wanted == *value)).count();
        (workload.id.name == id.name, shared)
    };
    let running = view.in_namespace(id.namespace).filter(|workload| workload.live_pods().next().is_some());
    let meant =
        running.max_by_key(|workload| likeness(workload)).filter(|workload| likeness(workload) > (false, 0));
    let wanted = id.setting("spec.selector", pairs(selector));
    let Some(workload) = meant else {
        let headline = say!("{} has no endpoints: its selector {} matches no pod", id.titled(), wanted);
        return is_used.then(|| Fault::new(id, CauseKind::Down, Certainty::Lead, headline));
    };
    // A Service for a role that no pod has now, such as a standby, is empty by design.
    let is_served = view.services_of(workload.id).next().is_some();
    if is_served && !is_used && workload.id.name != id.name {
        return None;
    }
    let labels = workload.id.setting("template.metadata.labels", pairs(workload.pod_labels()?));
    let headline = say!(
        "{} has no endpoints: its selector {} matches no pod, and the pods of {} are labelled {}",
        id.titled(),
        wanted,
        workload.id.named(),
        labels
    );
    Some(Fault::new(workload.id, CauseKind::Down, Certainty::Likely, headline))
}

fn wrong_port<'a>(
    view: &View<'a>,
    service: &'a Service,
    workload: &Workload<'a>,
    callers: &Callers<'_, 'a>,
) -> Option<Fault<'a>> {
    let id = service.id();
    let backends = view.backends(id).iter().map(|backend| &view.workloads[backend]);
    let specs: Vec<_> =
        backends.flat_map(|backend| backend.live_pods().take(1)).map(|pod| &pod.spec).collect();
    let containers = || specs.iter().flat_map(|spec| spec.lasting_containers());
    let declared = || containers().flat_map(|container| &container.ports);
    let own = workload.spec()?.ports().map(|port| match port.name.as_str() {
        "" => port.container_port.to_string(),
        name => format!("{} ({name})", port.container_port),
    });
    let listening = workload.id.setting("ports", Vec::from_iter(own).join(", "));
    let probed = || {
        containers()
            .flat_map(|container| container.probes())
            .filter_map(|probe| probe.target()?.1.port.clone())
    };
    let in_env = || {
        containers()
            .flat_map(|container| &container.env)
            .filter_map(|its| its.value.as_ref()?.port)
            .map(Port::Number)
    };

    let mistake = |port: &ServicePort| {
        let target = port.target();
        let Some(same) =
            declared().filter(|its| target.is(its)).min_by_key(|its| its.protocol != port.protocol)
        else {
            let (is_named, shown) =
                (matches!(target, Port::Name(_)), id.setting("ports.targetPort", &target));
            if !is_named && (!service.is_proxied() || probed().chain(in_env()).any(|its| its == target)) {
                return None;
            }
            // Ports need not be declared, so only a probe that passes shows where the program does listen.
            let is_sure = is_named || probed().next().is_some() || in_env().next().is_some();
            let why = match workload.spec()?.ports().next() {
                Some(_) => {
                    say!("its targetPort is {}, and {} listens on {}", shown, workload.id.named(), listening)
                }
                None if is_named => {
                    say!("its targetPort is {}, and {} has no port of that name", shown, workload.id.named())
                }
                None => return None,
            };
            return Some((is_sure, say!("maps to the wrong port: {}", why)));
        };
        (same.protocol != port.protocol && service.is_proxied()).then(|| {
            let (its, wanted) = (
                id.setting("ports.protocol", port.protocol),
                workload.id.setting("ports.protocol", same.protocol),
            );
            let number = id.plain("ports.port", port.port);
            (
                true,
                say!(
                    "has the wrong protocol: its port {} is {}, and {} listens on {}",
                    number,
                    its,
                    workload.id.named(),
                    wanted
                ),
            )
        })
    };
    // A spare port that nobody calls, such as one for metrics, harms nobody.
    let is_called = |port: &&ServicePort| {
        callers.addresses(id).iter().any(|(_, its)| its.address.port == Some(port.port))
    };
    let ports = &service.spec.ports;
    let are_all_wrong = !specs.is_empty() && ports.iter().all(|port| mistake(port).is_some());
    let has_twin =
        |port: &ServicePort| ports.iter().any(|other| other.port == port.port && mistake(other).is_none());
    let (is_sure, why) = ports
        .iter()
        .filter(|port| are_all_wrong || is_called(port) && !has_twin(port) && !specs.is_empty())
        .find_map(mistake)?;
    if !is_sure && callers.failure(id).is_none() {
        return None;
    }
    Some(Fault::new(workload.id, CauseKind::Down, Certainty::Likely, say!("{} {}", id.titled(), why)))
}

fn wrong_backend<'a>(view: &View<'a>, ingress: &'a Ingress) -> Option<Fault<'a>> {
    let id = ingress.id();
    // The AWS controller reads such a backend from an annotation.
    ingress.backends().filter(|backend| backend.port.name != "use-annotation").find_map(|backend| {
        let service = id.sibling(Kind::Service, &backend.name);
        let port = backend.port.number.map_or(backend.port.name.clone(), |number| number.to_string());
        let is_it = |its: &ServicePort| port == its.name || port == its.port.to_string();
        let why = match view.service(service) {
            None if view.cluster.has_all(Kind::Service, id.namespace) => {
                say!(
                    "the Service {}, which does not exist",
                    id.setting("backend.service.name", &backend.name)
                )
            }
            Some(found) if found.is_proxied() && !found.spec.ports.iter().any(is_it) => {
                say!(
                    "port {} of {}, which has no such port",
                    id.setting("backend.service.port", port),
                    service.titled()
                )
            }
            _ => return None,
        };
        let fault =
            Fault::new(id, CauseKind::Down, Certainty::Likely, say!("{} routes to {}", id.titled(), why));
        Some(
            fault
                .harming(view.backends(service).iter().copied())
                .step("Correct the backend.", id.kubectl("edit", &[])),
        )
    })
}
