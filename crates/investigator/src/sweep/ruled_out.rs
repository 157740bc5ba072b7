//! Whom a person would suspect first, and the sample clears: services that changed, and the one that alerted.

use std::collections::BTreeMap;

use inquest_analysis::{Draw, Share, TIME_FLOOR_MS, Work, starts_error, stats::median};
use inquest_core::{Claim, Column, Role, Unit};

use super::{
    Case,
    draft::{AFTER, BEFORE, Comparison, Draft, label, quoted},
};

const MAX_CLAIMS: usize = 3;

pub fn ruled_out(case: &Case) -> Vec<Claim> {
    let suspects = &case.diagnosis.suspects;
    let Some(onset) = case.began().filter(|_| !suspects.is_empty()) else { return Vec::new() };
    let is_suspected = |service: &str| {
        suspects
            .iter()
            .any(|suspect| suspect.service == service && suspect.weight >= 0.5 * suspects[0].weight)
    };
    let changed = case
        .diagnosis
        .novelties
        .iter()
        .rev()
        .filter(|novelty| novelty.at < 0.0)
        .map(|novelty| (novelty.what.service.as_str(), Some(&novelty.what)));
    let mut candidates: Vec<_> =
        changed.chain(case.telemetry.alerting.map(|service| (service, None))).collect();
    let mut told = std::collections::BTreeSet::new();
    candidates.retain(|(service, _)| !is_suspected(service) && told.insert(*service));
    let claims = candidates.into_iter().filter_map(|(service, change)| {
        let [(normal_ms, before), (own_ms, after)] = own_work(case, service, onset)?;
        let is_unchanged = after.total > 0 && before.total > 0 && own_ms < 1.5 * normal_ms + TIME_FLOOR_MS && after.surprise_over(before) < 2.0;
        if !is_unchanged {
            return None;
        }
        let mut table = Comparison::of(service);
        let mut whom = service.to_owned();
        if let Some(change) = change {
            table = table.label(&label(&change.key), &change.value);
            whom = format!("{service} (new: {} = {})", quoted(&change.key), quoted(&change.value));
        }
        let table = table.periods().shares([before, after]).column(Column::new("median_own_time", Unit::Milliseconds), [normal_ms, own_ms]);
        let evidence = table.store_from_traces(case, "own time, and errors that start in the service");
        let mut draft = Draft::default();
        let (own, errors) = (draft.cell(&evidence, AFTER, "median_own_time")?, draft.share(&evidence, AFTER)?);
        let (normal, usual) = (draft.cell(&evidence, BEFORE, "median_own_time")?, draft.share(&evidence, BEFORE)?);
        let text = format!("Since the onset, {whom} spent {own} of its own and began errors in {errors} sampled requests, against {normal} and {usual} before.");
        Some(draft.finish(Role::RuledOut, text))
    });
    claims.take(MAX_CLAIMS).collect()
}

/// Before the onset and since: the median own time a request, and the requests in which an error starts here.
fn own_work(case: &Case, service: &str, onset: f64) -> Option<[(f64, Share); 2]> {
    let requests = &case.telemetry.requests;
    let service = requests.find(service)?;
    let mut by_trace: BTreeMap<usize, (f64, bool)> = BTreeMap::new();
    for (id, node) in requests.nodes.iter().enumerate() {
        if node.service == service
            && !matches!(node.work, Work::Call { .. })
            && requests.request(id).draw != Draw::Harmed
        {
            let (ms, failed) = by_trace.entry(node.trace).or_default();
            *ms += node.own_ms;
            *failed |= starts_error(requests, id);
        }
    }
    Some([false, true].map(|since| {
        let part = || {
            by_trace
                .iter()
                .filter(move |(trace, _)| (requests.traces[**trace].start >= onset) == since)
                .map(|(_, work)| *work)
        };
        (median(part().map(|(ms, _)| ms)), Share::of(part().map(|(_, failed)| failed)))
    }))
}
