//! Findings put into sentences, each with the table that its figures come from.

use std::ops::Range;

use inquest_analysis::{
    Cohort, Finding, Growth, Novelty, Rise, Shift, Sign, Site, Surge, Track, conventions::key,
};
use inquest_core::{
    Cell, Claim, Column, MetricSeries, Period, Role, Statistic, Table, Unit, field, format::clock,
};

use super::{
    Case,
    draft::{AFTER, BEFORE, Comparison, Draft, label, quoted},
};

pub fn finding(case: &Case, finding: &Finding) -> Option<Claim> {
    let service = &finding.service;
    let sampled = Sampled { case, table: Comparison::of(service), enriched: finding.enriched };
    match &finding.sign {
        Sign::Errors { site, rise, message } => errors(sampled, service, site, rise, message),
        Sign::Latency { site, growth } => latency(sampled, service, site, growth),
        Sign::Missing { within, operation, step, rise } => {
            let after = if within == service { String::new() } else { format!(" on calling {service}") };
            let what =
                format!("{} in {within} skipped its usual step {}{after}", quoted(operation), quoted(step));
            sampled.label("within", within).label("operation", operation).label("step", step).counted(
                "skipped steps",
                rise,
                &what,
                "",
            )
        }
        Sign::Repeated { operation, step, growth, .. } => {
            let sampled = sampled.label("operation", operation).label("step", step);
            let what = |times: &str| {
                format!("{} in {service} called {} {times} times", quoted(operation), quoted(step))
            };
            sampled.measured("calls a request", growth, Unit::Count, what)
        }
        Sign::Silent { rise } => sampled.counted(
            "calls that left no span",
            rise,
            &format!("{service} answered its caller but its span is missing"),
            "",
        ),
        Sign::Log { template, rise, secret } => log(case, service, template, rise, secret.is_some()),
        Sign::Metric(Shift { track, level, .. }) => metric(case, track, level.split..level.end, Role::Cause),
    }
}

/// A comparison of sampled requests, on its way to becoming a claim.
struct Sampled<'c> {
    case: &'c Case<'c>,
    table: Comparison,
    enriched: bool,
}

impl Sampled<'_> {
    fn label(self, name: &str, text: &str) -> Self {
        Self { table: self.table.label(name, text), ..self }
    }

    fn requests(&self) -> &'static str {
        if self.enriched { "requests in a sample rich in harmed ones" } else { "sampled requests" }
    }

    fn counted(self, title: &str, rise: &Rise, what: &str, ending: &str) -> Option<Claim> {
        let requests = self.requests();
        let table = self.table.shares([rise.before, rise.after]);
        let mut draft = Draft::default();
        if rise.before.total == 0 {
            let share = draft.share(&table.store_from_traces(self.case, title), AFTER)?;
            return Some(draft.finish(
                Role::Cause,
                format!("Throughout the window, {what} in {share} {requests}{ending}."),
            ));
        }
        let evidence = table.periods().store_from_traces(self.case, title);
        let (after, before) = (draft.share(&evidence, AFTER)?, draft.share(&evidence, BEFORE)?);
        Some(draft.finish(
            Role::Cause,
            format!("Since the onset, {what} in {after} {requests}, against {before} before{ending}."),
        ))
    }

    fn measured(
        self,
        title: &str,
        growth: &Growth,
        unit: Unit,
        what: impl Fn(&str) -> String,
    ) -> Option<Claim> {
        let requests = self.requests();
        let table = self.table.periods().shares([growth.rise.before, growth.rise.after]);
        let table = table.column(Column::new("threshold", unit), [growth.threshold; 2]);
        let table = table.column(Column::new("median", unit), [Cell::from(growth.normal), Cell::Null]);
        let table =
            table.column(Column::new("median_above_threshold", unit), [Cell::Null, Cell::from(growth.large)]);
        let evidence = table.store_from_traces(self.case, title);
        let mut draft = Draft::default();
        let what = what(&draft.cell(&evidence, AFTER, "median_above_threshold")?);
        let (share, normal) = (draft.share(&evidence, AFTER)?, draft.cell(&evidence, BEFORE, "median")?);
        Some(draft.finish(
            Role::Cause,
            format!("Since the onset, {what} in {share} {requests}, against a median of {normal} before."),
        ))
    }
}

