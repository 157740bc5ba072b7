//! A fix has worked when the symptom is gone while traffic still flows.

use inquest_core::RecoveryState;
use inquest_investigator::recovery::measure_recovery;

use crate::{
    alert, at, investigate, otlp, sources,
    world::{Fault, ONSET, World},
};

const FIXED: f64 = 20.0;
const CHECKED: f64 = 100.0;

async fn state(fault: Fault, title: &str, fault_ends: f64, traffic_ends: f64) -> RecoveryState {
    let report = investigate(&sources(&otlp(&World::with(&[fault]).records())), &alert(title)).await;
    let later = World { faults: vec![(fault, ONSET, fault_ends)], end: traffic_ends, ..World::with(&[]) };
    measure_recovery(&sources(&otlp(&later.records())), &report, at(FIXED), at(CHECKED)).await.state
}

#[tokio::test]
async fn each_kind_of_symptom_is_measured_again() {
    for (fault, title) in [
        (Fault::Errors("stock"), "Errors"),
        (Fault::Slow("billing"), "Slow"),
        (Fault::Secret("orders"), "SecretInLogs"),
    ] {
        assert_eq!(state(fault, title, FIXED, CHECKED).await, RecoveryState::Recovered, "{fault:?}");
        assert_eq!(state(fault, title, f64::MAX, CHECKED).await, RecoveryState::NotRecovered, "{fault:?}");
        assert_eq!(state(fault, title, FIXED, FIXED).await, RecoveryState::Unknown, "{fault:?}");
    }
}
