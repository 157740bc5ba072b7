//! Holds a sentence's names, times and numbers against the figures that it rests on.

use std::ops::Range;

use inquest_core::{Asked, Cell, Evidence, EvidenceId, Period, Query, Report, Role, Unit, format};
use jiff::{SignedDuration, Timestamp};

use crate::{
    fact::{Fact, Setting},
    formula::Value,
    number::{Dimension, Number},
    period::{When, describe, is_earlier},
    sentence::{Sentence, Token},
    wording::FAILURES,
};

/// A service may bear one of these names, but a sentence about telemetry cannot do without the word.
#[rustfmt::skip]
const TRADE_WORDS: &[&str] = &[
    "call", "calls", "client", "error", "errors", "flag", "instance", "log", "logs", "median", "metric",
    "metrics", "request", "requests", "secret", "server", "service", "span", "spans", "telemetry", "tenant",
    "tenants", "time", "trace", "traces", "users", "version",
];

/// One sentence of a report.
pub struct Reading<'a> {
    pub report: &'a Report,
    pub text: &'a str,
    pub sentence: Sentence,
}

impl Reading<'_> {
    pub fn services(&self) -> impl Iterator<Item = &str> {
        self.sentence.all_names().filter(|name| matches!(name, Token::Service(_))).map(Token::text)
    }

    /// Whether the service name at `at` is there as an ordinary word, as in `an email address`.
    pub fn is_prose(&self, at: usize) -> bool {
        let Token::Service(name) = &self.sentence.tokens[at] else { return false };
        TRADE_WORDS.contains(&name.as_str())
            || matches!(self.sentence.word(at + 1), "address" | "addresses" | "card" | "cards")
    }

    pub fn check_names(&self, settings: &[Setting], cited: &[&Evidence]) -> Result<(), String> {
        for (at, token) in self.sentence.tokens.iter().enumerate() {
            let text = token.text();
            let is_citation =
                || text.parse().is_ok_and(|id: EvidenceId| cited.iter().any(|source| source.id == id));
            let is_carried = || settings.iter().any(|setting| setting.carries(token));
            match token {
                Token::Service(_) | Token::Name(_)
                    if !(is_carried() || is_citation() || self.is_prose(at)) =>
                {
                    return Err(format!("`{text}` labels none of the rows that it rests on"));
                }
                Token::Time(_) if !self.knows_time(text, cited) => {
                    return Err(format!("{text} is neither the onset nor a time in the cited evidence"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    pub fn knows_time(&self, written: &str, cited: &[&Evidence]) -> bool {
        let Report { window, onset, subject, .. } = self.report;
        let in_tables = cited.iter().filter_map(|source| source.table()).flat_map(|table| {
            let columns = table.columns.iter().filter(|column| column.unit == Unit::Time);
            columns.flat_map(|column| (0..table.rows.len()).filter_map(|row| table.cell(row, &column.name)))
        });
        let ranges = cited.iter().flat_map(|source| [source.range.start, source.range.end]);
        let fixed = [window.start, window.end, subject.at].into_iter().chain(*onset);
        fixed.chain(ranges).chain(in_tables.filter_map(Cell::time)).any(|time| is_written(time, written))
    }

    pub fn check_numbers(
        &self,
        facts: &[Fact],
        settings: &[Setting],
        cited: &[&Evidence],
        role: Role,
    ) -> Result<(), String> {
        let mut fitting = vec![Vec::new(); self.sentence.tokens.len()];
        for (at, number) in self.sentence.numbers() {
            let mut complaint = None;
            for fact in facts.iter().filter(|fact| states(number, fact)) {
                match self.check_place(at, fact, settings, role) {
                    Ok(()) => fitting[at].push(fact),
                    Err(reason) => complaint = Some(format!("{} {reason}", number.text)),
                }
            }
            if fitting[at].is_empty() && !self.describes_query(at, number, settings, cited) {
                return Err(complaint.unwrap_or_else(|| unmatched(number, facts)));
            }
        }
        for pair in self.sentence.pairs() {
            let (firsts, seconds) = (&fitting[pair.first], &fitting[pair.second]);
            let outcomes =
                firsts.iter().flat_map(|first| seconds.iter().map(|second| pair.check(first, second)));
            // `Ok` sorts first: one way to read the two that holds is enough.
            if let Some(Err(reason)) = outcomes.min() {
                let [first, second] = [pair.first, pair.second].map(|at| self.sentence.tokens[at].text());
                return Err(format!("{first} and {second} {reason}"));
            }
        }
        let periods: Vec<_> = fitting.iter().flatten().flat_map(|fact| &fact.setting.periods).collect();
        let has_cue = (0..self.sentence.tokens.len()).any(|at| self.sentence.cue(at).is_some());
        match periods.first() {
            Some(period) if !has_cue && periods.iter().all(|period| is_earlier(**period)) => {
                Err(format!("its figures are from {}, which it does not say", describe(**period)))
            }
            _ => Ok(()),
        }
    }

    /// Whether the words around the number at `at` are true of `fact`: its period, and whose it is.
    pub fn check_place(&self, at: usize, fact: &Fact, others: &[Setting], role: Role) -> Result<(), String> {
        let sentence = &self.sentence;
        let is_whole_of = matches!(sentence.word_before(at, 1), "of" | "the")
            || sentence.tokens[..at].ends_with(&[Token::Mark('/')]);
        if fact.counts_successes_too && !is_whole_of && FAILURES.contains(&sentence.word(at + 1)) {
            return Err("counts all the records, not the failed ones".into());
        }
        let clauses = sentence.clauses();
        let own = clauses.iter().position(|clause| clause.contains(&at)).unwrap_or_default();
        self.check_period(at, &fact.setting.periods)?;
        self.check_service(&clauses, own, &fact.setting, role)?;
        self.check_rivals(clauses[own].clone(), &fact.setting, others)
    }

    fn check_period(&self, at: usize, periods: &[Period]) -> Result<(), String> {
        let (Some(when), Some(first)) = (self.sentence.when(at), periods.first()) else { return Ok(()) };
        // With no onset, `since` can only mean the whole window.
        let is_all_later =
            when == When::Later && self.report.onset.is_none_or(|onset| onset <= self.report.window.start);
        let allows = |period: &Period| when.allows(*period) || is_all_later && *period == Period::Window;
        if periods.iter().any(allows) { Ok(()) } else { Err(format!("is from {}", describe(*first))) }
    }

    /// A clause that names no service goes on about the last one named, or the next.
    fn check_service(
        &self,
        clauses: &[Range<usize>],
        own: usize,
        setting: &Setting,
        role: Role,
    ) -> Result<(), String> {
        let (Some(service), tokens) = (setting.service(), &self.sentence.tokens) else { return Ok(()) };
        let is_service = |at: &usize| matches!(&tokens[*at], Token::Service(name) if name == service || !self.is_prose(*at));
        let nearest = clauses[..=own]
            .iter()
            .rev()
            .chain(&clauses[own..])
            .find(|clause| (*clause).clone().any(|at| is_service(&at)));
        let is_named = match nearest {
            Some(clause) => clause.clone().filter(is_service).any(|at| setting.label(&tokens[at]).is_some()),
            None => role == Role::Impact,
        };
        if is_named { Ok(()) } else { Err(format!("is a figure of {service}")) }
    }

    /// A clause that names one version, say, cannot hold a figure of another.
    fn check_rivals(
        &self,
        clause: Range<usize>,
        setting: &Setting,
        others: &[Setting],
    ) -> Result<(), String> {
        let near: Vec<_> = self.sentence.names(clause).collect();
        for name in near.iter().filter(|name| !setting.carries(name)) {
            let fields: Vec<_> = others.iter().filter_map(|other| Some(&other.label(name)?.field)).collect();
            let is_unsaid = |label| !near.iter().any(|name| setting.label(name) == Some(label));
            let mut rivals =
                setting.labels.iter().filter(|label| label.is_shared && fields.contains(&&label.field));
            if let Some(rival) = rivals.find(|label| is_unsaid(label)) {
                return Err(format!("is a figure of `{}`, not of `{}`", rival.text, name.text()));
            }
        }
        Ok(())
    }

    /// A number may also be a label (`status 503`), a filter's bound or the length of the period.
    fn describes_query(&self, at: usize, number: &Number, settings: &[Setting], cited: &[&Evidence]) -> bool {
        let is_length = |source: &&Evidence| {
            let step = match &source.query {
                Asked::Query(Query::Series(series)) => f64::from(series.step_seconds),
                _ => 0.0,
            };
            [source.range.seconds(), step]
                .iter()
                .any(|&value| value > 0.0 && number.states(Value { value, unit: Unit::Seconds }))
        };
        let tells_length =
            matches!(self.sentence.word_before(at, 1), "each" | "first" | "last" | "past" | "the");
        settings.iter().any(|setting| {
            setting.label(&self.sentence.tokens[at]).is_some()
                || setting.thresholds.iter().any(|threshold| number.states(*threshold))
        }) || number.dimension == Dimension::Duration && tells_length && cited.iter().any(is_length)
    }
}

pub fn states(number: &Number, fact: &Fact) -> bool {
    number.states(fact.value)
        || fact.is_difference && number.states(Value { value: fact.value.value.abs(), ..fact.value })
}

fn unmatched(number: &Number, facts: &[Fact]) -> String {
    let figures: Vec<_> =
        facts.iter().map(|fact| format::quantity(fact.value.value, fact.value.unit)).collect();
    match figures.as_slice() {
        [] => format!("{} is in none of the cited rows that the sentence names", number.text),
        _ => format!("{} is none of its figures ({})", number.text, figures.join("; ")),
    }
}

/// A clock without seconds may be cut or rounded.
fn is_written(time: Timestamp, written: &str) -> bool {
    let rounded = time.checked_add(SignedDuration::from_secs(30)).unwrap_or(time);
    let has_seconds = written.matches(':').count() == 2;
    [time, if has_seconds { time } else { rounded }].iter().any(|time| {
        let full = time.strftime("%Y-%m-%dT%H:%M:%S").to_string();
        full.starts_with(written) || full.split_once('T').is_some_and(|(_, clock)| clock.starts_with(written))
    })
}
