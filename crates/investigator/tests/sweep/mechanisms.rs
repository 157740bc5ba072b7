//! The headline says what happened, and the report says what to do about it.

use inquest_catalog::Catalog;
use inquest_core::{Report, wording};
use rand::RngExt;

use crate::{
    fired, investigate, investigate_with, named,
    script::{
        RECENT, Span, about, client, consumer, counter, error_logs, gauge, publish, query, requests, server,
    },
    sources, told,
    world::{ALERT, ONSET},
};

const LAG: &str = "job=kafka-exporter,instance=kafka-exporter:9308,topic=tickets,consumergroup=printer";
const BACKED_UP: f64 = -120.0;

async fn on_requests(title: &str, otlp: &str) -> Report {
    investigate(&sources(otlp), &fired(title, "service=gate", "")).await
}

async fn on_lag(otlp: String) -> Report {
    let lag = gauge("kafka_consumergroup_lag", LAG, RECENT, |time| (time - BACKED_UP).max(0.0));
    investigate(&sources(&(otlp + &lag)), &fired("ConsumerLag", LAG, "kafka_consumergroup_lag > 100")).await
}

/// Gate calls seats, which makes the call that `call` gives before the onset or since.
fn through_seats(call: impl Fn(bool) -> Span) -> String {
    requests(RECENT, 1.0, |time, _| {
        server("gate", "GET /seats").calls(server("seats", "List").calls(call(time >= ONSET)))
    })
}

#[track_caller]
fn assert_says(report: &Report, cause: &str, words: &str) {
    assert_eq!(named(report), cause, "{}", told(report));
    assert!(report.summary.to_lowercase().contains(&words.to_lowercase()), "{}", told(report));
    assert!((1..=3).contains(&report.next_steps.len()), "{:?}", report.next_steps);
    assert!(report.suspects[0].claims.len() <= 5, "{}", told(report));
}

#[tokio::test]
async fn the_class_of_an_error_says_what_happened_and_whose_fault_it_is() {
    for (error, cause, words) in [
        ("FATAL: sorry, too many clients already", "pg-main", "is running out of connections"),
        (
            "FATAL: password authentication failed for user \"app\"",
            "seats",
            "wrong credentials for pg-main, as user `app`",
        ),
        ("permission denied for table fares", "seats", "lacks a permission in pg-main on table `fares`"),
        ("column \"zone\" does not exist", "seats", "do not fit the schema of pg-main"),
        ("cannot execute INSERT in a read-only transaction", "pg-main", "is read-only"),
        ("canceling statement due to lock timeout", "pg-main", "wait for a lock"),
        ("could not translate host name \"pg-main\" to address", "pg-main", "DNS has not resolved"),
        ("connection refused", "pg-main", "is down"),
    ] {
        let otlp = through_seats(|is_broken| query("pg-main").fails_if(is_broken, error));
        assert_says(&on_requests("HighErrorRate", &otlp).await, cause, words);
    }
}

#[tokio::test]
async fn a_provider_is_told_with_its_status_and_the_chain_to_the_alert() {
    let otlp = through_seats(|is_broken| {
        client("pay.example", "POST").answers(if is_broken { 503 } else { 200 }).fails_if(is_broken, "")
    });
    let report = on_requests("HighErrorRate", &otlp).await;
    assert_says(&report, "pay.example", "calls to pay.example have failed since 20:25:4");
    assert!(report.summary.contains("HTTP 503"), "{}", report.summary);
    assert_eq!(wording::chain(&report).unwrap(), "pay.example failing → seats failing → gate failing");
}

#[tokio::test]
async fn calls_that_go_to_a_new_address_and_fail_are_the_callers_fault() {
    let otlp = through_seats(|is_broken| {
        client(if is_broken { "pya.example" } else { "pay.example" }, "POST")
            .fails_if(is_broken, "connection refused")
    });
    let report = on_requests("HighErrorRate", &otlp).await;
    assert_says(&report, "seats", "calls to pya.example, which it had not called before");
}

#[tokio::test]
async fn an_instance_that_is_down_is_named_by_its_address() {
    let otlp = requests(RECENT, 2.0, |time, random| {
        let address = if random.random_bool(0.5) { "10.0.0.7" } else { "10.0.0.8" };
        let (call, is_down) = (client(address, "GET"), time >= ONSET && address == "10.0.0.8");
        let call = if is_down {
            call.fails_if(true, "connection refused")
        } else {
            call.holding(server("seats", "List"))
        };
        server("gate", "GET /seats").calls(call)
    });
    assert_says(
        &on_requests("HighErrorRate", &otlp).await,
        "seats",
        "one instance of seats is down, at `10.0.0.8`",
    );
}