fn errors(sampled: Sampled, service: &str, site: &Site, rise: &Rise, message: &str) -> Option<Claim> {
    let what = match site {
        Site::Own { operation } => format!("errors began in {} of {service}", quoted(operation)),
        Site::Call { answered: true, .. } => format!("calls to {service} failed for the caller"),
        Site::Call { answered: false, .. } => format!("calls to {service} failed unanswered"),
        Site::Outside { peer, .. } => format!("calls from {service} to {} failed", quoted(peer)),
    };
    let ending = if message.trim().is_empty() { String::new() } else { format!(": {}", quoted(message)) };
    at_site(sampled, site).label("message", message).counted("where errors start", rise, &what, &ending)
}

fn latency(sampled: Sampled, service: &str, site: &Site, growth: &Growth) -> Option<Claim> {
    let what = |time: &str| match site {
        Site::Own { operation } => {
            format!("{service} spent about {time} of its own in {}", quoted(operation))
        }
        Site::Call { caller, callee, .. } => {
            format!("calls by {caller} to {callee} lost about {time} in transit")
        }
        Site::Outside { peer, .. } => format!("calls by {service} to {} took about {time}", quoted(peer)),
    };
    at_site(sampled, site).measured("where time is spent", growth, Unit::Milliseconds, what)
}

fn at_site<'c>(sampled: Sampled<'c>, site: &Site) -> Sampled<'c> {
    match site {
        Site::Own { operation } => sampled.label("operation", operation),
        Site::Call { caller, callee, .. } => sampled.label("caller", caller).label("callee", callee),
        Site::Outside { peer, .. } => sampled.label("peer", peer),
    }
}

/// The symptom in the sample, for when the backend's own totals do not show it.
pub fn sampled_symptom(case: &Case, symptom: &Finding) -> Option<Claim> {
    let service = &symptom.service;
    let sampled = Sampled { case, table: Comparison::of(service), enriched: false };
    let claim = match &symptom.sign {
        Sign::Errors { rise, .. } => {
            sampled.counted("failed requests", rise, &format!("{service} failed"), "")
        }
        Sign::Latency { growth, .. } => {
            sampled.measured("slow requests", growth, Unit::Milliseconds, |time| {
                format!("{service} took about {time}")
            })
        }
        _ => finding(case, symptom),
    };
    Some(Claim { role: Role::Symptom, ..claim? })
}

fn log(case: &Case, service: &str, template: &str, rise: &Rise, secret: bool) -> Option<Claim> {
    let from: Vec<_> =
        case.gathered.logs.iter().filter(|logs| logs.table().is_some()).map(|logs| logs.id).collect();
    let table = Comparison::of(service).label("template", template).periods();
    let evidence = table
        .column(Column::new("lines", Unit::Count), [rise.before.hits, rise.after.hits])
        .store(case, "log lines by template", &from);
    let mut draft = Draft::default();
    let (after, before) = (draft.cell(&evidence, AFTER, "lines")?, draft.cell(&evidence, BEFORE, "lines")?);
    let holding = if secret { " holding a secret" } else { "" };
    let text = format!(
        "Since the onset, {service} logged {after} sampled lines{holding} like {}, against {before} before.",
        quoted(template)
    );
    Some(draft.finish(Role::Cause, text))
}

/// One series' points are stored whole, so that the auditor works out both medians itself.
pub fn metric(case: &Case, track: &Track, after: Range<usize>, role: Role) -> Option<Claim> {
    let split = after.start;
    let (name, unit) = (metric_name(track.series), metric_unit(track));
    let columns = vec![
        Column::label(field::SERVICE),
        Column::label("metric"),
        Column::label(Table::PERIOD),
        Column::of_field(field::TIME),
        Column::new("value", unit),
    ];
    let row = |(index, (time, value)): (usize, &(f64, f64))| {
        let period = if index < split { "before" } else { "after" };
        vec![
            track.owner.into(),
            name.as_str().into(),
            period.into(),
            case.time(*time).into(),
            track.reading(*value).into(),
        ]
    };
    let table = Table { columns, rows: track.points.iter().enumerate().map(row).collect() };
    let sources = case
        .gathered
        .metrics
        .iter()
        .chain(&case.gathered.earlier_metrics)
        .filter(|evidence| !evidence.metrics().is_empty());
    let evidence = case.session.derive(
        "one metric series",
        &sources.map(|evidence| evidence.id).collect::<Vec<_>>(),
        Period::Window,
        table,
    );
    let mut draft = Draft::default();
    let (before, after) =
        (draft.median(&evidence, 0..split, "value")?, draft.median(&evidence, after, "value")?);
    Some(draft.finish(
        role,
        format!("{} of {} went from a median of {before} to {after}.", quoted(&name), track.owner),
    ))
}

