//! Scores added up, as JSON and as Markdown.

use std::{collections::BTreeMap, fmt};

use indexmap::IndexMap;
use inquest_core::{Confidence, Outcome, Unit, format::quantity};
use serde::Serialize;

use crate::{
    Share, calibration,
    score::{Marks, Said, Score},
};

const ALL: &str = "all";

type Mark = fn(&Marks) -> Option<bool>;

const MARKS: [(&str, Mark); 14] = [
    ("top-1", |marks| marks.top_1),
    ("top-3", |marks| marks.top_3),
    ("object and mechanism", |marks| marks.mechanism),
    ("controls left alone", |marks| marks.calm),
    ("meets expect.json", |marks| marks.expected),
    ("detected", |marks| marks.detected),
    ("outcome", |marks| marks.outcome),
    ("kind", |marks| marks.kind),
    ("target", |marks| marks.target),
    ("both of two faults", |marks| marks.both),
    ("action", |marks| marks.action),
    ("impact", |marks| marks.impact),
    ("recovered", |marks| marks.recovered),
    ("postmortem", |marks| marks.postmortem),
];

#[derive(Serialize)]
pub struct Results {
    pub all: Totals,
    pub sets: BTreeMap<String, Totals>,
    pub faults: BTreeMap<String, Totals>,
    /// By which signals exist, for generated cases.
    pub signals: BTreeMap<String, Totals>,
    pub cases: Vec<Score>,
    /// Counts of the cases that were not run, by set and reason.
    pub left_out: BTreeMap<String, usize>,
}

/// Figures by name, in the order of the table.
#[derive(Serialize)]
pub struct Totals(IndexMap<&'static str, Figure>);

#[derive(Serialize)]
#[serde(untagged)]
enum Figure {
    Share(Share),
    Amount { value: Option<f64>, unit: Unit },
}

impl Results {
    pub fn of(mut cases: Vec<Score>) -> Self {
        let mut left_out = BTreeMap::new();
        for (score, reason) in cases.iter().filter_map(|score| Some((score, score.left_out?))) {
            *left_out.entry(format!("{}, because {reason}", score.set)).or_default() += 1;
        }
        cases.retain(|score| score.left_out.is_none());
        let by = |key: fn(&Score) -> Option<&String>| {
            let mut groups = BTreeMap::<_, Vec<_>>::new();
            for (name, score) in cases.iter().filter_map(|score| Some((key(score)?, score))) {
                groups.entry(name.clone()).or_default().push(score);
            }
            groups.into_iter().map(|(name, scores)| (name, Totals::of(&scores))).collect()
        };
        let all = Totals::of(&Vec::from_iter(&cases));
        let (sets, faults) =
            (by(|score| Some(&score.set)), by(|score| Some(&score.fault).filter(|fault| !fault.is_empty())));
        Self { all, sets, faults, signals: by(|score| score.signals.as_ref()), cases, left_out }
    }

    /// One set's totals, or those of `all`.
    pub fn set(&self, name: &str) -> Option<&Totals> {
        self.sets.get(name).or((name == ALL).then_some(&self.all))
    }
}

impl Totals {
    pub fn share(&self, name: &str) -> Option<Share> {
        if let Some(Figure::Share(share)) = self.0.get(name) { Some(*share) } else { None }
    }

    /// A share's count or percentage, or an amount. Hyphens may stand for spaces in the name.
    pub fn value(&self, name: &str, as_percent: bool) -> Option<f64> {
        let slug = |name: &str| name.replace(", ", "-").replace(' ', "-");
        match self.0.iter().find(|(own, _)| slug(own) == slug(name))?.1 {
            Figure::Share(Share { of: 0, .. }) => None,
            Figure::Share(Share { hits, of }) if as_percent => Some(100.0 * *hits as f64 / *of as f64),
            Figure::Share(Share { hits, .. }) => Some(*hits as f64),
            Figure::Amount { value, .. } => value.map(|value| if as_percent { 100.0 * value } else { value }),
        }
    }

    fn of(scores: &[&Score]) -> Self {
        let share = |trial: &dyn Fn(&Score) -> Option<bool>| {
            Figure::Share(scores.iter().filter_map(|score| trial(score)).collect())
        };
        let right_at = |level: Option<Confidence>| {
            share(&|score| {
                let said = score
                    .said
                    .as_ref()
                    .filter(|said| said.outcome == Outcome::CauseFound && score.is_labelled())?;
                level.is_none_or(|level| level == said.confidence).then_some(score.marks.top_1 == Some(true))
            })
        };
        let sorted = |value: fn(&Said) -> Option<f64>| {
            let mut values: Vec<_> = scores.iter().filter_map(|score| value(score.said.as_ref()?)).collect();
            values.sort_by(f64::total_cmp);
            values
        };
        let median =
            |values: &[f64], unit| Figure::Amount { value: values.get(values.len() / 2).copied(), unit };
        let most = |values: &[f64], unit| Figure::Amount { value: values.last().copied(), unit };
        let mean = |values: &[f64], unit| Figure::Amount {
            value: (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64),
            unit,
        };
        let (seconds, bytes) =
            (sorted(|said| Some(said.seconds)), sorted(|said| said.peak_bytes.map(|n| n as f64)));
        let found =
            |score: &Score| score.said.as_ref().is_some_and(|said| said.outcome == Outcome::CauseFound);

        let misleads = |score: &Score| {
            let is_sure = score.said.as_ref().is_some_and(|said| said.confidence == Confidence::High);
            score.is_labelled().then(|| found(score) && is_sure && score.marks.top_1 != Some(true))
        };
        let suspects_anyone =
            |score: &Score| score.said.as_ref().is_some_and(|said| !said.suspects.is_empty());
        let stated = scores
            .iter()
            .filter(|score| score.is_labelled())
            .filter_map(|score| score.said.as_ref()?.probability);

        let mut rows = IndexMap::from(MARKS.map(|(name, mark)| (name, share(&|score| mark(&score.marks)))));
        rows.extend([
            ("controls blamed", share(&|score| score.marks.calm.map(|_| found(score)))),
            ("controls given any suspect", share(&|score| score.marks.calm.map(|_| suspects_anyone(score)))),
            ("says cause_found on a fault", share(&|score| score.marks.top_1.map(|_| found(score)))),
            ("right when it says cause_found", right_at(None)),
            ("right at high confidence", right_at(Some(Confidence::High))),
            ("right at medium confidence", right_at(Some(Confidence::Medium))),
            ("right at low confidence", right_at(Some(Confidence::Low))),
            ("wrong at high confidence", share(&misleads)),
            ("calibration error", Figure::Amount { value: calibration::error(stated), unit: Unit::Plain }),
            ("failed runs", share(&|score| Some(score.failure.is_some()))),
            ("reports that leak", share(&|score| Some(!score.said.as_ref()?.leaks.is_empty()))),
            ("groundedness, mean", mean(&sorted(|said| Some(said.groundedness)), Unit::Share)),
            ("time, median", median(&seconds, Unit::Seconds)),
            ("time, most", most(&seconds, Unit::Seconds)),
            ("memory, median", median(&bytes, Unit::Bytes)),
            ("memory, most", most(&bytes, Unit::Bytes)),
            ("tokens, mean", mean(&sorted(|said| Some(said.tokens as f64)), Unit::Count)),
            ("cost, mean", mean(&sorted(|said| said.cost), Unit::Plain)),
        ]);
        Self(rows)
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Share(share) => share.fmt(out),
            Self::Amount { value: Some(value), unit } => out.write_str(&quantity(*value, *unit)),
            Self::Amount { value: None, .. } => out.write_str("-"),
        }
    }
}

