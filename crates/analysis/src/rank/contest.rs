//! The candidates of one investigation, and the probabilities that a model gives them: a conditional logit
//! (McFadden, 1974) in which "none of these" is a candidate too.

use inquest_core::Entity;

use super::{Feature, Features, Model};

/// A second cause is named at this probability.
const SECOND_CAUSE: f64 = 0.65;

#[derive(Debug, Clone, Default)]
pub struct Contest {
    pub candidates: Vec<Candidate>,
    /// The features of "none of these".
    pub none: Features,
}

#[derive(Debug, Clone)]
pub struct Candidate {
    pub entity: Entity,
    pub leads: Vec<Scored>,
}

/// One finding, as evidence against one candidate.
#[derive(Debug, Clone)]
pub struct Scored {
    /// An index into the context's leads.
    pub lead: usize,
    pub features: Features,
    pub link: Link,
    /// Where the finding is harm of its own that nothing else explains: the candidates whose fault it may be.
    pub standalone: Option<Vec<usize>>,
}

/// What ties a lead to the alert's subject.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    /// Too little to name it as the cause.
    Weak,
    /// There is no graph, but it began with the symptom.
    Onset,
    /// A path in the graph.
    Path,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ranked {
    pub candidate: usize,
    /// Its best lead, as an index into its own.
    pub lead: usize,
    pub probability: f64,
}

#[derive(Debug, Clone, Default)]
pub struct Ranking {
    /// Likeliest first.
    pub ranked: Vec<Ranked>,
    /// The probability that none of them is the cause.
    pub none: f64,
    /// Whether the second is a cause of its own beside the first, and not its rival.
    pub has_second_cause: bool,
}

impl Contest {
    pub fn rank(&self, model: &Model) -> Ranking {
        let mut ranking = self.compete(model);
        let Some(first) = ranking.ranked.first().map(|first| first.candidate) else { return ranking };
        let beside = self.beside(first);
        let Some(second) =
            beside.compete(model).ranked.first().copied().filter(|second| second.probability >= SECOND_CAUSE)
        else {
            return ranking;
        };
        // The first no longer shares its probability with what the second accounts for.
        let mut without = self.clone();
        for candidate in &mut without.candidates {
            let is_seconds =
                |owners: &Vec<usize>| owners.contains(&second.candidate) && !owners.contains(&first);
            candidate.leads.retain(|lead| !lead.standalone.as_ref().is_some_and(is_seconds));
        }
        without.candidates[second.candidate].leads.clear();
        let own = |ranked: Ranked, contest: &Self| {
            let wanted = contest.candidates[ranked.candidate].leads[ranked.lead].lead;
            let lead = self.candidates[ranked.candidate].leads.iter().position(|lead| lead.lead == wanted);
            Ranked { lead: lead.unwrap_or(0), ..ranked }
        };
        ranking = without.compete(model);
        ranking.ranked = ranking.ranked.into_iter().map(|ranked| own(ranked, &without)).collect();
        ranking.ranked.insert(1, own(second, &beside));
        Ranking { has_second_cause: true, ..ranking }
    }

    /// The contest for a second cause, among the harm that `first` cannot account for. Candidates keep their indexes.
    pub fn beside(&self, first: usize) -> Self {
        let has_own_harm = self.candidates[first].leads.iter().any(|lead| lead.standalone.is_some());
        let is_apart = |lead: &&Scored| {
            has_own_harm && lead.standalone.as_ref().is_some_and(|owners| !owners.contains(&first))
        };
        let left =
            1.0 - share_of_harm(self.candidates[first].leads.iter().filter(|it| it.standalone.is_some()));
        let apart = |candidate: &Candidate| {
            let mut leads: Vec<Scored> = candidate.leads.iter().filter(is_apart).cloned().collect();
            // Half of the harm is the most that can be asked of a second cause.
            let added = (2.0 * share_of_harm(leads.iter()).min(left)).min(1.0);
            for Scored { features, .. } in &mut leads {
                features.retain(|(feature, _)| *feature != Feature::MissesHarm);
                features.push((Feature::AddsLittle, 1.0 - added.sqrt()));
            }
            Candidate { entity: candidate.entity.clone(), leads }
        };
        let none = [&self.none[..], &[(Feature::SecondCause, 1.0)]].concat();
        Self { candidates: self.candidates.iter().map(apart).collect(), none }
    }

    /// A candidate scores as its best lead does, so that many findings of one fault count once.
    pub(crate) fn compete(&self, model: &Model) -> Ranking {
        let best = |(candidate, Candidate { leads, .. }): (usize, &Candidate)| {
            let scores = leads.iter().map(|lead| model.score(&lead.features)).enumerate();
            scores.rev().max_by(|a, b| a.1.total_cmp(&b.1)).map(|(lead, score)| (candidate, lead, score))
        };
        let scores: Vec<_> = self.candidates.iter().enumerate().filter_map(best).collect();
        let none = model.score(&self.none);
        let top = scores.iter().map(|(.., score)| *score).fold(none, f64::max);
        let total = (none - top).exp() + scores.iter().map(|(.., score)| (score - top).exp()).sum::<f64>();
        let mut ranked: Vec<_> = (scores.into_iter())
            .map(|(candidate, lead, score)| Ranked {
                candidate,
                lead,
                probability: (score - top).exp() / total,
            })
            .collect();
        ranked.sort_by(|a, b| b.probability.total_cmp(&a.probability));
        Ranking { ranked, none: (none - top).exp() / total, has_second_cause: false }
    }
}

/// From 0 to 1: how much of the symptom's harm some leads account for.
fn share_of_harm<'l>(leads: impl Iterator<Item = &'l Scored>) -> f64 {
    let missed = |lead: &Scored| {
        lead.features.iter().find(|(it, _)| *it == Feature::MissesHarm).map_or(0.0, |it| it.1)
    };
    leads.map(|lead| (1.0 - missed(lead)).powi(2)).sum::<f64>().min(1.0)
}
