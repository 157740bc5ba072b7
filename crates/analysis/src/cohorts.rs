//! Which attribute values, and pairs of flags, mark the requests that show a finding.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    conventions::{Meaning, is_plumbing, key},
    finding::Finding,
    requests::{Node, NodeId, Requests, Work},
    rise::Share,
};

/// Decades of surprise that a difference between two groups of requests needs.
const SIGNIFICANT: f64 = 3.0;
/// A cohort must hold this much of the harm that is new.
const MIN_RECALL: f64 = 0.8;
/// Pairs are tried among this many flag variants, which bounds the work.
const MAX_PAIRED: usize = 12;

/// One value that a request carries.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trait {
    pub meaning: Meaning,
    /// The service that recorded it.
    pub service: String,
    /// The attribute's key, or the flag's.
    pub key: String,
    pub value: String,
}

#[derive(Debug, Clone)]
pub struct Cohort {
    /// All of one meaning, and never empty.
    pub traits: Vec<Trait>,
    /// How many requests with the traits showed the finding, and how many without. Where the traits were harmless
    /// before the onset, only requests since then count.
    pub with: Share,
    pub without: Share,
}

/// The cohort that best explains a finding: a change (a version, flags) before a place, a tenant or any other value.
pub fn cohort(requests: &Requests, finding: &Finding) -> Option<Cohort> {
    let split = finding.rise()?.split;
    let mut members: BTreeMap<Trait, Vec<usize>> = BTreeMap::new();
    for (index, (node, _)) in finding.votes.iter().enumerate() {
        traits(requests, *node).into_iter().for_each(|found| members.entry(found).or_default().push(index));
    }
    let judge = Judge::new(finding, split, members.len());
    let mut fits: Vec<Fit> = members
        .iter()
        .map(|(found, members)| judge.fit(vec![found], members))
        .filter(|fit| judge.holds_the_harm(fit))
        .collect();
    let mut flags: Vec<&Fit> = fits.iter().filter(|fit| fit.traits[0].meaning == Meaning::FlagKey).collect();
    flags.sort_by(|a, b| b.surprise.total_cmp(&a.surprise));
    flags.truncate(MAX_PAIRED);
    let mut pairs = Vec::new();
    for (index, first) in flags.iter().enumerate() {
        for second in flags[index + 1..].iter().filter(|second| second.traits[0].key != first.traits[0].key) {
            let (mine, theirs) = (&members[first.traits[0]], &members[second.traits[0]]);
            let both: Vec<usize> =
                mine.iter().copied().filter(|member| theirs.binary_search(member).is_ok()).collect();
            let pair = judge.fit(vec![first.traits[0], second.traits[0]], &both);
            let needs = |alone: &Fit| pair.all.surprise_over(alone.all.without(pair.all)) >= SIGNIFICANT;
            // Flags that changed together cannot be told apart, so both are named.
            let inseparable = mine == theirs;
            if judge.holds_the_harm(&pair) && (inseparable || needs(first) && needs(second)) {
                pairs.push(pair);
            }
        }
    }
    fits.extend(pairs);
    let ranked = fits.into_iter().filter_map(|fit| Some((judge.preference(&fit)?, fit)));
    let (_, best) = ranked.max_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))?;
    let is_change = matches!(best.traits[0].meaning, Meaning::Version | Meaning::FlagKey);
    let (with, all) = if is_change { (best.all, judge.all) } else { (best.after, judge.after) };
    Some(Cohort { traits: best.traits.into_iter().cloned().collect(), with, without: all.without(with) })
}

/// The requests that carry some traits, and how many of them showed the finding.
struct Fit<'t> {
    traits: Vec<&'t Trait>,
    all: Share,
    after: Share,
    surprise: f64,
}

struct Judge<'f> {
    finding: &'f Finding<'f>,
    split: usize,
    all: Share,
    after: Share,
    /// [`SIGNIFICANT`], corrected for the number of traits tried.
    bar: f64,
}

impl<'f> Judge<'f> {
    fn new(finding: &'f Finding, split: usize, tried: usize) -> Self {
        let share = |from: usize| Share::of(finding.votes[from..].iter().map(|(_, hit)| *hit));
        Self {
            finding,
            split,
            all: share(0),
            after: share(split),
            bar: SIGNIFICANT + (tried.max(1) as f64).log10(),
        }
    }

