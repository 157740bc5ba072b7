//! Whom a person would suspect first, and the sample clears: services that changed, and the one that alerted.

use std::collections::{BTreeMap, BTreeSet};

use inquest_analysis::{
    SampleKind, Share, TIME_FLOOR_MS, detect::starts_error, graph::EntityId, stats::median,
};
use inquest_core::{Claim, Role, Signal, Unit, field};

use super::{
    Case,
    proof::{Counts, Labels, Observation, traits},
};
use crate::sentence::say;

const MAX_CLAIMS: usize = 3;
/// A service is cleared if its own time grew by less than this factor, and its errors are less surprising than this.
const SAME_TIME: f64 = 1.5;
const SAME_ERRORS: f64 = 2.0;

pub fn ruled_out(case: &Case) -> Vec<Claim> {
    let suspects = &case.diagnosis.suspects;
    let Some(onset) = case.onset().filter(|_| !suspects.is_empty()) else { return Vec::new() };
    let onset = case.gathered.seconds(onset);
    let changes = case.diagnosis.changes.iter().rev().filter(|change| change.onset.first < 0.0);
    let changed =
        changes.map(|change| (change.entity, change.key.as_deref().map(|key| (key, change.value.as_str()))));
    let mut told: BTreeSet<EntityId> = suspects.iter().map(|suspect| suspect.id).collect();
    let candidates = changed.chain(case.telemetry.target.id().map(|service| (service, None)));
    let claims = candidates.filter(|(service, _)| told.insert(*service)).filter_map(|(service, change)| {
        let groups = own_work(case, service, onset);
        let [before, after] = groups.each_ref().map(|group| Share::of(group.iter().map(|seen| seen.shows)));
        let [normal_ms, own_ms] = groups.each_ref().map(|group| median(group.iter().map(|seen| seen.value)));
        let is_unchanged =
            own_ms < SAME_TIME * normal_ms + TIME_FLOOR_MS && after.surprise_over(before) < SAME_ERRORS;
        if !is_unchanged || before.total == 0 || after.total == 0 {
            return None;
        }
        let mut labels = Labels::default();
        let mut whom = labels.name(field::SERVICE, case.name(service));
        if let Some(change) = change {
            whom = say!("{} (new: {})", whom, traits(&mut labels, [change]));
        }
        let what = "own time, and errors that start in the service";
        let counts = Counts::by_period(case, &labels, what, Signal::Spans, groups, Some(Unit::Milliseconds));
        let now = say!(
            "spent {} of its own and began errors in {} sampled requests",
            counts.mean(1, false)?,
            counts.share(1, after)
        );
        let then = say!("{} and {}", counts.mean(0, false)?, counts.share(0, before));
        Some(say!("since the onset, {} {}, against {} before.", whom, now, then).claim(Role::RuledOut))
    });
    claims.take(MAX_CLAIMS).collect()
}

/// Before the onset and since: each request's time in the service, and whether an error starts there.
fn own_work(case: &Case, service: EntityId, onset: f64) -> [Vec<Observation>; 2] {
    let requests = &case.telemetry.requests;
    let mut by_trace: BTreeMap<usize, Observation> = BTreeMap::new();
    for (id, node) in
        requests.nodes.iter().enumerate().filter(|(_, node)| node.service == service && node.work.is_own())
    {
        let request = requests.request(id);
        // The findings stop where the symptom went away, so the same requests must clear a service.
        if request.sampled != SampleKind::Harmed
            && case.diagnosis.ended.is_none_or(|end| request.start <= end)
        {
            let seen = by_trace.entry(node.trace).or_insert(Observation {
                time: request.start,
                shows: false,
                value: 0.0,
            });
            seen.value += node.own_ms;
            seen.shows |= starts_error(requests, id);
        }
    }
    by_trace.into_values().partition(|seen| seen.time < onset).into()
}
