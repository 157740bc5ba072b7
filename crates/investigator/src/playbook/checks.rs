//! A playbook's checks: each follows one measure through the window, and a lasting rise becomes a claim.

use std::collections::BTreeMap;

use futures::future::join_all;
use inquest_analysis::{Growth, conventions::key, growth, stats::median};
use inquest_auditor::evaluate;
use inquest_core::{
    AggregateQuery, Author, CauseKind, Cell, CellRef, Claim, Column, Condition, Confidence, Evidence,
    Failure, Figure, Formula, Measure, Observation, Outcome, Period, Query, Report, Role, SeriesQuery,
    Signal, Suspect, Table, Unit, field, format,
};
use inquest_sources::Session;
use jiff::Timestamp;
use serde::Deserialize;

use super::Playbook;
use crate::{phrase, sweep};

/// Stands for the cause's service or, without a cause, the alert's.
const SERVICE: &str = "{service}";
const STEPS: f64 = 180.0;
const MAX_GROUPS: usize = 50;
/// A report is read in seconds, so the playbooks add little to it.
const MAX_CLAIMS: usize = 3;
const MAX_LABEL_CHARS: usize = 80;
/// A rise smaller than this share of the peak, or than this many records a step, is no finding.
const MIN_SHARE_OF_PEAK: f64 = 0.05;
const MIN_RECORDS: f64 = 0.5;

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

struct Rise {
    /// The service, then the values of `group_by`.
    group: Vec<Cell>,
    since: Timestamp,
    before: f64,
    after: f64,
    surprise: f64,
}

