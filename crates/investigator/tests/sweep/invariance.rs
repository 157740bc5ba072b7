//! The answer does not depend on names, clocks, scales, order or sampling. Each seed picks a fault and its victim.

use inquest_core::{Outcome, Subject};
use jiff::SignedDuration;
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::SliceRandom};
use serde_json::Value;

use crate::{
    alert, investigate, named, otlp, sources,
    world::{Fault, Record, World},
};

const SEEDS: u64 = 4;

fn incidents(requests_a_second: f64) -> impl Iterator<Item = (&'static str, Vec<Record>)> {
    (0..SEEDS).map(move |seed| {
        let victim = ["orders", "search", "stock", "billing"][StdRng::seed_from_u64(seed).random_range(0..4)];
        let fault = [Fault::Errors, Fault::Slow, Fault::Dead, Fault::Cpu][seed as usize % 4](victim);
        (victim, World { seed, requests_a_second, ..World::with(&[fault]) }.records())
    })
}

fn rewrite(value: &mut Value, change: &impl Fn(&str, &mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rewrite(item, change)),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, value)| {
            change(key, value);
            rewrite(value, change);
        }),
        _ => {}
    }
}

#[tokio::test]
async fn services_may_be_renamed() {
    let names =
        [("edge", "zz-9"), ("orders", "Yak"), ("search", "x.ray"), ("stock", "q"), ("billing", "error-desk")];
    let rename = |text: &str| {
        names.iter().fold(text.to_owned(), |text, (old, new)| {
            text.replace(&format!("\"{old}\""), &format!("\"{new}\""))
        })
    };
    for (victim, records) in incidents(2.0) {
        let subject = Subject { service: Some("zz-9".to_owned()), ..alert("Degraded") };
        let report = investigate(&sources(&rename(&otlp(&records))), &subject).await;
        assert_eq!(format!("\"{}\"", named(&report)), rename(&format!("\"{victim}\"")));
    }
}

#[tokio::test]
async fn clocks_may_shift_together_and_drift_apart() {
    let shift = SignedDuration::from_secs(-40_000_017);
    for (victim, mut records) in incidents(2.0) {
        for record in &mut records {
            let drift = if record.service == "stock" { 250_000_000 } else { 0 };
            rewrite(&mut record.body, &|key, value| {
                if key.ends_with("UnixNano") {
                    *value = (value.as_str().unwrap().parse::<i128>().unwrap() + shift.as_nanos() + drift)
                        .to_string()
                        .into();
                }
            });
        }
        let subject = Subject { at: crate::at(0.0) + shift, ..alert("Degraded") };
        assert_eq!(named(&investigate(&sources(&otlp(&records)), &subject).await), victim);
    }
}

#[tokio::test]
async fn metrics_alone_may_be_in_any_unit() {
    for (fault, victim) in
        [(Fault::Cpu("stock"), "stock"), (Fault::Slow("stock"), "stock"), (Fault::Slow("billing"), "billing")]
    {
        for scale in [1e-6, 1.0, 1e9] {
            let mut records = World::with(&[fault]).records();
            records.retain(|record| record.signal == "metrics");
            for record in &mut records {
                rewrite(&mut record.body, &|key, value| {
                    if key == "asDouble" {
                        *value = (value.as_f64().unwrap() * scale).into();
                    }
                });
            }
            let report = investigate(&sources(&otlp(&records)), &alert("Slow")).await;
            assert_eq!(report.suspects[0].entity.name, victim, "{fault:?} times {scale}");
        }
    }
}

#[tokio::test]
async fn records_may_come_in_any_order() {
    for (_, mut records) in incidents(2.0) {
        let ordered = investigate(&sources(&otlp(&records)), &alert("Degraded")).await;
        records.shuffle(&mut StdRng::seed_from_u64(7));
        let shuffled = investigate(&sources(&otlp(&records)), &alert("Degraded")).await;
        assert_eq!((ordered.suspects, ordered.claims), (shuffled.suspects, shuffled.claims));
    }
}

#[tokio::test]
async fn one_trace_in_ten_is_enough() {
    for (victim, mut records) in incidents(8.0) {
        records.retain(|record| record.request % 10 == 0);
        assert_eq!(named(&investigate(&sources(&otlp(&records)), &alert("Degraded")).await), victim);
    }
}

#[tokio::test]
async fn a_missing_signal_may_weaken_the_answer_but_is_told() {
    for signal in ["traces", "logs", "metrics"] {
        for (victim, mut records) in incidents(2.0) {
            records.retain(|record| record.signal != signal);
            let report = investigate(&sources(&otlp(&records)), &alert("Degraded")).await;
            assert!(report.gaps.contains(&format!("{signal}: none in the window")), "{:?}", report.gaps);
            if signal != "traces" || report.outcome == Outcome::CauseFound {
                assert_eq!(named(&report), victim, "without {signal}");
            }
        }
    }
}
