//! Who is given the address of each Service, and who fails to reach what.

use std::collections::BTreeMap;

use crate::{
    logs::Complaint,
    objects::Id,
    statement::{Statement, say},
    view::View,
    written::WrittenAddress,
};

pub struct Callers<'v, 'a> {
    addresses: BTreeMap<Id<'a>, Vec<(Id<'a>, &'v WrittenAddress<'a>)>>,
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

    pub fn addresses(&self, service: Id<'a>) -> &[(Id<'a>, &'v WrittenAddress<'a>)] {
        self.addresses.get(&service).map_or(&[], Vec::as_slice)
    }

    pub fn is_used(&self, service: Id<'a>) -> bool {
        self.addresses.contains_key(&service) || self.by_service.contains_key(&service)
    }

    /// A caller's error that names the Service.
    pub fn failure(&self, service: Id<'a>) -> Option<Statement> {
        self.by_service.get(&service)?.first().map(|(caller, complaint)| logged(*caller, complaint))
    }

    /// The errors in the namespace that name this host, which may be no Service. The caller's own come first.
    pub fn naming(&self, caller: Id<'a>, host: &str) -> impl Iterator<Item = (Id<'a>, &'v Complaint)> {
        let is_it = |(id, error): &(Id, &Complaint)| id.namespace == caller.namespace && error.names(host);
        let mut found: Vec<_> = self.failures.iter().copied().filter(is_it).collect();
        found.sort_by_key(|(id, _)| *id != caller);
        found.into_iter()
    }
}

pub fn logged(workload: Id, complaint: &Complaint) -> Statement {
    say!("{} logs {}", workload.named(), workload.message("log", &complaint.text))
}
