//! Names that do not resolve although their Service exists: the pod's DNS settings, or the cluster's DNS.

use inquest_core::CauseKind;

use super::{callers::logged, exposure};
use crate::{
    calls::CLUSTER_DNS,
    fault::{Certainty, Fault, kubectl},
    logs::{Class, Complaint},
    objects::{Id, Kind, PodSpec, SYSTEM_NAMESPACE},
    statement::{Statement, say},
    view::View,
    workload::Workload,
};

/// Fewer failed look-ups are a passing fault.
pub const MIN_FAILURES: usize = 3;

pub fn check<'a>(view: &View<'a>, workload: &Workload<'a>) -> Option<Fault<'a>> {
    let (id, spec) = (workload.id, &workload.live_pods().next()?.spec);
    let mut errors = view.complaints_of(id).iter().filter(|complaint| complaint.class == Class::Dns);
    if let Some(fault) = aliased(view, workload, spec) {
        return Some(fault);
    }
    if let Some((why, is_sure)) = bypass(view, id, spec) {
        let (error, needs_services) = (errors.clone().next(), !view.services_used(workload).is_empty());
        // The Services that it needs may be named in a Secret.
        let has_crashed = workload
            .live_pods()
            .flat_map(|pod| pod.statuses())
            .any(|its| !its.ready && its.restart_count > 0);
        let certainty = match error {
            Some(_) if needs_services || spec.dns_policy == "None" => Some(Certainty::Proven),
            None if is_sure && (needs_services || has_crashed && spec.dns_policy == "None") => {
                Some(Certainty::Likely)
            }
            _ => None,
        };
        if let Some(certainty) = certainty {
            let headline = say!("{} cannot resolve the names of Services in DNS: {}", id.named(), why);
            let fault = Fault::new(id, CauseKind::Errors, certainty, headline).cutting_off();
            let fix = "Use the dnsPolicy ClusterFirst, or ClusterFirstWithHostNet.";
            return Some(
                fault.proof(error.map(|error| logged(id, error))).step(fix, id.kubectl("edit", &[])),
            );
        }
    }
    let error = errors.find(|error| error.count >= MIN_FAILURES || workload.is_down())?;
    if let Some(fault) = unknown_name(view, workload, error) {
        return Some(fault);
    }
    let headline = say!("{} cannot resolve a name in DNS: {}", id.named(), id.message("log", &error.text));
    // It may only pass on the error of what it calls.
    let waits_for = view.dependencies(workload).into_iter().chain(servers(view)).collect();
    Some(Fault { waits_for, ..Fault::new(id, CauseKind::Errors, Certainty::Lead, headline) })
}

/// What answers the cluster's look-ups, whether or not it was read.
pub fn servers<'a>(view: &View<'a>) -> Vec<Id<'a>> {
    view.backends(CLUSTER_DNS).iter().copied().chain([CLUSTER_DNS]).collect()
}

/// How the pod's settings avoid the cluster's DNS, and whether they surely do.
fn bypass(view: &View, id: Id, spec: &PodSpec) -> Option<(Statement, bool)> {
    let policy =
        id.setting("dnsPolicy", if spec.dns_policy.is_empty() { "ClusterFirst" } else { &spec.dns_policy });
    let servers = &spec.dns_config.nameservers;
    let uses_cluster_dns =
        view.service(CLUSTER_DNS).is_some_and(|dns| servers.contains(&dns.spec.cluster_ip));
    match spec.dns_policy.as_str() {
        "None" if !uses_cluster_dns => {
            // The cluster's DNS is among the Services' addresses, and a node's cache of it is link-local.
            let network = |address: &str| address.split(['.', ':']).next().map(str::to_owned);
            let may_be_its = |server: &String| {
                server.starts_with("169.254.")
                    || view.services.values().any(|its| network(&its.spec.cluster_ip) == network(server))
            };
            let named = id.setting("dnsConfig.nameservers", servers.join(","));
            let why = say!("its dnsPolicy is {}, with the nameserver {}", policy, named);
            Some((why, !servers.iter().any(may_be_its)))
        }
        "Default" => Some((
            say!("its dnsPolicy is {}, which is the node's resolver and not the cluster's", policy),
            true,
        )),
        "" | "ClusterFirst" if spec.host_network => {
            Some((say!("with hostNetwork, its dnsPolicy {} means the node's resolver", policy), true))
        }
        _ => None,
    }
}

