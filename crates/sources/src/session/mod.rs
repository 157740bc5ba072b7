//! One investigation's reading: its pinned window and scope, and the numbered record of all that it saw.

mod changes;
mod cluster;
mod lookups;
mod translate;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::Instant,
};

use futures::future::join_all;
use inquest_core::{
    Asked, Data, Evidence, EvidenceId, Failure, Observation, Period, Query, Scope, Table, TimeRange, Window,
};
use inquest_redact::Redactor;
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::{
    ExtraTool, Fault, Sources, brief,
    client::{Memory, lock},
    fence, off_runtime, own_span,
    repair::names::Templates,
    scope::ScopeFilter,
    source::{Answer, Source},
    tools,
};

/// The source of evidence that no backend gave.
const OURSELVES: &str = "inquest";

pub struct Session {
    sources: Sources,
    window: Mutex<Window>,
    scope: Scope,
    scope_filter: Mutex<ScopeFilter>,
    /// What the scope and the repairs of samples have left out. Redacted.
    gaps: Mutex<BTreeSet<String>>,
    templates: OnceCell<Arc<Templates>>,
    entry_services: OnceCell<Option<BTreeSet<String>>>,
    cluster: OnceCell<Option<Arc<inquest_cluster::Cluster>>>,
    redactor: Redactor,
    /// By the name of the source.
    memories: BTreeMap<String, Memory>,
    entries: Mutex<Vec<Arc<Entry>>>,
}

/// A question, numbered when it is asked, and its evidence once that has arrived.
struct Entry {
    id: EvidenceId,
    asked: Asked,
    period: Period,
    range: TimeRange,
    evidence: OnceCell<Arc<Evidence>>,
}

impl Session {
    pub(crate) fn new(sources: Sources, window: Window, scope: Scope, service: Option<&str>) -> Self {
        let redactor = sources.redactor().remembering();
        let memories = sources.0.all.iter().map(|source| (source.name.clone(), Memory::default())).collect();
        Self {
            sources,
            window: Mutex::new(window),
            scope_filter: Mutex::new(ScopeFilter::exact(&scope, service)),
            scope,
            gaps: Mutex::default(),
            templates: OnceCell::new(),
            entry_services: OnceCell::new(),
            cluster: OnceCell::new(),
            redactor,
            memories,
            entries: Mutex::default(),
        }
    }

    pub fn window(&self) -> Window {
        *lock(&self.window)
    }

    pub fn reach_back_to(&self, onset: Timestamp) {
        let mut window = lock(&self.window);
        *window = window.reaching_back_to(onset);
    }

    pub fn split_at(&self, onset: Timestamp) {
        let mut window = lock(&self.window);
        *window = window.split_at(onset);
    }

    pub fn end_at(&self, end: Timestamp) {
        let mut window = lock(&self.window);
        *window = window.ended_at(end);
    }

    /// What was left out or changed on the way in, which no single piece of evidence shows.
    pub fn gaps(&self) -> Vec<String> {
        let loading = lock(&self.sources.0.gaps).clone();
        loading.into_iter().chain(lock(&self.gaps).iter().cloned()).collect()
    }

    fn add_gaps(&self, gaps: impl IntoIterator<Item = String>) {
        lock(&self.gaps).extend(gaps.into_iter().map(|gap| brief(&self.redactor.text(&gap))));
    }

    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// All that has arrived, in the order it was asked for.
    pub fn evidence(&self) -> Vec<Arc<Evidence>> {
        lock(&self.entries).iter().filter_map(|entry| entry.evidence.get().cloned()).collect()
    }

    /// A repeated question gets the same evidence, unless the backend failed to answer it.
    /// A series may come at a coarser step than was asked for, and its stored query then says so.
    pub async fn ask(&self, period: Period, query: Query) -> Arc<Evidence> {
        let mut stored = query.clone();
        stored.filter_mut().into_iter().flatten().for_each(|condition| self.redactor.condition(condition));
        let entry = self.entry(Asked::Query(stored), period);
        let source = &self.sources.0.routes[&query.signal()];
        let answer = async {
            let query = self.restored(query)?;
            if entry.range.start >= entry.range.end {
                return Ok(Observation::Empty.into());
            }
            // A link spells out the filter, so one that holds a hidden value gets none.
            let is_public = self.is_public(&query);
            let query = self.as_sent(query).await;
            let sent = self.scoped(query.clone());
            let mut answer = source.ask(sent, entry.range, &self.memories[&source.name]).await?;
            if let Query::Traces(query) = query {
                answer.observation = self.repaired(answer.observation, query, entry.range).await?;
            }
            Ok(Answer { link: answer.link.filter(|_| is_public), ..answer })
        };
        self.record(&entry, &source.name, answer).await
    }

    /// Stores a table that code worked out from other evidence. It is no more whole than they are. The same table
    /// twice is one piece of evidence, so that two sentences about it cite the same.
    pub fn derive(&self, what: &str, from: &[EvidenceId], period: Period, table: Table) -> Arc<Evidence> {
        let mut entries = lock(&self.entries);
        let cut = from.iter().find(|id| {
            let parent = entries.iter().find(|entry| entry.id == **id).and_then(|entry| entry.evidence.get());
            !parent.is_some_and(|parent| parent.observation.is_whole())
        });
        let cut = cut.map(|id| format!("worked out from {id}, which is not whole"));
        let asked = Asked::Derived { derived: what.to_owned(), from: from.to_vec() };
        let (observation, range) = (Observation::of(Data::Table(table), cut), self.window().range(period));
        let is_same = |known: &&Arc<Evidence>| {
            (&known.query, known.period, known.range, &known.observation)
                == (&asked, period, range, &observation)
        };
        if let Some(known) = entries.iter().filter_map(|entry| entry.evidence.get()).find(is_same) {
            return known.clone();
        }
        let entry = self.push(&mut entries, asked, period);
        let evidence = Arc::new(entry.evidence(OURSELVES, observation));
        entry.evidence.set(evidence.clone()).expect("the entry is new, and no one else can reach it yet");
        evidence
    }

