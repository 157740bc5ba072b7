//! All that some workloads need, directly or not, and the way from each back to them.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque, btree_map::Entry},
    iter::successors,
};

use inquest_core::Call;

use crate::{
    focus::objects_of,
    objects::{Id, Kind},
    view::View,
    workload::Workload,
};

/// Each object, and the workload that needs it. The workloads that it began with have none.
pub struct Needs<'a>(BTreeMap<Id<'a>, Option<Id<'a>>>);

impl<'a> Needs<'a> {
    pub fn of(view: &View<'a>, first: &BTreeSet<Id<'a>>, calls: &[Call]) -> Self {
        let mut callers: BTreeMap<_, _> = first.iter().map(|id| (*id, None)).collect();
        let mut waiting: VecDeque<_> = first.iter().copied().collect();
        while let Some(caller) = waiting.pop_front() {
            for id in view.workloads.get(&caller).into_iter().flat_map(|its| direct(view, its, calls)) {
                if let Entry::Vacant(entry) = callers.entry(id) {
                    entry.insert(Some(caller));
                    waiting.push_back(id);
                }
            }
        }
        Self(callers)
    }

    pub fn contains(&self, id: Id<'a>) -> bool {
        self.0.contains_key(&id)
    }

    /// From `cause`, through what it has `harmed` if it is not needed itself.
    pub fn path(&self, cause: Id<'a>, harmed: &BTreeSet<Id<'a>>) -> Vec<Id<'a>> {
        let from = |id: Id<'a>| Vec::from_iter(successors(Some(id), |id| *self.0.get(id)?));
        let through_harmed = || {
            let workloads = harmed.iter().filter(|id| id.kind != Kind::Service && self.contains(**id));
            let shortest = workloads.map(|id| from(*id)).min_by_key(Vec::len);
            [cause].into_iter().chain(shortest.into_iter().flatten()).collect()
        };
        let path = if self.contains(cause) { from(cause) } else { through_harmed() };
        if path.len() > 1 { path } else { Vec::new() }
    }
}

fn direct<'a>(view: &View<'a>, workload: &Workload<'a>, calls: &[Call]) -> Vec<Id<'a>> {
    let (id, services) = (workload.id, view.services_used(workload));
    let mut needed = Vec::from_iter(services.iter().copied());
    for service in &services {
        match view.backends(*service) {
            // A Service that selects nothing still means the workload of its name.
            [] => needed.extend(objects_of(view, &service.entity(), Some(service.namespace))),
            backends => needed.extend(backends),
        }
    }
    let traced = calls.iter().filter(|call| call.caller == id.name);
    needed.extend(traced.flat_map(|call| objects_of(view, &call.callee(), Some(id.namespace))));
    if !needed.is_empty() {
        needed.extend(view.networking());
    }
    needed
}