#[tokio::test]
async fn one_slow_statement_is_named_without_its_values() {
    let otlp = requests(RECENT, 2.0, |time, random| {
        let (guest, is_lookup) = (random.random_range(1000..9999), random.random_bool(0.5));
        let statement = match is_lookup {
            true => format!("SELECT id FROM bookings WHERE guest = {guest}"),
            false => format!("SELECT name FROM rooms WHERE id = {guest}"),
        };
        server("gate", "GET /seats")
            .calls(query("pg-main").with("db.query.text", &statement).slow_if(is_lookup && time >= ONSET))
    });
    let report = on_requests("HighLatency", &otlp).await;
    assert_says(&report, "pg-main", "on table `bookings`: `SELECT id FROM bookings WHERE guest = ?`");
    assert_eq!(report.next_steps[1].command.as_deref(), Some(r"psql -h pg-main -c '\d bookings'"));
}

#[tokio::test]
async fn a_name_from_telemetry_never_becomes_a_commands_syntax() {
    for (table, is_given) in [("fares", true), ("x;DROP", false), ("a--b", false), ("a$(id)b", false)] {
        let error = format!("permission denied for table {table}");
        let report = on_requests(
            "HighErrorRate",
            &through_seats(|is_broken| query("pg-main").fails_if(is_broken, &error)),
        )
        .await;
        assert_eq!(
            report.next_steps.iter().any(|step| step.command.is_some()),
            is_given,
            "{:?}",
            report.next_steps
        );
    }
    let disk = "job=node-exporter,instance=attic:9100,mountpoint=/mnt/old scans";
    let otlp = gauge("node_filesystem_size_bytes", disk, RECENT, |_| 100e9)
        + &gauge("node_filesystem_avail_bytes", disk, RECENT, |_| 1e9);
    let report =
        investigate(&sources(&otlp), &fired("DiskFull", disk, "node_filesystem_avail_bytes < 5e9")).await;
    assert_eq!(
        report.next_steps[0].command.as_deref(),
        Some("du -xh --max-depth=2 '/mnt/old scans'"),
        "{}",
        told(&report)
    );
}

#[tokio::test]
async fn a_consumer_that_runs_and_takes_nothing_is_stuck() {
    let spans = requests(RECENT, 1.0, |time, _| {
        server("gate", "POST /book")
            .calls(publish("tickets", (time < BACKED_UP).then(|| consumer("printer", "tickets"))))
    });
    let up = |after: f64| {
        gauge(
            "up",
            "job=printer,instance=printer:80",
            RECENT,
            move |time| if time < BACKED_UP { 1.0 } else { after },
        )
    };
    assert_says(&on_lag(spans.clone() + &up(1.0)).await, "printer", "as if stuck on one");
    assert!(!on_lag(spans + &up(0.0)).await.summary.contains("stuck"));
}

#[tokio::test]
async fn a_message_that_is_taken_again_and_again_is_named() {
    let spans = requests(RECENT, 1.0, |time, _| {
        let taken = consumer("printer", "tickets").with("messaging.message.id", &format!("m{time}"));
        server("gate", "POST /book").calls(publish("tickets", (time < BACKED_UP).then_some(taken)))
    });
    let retries = requests(BACKED_UP..RECENT.end, 0.5, |_, _| {
        consumer("printer", "tickets")
            .with("messaging.message.id", "m-poison")
            .fails_if(true, "KeyError: 'seat'")
    });
    let report = on_lag(spans + &retries).await;
    assert_says(&report, "printer", "stuck on one message");
    assert!(report.next_steps[0].text.contains("`m-poison`"), "{:?}", report.next_steps);
}

#[tokio::test]
async fn a_producer_that_surges_is_blamed_and_not_its_consumer() {
    // The consumer takes two messages a second, in order, and five arrive.
    let sent = |service: &'static str| {
        move |time: f64, _: &mut _| {
            let wait = 1.5 * (time - BACKED_UP).max(0.0);
            let taken = (time + wait < RECENT.end).then(|| consumer("printer", "tickets").waits(wait));
            server(service, "POST /book").calls(publish("tickets", taken))
        }
    };
    let otlp = requests(RECENT, 1.0, sent("gate")) + &requests(BACKED_UP..RECENT.end, 4.0, sent("importer"));
    assert_says(&on_lag(otlp).await, "importer", "importer sends far more messages to `tickets`");

    let from_nowhere = requests(BACKED_UP..RECENT.end, 1.6, |_, _| consumer("printer", "tickets"));
    let report = on_lag(requests(RECENT, 1.0, sent("gate")) + &from_nowhere).await;
    assert!(report.summary.contains("Far more messages arrive in `tickets`"), "{}", told(&report));
}

