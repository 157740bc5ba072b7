//! Fills the catalog's words for what happened, and its next steps, with names from the cited evidence alone.

use std::collections::BTreeMap;

use inquest_analysis::{Suspicion, particulars::Particulars};
use inquest_catalog::{Blanks, Piece, Step, Wording};
use inquest_core::{NextStep, Unit, format::command_line};

use super::Case;
use crate::sentence::{Sentence, clock, name, words};

/// What happened to one suspect.
#[derive(Default)]
pub struct Account {
    /// A word or two.
    pub name: String,
    pub says: Sentence,
    pub steps: Vec<NextStep>,
}

/// `mark` is the version, flag, instance or tenant that marks the fault.
pub fn account(
    case: &Case,
    suspicion: &Suspicion,
    particulars: &Particulars,
    claims: &[Sentence],
    mark: Option<&str>,
) -> Account {
    let mut details = cited_details(case, claims);
    let is_cited = |text: &&str| {
        claims.iter().flat_map(|claim| claim.template.labels()).any(|label| label == *text)
            || details.values().any(|detail| detail.text == *text)
    };
    let peer = particulars.peer.map(|peer| case.name(peer)).filter(is_cited).map(name);
    // A second cause has an onset of its own.
    let is_first = case.diagnosis.suspects.first().is_some_and(|first| first.id == suspicion.id);
    let onset = case.onset().filter(|_| is_first && suspicion.findings[0].0.onset.is_some());
    let own = [
        ("entity", Some(name(case.name(suspicion.id)))),
        ("peer", peer),
        ("mark", mark.map(name)),
        ("onset", onset.map(clock)),
    ];
    for (detail, value) in own {
        details.remove(detail);
        details.extend(value.map(|value| (detail.to_owned(), value)));
    }

    let situation = &particulars.situation;
    let mut fitting = case.telemetry.catalog.mechanisms(situation);
    let told = fitting.find_map(|mechanism| {
        let steps = mechanism.steps(situation).filter_map(|step| next_step(step, &details));
        Some(Account {
            says: sentence(&mechanism.says, &details)?,
            name: mechanism.name.clone(),
            steps: steps.collect(),
        })
    });
    told.expect("the catalog's last mechanism fits everything")
}

/// The labels and times in the first row of each table that the claims cite, by column. The first of each stands.
fn cited_details(case: &Case, claims: &[Sentence]) -> BTreeMap<String, Sentence> {
    let (evidence, mut details) = (case.session.evidence(), BTreeMap::new());
    let cited =
        claims.iter().flat_map(Sentence::cited).filter_map(|id| evidence.iter().find(|it| it.id == id));
    for table in cited.filter_map(|evidence| evidence.table()) {
        for (column, cell) in table.columns.iter().zip(table.rows.first().into_iter().flatten()) {
            let value =
                if column.unit == Unit::Time { cell.time().map(clock) } else { cell.text().map(name) };
            if let Some(value) = value {
                details.entry(column.name.clone()).or_insert(value);
            }
        }
    }
    details
}

fn sentence(wording: &Wording, details: &BTreeMap<String, Sentence>) -> Option<Sentence> {
    let pieces = wording.fill(|detail| details.get(detail))?.into_iter().map(|piece| match piece {
        Piece::Text(text) => words(text),
        Piece::Detail(detail) => detail.clone(),
    });
    Some(Sentence::join("{}{}", pieces))
}

fn next_step(step: &Step, details: &BTreeMap<String, Sentence>) -> Option<NextStep> {
    let words: Vec<String> =
        step.command.iter().map(|word| argument(word, details)).collect::<Option<_>>()?;
    Some(NextStep {
        text: sentence(&step.text, details)?.text,
        command: Some(command_line(words.iter().map(String::as_str))).filter(|it| !it.is_empty()),
    })
}

/// One word of a command. Nothing if a name could change what the command does: as an option,
/// as a connection string, or as syntax within a longer word, such as a statement.
fn argument(word: &Blanks, details: &BTreeMap<String, Sentence>) -> Option<String> {
    let pieces = word.fill(|detail| details.get(detail).map(|value| value.text.as_str()))?;
    let marks = if pieces.len() == 1 { "-_./ " } else { "-_." };
    let is_plain = |value: &str| {
        !value.starts_with('-')
            && !value.contains("--")
            && value.chars().all(|it| it.is_alphanumeric() || marks.contains(it))
    };
    let texts = pieces.into_iter().map(|piece| match piece {
        Piece::Text(text) => Some(text),
        Piece::Detail(value) => Some(value).filter(|value| is_plain(value)),
    });
    texts.collect()
}
