//! What a report carries of its evidence.

use std::collections::BTreeSet;

use inquest_core::{Data, Evidence, Outcome, Report};
use inquest_investigator::Config;

use crate::world::{END, ONSET, World, alert, time};

async fn report(world: &World) -> Report {
    let investigator = world.investigator(Config::default());
    investigator.run(alert("HighErrorRate", "door"), time(END), |_| {}).await.into_report()
}

#[tokio::test]
async fn two_hundred_long_stack_traces_make_a_small_report() {
    let mut world = World::bad_deploy();
    for number in 0..200 {
        let frames = "\n\tat shop.till.Pay.charge(Pay.java:41)".repeat(420);
        world.log_at_level(
            "till",
            ONSET + number,
            17,
            &format!("IllegalStateException: order {number}{frames}"),
        );
    }
    let report = report(&world).await;
    assert_eq!((report.outcome, report.groundedness), (Outcome::CauseFound, 1.0));
    let bytes = serde_json::to_vec(&report).unwrap().len();
    assert!(bytes < 500_000, "{bytes}");
}

#[tokio::test]
async fn the_hash_of_a_result_that_is_left_out_is_that_of_the_result() {
    let mut hashes = Vec::new();
    for last_words in ["all is well", "all is well", "all is lost"] {
        let mut world = World::bad_deploy();
        world.log_at_level("vault", END - 40, 9, last_words);
        let mut evidence = report(&world).await.evidence;
        evidence.retain(|evidence| matches!(evidence.observation.data(), Some(Data::Omitted { .. })));
        hashes.push(evidence.iter().map(Evidence::sha256).collect::<BTreeSet<_>>());
    }
    assert_eq!(hashes[0], hashes[1]);
    assert_ne!(hashes[0], hashes[2], "the results have as many rows, and differ in one word");
}
