//! Between what the asker sees and what the backend holds: placeholders, the scope, and repaired samples.

use std::sync::Arc;

use inquest_core::{Cell, Condition, Data, Observation, Query, Test, TimeRange, TracesQuery, field};

use super::Session;
use crate::{
    Fault,
    client::lock,
    fence, off_runtime,
    repair::{self, names},
};

impl Session {
    /// The query with its placeholders turned back into what they stand for.
    pub(super) fn restored(&self, mut query: Query) -> Result<Query, Fault> {
        for condition in query.filter_mut().into_iter().flatten() {
            match &mut condition.test {
                Test::Is(value) | Test::IsNot(value) | Test::IsOrAbsent(value) => self.restore(value)?,
                Test::In(values) => values.iter_mut().try_for_each(|value| self.restore(value))?,
                Test::Contains(text) => *text = self.original(text)?.to_string(),
                Test::Matches(_) | Test::AtLeast(_) | Test::Below(_) | Test::Exists => {}
            }
        }
        Ok(query)
    }

    /// The query in terms of the spans as they were sent, where it names what only their repair gives them.
    pub(super) async fn as_sent(&self, mut query: Query) -> Query {
        let Some(filter) = query.filter_mut() else { return query };
        filter.iter_mut().for_each(names::expand);
        if let Some(index) =
            filter.iter().position(|condition| *condition == Condition::is(field::ROOT, true))
            && let Some(services) = self.entry_services().await
        {
            let services: Vec<&str> = services.iter().map(String::as_str).collect();
            self.add_gaps([format!(
                "traces: their first spans are not sent, so requests were counted at {}",
                services.join(", ")
            )]);
            filter[index] =
                Condition::new(field::SERVICE, Test::In(services.into_iter().map(Cell::from).collect()));
            filter.push(Condition::is(field::KIND, "server"));
        }
        query
    }

    pub(super) fn scoped(&self, mut query: Query) -> Query {
        let scope = lock(&self.scope_filter).conditions(query.signal());
        if let Some(filter) = query.filter_mut() {
            filter.extend(scope);
        }
        query
    }

    pub(super) async fn repaired(
        &self,
        observation: Observation,
        query: TracesQuery,
        range: TimeRange,
    ) -> Result<Observation, Fault> {
        let (mut sample, cut) = match fence::reject_outside(observation, range) {
            Observation::Complete { result: Data::Sample(sample) } => (sample, None),
            Observation::Partial { result: Data::Sample(sample), reason } => (sample, Some(reason)),
            other => return Ok(other),
        };
        let templates = if names::has_rare_path(&sample) { self.templates().await } else { Arc::default() };
        let (gaps, sample) =
            off_runtime(move || (repair::sample(&mut sample, &query, range, &templates), sample)).await?;
        self.add_gaps(gaps);
        Ok(Observation::of(Data::Sample(sample), cut))
    }

    pub(super) fn is_public(&self, query: &Query) -> bool {
        let mut redacted = query.filter().to_vec();
        redacted.iter_mut().for_each(|condition| self.redactor.condition(condition));
        redacted == query.filter()
    }

    fn restore(&self, value: &mut Cell) -> Result<(), Fault> {
        if let Cell::Text(text) = value {
            *value = self.original(text)?;
        }
        Ok(())
    }

    /// An unknown placeholder would match nothing, and that would read as an absence.
    fn original(&self, text: &str) -> Result<Cell, Fault> {
        let unknown =
            |placeholder| Fault::bad_query(format!("{placeholder} is in no result of this investigation"));
        self.redactor.restore(text).map_err(unknown)
    }
}
