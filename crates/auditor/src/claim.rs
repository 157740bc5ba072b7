//! The check of one claim by code.

use std::collections::BTreeSet;

use inquest_core::{Author, Claim, ClaimKind, Evidence, Observation, Report, Role, Unit, field};

use crate::{
    absence,
    fact::{Fact, Setting},
    formula::{Value, find},
    period::When,
    reading::Reading,
    sentence::{Sentence, Token},
    template,
};

/// Far above any sentence that a person would read; it bounds the work on a hostile file.
const MAX_CLAIM_BYTES: usize = 2000;

#[derive(Debug, Clone, PartialEq)]
pub enum Finding {
    Holds,
    /// Its figures and names are right, and the rest is beyond code.
    NeedsJudgement,
    Fails(String),
}

/// A report, ready to have its claims checked.
pub struct Case<'a> {
    pub report: &'a Report,
    services: Vec<String>,
}

impl<'a> Case<'a> {
    pub fn new(report: &'a Report) -> Self {
        let tables = report.evidence.iter().filter_map(Evidence::table);
        let in_rows =
            tables.flat_map(|table| (0..table.rows.len()).filter_map(|row| table.text(row, field::SERVICE)));
        let listed = report.services.iter().chain(report.suspects.iter().map(|suspect| &suspect.entity.name));
        let services: BTreeSet<_> = listed.map(String::as_str).chain(in_rows).collect();
        let is_name = |service: &&str| !service.trim().is_empty() && service.parse::<f64>().is_err();
        Self { report, services: services.into_iter().filter(is_name).map(str::to_owned).collect() }
    }

    pub fn read<'t>(&self, text: &'t str) -> Reading<'t>
    where
        'a: 't,
    {
        let text = &text[..text.floor_char_boundary(MAX_CLAIM_BYTES)];
        Reading { report: self.report, text, sentence: Sentence::read(text, &self.services) }
    }

    pub fn check(&self, claim: &Claim) -> Finding {
        self.examine(claim).unwrap_or_else(Finding::Fails)
    }

    fn examine(&self, claim: &Claim) -> Result<Finding, String> {
        if claim.text.trim().is_empty() || claim.text.len() > MAX_CLAIM_BYTES {
            return Err(format!("a claim is one sentence of at most {MAX_CLAIM_BYTES} bytes"));
        }
        if let Some(template) = claim.template.as_ref().filter(|_| claim.author == Author::Sweep) {
            self.facts(claim)?;
            template::check(template, &claim.text, &self.cited(claim)?, &[], self.report)?;
            // Impact is the system's, though it is counted at the service where requests enter.
            if claim.role != Role::Impact {
                template::check_owners(template, self.report)?;
            }
            return Ok(Finding::Holds);
        }
        let reading = self.read(&claim.text);
        let sentence = &reading.sentence;
        if claim.kind == ClaimKind::Action || sentence.tells_of_action() {
            return Err("it says that something was done, and an investigation only reads".into());
        }
        if sentence.is_empty_talk() {
            return Err("it is no statement about anything that the evidence names".into());
        }
        let cited = self.cited(claim)?;
        let facts = self.facts(claim)?;
        let is_inference = claim.kind == ClaimKind::Inference || sentence.tells_of_cause();
        // `0 errors` denies as much as `no errors`. A zero further on is only what another figure is set against.
        let opens_with_zero = facts.iter().any(|fact| fact.value.value == 0.0)
            && sentence.shifts().is_empty()
            && sentence.numbers().next().is_some_and(|(at, number)| {
                number.states(Value { value: 0.0, unit: Unit::Share })
                    && sentence.when(at) != Some(When::Earlier)
            });
        let is_absence = claim.kind == ClaimKind::Absence
            || opens_with_zero
            || !is_inference && sentence.tells_of_absence();

        let mut settings: Vec<_> = facts.iter().map(|fact| fact.setting.clone()).collect();
        let mut is_proven = is_absence || !facts.is_empty() && sentence.numbers().next().is_some();
        if is_absence {
            settings.extend(absence::check(&reading, &cited, &facts)?);
        } else if cited.iter().all(|source| source.observation.data().is_none()) && !is_inference {
            return Err("what it cites holds no data".into());
        } else if is_inference {
            settings.extend(cited.iter().map(|source| self.whole(source)));
        } else if !is_proven {
            let row = self.row_named(&reading, &cited);
            let is_specific = |token: &Token| matches!(token, Token::Name(_) | Token::Time(_));
            is_proven = (row.is_some() || !facts.is_empty()) && sentence.tokens.iter().any(is_specific);
            match row {
                Some(row) => settings.push(row),
                None if facts.is_empty() => return Err("no row that it cites has all the names in it".into()),
                None => {}
            }
        }
        reading.check_names(&settings, &cited)?;
        reading.check_numbers(&facts, &settings, &cited, claim.role)?;
        Ok(if is_proven && !is_inference { Finding::Holds } else { Finding::NeedsJudgement })
    }

    pub fn cited(&self, claim: &Claim) -> Result<Vec<&'a Evidence>, String> {
        let read = claim.figures.iter().flat_map(|figure| figure.formula.cells()).map(|cell| cell.evidence);
        let ids: BTreeSet<_> = claim.evidence.iter().copied().chain(read).collect();
        if claim.evidence.is_empty() {
            return Err("it cites no evidence".into());
        }
        let fetch = |id| match find(id, &self.report.evidence).map_err(|error| error.to_string())? {
            Evidence { observation: Observation::Failed { .. }, .. } => {
                Err(format!("the query of {id} failed"))
            }
            source => Ok(source),
        };
        ids.into_iter().map(fetch).collect()
    }

    pub fn facts(&self, claim: &Claim) -> Result<Vec<Fact>, String> {
        let mut facts = Vec::new();
        for figure in &claim.figures {
            let fact = Fact::of(&figure.formula, self.report).map_err(|error| error.to_string())?;
            let Value { value, .. } = fact.value;
            let agrees = (figure.value - value).abs() <= value.abs() * 1e-9;
            if !agrees {
                return Err(format!("a figure is {}, but its cells give {value}", figure.value));
            }
            facts.push(fact);
        }
        Ok(facts)
    }

    pub fn whole(&self, source: &Evidence) -> Setting {
        let rows: Vec<_> = (0..source.table().map_or(0, |table| table.rows.len())).collect();
        Setting::of_rows(source, &rows, None, self.report)
    }

    /// A claim with no figure says that some row exists.
    fn row_named(&self, reading: &Reading, cited: &[&Evidence]) -> Option<Setting> {
        let rows = cited.iter().flat_map(|source| {
            let count = source.table().map_or(0, |table| table.rows.len());
            (0..count).map(|row| Setting::of_rows(source, &[row], None, self.report))
        });
        rows.into_iter().find(|row| reading.check_names(std::slice::from_ref(row), cited).is_ok())
    }
}