    fn fit<'t>(&self, traits: Vec<&'t Trait>, members: &[usize]) -> Fit<'t> {
        let share = |from: usize| {
            Share::of(
                members.iter().filter(|member| **member >= from).map(|member| self.finding.votes[*member].1),
            )
        };
        let all = share(0);
        Fit { traits, all, after: share(self.split), surprise: all.surprise_over(self.all.without(all)) }
    }

    fn holds_the_harm(&self, fit: &Fit) -> bool {
        let usual = self.all.without(self.after).rate();
        let excess = |share: Share| share.hits as f64 - usual * share.total as f64;
        fit.after.hits > 1 && excess(fit.after) >= MIN_RECALL * excess(self.after)
    }

    /// Nothing where the fit explains nothing. Otherwise, greater is better.
    fn preference(&self, fit: &Fit) -> Option<(u8, f64)> {
        let before = fit.all.without(fit.after);
        let stands_out = fit.after.surprise_over(self.after.without(fit.after)) >= self.bar;
        // A change that had already served requests well did not start the harm.
        let was_harmless = fit.after.surprise_over(before) >= SIGNIFICANT;
        let is_new =
            before.total as f64 / self.split as f64 <= 0.5 * fit.after.total as f64 / self.after.total as f64;
        let is_own = fit.traits.iter().any(|found| found.service == self.finding.service);
        let rank = match fit.traits[0].meaning {
            Meaning::FlagKey if !was_harmless && (is_new || stands_out) => 4,
            Meaning::Version if !was_harmless && (stands_out || is_new && is_own) => 4,
            Meaning::Place if stands_out => 3,
            Meaning::Tenant if stands_out => 2,
            // A value that only bad requests ever had, such as a status code, is an effect.
            Meaning::Other if stands_out && was_harmless => 1,
            _ => return None,
        };
        Some((rank, fit.surprise * if is_own { 1.0 } else { 0.8 } + fit.traits.len() as f64 * 1e-6))
    }
}

/// Flags and tenants count anywhere in the request. The rest count on the way to the span, and in what it called.
fn traits(requests: &Requests, node: NodeId) -> BTreeSet<Trait> {
    let mut found = BTreeSet::new();
    let mut add = |id: NodeId, meaning, key: &str, value: String| {
        let service = if meaning == Meaning::Tenant { "" } else { requests.name(requests.nodes[id].service) };
        found.insert(Trait { meaning, service: service.to_owned(), key: key.to_owned(), value });
    };
    for id in requests.request(node).nodes.clone() {
        flags(requests, id).for_each(|(flag, variant)| add(id, Meaning::FlagKey, flag, variant));
    }
    if let Some((key, tenant)) = tenant(requests, requests.nodes[node].trace) {
        add(node, Meaning::Tenant, key, tenant);
    }
    let answer =
        requests.children(node).take(usize::from(matches!(requests.nodes[node].work, Work::Call { .. })));
    for id in requests.ancestors(node).chain([node]).chain(answer) {
        let is_near = id >= node || requests.nodes[id].service == requests.nodes[node].service;
        if requests.nodes[id].work == Work::Entry {
            for (meaning, field, value) in requests.attributes(id, requests.resource(id)) {
                if meaning == Meaning::Version || meaning == Meaning::Place && is_near {
                    add(id, meaning, key(field), value.to_string());
                }
            }
        }
        for (meaning, field, value) in
            requests.attributes(id, &requests.nodes[id].span.attributes).filter(|_| is_near)
        {
            if meaning == Meaning::Other && value.number().is_none() && !is_plumbing(field) {
                add(id, meaning, key(field), value.to_string());
            }
        }
    }
    found
}

/// Each flag that a span evaluated, in an event, an attribute or a log, with the variant it got.
pub fn flags<'a>(requests: &Requests<'a>, id: NodeId) -> impl Iterator<Item = (&'a str, String)> {
    let Node { span, logged, .. } = &requests.nodes[id];
    let events = span.events.iter().map(|event| &event.attributes[..]);
    let places = events.chain([&span.attributes[..]]).chain(logged.iter().copied());
    places.filter_map(move |ids| {
        let flag = requests.value(id, ids, Meaning::FlagKey)?.text()?;
        let variant = requests
            .value(id, ids, Meaning::FlagVariant)
            .or_else(|| requests.value(id, ids, Meaning::FlagValue))?;
        Some((flag, variant.to_string()))
    })
}

/// The key and value of the first tenant attribute in a request.
pub fn tenant<'a>(requests: &Requests<'a>, trace: usize) -> Option<(&'a str, String)> {
    let mut attributes = requests.traces[trace]
        .nodes
        .clone()
        .flat_map(|id| requests.attributes(id, &requests.nodes[id].span.attributes));
    attributes
        .find(|(meaning, ..)| *meaning == Meaning::Tenant)
        .map(|(_, field, value)| (key(field), value.to_string()))
}