#[tokio::test]
async fn a_slow_provider_behind_a_consumer_is_the_cause_of_the_backlog() {
    let otlp = requests(RECENT, 3.0, |time, _| {
        let wait = 0.3 * (time - BACKED_UP).max(0.0);
        let taken = consumer("printer", "tickets")
            .waits(wait)
            .calls(client("mail.example", "POST").slow_if(time >= BACKED_UP));
        server("gate", "POST /book").calls(publish("tickets", (time + wait < RECENT.end).then_some(taken)))
    });
    let report = on_lag(otlp).await;
    assert_says(&report, "mail.example", "has been slow since");
    assert_eq!(wording::chain(&report).unwrap(), "mail.example slow → printer slow → tickets grows");
}

#[tokio::test]
async fn the_program_that_takes_a_hosts_cpu_is_named() {
    let spans = requests(RECENT, 1.0, |time, _| {
        server("gate", "GET /seats").on("host.name", "attic").slow_if(time >= ONSET)
    });
    let used = |program: &str, during, rate: f64| {
        let labels = format!("job=process-exporter,instance=attic:9256,groupname={program},mode=user");
        counter("namedprocess_namegroup_cpu_seconds_total", &labels, during, move |time| {
            rate * (time + 1e3) + about(0.1, time)
        })
    };
    let otlp = spans + &used("gate", RECENT, 0.05) + &used("indexer", ONSET - 15.0..RECENT.end, 1.9);
    let report = on_requests("HighLatency", &otlp).await;
    assert!(report.summary.contains("indexer takes the CPU"), "{}", told(&report));
}

#[tokio::test]
async fn a_job_failed_or_is_late_or_never_started() {
    const SUCCEEDED: f64 = -200.0;
    let success = gauge("job_last_success_timestamp_seconds", "job=export", RECENT, |time| {
        ALERT + (time - time.rem_euclid(50.0)).min(SUCCEEDED)
    });
    let info = |during| {
        error_logs("export", during, "reading rows").replace("\"severityNumber\":17", "\"severityNumber\":9")
    };
    for (since, words) in [
        (error_logs("export", -150.0..-149.0, "no such bucket"), "a later run failed with `no such bucket`"),
        (info(-150.0..-148.0), "started and not finished"),
        (String::new(), "has not started since its last success"),
    ] {
        let otlp = [success.clone(), info(SUCCEEDED - 3.0..SUCCEEDED), since].concat();
        let subject =
            fired("JobNotSucceeded", "job=export", "time() - job_last_success_timestamp_seconds > 120");
        assert_says(&investigate(&sources(&otlp), &subject).await, "export", words);
    }
}

#[tokio::test]
async fn a_users_own_mechanism_comes_first() {
    let own = r#"
        [[error]]
        class = "licence"
        phrases = ["*licence expired*"]
        details = { feature = ["for feature "] }

        [[mechanism]]
        name = "unlicensed"
        signs = ["licence"]
        says = "the licence of {entity} has expired[ for `{feature}`][ in {nowhere}]"
        steps = [{ text = "Renew it.", command = ["renew", "--feature={feature}", "{entity}"] }]
    "#;
    let otlp =
        through_seats(|is_broken| query("pg-main").fails_if(is_broken, "licence expired for feature maps."));
    let report = investigate_with(
        &Catalog::extended(own).unwrap(),
        &sources(&otlp),
        &fired("Errors", "service=gate", ""),
    )
    .await;
    assert_says(&report, "pg-main", "the licence of pg-main has expired for `maps`:");
    assert_eq!(report.next_steps[0].command.as_deref(), Some("renew --feature=maps pg-main"));
    for says in ["{entity} gave 401", "{entity} [is [down]]", "{Entity} is down"] {
        assert!(Catalog::extended(&format!("[[mechanism]]\nname = 'x'\nsays = '{says}'")).is_err(), "{says}");
    }
}

#[tokio::test]
async fn a_headline_about_a_caller_says_whose_series_it_quotes() {
    let latency = |callee: &str, caller: &str| {
        let (labels, is_slow) = (format!("job={callee},source={caller}"), caller == "gate");
        gauge("request_latency", &labels, RECENT, move |time| {
            about(if is_slow && time >= ONSET { 400.0 } else { 20.0 }, time)
        })
    };
    let callees =
        ["seats", "fares", "maps"].map(|callee| latency(callee, "gate") + &latency(callee, "kiosk"));
    let own = |service| gauge("up", service, RECENT, |_| 1.0);
    let otlp = callees.concat() + &own("job=gate") + &own("job=kiosk");
    let report = investigate(&sources(&otlp), &fired("HighLatency", "", "")).await;
    assert_eq!(report.suspects[0].entity.name, "gate", "{}", told(&report));
    assert!(report.summary.contains(": at "), "{}", told(&report));
}
