//! Services that lead nowhere although their pods are well.

use inquest_core::CauseKind;

use super::callers::Callers;
use crate::{
    fault::{Certainty, Fault, kubectl},
    objects::{Kind, Port, Service, ServicePort, pairs},
    statement::{Statement, say},
    view::View,
    workload::Workload,
};

pub fn check<'a>(view: &View<'a>, callers: &Callers<'_, 'a>) -> Vec<Fault<'a>> {
    let of_services = view.services.values().filter_map(|service| {
        let fault = match view.backends(service.id()) {
            _ if service.spec.selector.is_empty() => has_no_selector(view, service, callers),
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
    of_services.collect()
}

/// Such a Service has only the endpoints that someone else writes for it.
fn has_no_selector<'a>(
    view: &View<'a>,
    service: &'a Service,
    callers: &Callers<'_, 'a>,
) -> Option<Fault<'a>> {
    let (id, cluster) = (service.id(), view.cluster);
    let is_known =
        [Kind::EndpointSlice, Kind::Endpoints].iter().any(|kind| cluster.has_all(*kind, id.namespace));
    if !is_known
        || service.spec.r#type == "ExternalName"
        || cluster.endpoints.iter().any(|its| its.serve(service))
    {
        return None;
    }
    let meant = view.in_namespace(id.namespace).find(|its| its.id.name == id.name).map(|its| its.id);
    let headline =
        say!("{} has no endpoints: its selector is {}", id.titled(), id.setting("spec.selector", "(none)"));
    (meant.is_some() || callers.is_used(id))
        .then(|| Fault::new(meant.unwrap_or(id), CauseKind::Down, Certainty::Likely, headline))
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
    let is_used = callers.is_used(id);
    let likeness = |workload: &Workload| {
        let labels = workload.pod_labels().into_iter().flatten();
        let shared = labels.filter(|(_, value)| selector.values().any(|wanted| wanted == *value)).count();
        let has_port = workload.spec().is_some_and(|spec| {
            spec.ports().any(|port| service.spec.ports.iter().any(|its| its.target().is(port)))
        });
        let is_left_over = is_used && has_port && view.services_of(workload.id).next().is_none();
        (workload.id.name == id.name, is_left_over, shared)
    };
    let running = view.in_namespace(id.namespace).filter(|workload| workload.live_pods().next().is_some());
    // One that another Service selects shares a label by chance, as with a standby or a workload that was deleted.
    let meant = running
        .filter(|workload| workload.id.name == id.name || view.services_of(workload.id).next().is_none())
        .max_by_key(|workload| likeness(workload))
        .filter(|workload| likeness(workload) > (false, false, 0));
    let wanted = id.setting("spec.selector", pairs(selector));
    let Some(workload) = meant else {
        let headline = say!("{} has no endpoints: its selector {} matches no pod", id.titled(), wanted);
        return is_used.then(|| Fault::new(id, CauseKind::Down, Certainty::Lead, headline));
    };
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
    let (id, ports) = (service.id(), &service.spec.ports);
    let is_wrong = |service, port| mistake(view, service, workload, port).is_some();
    let is_all_wrong = |service: &'a Service| service.spec.ports.iter().all(|port| is_wrong(service, port));
    // A spare port or Service that nobody calls, such as one for metrics, harms nobody.
    let is_spare = id.name != workload.id.name
        && !callers.is_used(id)
        && view.services_of(workload.id).any(|other| !is_all_wrong(view.services[&other]));
    let matters = |port: &&ServicePort| {
        let is_called = callers.addresses(id).iter().any(|(_, its)| its.address.port == Some(port.port));
        let has_twin = ports.iter().any(|other| other.port == port.port && !is_wrong(service, other));
        is_called && !has_twin || !is_spare && is_all_wrong(service)
    };
    let (certainty, why) =
        ports.iter().filter(matters).find_map(|port| mistake(view, service, workload, port))?;
    (certainty > Certainty::Lead || callers.failure(id).is_some())
        .then(|| Fault::new(workload.id, CauseKind::Down, certainty, say!("{} {}", id.titled(), why)))
}

/// How one port of a Service disagrees with the pods behind it.
fn mistake<'a>(
    view: &View<'a>,
    service: &'a Service,
    workload: &Workload<'a>,
    port: &ServicePort,
) -> Option<(Certainty, Statement)> {
    let (id, target, who) = (service.id(), port.target(), workload.id.named());
    let pods = view.backends(id).iter().filter_map(|backend| view.workloads[backend].live_pods().next());
    let containers: Vec<_> = pods.flat_map(|pod| pod.spec.lasting_containers()).collect();
    let declared = containers.iter().flat_map(|container| &container.ports).filter(|its| target.is(its));
    if let Some(same) = declared.min_by_key(|its| its.protocol != port.protocol) {
        return (same.protocol != port.protocol && service.is_proxied()).then(|| {
            let why = say!(
                "has the wrong protocol: its port {} is {}, and {} listens on {}",
                id.plain("ports.port", port.port),
                id.setting("ports.protocol", port.protocol),
                who,
                workload.id.setting("ports.protocol", same.protocol)
            );
            (Certainty::Likely, why)
        });
    }
    let probes = containers.iter().flat_map(|container| container.probes());
    let probed: Vec<_> = probes.filter_map(|probe| probe.target()?.1.port.as_ref()).collect();
    let is_named = matches!(target, Port::Name(_));
    let is_known = probed.contains(&&target) || containers.iter().any(|its| its.mentions(&target));
    if containers.is_empty() || !is_named && (is_known || !service.is_proxied()) {
        return None;
    }
    let own = Vec::from_iter(workload.spec()?.ports().map(|port| match port.name.as_str() {
        "" => port.container_port.to_string(),
        name => format!("{} ({name})", port.container_port),
    }));
    let has = match own[..] {
        [] if is_named => say!("has no port of that name"),
        [] => return None,
        _ => say!("listens on {}", workload.id.setting("ports", own.join(", "))),
    };
    // Ports need not be declared, so only a probe or a setting shows where the program does listen.
    let is_told = containers
        .iter()
        .any(|its| its.ports.iter().any(|port| its.mentions(&Port::Number(port.container_port))));
    let certainty =
        if is_named || is_told || !probed.is_empty() { Certainty::Likely } else { Certainty::Lead };
    let shown = id.setting("ports.targetPort", &target);
    Some((certainty, say!("maps to the wrong port: its targetPort is {}, and {} {}", shown, who, has)))
}
