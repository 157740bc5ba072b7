use inquest_catalog::Catalog;
use inquest_core::{Alert, AlertStatus, Sender, Subject};
use inquest_server::alerts::{MAX_BODY_BYTES, Notification, body_for, parse};
use jiff::SignedDuration;
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use url::form_urlencoded::byte_serialize;

fn entry(labels: Value) -> Value {
    json!({
        "status": "firing", "labels": labels, "annotations": {"summary": "Too many errors"},
        "startsAt": "2026-03-04T10:04:05.123456789Z", "endsAt": "0001-01-01T00:00:00Z",
        "generatorURL": "", "fingerprint": "0123456789abcdef",
    })
}

fn alertmanager(expression: &str) -> Value {
    let mut alert = entry(json!({"alertname": "HighErrors", "service": "basket"}));
    alert["generatorURL"] = format!("http://prometheus.example/graph?g0.expr={}", encoded(expression)).into();
    json!({"version": "4", "status": "firing", "truncatedAlerts": 0, "alerts": [alert]})
}

/// A rule over ten minutes, with no labels from `group by`.
fn signoz(annotation: &str, filter: &str, zeros: &str) -> Value {
    let query = json!({"builder": {"queryData": [{"filter": {"expression": filter}}]}});
    let link = format!(
        "http://signoz.example/explorer?compositeQuery={}&endTime=1772618520{zeros}&startTime=1772617920{zeros}",
        encoded(&encoded(&query.to_string()))
    );
    let mut alert =
        entry(json!({"alertname": "Failures", "ruleId": "7", "ruleSource": "http://signoz.example"}));
    alert["annotations"][annotation] = link.into();
    json!({"version": "4", "alerts": [alert]})
}

fn grafana(labels: Value) -> Value {
    let mut alert = entry(labels);
    alert["values"] = Value::Null;
    json!({"version": "1", "orgId": 1, "state": "alerting", "alerts": [alert]})
}

fn pagerduty(event_type: &str) -> Value {
    json!({"event": {
        "id": "01EVENT", "event_type": event_type, "occurred_at": "2026-03-04T11:00:00Z", "agent": null,
        "data": {
            "id": "Q1", "type": "incident", "title": "Basket errors", "created_at": "2026-03-04T10:04:05Z",
            "reopened_at": null, "urgency": "high", "priority": null, "service": {"id": "P1", "summary": "basket"},
        },
    }})
}

fn encoded(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect()
}

fn read(body: &Value) -> Notification {
    parse(body.to_string().as_bytes()).unwrap()
}

fn only(body: &Value) -> Alert {
    let [mut alert] = read(body).alerts.try_into().unwrap();
    Catalog::built_in().identify(&mut alert);
    alert
}

fn with(mut body: Value, pointer: &str, value: Value) -> Value {
    *body.pointer_mut(pointer).unwrap() = value;
    body
}

#[test]
fn one_body_can_mix_firing_and_resolved() {
    let firing = entry(json!({"alertname": "A"}));
    let resolved = with(firing.clone(), "/status", json!("resolved"));
    let resolved = with(resolved, "/endsAt", json!("2026-03-04T12:00:00+01:00"));
    let notification = read(&json!({"version": "4", "truncatedAlerts": 3, "alerts": [firing, resolved]}));
    let seen: Vec<_> = notification.alerts.iter().map(|alert| (alert.status, alert.ends_at)).collect();
    let end = "2026-03-04T11:00:00Z".parse().ok();
    assert_eq!(seen, [(AlertStatus::Firing, None), (AlertStatus::Resolved, end)]);
    assert_eq!(notification.truncated, 3);
    for count in [json!("3"), json!(3.0)] {
        assert_eq!(read(&with(alertmanager(""), "/truncatedAlerts", count)).truncated, 3);
    }
}

