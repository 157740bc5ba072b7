//! Which attribute values, and pairs of flags, mark the requests that show a finding.

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
};

use inquest_core::Cell;

use super::{Finding, Sampled};
use crate::{
    conventions::{Meaning, is_plumbing, key},
    graph::EntityId,
    requests::{Node, NodeId, Requests, Work},
    stats::Share,
};

/// Decades of surprise that a difference between two groups of requests needs.
const SIGNIFICANT: f64 = 3.0;
/// A cohort must hold this much of the harm that is new.
const MIN_RECALL: f64 = 0.8;
/// Pairs are tried among this many flag variants, which bounds the work.
const MAX_PAIRED: usize = 12;
/// Of a long request only the first spans are read for traits, which keeps the work linear.
const MAX_SPANS: usize = 300;

/// One value that a request carries.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trait {
    pub meaning: Meaning,
    /// The service that recorded it. A tenant is the whole request's.
    pub service: Option<EntityId>,
    /// The attribute's key, or the flag's.
    pub key: String,
    pub value: String,
}

#[derive(Debug, Clone)]
pub struct Cohort {
    /// All of one meaning, and never empty.
    pub traits: Vec<Trait>,
    /// The first of the finding's votes that was compared. Where the traits were harmless before the onset, only
    /// requests since then count.
    pub from: usize,
    /// Which of the finding's votes have the traits.
    pub members: Vec<usize>,
    /// How many requests with the traits showed the finding, and how many without.
    pub with: Share,
    pub without: Share,
    /// Whether requests without the traits were fine at the same time, and not only earlier.
    pub stands_out: bool,
    /// How well the traits divide bad requests from good, where 1 is as well as the onset does.
    pub fit: f64,
}

impl Cohort {
    pub fn meaning(&self) -> Meaning {
        self.traits[0].meaning
    }

    pub fn service(&self) -> Option<EntityId> {
        self.traits[0].service
    }

    /// Whether it is a version or flags, which someone changed.
    pub fn is_change(&self) -> bool {
        matches!(self.meaning(), Meaning::Version | Meaning::FlagKey | Meaning::FlagList)
    }
}

/// The cohorts that explain a finding, best first, with one for each meaning and service.
pub fn cohorts(requests: &Requests, finding: &Finding) -> Vec<Cohort> {
    let Some(sampled) = finding.sampled.as_ref().filter(|_| finding.onset.is_some()) else {
        return Vec::new();
    };
    let mut members: BTreeMap<Seen, Vec<usize>> = BTreeMap::new();
    for (index, vote) in sampled.votes.iter().enumerate() {
        traits(requests, vote.node).into_iter().for_each(|seen| members.entry(seen).or_default().push(index));
    }
    let judge = Judge::new(sampled, members.len());
    let singles = members.iter().map(|(seen, members)| judge.group(vec![seen], members.clone()));
    let mut groups: Vec<Group> = singles.filter(|group| judge.holds_the_harm(group)).collect();
    groups.extend(judge.pairs(&groups));
    let mut cohorts: Vec<Cohort> = groups.into_iter().filter_map(|group| judge.cohort(group)).collect();
    cohorts.sort_by(|a, b| b.fit.total_cmp(&a.fit).then(b.traits.len().cmp(&a.traits.len())));
    let mut told = BTreeSet::new();
    cohorts.retain(|cohort| told.insert((cohort.meaning(), cohort.service())));
    cohorts
}

/// A [`Trait`] that borrows its text from the sample.
type Seen<'a> = (Meaning, Option<EntityId>, &'a str, Cow<'a, str>);

/// The requests that carry some traits, and how many of them showed the finding.
struct Group<'t> {
    traits: Vec<&'t Seen<'t>>,
    members: Vec<usize>,
    all: Share,
    after: Share,
    surprise: f64,
}

struct Judge<'f> {
    sampled: &'f Sampled,
    all: Share,
    /// The first vote of the last third of the hits, and the share from there on.
    lately: (usize, Share),
    /// [`SIGNIFICANT`], corrected for the number of traits tried.
    bar: f64,
}

