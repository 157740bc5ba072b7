//! What a series did, in words. Its points are stored whole, so that the auditor works out each figure itself.

use std::ops::Range;

use inquest_analysis::{
    Track,
    conventions::key,
    detect::{Movement, Shift},
    stats::trend,
};
use inquest_catalog::Role;
use inquest_core::{Cell, Column, Formula, Period, Signal, Statistic, Table, Unit, field};
use jiff::Timestamp;

use super::{Case, Labels, Proof};
use crate::sentence::{Sentence, cell, cells, clock, date, figure, label, say};

/// The attributes in a series' name. More would be cut off anyway.
const MAX_ATTRIBUTES: usize = 2;
/// The last points of a series, from which its slope is taken.
const SLOPE_POINTS: usize = 20;
/// A resource that lasts longer than this is not running out.
const FORECAST_SECONDS: f64 = 30.0 * 86_400.0;

pub fn metric(case: &Case, shift: &Shift) -> Option<Proof> {
    let track = &case.telemetry.tracks[shift.track];
    let mut labels = Labels::default();
    let owner = labels.name(field::SERVICE, case.name(track.owner));
    let series = labels.quote("metric", &metric_name(case, track));
    let owner = match track.caller {
        Some(caller) => say!("{}, called by {},", owner, labels.name("caller", case.name(caller))),
        None => owner,
    };
    labels.note(track.meaning.of.as_deref().map(|of| ("resource", of)));
    labels.note(case.telemetry.catalog.details(&track.labels()));

    let unit = if shift.movement == Movement::Events { Unit::Count } else { metric_unit(case, track) };
    let columns =
        vec![Column::label(Table::PERIOD), Column::of_field(field::TIME), Column::new("value", unit)];
    let row = |(index, (time, value)): (usize, &(f64, f64))| {
        let period = if shift.before.contains(&index) { "before" } else { "after" };
        vec![period.into(), case.time(*time).into(), Cell::from(*value)]
    };
    let table = Table { columns, rows: shift.points.iter().enumerate().map(row).collect() };
    let evidence = labels.store(case, "one metric series", Signal::Metrics, table);
    let median = |rows: &Range<usize>, period| {
        let mut values: Vec<f64> = shift.points[rows.clone()].iter().map(|(_, value)| *value).collect();
        values.sort_by(f64::total_cmp);
        let value = values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]);
        Some(figure(value, unit, Formula::Median(cells(&evidence, rows.clone(), "value")), Some(period)))
    };
    let (last, reading) = *shift.points.last()?;
    let what = match shift.movement {
        Movement::Rose | Movement::Fell => {
            say!(
                "went from {} to {}",
                median(&shift.before, Period::Before)?,
                median(&shift.after, Period::After)?
            )
        }
        Movement::Events => {
            let count = shift.points.iter().map(|(_, happened)| happened).sum();
            let times = figure(
                count,
                unit,
                Formula::Sum(cells(&evidence, shift.after.clone(), "value")),
                Some(Period::After),
            );
            let since = clock(case.time(shift.points[shift.after.start].0));
            say!("shows a restart at {} of its samples since {}", times, since)
        }
        Movement::Ended => say!("has no point after {}", clock(case.time(last))).citing(&evidence),
        Movement::Standing if track.role() == Role::Expires && !is_rule(case, track) => {
            say!("gives the date {}", moment(case, &labels, Timestamp::from_second(reading as i64).ok()?))
                .citing(&evidence)
        }
        Movement::Standing => say!("stands at {}", median(&shift.after, Period::After)?),
    };
    let what = match forecast(case, track, &labels).filter(|_| shift.movement != Movement::Ended) {
        Some(forecast) => say!("{}, {}", what, forecast),
        None => what,
    };
    Some(Proof { claim: say!("{} of {} {}.", series, owner, what), gist: Some(say!("{} {}", series, what)) })
}

/// Where the limit is known: how full it is and, if it fills steadily, how fast and until when.
fn forecast(case: &Case, track: &Track, labels: &Labels) -> Option<Sentence> {
    let points = &track.points[track.points.len().saturating_sub(SLOPE_POINTS)..];
    let filled: Vec<(f64, f64)> =
        points.iter().map(|(time, value)| Some((*time, track.fullness(*value)?))).collect::<Option<_>>()?;
    let (now, fullness) = *filled.last()?;
    let slope =
        trend(&filled).map(|trend| trend.slope).filter(|slope| (1.0 - fullness) / slope < FORECAST_SECONDS);
    let full_at = slope.map(|slope| case.time((now + (1.0 - fullness).max(0.0) / slope).round()));
    let columns = vec![
        Column::new("used", Unit::Share),
        Column::new("used_a_minute", Unit::Share),
        Column::new("full_at", Unit::Time),
    ];
    let row = vec![
        fullness.into(),
        slope.map_or(Cell::Null, |slope| (slope * 60.0).into()),
        full_at.map_or(Cell::Null, Cell::from),
    ];
    let evidence = labels.store(
        case,
        "how full it is, and how fast it fills",
        Signal::Metrics,
        Table { columns, rows: vec![row] },
    );
    let share = |value, column| figure(value, Unit::Share, cell(&evidence, 0, column), None);
    let used = say!("and {} is now in use", share(fullness, "used"));
    let Some((slope, full_at)) = slope.zip(full_at) else { return Some(used) };
    Some(say!(
        "{}; at {} a minute it is full at about {}",
        used,
        share(slope * 60.0, "used_a_minute"),
        date(full_at)
    ))
}

fn moment(case: &Case, labels: &Labels, at: Timestamp) -> Sentence {
    let table = Table { columns: vec![Column::new("date", Unit::Time)], rows: vec![vec![at.into()]] };
    date(at).citing(&labels.store(case, "a series' latest value, as a date", Signal::Metrics, table))
}

pub fn is_rule(case: &Case, track: &Track) -> bool {
    case.telemetry.measure.is_some_and(|(id, _)| std::ptr::eq(track, &case.telemetry.tracks[id]))
}

/// With the statistic and the attributes that tell it from its neighbours.
pub fn metric_name(case: &Case, track: &Track) -> String {
    let series = track.series;
    let statistic = match series.statistic {
        Statistic::Value => None,
        Statistic::Rate => Some("rate"),
        Statistic::Mean => Some("mean"),
        Statistic::P95 => Some("p95"),
    };
    let is_news = |value: &str| inquest_catalog::host_of(value) != case.name(track.owner);
    let mut attributes: Vec<_> = series
        .labels
        .iter()
        .filter(|(name, value)| name.starts_with(field::ATTRIBUTE) && is_news(value))
        .collect();
    // The longest values say most: a mount point, and not the type of its file system.
    attributes.sort_by_key(|(_, value)| std::cmp::Reverse(value.len()));
    let attributes =
        attributes.into_iter().take(MAX_ATTRIBUTES).map(|(name, value)| format!("{}={value}", key(name)));
    let parts: Vec<String> = statistic.map(str::to_owned).into_iter().chain(attributes).collect();
    label(&if parts.is_empty() {
        series.name.clone()
    } else {
        format!("{} ({})", series.name, parts.join(", "))
    })
}

pub fn metric_unit(case: &Case, track: &Track) -> Unit {
    let of_rule = case.telemetry.measure.filter(|_| is_rule(case, track));
    of_rule.map_or_else(|| track.series.shown_unit(), |(_, measure)| measure.unit)
}