#[test]
fn cut_alerts_may_be_firing_unless_the_sender_says_that_all_have_resolved() {
    let group = |key, truncated, reason| {
        let body = json!({
            "status": "resolved", "groupKey": key, "truncatedAlerts": truncated, "notification_reason": reason,
            "alerts": [],
        });
        read(&body).group.unwrap()
    };
    assert!(group("a", 4, None).has_cut_alerts && group("a", 4, Some("some alerts resolved")).has_cut_alerts);
    assert!(
        !group("a", 0, None).has_cut_alerts && !group("a", 4, Some("all alerts resolved")).has_cut_alerts
    );
    assert_eq!(group("a", 4, None).key, group("a", 0, None).key);
    assert_ne!(group("a", 0, None).key, group("b", 0, None).key);
}

#[test]
fn each_sender_is_recognised() {
    for (body, sender) in [
        (alertmanager("up == 0"), Sender::Alertmanager),
        (signoz("related_logs", "", "000"), Sender::Signoz),
        (grafana(json!({"alertname": "Slow"})), Sender::Grafana),
        (pagerduty("incident.triggered"), Sender::Pagerduty),
    ] {
        assert_eq!(only(&body).sender, sender);
    }
}

#[test]
fn lookback_is_the_longest_range_in_the_expression() {
    for (expression, minutes) in [
        ("rate(errors{code=~\"5[0-9]+\"}[5m]) / rate(calls[1h30m]) > 0.1", Some(90)),
        ("max_over_time(rate(calls[1m])[2h:30s]) > 1", Some(120)),
        ("increase(calls[1d]) > 1", Some(24 * 60)),
        ("up == 0", None),
    ] {
        let lookback = only(&alertmanager(expression)).lookback;
        assert_eq!(lookback, minutes.map(SignedDuration::from_mins), "{expression}");
    }
}

#[test]
fn the_expression_is_taken_from_each_kind_of_link() {
    let rule = r#"sum(rate(errors{code=~"500|503"}[5m])) > 1"#;
    let queries = json!([{"refId": "A", "expr": rule}]);
    let explore = |name, state: Value| format!("/explore?orgId=1&{name}={}", encoded(&state.to_string()));
    for link in [
        format!("http://prometheus.example/graph?g0.expr={}&g0.tab=1", encoded(rule)),
        format!("/graph?g0.expr={}&g0.tab=1", encoded(rule)),
        format!("http://metrics.example/vmui/#/?g0.expr={}", encoded(rule)),
        explore("left", json!({"datasource": "Metrics", "queries": queries})),
        explore("left", json!(["now-1h", "now", "Metrics", {"expr": rule}])),
        explore("panes", json!({"one": {"queries": queries}})),
    ] {
        let alert = only(&with(alertmanager(""), "/alerts/0/generatorURL", json!(link)));
        assert_eq!(alert.expression.as_deref(), Some(rule), "{link}");
        assert_eq!(alert.lookback, Some(SignedDuration::from_mins(5)));
    }
}

#[test]
fn a_query_over_logs_or_a_huge_one_gives_only_its_range() {
    for query in [
        r#"sum(rate({app="basket"}[5m])) > 1"#.to_owned(),
        r#"count_over_time({app="basket"} |= "error" [5m]) > 1"#.to_owned(),
        "rate(calls[5m]) + ".repeat(1000) + "1",
    ] {
        let alert = only(&alertmanager(&query));
        assert_eq!((alert.expression, alert.lookback), (None, Some(SignedDuration::from_mins(5))));
    }
}

#[test]
fn signoz_links_give_the_window_the_service_and_the_scope() {
    let filter = "(has_error=true AND deployment.environment = 'prod') AND service.name='basket'";
    for (annotation, zeros) in [("related_traces", "000000000"), ("related_logs", "000")] {
        let alert = only(&signoz(annotation, filter, zeros));
        assert_eq!(alert.lookback, Some(SignedDuration::from_mins(13)));
        assert_eq!(alert.service(), Some("basket"));
        assert_eq!(alert.scope.environment.as_deref(), Some("prod"));
    }
    for open in ["service.name='a' OR service.name='b'", "service.name!='a'", "NOT(service.name='a')"] {
        assert_eq!(only(&signoz("related_logs", open, "000")).service(), None, "{open}");
    }
}