impl<'f> Judge<'f> {
    fn new(sampled: &'f Sampled, tried: usize) -> Self {
        let is_hit = |index: usize| sampled.votes[index].value > sampled.threshold;
        let since = |from: usize| Share::of((from..sampled.votes.len()).map(is_hit));
        let hits: Vec<usize> =
            (sampled.rise.split..sampled.votes.len()).filter(|index| is_hit(*index)).collect();
        let lately = hits.get(hits.len() * 2 / 3).copied().unwrap_or(0);
        Self {
            sampled,
            all: since(0),
            lately: (lately, since(lately)),
            bar: SIGNIFICANT + (tried.max(1) as f64).log10(),
        }
    }

    fn share(&self, members: &[usize], from: usize) -> Share {
        let Sampled { votes, threshold, .. } = self.sampled;
        Share::of(
            members.iter().filter(|member| **member >= from).map(|member| votes[*member].value > *threshold),
        )
    }

    fn group<'t>(&self, traits: Vec<&'t Seen<'t>>, members: Vec<usize>) -> Group<'t> {
        let [all, after] = [0, self.sampled.rise.split].map(|from| self.share(&members, from));
        Group { traits, members, all, after, surprise: all.surprise_over(self.all.without(all)) }
    }

    /// It must hold the latest harm too: a version that has been rolled back is not behind what goes on.
    fn holds_the_harm(&self, group: &Group) -> bool {
        let rise = &self.sampled.rise;
        let excess = |share: Share| share.hits as f64 - rise.usual * share.total as f64;
        group.after.hits > 1
            && excess(group.after) >= MIN_RECALL * excess(rise.after)
            && excess(self.share(&group.members, self.lately.0))
                >= MIN_RECALL * MIN_RECALL * excess(self.lately.1)
    }

    fn pairs<'t>(&self, singles: &[Group<'t>]) -> Vec<Group<'t>> {
        let is_flag = |group: &&Group| matches!(group.traits[0].0, Meaning::FlagKey | Meaning::FlagList);
        let mut flags: Vec<&Group> = singles.iter().filter(is_flag).collect();
        flags.sort_by(|a, b| b.surprise.total_cmp(&a.surprise));
        flags.truncate(MAX_PAIRED);
        let mut pairs = Vec::new();
        for (index, first) in flags.iter().enumerate() {
            for second in flags[index + 1..].iter().filter(|second| second.traits[0].0 == first.traits[0].0) {
                let both = first
                    .members
                    .iter()
                    .copied()
                    .filter(|member| second.members.binary_search(member).is_ok());
                let pair = self.group(vec![first.traits[0], second.traits[0]], both.collect());
                let needs =
                    |alone: &Group| pair.all.surprise_over(alone.all.without(pair.all)) >= SIGNIFICANT;
                // Flags that changed together cannot be told apart, so both are named.
                let is_inseparable =
                    first.members == second.members && first.traits[0].2 != second.traits[0].2;
                if self.holds_the_harm(&pair) && (is_inseparable || needs(first) && needs(second)) {
                    pairs.push(pair);
                }
            }
        }
        pairs
    }

    /// Nothing where the group explains nothing.
    fn cohort(&self, group: Group) -> Option<Cohort> {
        let rise = &self.sampled.rise;
        let before = group.all.without(group.after);
        let stands_out = group.after.surprise_over(rise.after.without(group.after)) >= self.bar;
        // A change that had already served requests well did not start the harm.
        let was_harmless = group.after.surprise_over(before) >= SIGNIFICANT;
        let carried = |part: Share, whole: Share| part.total as f64 / whole.total as f64;
        let is_new = carried(before, rise.before) <= 0.5 * carried(group.after, rise.after);
        let explains = match group.traits[0].0 {
            Meaning::Version | Meaning::FlagKey => !was_harmless && (is_new || stands_out),
            Meaning::FlagList => stands_out || is_new && !was_harmless,
            Meaning::Place(_) | Meaning::Tenant => stands_out,
            // A value that only bad requests ever had, such as a status code, is an effect.
            _ => stands_out && was_harmless,
        };
        let (from, with, whole) =
            if was_harmless { (rise.split, group.after, rise.after) } else { (0, group.all, self.all) };
        let by_time = rise.after.surprise_over(rise.before);
        let owned = |(meaning, service, key, value): &Seen| Trait {
            meaning: *meaning,
            service: *service,
            key: (*key).to_owned(),
            value: value.to_string(),
        };
        explains.then(|| Cohort {
            traits: group.traits.into_iter().map(owned).collect(),
            from,
            members: group.members,
            with,
            without: whole.without(with),
            stands_out,
            fit: with.surprise_over(self.all.without(with)) / by_time.max(f64::MIN_POSITIVE),
        })
    }
}

