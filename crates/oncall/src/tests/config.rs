use inquest_core::{CauseKind, Entity, EntityKind, Outcome, Report, Subject, Suspect};

use super::fixtures::*;
use crate::Config;

const ACTION: &str = "[[actions]]\nname = 'fix'\nkinds = ['deploy']\nservices = ['checkout']\n";

fn offered(action: &str, labels: &str) -> Option<String> {
    let config = config(&format!("{ACTION}{action}"));
    config.check(&[]).unwrap();
    let report = report(Answer::Blames("checkout"), &Subject::from(&alert(labels, START)));
    config.proposals(&report).pop().map(|action| action.command)
}

#[test]
fn mistakes_are_refused_by_name() {
    let action = |rest| format!("{ACTION}{rest}");
    for (toml, message) in [
        ("concurency = 2".into(), "unknown field `concurency`"),
        ("group_window = '0s'".into(), "group_window must be more than zero"),
        ("reopen_within = '-1m'".into(), "reopen_within must be from zero"),
        ("approval.remind_after = '1h'".into(), "must be shorter"),
        ("heartbeat_url = 'example'".into(), "http://"),
        ("fallback = 'pager'".into(), "no channel `pager`"),
        ("fallback = 'slack'".into(), "only channel"),
        (
            "routes = [{labels = {a = '1'}, to = ['slack']}, {labels = {a = '1', b = '2'}, to = ['slack']}]"
                .into(),
            "route 2 can never match",
        ),
        (action(""), "either `run` or `http`"),
        (action("run = ['undo', '{servce}']"), "{servce} is no placeholder"),
        (action("run = ['undo', '{target}']"), "needs `targets`"),
        (action("run = ['undo']\nscope.enviroment = 'prod'"), "unknown field `enviroment`"),
        (action("http.url = 'https://me:secret@flags.test/'"), "headers_from_env"),
        (action("kubernetes = { fix = 'scale', namespace = 'a', kubeconfig = 'k' }"), "needs `replicas`"),
        (action("kubernetes = { fix = 'restart', namespace = 'a' }"), "missing field `kubeconfig`"),
        (action("run = ['a']\n").repeat(2), "two actions are named"),
    ] {
        let checked = toml::from_str::<Config>(&toml)
            .map_err(|error| error.to_string())
            .and_then(|config| config.check(&["slack".into()]).map_err(|error| error.to_string()));
        assert!(checked.as_ref().is_err_and(|error| error.contains(message)), "{toml}: {checked:?}");
    }
}

#[test]
fn a_built_in_roll_back_needs_a_blamed_revision_in_its_own_namespace() {
    let config = config(&format!(
        "{ACTION}kubernetes = {{ fix = 'roll-back', namespace = 'shop', kubeconfig = 'k' }}"
    ));
    let offered = |target: &str, namespace: &str| {
        let mut report =
            Report::clone(&report(Answer::Blames("checkout"), &Subject::from(&alert("A", START))));
        report.suspects[0].targets = vec!["v2".into(), target.into()];
        report.subject.scope.namespace = Some(namespace.into());
        config.proposals(&report).pop().map(|action| action.command)
    };
    assert!(
        offered("revision 7", "shop")
            .unwrap()
            .starts_with("roll back Deployment shop/checkout from revision 7")
    );
    assert_eq!([offered("revision 7; x", "shop"), offered("revision 7", "staging")], [None, None]);
}

#[test]
fn placeholders_take_only_allowed_targets() {
    let run = "run = ['undo', '{service}', 'not {target}']\n";
    assert_eq!(offered(&format!("{run}targets = ['v1', 'v2']"), "A").unwrap(), "undo checkout 'not v2'");
    assert_eq!(offered(&format!("{run}targets = ['v1']"), "A"), None);
    let http = r#"http = { url = "http://flags.test/{service}", body = '{"off": "{target}"}', headers_from_env.Key = "K" }"#;
    assert_eq!(
        offered(&format!("{http}\ntargets = ['v2']"), "A").unwrap(),
        "POST http://flags.test/checkout\nKey: $K\n\n{\"off\": \"v2\"}"
    );
}

#[test]
fn an_action_answers_the_entity_that_it_lists_or_else_that_entity_s_service() {
    let database = Suspect::new(Entity::new(EntityKind::Database, "sales"), CauseKind::Down);
    let pod = Suspect::new(Entity::new(EntityKind::Instance, "cart-1"), CauseKind::Down);
    let pod = Suspect { service: Some("cart".into()), ..pod };
    for (declared, cause, expected) in [
        ("entities = ['sales']\nrun = ['up', '{entity}']", &database, Some("Database: up sales")),
        ("services = ['sales']\nrun = ['up', '{service}']", &database, Some("Database: up sales")),
        ("services = ['cart']\nrun = ['up', '{service}']", &database, None),
        ("services = ['cart']\nrun = ['up', '{service}']", &pod, Some("Service: up cart")),
        ("entities = ['cart', 'cart-1']\nrun = ['up', '{entity}']", &pod, Some("Instance: up cart-1")),
    ] {
        let config = config(&format!("[[actions]]\nname = 'fix'\nkinds = ['down']\n{declared}"));
        config.check(&[]).unwrap();
        let report =
            Report { outcome: Outcome::CauseFound, suspects: vec![cause.clone()], ..Report::default() };
        let offered =
            config.proposals(&report).pop().map(|fix| format!("{:?}: {}", fix.entity.kind, fix.command));
        assert_eq!(offered.as_deref(), expected, "{declared}");

        let aside = Report { also_happening: report.suspects.clone(), suspects: Vec::new(), ..report };
        assert!(config.proposals(&aside).is_empty());
    }
}

#[test]
fn an_action_stays_in_its_scope() {
    for (scope, labels, expected) in [
        ("", "A env=production", true),
        ("", "A env=staging", false),
        ("scope.environment = 'staging'", "A env=staging", true),
        ("scope.environment = 'staging'", "A", false),
        ("scope.cluster = 'east'", "A cluster=west", false),
    ] {
        assert_eq!(
            offered(&format!("run = ['undo']\n{scope}"), labels).is_some(),
            expected,
            "{scope} {labels}"
        );
    }
}

#[test]
fn the_manual_s_examples_are_valid() {
    let manuals =
        [include_str!("../../../../docs/actions.md"), include_str!("../../../../docs/incidents.md")];
    let examples: Vec<_> = manuals.iter().flat_map(|manual| manual.split("```toml").skip(1)).collect();
    assert!(examples.len() > 3);
    for example in examples {
        let mut file: toml::Table = example.split("```").next().unwrap().parse().unwrap();
        let config: Config = file.remove("oncall").unwrap().try_into().unwrap();
        config.check(&["slack".into(), "webhook".into()]).unwrap();
    }
}
