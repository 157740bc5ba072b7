//! A playbook's checks: each follows one measure through the window, and a lasting rise becomes a claim.

use futures::future::join_all;
use inquest_analysis::{
    conventions::key,
    rank::{Basis, Sight, decide},
};
use inquest_core::{
    AggregateQuery, CauseKind, Cell, Column, Condition, Entity, Evidence, Failure, Observation, Outcome,
    Period, Query, Report, Role, SeriesQuery, Signal, Suspect, Table, Unit, field,
};
use inquest_sources::Session;
use jiff::Timestamp;
use serde::Deserialize;

use super::{
    Playbook, metrics,
    rise::{self, Rise, adds_up},
};
use crate::{
    phrase,
    sentence::{Sentence, cell, clock, figure, label, name, quote, say},
    sweep,
};

/// Stands for the cause's service or, without a cause, the alert's.
const SERVICE: &str = "{service}";
const STEPS: f64 = 180.0;
const MAX_GROUPS: usize = 50;
/// A report is read in seconds, so the playbooks add little to it.
const MAX_CLAIMS: usize = 3;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    /// The subject of the claim's sentence.
    title: String,
    signal: Option<Signal>,
    #[serde(default, rename = "where")]
    conditions: Vec<String>,
    #[serde(default)]
    group_by: Vec<String>,
    measure: Option<String>,
    /// Makes a rise the cause, where the sweep found none.
    cause: Option<CauseKind>,
}

pub async fn check(playbooks: &[&Playbook], session: &Session, report: &mut Report) {
    let service = report.cause().and_then(|cause| cause.service.clone()).or(report.subject.service.clone());
    let step = crate::step_seconds(session, STEPS);
    let mut planned: Vec<(&Playbook, &Check, SeriesQuery)> = Vec::new();
    for (playbook, check) in
        playbooks.iter().flat_map(|book| book.front.checks.iter().map(move |check| (*book, check)))
    {
        let can_ask = service.is_some() || !check.conditions.iter().any(|phrase| phrase.contains(SERVICE));
        if let (true, Ok(of)) = (can_ask, check.query(service.as_deref().unwrap_or_default()))
            && !planned.iter().any(|(.., series)| series.of == of)
        {
            planned.push((playbook, check, SeriesQuery { of, step_seconds: step }));
        }
    }
    if planned.is_empty() || report.outcome == Outcome::CannotMeasure {
        return;
    }
    let ask = async |series: &SeriesQuery| match series.of.signal {
        Signal::Metrics => metrics::read(session, series).await,
        Signal::Spans | Signal::Logs => session.ask(Period::Window, Query::Series(series.clone())).await,
    };
    let answers = join_all(planned.iter().map(|(.., series)| ask(series))).await;

    let mut added = 0;
    for ((playbook, check, series), answer) in planned.iter().zip(&answers) {
        if let Observation::Failed { failure, reason } = &answer.observation {
            // A built-in playbook asks about fields that many systems do not have.
            if !(playbook.is_built_in && matches!(failure, Failure::BadQuery | Failure::Unsupported)) {
                report.gaps.push(format!("playbook {}: {}: {reason}", playbook.name, check.title));
            }
        } else if let Some(rise) = rise::strongest(series, answer, report).filter(|_| added < MAX_CLAIMS) {
            added += 1;
            let levels = levels(&check.title, &rise, series, report.window.start);
            let levels = session.derive(&check.title.to_lowercase(), &[answer.id], Period::Window, levels);
            check.publish(&rise, series, &levels, report);
        }
    }
    sweep::attach_evidence(report, session);
}

impl Check {
    pub fn validate(&self) -> Result<(), String> {
        if self.title.trim().is_empty()
            || !self.title.chars().all(|letter| letter.is_alphabetic() || " -'".contains(letter))
        {
            return Err(format!(
                "the title `{}` must be plain words, since it is audited as part of a claim",
                self.title
            ));
        }
        let query = self.query("any")?;
        if query.signal == Signal::Metrics { metrics::named(&query.measures[0]).map(drop) } else { Ok(()) }
    }

