//! What a session asks about its window for its own use, each at most once. No answer here becomes evidence.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use inquest_core::{
    AggregateQuery, Data, Measure, Observation, Order, Period, Query, SearchQuery, Signal, Subject,
    TracesQuery, field,
};

use super::Session;
use crate::{
    client::{lock, within},
    repair::{names::Templates, roots},
    scope::{self, Namespaces},
};

/// The investigation waits for a lookup, and can do without it.
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_NAMES: usize = 5000;
/// Enough to meet any entry that takes a few percent of the requests.
const FEW_TRACES: TracesQuery = TracesQuery { filter: Vec::new(), max_traces: 100, max_spans: 5000 };

impl Session {
    /// Fits the scope to the backends' own spellings, and reads past an alert's namespace. Call it once, first.
    pub async fn resolve_scope(&self, subject: &Subject) {
        // Only a subject that a person typed has no labels.
        let namespaces = if subject.labels.is_empty() { Namespaces::Filter } else { Namespaces::Hint };
        let mut filter = lock(&self.scope_filter).clone();
        let gaps = scope::resolve(&mut filter, &self.scope, namespaces, |query| self.look_up(query)).await;
        *lock(&self.scope_filter) = filter;
        self.add_gaps(gaps);
    }

    /// Learned from the whole window, so that a small sample gets the same names as a large one.
    pub(super) async fn templates(&self) -> Arc<Templates> {
        let learn = async || {
            let (signal, filter, limit) = (Signal::Spans, Vec::new(), MAX_NAMES);
            let fields = vec![field::SERVICE.to_owned(), field::NAME.to_owned()];
            let counts = AggregateQuery {
                signal,
                filter,
                group_by: fields.clone(),
                measures: vec![Measure::Count],
                limit,
            };
            let mut answers = vec![self.look_up(self.scoped(Query::Aggregate(counts))).await];
            // A list that was cut may leave out all the rare names of a service. An even sample does not.
            if matches!(answers[0], Observation::Partial { .. }) {
                let some = SearchQuery { signal, filter: Vec::new(), fields, order: Order::Sample, limit };
                answers.push(self.look_up(self.scoped(Query::Search(some))).await);
            }
            Arc::new(Templates::learn(answers.iter().filter_map(|answer| match answer.data()? {
                Data::Table(table) => Some(table),
                _ => None,
            })))
        };
        self.templates.get_or_init(learn).await.clone()
    }

    /// Nothing where requests have roots, as they should.
    pub(super) async fn entry_services(&self) -> Option<&BTreeSet<String>> {
        let learn = async || match self.look_up(self.scoped(Query::Traces(FEW_TRACES))).await.data() {
            Some(Data::Sample(sample)) => roots::entry_services(sample),
            _ => None,
        };
        self.entry_services.get_or_init(learn).await.as_ref()
    }

    async fn look_up(&self, query: Query) -> Observation {
        let (source, range) = (&self.sources.0.routes[&query.signal()], self.window().range(Period::Window));
        let answer = within(TIMEOUT, source.ask(query, range, &self.memories[&source.name])).await;
        answer.map_or_else(Observation::from, |answer| answer.observation)
    }
}