pub async fn check(playbooks: &[&Playbook], session: &Session, report: &mut Report) {
    let service = report.cause().map(|cause| cause.service.clone()).or(report.subject.service.clone());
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
    let answers = join_all(
        planned.iter().map(|(.., series)| session.ask(Period::Window, Query::Series(series.clone()))),
    )
    .await;

    let mut added = 0;
    for ((playbook, check, series), answer) in planned.iter().zip(&answers) {
        if let Observation::Failed { failure, reason } = &answer.observation {
            // A built-in playbook asks about fields that many systems do not have.
            if !(playbook.is_built_in && matches!(failure, Failure::BadQuery | Failure::Unsupported)) {
                report.gaps.push(format!("playbook {}: {}: {reason}", playbook.name, check.title));
            }
        } else if let Some(rise) = strongest_rise(series, answer, report).filter(|_| added < MAX_CLAIMS) {
            added += 1;
            check.publish(&rise, series, answer, session, report);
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
        if self.signal == Some(Signal::Metrics) {
            return Err("a check reads spans or logs; the sweep already follows the metrics".into());
        }
        self.query("any").map(drop)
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

    fn publish(
        &self,
        rise: &Rise,
        series: &SeriesQuery,
        answer: &Evidence,
        session: &Session,
        report: &mut Report,
    ) {
        let measure = &series.of.measures[0];
        let (unit, scale) = match measure.column().unit {
            _ if adds_up(measure) => (Unit::PerSecond, 1.0 / f64::from(series.step_seconds)),
            unit => (unit, 1.0),
        };
        let value = Column::new(format!("median of {}", measure.column().name), unit);
        let mut columns: Vec<_> = series.of.group_by.iter().map(Column::label).collect();
        columns.extend([Column::label(Table::PERIOD), Column::new("since", Unit::Time), value.clone()]);
        let row = |period: &str, since: Timestamp, level: f64| {
            [rise.group.clone(), vec![period.into(), since.into(), (level * scale).into()]].concat()
        };
        let rows =
            vec![row("before", report.window.start, rise.before), row("after", rise.since, rise.after)];
        let levels = [session.derive(
            &self.title.to_lowercase(),
            &[answer.id],
            Period::Window,
            Table { columns, rows },
        )];
        let figure = |row| {
            let formula = Formula::Cell(CellRef { evidence: levels[0].id, row, column: value.name.clone() });
            Some(Figure { value: evaluate(&formula, &levels).ok()?.value, formula })
        };

        let service = rise.group[0].to_string();
        let labels =
            series.of.group_by.iter().zip(&rise.group).skip(1).filter(|(_, cell)| **cell != Cell::Null);
        let labels: Vec<_> = labels
            .map(|(name, cell)| {
                format!(
                    "`{}` = `{}`",
                    key(name),
                    format::clip(&cell.to_string().replace('`', "'"), MAX_LABEL_CHARS)
                )
            })
            .collect();
        let with = if labels.is_empty() { String::new() } else { format!(" with {}", labels.join(" and ")) };
        let [before, after] = [rise.before, rise.after].map(|level| format::quantity(level * scale, unit));
        let cause = self.cause.filter(|_| report.cause().is_none());
        report.claims.push(Claim {
            text: format!(
                "{} in {service}{with} rose from a median of {before} to {after} at {}.",
                self.title,
                format::clock(rise.since)
            ),
            role: if self.cause.is_some() { Role::Cause } else { Role::Symptom },
            figures: (0..2).filter_map(figure).collect(),
            evidence: vec![levels[0].id],
            ..Claim::default()
        });

        if let Some(kind) = cause {
            let (detail, claims) =
                (format!("{} rose", self.title.to_lowercase()), vec![report.claims.len() - 1]);
            report.summary = format!("{} rose in {service}{with}.", self.title);
            report.suspects.insert(
                0,
                Suspect { service, kind, detail, targets: Vec::new(), claims, author: Author::Sweep },
            );
            (report.outcome, report.confidence, report.onset) =
                (Outcome::CauseFound, Confidence::Medium, Some(rise.since));
        } else if report.outcome == Outcome::NoAnomaly {
            report.summary =
                format!("{} rose in {service}, but nothing was seen to fail or slow down.", self.title);
            (report.outcome, report.confidence) = (Outcome::Inconclusive, Confidence::Low);
        }
    }
}

fn strongest_rise(series: &SeriesQuery, answer: &Evidence, report: &Report) -> Option<Rise> {
    let (table, step) = (answer.table()?, i64::from(series.step_seconds));
    let mut groups = BTreeMap::<String, (&[Cell], BTreeMap<i64, f64>)>::new();
    for row in &table.rows {
        let [time, group @ .., value] = row.as_slice() else { continue };
        if let (Some(time), Some(value), Some(Cell::Text(_))) = (time.time(), value.number(), group.first()) {
            groups
                .entry(format!("{group:?}"))
                .or_insert((group, BTreeMap::new()))
                .1
                .insert(time.as_second(), value.max(0.0));
        }
    }
    let alert = report.subject.at.min(report.window.end).as_second();
    // A step that the window's end cuts short would read as a fall.
    let last = groups
        .values()
        .filter_map(|(_, points)| points.keys().last())
        .max()?
        .min(&(report.window.end.as_second() - step))
        .to_owned();
    // Before the first data of any kind, a count of nothing is not known to be zero.
    let first = first_data(report)
        .unwrap_or(last)
        .min(*groups.values().filter_map(|(_, points)| points.keys().next()).min()?);
    let is_total = adds_up(&series.of.measures[0]);
    let rises = groups.into_values().filter_map(|(group, mut points)| {
        if is_total && answer.observation.is_whole() {
            for time in (first.div_euclid(step)..=last.div_euclid(step)).map(|index| index * step) {
                points.entry(time).or_insert(0.0);
            }
        }
        let seen: Vec<_> =
            points.range(..=last).map(|(time, value)| ((time - alert) as f64, *value)).collect();
        let peak = seen.iter().map(|(_, value)| *value).fold(0.0, f64::max);
        let floor = (peak * MIN_SHARE_OF_PEAK).max(if is_total { MIN_RECORDS } else { f64::MIN_POSITIVE });
        let Growth { rise, normal, .. } = growth(&seen, floor)?;
        let after = median(seen[rise.split..].iter().map(|(_, value)| *value));
        let since = Timestamp::from_second(alert + rise.onset as i64).ok()?;
        (after >= normal * 2.0 && after > normal + floor).then(|| Rise {
            group: group.to_vec(),
            since,
            before: normal,
            after,
            surprise: rise.surprise,
        })
    });
    rises.max_by(|first, second| first.surprise.total_cmp(&second.surprise))
}

/// When the symptom's own series begins, in Unix seconds.
fn first_data(report: &Report) -> Option<i64> {
    Some(report.symptom.as_ref()?.points.first()?.0.max(report.window.start).as_second())
}

fn adds_up(measure: &Measure) -> bool {
    matches!(measure, Measure::Count | Measure::Errors | Measure::Sum(_))
}
