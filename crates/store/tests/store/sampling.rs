//! Samples are even, whole, and the same however the data arrived.

use inquest_core::{Data, Observation, Sample};
use inquest_store::Store;
use serde_json::{Value, json};

use crate::support::*;

fn traces(store: &Store, more: Value) -> Observation {
    ask(store, with(json!({"ask": "traces", "max_traces": 1000, "max_spans": 1000}), more))
}

fn sample(observation: &Observation) -> &Sample {
    let Some(Data::Sample(sample)) = observation.data() else { panic!("{observation:?}") };
    sample
}

#[test]
fn traces_are_whole_even_and_independent_of_arrival() {
    let requests: Vec<_> = (1..=1000)
        .flat_map(|trace| {
            let line = with(log(trace as i64, "hello"), json!({"traceId": format!("{trace:032x}")}));
            let second = trace as i64;
            [
                spans("front", [span(trace, 1, second)]),
                spans("back", [span(trace, 2, second + 3000)]),
                logs("back", [line]),
            ]
        })
        .collect();
    let query = json!({"max_spans": 401, "filter": [{"field": "service", "op": "is", "value": "front"}]});
    let observation = traces(&store_of(&requests), query.clone());
    assert!(observation.is_whole());
    let picked = &sample(&observation).traces;
    assert_eq!(picked.len(), 200);
    // The later spans lie past the range's end, and still belong to their traces.
    assert!(picked.iter().all(|trace| (trace.spans.len(), trace.logs.len()) == (2, 1)));
    let early = picked.iter().filter(|trace| trace.spans[0].start / 1_000_000_000 - EPOCH <= 500).count();
    assert!((75..=125).contains(&early), "{early}");

    let backwards = Store::in_memory();
    for part in requests.rchunks(700) {
        load(&backwards, lines(part)).unwrap();
    }
    assert_eq!(traces(&backwards, query), observation);
}

#[test]
fn a_large_trace_is_cut_only_when_no_whole_one_fits() {
    let store = store_of(&[spans("api", (1..=30).map(|id| span(1, id, id as i64)))]);
    let cut = traces(&store, json!({"max_spans": 10}));
    assert!(matches!(&cut, Observation::Partial { reason, .. } if reason.contains("30 spans")), "{cut:?}");
    assert_eq!(
        sample(&cut).traces[0].spans.iter().map(|span| span.id).collect::<Vec<_>>(),
        Vec::from_iter(1..=10)
    );

    load(&store, spans("api", [span(2, 1, 1), span(2, 1, 1)]).to_string()).unwrap();
    let whole = traces(&store, json!({"max_spans": 10, "max_traces": 1}));
    assert!(whole.is_whole());
    assert_eq!(sample(&whole).span_count(), 1, "a repeated span is given once");
}

#[test]
fn events_keep_their_own_attributes_and_can_be_filtered_on() {
    let store = store_of(&everything());
    let matching = |op| {
        let filter = json!([{"field": "event.variant", "op": op, "value": "off"}]);
        rows(&ask(
            &store,
            json!({"ask": "search", "signal": "spans", "filter": filter, "fields": ["root"], "limit": 9}),
        ))
    };
    assert_eq!((matching("is"), matching("is_not")), (json!([[false]]), json!([[true]])));

    let observation = traces(&store, json!({}));
    let sample = sample(&observation);
    let child = &sample.traces[0].spans[1];
    let events: Value = child
        .events
        .iter()
        .map(|event| json!([sample.text(event.name), Vec::from_iter(sample.pairs(&event.attributes))]))
        .collect();
    assert_eq!(events, json!([["flag", [["event.variant", "on"]]], ["flag", [["event.variant", "off"]]]]));
    assert_eq!(
        (sample.service(child.resource), sample.text(child.message), child.attributes.len()),
        ("api", "refused", 5)
    );
}

#[test]
fn equal_logs_without_ids_are_sampled_in_proportion() {
    let same = |body, count| std::iter::repeat_n(log(1, body), count);
    let store = store_of(&[logs("api", same("common", 3000).chain(same("rare", 1000)))]);
    let observation =
        ask(&store, json!({"ask": "search", "signal": "logs", "fields": ["body"], "limit": 400}));
    assert!(
        matches!(&observation, Observation::Partial { reason, .. } if reason == "400 of 4000 matching records")
    );
    let rare = rows(&observation).as_array().unwrap().iter().filter(|row| row[0] == "rare").count();
    assert!((70..=130).contains(&rare), "{rare}");
}

fn linking(span: Value, to: &[(u64, u64)]) -> Value {
    let link = |(trace, span): &(u64, u64)| json!({"traceId": format!("{trace:032x}"), "spanId": format!("{span:016x}")});
    with(span, json!({"links": Vec::from_iter(to.iter().map(link))}))
}

#[test]
fn a_consumer_is_sampled_with_its_producer_even_after_an_export() {
    // The first link leads nowhere, and every span has the same id.
    let store = store_of(&[
        spans("producer", (1..=100).map(|trace| span(trace, 1, 5))),
        spans("consumer", (1..=100).map(|trace| linking(span(trace + 500, 1, 9), &[(999, 1), (trace, 1)]))),
    ]);
    let (folder, replayed) = (tempfile::tempdir().unwrap(), Store::in_memory());
    store.export(range(0, 3600), folder.path()).unwrap();
    replayed.load(&[folder.path().into()]).unwrap();

    for (store, service) in [(&store, "producer"), (&store, "consumer"), (&replayed, "consumer")] {
        let filter = json!([{"field": "service", "op": "is", "value": service}]);
        let observation = traces(store, json!({"max_spans": 21, "filter": filter}));
        let sample = sample(&observation);
        assert_eq!(sample.traces.len(), 10);
        for trace in &sample.traces {
            let [producer, consumer] = &trace.spans[..] else { panic!("{trace:?}") };
            assert_eq!((producer.linked, consumer.linked, consumer.parent), (false, true, producer.id));
            assert_ne!(consumer.id, producer.id);
            assert_eq!(sample.service(consumer.resource), "consumer");
        }
    }
}

#[test]
fn a_chain_or_a_ring_of_links_never_becomes_one_large_trace() {
    let chain = (1..=50).map(|run| linking(span(run, run, 5), &[(run - 1, run - 1)]));
    let ring = [(61, 62), (62, 61)].map(|(from, to)| linking(span(from, from, 5), &[(to, to)]));
    let observation = traces(&store_of(&[spans("job", chain.chain(ring))]), json!({}));
    let sample = sample(&observation);
    assert_eq!(
        (sample.span_count(), sample.traces.iter().map(|trace| trace.spans.len()).max()),
        (52, Some(4))
    );
}
