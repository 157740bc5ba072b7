//! NetworkPolicies that cut a workload off from a Service that it calls, or from DNS.

use inquest_core::CauseKind;

use super::callers::{Callers, logged};
use crate::{
    fault::{Certainty, Fault, kubectl},
    logs::Class,
    objects::{ContainerPort, Direction, Kind, NetworkPolicy, Pod, PolicyRule, Protocol, Service},
    statement::{Statement, say},
    view::View,
    workload::Workload,
};

const DNS_PORT: u16 = 53;

pub fn check<'a>(view: &View<'a>, caller: &Workload<'a>, callers: &Callers<'_, 'a>) -> Vec<Fault<'a>> {
    let Some(pod) = caller.live_pods().next().filter(|_| !view.cluster.policies.is_empty()) else {
        return Vec::new();
    };
    let services = view.services_used(caller);
    let dns = ContainerPort { container_port: DNS_PORT, protocol: Protocol::Udp, ..ContainerPort::default() };
    if let Some(policy) = blocking(view, pod, Direction::Egress, |rule| rule.opens(&dns)) {
        let failure = view.complaints_of(caller.id).iter().find(|error| error.class == Class::Dns);
        let why = say!("cannot resolve names: {} allows it no egress to DNS", titled(policy));
        let failure = failure.map(|error| logged(caller.id, error));
        let is_needed = failure.is_some() || !services.is_empty();
        return fault(view, caller, policy, why, failure).filter(|_| is_needed).into_iter().collect();
    }
    let cut_off = |service: &'a Service| {
        let callee = view.backends(service.id()).first().map(|id| &view.workloads[id])?;
        let (server, failure) = (callee.live_pods().next()?, callers.failure(service.id()));
        let port = port_called(view, caller, service, server);
        let (own, its) = (caller.id.namespace, callee.id.namespace);
        if let Some(policy) = blocking(view, server, Direction::Ingress, |rule| rule.allows(its, pod, port)) {
            let why =
                say!("cannot be reached: {} allows no ingress from {}", titled(policy), caller.id.named());
            return fault(view, callee, policy, why, failure);
        }
        let policy = blocking(view, pod, Direction::Egress, |rule| rule.allows(own, server, port))?;
        let why = say!("cannot reach {}: {} allows no egress to it", callee.id.named(), titled(policy));
        fault(view, caller, policy, why, failure)
    };
    services.iter().filter_map(|id| cut_off(view.services[id])).collect()
}

/// The newest of the policies that isolate a pod, if no rule of theirs allows the traffic.
fn blocking<'a>(
    view: &View<'a>,
    pod: &Pod,
    direction: Direction,
    allows: impl Fn(&PolicyRule) -> bool,
) -> Option<&'a NetworkPolicy> {
    let isolating =
        view.cluster.policies.iter().filter_map(|its| Some((its, its.rules_for(pod, direction)?)));
    let is_blocked = view.cluster.has_all(Kind::NetworkPolicy, &pod.metadata.namespace)
        && !isolating.clone().flat_map(|(_, rules)| rules).any(allows);
    isolating
        .map(|(policy, _)| policy)
        .filter(|_| is_blocked)
        .max_by_key(|its| its.metadata.creation_timestamp)
}

/// A policy sees the pod's port, not the Service's.
fn port_called<'a>(
    view: &View,
    caller: &Workload,
    service: &Service,
    server: &'a Pod,
) -> Option<&'a ContainerPort> {
    let is_its = |host: &str| view.service_meant(caller.id.namespace, host) == Some(service.id());
    let called =
        caller.addresses.iter().find(|its| is_its(&its.address.host)).and_then(|its| its.address.port);
    let port = match &service.spec.ports[..] {
        [only] => only,
        ports => ports.iter().find(|its| Some(its.port) == called)?,
    };
    server.spec.ports().find(|its| port.target().is(its))
}

fn titled(policy: &NetworkPolicy) -> Statement {
    say!("the NetworkPolicy {}", policy.id().setting("metadata.name", &policy.metadata.name))
}

/// Not every network plugin enforces policies, and not every address is called. So one that is old needs an error.
fn fault<'a>(
    view: &View<'a>,
    isolated: &Workload<'a>,
    policy: &'a NetworkPolicy,
    why: Statement,
    failure: Option<Statement>,
) -> Option<Fault<'a>> {
    let certainty = match failure {
        Some(_) => Certainty::Proven,
        None if view.is_recent(policy.metadata.creation_timestamp) => Certainty::Likely,
        None => return None,
    };
    let (id, list) = (isolated.id, kubectl(isolated.id.namespace, &["describe", "networkpolicies"]));
    let fault = Fault::new(id, CauseKind::Down, certainty, say!("{} {}", id.named(), why));
    let fault = fault.proof(failure).cutting_off().origin(format!("{:?}", policy.id()));
    Some(fault.step("Allow the traffic in a policy. These exist now.", list))
}
