//! Random questions about random spans, against a model too simple to be wrong. And damaged input.

use std::collections::{BTreeMap, BTreeSet};

use axum::http::StatusCode;
use inquest_core::{Failure, Observation};
use inquest_store::Store;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::{Value, json};

use crate::support::*;

const FIELDS: [&str; 7] =
    ["service", "name", "error", "root", "duration_ms", "attribute.zone", "attribute.code"];

/// A span as its fields, with `second` for its start.
fn random_row(rng: &mut StdRng) -> Value {
    let mut pick = |values: Value| values.as_array().unwrap().choose(rng).unwrap().clone();
    let mut row = json!({
        "service": pick(json!(["a", "b", "c"])), "name": pick(json!(["GET /", "Save", null])),
        "error": pick(json!([true, false, false])), "root": pick(json!([true, false])),
        "attribute.zone": pick(json!(["East", "west", null])), "attribute.code": pick(json!([200.0, 500.0, null])),
    });
    row["duration_ms"] = (f64::from(rng.random_range(0..20)) * 1000.0).into();
    row["second"] = rng.random_range(-20..120).into();
    row
}

fn request(id: u64, row: &Value) -> Value {
    let second = row["second"].as_i64().unwrap();
    let more = json!({
        "name": row["name"], "status": {"code": if row["error"] == true { 2 } else { 1 }},
        "parentSpanId": if row["root"] == true { "" } else { "00000000000000ff" },
        "endTimeUnixNano": nanos(second + row["duration_ms"].as_f64().unwrap() as i64 / 1000),
        "attributes": attributes(json!({"zone": row["attribute.zone"], "code": row["attribute.code"]})),
    });
    spans(row["service"].as_str().unwrap(), [with(span(id, id, second), more)])
}

fn random_condition(rng: &mut StdRng, table: &[Value]) -> Value {
    let field = *FIELDS.choose(rng).unwrap();
    let [one, other] = [(); 2].map(|()| table.choose(rng).unwrap()[field].clone());
    let (op, value) = match (rng.random_range(0..7), &one) {
        (0, Value::Number(_)) => ("at_least", one),
        (1, Value::Number(_)) => ("below", one),
        (0 | 1, Value::String(text)) => ("contains", text[text.len() / 2..].to_uppercase().into()),
        (2, _) => ("in", json!([one, other])),
        (3, _) => ("is_not", one),
        (4, _) => ("is_or_absent", one),
        (5, _) => return json!({"field": field, "op": "exists"}),
        _ => ("is", one),
    };
    json!({"field": field, "op": op, "value": value})
}

fn holds(condition: &Value, row: &Value) -> bool {
    let (actual, wanted) = (&row[condition["field"].as_str().unwrap()], &condition["value"]);
    match condition["op"].as_str().unwrap() {
        "is" => actual == wanted,
        "is_not" => actual != wanted,
        "is_or_absent" => actual == wanted || actual.is_null(),
        "in" => wanted.as_array().unwrap().contains(actual),
        "at_least" => actual.as_f64() >= wanted.as_f64(),
        "below" => actual.is_number() && actual.as_f64() < wanted.as_f64(),
        "contains" => {
            actual.as_str().is_some_and(|text| text.to_uppercase().contains(wanted.as_str().unwrap()))
        }
        _ => !actual.is_null(),
    }
}

fn measure(group: &[&Value]) -> Vec<Value> {
    let numbers = |field: &str| group.iter().filter_map(|row| row[field].as_f64()).collect::<Vec<_>>();
    let (mut durations, codes) = (numbers("duration_ms"), numbers("attribute.code"));
    durations.sort_by(f64::total_cmp);
    let zones: BTreeSet<_> = group.iter().filter_map(|row| row["attribute.zone"].as_str()).collect();
    let sum = codes.iter().copied().reduce(|a, b| a + b);
    vec![
        json!(group.len() as f64),
        json!(group.iter().filter(|row| row["error"] == true).count() as f64),
        json!(zones.len() as f64),
        json!(sum),
        json!(sum.map(|sum| sum / codes.len() as f64)),
        json!(durations.last()),
        json!((durations[(durations.len() - 1) / 2] + durations[durations.len() / 2]) / 2.0),
    ]
}

