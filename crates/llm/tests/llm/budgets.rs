use std::{fs, path::Path};

use inquest_llm::{Allowance, Budget, Limits, ModelError};
use jiff::SignedDuration;

use crate::server::{Provider, allowance, answer};

fn after_restart(folder: &Path) -> Allowance {
    Budget::new(Limits { daily_tokens: 15_000, ..Limits::default() }, Some(folder)).unwrap().open()
}

#[tokio::test]
async fn the_daily_budget_survives_a_restart_and_refills_the_next_day() {
    let (folder, provider) =
        (tempfile::tempdir().unwrap(), Provider::start(vec![answer(9000), answer(9)]).await);
    provider.ask(&after_restart(folder.path())).await.unwrap();
    let error = provider.ask(&after_restart(folder.path())).await.unwrap_err();
    assert!(error.to_string().ends_with("would pass the daily limit of 15000"), "{error}");
    assert_eq!(provider.bodies().len(), 1);

    fs::write(
        folder.path().join("budget.json"),
        r#"{"format":1,"date":"2020-01-01","tokens":15000,"cost":9}"#,
    )
    .unwrap();
    provider.ask(&after_restart(folder.path())).await.unwrap();
}

#[tokio::test]
async fn nothing_is_spent_while_the_budget_file_is_unreadable() {
    let (folder, provider) = (tempfile::tempdir().unwrap(), Provider::start(Vec::new()).await);
    for (content, expected) in [(r#"{"format":2}"#, "its format is 2"), ("{", "budget.json")] {
        fs::write(folder.path().join("budget.json"), content).unwrap();
        let error = provider.ask(&after_restart(folder.path())).await.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
    assert!(provider.bodies().is_empty());
}

#[tokio::test]
async fn a_cost_limit_holds_with_no_prices_but_no_cost_is_made_up() {
    let provider = Provider::start(vec![answer(50_000)]).await;
    let allowance = Budget::new(Limits { cost: 0.3, ..Limits::default() }, None).unwrap().open();
    provider.ask(&allowance).await.unwrap();
    assert!(provider.ask(&allowance).await.unwrap_err().to_string().contains("cost limit of 0.3"));
    assert_eq!(allowance.usage().cost, None);
}

#[tokio::test]
async fn prices_give_a_cost() {
    let (mut provider, allowance) = (Provider::start(vec![answer(1001)]).await, allowance());
    (provider.config.input_price, provider.config.output_price) = (Some(2.0), Some(1000.0));
    provider.config.max_output_tokens = Some(10);
    provider.ask(&allowance).await.unwrap();
    assert_eq!(allowance.usage().cost, Some(0.003));
}

#[tokio::test]
async fn a_timeout_is_counted_and_charged_in_full() {
    let (mut provider, allowance) = (Provider::start(Vec::new()).await, allowance());
    provider.config.timeout = SignedDuration::from_millis(50);
    assert!(matches!(provider.ask(&allowance).await, Err(ModelError::TimedOut(_))));
    assert_eq!((allowance.usage().timeouts, allowance.usage().output_tokens), (1, 8192));
}
