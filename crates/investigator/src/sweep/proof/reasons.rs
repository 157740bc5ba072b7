//! Why it went wrong, in words: what marks the bad requests, and what changed.

use inquest_analysis::{
    detect::{Change, Cohort, Finding, Surge},
    graph::{EntityId, Relation},
};
use inquest_core::{ChangeKind, Column, Signal, Table, Unit, field};

use super::{Case, Counts, Labels, Observation};
use crate::sentence::{Sentence, clock, label, quote, say};

/// Such as `` `service.version` = `1.4.2` ``. Each key becomes a column of the table that `labels` are for.
pub fn traits<'t>(labels: &mut Labels, pairs: impl IntoIterator<Item = (&'t str, &'t str)>) -> Sentence {
    let pairs =
        pairs.into_iter().map(|(key, value)| say!("{} = {}", quote(&label(key)), labels.quote(key, value)));
    Sentence::join("{} and {}", pairs.collect::<Vec<_>>())
}

pub fn cohort(case: &Case, finding: &Finding, cohort: &Cohort) -> Option<Sentence> {
    let sampled = finding.sampled.as_ref()?;
    let mut labels = Labels::default();
    let seen_in = labels.name(field::SERVICE, case.name(finding.entity()));
    let mut marks =
        traits(&mut labels, cohort.traits.iter().map(|found| (found.key.as_str(), found.value.as_str())));
    if let Some(service) = cohort.service().filter(|service| *service != finding.entity()) {
        marks = say!("{} in {}", marks, labels.name("recorded_by", case.name(service)));
    }
    let mut groups = [Vec::new(), Vec::new()];
    for (index, vote) in sampled.votes.iter().enumerate().skip(cohort.from) {
        let seen = Observation { time: vote.time, shows: vote.value > sampled.threshold, value: 0.0 };
        groups[usize::from(cohort.members.binary_search(&index).is_ok())].push(seen);
    }
    if groups.iter().any(Vec::is_empty) {
        return None;
    }
    let counts = Counts::by_cohort(case, &labels, groups);
    let (with, without) = (counts.share(1, cohort.with), counts.share(0, cohort.without));
    Some(say!(
        "at {}, the fault shows in {} sampled requests with {}, against {} others.",
        seen_in,
        with,
        marks,
        without
    ))
}

pub fn surge(case: &Case, surge: &Surge) -> Sentence {
    let mut labels = Labels::default();
    let tenant = traits(&mut labels, [(surge.key.as_str(), surge.tenant.as_str())]);
    let groups = <[_; 2]>::from(surge.seen.split_at(surge.rise.split))
        .map(|part| part.iter().map(|&(time, shows)| Observation { time, shows, value: 0.0 }).collect());
    let counts =
        Counts::by_period(case, &labels, "one tenant's share of requests", Signal::Spans, groups, None);
    let (after, before) = (counts.share(1, surge.rise.after), counts.share(0, surge.rise.before));
    say!("since the onset, {} in {} sampled requests, against {} before.", tenant, after, before)
}

/// `version` is the one that runs now.
pub fn change(case: &Case, change: &Change, version: Option<&str>) -> Sentence {
    let mut labels = Labels::default();
    let (owner, at) = (labels.name(field::SERVICE, case.name(change.entity)), case.time(change.onset.first));
    let sentence = match &change.key {
        Some(key) => say!(
            "{} first appears in {} at {}.",
            traits(&mut labels, [(key.as_str(), change.value.as_str())]),
            owner,
            clock(at)
        ),
        None => say!("{} changed at {}: {}.", owner, clock(at), labels.quote("change", &change.value)),
    };
    let is_restart = change.kind == ChangeKind::Restart;
    labels.note(version.filter(|_| is_restart).map(|version| ("version", version)));
    let column = Column::new(if is_restart { "restart" } else { "first_seen" }, Unit::Time);
    let table = Table { columns: vec![column], rows: vec![vec![at.into()]] };
    let is_traced = case.telemetry.requests.traces_service(change.entity);
    let from = if is_traced && change.key.is_some() { Signal::Spans } else { Signal::Metrics };
    sentence.citing(&labels.store(case, "when a change was first seen", from, table))
}

/// That a service at one end of a finding runs on a host, or in a zone.
pub fn placement(case: &Case, finding: &Finding, place: EntityId) -> Sentence {
    let (graph, mut labels) = (&case.telemetry.graph, Labels::default());
    let is_there =
        |host: EntityId| host == place || graph.targets(host, Relation::PartOf).any(|zone| zone == place);
    let mut ends = finding.pointers.iter().map(|pointer| pointer.entity);
    let service =
        ends.find(|end| graph.targets(*end, Relation::RunsOn).any(is_there)).unwrap_or(finding.entity());
    let (service, place) =
        (labels.name(field::SERVICE, case.name(service)), labels.name("runs_on", case.name(place)));
    let from = if finding.sampled.is_some() { Signal::Spans } else { Signal::Metrics };
    say!("{} runs on {}.", service, place).citing(&labels.alone(case, "where a service runs", from))
}
