//! Recovery of an alert's own measure: its rule no longer holds, and what it watches is still reported.

use std::collections::BTreeMap;

use inquest_analysis::rule::{Direction, Measure, Rule};
use inquest_core::{
    Condition, FieldsQuery, Period, Query, RecoveryState, Signal, TimeRange, Unit, Window, field,
};
use inquest_sources::Session;
use jiff::SignedDuration;

use super::{Check, MIN_REQUESTS, Reading, Verdict, pin, why_not};
use crate::{
    measure::{self, timestamped},
    vitals::vitals,
};

/// The time before the fix that is read: enough to see the rule fire and the usual traffic, and at most
/// what is cheap to read at every check.
const MIN_HISTORY: SignedDuration = SignedDuration::from_mins(5);
const MAX_HISTORY: SignedDuration = SignedDuration::from_hours(1);
/// Prometheus too takes a series for ended after this long.
const STALE_SECONDS: i64 = 300;
/// The rule must stay quiet for this last part of the time since the fix. A backlog takes the rest to drain.
const QUIET_SHARE: f64 = 0.25;

const RECOVERED: Verdict = (RecoveryState::Recovered, "the alert's rule no longer holds");

impl Check<'_> {
    pub async fn read_rule(
        &self,
        expression: &str,
        labels: &BTreeMap<String, String>,
    ) -> Result<Reading, String> {
        let rule = Rule::parse(expression).map_err(|error| error.to_string())?;
        let history = rule.reach().clamp(MIN_HISTORY, MAX_HISTORY);
        let start = self.range.start.checked_sub(history).unwrap_or(self.range.start);
        let window = Window::of(TimeRange { start, ..self.range }, self.since);
        let session = pin(self.sources, self.report, window).await;

        let fields =
            session.ask(Period::Window, Query::Fields(FieldsQuery { signal: Signal::Metrics })).await;
        let listed = match fields.table() {
            Some(listed) => listed,
            None if fields.observation.is_whole() => return Err("no metrics have arrived".to_owned()),
            None => return Err(why_not(&fields)),
        };
        let read = async |period| {
            let read = measure::read(&session, &[period], &rule, labels, listed, self.step_seconds).await;
            read.map(|(measure, _)| measure)
        };
        let mut measure = read(Period::Window).await?;
        let has_fired = measure.firing.contains(&true);
        let mut verdict = self.judge(&measure)?;

        // A rule that averages over minutes goes on firing on data from before the fix.
        let reaches_the_fault =
            rule.reach() > self.range.end.duration_since(self.since).mul_f64(1.0 - QUIET_SHARE);
        if verdict != RECOVERED
            && reaches_the_fault
            && let Ok(fresh) = read(Period::After).await
            && self.judge(&fresh) == Ok(RECOVERED)
        {
            if !rule.accumulates() || fresh.unit == Unit::Share {
                (measure, verdict) = (fresh, RECOVERED);
            } else if fresh.points.iter().all(|(_, count)| *count == 0.0) {
                verdict = (
                    RecoveryState::Unknown,
                    "nothing new was counted since the fix, but the rule still counts what came before it",
                );
            }
        }
        if verdict == RECOVERED {
            self.check_traffic(&session, &rule).await?;
        }

        // A measure that is not known to fire says nothing by being quiet. Its level must be back to normal.
        let is_proof = verdict != RECOVERED || has_fired && !measure.is_proxy;
        let mut points = timestamped(&measure.points);
        points.retain(|(time, _)| *time >= self.range.start);
        let level = points.last().map_or(self.symptom.during, |(_, level)| *level);
        Ok(Reading { level, points, verdict: is_proof.then_some(verdict) })
    }

    fn judge(&self, measure: &Measure) -> Result<Verdict, String> {
        let (since, now) = (self.since.as_second(), self.range.end.as_second());
        let oldest_fresh = since.midpoint(now).max(now - STALE_SECONDS);
        let Some(&(newest, level)) = measure.points.last().filter(|(time, _)| *time >= oldest_fresh) else {
            return Err(format!("{} is no longer reported", measure.title));
        };
        let quiet_from = newest - ((now - since) as f64 * QUIET_SHARE) as i64;
        let first = measure.points.partition_point(|(time, _)| *time < quiet_from);
        let firing = &measure.firing[first..];
        let is_improving = match measure.worse {
            Direction::Higher => level < measure.points[first].1,
            Direction::Lower => level > measure.points[first].1,
        };
        Ok(match firing {
            _ if !firing.contains(&true) => RECOVERED,
            [.., false] => (RecoveryState::NotRecovered, "the alert's rule held until a moment ago"),
            _ if is_improving => {
                (RecoveryState::NotRecovered, "it is getting better, but the alert's rule still holds")
            }
            _ => (RecoveryState::NotRecovered, "the alert's rule still holds"),
        })
    }

    /// Most rules also go quiet when the work stops.
    async fn check_traffic(&self, session: &Session, rule: &Rule) -> Result<(), String> {
        let Some(service) = &self.symptom.service else { return Ok(()) };
        let query = Query::Aggregate(vitals(&[Condition::is(field::SERVICE, service.as_str())]));
        let (before, after) =
            futures::join!(session.ask(Period::Before, query.clone()), session.ask(Period::After, query));
        let [usual, count] = [&before, &after]
            .map(|its| its.table().and_then(|table| table.number(0, "count")).unwrap_or(0.0));
        let needed = if rule.on_requests().is_some() { MIN_REQUESTS } else { 1.0 };
        if usual >= MIN_REQUESTS && count < needed { Err(why_not(&after)) } else { Ok(()) }
    }
}
