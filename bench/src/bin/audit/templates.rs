//! The same sentences as templates: true, or with one error that a bug in the sweep could make.

use inquest_auditor::evaluate;
use inquest_core::{Claim, Figure, Period, Report, Slot, Template, Unit, format};
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};

use crate::{
    claims::{MEASURED, Plant, slots, wrong_value},
    incident::{AFTER, BEFORE, cut_short},
};

/// A template states an absence as a count of zero.
const ABSENT: &str = "Since {time}, {errors} of {count} requests to {service} failed.";

/// Nothing for an invented action: a template's words are fixed in the code, and the auditor does not read them.
pub fn write(incident: &Report, plant: Plant, random: &mut StdRng) -> Option<(Claim, Report)> {
    let mut report = incident.clone();
    let (sentence, row) = match plant {
        Plant::InventedAction => return None,
        Plant::AbsenceFromPartial => (ABSENT, report.services.len() - 1),
        _ => (*MEASURED.choose(random)?, 0),
    };
    let named =
        if plant == Plant::WrongService { random.random_range(1..report.services.len()) } else { row };
    let (service, onset) = (&report.services[named], report.onset?);
    let formulas = slots(row, plant == Plant::WrongPeriod);
    let marks: Vec<&str> = sentence
        .match_indices('{')
        .filter_map(|(at, _)| sentence[at..].split_inclusive('}').next())
        .collect();
    let spoiled = random.random_range(0..formulas.iter().filter(|(mark, _)| sentence.contains(mark)).count());

    let mut template = Template { pattern: sentence.to_owned(), slots: Vec::new() };
    let (mut texts, mut figures) = (Vec::new(), Vec::new());
    for mark in marks {
        let (slot, text) = match formulas.iter().find(|(known, _)| known == mark) {
            Some((_, formula)) => {
                let right = evaluate(formula, &report.evidence).expect("the slots point at cells");
                let text = match (figures.len() == spoiled).then_some(plant) {
                    Some(Plant::WrongFigure) => format::quantity(wrong_value(right, random), right.unit),
                    Some(Plant::WrongUnit) => format::quantity(right.value, Unit::Seconds),
                    _ => format::quantity(right.value, right.unit),
                };
                figures.push(Figure { value: right.value, formula: formula.clone() });
                let period = if mark.ends_with("0}") { Period::Before } else { Period::After };
                (Slot::Figure { formula: formula.clone(), period: Some(period) }, text)
            }
            None if mark == "{time}" => (Slot::Clock(onset), format::clock(onset)),
            None => (Slot::Name(service.clone()), service.clone()),
        };
        template.pattern = template.pattern.replacen(mark, Template::SLOT, 1);
        template.slots.push(slot);
        texts.push(text);
    }

    if plant == Plant::AbsenceFromPartial {
        cut_short(&mut report);
    }
    let evidence = if plant == Plant::NoCitation { Vec::new() } else { vec![BEFORE, AFTER] };
    let text = Template::fill(&template.pattern, &texts).expect("each mark became a slot");
    Some((Claim { text, template: Some(template), figures, evidence, ..Claim::default() }, report))
}
