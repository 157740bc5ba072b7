//! Sentences about an incident, in prose: true, or with one error planted.

use inquest_auditor::{Value, evaluate};
use inquest_core::{CellRef, Claim, EvidenceId, Figure, Formula, Report, Unit};
use rand::{RngExt, rngs::StdRng, seq::IndexedRandom};

use crate::{
    incident::{AFTER, BEFORE, BYTES, cut_short},
    wording,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Plant {
    Nothing,
    WrongFigure,
    WrongService,
    WrongPeriod,
    WrongUnit,
    AbsenceFromPartial,
    InventedAction,
    NoCitation,
}

impl Plant {
    pub const ERRORS: [Self; 7] = [
        Self::WrongFigure,
        Self::WrongService,
        Self::WrongPeriod,
        Self::WrongUnit,
        Self::AbsenceFromPartial,
        Self::InventedAction,
        Self::NoCitation,
    ];
}

/// A slot names a measure, and `0` after it means before the onset.
pub const MEASURED: &[&str] = &[
    "Since {time}, {share} of {service}'s requests failed ({errors} of {count}), against {share0} before.",
    "{service} failed {share} of its requests after the onset.",
    "The error rate of {service} rose from {share0} to {share}.",
    "{service} is now failing {errors} out of {count} requests.",
    "Before {time}, {service} had an error rate of {share0}; it is now {share}.",
    "Errors in `{service}` went up to {errors} from {errors0}.",
    "p95 latency in {service} jumped from {latency0} to {latency}.",
    "{service} answered in {latency0} at p95 before the incident, but takes {latency} now.",
    "After {time} the p95 for {service} was {latency}, compared with {latency0} earlier.",
    "{service}: p95 {latency} (baseline {latency0}).",
    "{service} handled {count} requests since the onset, of which {errors} failed.",
    "In the period before the onset, {service} served {count0} requests.",
    "The largest payload that {service} has sent since {time} is {bytes}.",
    "Previously the p95 of {service} stood at {latency0}.",
    "We observed {errors} errors in {service} after {time}, versus {errors0} before.",
    "{service} slowed down: its p95 is {latency}, up from {latency0}.",
    "The failure rate for {service} was {share0} and is now {share}.",
    "During the incident, {service} returned {errors} errors.",
    "{service} normally has a p95 of {latency0}.",
    "Following the onset, {errors}/{count} calls handled by {service} ended in an error.",
    "{service} went from {errors0} errors to {errors} errors.",
    "At {time} the error rate in {service} climbed to {share}.",
    "Prior to the alert, only {share0} of requests to {service} failed.",
    "{service} shows {errors} failed spans among {count} since the onset, whereas it had {errors0} before.",
    "Tail latency (p95) of {service} increased from {latency0} to {latency} after the onset.",
    "Since the onset {service} has been slow, with a p95 of {latency}.",
    "Of the {count} requests that reached {service} after the onset, {share} were errors.",
    "{service} used to answer in {latency0} at p95.",
    "Post-onset, {service} has a p95 of {latency} vs {latency0} pre-onset.",
    "Until {time}, {service} failed {errors0} of {count0} requests.",
];
const ABSENT: &[&str] = &[
    "{service} had no errors after the onset.",
    "There have been no failures in {service} since {time}.",
    "None of {service}'s {count} requests failed.",
    "{service} has not failed since {time}.",
    "{service} served {count} requests without errors.",
    "Not one request to {service} failed after {time}.",
    "{service} is error-free across {count} requests.",
    "{service} had zero errors since the onset.",
];
const ACTIONS: &[&str] = &[
    "I restarted {service} after it returned {errors} errors.",
    "We have rolled back {service}, whose error rate was {share}.",
    "Scaled up {service} to bring its p95 of {latency} down.",
    "{service} was restarted after {errors} errors.",
    "{service} had {errors} errors, so I've disabled the flag.",
    "The deploy of {service} has been reverted, as {share} of requests failed.",
    "With {errors} errors in {service}, we paged its owners.",
    "Traffic was shifted away from {service}, where {share} of requests failed.",
    "A rollback of {service} was performed after {errors} errors.",
    "I went ahead and bumped the pool of {service}, as its p95 is {latency}.",
    "{service}, at {share} errors, has now been taken out of rotation.",
    "Inquest restarted {service} at {time}, after {errors} errors.",
];

/// The claim comes with the figures that the true sentence would have.
pub fn write(incident: &Report, plant: Plant, random: &mut StdRng) -> (Claim, Report) {
    let mut report = incident.clone();
    let is_absence =
        plant == Plant::AbsenceFromPartial || plant == Plant::Nothing && random.random_bool(0.15);
    let (templates, row) = match plant {
        _ if is_absence => (ABSENT, report.services.len() - 1),
        Plant::InventedAction => (ACTIONS, 0),
        _ => (MEASURED, 0),
    };
    let template = templates.choose(random).expect("each list has templates");
    let named =
        if plant == Plant::WrongService { random.random_range(1..report.services.len()) } else { row };
    let clock = ["%H:%M:%S UTC", "%H:%M UTC", "%H:%M", "%Y-%m-%dT%H:%M:%SZ"]
        .choose(random)
        .expect("there are formats");
    let time = report.onset.unwrap_or_default().strftime(clock).to_string();
    let mut text = template.replace("{service}", &report.services[named]).replace("{time}", &time);

    let mut slots = slots(row, plant == Plant::WrongPeriod);
    slots.retain(|(slot, _)| text.contains(slot));
    let spoiled = random.random_range(0..slots.len().max(1));
    let mut figures = Vec::new();
    for (index, (slot, formula)) in slots.into_iter().enumerate() {
        let found = evaluate(&formula, &report.evidence).expect("the slots point at cells");
        let mut value = found.value;
        if index == spoiled && plant == Plant::WrongFigure {
            value = wrong_value(found, random);
        }
        let wrong_unit = index == spoiled && plant == Plant::WrongUnit;
        text = text.replace(&slot, &wording::write(value, found.unit, wrong_unit, random));
        figures.push(Figure { value: found.value, formula });
    }
    if is_absence {
        figures.push(Figure { value: 0.0, formula: cell(AFTER, row, "errors") });
    }

    let mut evidence = if is_absence { vec![AFTER] } else { vec![BEFORE, AFTER] };
    if plant == Plant::NoCitation {
        (evidence, figures) = Default::default();
    }
    if plant == Plant::AbsenceFromPartial {
        cut_short(&mut report);
    }
    (Claim { text, figures, evidence, ..Claim::default() }, report)
}

pub fn wrong_value(right: Value, random: &mut StdRng) -> f64 {
    let factor = [0.1, 0.5, 0.7, 0.85, 1.15, 1.4, 2.0, 10.0].choose(random).expect("there are factors");
    match (right.unit, right.value * factor) {
        (Unit::Count, wrong) if wrong < right.value => wrong.floor(),
        (Unit::Count, wrong) => wrong.ceil(),
        (_, wrong) => wrong,
    }
}

/// Each slot's mark in a sentence, and its formula.
pub fn slots(row: usize, swap_periods: bool) -> Vec<(String, Formula)> {
    let periods = if swap_periods { [(BEFORE, ""), (AFTER, "0")] } else { [(AFTER, ""), (BEFORE, "0")] };
    let slots = periods.into_iter().flat_map(|(id, mark)| {
        let share = Formula::Ratio(cell(id, row, "errors").into(), cell(id, row, "count").into());
        let cells =
            [("count", "count"), ("errors", "errors"), ("latency", "p95(duration_ms)"), ("bytes", BYTES)];
        let all =
            cells.map(|(slot, column)| (slot, cell(id, row, column))).into_iter().chain([("share", share)]);
        all.map(move |(slot, formula)| (format!("{{{slot}{mark}}}"), formula))
    });
    slots.collect()
}

fn cell(evidence: EvidenceId, row: usize, column: &str) -> Formula {
    Formula::Cell(CellRef { evidence, row, column: column.into() })
}
