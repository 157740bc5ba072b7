//! Files as the Collector writes them and as people save them.

use std::{fs, os::unix::fs::PermissionsExt};

use inquest_core::Observation;
use inquest_store::Store;
use serde_json::json;

use crate::support::*;

fn framed(messages: impl IntoIterator<Item = Vec<u8>>) -> Vec<u8> {
    messages
        .into_iter()
        .flat_map(|message| [(message.len() as u32).to_be_bytes().into(), message].concat())
        .collect()
}

fn zstd(plain: &[u8]) -> Vec<u8> {
    zstd::encode_all(plain, 1).unwrap()
}

#[test]
fn every_form_of_a_file_gives_the_same_answers() {
    let requests = everything();
    let (clean, expected) = (lines(&requests), all_answers(&store_of(&requests)));
    let pretty: String = requests.iter().map(|request| format!("{request:#}\n")).collect();
    let forms = [
        ("BOM and CRLF", format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes()),
        ("blank lines", format!("\n{}\n \n", clean.replace('\n', "\n\n")).into()),
        ("no last newline", clean.trim_end().into()),
        ("no newlines", clean.replace('\n', "").into()),
        ("pretty", pretty.clone().into()),
        (
            "pretty, not indented",
            pretty.lines().flat_map(|line| [line.trim(), "\n"]).collect::<String>().into(),
        ),
        ("an array", json!(requests).to_string().into()),
        ("Tempo's", clean.replace("resourceSpans", "batches").into()),
        (
            "before OTLP 0.15",
            clean.replace("\"scope", "\"instrumentationLibrary").replace("logRecords", "logs").into(),
        ),
        ("sent twice", clean.repeat(2).into()),
        ("gzip, appended to", clean.split_inclusive('\n').flat_map(|line| gzip(line.as_bytes())).collect()),
        ("zstd", zstd(clean.as_bytes())),
        ("the Collector's zstd", framed(clean.lines().map(|line| zstd(line.as_bytes())))),
    ];
    for (form, content) in forms {
        let store = Store::in_memory();
        load(&store, content).unwrap_or_else(|error| panic!("{form}: {error}"));
        assert_eq!(all_answers(&store), expected, "{form}");
    }
}

#[test]
fn a_folder_is_read_for_its_telemetry_alone() {
    let folder = tempfile::tempdir().unwrap();
    let [spans, logs, metrics] = everything();
    fs::write(folder.path().join("alert.json"), r#"{"alerts": []}"#).unwrap();
    fs::write(folder.path().join("traces.pb"), framed([protobuf(&spans)])).unwrap();
    fs::write(folder.path().join("dump"), format!("{logs:#}")).unwrap();
    fs::write(folder.path().join("metrics.otlp.jsonl.gz"), gzip(lines(&[metrics]).as_bytes())).unwrap();
    let store = Store::in_memory();
    let loaded = store.load(&[folder.path().into()]).unwrap();
    assert_eq!(loaded.to_string(), "2 spans, 2 logs and 15 metric points");
    assert_eq!(loaded.skipped, [folder.path().join("alert.json")]);
    assert_eq!(all_answers(&store), all_answers(&store_of(&everything())));

    fs::write(folder.path().join("logs.otlp.jsonl"), "Access denied").unwrap();
    let error = store.load(&[folder.path().into()]).unwrap_err();
    assert_eq!(relative(&error, folder.path()), "logs.otlp.jsonl: line 1: expected a JSON object (column 1)");

    let empty = tempfile::tempdir().unwrap();
    assert!(store.load(&[empty.path().into()]).unwrap_err().to_string().ends_with("holds no OTLP files"));
}

#[test]
fn a_bad_file_is_named_with_its_line_and_loads_nothing() {
    let good = lines(&[logs("api", [log(1, "a")]), logs("api", [log(2, "b")])]);
    let after_two = |bad: &str| format!("{good}{bad}").into_bytes();
    let cases = [
        (b"{\"resourceLogs\":[{\n".into(), "line 1: the JSON is cut off (column 19)"),
        (after_two(&format!("{{\"resourceLo\n{good}")), "line 3: a string is cut off (column 13)"),
        (after_two("{\n \"resourceLogs\": 7\n}"), "line 4: expected a JSON array (column 18)"),
        (after_two(r#"{"alerts": []}"#), "line 3: this is not OTLP: expected resourceSpans"),
        (after_two(&format!("{{\"x\":{}", "[".repeat(100_000))), "line 3: values are nested too deeply"),
        (b"\xff\xfe{\0".into(), "line 1: the text is not UTF-8"),
        (gzip(good.as_bytes())[..40].into(), "the file is cut off"),
    ];
    for (content, expected) in cases {
        let store = Store::in_memory();
        let error = load(&store, content).unwrap_err();
        assert!(error.starts_with("traces.jsonl: ") && error.contains(expected), "{error}");
        assert_eq!(store.usage().logs, 0);
    }
}

#[test]
fn a_file_cut_in_its_last_request_is_read_up_to_there_and_says_so() {
    let [first, last] = [log(1, "a"), with(log(2, "é"), json!({"flags": null, "x": true}))]
        .map(|log| lines(&[logs("api", [log])]));
    let forms = [<[u8]>::to_vec, gzip, zstd, |line: &[u8]| framed([line.to_vec()])];
    for form in forms {
        let (first, last) = (form(first.as_bytes()), form(last.trim_end().as_bytes()));
        for length in 1..last.len() {
            let loaded = load(&Store::in_memory(), [&first, &last[..length]].concat()).unwrap();
            let said = loaded.to_string();
            assert!(
                loaded.logs == 1 && said.contains("traces.jsonl: ") && said.contains("cut off"),
                "{length}: {said}"
            );
        }
    }
}

#[test]
fn json_is_read_in_every_spelling() {
    let store = Store::in_memory();
    let request = r#"{"resourceSpans": [{"scopeSpans": [{"spans": [{
        "traceId": "AAAAAAAAAAAAAAAAAAAA/w==", "spanId": "00000000000000FF", "parentSpanId": null, "links": null,
        "name": "cut \ud83d \ud83d\ude00\/", "kind": "SPAN_KIND_SERVER", "status": {"code": "STATUS_CODE_ERROR"},
        "startTimeUnixNano": 1800000001000000000, "endTimeUnixNano": 1.800000003e18, "droppedLinksCount": "3",
        "attributes": [{"value": {"arrayValue": {}}, "key": "a"}, {"key": "b", "value": {"doubleValue": "NaN"}},
                       {"key": "c", "value": {"intValue": 7}}, {"key": "d", "value": {}}]
    }]}], "resource": {"attributes": [{"key": "service.name", "value": {"stringValue": "last"}}]}}]}"#;
    load(&store, request).unwrap();
    assert_eq!(
        search(&store, "spans", &["service", "trace_id", "name", "kind", "error", "root", "duration_ms"]),
        json!([["last", format!("{:032x}", 255), "cut \u{fffd} 😀/", "server", true, true, 2000.0]])
    );
    assert_eq!(
        search(&store, "spans", &["attribute.a", "attribute.b", "attribute.c"]),
        json!([["[]", "NaN", 7.0]])
    );
}