#[test]
fn aggregates_and_series_agree_with_the_model() {
    let measures = json!(["count", "errors", {"distinct": "attribute.zone"}, {"sum": "attribute.code"},
        {"avg": "attribute.code"}, {"max": "duration_ms"}, {"p50": "duration_ms"}]);
    for seed in 0..20 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let table: Vec<_> = (0..150).map(|_| random_row(rng)).collect();
        let requests: Vec<_> = (1..).zip(&table).map(|(id, row)| request(id, row)).collect();
        let store = Store::in_memory();
        requests.chunks(50).for_each(|part| drop(load(&store, lines(part)).unwrap()));

        for _ in 0..40 {
            let filter: Vec<_> = (0..rng.random_range(0..3)).map(|_| random_condition(rng, &table)).collect();
            let by: Vec<_> = (0..rng.random_range(0..3)).map(|_| *FIELDS.choose(rng).unwrap()).collect();
            let step = *[None, Some(30)].choose(rng).unwrap();
            let query = json!({"ask": if step.is_some() { "series" } else { "aggregate" }, "step_seconds": step,
                "signal": "spans", "filter": filter, "group_by": by, "measures": measures, "limit": 1000});

            let mut groups = BTreeMap::<String, (Vec<Value>, Vec<&Value>)>::new();
            for row in table.iter().filter(|row| filter.iter().all(|condition| holds(condition, row))) {
                let second @ 0..100 = row["second"].as_i64().unwrap() else { continue };
                let bucket = step.map(|step| json!(range(second / step * step, 0).start));
                let key: Vec<_> =
                    bucket.into_iter().chain(by.iter().map(|field| row[field].clone())).collect();
                groups.entry(json!(key).to_string()).or_insert((key, Vec::new())).1.push(row);
            }
            let expected =
                groups.into_values().map(|(key, group)| json!([key, measure(&group)].concat()).to_string());
            let answer = rows(&store.ask(range(0, 100), &serde_json::from_value(query.clone()).unwrap()));
            let answer = answer.as_array().unwrap();
            let actual = BTreeSet::from_iter(answer.iter().map(Value::to_string));
            assert_eq!(actual, expected.collect(), "seed {seed}: {query}");
            assert!(match step {
                Some(_) => answer.is_sorted_by_key(|row| row[0].as_str()),
                None => answer.is_sorted_by(|a, b| a[by.len()].as_f64() >= b[by.len()].as_f64()),
            });
        }
    }
}

#[test]
fn a_limit_keeps_the_largest_groups_whole_and_says_so() {
    let service = |name, count| spans(name, (1..=count).map(|id| span(1, id, id as i64 * 60)));
    let store = store_of(&[service("small", 1), service("large", 2)]);
    let query = json!({"ask": "series", "signal": "spans", "group_by": ["service"], "measures": ["count"],
        "limit": 1, "step_seconds": 60});
    let observation = ask(&store, query);
    assert!(
        matches!(&observation, Observation::Partial { reason, .. } if reason == "the largest 1 of 2 groups")
    );
    let expected = json!([["2027-01-15T08:01:00Z", "large", 1.0], ["2027-01-15T08:02:00Z", "large", 1.0]]);
    assert_eq!(rows(&observation), expected);
}

#[test]
fn an_unknown_field_is_a_mistake_unless_absence_would_match() {
    let tagged = json!({"attributes": attributes(json!({"http.status_code": "500"}))});
    let store = store_of(&[spans("api", [with(span(1, 1, 1), tagged)])]);
    let count = |signal, field, op| {
        let filter = json!([{"field": field, "op": op, "value": 500}]);
        ask(
            &store,
            json!({"ask": "aggregate", "signal": signal, "filter": filter, "measures": ["count"], "limit": 1}),
        )
    };
    assert_eq!(rows(&count("spans", "attribute.http.status_code", "is")), json!([[1.0]]));
    for field in ["attribute.http.status", "http.status_code"] {
        let Observation::Failed { failure: Failure::BadQuery, reason } = count("spans", field, "is") else {
            panic!()
        };
        assert!(reason.contains("the nearest are attribute.http.status_code"), "{reason}");
    }
    assert_eq!(rows(&count("spans", "resource.zone", "is_or_absent")), json!([[1.0]]));
    assert_eq!(rows(&count("spans", "resource.zone", "is_not")), json!([[1.0]]));
    assert_eq!(count("logs", "attribute.http.status", "is"), Observation::Empty);
}

#[tokio::test]
async fn damaged_requests_are_stored_whole_or_refused_and_never_panic() {
    let rng = &mut StdRng::seed_from_u64(0);
    let scratch = tempfile::tempdir().unwrap();
    let (mut stored, mut refused) = (0, 0);
    for (path, request) in ["/v1/traces", "/v1/logs", "/v1/metrics"].into_iter().zip(everything()) {
        for (kind, clean) in
            [("application/json", request.to_string().into()), ("application/x-protobuf", protobuf(&request))]
        {
            let store = Store::in_memory();
            for _ in 0..500 {
                let mut body: Vec<u8> = clean.clone();
                let at = rng.random_range(0..body.len());
                match rng.random_range(0..4) {
                    0 => body.truncate(at),
                    1 => body[at] = rng.random(),
                    2 => body[at] = *b"\\\"-e9\0\x7f\xff".choose(rng).unwrap(),
                    _ => drop(body.splice(at..at, *b"99999999999999999999")),
                }
                let rows = |store: &Store| (store.usage().spans, store.usage().logs, store.usage().points);
                let before = rows(&store);
                match post(&store, path, &[("content-type", kind)], body).await.0 {
                    StatusCode::OK => stored += 1,
                    status => {
                        assert_eq!((status, rows(&store)), (StatusCode::BAD_REQUEST, before));
                        refused += 1;
                    }
                }
            }
            let always = range(-EPOCH, 9 * EPOCH);
            let queries = json!([{"ask": "traces", "max_traces": 999, "max_spans": 9999},
                {"ask": "metrics", "names": [], "step_seconds": 1, "limit": 9999, "group_by": []},
                {"ask": "search", "signal": "logs", "fields": ["time", "body"], "limit": 9999, "order": "newest"}]);
            for query in serde_json::from_value::<Vec<_>>(queries).unwrap() {
                let answer = store.ask(always, &query);
                assert_eq!(serde_json::from_value::<Observation>(json!(answer)).unwrap(), answer);
            }
            store.export(always, scratch.path()).unwrap();
        }
    }
    assert!(stored > 300 && refused > 300, "{stored} stored, {refused} refused");
}