    /// The allowed tools of other MCP servers, without their time arguments. A server that is down offers none.
    pub async fn extra_tools(&self) -> Vec<ExtraTool> {
        let backends = self.backends();
        let offers: Vec<_> = backends.iter().map(|(source, memory)| tools::offered(source, memory)).collect();
        let mut all = Vec::new();
        for ((source, _), offer) in backends.iter().zip(join_all(offers).await) {
            match offer {
                Ok(offer) => all.extend(offer.into_iter().map(|tool| tool.shown)),
                Err(fault) => self.record_failure("tools", source, fault).await,
            }
        }
        all
    }

    /// Calls one of [`Self::extra_tools`] for a period. Placeholders are sent as they are: no secret leaves this way.
    pub async fn call_tool(&self, period: Period, name: &str, arguments: Value) -> Arc<Evidence> {
        let range = self.window().range(period);
        let call = tools::prepare(self.backends(), name, arguments.clone(), range).await;
        let mut sent = call.as_ref().map_or(arguments, |call| call.arguments.clone());
        self.redactor.json(&mut sent);
        let entry = self.entry(Asked::Tool { tool: self.redactor.text(name), arguments: sent }, period);
        let source = call.as_ref().map_or(OURSELVES, |call| call.source.name.as_str());
        self.record(&entry, source, async { call?.make(self.redactor.clone()).await }).await
    }

    fn backends(&self) -> Vec<(&Source, &Memory)> {
        self.sources.0.all.iter().map(|source| (&**source, &self.memories[&source.name])).collect()
    }

    /// Stores a failure that answers no query, so that the report can name the gap.
    async fn record_failure(&self, what: &str, source: &Source, fault: Fault) {
        let asked = Asked::Tool { tool: format!("{what} of {}", source.name), arguments: Value::Null };
        self.record(&self.entry(asked, Period::Window), &source.name, async { Err(fault) }).await;
    }

    fn entry(&self, asked: Asked, period: Period) -> Arc<Entry> {
        let range = self.window().range(period);
        let mut entries = lock(&self.entries);
        let known = entries.iter().find(|entry| {
            entry.period == period
                && entry.range == range
                && entry.asked == asked
                && !entry.may_differ_next_time()
        });
        known.cloned().unwrap_or_else(|| self.push(&mut entries, asked, period))
    }

    fn push(&self, entries: &mut Vec<Arc<Entry>>, asked: Asked, period: Period) -> Arc<Entry> {
        let id = EvidenceId(entries.len() as u32 + 1);
        let range = self.window().range(period);
        let entry = Arc::new(Entry { id, asked, period, range, evidence: OnceCell::new() });
        entries.push(entry.clone());
        entry
    }

    /// The one place where anything from a backend becomes evidence.
    async fn record(
        &self,
        entry: &Entry,
        source: &str,
        answer: impl Future<Output = Result<Answer, Fault>>,
    ) -> Arc<Evidence> {
        let evidence = entry.evidence.get_or_init(|| async {
            let (started, span) = (Instant::now(), own_span::start(&entry.asked, source, entry.id));
            let Answer { observation, link, step_seconds } =
                answer.await.unwrap_or_else(|fault| Observation::from(fault).into());
            let row_times =
                step_seconds.map_or(entry.range, |step| fence::from_first_bucket(entry.range, step));
            let redactor = self.redactor.clone();
            let cleaned = off_runtime(move || {
                let mut observation = fence::reject_outside(observation, row_times);
                redactor.observation(&mut observation);
                if let Observation::Failed { reason, .. } | Observation::Partial { reason, .. } =
                    &mut observation
                {
                    *reason = brief(reason);
                }
                observation
            });
            let observation = cleaned.await.unwrap_or_else(Observation::from);
            own_span::finish(span, &observation);
            let mut evidence = entry.evidence(source, observation);
            if let (Asked::Query(Query::Series(series)), Some(step)) = (&mut evidence.query, step_seconds) {
                series.step_seconds = step;
            }
            Arc::new(Evidence { link, took_ms: started.elapsed().as_millis() as u64, ..evidence })
        });
        evidence.await.clone()
    }
}

impl Entry {
    fn may_differ_next_time(&self) -> bool {
        self.evidence.get().is_some_and(|evidence| {
            matches!(
                evidence.observation,
                Observation::Failed { failure: Failure::TimedOut | Failure::Unavailable, .. }
            )
        })
    }

    fn evidence(&self, source: &str, observation: Observation) -> Evidence {
        let (id, period, range) = (self.id, self.period, self.range);
        Evidence {
            id,
            source: source.to_owned(),
            query: self.asked.clone(),
            period,
            range,
            observation,
            link: None,
            took_ms: 0,
            result_sha256: None,
        }
    }
}
