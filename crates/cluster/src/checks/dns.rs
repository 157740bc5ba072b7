//! Names that do not resolve although their Service exists: the pod's DNS settings, or the cluster's DNS.

use inquest_core::CauseKind;

use super::{control_plane::SYSTEM_NAMESPACE, exposure, services::logged};
use crate::{
    fault::{Certainty, Fault, kubectl},
    logs::{Class, Complaint},
    objects::{Id, Kind},
    statement::say,
    view::View,
    workload::Workload,
};

/// CoreDNS keeps this name too.
pub const CLUSTER_DNS: Id = Id { kind: Kind::Service, namespace: SYSTEM_NAMESPACE, name: "kube-dns" };
/// Fewer failed look-ups are a passing fault.
const MIN_FAILURES: usize = 3;

pub fn check<'a>(view: &View<'a>, workload: &Workload<'a>) -> Option<Fault<'a>> {
    let (id, spec) = (workload.id, &workload.live_pods().next()?.spec);
    let errors: Vec<_> =
        view.complaints_of(id).iter().filter(|complaint| complaint.class == Class::Dns).collect();
    let policy =
        id.setting("dnsPolicy", if spec.dns_policy.is_empty() { "ClusterFirst" } else { &spec.dns_policy });
    let servers = &spec.dns_config.nameservers;
    let uses_cluster_dns =
        view.service(CLUSTER_DNS).is_some_and(|dns| servers.contains(&dns.spec.cluster_ip));
    let bypass = match spec.dns_policy.as_str() {
        "None" if !uses_cluster_dns => Some(say!(
            "its dnsPolicy is {}, with the nameserver {}",
            policy,
            id.setting("dnsConfig.nameservers", servers.join(","))
        )),
        "Default" => {
            Some(say!("its dnsPolicy is {}, which is the node's resolver and not the cluster's", policy))
        }
        "" | "ClusterFirst" if spec.host_network => {
            Some(say!("with hostNetwork, its dnsPolicy {} means the node's resolver", policy))
        }
        _ => None,
    };
    let needs_services = !view.services_used(workload).is_empty();
    if let Some(why) = bypass.filter(|_| needs_services || spec.dns_policy == "None") {
        let certainty = match errors.first() {
            Some(_) => Certainty::Proven,
            None if workload.is_down() && view.lines(id).iter().any(|line| line.text.contains("rror")) => {
                Certainty::Likely
            }
            None if needs_services && spec.dns_policy != "None" => Certainty::Likely,
            None => return None,
        };
        let headline = say!("{} cannot resolve the names of Services in DNS: {}", id.named(), why);
        let fault = Fault::new(id, CauseKind::Errors, certainty, headline)
            .proof(errors.first().map(|error| logged(id, error)));
        return Some(
            fault
                .cutting_off()
                .step("Use the dnsPolicy ClusterFirst, or ClusterFirstWithHostNet.", id.kubectl("edit", &[])),
        );
    }
    let error = errors.iter().find(|error| error.count >= MIN_FAILURES || workload.is_down())?;
    if let Some(fault) = unknown_name(view, workload, error) {
        return Some(fault);
    }
    let headline = say!("{} cannot resolve a name in DNS: {}", id.named(), id.message("log", &error.text));
    let named = view.services_named(id.namespace, error).into_iter().map(|service| service.id());
    // It may only pass on the error of what it calls.
    let behind = named.chain([CLUSTER_DNS]).flat_map(|service| view.backends(service)).copied();
    let fault = Fault::new(id, CauseKind::Errors, Certainty::Lead, headline);
    Some(Fault { waits_for: behind.chain(view.dependencies(workload)).collect(), ..fault })
}

/// A name of a Service that does not exist, which is in no one's environment: it is in a file, a Secret or the code.
fn unknown_name<'a>(view: &View<'a>, workload: &Workload<'a>, error: &Complaint) -> Option<Fault<'a>> {
    let (id, host) = (workload.id, error.unresolved()?);
    let meant = view.service_meant(id.namespace, host)?;
    let is_in_env = view
        .in_namespace(id.namespace)
        .flat_map(|its| &its.addresses)
        .any(|its| error.names(&its.address.host));
    if view.service(meant).is_some() || is_in_env || !view.cluster.has_all(Kind::Service, meant.namespace) {
        return None;
    }
    let (name, failure) = (id.setting("host in log", host), Some(logged(id, error)));
    exposure::called(view, meant, say!("{} calls it at {}", id.named(), name), &failure).or_else(|| {
        let headline = say!("{} is configured with a wrong address: it calls {}, which DNS cannot resolve as no Service has that name", id.named(), name);
        // Pods that are ready may have called it in vain for months, or all call it for something optional.
        let is_new = workload.live_pods().all(|pod| view.is_recent(pod.metadata.creation_timestamp));
        let callers = view.complaints.values().filter(|errors| errors.iter().any(|its| its.unresolved() == Some(host)));
        let certainty = match callers.count() {
            1 if workload.is_down() => Certainty::Proven,
            1 if is_new => Certainty::Likely,
            _ => Certainty::Lead,
        };
        let fault = Fault::new(id, CauseKind::Errors, certainty, headline).proof(failure).cutting_off();
        Some(fault.step("See which Services exist.", kubectl(id.namespace, &["get", "services"])))
    })
}
