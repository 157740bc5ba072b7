use std::time::Duration;

use clap::ValueEnum;
use demo_shop::{Fault, Plan, Rule, Scenario, Shop, Stores};
use jiff::Timestamp;

use crate::{command, eventually, open};

/// Waits until the last two seconds' share of failed requests is as wanted.
pub async fn failing(shop: &Shop, wanted: impl Fn(f64) -> bool) {
    eventually("the expected share of failures", || {
        let now = Timestamp::now();
        let books = shop.books(now - Duration::from_secs(2), now);
        books.requests > 30 && wanted(books.failed_requests as f64 / books.requests as f64)
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn each_fix_cures_its_fault_and_nothing_sent_names_one() {
    let (mut shop, heard) = open(Stores::default()).await;
    let admin = shop.admin_address().to_string();
    for scenario in [Scenario::BadDeploy, Scenario::FlagPair, Scenario::PoolExhaustion, Scenario::DeadService]
    {
        let plan = Plan { warm_up: Duration::ZERO, ..scenario.plan(2) };
        shop.play(&plan).await.unwrap();
        failing(&shop, |share| share > 0.15).await;
        shop.alerted(&plan).await.unwrap();
        let fix = match &plan.faults[0] {
            Fault::BadDeploy { service, .. } => ["roll-back", service.name()],
            Fault::FlagPair { flags, .. } => ["flag-off", &flags[0]],
            fault => ["restart", fault.service().name()],
        };
        command(&admin, &fix).await.unwrap();
        failing(&shop, |share| share < 0.02).await;
    }
    shop.close().await.unwrap();

    for sent in
        ["/v1/traces", "/v1/logs", "/v1/metrics", "/webhook", "feature_flag.evaluation", "order.total"]
    {
        assert!(heard.contains(sent), "{sent}");
    }
    let names = Scenario::value_variants().iter().map(ToString::to_string);
    for name in names.chain(["leak", "chaos", "defect", "inject"].map(String::from)) {
        assert!(!heard.contains(&name), "{name}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rule_on_a_metric_fires_while_requests_succeed_and_resolves_after_its_fix() {
    let (shop, heard) = open(Stores::default()).await;
    let admin = shop.admin_address().to_string();
    for (scenario, rule, fix) in [
        (Scenario::StoppedWorker, Rule::QueueDepthHigh, ["restart", "mailer"]),
        (Scenario::FillingDisk, Rule::FilesystemSpaceLow, ["clean-up", "node-4"]),
    ] {
        shop.play(&Plan { warm_up: Duration::ZERO, ..scenario.plan(1) }).await.unwrap();
        heard.wait_for(&format!("{rule:?}")).await;
        failing(&shop, |share| share < 0.02).await;
        command(&admin, &fix).await.unwrap();
        assert!(shop.calms_down().await, "{scenario}");
    }
    for sent in
        ["send receipts", "process receipts", "messaging.queue.depth", "g0.expr=node_filesystem_avail"]
    {
        assert!(heard.contains(sent), "{sent}");
    }
    assert!(command(&admin, &["clean-up", "node-1"]).await.unwrap_err().contains("has no disk"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_restart_does_not_cure_a_bad_version_but_healing_does() {
    let (shop, _) = open(Stores::default()).await;
    let admin = shop.admin_address().to_string();
    let victim = Scenario::BadDeploy.plan(2).faults[0].service().name();
    command(&admin, &["chaos", "bad-deploy", "--seed", "2"]).await.unwrap();
    command(&admin, &["restart", victim]).await.unwrap();
    tokio::time::sleep(Duration::from_secs(2)).await;
    failing(&shop, |share| share > 0.15).await;
    command(&admin, &["heal"]).await.unwrap();
    failing(&shop, |share| share < 0.02).await;

    assert!(command(&admin, &["roll-back", victim]).await.unwrap_err().contains("has no earlier version"));
    assert!(command(&admin, &["flag-off", "gift"]).await.unwrap_err().contains("gift-wrap"));
}
