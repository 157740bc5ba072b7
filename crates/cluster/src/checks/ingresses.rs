//! Ingresses that lead to no Service, or to no port of one.

use inquest_core::CauseKind;

use crate::{
    fault::{Certainty, Fault},
    objects::{Ingress, Kind, ServicePort},
    statement::say,
    view::View,
};

pub fn check<'a>(view: &View<'a>) -> Vec<Fault<'a>> {
    view.cluster.ingresses.iter().filter_map(|ingress| wrong_backend(view, ingress)).collect()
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