/// Versions, instances, flags and tenants count anywhere in the request. The rest count in the span's own service,
/// and in what it called.
fn traits<'a>(requests: &Requests<'a>, node: NodeId) -> BTreeSet<Seen<'a>> {
    let text = |value: &'a Cell| value.text().map_or_else(|| value.to_string().into(), Into::into);
    let request = requests.request(node);
    let near =
        || requests.ancestors(node).take(MAX_SPANS).chain([node]).chain(requests.children(node).take(1));
    let mut seen = BTreeSet::new();
    for id in request
        .nodes
        .clone()
        .take(MAX_SPANS)
        .chain(near().filter(|id| *id >= request.nodes.start + MAX_SPANS))
    {
        let Node { service, work, span, .. } = requests.nodes[id];
        seen.extend(
            flags(requests, id)
                .map(|(flag, variant)| (Meaning::FlagKey, Some(service), flag, variant.into())),
        );
        for (meaning, field, value) in
            requests.attributes(id, if work == Work::Entry { requests.resource(id) } else { &[] })
        {
            if matches!(meaning, Meaning::Version | Meaning::Place(_)) {
                seen.insert((meaning, Some(service), key(field), text(value)));
            }
        }
        for (meaning, field, value) in requests.attributes(id, &span.attributes) {
            match meaning {
                Meaning::Tenant => seen.extend([(meaning, None, key(field), text(value))]),
                Meaning::FlagList => {
                    seen.extend(members(value).map(|flag| (meaning, Some(service), key(field), flag.into())))
                }
                _ => {}
            }
        }
    }
    for id in near().filter(|id| *id >= node || requests.nodes[*id].service == requests.nodes[node].service) {
        let Node { service, span, .. } = requests.nodes[id];
        for (meaning, field, value) in requests.attributes(id, &span.attributes) {
            if meaning == Meaning::Other && !is_plumbing(field) {
                seen.extend(members(value).map(|value| (meaning, Some(service), key(field), value.into())));
            }
        }
    }
    // A flag that had several variants within the request says nothing of it.
    let flags: Vec<_> = seen
        .iter()
        .filter(|(meaning, ..)| *meaning == Meaning::FlagKey)
        .map(|(_, service, key, _)| (*service, *key))
        .collect();
    let is_mixed = |flag| flags.windows(2).any(|pair| pair == [flag, flag]);
    seen.retain(|(meaning, service, key, _)| *meaning != Meaning::FlagKey || !is_mixed((*service, *key)));
    seen
}

/// The members of an array, which a sample holds as its JSON text. Other text is its own only member.
fn members(value: &Cell) -> impl Iterator<Item = &str> {
    let text = value.text().unwrap_or(match value {
        Cell::Bool(true) => "true",
        Cell::Bool(false) => "false",
        _ => "",
    });
    let array = text.strip_prefix("[\"").and_then(|text| text.strip_suffix("\"]"));
    array.unwrap_or(text).split("\",\"").filter(|member| !member.is_empty() && *member != "[]")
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
    let nodes = requests.traces[trace].nodes.clone();
    let mut attributes = nodes.flat_map(|id| requests.attributes(id, &requests.nodes[id].span.attributes));
    attributes
        .find(|(meaning, ..)| *meaning == Meaning::Tenant)
        .map(|(_, field, value)| (key(field), value.to_string()))
}