/// Markdown.
impl fmt::Display for Results {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let model = self.cases.iter().find_map(|score| score.said.as_ref()?.model.as_deref());
        writeln!(out, "Model: {}. Brackets hold 95% Wilson intervals.\n", model.unwrap_or("none"))?;

        let sets = self.sets.iter().map(|(name, totals)| (name.as_str(), totals));
        let columns: Vec<_> = sets.chain((self.sets.len() > 1).then_some((ALL, &self.all))).collect();
        let rows = self.all.0.iter().filter(|(_, figure)| figure.to_string() != "-");
        let rows = rows
            .map(|(name, _)| (*name, columns.iter().map(|(_, totals)| totals.0[name].to_string()).collect()));
        table(out, &Vec::from_iter(columns.iter().map(|(name, _)| *name)), rows)?;

        let applies = |totals: &Totals, name: &str| totals.share(name).filter(|share| share.of > 0);
        let names: Vec<_> =
            MARKS.iter().map(|(name, _)| *name).filter(|name| applies(&self.all, name).is_some()).collect();
        for groups in [&self.faults, &self.signals].into_iter().filter(|groups| !groups.is_empty()) {
            let rows = groups.iter().map(|(fault, totals)| {
                let count = |share: Share| format!("{}/{}", share.hits, share.of);
                (
                    fault.as_str(),
                    names.iter().map(|name| applies(totals, name).map_or("-".into(), count)).collect(),
                )
            });
            table(out, &names, rows)?;
        }

        for (why, count) in &self.left_out {
            writeln!(out, "Left out: {count} of {why}.\n")?;
        }
        writeln!(out, "Misses:\n")?;
        self.cases.iter().filter_map(miss).try_for_each(|line| writeln!(out, "- {line}"))
    }
}

fn table<'a>(
    out: &mut fmt::Formatter<'_>,
    columns: &[&str],
    rows: impl Iterator<Item = (&'a str, Vec<String>)>,
) -> fmt::Result {
    writeln!(out, "| | {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len() + 1))?;
    for (name, cells) in rows {
        writeln!(out, "| {name} | {} |", cells.join(" | "))?;
    }
    writeln!(out)
}

fn miss(score: &Score) -> Option<String> {
    let missed = MARKS.iter().filter(|(_, mark)| mark(&score.marks) == Some(false)).map(|(name, _)| *name);
    let missed: Vec<_> =
        missed.chain(score.said.iter().flat_map(|said| said.leaks.iter().copied())).collect();
    if missed.is_empty() {
        return None;
    }
    let said = match &score.said {
        Some(Said { outcome, confidence, suspects, unmet, .. }) => {
            let unmet: String = unmet.iter().map(|reason| format!("; {reason}")).collect();
            format!("{outcome:?}, {confidence:?}, {suspects:?}{unmet}")
        }
        None => score.failure.clone().unwrap_or_default().replace('\n', " "),
    };
    let Score { set, fault, expected, .. } = score;
    let fault = if fault.is_empty() { "a fault" } else { fault };
    let id = score.case.file_name().unwrap_or_default().display();
    Some(
        format!("{set}/{id}, {fault} in {expected:?}: {said}. Missed: {}", missed.join(", "))
            .replace('"', ""),
    )
}