/// An entry in `/etc/hosts` that sends the name of a Service elsewhere.
fn aliased<'a>(view: &View<'a>, workload: &Workload<'a>, spec: &'a PodSpec) -> Option<Fault<'a>> {
    let id = workload.id;
    let mut aliases =
        spec.host_aliases.iter().flat_map(|alias| alias.hostnames.iter().map(move |host| (host, &alias.ip)));
    let (host, address, service) = aliases.find_map(|(host, address)| {
        let service = view.resolve(id.namespace, host)?;
        let is_wrong = service.spec.cluster_ip != *address && !view.backends(service.id()).contains(&id);
        is_wrong.then_some((host, address, service.id()))
    })?;
    let error = view
        .complaints_of(id)
        .iter()
        .find(|error| error.is_about_reaching() && (error.names(host) || error.names(address)));
    let headline = say!(
        "{} resolves {} to the wrong address: its hostAliases have {}, which overrides DNS",
        id.named(),
        service.titled(),
        id.setting("hostAliases", format!("{address} {host}"))
    );
    let certainty = match error {
        Some(_) => Certainty::Proven,
        None if workload.is_down() || view.services_used(workload).contains(&service) => Certainty::Likely,
        None => Certainty::Lead,
    };
    let fault =
        Fault::new(id, CauseKind::Errors, certainty, headline).proof(error.map(|error| logged(id, error)));
    Some(fault.cutting_off().step("Remove the alias.", id.kubectl("edit", &[])))
}

/// Where several workloads with sound settings cannot resolve several Services that exist, DNS itself fails.
pub fn of_cluster<'a>(view: &View<'a>) -> Option<Fault<'a>> {
    let mut failures = Vec::new();
    for (id, errors) in &view.complaints {
        let is_sound = view.workloads[id].spec().is_some_and(|spec| bypass(view, *id, spec).is_none());
        for error in errors.iter().filter(|error| is_sound && error.count >= MIN_FAILURES) {
            // A headless Service has no record while it has no ready pod.
            let service = error.unresolved().and_then(|host| view.resolve(id.namespace, host));
            failures.extend(service.filter(|its| its.is_proxied()).map(|its| (*id, its.id(), error)));
        }
    }
    let (first, service, error) = *failures.first()?;
    let (second, other, _) = *failures.iter().find(|(id, its, _)| *id != first && *its != service)?;
    let object = view.backends(CLUSTER_DNS).first().copied().unwrap_or(CLUSTER_DNS);
    let headline = say!(
        "the cluster's DNS, {}, does not answer: {} cannot resolve {}, nor {} {}, and both exist",
        object.named(),
        first.named(),
        service.titled(),
        second.named(),
        other.titled()
    );
    let fault =
        Fault::new(object, CauseKind::Down, Certainty::Likely, headline).proof([logged(first, error)]);
    let logs = kubectl(SYSTEM_NAMESPACE, &["logs", "--selector=k8s-app=kube-dns"]);
    Some(fault.harming(failures.iter().map(|(id, ..)| *id)).cutting_off().step("Read its logs.", logs))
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
        let why = say!("it calls {}, which DNS cannot resolve as no Service has that name", name);
        let headline = say!("{} is configured with a wrong address: {}", id.named(), why);
        // Pods that are ready may have called it in vain for months, or all call it for something optional.
        let is_new = workload.live_pods().all(|pod| view.is_recent(pod.metadata.creation_timestamp));
        let calls_it = |errors: &&Vec<Complaint>| errors.iter().any(|its| its.unresolved() == Some(host));
        let callers = view.complaints.values().filter(calls_it);
        let certainty = match callers.count() {
            1 if workload.is_down() => Certainty::Proven,
            1 if is_new => Certainty::Logged,
            _ => Certainty::Lead,
        };
        let fault = Fault::new(id, CauseKind::Errors, certainty, headline).proof(failure).cutting_off();
        Some(fault.step("See which Services exist.", kubectl(id.namespace, &["get", "services"])))
    })
}