#[test]
fn a_missing_fingerprint_comes_from_the_labels() {
    let of =
        |labels| only(&json!({"alerts": [with(entry(labels), "/fingerprint", Value::Null)]})).fingerprint;
    assert_eq!(of(json!({"a": "b", "c": "d"})), of(json!({"c": "d", "a": "b"})));
    assert_ne!(of(json!({"a": "bc"})), of(json!({"ab": "c"})));
}

#[test]
fn a_pagerduty_incident_resolves_its_own_episode_and_reopens_as_another() {
    let (triggered, resolved) =
        (only(&pagerduty("incident.triggered")), only(&pagerduty("incident.resolved")));
    assert_eq!(triggered.service(), Some("basket"));
    assert_eq!(resolved.ends_at, "2026-03-04T11:00:00Z".parse().ok());
    assert_eq!(Alert { status: AlertStatus::Firing, ends_at: None, ..resolved }, triggered);

    let reopened =
        with(pagerduty("incident.reopened"), "/event/data/reopened_at", json!("2026-03-04T12:00:00Z"));
    assert!(only(&reopened).starts_at > triggered.starts_at);
}

#[test]
fn a_pagerduty_event_with_no_creation_time_is_dated_by_the_event() {
    for absent in [Value::Null, json!("")] {
        let body = with(pagerduty("incident.triggered"), "/event/data/created_at", absent);
        assert_eq!(only(&body).starts_at, "2026-03-04T11:00:00Z".parse().unwrap());
        let undated = with(body, "/event/occurred_at", Value::Null).to_string();
        assert!(
            parse(undated.as_bytes()).unwrap_err().to_string().contains("`event.data.created_at`: missing")
        );
    }
}

#[test]
fn an_unreadable_alert_is_named_and_the_others_are_kept() {
    let good = entry(json!({"alertname": "A"}));
    for (bad, field) in [
        (with(good.clone(), "/startsAt", json!("0001-01-01T00:00:00Z")), "alerts[0].startsAt"),
        (with(good.clone(), "/startsAt", Value::Null), "alerts[0].startsAt"),
        (with(good.clone(), "/status", json!("pending")), "alerts[0].status"),
        (with(good.clone(), "/labels", json!([])), "alerts[0].labels"),
        (Value::Null, "alerts[0]"),
    ] {
        let Notification { alerts, unreadable, .. } = read(&json!({"alerts": [bad, good]}));
        assert_eq!(alerts, [only(&json!({"alerts": [good]}))]);
        assert!(matches!(&unreadable[..], [why] if why.contains(&format!("`{field}`"))), "{unreadable:?}");
    }

    let mut many = vec![json!({}); 50];
    many.push(good);
    let unreadable = read(&json!({"alerts": many})).unreadable;
    assert_eq!(unreadable[10..], ["40 more alerts were left out"]);
}

#[test]
fn a_null_label_or_annotation_is_absent_and_a_number_is_text() {
    let values = json!({"alertname": "A", "runbook": null, "code": 503});
    let alert = only(&json!({"alerts": [with(entry(values.clone()), "/annotations", values)]}));
    assert_eq!(json!(alert.labels), json!({"alertname": "A", "code": "503"}));
    assert_eq!(alert.annotations, alert.labels);
}

#[test]
fn tests_and_always_firing_alerts_start_nothing() {
    let grouped = |labels| json!({"version": "4", "alerts": [entry(labels)]});
    for body in [
        grouped(json!({"alertname": "Watchdog"})),
        grouped(json!({"alertname": "Test Alert (oncall)", "severity": "critical"})),
        grouped(
            json!({"alertname": "Slow_TEST_ALERT", "ruleId": "7", "ruleSource": "", "testalert": "true"}),
        ),
        grafana(json!({"alertname": "TestAlert", "instance": "Grafana"})),
        pagerduty("incident.acknowledged"),
        with(pagerduty("pagey.ping"), "/event/data", json!({"type": "ping", "message": "Hello"})),
    ] {
        let notification = read(&body);
        assert_eq!((notification.alerts.len(), notification.ignored.len()), (0, 1), "{body}");
    }
}