#[test]
fn nested_and_long_values_become_text() {
    let fields = ["attribute.list", "attribute.map", "attribute.raw", "attribute.long"];
    let found = search(&store_of(&everything()), "spans", &fields);
    let expected = json!([r#"[1,"é\n\"😀"]"#, r#"{"a":true}"#, "AQID", "9007199254740993"]);
    assert!(found.as_array().unwrap().contains(&expected), "{found}");
}

#[test]
fn logs_are_read_as_real_sdks_send_them() {
    let store = store_of(&[logs(
        "api",
        [
            json!({"observedTimeUnixNano": nanos(1), "eventName": "order.placed", "severityText": "info"}),
            with(log(2, "slow"), json!({"severityText": "WARNING", "traceId": "bad"})),
            with(log(3, "down"), json!({"severityText": "info", "severityNumber": 21})),
        ],
    )]);
    assert_eq!(
        search(&store, "logs", &["body", "severity", "error", "trace_id"]),
        json!([["order.placed", 9.0, false, null], ["slow", 13.0, false, null], ["down", 21.0, true, null]])
    );
}

#[test]
fn unusable_records_are_counted() {
    let bad = [json!({"traceId": "abc"}), json!({"spanId": ""}), json!({"startTimeUnixNano": "0"})];
    let request =
        spans("api", bad.map(|fault| with(span(1, 1, 1), fault)).into_iter().chain([span(1, 2, 1)]));
    assert_eq!(
        load(&Store::in_memory(), request.to_string()).unwrap().to_string(),
        "1 spans, 0 logs and 0 metric points; 3 rejected (the first because a span has an invalid trace, span or parent id)"
    );
}

#[test]
fn an_export_replays_its_range_and_is_private() {
    let store = store_of(&everything());
    load(&store, logs("api", [log(4000, "later")]).to_string()).unwrap();
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("case");
    store.export(range(0, 3600), &folder).unwrap();

    let replayed = Store::in_memory();
    assert_eq!(replayed.load(std::slice::from_ref(&folder)).unwrap().skipped.len(), 0);
    assert_eq!(all_answers(&replayed), all_answers(&store));
    let later = serde_json::from_value(json!({"ask": "fields", "signal": "logs"})).unwrap();
    assert_eq!(replayed.ask(range(3600, 7200), &later), Observation::Empty);
    assert_eq!(
        fs::metadata(folder.join("traces.otlp.jsonl.gz")).unwrap().permissions().mode() & 0o777,
        0o600
    );
}