    fn query(&self, service: &str) -> Result<AggregateQuery, String> {
        let condition = |text: &String| phrase::condition(&text.replace(SERVICE, &format!("\"{service}\"")));
        let others = self.group_by.iter().filter(|name| *name != field::SERVICE).cloned();
        Ok(AggregateQuery {
            signal: self.signal.unwrap_or(Signal::Spans),
            filter: self.conditions.iter().map(condition).collect::<Result<Vec<Condition>, _>>()?,
            group_by: [field::SERVICE.to_owned()].into_iter().chain(others).collect(),
            measures: vec![phrase::measure(self.measure.as_deref().unwrap_or("count"))?],
            limit: MAX_GROUPS,
        })
    }

    /// Adds the claim and, where the sweep had less to say, changes the outcome.
    fn publish(&self, rise: &Rise, series: &SeriesQuery, levels: &Evidence, report: &mut Report) {
        let [Some(was), Some(is)] =
            [(0, Period::Before), (1, Period::After)].map(|(row, period)| level(levels, row, period))
        else {
            return;
        };
        let service = rise.group[0].to_string();
        let labels =
            series.of.group_by.iter().zip(&rise.group).skip(1).filter(|(_, cell)| **cell != Cell::Null);
        let labels: Vec<_> = labels
            .map(|(field, cell)| say!("{} = {}", quote(key(field)), quote(&label(&cell.to_string()))))
            .collect();
        let with =
            if labels.is_empty() { say!("") } else { say!(" with {}", Sentence::join("{} and {}", labels)) };
        let (title, whose) = (name(&self.title), say!("{}{}", name(&service), with));
        let claim =
            say!("{} in {} rose from a median of {} to {} at {}.", title, whose, was, is, clock(rise.since));
        report.claims.push(claim.claim(if self.cause.is_some() { Role::Cause } else { Role::Symptom }));

        let (summary, basis) = if let Some(kind) = self.cause.filter(|_| report.cause().is_none()) {
            let (detail, claims) = (self.title.clone(), vec![report.claims.len() - 1]);
            report
                .suspects
                .insert(0, Suspect { detail, claims, ..Suspect::new(Entity::service(service), kind) });
            report.next_steps.clear();
            // The sweep's own claims are worded around its onset, so that one stays.
            report.onset.get_or_insert(rise.since);
            (say!("{} rose in {}.", title, whose), Some(Basis::Declared))
        } else if report.outcome == Outcome::NoAnomaly {
            (say!("{} rose in {}, but nothing was seen to fail or slow down.", title, name(&service)), None)
        } else {
            return;
        };
        (report.outcome, report.confidence) = decide(basis, Sight::Abnormal);
        (report.summary, report.summary_template) = (summary.text, Some(summary.template));
    }
}

/// The two rows that the claim reads. A total becomes a rate, so that the step's length does not show.
fn levels(title: &str, rise: &Rise, series: &SeriesQuery, start: Timestamp) -> Table {
    let measure = &series.of.measures[0];
    let (unit, per) = if adds_up(measure) {
        (Unit::PerSecond, f64::from(series.step_seconds))
    } else {
        (measure.column().unit, 1.0)
    };
    let mut columns: Vec<_> = series.of.group_by.iter().map(|field| Column::label(key(field))).collect();
    let level = Column::new(format!("median of {}", measure.column().name), unit);
    columns.extend([
        Column::label("check"),
        Column::label(Table::PERIOD),
        Column::new("since", Unit::Time),
        level,
    ]);
    let text = |cell: &Cell| if *cell == Cell::Null { Cell::Null } else { label(&cell.to_string()).into() };
    let group: Vec<Cell> = rise.group.iter().map(text).collect();
    let sides = [("before", start, rise.before), ("after", rise.since, rise.after)];
    let rows = sides.map(|(period, since, level)| {
        [&group[..], &[title.into(), period.into(), since.into(), (level / per).into()]].concat()
    });
    Table { columns, rows: rows.into() }
}

fn level(levels: &Evidence, row: usize, period: Period) -> Option<Sentence> {
    let column = levels.table()?.columns.last()?;
    Some(figure(
        levels.table()?.number(row, &column.name)?,
        column.unit,
        cell(levels, row, &column.name),
        Some(period),
    ))
}
