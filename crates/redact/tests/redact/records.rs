use inquest_core::{Alert, Observation, Subject};
use serde_json::{Value, json};

use crate::redactor;

fn redacted(observation: Value) -> Value {
    let mut observation: Observation = serde_json::from_value(observation).unwrap();
    redactor().observation(&mut observation);
    let once = observation.clone();
    redactor().observation(&mut observation);
    assert_eq!(observation, once);
    json!(observation)
}

fn is_hidden(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.starts_with("[secret:") || text.starts_with("[personal:"))
}

#[test]
fn attributes_are_hidden_by_key_or_by_value() {
    let hidden = json!([
        ["attribute.db.password", "swordfish"],
        ["attribute.http.request.header.x-api-key", "[\"abc\"]"],
        ["attribute.payment.card_cvv", 672],
        ["attribute.card.expiry", "12/29"],
        ["attribute.lastFourDigits", "0454"],
        ["attribute.user.phone", "555 0100"],
        ["event.shipping.address.line1", "1 High Street"],
        ["attribute.reference", 4111111111111111u64],
        ["attribute.user.id", "ann@example.com"],
    ]);
    let kept = json!([
        ["attribute.gen_ai.usage.input_tokens", 1200.0],
        ["attribute.payment.card_type", "visa"],
        ["attribute.has_password", true],
        ["attribute.server.address", "10.0.0.1"],
        ["event.feature_flag.key", "paymentFailure"],
        ["resource.service.instance.id", "rabbit@mq.internal"],
        ["resource.k8s.pod.name", "token-7d9f8b6c5d-x2x9z"],
    ]);
    let after = |attributes: &Value| {
        let sample = json!({"texts": [""], "attributes": attributes, "resources": [], "traces": []});
        redacted(json!({"status": "complete", "result": {"sample": sample}}))["result"]["sample"]["attributes"].take()
    };
    for pair in after(&hidden).as_array().unwrap() {
        assert!(is_hidden(&pair[1]), "{pair}");
    }
    assert_eq!(after(&kept), kept);
}

#[test]
fn a_table_keeps_its_counts_and_gives_no_value_away_through_a_measure() {
    let columns = [
        ("attribute.user.email", "label"),
        ("max(attribute.card.cvv)", "plain"),
        ("distinct(attribute.card.cvv)", "count"),
        ("span_id", "label"),
    ];
    let table = json!({
        "columns": columns.map(|(name, unit)| json!({"name": name, "unit": unit})),
        "rows": [["ann@example.com", 672, 3, "4111111111111111"]],
    });
    let after = redacted(json!({"status": "complete", "result": {"table": table}}));
    let row = after["result"]["table"]["rows"][0].as_array().unwrap();
    assert_eq!(row.iter().map(is_hidden).collect::<Vec<_>>(), [true, true, false, false]);
}

#[test]
fn no_field_of_an_observation_is_missed() {
    let email = "ann@example.com";
    let series =
        json!({"name": "m", "unit": "", "statistic": "value", "labels": {email: email}, "points": []});
    let sample = json!({"texts": [email], "attributes": [[email, email]], "resources": [], "traces": []});
    let table = json!({"columns": [{"name": email, "unit": "label"}], "rows": [[email]]});
    for observation in [
        json!({"status": "failed", "failure": "unavailable", "reason": email}),
        json!({"status": "partial", "reason": email, "result": {"metrics": [series]}}),
        json!({"status": "complete", "result": {"sample": sample}}),
        json!({"status": "complete", "result": {"table": table}}),
    ] {
        let after = redacted(observation).to_string();
        assert!(!after.contains(email) && after.contains("[personal:email:"), "{after}");
    }
}

#[test]
fn a_secret_in_an_annotation_reaches_neither_the_alert_nor_its_subject() {
    let mut alert: Alert = serde_json::from_value(json!({
        "sender": "alertmanager", "fingerprint": "f", "status": "firing", "name": "ann@example.com cannot pay",
        "labels": {"service": "checkout", "api_key": "hunter2"},
        "annotations": {"description": "see postgres://app:hunter2@db/shop"},
        "starts_at": "2026-01-02T10:00:00Z", "ends_at": null,
    }))
    .unwrap();
    let mut subject = Subject::from(&alert);
    redactor().alert(&mut alert);
    redactor().subject(&mut subject);
    assert_eq!(subject, Subject::from(&alert));
    let text = json!(alert).to_string();
    assert!(!text.contains("hunter2") && !text.contains("ann@") && text.contains("checkout"), "{text}");
}

#[test]
fn everything_under_a_sensitive_json_key_is_hidden() {
    let mut value = json!({"credentials": {"user": "ann", "codes": [1]}, "count": 2, "env": {"name": "DB_PASSWORD", "value": "abc"}});
    redactor().json(&mut value);
    assert!(is_hidden(&value["credentials"]["user"]) && is_hidden(&value["credentials"]["codes"][0]));
    assert!(is_hidden(&value["env"]["value"]));
    assert_eq!(value["count"], 2);
}

#[test]
fn names_stay_however_random_they_look() {
    let (service, operation, other) = ("svcFake0Zq4Xk9Lw2Rt5", "opFake0Zq4Xk9Lw2Rt5", "Fake0Zq4Xk9Lw2Rt5Bn8");
    let span = json!({"id": 1, "parent": 0, "resource": 0, "name": 2, "start": 0, "nanos": 1, "message": 3});
    let sample = json!({
        "texts": ["", service, operation, other],
        "attributes": [["resource.k8s.pod.name", other], ["attribute.request_id", other], ["attribute.note", other]],
        "resources": [{"service": 1, "attributes": []}],
        "traces": [{"id": "01", "spans": [span]}],
    });
    let after =
        redacted(json!({"status": "complete", "result": {"sample": sample}}))["result"]["sample"].take();
    let hidden = redactor().text(other);
    assert!(hidden.starts_with("[hidden:random:"));
    assert_eq!(after["texts"], json!(["", service, operation, hidden]));
    let values: Vec<_> = after["attributes"].as_array().unwrap().iter().map(|pair| &pair[1]).collect();
    assert_eq!(json!(values), json!([other, other, hidden]));
}

#[test]
fn a_query_on_its_own_loses_its_values() {
    let mut value = json!({"url.query": "q=shoes&page=2"});
    redactor().json(&mut value);
    let query = value["url.query"].as_str().unwrap();
    assert!(query.starts_with("q=[hidden:query:") && query.ends_with("]&page=2"), "{query}");
}

#[test]
fn only_the_strings_of_an_expression_change() {
    let redacted = |expression: &str| {
        let mut subject = Subject { expression: Some(expression.to_owned()), ..Subject::default() };
        redactor().subject(&mut subject);
        let once = subject.clone();
        redactor().subject(&mut subject);
        assert_eq!(subject, once);
        let tag = regex::Regex::new(r":[a-z]{10}\]").unwrap();
        tag.replace_all(&subject.expression.unwrap(), "]").into_owned()
    };
    let clean = r#"password:failures:rate5m{key="jobs", code=~"5.."} > on(token) 4111111111111111"#;
    assert_eq!(redacted(clean), clean);
    assert_eq!(
        redacted(
            r#"up{instance="https://app:bogus@db/", token='fake', to=~"(ann@example\\.com|bob@example.com)"} == 0"#
        ),
        r#"up{instance="https://app:[secret:password]@db/", token='[secret:token]', to=~"[hidden:value]"} == 0"#
    );
}