/// With the statistic and the attributes that tell it from its neighbours.
pub fn metric_name(series: &MetricSeries) -> String {
    let attributes = series.labels.iter().filter(|(name, _)| name.starts_with(field::ATTRIBUTE));
    let mut parts: Vec<String> =
        attributes.map(|(name, value)| format!("{}={value}", key(name))).take(2).collect();
    parts.splice(
        ..0,
        match series.statistic {
            Statistic::Value => None,
            Statistic::Rate => Some("rate".to_owned()),
            Statistic::Mean => Some("mean".to_owned()),
            Statistic::P95 => Some("p95".to_owned()),
        },
    );
    label(&if parts.is_empty() {
        series.name.clone()
    } else {
        format!("{} ({})", series.name, parts.join(", "))
    })
}

pub fn metric_unit(track: &Track) -> Unit {
    match (track.series.statistic, track.series.unit.as_str()) {
        (Statistic::Rate, _) => Unit::PerSecond,
        (_, "ms") => Unit::Milliseconds,
        (_, "s") => Unit::Seconds,
        (_, "By") => Unit::Bytes,
        _ => Unit::Plain,
    }
}

pub fn cohort(case: &Case, service: &str, cohort: &Cohort) -> Option<Claim> {
    let mut table = Comparison::of(service).column(Column::label("requests"), ["without", "with"]);
    let mut named = Vec::new();
    for found in &cohort.traits {
        table = table.label(&label(&found.key), &found.value);
        named.push(format!("{} = {}", quoted(&found.key), quoted(&found.value)));
    }
    let evidence = table
        .shares([cohort.without, cohort.with])
        .store_from_traces(case, "requests that show the fault, by cohort");
    let mut draft = Draft::default();
    let (with, without) = (draft.share(&evidence, AFTER)?, draft.share(&evidence, BEFORE)?);
    let text = format!(
        "At {service}, the fault shows in {with} sampled requests with {}, against {without} others.",
        named.join(" and ")
    );
    Some(draft.finish(Role::Cause, text))
}

pub fn surge(case: &Case, service: &str, surge: &Surge) -> Option<Claim> {
    let Surge { tenant, rise } = surge;
    let sampled = Sampled { case, table: Comparison::unowned().label("suspect", service), enriched: false };
    let what = format!("{} was {}", quoted(&tenant.key), quoted(&tenant.value));
    sampled.label(&label(&tenant.key), &tenant.value).counted(
        "one tenant's share of requests",
        rise,
        &what,
        "",
    )
}

pub fn novelty(case: &Case, novelty: &Novelty, role: Role) -> Claim {
    let (what, at) = (&novelty.what, case.time(novelty.at));
    let columns = vec![
        Column::label(field::SERVICE),
        Column::label(label(&what.key)),
        Column::new("first_seen", Unit::Time),
    ];
    let table = Table {
        columns,
        rows: vec![vec![what.service.as_str().into(), label(&what.value).into(), at.into()]],
    };
    let sources = case.gathered.samples.iter().map(|(_, sample)| sample).chain(&case.gathered.metrics);
    let from: Vec<_> = sources
        .filter(|evidence| evidence.observation.data().is_some())
        .map(|evidence| evidence.id)
        .collect();
    let evidence = case.session.derive("when a value was first seen", &from, Period::Window, table);
    let text = format!(
        "{} = {} first appears in {} at {}.",
        quoted(&what.key),
        quoted(&what.value),
        what.service,
        clock(at)
    );
    Claim { text, role, evidence: vec![evidence.id], ..Claim::default() }
}