#[test]
fn a_body_saved_by_an_editor_reads_the_same() {
    let body = alertmanager("rate(calls[5m])");
    let saved = format!("\u{feff}{body:#}\n\n").replace('\n', "\r\n");
    assert_eq!(parse(saved.as_bytes()).unwrap(), read(&body));
}

#[test]
fn a_subject_survives_being_saved_for_replay() {
    for body in [alertmanager("rate(calls[1h])"), signoz("related_logs", "service.name='basket'", "000")] {
        let subject = Subject::from(&only(&body));
        assert_eq!(Subject::from(&only(&body_for(&subject).parse().unwrap())), subject);
    }
}

#[test]
fn bad_input_is_named() {
    let changed = |pointer, value| with(alertmanager(""), pointer, value).to_string().into_bytes();
    let whole = alertmanager("").to_string();
    for (body, expected) in [
        (whole.as_bytes()[..90].to_vec(), "not valid JSON: EOF while parsing"),
        (whole.repeat(2).into_bytes(), "not valid JSON: trailing characters"),
        (whole.encode_utf16().flat_map(u16::to_le_bytes).chain([0xff]).collect(), "not UTF-8"),
        (vec![b' '; MAX_BODY_BYTES + 1], "larger than 8 MiB"),
        (b"{\"resourceSpans\":[]}".to_vec(), "unknown sender"),
        (b"[\"4\", []]".to_vec(), "unknown sender"),
        (b"7".to_vec(), "unknown sender"),
        (changed("/version", json!("5")), "field `version`"),
        (
            changed("/alerts/0/startsAt", json!("today")),
            "field `alerts[0].startsAt`: today is not an RFC 3339",
        ),
        (changed("/alerts/0/startsAt", json!("0001-01-01T00:00:00Z")), "is not between the years"),
        (changed("/alerts/0/endsAt", json!("soon")), "field `alerts[0].endsAt`"),
        (changed("/alerts/0/status", json!("pending")), "field `alerts[0].status`"),
        (changed("/alerts/0/labels", json!(7)), "field `alerts[0].labels`"),
        (changed("/alerts/0", json!({})), "field `alerts[0]`: missing field `status`"),
        (
            with(pagerduty("incident.triggered"), "/event/data/created_at", json!("today"))
                .to_string()
                .into_bytes(),
            "field `event.data.created_at`",
        ),
    ] {
        let message = parse(&body).unwrap_err().to_string();
        assert!(message.contains(expected), "expected {expected:?} in {message:?}");
    }
}

#[test]
fn mutated_bodies_are_read_or_refused_but_never_panic() {
    const PIECES: &[&str] = &[
        "\"",
        "{",
        "]",
        ",",
        "null",
        "-",
        "9",
        "99999999999999999",
        "%",
        "%25",
        "%5B",
        "\\ud800",
        "é",
        "w",
        "'",
    ];
    let samples = [
        alertmanager("rate(calls[1h30m:5s])"),
        signoz("related_traces", "service.name='basket'", "000000000"),
        signoz("related_logs", "service.name='basket'", "000"),
        grafana(json!({"alertname": "DatasourceNoData", "rulename": "Slow"})),
        pagerduty("incident.resolved"),
    ]
    .map(|sample| sample.to_string());
    let (mut read, mut refused) = (0, 0);
    for seed in 0..20_000 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut body = samples[random.random_range(0..samples.len())].clone().into_bytes();
        for _ in 0..random.random_range(1..4) {
            let start = random.random_range(0..body.len());
            let end = (start + random.random_range(0..4)).min(body.len());
            body.splice(start..end, PIECES[random.random_range(0..PIECES.len())].bytes());
        }
        let Ok(notification) = parse(&body) else {
            refused += 1;
            continue;
        };
        read += 1;
        for alert in notification.alerts {
            assert!(alert.lookback.is_none_or(|lookback| lookback.is_positive()), "seed {seed}");
            let stored = serde_json::to_string(&alert).unwrap();
            assert_eq!(serde_json::from_str::<Alert>(&stored).unwrap(), alert, "seed {seed}");
        }
    }
    assert!(read > 1_000 && refused > 1_000, "{read} read, {refused} refused");
}
